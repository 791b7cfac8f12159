//! Hosts, people and failures act on one run in random order. Whoever acts from outside reads the run in
//! one step and writes in a later one, so that all of them race.

use super::wait;
use crate::format::run::{HostId, Phase, State};
use crate::runs::state::{Trigger, is_told_to_stop, next};
use crate::tool::{Answer, ErrorKind, Object};
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use std::collections::{BTreeMap, BTreeSet};

const SEEDS: u64 = 3000;
const UNRULY_STEPS: usize = 120;
const WAITS: usize = 3;

/// What the tool does between an answer and its next wait.
#[derive(Clone, Copy, PartialEq)]
enum Deed {
    Effect,
    /// Applies the changes that the answer approved.
    ApplyApproved,
    /// Applies changes that a rule lets through, which each try stages anew.
    ApplyUnasked,
}

#[derive(Clone)]
struct Revision {
    state: State,
    number: u32,
}

/// A host's attempt.
struct Worker {
    copy: Revision,
    wait: usize,
    answer: Answer,
    done: usize,
    /// The stage, once the store has agreed to the next deed.
    cleared: Option<String>,
}

struct World {
    random: ChaCha8Rng,
    script: Vec<Vec<Deed>>,
    stored: Revision,
    workers: BTreeMap<HostId, Worker>,
    /// Read from the store, and not yet written.
    pending: Vec<(Revision, Trigger)>,
    is_unruly: bool,
    names: u32,
    receipts: BTreeSet<String>,
    /// By the wait and the deed's place after it, with the answer that it followed from.
    deeds: BTreeMap<(usize, usize), Answer>,
    accepted: BTreeMap<usize, Answer>,
    /// Whether a host was lost after it had begun a deed of the latest stretch.
    was_lost_in_a_deed: bool,
}

impl World {
    fn new(seed: u64) -> Self {
        use Deed::*;
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let stretches: [&[Deed]; 7] = [
            &[],
            &[Effect, Effect],
            &[ApplyApproved],
            &[ApplyApproved, Effect],
            &[ApplyUnasked],
            &[ApplyUnasked, Effect],
            &[Effect, ApplyUnasked],
        ];
        let script: Vec<_> = (0..WAITS).map(|_| stretches.choose(&mut random).unwrap().to_vec()).collect();
        let phase = Phase::Waiting { wait: wait(0).into(), parts: Object::new() };
        let stored = Revision { state: State { phase, has_applied: false }, number: 1 };
        let (workers, pending, receipts, deeds, accepted) = Default::default();
        let (is_unruly, names, was_lost_in_a_deed) = (true, 0, false);
        Self {
            random,
            script,
            stored,
            workers,
            pending,
            is_unruly,
            names,
            receipts,
            deeds,
            accepted,
            was_lost_in_a_deed,
        }
    }

    fn chance(&mut self, probability: f64) -> bool {
        self.is_unruly && self.random.random_bool(probability)
    }

    fn new_name(&mut self) -> String {
        self.names += 1;
        self.names.to_string()
    }

    fn has_ended(&self) -> bool {
        self.stored.state.phase.as_shown().has_ended()
    }

    /// `None` if the store fails.
    fn save(&mut self, copy: &mut Revision, trigger: Trigger) -> Option<bool> {
        if self.chance(0.08) {
            return None;
        }
        if trigger.is_from_its_host() && is_told_to_stop(&copy.state.phase, &self.stored.state.phase) {
            *copy = self.stored.clone();
        }
        let state = next(copy.state.clone(), trigger).ok().filter(|_| copy.number == self.stored.number);
        let Some(state) = state else { return Some(false) };
        self.stored = Revision { state, number: copy.number + 1 };
        *copy = self.stored.clone();
        Some(true)
    }

    fn step(&mut self) {
        match self.random.random_range(0..4) {
            0 => self.read(),
            1 if !self.pending.is_empty() => self.write(),
            _ => {
                let hosts: Vec<_> = self.workers.keys().cloned().collect();
                let Some(host) = hosts.choose(&mut self.random) else { return };
                let mut worker = self.workers.remove(host).unwrap();
                if !self.chance(0.06) && self.work(&mut worker) {
                    self.workers.insert(host.clone(), worker);
                } else if self.stored.state.phase.host() == Some(host) && self.has_begun(&worker) {
                    self.was_lost_in_a_deed = true;
                }
            }
        }
    }

    /// Changes that were cleared and not applied leave no trace, whereas nothing tells whether an effect was had.
    fn has_begun(&self, worker: &Worker) -> bool {
        worker.done > 0 || worker.cleared.is_some() && self.script[worker.wait][0] == Deed::Effect
    }

    fn read(&mut self) {
        let (copy, name) = (self.stored.clone(), self.new_name());
        let is_held = copy.state.phase.host().is_some_and(|host| self.workers.contains_key(host));
        let trigger = match &copy.state.phase {
            _ if self.chance(0.04) => Trigger::Cancel { by: name },
            _ if is_held => return,
            _ if self.chance(0.01) => Trigger::Expire,
            Phase::Waiting { .. } => super::answer(Answer::Resume(name.clone().into()), &name, &name),
            Phase::Answered { .. } => Trigger::TakeOver(name),
            Phase::Applying { stage, .. } => Trigger::HostGone(self.receipts.contains(stage).then_some(Ok(()))),
            _ => Trigger::HostGone(None),
        };
        self.pending.push((copy, trigger));
    }

    fn write(&mut self) {
        let (mut copy, trigger) = self.pending.swap_remove(self.random.random_range(0..self.pending.len()));
        if self.save(&mut copy, trigger.clone()) != Some(true) {
            return;
        }
        let Phase::Answered { unspent, host: Some(host) } = copy.state.phase.clone() else { return };
        let wait = unspent.wait.id.parse().unwrap();
        if let Trigger::Answer { answer, .. } = trigger {
            assert_eq!(self.accepted.insert(wait, answer), None, "a wait took two answers");
            self.was_lost_in_a_deed = false;
        }
        self.workers.insert(host, Worker { copy, wait, answer: unspent.answer, done: 0, cleared: None });
    }

    /// `false` once the attempt is over.
    fn work(&mut self, worker: &mut Worker) -> bool {
        let (stretch, is_last) = (self.script[worker.wait].clone(), worker.wait + 1 == WAITS);
        if let Some(stage) = worker.cleared.take() {
            self.perform(worker, stretch[worker.done], stage);
            return true;
        }
        if worker.copy.number != self.stored.number && self.random.random_bool(0.3) {
            self.save(&mut worker.copy, Trigger::Fail(ErrorKind::Conflict.because("superseded")));
            return false;
        }
        let (stage, ends_run) = (self.new_name(), is_last && worker.done + 1 == stretch.len());
        let stage =
            if stretch.get(worker.done) == Some(&Deed::ApplyApproved) { format!("of {}", worker.wait) } else { stage };
        let trigger = match stretch.get(worker.done) {
            _ if matches!(worker.copy.state.phase, Phase::Answered { .. }) && self.chance(0.1) => Trigger::PutOff,
            Some(Deed::Effect) => Trigger::Effect,
            Some(deed) => Trigger::Apply {
                stage: stage.clone(),
                is_approved: *deed == Deed::ApplyApproved,
                finished: ends_run.then(Box::default),
            },
            None if is_last => Trigger::Finish(Box::default()),
            None => Trigger::Wait(wait(worker.wait + 1).into()),
        };
        // A host that is running asks the store no more, and so may not have heard of a cancellation yet.
        let is_cleared = matches!(
            (&trigger, &worker.copy.state.phase),
            (Trigger::Effect, Phase::Running { cancelled_by: None, .. })
        );
        let goes_on = matches!(trigger, Trigger::Effect | Trigger::Apply { .. });
        match if is_cleared { Some(true) } else { self.save(&mut worker.copy, trigger) } {
            Some(true) => worker.cleared = goes_on.then_some(stage),
            Some(false) => drop(self.save(&mut worker.copy, Trigger::Fail(ErrorKind::Conflict.because("refused")))),
            // It tries again, unless it can leave the run to a later try.
            None => return worker.copy.state.phase.unspent().is_none(),
        }
        worker.cleared.is_some()
    }

    fn perform(&mut self, worker: &mut Worker, deed: Deed, stage: String) {
        assert!(!self.has_ended(), "an effect followed the run's end: {:?}", self.stored.state);
        assert_eq!(worker.answer, self.accepted[&worker.wait]);
        if deed == Deed::Effect || self.receipts.insert(stage) {
            let before = self.deeds.insert((worker.wait, worker.done), worker.answer.clone());
            assert_eq!(before, None, "an effect was repeated");
        }
        worker.done += 1;
    }

    /// Returns how the run ended.
    fn check(&self) -> String {
        let Phase::Failed { error, cancelled_by, .. } = &self.stored.state.phase else {
            assert_eq!(self.deeds.len(), self.script.iter().map(Vec::len).sum::<usize>(), "it is done with deeds left");
            assert_eq!(self.accepted.len(), WAITS);
            return "done".into();
        };
        match error.kind {
            ErrorKind::Cancelled => assert!(self.receipts.is_empty(), "it reads cancelled with its changes applied"),
            ErrorKind::Interrupted => assert!(self.was_lost_in_a_deed || cancelled_by.is_some(), "an answer was lost"),
            kind => assert_eq!(kind, ErrorKind::Expired),
        }
        error.kind.to_string()
    }
}

#[test]
fn no_answer_is_lost_or_counted_twice_and_no_effect_follows_a_cancel() {
    let mut endings = BTreeMap::<_, u64>::new();
    for seed in 0..SEEDS {
        println!("seed {seed}");
        let mut world = World::new(seed);
        for step in 0..100 * UNRULY_STEPS {
            world.is_unruly = step < UNRULY_STEPS;
            world.step();
            if world.has_ended() && world.workers.is_empty() {
                break;
            }
        }
        assert!(world.has_ended(), "it is stuck: {:?}", world.stored.state);
        *endings.entry(world.check()).or_default() += 1;
    }
    assert!(
        endings.len() == 4 && endings.values().all(|count| *count > SEEDS / 100),
        "too little variety: {endings:?}"
    );
}
