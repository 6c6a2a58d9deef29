//! The kinds of child scope, and what each primitive asks of the one that it opens.

use super::State;
use super::cancel::Cause;
use super::flags::Flags;
use super::process::ProcessNode;
use super::running::{flows, unwind};
use super::schedule::{CustomScheduler, Policy, PollFlags, poll_flags};
use super::scope::{Guard, ScopeKind};
use super::thin::{Base, ThinKind};
use super::time::Deadline;
use crate::kernel::task::{
    AwaitedCall, Guarded, Handling, ProcessKey, ScopeKey, SourceDaemon, WithSource,
};

/// What a primitive asks of its child scope.
///
/// The code that opens a scope is compiled once for each implementation, so a plain scope pays for
/// no timeout or policy.
pub(in crate::kernel) trait Opening: Sized {
    /// Whether `apply` reads the clock, and so also notes when the scope was opened.
    const IS_TIMEOUT: bool = false;

    /// Whether a process that was cancelled before it started still opens the scope (rule 9).
    const IS_CALL: bool = false;

    /// Whether [`thin`](Self::thin) is worth asking.
    const MAY_BE_THIN: bool = false;

    fn kind(&self) -> ScopeKind {
        ScopeKind::Plain
    }

    /// What the scope is if it has no slot. `None` if it needs one.
    fn thin(&self, _: Base<'_>) -> Option<ThinKind> {
        None
    }

    /// Takes what a scope that opens thin has besides its entry.
    fn take_source(&mut self) -> Option<SourceDaemon> {
        None
    }

    /// Finishes setting up the new scope.
    fn apply(self, _: &mut State, _scope: ScopeKey, _entry: ProcessKey, _: EntryRuns) {}
}

/// When the entry of a new scope is first polled.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::kernel) enum EntryRuns {
    Next,
    /// Other processes may run, and timers may fire, before that.
    Later,
}

impl Opening for () {
    const MAY_BE_THIN: bool = true;

    #[inline]
    fn thin(&self, _: Base<'_>) -> Option<ThinKind> {
        Some(ThinKind::Plain)
    }
}

impl Opening for ScopeKind {
    fn kind(&self) -> ScopeKind {
        *self
    }
}

/// A `shield!`.
pub struct Shield;

impl Opening for Shield {
    const MAY_BE_THIN: bool = true;

    fn kind(&self) -> ScopeKind {
        ScopeKind::Shield
    }

    #[inline]
    fn thin(&self, _: Base<'_>) -> Option<ThinKind> {
        Some(ThinKind::Shield)
    }
}

/// An `interruptible!`.
pub struct Interruptible;

impl Opening for Interruptible {
    fn kind(&self) -> ScopeKind {
        ScopeKind::Interruptible
    }
}

impl Opening for AwaitedCall {
    const IS_CALL: bool = true;
    const MAY_BE_THIN: bool = true;

    #[inline]
    fn thin(&self, _: Base<'_>) -> Option<ThinKind> {
        if self.is_tail && unwind::is_in_entry() {
            Some(ThinKind::TailCall)
        } else {
            Some(ThinKind::Plain)
        }
    }

    fn apply(self, state: &mut State, scope: ScopeKey, entry: ProcessKey, _: EntryRuns) {
        if poll_flags::take(PollFlags::UNSTARTED) {
            // The routine runs only to reach its `defer!`s, and its caller then stops.
            state.open_canceled(scope);
            state.scopes[scope].cut_short = true;
            state.processes[entry].flags |= Flags::UNSTARTED;
        } else if self.is_tail && unwind::is_in_entry() {
            state.scopes[scope].cold().is_tail = true;
        }
    }
}

/// A `timeout!`.
pub struct Timeout<D>(pub(crate) D);

impl<D: Deadline> Opening for Timeout<D> {
    const IS_TIMEOUT: bool = true;
    const MAY_BE_THIN: bool = true;

    #[inline(always)]
    fn thin(&self, base: Base<'_>) -> Option<ThinKind> {
        let now = base.now();
        if self.0.has_passed(now) {
            return None;
        }
        match self.0.resolve(now) {
            Some(deadline) => Some(ThinKind::Timeout(base.reserve_timer(deadline))),
            None => Some(ThinKind::Plain),
        }
    }

    #[inline(always)]
    fn apply(self, state: &mut State, scope: ScopeKey, entry: ProcessKey, runs: EntryRuns) {
        let now = state.clock.now();
        state.scopes[scope].opened = state.now.or_read(|| now);
        if self.0.has_passed(now) {
            state.cancel_scope(scope, Cause::Timeout);
            return;
        }
        let Some(deadline) = self.0.resolve(now) else {
            return;
        };
        let timer = state.timers.reserve(deadline);
        state.give_timeout(scope, timer);
        if runs == EntryRuns::Next {
            state.set_timeout(scope);
        } else {
            // Timers may fire before the entry starts, and work that is ready at once must win.
            state.processes[entry].flags |= Flags::TIMEOUT_HELD;
        }
    }
}

impl Opening for Guarded {
    fn apply(self, state: &mut State, scope: ScopeKey, _: ProcessKey, _: EntryRuns) {
        let Self(gives, handler) = self;
        let outer = state.guards(scope).iter().filter(|outer| outer.0 != gives);
        let nearest = outer.copied().chain([(gives, scope)]).collect();
        state.scopes[scope].cold().guard = Some(Guard { handler, nearest });
        state.scopes[scope].inherited.guard = Some(scope);
    }
}

impl Opening for Handling {
    fn apply(self, state: &mut State, scope: ScopeKey, _: ProcessKey, _: EntryRuns) {
        let outside = state.parent(self.0).expect("a guard has a parent");
        state.scopes[scope].inherited.guard = state.scopes[outside].inherited.guard;
    }
}

impl Opening for WithSource {
    const MAY_BE_THIN: bool = true;

    fn thin(&self, _: Base<'_>) -> Option<ThinKind> {
        flows::may_be_thin().then_some(ThinKind::Consume)
    }

    fn take_source(&mut self) -> Option<SourceDaemon> {
        self.0.take()
    }

    fn apply(self, state: &mut State, _: ScopeKey, entry: ProcessKey, _: EntryRuns) {
        let source = self.0.expect("the scope has not opened thin");
        state.spawn_source(entry, source.task);
    }
}

impl Opening for Policy {
    fn apply(self, state: &mut State, key: ScopeKey, entry: ProcessKey, _: EntryRuns) {
        let scope = &mut state.scopes[key];
        if self.grace.is_some() {
            scope.cold().grace = self.grace;
            scope.inherited.grace = Some(key);
        }
        if let Some(scheduler) = self.scheduler {
            scope.cold().custom = Some(CustomScheduler::new(scheduler));
            let proxy = ProcessNode::new(None, key, Flags::FRAMELESS);
            scope.inherited.proxy = Some(state.processes.insert(proxy));
            scope.inherited.flags |= Flags::CUSTOM_SCHEDULED;
            state.processes[entry].flags |= Flags::CUSTOM_SCHEDULED;
        }
    }
}
