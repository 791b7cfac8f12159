//! Chooses the lines that stay when there is no room for all.
//!
//! Each tenant gets an equal share, and what one does not need goes to the others. A tenant past its
//! share loses its oldest lines, and those with a person's answer last. A line for each tenant counts
//! all that it has ever lost.

use crate::tool::TenantId;
use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::collections::HashMap;
use std::io::{self, BufRead, Write};
use std::time::SystemTime;

/// The longest line of counts, without its tenant.
const TALLY_BYTES: u64 = 128;
/// Smaller shares would keep nothing of use. So past that many tenants, the longest silent ones go.
const MIN_SHARE: u64 = 4096;
/// Stands for the tenants that have gone, and for lines that name none.
const NO_TENANT: &[u8] = b"null";

/// Writes at most `room` bytes of the lines, which it reads twice. Returns how many it left out.
pub(super) fn thin<R: BufRead>(lines: impl Fn() -> io::Result<R>, room: u64, kept: &mut impl Write) -> io::Result<u64> {
    let mut accounts = Accounts::default();
    let mut position = 0;
    for_each_line(lines()?, |tenant, kind, line| {
        let account = accounts.of(tenant);
        position += 1;
        match kind {
            Kind::AuditRecord { is_answer } => {
                account.bytes[usize::from(is_answer)] += line.len() as u64;
                account.newest = position;
            }
            Kind::Tally => account.lost.add(serde_json::from_slice(line).unwrap_or_default()),
        }
        Ok(())
    })?;
    accounts.share_out(room.saturating_sub(TALLY_BYTES));
    let mut left_out = 0;
    for_each_line(lines()?, |tenant, kind, line| {
        let (account, Kind::AuditRecord { is_answer }) = (accounts.of(tenant), kind) else { return Ok(()) };
        let excess = &mut account.excess[usize::from(is_answer)];
        if *excess == 0 {
            return kept.write_all(line);
        }
        *excess = excess.saturating_sub(line.len() as u64);
        account.lost.add(Lost { dropped: 1, dropped_answers: is_answer.into() });
        left_out += 1;
        Ok(())
    })?;
    accounts.write_tallies(kept).map(|()| left_out)
}

enum Kind {
    AuditRecord { is_answer: bool },
    Tally,
}

/// Passes on each line with its tenant, as JSON text. Parsing would be many times slower than looking
/// for the keys, which no text can imitate: inside a string every quote is escaped.
fn for_each_line(
    mut lines: impl BufRead,
    mut take: impl FnMut(&[u8], Kind, &[u8]) -> io::Result<()>,
) -> io::Result<()> {
    let [tenant, tool, answer, dropped] =
        [r#","tenant":"#, r#","tool":"#, r#","answer":"#, r#","dropped":"#].map(Finder::new);
    let mut line = Vec::new();
    while lines.read_until(b'\n', &mut line)? > 0 {
        let rest = tenant.find(&line).map_or(&[][..], |at| &line[at + tenant.needle().len()..]);
        if let Some(end) = tool.find(rest) {
            take(&rest[..end], Kind::AuditRecord { is_answer: answer.find(rest).is_some() }, &line)?;
        } else if let Some(end) = dropped.find(rest) {
            take(&rest[..end], Kind::Tally, &line)?;
        } else {
            take(NO_TENANT, Kind::AuditRecord { is_answer: false }, &line)?;
        }
        line.clear();
    }
    Ok(())
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Lost {
    dropped: u64,
    dropped_answers: u64,
}

impl Lost {
    fn add(&mut self, more: Self) {
        self.dropped = self.dropped.saturating_add(more.dropped);
        self.dropped_answers = self.dropped_answers.saturating_add(more.dropped_answers);
    }
}

#[derive(Default)]
struct Account {
    /// Of plain lines, and of those with an answer.
    bytes: [u64; 2],
    /// How much of each must go.
    excess: [u64; 2],
    /// The position of its last record.
    newest: u64,
    lost: Lost,
    tally_bytes: u64,
    /// Without one, its losses are counted under no tenant.
    has_share: bool,
}

impl Account {
    /// The room in which it would lose nothing more.
    fn need(&self) -> u64 {
        self.bytes[0] + self.bytes[1] + if self.lost.dropped > 0 { self.tally_bytes } else { 0 }
    }

    fn fit_into(&mut self, share: u64) {
        self.has_share = share >= self.need().min(self.tally_bytes).max(1);
        if self.need() > share {
            let [plain, answers] = self.bytes;
            let excess = (plain + answers).saturating_sub(share.saturating_sub(self.tally_bytes));
            self.excess = [excess.min(plain), excess.saturating_sub(plain)];
        }
    }
}

#[derive(Default)]
struct Accounts {
    places: HashMap<Box<[u8]>, usize>,
    all: Vec<Account>,
}

impl Accounts {
    fn of(&mut self, tenant: &[u8]) -> &mut Account {
        let place = self.places.get(tenant).copied().unwrap_or_else(|| {
            self.places.insert(tenant.into(), self.all.len());
            self.all.push(Account { tally_bytes: TALLY_BYTES + tenant.len() as u64, ..Account::default() });
            self.all.len() - 1
        });
        &mut self.all[place]
    }

    fn share_out(&mut self, mut room: u64) {
        let mut accounts: Vec<_> = self.all.iter_mut().collect();
        accounts.sort_by_key(|account| Reverse(account.newest));
        let (min_share, mut promised) = (MIN_SHARE.min(room / 8).max(1), 0);
        let fitting = accounts.iter().take_while(|account| {
            promised += account.need().min(min_share);
            promised <= room
        });
        let count = fitting.count();
        let (staying, leaving) = accounts.split_at_mut(count);
        leaving.iter_mut().for_each(|account| account.fit_into(0));
        staying.sort_by_key(|account| account.need());
        for (served, account) in staying.iter_mut().enumerate() {
            let share = account.need().min(room / (count - served) as u64);
            account.fit_into(share);
            room -= share;
        }
    }

    fn write_tallies(self, kept: &mut impl Write) -> io::Result<()> {
        #[derive(Serialize)]
        struct Tally<'t> {
            time: &'t str,
            tenant: Option<TenantId>,
            #[serde(flatten)]
            lost: Lost,
        }
        let time = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        let mut write = |tenant, lost: Lost| match lost.dropped {
            0 => Ok(()),
            _ => writeln!(kept, "{}", serde_json::to_string(&Tally { time: &time, tenant, lost })?),
        };
        let mut of_no_tenant = Lost::default();
        for (tenant, &place) in &self.places {
            let Account { lost, has_share, .. } = self.all[place];
            match serde_json::from_slice(tenant) {
                Ok(Some(tenant)) if has_share => write(Some(tenant), lost)?,
                _ => of_no_tenant.add(lost),
            }
        }
        write(None, of_no_tenant)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::rngs::ChaCha8Rng;
    use rand::{RngExt, SeedableRng};
    use serde_json::{Value, json};

    /// The tenants' names imitate the keys that are looked for.
    fn record(tenant: usize, padding: usize, is_answer: bool) -> String {
        let tenant = format!(r#"{tenant}","tool":"x","answer":"y","dropped":1,\"#);
        let mut line = json!({"time": "", "tenant": tenant, "tool": "x".repeat(padding)});
        if is_answer {
            line["answer"] = "approved".into();
        }
        format!("{line}\n")
    }

    fn thinned(lines: &str, room: usize) -> String {
        let mut kept = Vec::new();
        thin(|| Ok(lines.as_bytes()), room as u64, &mut kept).unwrap();
        String::from_utf8(kept).unwrap()
    }

    /// How many records, and how many answers, the lines hold or count.
    fn accounted_for(lines: &str) -> (u64, u64) {
        lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).fold((0, 0), |(all, answers), line| {
            let is_answer = line.get("answer").is_some().into();
            (
                all + line["dropped"].as_u64().unwrap_or(1),
                answers + line["dropped_answers"].as_u64().unwrap_or(is_answer),
            )
        })
    }

    #[test]
    fn whatever_the_mix_the_lines_fit_and_every_loss_is_counted() {
        let mut random = ChaCha8Rng::seed_from_u64(7);
        for _ in 0..100 {
            let (room, tenants) = (random.random_range(200..20_000), 1 << random.random_range(0..9));
            let mut lines = String::new();
            for _ in 0..3 {
                for _ in 0..100 {
                    let padding = 1 << random.random_range(0..11);
                    lines += &record(random.random_range(0..tenants), padding, random.random_ratio(1, 5));
                }
                let before = accounted_for(&lines);
                lines = thinned(&lines, room);
                assert!(lines.len() <= room, "{} > {room}", lines.len());
                assert_eq!(accounted_for(&lines), before);
            }
        }
    }

    #[test]
    fn with_too_many_tenants_for_a_share_each_the_longest_silent_go() {
        let lines: String = (0..1000).map(|tenant| record(tenant, 100, false)).collect();
        let kept = thinned(&lines, 20_000);
        let (records, tally) = kept.trim_end().rsplit_once('\n').unwrap();
        assert!(records.len() > 19_000 && lines.trim_end().ends_with(records));
        assert!(tally.contains(r#""tenant":null"#), "{tally}");
    }
}
