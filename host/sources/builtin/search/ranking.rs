//! Picks the best documents. Filters apply before the cut-off.

use super::snapshot::{FIELDS, Snapshot};
use super::vector_file::Quantized;
use super::vectors::Vectors;
use crate::policy::workspace::Pattern;
use tantivy::Term;
use tantivy::query::{BooleanQuery, EnableScoring, Query};

#[derive(Clone, Copy)]
pub(super) struct Ranked {
    pub place: usize,
    pub score: f32,
    pub bm25: Option<f32>,
    /// The cosine and the number of the best passage.
    pub vector: Option<(f32, usize)>,
}

pub(super) struct Ranking<'r> {
    pub snapshot: &'r Snapshot,
    pub filter: Option<&'r Pattern>,
    pub terms: &'r [String],
    pub count: usize,
}

/// The best so far, best first. Among equals, the earlier path wins.
struct Best {
    ranked: Vec<Ranked>,
    count: usize,
    /// Nothing at or below this can enter.
    threshold: f32,
}

impl Best {
    fn new(count: usize) -> Self {
        Self { ranked: Vec::with_capacity(count + 1), count, threshold: 0.0 }
    }

    fn offer(&mut self, new: Ranked) {
        if new.score > self.threshold {
            let rank = self.ranked.partition_point(|old| (old.score, new.place) > (new.score, old.place));
            self.ranked.insert(rank, new);
            self.ranked.truncate(self.count);
            self.threshold = self.ranked.get(self.count - 1).map_or(0.0, |last| last.score.next_down());
        }
    }
}

impl Ranking<'_> {
    pub fn by_words(&self) -> tantivy::Result<Vec<Ranked>> {
        let mut best = Best::new(self.count);
        self.each_match(|place, score| {
            best.offer(Ranked { place, score, bm25: None, vector: None });
            best.threshold
        })?;
        let top = best.ranked.first().map_or(1.0, |first| first.score);
        Ok(best
            .ranked
            .into_iter()
            .map(|it| Ranked { score: it.score / top, bm25: Some(it.score / top), ..it })
            .collect())
    }

    /// The weighted mean of both scores, for every document. Without `lexical_share`, vectors alone.
    pub fn by_meaning(
        &self,
        vectors: &Vectors,
        query: &Quantized,
        lexical_share: Option<f32>,
    ) -> tantivy::Result<Vec<Ranked>> {
        let (mut bm25, mut top) = (Vec::new(), f32::MIN_POSITIVE);
        if lexical_share.is_some() {
            bm25.resize(self.snapshot.records.len(), 0.0);
            self.each_match(|place, score| {
                (bm25[place], top) = (score, top.max(score));
                0.0
            })?;
        }
        let (mut best, share) = (Best::new(self.count), lexical_share.unwrap_or(0.0));
        let places = self.filter.map_or(0..self.snapshot.records.len(), |filter| self.snapshot.near(&filter.folder));
        for place in places.filter(|place| self.passes(*place)) {
            let vector = vectors.best_passage(place, query).map(|(cosine, passage)| (cosine.clamp(0.0, 1.0), passage));
            let bm25 = bm25.get(place).map(|score| score / top);
            let score = share * bm25.unwrap_or(0.0) + (1.0 - share) * vector.map_or(0.0, |(cosine, _)| cosine);
            best.offer(Ranked { place, score, bm25, vector });
        }
        Ok(best.ranked)
    }

    fn passes(&self, place: usize) -> bool {
        self.filter.is_none_or(|filter| filter.matches(&self.snapshot.records[place].path))
    }

    /// `found` returns the score at or below which it needs no more documents.
    fn each_match(&self, mut found: impl FnMut(usize, f32) -> f32) -> tantivy::Result<()> {
        let Snapshot { searcher, places, .. } = self.snapshot;
        let terms = self.terms.iter().map(|term| Term::from_field_text(FIELDS.body, term)).collect();
        let scoring = EnableScoring::enabled_from_statistics_provider(self.snapshot, searcher);
        let (weight, mut threshold) = (BooleanQuery::new_multiterms_query(terms).weight(scoring)?, 0.0);
        for (segment, places) in searcher.segment_readers().iter().zip(places) {
            weight.for_each_pruning(threshold, segment, &mut |doc, score| {
                if let Some(place) =
                    places[doc as usize].map(|place| place as usize).filter(|place| self.passes(*place))
                {
                    threshold = found(place, score);
                }
                threshold
            })?;
        }
        Ok(())
    }
}
