//! Collects a run's events, from any thread, in bounded memory.
//!
//! At its memory limit the recorder evicts the entry that ended longest ago. A scope ends after
//! everything that it owns, so leaves go first and the remainder is still a tree. If every entry is
//! still open, new entries are dropped instead.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::entry::{
    ActivityRecord, Closing, FailureRecord, Lifecycle, Moment, ProcessRecord, ScopeRecord,
};
use super::{Dropped, Recording};
use crate::base::id::{ProcessId, ScopeId};
use crate::base::label::{Label, Site, head};
use crate::error::RawFailure;
use crate::kernel::{Activity, Cause, Clock, Event, Observer, Role};
use crate::observe::Parent;
use crate::sys::Instant;

/// The bytes that the entries of one recording may take.
const MAX_BYTES: usize = 128 << 20;
/// The most spans kept for one process, so that a busy loop does not evict everything else.
const MAX_SPANS: usize = 1 << 19;
/// The most bytes of a name or a message.
const MAX_TEXT: usize = 4096;

/// Observes one run, with its `parallel!` subtrees.
pub(crate) struct Recorder {
    clock: Clock,
    began: Instant,
    log: Mutex<Log>,
}

impl Recorder {
    pub(crate) fn new(clock: Clock) -> Self {
        let log = Mutex::new(Log {
            virtual_clock: clock.is_virtual(),
            free_bytes: MAX_BYTES,
            ..Log::default()
        });
        let began = clock.now();
        Self { clock, began, log }
    }

    /// Returns a copy of the run so far. The run may still be going on, on any thread.
    pub(crate) fn recording(&self) -> Recording {
        self.advance().recording()
    }

    /// Draws the scopes so far, with their processes, as text.
    pub(crate) fn drawing(&self) -> String {
        self.recording().tree().with_processes().to_string()
    }

    /// Locks the log and advances its clock for the next event. Threads read the clock before they
    /// lock, so `max` keeps time from going backwards.
    fn advance(&self) -> MutexGuard<'_, Log> {
        let elapsed = self.clock.now() - self.began;
        let nanos = u64::try_from(elapsed.as_nanos()).unwrap_or(u64::MAX);
        let mut log = self.log.lock().unwrap_or_else(PoisonError::into_inner);
        log.now.nanos = log.now.nanos.max(nanos);
        log.now.step += 1;
        log
    }
}

impl Observer for Recorder {
    /// Records `event`, unless its scope or process was dropped or evicted.
    fn observe(&self, event: Event<'_>) -> Option<Box<dyn Send>> {
        let log = &mut *self.advance();
        match event {
            Event::ScopeOpened(id, label, parent) => log.open_scope(id, label, parent),
            Event::ScopeClosing(id, cause, site) => {
                log.scopes.get_mut(&id)?.life.close(log.now, cause, site)
            }
            Event::ScopeEnded(id, end) => {
                log.scopes.get_mut(&id)?.life.ended = Some((log.now, end));
                log.ended.push_back(Evictable::Scope(id));
            }
            Event::ProcessCreated(id, label, scope, role) => {
                log.create_process(id, label, scope, role)
            }
            Event::ProcessIs(id, activity, cleaning) => log.add_span(id, activity, cleaning),
            Event::ProcessMoved(id, scope, child) => {
                log.processes.get_mut(&id)?.scope = scope;
                log.scopes.get_mut(&child?)?.parent = Some(scope);
            }
            Event::ProcessCanceled(id, cause) => {
                log.processes.get_mut(&id)?.life.close(log.now, cause, None)
            }
            Event::ProcessEnded(id, end) => {
                let process = log.processes.get_mut(&id)?;
                process.life.ended = Some((log.now, end));
                process.spans.shrink_to_fit();
                log.ended.push_back(Evictable::Process(id));
            }
        }
        None
    }

    fn failed(
        &self,
        id: ScopeId,
        process: Option<ProcessId>,
        failure: &RawFailure,
        site: &'static Site,
    ) {
        let (message, panic) = (clip(&failure.message()), failure.has_panic());
        let log = &mut *self.advance();
        let failure = FailureRecord {
            at: log.now,
            process,
            message,
            panic,
            site,
        };
        let is_open = (log.scopes.get(&id)).is_some_and(|scope| scope.life.ended.is_none());
        if is_open && log.reserve(failure.bytes()) {
            let scope = log.scopes.get_mut(&id).expect("an open scope is kept");
            scope.failures.push(failure);
        } else {
            log.dropped.failures += 1;
        }
    }

    fn spans_trees(&self) -> bool {
        true
    }
}

#[derive(Default)]
struct Log {
    virtual_clock: bool,
    now: Moment,
    scopes: BTreeMap<ScopeId, ScopeRecord<ScopeId, ProcessId>>,
    processes: BTreeMap<ProcessId, ProcessRecord<ScopeId>>,
    /// The entries that have ended and so may be evicted, oldest first.
    ended: VecDeque<Evictable>,
    /// How much of `MAX_BYTES` is unused.
    free_bytes: usize,
    dropped: Dropped,
}

enum Evictable {
    Scope(ScopeId),
    Process(ProcessId),
}

impl Log {
    fn open_scope(&mut self, id: ScopeId, label: &Label, parent: Parent) {
        let (parent, caller) = parent.unzip();
        let scope = ScopeRecord {
            life: Lifecycle::new(label, self.now),
            parent,
            caller: caller.flatten(),
            tree_id: id.tree,
            failures: Vec::new(),
        };
        let has_parent = parent.is_none_or(|key| self.scopes.contains_key(&key));
        match has_parent && self.reserve(scope.bytes()) {
            true => drop(self.scopes.insert(id, scope)),
            false => self.dropped.scopes += 1,
        }
    }

    fn create_process(&mut self, id: ProcessId, label: &Label, scope: ScopeId, role: Role) {
        let process = ProcessRecord {
            life: Lifecycle::new(label, self.now),
            scope,
            role,
            spans: VecDeque::new(),
            cut: false,
        };
        match self.scopes.contains_key(&scope) && self.reserve(process.bytes()) {
            true => drop(self.processes.insert(id, process)),
            false => self.dropped.processes += 1,
        }
    }

    /// Records a process's new activity. If memory is short, the new span replaces the process's
    /// oldest.
    fn add_span(&mut self, id: ProcessId, activity: Activity, cleaning: bool) {
        let may_grow = |process: &ProcessRecord<ScopeId>| {
            process.life.ended.is_none() && process.spans.len() < MAX_SPANS
        };
        let has_room = self.processes.get(&id).is_some_and(may_grow)
            && self.reserve(size_of::<ActivityRecord>());
        self.dropped.spans += u64::from(!has_room);
        let (from, Some(process)) = (self.now, self.processes.get_mut(&id)) else {
            return;
        };
        process.cut |= !has_room;
        if has_room || process.spans.pop_front().is_some() {
            process.spans.push_back(ActivityRecord {
                from,
                activity,
                cleaning,
            });
        }
    }

    /// Reserves `bytes`, evicting ended entries as needed. Returns `false` if that frees too
    /// little.
    fn reserve(&mut self, bytes: usize) -> bool {
        while self.free_bytes < bytes {
            match self.ended.pop_front() {
                Some(Evictable::Scope(key)) => {
                    if let Some(scope) = self.scopes.remove(&key) {
                        self.free_bytes += scope.bytes();
                        self.dropped.add_scope(&scope);
                    }
                }
                Some(Evictable::Process(key)) => {
                    if let Some(process) = self.processes.remove(&key) {
                        self.free_bytes += process.bytes();
                        self.dropped.add_process(&process);
                    }
                }
                None => return false,
            }
        }
        self.free_bytes -= bytes;
        true
    }

    /// Copies the entries in the order they began, so that a parent comes before its children.
    fn recording(&self) -> Recording {
        let mut dropped = self.dropped;

        let mut kept_scopes: Vec<_> = self.scopes.iter().collect();
        kept_scopes.sort_unstable_by_key(|(_, scope)| scope.life.began.step);
        let mut scope_index = HashMap::new();
        kept_scopes.retain(|&(&key, scope)| {
            let is_kept = |parent| scope_index.contains_key(&parent);
            let has_parent = scope.parent.is_none_or(is_kept);
            if has_parent {
                scope_index.insert(key, scope_index.len());
            } else {
                dropped.add_scope(scope);
            }
            has_parent
        });

        let mut kept_processes: Vec<_> = self.processes.iter().collect();
        kept_processes.sort_unstable_by_key(|(_, process)| process.life.began.step);
        let mut process_index = HashMap::new();
        let mut processes = Vec::with_capacity(kept_processes.len());
        for (&key, process) in kept_processes {
            let Some(&scope) = scope_index.get(&process.scope) else {
                dropped.add_process(process);
                continue;
            };
            process_index.insert(key, processes.len());
            processes.push(ProcessRecord {
                life: process.life.clone(),
                scope,
                role: process.role,
                spans: process.spans.clone(),
                cut: process.cut,
            });
        }

        let index_of = |key: Option<ProcessId>| process_index.get(&key?).copied();
        let copy_failure = |failure: &FailureRecord<ProcessId>| FailureRecord {
            at: failure.at,
            process: index_of(failure.process),
            message: failure.message.clone(),
            panic: failure.panic,
            site: failure.site,
        };
        let scopes = kept_scopes.into_iter().map(|(_, scope)| ScopeRecord {
            life: scope.life.clone(),
            parent: scope.parent.map(|key| scope_index[&key]),
            caller: index_of(scope.caller),
            tree_id: scope.tree_id,
            failures: scope.failures.iter().map(copy_failure).collect(),
        });
        Recording {
            virtual_clock: self.virtual_clock,
            taken: self.now,
            scopes: scopes.collect(),
            processes,
            dropped,
        }
    }
}

impl Lifecycle {
    fn new(label: &Label, began: Moment) -> Self {
        Self {
            name: clip(&label.name()),
            site: label.site,
            began,
            closings: Vec::new(),
            ended: None,
        }
    }

    /// Records a closing. Each cause is kept once, which bounds the list.
    fn close(&mut self, at: Moment, cause: Cause, site: Option<&'static Site>) {
        if self.closings.iter().all(|closing| closing.cause != cause) {
            self.closings.reserve_exact(1);
            self.closings.push(Closing { at, cause, site });
        }
    }

    /// Estimates the heap bytes, assuming the one closing that most entries get.
    fn bytes(&self) -> usize {
        self.name.len() + size_of::<Closing>() + size_of::<Evictable>()
    }
}

impl ScopeRecord<ScopeId, ProcessId> {
    fn bytes(&self) -> usize {
        let failures: usize = self.failures.iter().map(FailureRecord::bytes).sum();
        size_of::<Self>() + self.life.bytes() + failures
    }
}

impl ProcessRecord<ScopeId> {
    fn bytes(&self) -> usize {
        size_of::<Self>() + self.life.bytes() + self.spans.len() * size_of::<ActivityRecord>()
    }
}

impl FailureRecord<ProcessId> {
    fn bytes(&self) -> usize {
        size_of::<Self>() + self.message.len()
    }
}

fn clip(text: &str) -> Box<str> {
    if text.len() <= MAX_TEXT {
        text.into()
    } else {
        format!("{}…", head(text, MAX_TEXT)).into()
    }
}
