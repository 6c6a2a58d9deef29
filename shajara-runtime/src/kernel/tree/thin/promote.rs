//! Promotion: gives each thin scope the slots that it would have had in a tree from the start.
//!
//! No user code runs. A frame that is on the stack becomes a process with no task, until it suspends.

use std::mem;

use slotmap::Key;

use super::{Base, ThinKind, ThinPoll, ThinScope, ThinScopes};
use crate::kernel::task::{ProcessKey, ScopeKey, ThinPort, find_caller, running_label};
use crate::kernel::tree::schedule::{PollFlags, Waiter, poll_flags};
use crate::kernel::tree::time::TimerAction;
use crate::kernel::tree::{Flags, ScopeKind, State, Tree, TreeOptions};
use crate::sys::Stamp;

impl ThinPoll<'_> {
    /// The running frame becomes the running process of the tree that this returns.
    pub(in crate::kernel::tree) fn promote(&self) -> &Tree {
        self.is_promoted.set(true);
        let tree = match self.base {
            Base::Launch(launch) => launch.build(),
            Base::Process(tree) => {
                let base = tree.running.get();
                tree.state.borrow_mut().adopt_under(base, self.scopes);
                tree
            }
        };
        tree.running.set(self.running.get().process.get());
        tree
    }
}

impl Tree {
    /// Moves the scopes of a launch into this tree, which is empty. Their timers have serial numbers up
    /// to `timers`.
    pub(crate) fn adopt(&mut self, thin: &ThinScopes, options: &mut TreeOptions, timers: u64) {
        let task = thin.root.take_task();
        options.is_spawned &= task.is_some() && thin.root.waits.get() == 0;
        let entry = with_no_flags(|| self.open_root(task, options));
        self.trace.set(thin.trace.take());
        let state = self.state.get_mut();
        // No tick has begun, so timers may fire before any process that is queued from here on.
        state.queue.allow(0);
        state.timers.skip_serials(timers);
        state.restore(entry, &thin.root);
        state.adopt_below_root(thin);
    }
}

impl ThinScopes {
    /// Forgets scopes that have been promoted, once no frame of theirs is on the stack.
    #[cold]
    pub(crate) fn clear(&self) {
        self.below.set(0);
        self.root.vacate_all();
    }
}

impl State {
    /// Promotes the thin scopes of a process that is not polling them, if it has any.
    #[inline(always)]
    pub(in crate::kernel::tree) fn promote(&mut self, key: ProcessKey) {
        if self.processes[key].flags.contains(Flags::HAS_THIN) {
            self.promote_stored(key);
        }
    }

    #[cold]
    fn promote_stored(&mut self, key: ProcessKey) {
        let stored = self.take_thin(key);
        self.adopt_under(key, &stored);
        stored.clear();
        self.store_thin(key, stored);
    }

    /// Opens the scopes of the process `base`.
    fn adopt_under(&mut self, base: ProcessKey, thin: &ThinScopes) {
        if let Some(timer) = thin.timer.take() {
            self.timers.discard(timer);
        }
        self.give_scope(base);
        with_no_flags(|| self.open_thin(base, thin.opened.get(), &thin.root));
        self.adopt_below_root(thin);
    }

    /// Opens the rest of the scopes, once their root is open.
    fn adopt_below_root(&mut self, thin: &ThinScopes) {
        with_no_flags(|| {
            thin.root.for_each(&mut |parent| {
                for child in parent.children() {
                    self.open_thin(parent.process.get(), parent.since.get(), child);
                }
            });
        });
        // They were counted when they opened thin.
        self.tally.forget_opened(1 + u64::from(thin.below.get()));
        self.name_scopes_on_stack(thin);
        self.adopt_thin_journal(thin);
        thin.root.for_each(&mut |scope| self.requeue(scope));
    }

    /// Opens a child scope or an arm of `caller`, which has waited `since` then.
    fn open_thin(&mut self, caller: ProcessKey, since: Stamp, thin: &ThinScope) {
        let task = thin.take_task();
        let kind = match thin.kind.get() {
            ThinKind::Arm(mode, key) => ScopeKind::Arm { mode, key },
            ThinKind::Shield => ScopeKind::Shield,
            _ => ScopeKind::Plain,
        };
        let entry = if thin.is_arm() {
            self.open_arm(caller, task, kind)
        } else {
            self.processes[caller].flags |= Flags::WAITING;
            self.add_scope(Some((caller, caller)), task, &kind).1
        };
        // A failure dooms the scopes below it before it cancels them, which is what promotes these.
        let caller = &self.processes[caller];
        let is_spared = caller.flags.contains(Flags::SHIELDED) || thin.is_shield();
        let is_doomed = self.scopes[caller.scope].is_doomed && !is_spared;
        let key = self.processes[entry].scope;
        let scope = &mut self.scopes[key];
        scope.is_doomed = is_doomed;
        if !since.is_none() {
            scope.opened = since;
        }
        match thin.kind.get() {
            ThinKind::Timeout(timer) => {
                self.give_timeout(key, timer);
                self.set_timeout(key);
            }
            ThinKind::TailCall => scope.cold().is_tail = true,
            _ => {}
        }
        if let Some(source) = thin.source() {
            self.open_thin_source(entry, source);
        }
        self.restore(entry, thin);
    }

    fn open_thin_source(&mut self, reader: ProcessKey, thin: &ThinScope) {
        let daemon = self.add_source(reader, thin.take_task());
        let on_release = thin.cold().port.take().map(ThinPort::promote);
        self.scopes[self.processes[daemon].scope].cold().on_release = on_release;
        self.restore(daemon, thin);
    }

    /// Gives a new entry its handles, and what is known of its wait.
    fn restore(&mut self, entry: ProcessKey, thin: &ThinScope) {
        thin.process.set(entry);
        let process = &mut self.processes[entry];
        process.flags |= Flags::of_suspension(thin.suspension.get());
        if process.task.is_some() {
            thin.with_calls(|calls| {
                process.flags |= Flags::HAS_CALLS;
                calls.clone_into(self.calls.entry(entry));
            });
        }
        if let mark @ Some(_) = thin.mark.get() {
            let since = thin.since.get().or_read(|| self.clock.now());
            let side = self.side_entry(entry);
            (side.mark, side.since) = (mark, since);
        }
        let traces = thin.if_cold(|cold| mem::take(&mut cold.traces));
        if !traces.is_empty() {
            self.side_entry(entry).cold().traces = traces;
        }
        if thin.has_handles() {
            let scope = self.processes[entry].scope;
            self.scopes[scope].cold().owner = thin.cold().owner.take();
        }
        if thin.has_winner.get() {
            // That arm has ended.
            self.scopes[self.processes[entry].scope].cold().winner = Some(ScopeKey::null());
        }
        if thin.is_decided.get() {
            self.finish_work(entry);
        }
    }

    /// Sets the timer of an entry that sleeps, queues one that needs a poll, and repeats the failure or the
    /// cancellation of its scope.
    fn requeue(&mut self, scope: &ThinScope) {
        let (entry, sleep) = (scope.process.get(), scope.if_cold(|cold| cold.sleep.take()));
        if let Some(timer) = sleep {
            let wake = TimerAction::Wake(Waiter::Process(entry));
            self.timers.insert(timer, wake);
        }
        if let Some(failure) = scope.if_cold(|cold| cold.failure.take()) {
            self.repeat_failure(entry, failure);
        } else if let Some(cause) = scope.stop.get() {
            self.cancel_scope(self.processes[entry].scope, cause);
        } else if self.processes[entry].task.is_none() || sleep.is_some() {
            // It is on the stack, or its timer will wake it in its turn (rule 6).
        } else if scope.is_ready() {
            self.schedule(entry);
        } else {
            // Its futures have the waker of the base, and need a poll to get the process's own.
            self.wake(entry);
            self.repolled.push(entry);
        }
    }

    /// Gives their labels to the scopes whose entries are on the stack.
    fn name_scopes_on_stack(&mut self, thin: &ThinScopes) {
        let mut unnamed = Vec::new();
        thin.root.for_each(&mut |scope| {
            let entry = &self.processes[scope.process.get()];
            unnamed.extend(entry.task.is_none().then_some(entry.scope));
        });
        let mut name_innermost = |label| {
            if let Some(scope) = unnamed.pop() {
                self.scopes[scope].label = label;
            }
            unnamed.is_empty().then_some(())
        };
        if running_label().and_then(&mut name_innermost).is_none() {
            find_caller(|_, label| name_innermost(label));
        }
    }
}

/// What the running frame has signalled, such as that it is in cleanup, is not true of the others.
fn with_no_flags<R>(open: impl FnOnce() -> R) -> R {
    poll_flags::with_fresh_flags(|| {
        poll_flags::begin(PollFlags::empty());
        open()
    })
}
