//! Those who watch a tree: a recording, `tracing`, and `explore_cancel`.
//!
//! The rest of the tree calls in here only for what has the flag `WATCHED`, so a tree that nobody
//! watches pays for one test of a word that it has already loaded.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use slotmap::SecondaryMap;

use super::{Flags, ProcessKey, ScopeKey, Shape, State, Tree, with_running};
use crate::ScopeError;
use crate::failure::Fault;
use crate::label::Site;
use crate::record::{Activity, Cause, End, ProcessRef, Recorder, Role, ScopeRef};
use crate::schedule::turn;
use crate::sync::Arc;

#[derive(Default)]
pub(crate) struct Watch {
    recording: Option<Box<Recorded>>,
    interruption: Option<Arc<Interruption>>,
    #[cfg(feature = "tracing")]
    pub(super) spans: Option<Box<super::spans::Spans>>,
}

struct Recorded {
    recorder: Recorder,
    /// Under `parallel!`, the scope and the process that the root hangs from.
    above: Option<(ScopeRef, Option<ProcessRef>)>,
    /// A group has its host's.
    scopes: SecondaryMap<ScopeKey, ScopeRef>,
    processes: SecondaryMap<ProcessKey, ProcessRef>,
}

/// Cancels `interruptible!` work at one of its suspensions.
#[derive(Default)]
pub(crate) struct Interruption {
    /// The suspension to cancel at, counted from 1. With 0 they are only counted.
    pub(crate) at: u64,
    /// How many suspensions there have been, up to that one.
    pub(crate) seen: AtomicU64,
    /// The process that was suspended there, and where.
    pub(crate) place: OnceLock<String>,
}

impl Watch {
    pub(crate) fn new(recorder: Option<Recorder>, interruption: Option<Arc<Interruption>>) -> Self {
        Self {
            recording: recorder.map(|recorder| Recorded::new(recorder, None)),
            interruption,
            #[cfg(feature = "tracing")]
            spans: super::is_traced().then(super::spans::Spans::here),
        }
    }

    /// The watch for a `parallel!` tree that `caller`, in `scope`, starts.
    pub(crate) fn fork(&self, scope: ScopeKey, caller: ProcessKey) -> Forked {
        Forked(self.recording.as_ref().map(|recorded| {
            let above = (recorded.scopes[scope], Some(recorded.processes[caller]));
            Recorded::new(recorded.recorder.clone(), Some(above))
        }))
    }

    pub(super) fn flags(&self) -> Flags {
        let watched = self.recording.is_some() || self.interruption.is_some();
        #[cfg(feature = "tracing")]
        let watched = watched || self.spans.is_some();
        if watched {
            Flags::WATCHED
        } else {
            Flags::empty()
        }
    }
}

/// A watch that is yet to ask `tracing` for the current span, which runs user code.
pub(crate) struct Forked(Option<Box<Recorded>>);

impl Forked {
    pub(crate) fn finish(self) -> Watch {
        Watch {
            recording: self.0,
            ..Watch::new(None, None)
        }
    }
}

impl Recorded {
    fn new(recorder: Recorder, above: Option<(ScopeRef, Option<ProcessRef>)>) -> Box<Self> {
        let (scopes, processes) = Default::default();
        Box::new(Self {
            recorder,
            above,
            scopes,
            processes,
        })
    }
}

impl State {
    #[cold]
    pub(super) fn watch_scope(&mut self, key: ScopeKey) {
        let Some(recorded) = &mut self.watch.recording else {
            return;
        };
        let scope = &self.scopes[key];
        let parent = match scope.caller {
            Some(caller) => {
                let parent = recorded.scopes[self.processes[caller].scope];
                Some((parent, recorded.processes.get(caller).copied()))
            }
            None => recorded.above,
        };
        let reference = match scope.shape {
            Shape::Group { host } => recorded.scopes[host],
            _ => {
                let (at, label) = (self.clock.elapsed(), scope.label.clone());
                recorded
                    .recorder
                    .scope_opened(at, parent, label, self.serial)
            }
        };
        recorded.scopes.insert(key, reference);
    }

    #[cold]
    pub(super) fn watch_process(&mut self, key: ProcessKey, role: Role) {
        let process = &self.processes[key];
        if let (Some(recorded), Some(task)) = (&mut self.watch.recording, &process.task) {
            let (at, scope) = (self.clock.elapsed(), recorded.scopes[process.scope]);
            let reference = recorded
                .recorder
                .process_created(at, scope, task.label(), role);
            recorded.processes.insert(key, reference);
        }
    }

    #[cold]
    pub(crate) fn watch_turn(&mut self, key: ProcessKey, flags: Flags) {
        self.record_activity(key, Activity::Running(None), flags);
    }

    #[cold]
    pub(super) fn watch_suspension(&mut self, key: ProcessKey, flags: Flags) {
        let activity = match (self.child(key), self.mark_of(key)) {
            (Some(_), _) => Activity::WaitingForChild,
            (None, None) if self.waits_for_arms(key) => Activity::WaitingForChild,
            (None, mark) => Activity::Waiting(mark),
        };
        self.record_activity(key, activity, flags);
        let Some(interruption) = &self.watch.interruption else {
            return;
        };
        let is_work = |&scope: &ScopeKey| self.scopes[scope].shape == Shape::Interruptible;
        if let Some(work) = self.ancestry(self.home(key)).filter(is_work).last()
            && self.scopes[work].stop.is_none()
            && interruption.place.get().is_none()
            && interruption.seen.fetch_add(1, Relaxed) + 1 == interruption.at
        {
            interruption.place.get_or_init(|| self.describe(key));
            self.cancel_scope(work, Cause::Outside);
        }
    }

    fn record_activity(&self, key: ProcessKey, activity: Activity, flags: Flags) {
        if let Some(recorded) = &self.watch.recording {
            let (process, cleaning) = (recorded.processes[key], flags.contains(Flags::CLEANING));
            recorded
                .recorder
                .process_is(self.clock.elapsed(), process, activity, cleaning);
        }
    }

    #[cold]
    pub(super) fn watch_cancel(&mut self, key: ProcessKey, cause: Cause) {
        // A process that has failed is marked with the rest of its scope, but is not what stops it.
        if let Some(recorded) = &self.watch.recording
            && !self.processes[key].flags.contains(Flags::FAILED)
        {
            recorded.recorder.process_canceled(
                self.clock.elapsed(),
                recorded.processes[key],
                cause,
            );
        }
    }

    #[cold]
    pub(super) fn watch_end(&mut self, key: ProcessKey, flags: Flags, with_value: bool) {
        #[cfg(feature = "tracing")]
        self.forget_spans(key);
        let end = match self.scopes[self.processes[key].scope].stop {
            _ if flags.contains(Flags::FAILED) => End::Failed,
            _ if with_value => End::Done,
            Some(Cause::Timeout) => End::TimedOut,
            _ => End::Canceled,
        };
        if let Some(recorded) = &mut self.watch.recording
            && let Some(process) = recorded.processes.remove(key)
        {
            recorded
                .recorder
                .process_ended(self.clock.elapsed(), process, end);
        }
    }

    #[cold]
    pub(super) fn watch_closing(&mut self, key: ScopeKey, cause: Cause) {
        if let Some(recorded) = self
            .watch
            .recording
            .as_ref()
            .filter(|_| self.host(key) == key)
        {
            let site: Option<&'static Site> = match cause {
                Cause::Cancel => turn::last_mark(),
                Cause::Timeout => Some(self.scopes[key].label.site),
                _ => None,
            };
            recorded.recorder.scope_closing(
                self.clock.elapsed(),
                recorded.scopes[key],
                cause,
                site,
            );
        }
    }

    #[cold]
    pub(super) fn watch_convergence(&mut self, key: ScopeKey, error: Option<&ScopeError>) {
        #[cfg(feature = "tracing")]
        self.close_span(key);
        let end = match error {
            None => End::Done,
            Some(error) if error.is_timeout() => End::TimedOut,
            // An arm's failures have gone straight to its primitive.
            Some(error) if error.is_canceled() && self.scopes[key].stop != Some(Cause::Failure) => {
                End::Canceled
            }
            Some(_) => End::Failed,
        };
        let is_group = self.host(key) != key;
        if let Some(recorded) = &mut self.watch.recording
            && let Some(scope) = recorded.scopes.remove(key).filter(|_| !is_group)
        {
            recorded
                .recorder
                .scope_ended(self.clock.elapsed(), scope, end);
        }
    }
}

/// The running process begins the cleanup of a `defer!`, or with `None` has finished it.
#[cold]
pub(crate) fn watch_cleanup(defer: Option<&'static Site>) {
    let flags = defer.map_or(Flags::empty(), |_| Flags::CLEANING);
    with_running(|state, key| state.record_activity(key, Activity::Running(defer), flags));
}

impl Tree {
    pub(crate) fn watch_failure(
        &self,
        scope: ScopeKey,
        process: Option<ProcessKey>,
        fault: &Fault,
    ) {
        if self.state.borrow().watch.recording.is_none() {
            return;
        }
        let message = fault.message();
        let state = self.state.borrow();
        let Some(recorded) = &state.watch.recording else {
            return;
        };
        let label = process.and_then(|process| state.label_of(process));
        let site = label.map_or(state.scopes[scope].label.site, |label| label.site);
        let (at, scope) = (state.clock.elapsed(), recorded.scopes[scope]);
        let process = process.map(|process| recorded.processes[process]);
        recorded
            .recorder
            .failure(at, scope, process, message, fault.has_panic(), site);
    }
}
