//! Collects a run's events, from any thread, in bounded memory.
//!
//! When its room is full the recorder forgets what ended longest ago. A scope ends after all that
//! it owns, so leaves go first and what remains is still a tree. If all that it holds is still
//! open, it refuses what is new.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use slotmap::{SecondaryMap, SlotMap, new_key_type};

use super::entry::{
    Activity, Cause, Closing, End, Failure, Life, Moment, Process, Role, Scope, Span,
};
use super::{Dropped, Recording};
use crate::label::{Label, Site};

/// The bytes that the entries of one recording may take.
const ROOM: usize = 128 << 20;
/// The most spans of one process, so that a busy loop does not push out everything else.
const MAX_SPANS: usize = 1 << 19;
/// The most bytes of a name or a message.
const MAX_TEXT: usize = 4096;

new_key_type! {
    /// A recorded scope. It stays valid to pass after the entry was dropped.
    pub(crate) struct ScopeRef;
    /// A recorded process. It stays valid to pass after the entry was dropped.
    pub(crate) struct ProcessRef;
}

/// Listens to one run. Each `at` is the time since the run began, on the tree's clock.
#[derive(Clone)]
pub(crate) struct Recorder(Arc<Mutex<Log>>);

impl Recorder {
    pub(crate) fn new(virtual_clock: bool) -> Self {
        Self(Arc::new(Mutex::new(Log {
            virtual_clock,
            room: ROOM,
            ..Log::default()
        })))
    }

    /// `parent` is the parent scope, and the process that waits for this one.
    pub(crate) fn scope_opened(
        &self,
        at: Duration,
        parent: Option<(ScopeRef, Option<ProcessRef>)>,
        label: Label,
        lane: u64,
    ) -> ScopeRef {
        let mut log = self.advance(at);
        let scope = Scope {
            life: Life::new(&label, log.now),
            parent: parent.map(|(scope, _)| scope),
            caller: parent.and_then(|(_, caller)| caller),
            lane,
            failures: Vec::new(),
        };
        let has_place = scope.parent.is_none_or(|key| log.scopes.contains_key(key));
        if has_place && log.reserve(scope.weight()) {
            log.scopes.insert(scope)
        } else {
            log.dropped.scopes += 1;
            ScopeRef::default()
        }
    }

    /// May come more than once: a scope that has finished can still be cancelled.
    pub(crate) fn scope_closing(
        &self,
        at: Duration,
        scope: ScopeRef,
        cause: Cause,
        site: Option<&'static Site>,
    ) {
        let log = &mut *self.advance(at);
        if let Some(scope) = log.scopes.get_mut(scope) {
            scope.life.close(log.now, cause, site);
        }
    }

    pub(crate) fn scope_ended(&self, at: Duration, key: ScopeRef, end: End) {
        let log = &mut *self.advance(at);
        if let Some(scope) = log.scopes.get_mut(key) {
            scope.life.ended = Some((log.now, end));
            log.ended.push_back(Ended::Scope(key));
        }
    }

    pub(crate) fn process_created(
        &self,
        at: Duration,
        scope: ScopeRef,
        label: Label,
        role: Role,
    ) -> ProcessRef {
        let mut log = self.advance(at);
        let process = Process {
            life: Life::new(&label, log.now),
            scope,
            role,
            spans: VecDeque::new(),
            cut: false,
        };
        if log.scopes.contains_key(scope) && log.reserve(process.weight()) {
            log.processes.insert(process)
        } else {
            log.dropped.processes += 1;
            ProcessRef::default()
        }
    }

    /// Says what the process does from now on.
    pub(crate) fn process_is(
        &self,
        at: Duration,
        key: ProcessRef,
        activity: Activity,
        cleaning: bool,
    ) {
        let log = &mut *self.advance(at);
        let has_room =
            log.processes.get(key).is_some_and(|process| {
                process.life.ended.is_none() && process.spans.len() < MAX_SPANS
            }) && log.reserve(size_of::<Span>());
        log.dropped.spans += u64::from(!has_room);
        let Some(process) = log.processes.get_mut(key) else {
            return;
        };
        process.cut |= !has_room;
        if has_room || process.spans.pop_front().is_some() {
            process.spans.push_back(Span {
                from: log.now,
                activity,
                cleaning,
            });
        }
    }

    pub(crate) fn process_canceled(&self, at: Duration, process: ProcessRef, cause: Cause) {
        let log = &mut *self.advance(at);
        if let Some(process) = log.processes.get_mut(process) {
            process.life.close(log.now, cause, None);
        }
    }

    pub(crate) fn process_ended(&self, at: Duration, key: ProcessRef, end: End) {
        let log = &mut *self.advance(at);
        if let Some(process) = log.processes.get_mut(key) {
            process.life.ended = Some((log.now, end));
            process.spans.shrink_to_fit();
            log.ended.push_back(Ended::Process(key));
        }
    }

    pub(crate) fn failure(
        &self,
        at: Duration,
        scope: ScopeRef,
        process: Option<ProcessRef>,
        message: String,
        panic: bool,
        site: &'static Site,
    ) {
        let log = &mut *self.advance(at);
        let failure = Failure {
            at: log.now,
            process,
            message: clip(&message),
            panic,
            site,
        };
        let is_open = (log.scopes.get(scope)).is_some_and(|scope| scope.life.ended.is_none());
        if is_open && log.reserve(failure.weight()) {
            log.scopes[scope].failures.push(failure);
        } else {
            log.dropped.failures += 1;
        }
    }

    /// What has happened so far. The run may still be going on.
    pub(crate) fn recording(&self, at: Duration) -> Recording {
        self.advance(at).recording()
    }

    /// Locks the log for the next event. Threads read the clock before they get here, so time is
    /// kept from going back.
    fn advance(&self, at: Duration) -> MutexGuard<'_, Log> {
        let mut log = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let nanos = u64::try_from(at.as_nanos()).unwrap_or(u64::MAX);
        log.now.nanos = log.now.nanos.max(nanos);
        log.now.step += 1;
        log
    }
}

#[derive(Default)]
struct Log {
    virtual_clock: bool,
    now: Moment,
    scopes: SlotMap<ScopeRef, Scope<ScopeRef, ProcessRef>>,
    processes: SlotMap<ProcessRef, Process<ScopeRef>>,
    /// What may be forgotten, oldest first.
    ended: VecDeque<Ended>,
    /// The bytes that are still free.
    room: usize,
    dropped: Dropped,
}

enum Ended {
    Scope(ScopeRef),
    Process(ProcessRef),
}

impl Log {
    /// Takes `bytes` of room, if forgetting what has ended can free that much.
    fn reserve(&mut self, bytes: usize) -> bool {
        while self.room < bytes {
            match self.ended.pop_front() {
                Some(Ended::Scope(key)) => {
                    if let Some(scope) = self.scopes.remove(key) {
                        self.room += scope.weight();
                        self.dropped.add_scope(&scope);
                    }
                }
                Some(Ended::Process(key)) => {
                    if let Some(process) = self.processes.remove(key) {
                        self.room += process.weight();
                        self.dropped.add_process(&process);
                    }
                }
                None => return false,
            }
        }
        self.room -= bytes;
        true
    }

    /// Copies the entries in the order they began, so that a parent comes before its children.
    fn recording(&self) -> Recording {
        let mut dropped = self.dropped;

        let mut kept_scopes: Vec<_> = self.scopes.iter().collect();
        kept_scopes.sort_unstable_by_key(|(_, scope)| scope.life.began.step);
        let mut scope_index = SecondaryMap::new();
        kept_scopes.retain(|&(key, scope)| {
            let has_place = scope.parent.is_none_or(|key| scope_index.contains_key(key));
            if has_place {
                scope_index.insert(key, scope_index.len());
            } else {
                dropped.add_scope(scope);
            }
            has_place
        });

        let mut kept_processes: Vec<_> = self.processes.iter().collect();
        kept_processes.sort_unstable_by_key(|(_, process)| process.life.began.step);
        let mut process_index = SecondaryMap::new();
        let mut processes = Vec::with_capacity(kept_processes.len());
        for (key, process) in kept_processes {
            let Some(&scope) = scope_index.get(process.scope) else {
                dropped.add_process(process);
                continue;
            };
            process_index.insert(key, processes.len());
            processes.push(Process {
                life: process.life.clone(),
                scope,
                role: process.role,
                spans: process.spans.clone(),
                cut: process.cut,
            });
        }

        let index_of = |key: Option<ProcessRef>| process_index.get(key?).copied();
        let copy_failure = |failure: &Failure<ProcessRef>| Failure {
            at: failure.at,
            process: index_of(failure.process),
            message: failure.message.clone(),
            panic: failure.panic,
            site: failure.site,
        };
        let scopes = kept_scopes.into_iter().map(|(_, scope)| Scope {
            life: scope.life.clone(),
            parent: scope.parent.map(|key| scope_index[key]),
            caller: index_of(scope.caller),
            lane: scope.lane,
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

impl Life {
    fn new(label: &Label, began: Moment) -> Self {
        Self {
            name: clip(&label.name()),
            site: label.site,
            began,
            closings: Vec::new(),
            ended: None,
        }
    }

    /// Each cause is kept once, which bounds the list.
    fn close(&mut self, at: Moment, cause: Cause, site: Option<&'static Site>) {
        if self.closings.iter().all(|closing| closing.cause != cause) {
            self.closings.reserve_exact(1);
            self.closings.push(Closing { at, cause, site });
        }
    }

    /// The bytes on the heap, with the one closing that most entries get.
    fn weight(&self) -> usize {
        self.name.len() + size_of::<Closing>() + size_of::<Ended>()
    }
}

impl Scope<ScopeRef, ProcessRef> {
    fn weight(&self) -> usize {
        let failures: usize = self.failures.iter().map(Failure::weight).sum();
        size_of::<Self>() + self.life.weight() + failures
    }
}

impl Process<ScopeRef> {
    fn weight(&self) -> usize {
        size_of::<Self>() + self.life.weight() + self.spans.len() * size_of::<Span>()
    }
}

impl Failure<ProcessRef> {
    fn weight(&self) -> usize {
        size_of::<Self>() + self.message.len()
    }
}

fn clip(text: &str) -> Box<str> {
    if text.len() <= MAX_TEXT {
        text.into()
    } else {
        format!("{}…", &text[..text.floor_char_boundary(MAX_TEXT)]).into()
    }
}
