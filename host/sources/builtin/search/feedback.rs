//! Pseudo-relevance feedback: the best results of a hybrid search say more of its topic than the query
//! does, so the rest are ordered by their likeness to both. Words follow RM3, and vectors Rocchio.
//! Then each result takes a part of its merit from its nearest neighbours, as like texts answer like questions.
//!
//! Whatever a document holds, it cannot change the first result, bring in one that the query did not
//! find, or raise the score at any rank.

use super::language::StopWords;
use super::passages::passages;
use super::ranking::Ranked;
use super::snapshot::{FIELDS, Snapshot};
use super::sources::Sources;
use super::unusable;
use super::vectors::Vectors;
use super::words::Words;
use crate::tool::Result;
use std::collections::BTreeMap;
use tantivy::query::{Bm25StatisticsProvider, EnableScoring, Query, TermQuery};
use tantivy::schema::IndexRecordOption;
use tantivy::{DocSet, Term};

/// The results that are reordered.
pub(super) const CANDIDATES: usize = 100;
/// The results that give feedback, and the terms taken from them. Together they weigh as much as the query.
const EXAMPLES: usize = 10;
const ADDED_TERMS: usize = 20;
/// The most similar candidates that sway a result, and by how much: less than its own merit does.
const NEIGHBOURS: usize = 5;
const NEIGHBOURS_SHARE: f32 = 0.3;
/// With fewer results, the examples are too large a part of them to stand for a topic.
const MIN_CANDIDATES: usize = 4 * EXAMPLES;
/// A query with fewer terms, or one whose terms are all in one of the examples, mostly looks for
/// one known thing, which feedback would bury under its neighbours.
const MIN_TERMS: usize = 5;
/// A longer example gives only its vector, as finding a passage means reading up to it.
const MAX_PASSAGES: usize = 256;

pub(super) struct Feedback<'f> {
    pub snapshot: &'f Snapshot,
    pub vectors: &'f Vectors,
    pub sources: &'f Sources,
    pub terms: &'f [String],
    pub lexical_share: f32,
}

/// The best passage of one of the best results. The weights add up to 1 at most.
struct Example {
    place: usize,
    passage: usize,
    weight: f32,
}

impl Feedback<'_> {
    /// The results move and the scores stay, so that `min_score` lets as many through as without feedback.
    pub fn reorder(&self, ranked: &mut [Ranked]) -> Result<()> {
        let count = ranked.len().min(CANDIDATES);
        let candidates = &mut ranked[..count];
        if count < MIN_CANDIDATES || self.terms.len() < MIN_TERMS {
            return Ok(());
        }
        let (mut by_words, mut terms_held) = (vec![0.0; count], vec![0; count]);
        for term in self.terms {
            self.each_holder(term, candidates, |rank, bm25| {
                by_words[rank] += bm25 / self.terms.len() as f32;
                terms_held[rank] += 1;
            })
            .map_err(unusable)?;
        }
        if terms_held[..EXAMPLES].contains(&self.terms.len()) {
            return Ok(());
        }
        let examples = examples(candidates);
        for (term, weight) in self.added_terms(&examples)? {
            self.each_holder(&term, candidates, |rank, bm25| by_words[rank] += weight * bm25).map_err(unusable)?;
        }
        let by_meaning: Vec<_> = candidates.iter().map(|candidate| self.likeness(candidate, &examples)).collect();

        // Each kind keeps the scale that it had, and so the weights keep their meaning.
        let best_cosine = greatest(candidates.iter().filter_map(|candidate| Some(candidate.vector?.0)));
        let word_scale = self.lexical_share / greatest(by_words.iter().copied());
        let meaning_scale = (1.0 - self.lexical_share) * best_cosine / greatest(by_meaning.iter().copied());
        let merits: Vec<_> =
            (0..count).map(|rank| word_scale * by_words[rank] + meaning_scale * by_meaning[rank]).collect();
        let mut others: Vec<_> =
            (1..count).map(|rank| (self.smoothed(rank, candidates, &merits), candidates[rank])).collect();
        others.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (slot, (_, moved)) in candidates[1..].iter_mut().zip(others) {
            *slot = Ranked { score: slot.score, ..moved };
        }
        Ok(())
    }

    /// The terms that are frequent in the examples and rare in the index, with weights that add up to 1.
    fn added_terms(&self, examples: &[Example]) -> Result<Vec<(String, f32)>> {
        let (mut words, mut stop_words) = (Words::new(self.snapshot.language), StopWords::of(self.snapshot.language));
        let mut shares = BTreeMap::<String, f32>::new();
        for example in examples {
            let (passage, mut terms) = (self.text(example)?.unwrap_or_default(), Vec::new());
            words.each(&passage, |term, place| terms.extend((!stop_words.has(&passage[place])).then(|| term.into())));
            let share = example.weight / terms.len() as f32;
            terms.into_iter().for_each(|term| *shares.entry(term).or_default() += share);
        }
        let weighed = shares.into_iter().map(|(term, share)| self.rarity(&term).map(|rarity| (term, share * rarity)));
        let mut terms = weighed.collect::<tantivy::Result<Vec<_>>>().map_err(unusable)?;
        terms.sort_by(|a, b| b.1.total_cmp(&a.1));
        terms.truncate(ADDED_TERMS);
        let total: f32 = terms.iter().map(|(_, weight)| weight).sum();
        Ok(terms.into_iter().map(|(term, weight)| (term, weight / total)).collect())
    }

    fn text(&self, example: &Example) -> Result<Option<String>> {
        let record = &self.snapshot.records[example.place];
        if record.passages.len() > MAX_PASSAGES {
            return Ok(None);
        }
        let text = self.sources.text(record)?.map(|text| text.content);
        Ok(text.and_then(|text| Some(text[passages(&text).nth(example.passage)?].into())))
    }

    /// BM25's inverse document frequency.
    fn rarity(&self, term: &str) -> tantivy::Result<f32> {
        let holders = self.snapshot.doc_freq(&Term::from_field_text(FIELDS.body, term))?;
        let others = self.snapshot.total_num_docs()?.saturating_sub(holders);
        Ok(((others as f32 + 0.5) / (holders as f32 + 0.5)).ln_1p())
    }

    /// Of the candidate's best passage to the sum of the query and the examples.
    fn likeness(&self, candidate: &Ranked, examples: &[Example]) -> f32 {
        let Some((to_query, passage)) = candidate.vector else { return 0.0 };
        let to_examples = examples.iter().filter_map(|example| {
            Some(example.weight * self.vectors.likeness((candidate.place, passage), (example.place, example.passage))?)
        });
        (to_query + to_examples.sum::<f32>()).max(0.0)
    }

    /// The merit at `rank`, drawn towards those of the candidates whose best passages are most like its own.
    fn smoothed(&self, rank: usize, candidates: &[Ranked], merits: &[f32]) -> f32 {
        let passage = |rank: usize| Some((candidates[rank].place, candidates[rank].vector?.1));
        let neighbour = |other| Some((self.vectors.likeness(passage(rank)?, passage(other)?)?, other));
        let mut nearest: Vec<_> = (0..candidates.len()).filter(|other| *other != rank).filter_map(neighbour).collect();
        nearest.retain(|(likeness, _)| *likeness > 0.0);
        if nearest.len() < NEIGHBOURS {
            return merits[rank];
        }
        nearest.select_nth_unstable_by(NEIGHBOURS - 1, |a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        nearest.truncate(NEIGHBOURS);
        let total: f32 = nearest.iter().map(|(likeness, _)| likeness).sum();
        let theirs: f32 = nearest.iter().map(|&(likeness, other)| likeness / total * merits[other]).sum();
        (1.0 - NEIGHBOURS_SHARE) * merits[rank] + NEIGHBOURS_SHARE * theirs
    }

    /// Calls `found` with the rank of each candidate that has `term`, and its BM25 for it. No other
    /// document is scored, so a common term costs little more than a rare one.
    fn each_holder(&self, term: &str, candidates: &[Ranked], mut found: impl FnMut(usize, f32)) -> tantivy::Result<()> {
        let Snapshot { searcher, addresses, .. } = self.snapshot;
        let query = TermQuery::new(Term::from_field_text(FIELDS.body, term), IndexRecordOption::WithFreqs);
        let weight = query.weight(EnableScoring::enabled_from_statistics_provider(self.snapshot, searcher))?;
        let mut in_order: Vec<_> = candidates.iter().map(|candidate| addresses[candidate.place]).zip(0..).collect();
        in_order.sort_unstable();
        for in_segment in in_order.chunk_by(|a, b| a.0.segment_ord == b.0.segment_ord) {
            let mut scorer = weight.scorer(searcher.segment_reader(in_segment[0].0.segment_ord), 1.0)?;
            for &(address, rank) in in_segment {
                if scorer.doc() <= address.doc_id && scorer.seek(address.doc_id) == address.doc_id {
                    found(rank, scorer.score());
                }
            }
        }
        Ok(())
    }
}

/// Each weighs by the inverse of its rank, so it matters little where the examples end.
fn examples(candidates: &[Ranked]) -> Vec<Example> {
    let weights = (1..=EXAMPLES).map(|rank| (rank as f32).recip());
    let total: f32 = weights.clone().sum();
    let example =
        |(it, weight): (&Ranked, f32)| Some(Example { place: it.place, passage: it.vector?.1, weight: weight / total });
    candidates.iter().zip(weights).filter_map(example).collect()
}

/// Above 0, so that it can divide.
fn greatest(scores: impl Iterator<Item = f32>) -> f32 {
    scores.fold(f32::EPSILON, f32::max)
}
