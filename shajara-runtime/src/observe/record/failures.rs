//! Follows each failure through a replay, so that it is listed once, at its origin, with its fate.
//!
//! A failure is written again by every scope that it reaches. Its [`Identity`] mostly shows that it is
//! the same. Where an `Err` has crossed code that leaves no trace, such as a plain `async fn`, it counts as
//! the same only if all of these hold: the process has just received the earlier failure, its way out may
//! have been made from that, and its text includes the earlier text.

use std::collections::HashMap;
use std::iter;

use super::entry::{FailureRecord, Fate, Moment, ProcessRecord, ScopeKind, ScopeRecord};
use super::log::Fault;
use crate::error::{FailureDescription, Identity, PartialTrace, Provenance};
use crate::kernel::{Cause, Severity};

/// The most later messages that a failure lists.
const MAX_BECAME: usize = 4;
/// How many errors, each carrying the one before, are followed to find a failure's fate.
const MAX_CARRIERS: usize = 64;

/// The failures of a replay so far. Scopes and processes are named by their indices in the recording.
#[derive(Default)]
pub(super) struct Failures {
    courses: Vec<Course>,
    by_identity: HashMap<Identity, usize>,
    /// The first failure of each scope that has one.
    causes: HashMap<usize, usize>,
    /// The failed scopes that have returned to each process since it last waited.
    received: HashMap<usize, Vec<usize>>,
    /// When each `Err` reached its first `defer!`, by its process and the number of its trace.
    began: HashMap<(usize, u64), Moment>,
}

/// How far one failure has got.
struct Course {
    /// The scope that holds its record, and the record's index there.
    origin: (usize, usize),
    /// The last scope that it has reached.
    reached: usize,
    /// Whether no process receives the error of that scope.
    is_final: bool,
    /// The first failure of an error that it has become a part of.
    carrier: Option<usize>,
}

/// A fault, with the moment, the scope and the process at which it was written.
#[derive(Clone, Copy)]
pub(super) struct Sighting<'a> {
    pub(super) fault: &'a Fault,
    pub(super) at: Moment,
    pub(super) scope: usize,
    pub(super) process: Option<usize>,
}

impl Failures {
    pub(super) fn note_failing(&mut self, process: usize, trace: u64, at: Moment) {
        self.began.entry((process, trace)).or_insert(at);
    }

    /// Notes that a process has gone back to its work, and so has handled what it had received.
    pub(super) fn note_wait(&mut self, process: usize) {
        if !self.received.is_empty() {
            self.received.remove(&process);
        }
    }

    pub(super) fn note_end(&mut self, scope: usize, caller: Option<usize>) {
        if let Some(caller) = caller.filter(|_| self.causes.contains_key(&scope)) {
            self.received.entry(caller).or_default().push(scope);
        }
    }

    /// Marks a failure as having gone to the report hook. Returns false if it is not known.
    pub(super) fn note_report(
        &self,
        description: &FailureDescription,
        scopes: &mut [ScopeRecord],
    ) -> bool {
        let Some(course) = self.find(description) else {
            return false;
        };
        self.record_of(course, scopes).is_reported = true;
        true
    }

    pub(super) fn add(
        &mut self,
        sighting: Sighting<'_>,
        scopes: &mut [ScopeRecord],
        processes: &mut [ProcessRecord],
    ) {
        let Sighting { fault, scope, .. } = sighting;
        let (description, severity) = (&fault.description, fault.severity);
        let known = self.find(description);
        let known = known.or_else(|| self.find_received(sighting, scopes));
        let course = match known {
            Some(course) => course,
            // Its origin has been evicted, and this says too little to stand for it.
            None if description.messages.is_empty()
                && matches!(severity, Severity::Arrived | Severity::Final) =>
            {
                return;
            }
            None => {
                self.courses.push(Course {
                    origin: (scope, scopes[scope].failures.len()),
                    reached: scope,
                    is_final: false,
                    carrier: None,
                });
                self.courses.len() - 1
            }
        };
        if known.is_some() {
            self.note_message(course, description, scopes);
        }
        if known.is_none() || severity.is_counted() {
            let mut record = self.record(sighting, processes);
            record.is_of_cleanup |= scopes[scope].is_cleanup;
            scopes[scope].failures.push(record);
        }
        self.advance(course, sighting, scopes);
    }

    fn find(&self, description: &FailureDescription) -> Option<usize> {
        let mut identities = description.identities();
        identities.find_map(|identity| self.by_identity.get(&identity).copied())
    }

    /// Finds the failure that a process has received, and has passed on without its trace.
    fn find_received(&self, sighting: Sighting<'_>, scopes: &mut [ScopeRecord]) -> Option<usize> {
        let description = &sighting.fault.description;
        let provenance = description.trace.as_ref()?.provenance()?;
        let received = self.received.get(&sighting.process?)?;
        let includes = |earlier: &str| description.messages.iter().any(|it| it.contains(earlier));
        received.iter().rev().find_map(|&scope| {
            if provenance == Provenance::Launch && scopes[scope].kind != ScopeKind::Root {
                return None;
            }
            let course = self.causes[&scope];
            let record = self.record_of(course, scopes);
            let is_same = match record.messages.first() {
                Some(first) => iter::once(first)
                    .chain(&record.became)
                    .any(|it| includes(it)),
                None => description.messages.is_empty(),
            };
            is_same.then_some(course)
        })
    }

    /// Adds the message of an error that the failure has been turned into.
    fn note_message(
        &self,
        course: usize,
        description: &FailureDescription,
        scopes: &mut [ScopeRecord],
    ) {
        let record = self.record_of(course, scopes);
        if record.messages.is_empty() {
            return record.messages.clone_from(&description.messages);
        }
        // A `ScopeError` only adds the name of a scope, which the tree shows.
        let is_wrapped = (description.identities().next()).is_some_and(|it| {
            matches!(it, Identity::Error(_)) && self.by_identity.contains_key(&it)
        });
        let mut earlier = record.messages.iter().chain(&record.became);
        if let Some(message) = description.messages.first()
            && !is_wrapped
            && record.became.len() < MAX_BECAME
            && !earlier.any(|it| it.contains(&**message))
        {
            record.became.push(message.clone());
        }
    }

    /// Makes the record of a sighting. [`settle`](Self::settle) gives the first of each failure its fate.
    fn record(&self, sighting: Sighting<'_>, processes: &mut [ProcessRecord]) -> FailureRecord {
        let Sighting {
            fault,
            mut at,
            process,
            ..
        } = sighting;
        let trace = fault.description.trace.as_ref();
        if let Some(key) = process.zip(trace.map(PartialTrace::number))
            && let Some(&since) = self.began.get(&key)
        {
            // The process was leaving already, so the failures since then did not stop it.
            at = since;
            let closings = &mut processes[key.0].life.closings;
            closings.retain(|it| it.cause != Cause::Failure || it.at.step < since.step);
        }
        FailureRecord {
            at,
            process,
            messages: fault.description.messages.clone(),
            became: Vec::new(),
            panic: fault.description.is_panic,
            is_of_cleanup: fault.severity == Severity::Behind
                || trace.is_some_and(PartialTrace::is_of_cleanup),
            is_reported: fault.severity == Severity::Reported,
            stops: trace.map(|it| it.stops().clone()).unwrap_or_default(),
            site: fault.site,
            fate: Fate::PassedUp,
        }
    }

    /// Notes that a failure has reached the scope of a sighting, with those that it carries.
    fn advance(&mut self, course: usize, sighting: Sighting<'_>, scopes: &[ScopeRecord]) {
        let Sighting { fault, scope, .. } = sighting;
        for identity in fault.description.identities() {
            self.by_identity.insert(identity, course);
        }
        for identity in fault.description.carried() {
            if let Some(&carried) = self.by_identity.get(&identity).filter(|&&it| it != course) {
                self.courses[carried].carrier = Some(course);
            }
        }
        let is_launch = scopes[scope].kind == ScopeKind::Root;
        let is_awaited = scopes[scope].caller.is_some();
        let is_final = match fault.severity {
            Severity::Final => !(is_launch && is_awaited),
            Severity::Returned => is_launch && !is_awaited,
            _ => false,
        };
        let origin = self.courses[course].origin;
        self.courses[course] = Course {
            origin,
            reached: scope,
            is_final,
            carrier: None,
        };
        if !matches!(fault.severity, Severity::Behind | Severity::Reported) {
            self.causes.entry(scope).or_insert(course);
        }
    }

    /// Gives each failure its fate, once the replay has ended.
    pub(super) fn settle(&self, scopes: &mut [ScopeRecord]) {
        for (index, course) in self.courses.iter().enumerate() {
            let carriers = iter::successors(Some(course), |it| Some(&self.courses[it.carrier?]));
            let last = carriers.take(MAX_CARRIERS).last().unwrap_or(course);
            let is_open = scopes[last.reached].life.ended.is_none();
            let record = self.record_of(index, scopes);
            record.fate = if last.is_final && !is_open {
                Fate::Final(last.reached)
            } else if record.is_reported {
                Fate::Reported
            } else if is_open {
                Fate::Pending
            } else {
                Fate::Handled
            };
        }
    }

    fn record_of<'a>(&self, course: usize, scopes: &'a mut [ScopeRecord]) -> &'a mut FailureRecord {
        let (scope, index) = self.courses[course].origin;
        &mut scopes[scope].failures[index]
    }
}
