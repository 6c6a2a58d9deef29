//! Cancellation, and dropping by force (rules 9 to 11 and 14).
//!
//! Cancelling only marks processes and queues them. Each then unwinds in a poll of its own.

use std::fmt::Write;
use std::time::Duration;

use super::State;
use super::deferred::DeferredAction;
use super::flags::Flags;
use super::scope::ScopeKind;
use super::time::TimerAction;
use crate::kernel::task::{ProcessKey, ScopeKey};

/// How many stuck processes an error names.
const STUCK_SHOWN: usize = 8;

/// Why a scope began to close, or a process was cancelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// Only cleanup and daemons are left.
    Finished,
    Failure,
    Timeout,
    /// `cancel!()`.
    Cancel,
    /// A scope above, or the caller, was cancelled.
    Parent,
    /// A dropped launch, a signal or a stall.
    Outside,
    /// `Process::cancel`.
    Handle,
    /// Another arm won.
    Lost,
    /// The scope is releasing this daemon.
    Released,
    /// The grace period ran out.
    Forced,
}

impl State {
    /// Marks the whole subtree, and queues its processes depth first. Returns whether one of them
    /// was waiting on a foreign future, on the virtual clock.
    pub(crate) fn cancel_scope(&mut self, scope: ScopeKey, cause: Cause) -> bool {
        self.promote_emitters();
        let mut foreign_wait = false;
        let mut next = self.stop_scope(scope, cause);
        // The later siblings of the callers whose child scopes are being marked.
        let mut resume = Vec::new();
        while let Some(key) = next.or_else(|| resume.pop()) {
            let key = self.give_scope(key);
            let process = &mut self.processes[key];
            next = process.links.next;
            if process.flags.contains(Flags::SHIELDED) {
                continue;
            }
            let has_waker =
                process.flags & (Flags::HAS_WAKER | Flags::HANDLES_CANCEL) == Flags::HAS_WAKER;
            foreign_wait |= has_waker && self.clock.is_virtual() && !self.has_launches(key);
            if let Some(child) = self.mark(key, cause) {
                resume.extend(next);
                next = self.stop_scope(child, Cause::Parent);
            }
        }
        foreign_wait
    }

    /// Whether cancelling the scope would stop a process whose wait is already over.
    pub(crate) fn has_woken_process(&self, scope: ScopeKey) -> bool {
        let mut scopes = vec![scope];
        while let Some(scope) = scopes.pop() {
            for key in self.list(self.scopes[scope].members) {
                if self.processes[key].flags.contains(Flags::WOKEN) {
                    return true;
                }
                scopes.extend(self.child(key));
            }
        }
        false
    }

    /// Notes that a wait on a foreign future was stopped in `scope`, so that the error can say so.
    /// The note goes on the scope whose timeout stopped the wait, or else on the root, since that
    /// timeout may be on another thread.
    #[cold]
    pub(crate) fn note_foreign_wait(&mut self, scope: ScopeKey) {
        if self.clock.is_of_run() {
            let expired = |&key: &ScopeKey| self.scopes[key].stop == Some(Cause::Timeout);
            let key = self.ancestors(scope).find(expired).unwrap_or(self.root);
            self.scopes[key].cold().foreign_wait = true;
        }
    }

    /// Cancels one process, with the child scope that it waits for. Does nothing if the process has
    /// ended.
    pub(crate) fn cancel_process(&mut self, key: ProcessKey) {
        self.promote_emitters();
        self.give_scope(key);
        let Some(process) = self.processes.get_mut(key) else {
            return;
        };
        if !process.flags.contains(Flags::CANCELED) {
            process.flags |= Flags::ABORTED;
        }
        if let Some(child) = self.mark(key, Cause::Handle) {
            self.cancel_scope(child, Cause::Parent);
        }
    }

    /// Stops a scope, and returns its first member for the caller to mark. Returns `None` if the
    /// scope was already stopped.
    #[inline]
    fn stop_scope(&mut self, key: ScopeKey, cause: Cause) -> Option<ProcessKey> {
        let scope = &mut self.scopes[key];
        if scope.stop.is_some() {
            return None;
        }
        let first = scope.members.first;
        scope.stop = Some(cause);
        if let Some(timeout) = scope.timeout.take() {
            self.timers.discard(timeout);
        }
        self.begin_closing(key, cause);
        if key == self.root {
            self.stop_siblings(cause);
        }
        first
    }

    /// Marks a process as cancelled, and returns its child scope if the cancellation continues
    /// there.
    #[inline(always)]
    fn mark(&mut self, key: ProcessKey, cause: Cause) -> Option<ScopeKey> {
        self.promote(key);
        let process = &mut self.processes[key];
        let flags = process.flags;
        if flags.contains(Flags::CANCELED) {
            return None;
        }
        process.flags |= Flags::CANCELED;
        if !flags.intersects(Flags::WAITING | Flags::CLEANING) {
            process.flags |= Flags::QUEUED;
            process
                .flags
                .set(Flags::REQUEUED, flags.contains(Flags::QUEUED));
            self.enqueue(key, flags);
        }
        if flags.contains(Flags::OBSERVED) {
            self.observe_cancel(key, cause);
        }
        if flags & (Flags::HAS_SIDE_ENTRY | Flags::CLEANING) == Flags::HAS_SIDE_ENTRY {
            self.cancel_waits(key);
        }
        if flags & (Flags::WAITING | Flags::CLEANING) != Flags::WAITING {
            return None;
        }
        self.child(key)
            .filter(|&child| self.scopes[child].kind != ScopeKind::Shield)
    }

    /// Passes a process's cancellation on to the subtree or stream that it waits for, before any
    /// other process runs.
    #[inline]
    fn cancel_waits(&mut self, key: ProcessKey) {
        if let Some(cold) = &mut self.side_table.entry(key).cold {
            cold.suspension = None;
            let subtrees = cold.subtrees.as_ref().map(|it| it.handle.clone());
            self.deferred
                .extend(subtrees.map(DeferredAction::CancelSubtrees));
        }
    }

    /// Cancels the root, on a request from outside the tree.
    pub(crate) fn cancel_root(&mut self) {
        let cause = match self
            .origin
            .as_ref()
            .and_then(|origin| origin.process.as_ref())
        {
            Some(_) => Cause::Parent,
            None => Cause::Outside,
        };
        if self.cancel_scope(self.root, cause) {
            self.note_foreign_wait(self.root);
        }
    }

    /// Sets the scope's cancel signal and starts its grace period, unless it is closing already.
    #[inline]
    pub(super) fn begin_closing(&mut self, key: ScopeKey, cause: Cause) {
        let scope = &mut self.scopes[key];
        let first = !std::mem::replace(&mut scope.closing, true);
        let inherited = scope.inherited;
        if first && let Some(cold) = &mut scope.cold {
            if let Some(signal) = cold.cancel_signal.clone() {
                signal.set_quietly();
                self.deferred.push(DeferredAction::Notify(signal));
            }
            if let Some(waker) = cold.on_release.take() {
                self.deferred.push(DeferredAction::Wake(waker));
            }
        }
        if first && inherited.grace.is_some() {
            self.start_grace(key);
        }
        if inherited.flags.contains(Flags::OBSERVED) {
            self.observe_closing(key, cause);
        }
    }

    #[cold]
    fn start_grace(&mut self, key: ScopeKey) {
        // A daemon group has no grace period of its own: it closes within that of its visible
        // scope.
        if self.visible_scope(key) == key
            && let Some(deadline) = self
                .grace(key)
                .and_then(|grace| self.clock.now().checked_add(grace))
        {
            self.scopes[key].cold().grace_timer =
                Some(self.timers.set(deadline, TimerAction::Grace(key)));
        }
    }

    /// The grace period that holds in a scope.
    pub(crate) fn grace(&self, scope: ScopeKey) -> Option<Duration> {
        self.scopes[self.scopes[scope].inherited.grace?]
            .cold
            .as_ref()?
            .grace
    }

    /// Marks every process of the subtree to be dropped, cleanup, shields and daemons included.
    /// Returns a description of the stuck processes, unless all of them have been forced before.
    ///
    /// A caller is dropped only when its child scope has converged, so the innermost go first.
    pub(crate) fn force(&mut self, scope: ScopeKey) -> Option<String> {
        self.promote_emitters();
        let (mut stuck, mut count) = (String::new(), 0);
        let mut rest = Vec::new();
        self.force_scope(scope, &mut rest);
        while let Some(key) = rest.pop() {
            self.promote(key);
            self.processes[key].flags |= Flags::CANCELED | Flags::FORCED;
            if self.processes[key].flags.contains(Flags::OBSERVED) {
                self.observe_cancel(key, Cause::Forced);
            }
            if let Some(child) = self.child(key) {
                self.force_scope(child, &mut rest);
                continue;
            }
            self.schedule(key);
            if let Some(flow) = self.awaited_flow(key) {
                self.force_scope(flow, &mut rest);
                continue;
            }
            if self.waits_for_arms(key) {
                continue;
            }
            count += 1;
            if count <= STUCK_SHOWN {
                let comma = if count > 1 { ", " } else { "" };
                let _ = write!(stuck, "{comma}{}", self.describe(key));
            }
        }
        if count > STUCK_SHOWN {
            let _ = write!(stuck, " and {} more", count - STUCK_SHOWN);
        }
        (count > 0).then_some(stuck)
    }

    /// Pushes the scope's members onto `rest`, the oldest on top, unless the scope has been forced
    /// before.
    fn force_scope(&mut self, key: ScopeKey, rest: &mut Vec<ProcessKey>) {
        if std::mem::replace(&mut self.scopes[key].cold().forced, true) {
            return;
        }
        self.stop_scope(key, Cause::Forced);
        let below = rest.len();
        rest.extend(self.list(self.scopes[key].members));
        for member in &mut rest[below..] {
            *member = self.give_scope(*member);
        }
        let scope = &self.scopes[key];
        // Daemons are released after the members, newest first. If the members are gone, force the
        // daemon that is being released.
        rest.extend(scope.daemons.last.filter(|_| scope.members.is_empty()));
        rest[below..].reverse();
    }
}
