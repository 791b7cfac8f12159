//! What a run has asked of the host and of people, across all its waits.

use crate::format::run::Unspent;
use crate::format::snapshot::Tally;
use crate::policy::{Limit, Limits};
use crate::tool::{Amendment, Answer, ErrorKind, Result, Wait};

impl Tally {
    pub fn note_answer(&mut self, Unspent { wait, answer, terms, .. }: &Unspent) {
        self.waits += 1;
        self.amendments.extend(Amendment::of(wait, terms));
        if let Answer::Decline(_) = answer {
            self.declines_in_a_row += 1;
            self.declined.insert(fingerprint(wait));
        } else {
            self.declines_in_a_row = 0;
        }
    }

    pub(super) fn count_nested_call(&mut self, limits: &Limits) -> Result<()> {
        let Limit { value: limit, setting } = limits.nested_calls();
        if self.nested_calls >= limit {
            return Err(ErrorKind::Limit.because(format!(
                "the run has made its limit of {limit} nested calls; make fewer, or raise {setting}"
            )));
        }
        self.nested_calls += 1;
        Ok(())
    }

    /// Fails as `declined` if a person's no already covers this wait.
    pub fn check_not_declined(&self, wait: &Wait, limits @ Limits { declines, .. }: &Limits) -> Result<()> {
        let tool = &wait.tool;
        if !self.declined.is_empty() && self.declined.contains(&fingerprint(wait)) {
            Err(ErrorKind::Declined.because(format!("a person has already declined this for {tool} in this run")))
        } else if self.declines_in_a_row >= declines.get() {
            Err(ErrorKind::Declined.because(format!(
                "{tool} is declined without asking, as the run has had {declines} declines in a row; that is {}",
                limits.declines().setting
            )))
        } else {
            Ok(())
        }
    }

    pub fn check_may_wait(&self, wait: &Wait, limits @ Limits { waits, .. }: &Limits) -> Result<()> {
        self.check_not_declined(wait, limits)?;
        if self.waits >= *waits {
            Err(ErrorKind::Limit.because(format!(
                "the run has waited {waits} times, which is its limit; ask less, or raise {}",
                limits.waits().setting
            )))
        } else {
            Ok(())
        }
    }
}

/// Of all that a person is shown. If two are alike by chance, the second is declined, which is safe.
fn fingerprint(Wait { kind, tool, input, message, payload, .. }: &Wait) -> u64 {
    let mut shown = serde_json::json!([kind, tool, input, message, payload]);
    shown.sort_all_objects();
    xxhash_rust::xxh3::xxh3_64(shown.to_string().as_bytes())
}
