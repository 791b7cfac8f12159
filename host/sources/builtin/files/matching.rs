//! A regular expression that matches accents in any Unicode form.

use crate::support::names::{composed, decomposed, may_compose};
use crate::tool::{ErrorKind, Result};
use grep_matcher::LineMatchKind::{self, Candidate, Confirmed};
use grep_matcher::{ByteSet, LineTerminator, Match, Matcher, NoCaptures, NoError};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use memchr::memchr;
use std::borrow::Cow;

/// About this much text is looked over for accents at once, and again after each line that might match.
const WINDOW_BYTES: usize = 8 << 10;

/// Matches a line as it is, or as it would be in NFC.
#[derive(Clone)]
pub(super) struct Expression {
    regex: RegexMatcher,
}

impl Expression {
    pub fn new(pattern: &str, is_literal: bool, ignores_case: bool) -> Result<Self> {
        let regex = RegexMatcherBuilder::new()
            .fixed_strings(is_literal)
            .case_insensitive(ignores_case)
            .multi_line(true)
            .crlf(true)
            .line_terminator(Some(b'\n'))
            .size_limit(10 << 20)
            .dfa_size_limit(10 << 20)
            .build(&composed(pattern))
            .map_err(|error| ErrorKind::InvalidInput.because(format!("{error}\nMend `pattern`, or set `literal`.")))?;
        Ok(Self { regex })
    }

    fn find_in_window(&self, window: &[u8]) -> Result<Option<LineMatchKind>, NoError> {
        // An empty match after the last line feed belongs to the next line.
        let is_in = |lines: &[u8], at: usize| at < lines.len() || !lines.ends_with(b"\n");
        if !may_compose(window) {
            return Ok(self
                .regex
                .find_candidate_line(window)?
                .filter(|(Confirmed(at) | Candidate(at))| is_in(window, *at)));
        }
        let mut start = 0;
        for line in window.split_inclusive(|byte| *byte == b'\n') {
            if self.find(line)?.is_some_and(|found| is_in(line, found.start())) {
                return Ok(Some(Confirmed(start)));
            }
            start += line.len();
        }
        Ok(None)
    }
}

impl Matcher for Expression {
    type Captures = NoCaptures;
    type Error = NoError;

    /// Of a match in the composed line, it tells only about where it starts.
    fn find_at(&self, line: &[u8], at: usize) -> Result<Option<Match>, NoError> {
        let found = self.regex.find_at(line, at)?;
        if found.is_none_or(|found| found.start() == line.len())
            && may_compose(line)
            && let Cow::Owned(text) = composed(&String::from_utf8_lossy(&line[at..]))
            && let Some(hidden) = self.regex.find(text.as_bytes())?.filter(|hidden| hidden.start() < text.len())
        {
            let before = decomposed(&text[..text.floor_char_boundary(hidden.start())]);
            return Ok(Some(Match::zero((at + before.len()).min(line.len() - 1))));
        }
        Ok(found)
    }

    fn find_candidate_line(&self, text: &[u8]) -> Result<Option<LineMatchKind>, NoError> {
        let mut start = 0;
        while start < text.len() {
            let least = text.len().min(start + WINDOW_BYTES);
            let end = memchr(b'\n', &text[least..]).map_or(text.len(), |more| least + more + 1);
            match self.find_in_window(&text[start..end])? {
                Some(Confirmed(at)) => return Ok(Some(Confirmed(start + at))),
                Some(Candidate(at)) => return Ok(Some(Candidate(start + at))),
                None => start = end,
            }
        }
        Ok(None)
    }

    fn line_terminator(&self) -> Option<LineTerminator> {
        self.regex.line_terminator()
    }

    fn non_matching_bytes(&self) -> Option<&ByteSet> {
        self.regex.non_matching_bytes()
    }

    fn new_captures(&self) -> Result<NoCaptures, NoError> {
        Ok(NoCaptures::new())
    }
}
