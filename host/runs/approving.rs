//! A yes with terms: another input, changes that are left out, or later calls that are approved too.

use super::Runs;
use super::answering::too_late;
use super::state::moved_on;
use crate::call::BoundTool;
use crate::format::run::Run;
use crate::policy::Role;
use crate::support::text::{clipped, one_line};
use crate::tool::{
    Answer, Approval, Error, ErrorKind, Outcome, Remember, Remembered, Result, Schema, TenantId, Wait, WaitKind,
};
use serde_json::Value;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

/// What an identity can add to its approval of a wait.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ApprovalOptions {
    /// What another input must look like, if one can be given.
    pub input_schema: Option<Schema>,
    /// Whether changes can be left out.
    pub leave_out: bool,
    /// Whether it can be remembered for the rest of the run.
    pub remember_run: bool,
    /// The longest time for which it can be remembered.
    pub remember_up_to: Option<Duration>,
}

impl Runs {
    /// As [`Runs::answer`] with [`Answer::Approve`]. If the terms are refused, the wait stays open.
    pub async fn approve(&self, wait_id: &str, approval: Approval) -> Result<Outcome> {
        self.answer_with(wait_id, Answer::Approve, approval, None).await
    }

    /// For an open wait that the identity may answer.
    pub async fn approval_options(&self, wait_id: &str) -> Result<ApprovalOptions> {
        let run = self.head_of_wait(wait_id)?;
        let wait = run.open_wait().filter(|wait| wait.id == wait_id).ok_or_else(|| too_late(&run))?;
        self.who.check_may_answer(wait.kind)?;
        if wait.kind != WaitKind::Approval {
            return Ok(ApprovalOptions { leave_out: wait.kind == WaitKind::Changes, ..ApprovalOptions::default() });
        }
        let (tool, is_nested) = self.held_tool(&run).await?;
        Ok(ApprovalOptions {
            input_schema: self.check_may_edit(is_nested).is_ok().then(|| tool.spec.input_schema.clone()),
            leave_out: false,
            remember_run: true,
            remember_up_to: self.longest_approval(&wait.tool).ok(),
        })
    }

    /// The approvals that also cover later calls, newest first. Only for an approver.
    pub async fn remembered(&self, tenant: Option<TenantId>) -> Result<Vec<Remembered>> {
        self.check_is_approver("list remembered approvals")?;
        let tenant = self.who.narrow(tenant)?;
        self.runner.broker.store.existing()?.map_or(Ok(Vec::new()), |store| store.remembered(tenant.as_ref()))
    }

    /// Once this has returned, the approval lets no further call begin, on any host.
    pub async fn revoke_remembered(&self, id: &str) -> Result<Remembered> {
        self.check_is_approver("revoke a remembered approval")?;
        let broker = &self.runner.broker;
        let revoked = broker.store.existing()?.map_or(Ok(None), |store| store.forget(id, self.who.tenant.as_ref()))?;
        let revoked = revoked.ok_or_else(|| {
            ErrorKind::NotFound.because("there is no such remembered approval; `witfold remembered` lists them")
        })?;
        broker.audit.note_revoked(&revoked, &self.who.name);
        Ok(revoked)
    }

    /// The terms as they will hold, and what is to be remembered.
    pub(super) async fn check_terms(
        &self,
        run: &Run,
        wait: &Wait,
        mut terms: Approval,
    ) -> Result<(Approval, Option<Remembered>)> {
        if !terms.leave_out.is_empty() {
            let changes = wait.changes().ok_or_else(|| not_for(wait, "it has no files to leave out"))?;
            terms.leave_out = changes.left_out_with(&terms.leave_out)?;
        }
        match (wait.kind, &terms.input, terms.remember) {
            (_, None, None) => return Ok((terms, None)),
            (WaitKind::Approval, ..) => {}
            (_, Some(_), _) => return Err(not_for(wait, "the tool has run, so its input cannot be changed")),
            _ => return Err(not_for(wait, "a yes covers only the changes that were shown, unlike `auto_apply`")),
        }
        let (tool, is_nested) = self.held_tool(run).await?;
        if let Some(mut input) = terms.input.take() {
            self.check_may_edit(is_nested)?;
            // A call's own null stands for no fields. An approver's is more likely a slip.
            if !input.is_object() {
                return Err(ErrorKind::InvalidInput.because("the new input must be a JSON object, with all its fields"));
            }
            let prepared = tool.prepare_input(input.clone())?;
            // A field that is marked as absent was not given.
            tool.spec.input_schema.restore(&mut input)?;
            if let Some((path, value)) = unseen_default(&prepared, &input, &wait.input) {
                return Err(ErrorKind::InvalidInput.because(format!(
                    "the new input is not complete: `{}` would become {}, which you have not given; give it in full",
                    one_line(&clipped(&path, 200)),
                    clipped(&value.to_string(), 200)
                )));
            }
            terms.input = Some(prepared).filter(|input| *input != wait.input);
        }
        let remembered = terms.remember.map(|remember| self.remembering(run, &tool, remember)).transpose()?;
        Ok((terms, remembered))
    }

    async fn held_tool(&self, run: &Run) -> Result<(Arc<BoundTool>, bool)> {
        let found = self.runner.broker.waiting_tool(&run.tenant, run.id).await;
        found.map_err(|error| error.about("only a plain answer can be given here"))?.ok_or_else(moved_on)
    }

    fn remembering(&self, run: &Run, tool: &BoundTool, remember: Remember) -> Result<Remembered> {
        let (name, given_at) = (&tool.spec.name, SystemTime::now());
        let expires_at = match remember {
            Remember::Run => None,
            Remember::For(duration) => {
                let longest = self.longest_approval(name)?;
                if duration > longest || duration.is_zero() {
                    return Err(ErrorKind::InvalidInput.because(format!(
                        "an approval of {name} can be remembered for more than no time and up to {}, which is `remember` under [tools.{name}]",
                        Remember::For(longest)
                    )));
                }
                Some(given_at + duration)
            }
        };
        Ok(Remembered {
            id: format!("a{}", hex::encode(rand::random::<[u8; 8]>())),
            tenant: run.tenant.clone(),
            tool: name.clone(),
            digest: tool.digest(),
            by: self.who.name.clone(),
            run: run.id,
            given_at,
            expires_at,
        })
    }

    fn longest_approval(&self, tool: &str) -> Result<Duration> {
        self.check_is_approver("approve the calls of other runs")?;
        self.runner.broker.policy().longest_approval(tool).ok_or_else(|| {
            ErrorKind::Denied.because(format!(
                "an approval of {tool} can be remembered only for its run, unless the operator sets `remember` under [tools.{tool}]"
            ))
        })
    }

    /// Editing a nested call would let a caller use a tool that its toolsets hide, with any input.
    fn check_may_edit(&self, is_nested: bool) -> Result<()> {
        if is_nested { self.check_is_approver("change the input that one tool gives another") } else { Ok(()) }
    }

    fn check_is_approver(&self, deed: &str) -> Result<()> {
        if self.who.role >= Role::Approver {
            return Ok(());
        }
        Err(ErrorKind::Denied.because(format!("this credential cannot {deed}; an approver can")))
    }
}

/// A part of `prepared`, with the path to it, that the approver neither gave nor was shown in the held input.
fn unseen_default<'v>(prepared: &'v Value, given: &Value, held: &Value) -> Option<(String, &'v Value)> {
    let below = |name: &dyn fmt::Display, (path, value): (String, _)| {
        (if path.is_empty() { name.to_string() } else { format!("{name}/{path}") }, value)
    };
    match (prepared, given) {
        _ if prepared == held || prepared.is_null() => None,
        (Value::Object(fields), Value::Object(_)) => {
            fields.iter().find_map(|(name, part)| Some(below(name, unseen_default(part, &given[name], &held[name])?)))
        }
        // An item may have taken another's place.
        (Value::Array(items), Value::Array(_)) => (items.iter().enumerate())
            .find_map(|(at, item)| Some(below(&at, unseen_default(item, &given[at], &Value::Null)?))),
        // Repair has unfolded it from text, and may have filled it.
        (Value::Object(_) | Value::Array(_), _) | (_, Value::Null) => Some((String::new(), prepared)),
        _ => None,
    }
}

fn not_for(wait: &Wait, why: &str) -> Error {
    ErrorKind::InvalidInput.because(format!("this wait is of kind {}: {why}", wait.kind))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_default_is_unseen_unless_it_was_held_in_that_place() {
        let (forced, asked) = (json!({"to": "b", "force": true}), json!({"to": "b"}));
        let others = json!([{"to": "a", "force": true}, {"to": "b", "force": false}]);
        for (prepared, given, held, unseen) in [
            (forced.clone(), asked.clone(), others[0].clone(), None),
            (forced.clone(), asked.clone(), others[1].clone(), Some("x/force")),
            (json!([forced]), json!([asked]), others.clone(), Some("x/0/force")),
            (json!([forced]), json!([forced]), others.clone(), None),
            (forced.clone(), asked.to_string().into(), others[1].clone(), Some("x")),
            (json!(5), json!("5"), json!(80), None),
        ] {
            let [prepared, given, held] = [prepared, given, held].map(|value| json!({"x": value}));
            assert_eq!(unseen_default(&prepared, &given, &held).map(|it| it.0).as_deref(), unseen, "{given}");
        }
    }
}
