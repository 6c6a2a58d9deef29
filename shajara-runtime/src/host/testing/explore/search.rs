//! A breadth-first search of a test's orders, so that the first to fail has the fewest departures.
//!
//! Each run adds one departure to an earlier run, its parent, after the parent's last. So no order is run
//! twice, and up to that departure a run must come to the same decisions as its parent.

use std::collections::VecDeque;
use std::iter;
use std::rc::Rc;

use crate::host::testing::trial::{Order, Plan, TestRuns, Trial};
use crate::kernel::{Decision, Departure};

pub(super) struct Search {
    bound: usize,
    /// For each number of departures, the next run of each parent that has any left.
    levels: Vec<VecDeque<Candidate>>,
    /// How many points of cancellation have been added, if the search is to add them.
    points: Option<u64>,
    pub(super) count: u64,
    /// Whether the bound has left no order out.
    pub(super) is_complete: bool,
}

pub(super) enum Verdict {
    Passed,
    Failed(Box<Trial>),
    /// The run did not repeat its parent. This holds the report.
    Diverged(String),
}

#[derive(Clone)]
struct Candidate {
    cancel_at: Option<u64>,
    /// `None` for a run in FIFO order.
    from: Option<(Rc<PassedRun>, Departure)>,
}

/// A run that has passed.
struct PassedRun {
    origin: Candidate,
    /// The decisions after its last departure. Those before are its ancestors'.
    decisions: Vec<Decision>,
}

impl Search {
    pub(super) fn new(bound: usize, cancel_at: Option<u64>) -> Self {
        Self {
            bound,
            levels: vec![VecDeque::from([Candidate::fifo(cancel_at)])],
            points: None,
            count: 0,
            is_complete: true,
        }
    }

    /// Makes a search that also cancels at every suspension that any order reaches.
    pub(super) fn with_every_cancellation(bound: usize) -> Self {
        Self {
            points: Some(0),
            ..Self::new(bound, Some(0))
        }
    }

    pub(super) fn has_nothing_to_cancel(&self) -> bool {
        self.points == Some(0)
    }

    /// Makes the next run, unless there is none left.
    pub(super) fn run_next(&mut self, runs: &mut TestRuns<'_>) -> Option<Verdict> {
        let depth = self.levels.iter().position(|level| !level.is_empty())?;
        let next = self.levels[depth].pop_front()?;
        if let Some(sibling) = next.sibling() {
            self.levels[depth].push_front(sibling);
        }
        let mut departures = Vec::from_iter(next.lineage().map(|(_, departure)| departure));
        departures.reverse();
        let (order, cancel_at) = (Order::Departures(departures), next.cancel_at);
        let trial = runs.run_once(Plan { order, cancel_at });
        self.count += 1;
        if trial.failure.is_some() {
            return Some(Verdict::Failed(Box::new(trial)));
        }
        if let Some(report) = next.divergence(&trial.script.decisions) {
            return Some(Verdict::Diverged(report));
        }
        if let Some(points) = &mut self.points {
            let new = (*points + 1..=trial.suspensions).map(|at| Candidate::fifo(Some(at)));
            self.levels[0].extend(new);
            *points = trial.suspensions.max(*points);
        }
        self.add_children(next, depth, &trial.script.decisions);
        Some(Verdict::Passed)
    }

    fn add_children(&mut self, origin: Candidate, depth: usize, decisions: &[Decision]) {
        let (at, cancel_at) = (origin.first_free(), origin.cancel_at);
        if at == decisions.len() {
            return;
        }
        if depth == self.bound {
            self.is_complete = false;
            return;
        }
        if self.levels.len() == depth + 1 {
            self.levels.push(VecDeque::new());
        }
        let decisions = decisions[at..].to_vec();
        let from = Some((
            Rc::new(PassedRun { origin, decisions }),
            Departure { at, option: 1 },
        ));
        self.levels[depth + 1].push_back(Candidate { cancel_at, from });
    }
}

impl Candidate {
    fn fifo(cancel_at: Option<u64>) -> Self {
        let from = None;
        Self { cancel_at, from }
    }

    /// The number of the first decision after the run's last departure.
    fn first_free(&self) -> usize {
        self.from.as_ref().map_or(0, |(_, last)| last.at + 1)
    }

    /// The run's departures, last first, each with the run that it departs from.
    fn lineage(&self) -> impl Iterator<Item = (&PassedRun, Departure)> {
        let links = iter::successors(self.from.as_ref(), |(parent, _)| {
            parent.origin.from.as_ref()
        });
        links.map(|(parent, departure)| (&**parent, *departure))
    }

    /// The following run of the same parent.
    fn sibling(&self) -> Option<Self> {
        let (parent, Departure { at, option }) = self.from.clone()?;
        let index = at - parent.origin.first_free();
        let departure = if option + 1 < parent.decisions[index].options {
            Departure {
                at,
                option: option + 1,
            }
        } else if index + 1 < parent.decisions.len() {
            Departure {
                at: at + 1,
                option: 1,
            }
        } else {
            return None;
        };
        Some(Self {
            cancel_at: self.cancel_at,
            from: Some((parent, departure)),
        })
    }

    /// Describes the first of the decisions that the run `made` which differs from its ancestors'.
    fn divergence(&self, made: &[Decision]) -> Option<String> {
        let differences = self.lineage().filter_map(|(parent, departure)| {
            let mut expected = (parent.origin.first_free()..=departure.at).zip(&parent.decisions);
            expected.find(|&(at, expected)| made.get(at) != Some(expected))
        });
        let (at, expected) = differences.last()?;
        let (before, mut now) = (describe(expected), made.get(at).map(describe));
        if now.as_ref() == Some(&before) {
            now = Some("as many there, but other processes or another order".to_owned());
        }
        Some(format!(
            "the test does not repeat itself, so `explore_all` cannot cover it. It diverged at decision {}: an \
             earlier run had {before}, and this one had {}.\n`explore_all` cannot control threads, I/O, \
             tokio's tasks, an unbiased `select!`, a `HashMap`'s order or state that outlasts a run. Replace \
             that with a fake that calls `shajara::choose`, or sample with `explore = 1000`.",
            at + 1,
            now.as_deref().unwrap_or("ended"),
        ))
    }
}

fn describe(decision: &Decision) -> String {
    let (file, line) = decision.place;
    format!("{} options at {file}:{line}", decision.options)
}
