//! Promotion: gives each thin scope the slots that it would have had in a tree from the start.
//!
//! No user code runs. A frame that is on the stack becomes a process with no task, until it suspends.

use std::iter;

use super::{Base, Place, ROOT, ThinKind, ThinPoll, ThinScope, ThinScopes};
use crate::kernel::task::{ProcessKey, find_caller, running_label};
use crate::kernel::tree::schedule::{PollFlags, Waiter, poll_flags};
use crate::kernel::tree::time::TimerAction;
use crate::kernel::tree::{Flags, ScopeKind, State, Tree, TreeOptions};

impl ThinPoll<'_> {
    /// The running frame becomes the running process of the tree that this returns.
    pub(in crate::kernel::tree) fn promote(&self) -> &Tree {
        self.is_promoted.set(true);
        let tree = match self.base {
            Base::Launch(launch) => launch.build(),
            Base::Process(tree) => {
                let (mut state, mut scopes) = (tree.state.borrow_mut(), self.scopes.borrow_mut());
                state.adopt(tree.running.get(), &mut scopes);
                tree
            }
        };
        let scopes = self.scopes.borrow();
        tree.running.set(scopes.at(scopes.running).process);
        let mut state = tree.state.borrow_mut();
        state.name_scopes_on_stack(&scopes, self.base);
        tree
    }
}

impl Tree {
    /// Moves the scopes of a launch into this tree, which is empty. Their timers have serial numbers up
    /// to `timers`.
    pub(crate) fn adopt(&mut self, thin: &mut ThinScopes, mut options: TreeOptions, timers: u64) {
        options.is_spawned &= !thin.has_started();
        let root = thin.at_mut(ROOT);
        let entry = with_no_flags(|| self.open_root(root.task.take(), options));
        let state = self.state.get_mut();
        // The root was counted when it opened.
        state.tally.opened = 0;
        // No tick has begun, so timers may fire before any process that is queued from here on.
        state.queue.allow(0);
        state.timers.skip_serials(timers);
        state.restore(entry, root);
        state.adopt(entry, thin);
    }
}

impl ThinScopes {
    /// Forgets scopes that have been promoted, once no frame of theirs is on the stack.
    pub(crate) fn clear(&mut self) {
        (self.open, self.running) = (1 << ROOT, ROOT);
        self.at_mut(ROOT).reset(ThinKind::Plain, ROOT);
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
        let mut stored = self.take_thin(key, false);
        self.adopt(key, stored.get_mut());
        stored.get_mut().clear();
        self.store_thin(key, stored);
    }

    /// Opens every scope below the root, whose process is `base`.
    fn adopt(&mut self, base: ProcessKey, thin: &mut ThinScopes) {
        if let Some(timer) = thin.timer.take() {
            self.timers.discard(timer);
        }
        self.give_scope(base);
        thin.at_mut(ROOT).process = base;
        // These were counted when they opened.
        let opened = self.tally.opened;
        with_no_flags(|| {
            let mut next = thin.after(ROOT);
            while let Some(place) = next {
                thin.at_mut(place).process = self.open_thin(thin, place);
                next = thin.after(place);
            }
        });
        self.tally.opened = opened;
        self.adopt_thin_journal(thin);
        let mut next = Some(ROOT);
        while let Some(place) = next {
            self.requeue(thin.at_mut(place));
            next = thin.after(place);
        }
    }

    /// Opens the child scope or the arm at `place`, and returns its entry.
    fn open_thin(&mut self, thin: &mut ThinScopes, place: Place) -> ProcessKey {
        let parent = thin.at(thin.at(place).parent);
        let (caller, opened) = (parent.process, parent.since);
        let thin = thin.at_mut(place);
        let task = thin.task.take();
        let entry = if let ThinKind::Arm(mode, key) = thin.kind {
            self.open_arm(caller, task, ScopeKind::Arm { mode, key })
        } else {
            self.processes[caller].flags |= Flags::WAITING;
            self.add_scope(Some((caller, caller)), task, &()).1
        };
        // A failure dooms the scopes below it before it cancels them, which is what promotes these.
        let caller = &self.processes[caller];
        let is_doomed =
            self.scopes[caller.scope].is_doomed && !caller.flags.contains(Flags::SHIELDED);
        let key = self.processes[entry].scope;
        let scope = &mut self.scopes[key];
        scope.is_doomed = is_doomed;
        if !opened.is_none() {
            scope.opened = opened;
        }
        match thin.kind {
            ThinKind::Timeout(timer) => {
                self.give_timeout(key, timer);
                self.set_timeout(key);
            }
            ThinKind::TailCall => scope.cold().is_tail = true,
            ThinKind::Plain | ThinKind::Arm(..) => {}
        }
        self.restore(entry, thin);
        entry
    }

    /// Gives a new entry its context, and what is known of its wait.
    fn restore(&mut self, entry: ProcessKey, thin: &mut ThinScope) {
        let process = &mut self.processes[entry];
        process.flags |= Flags::of_suspension(thin.suspension);
        if process.task.is_some() && !thin.calls().is_empty() {
            process.flags |= Flags::HAS_CALLS;
            thin.calls().clone_into(self.calls.entry(entry));
        }
        if thin.mark.is_some() {
            let since = thin.since.or_read(|| self.clock.now());
            let side = self.side_entry(entry);
            (side.mark, side.since) = (thin.mark, since);
        }
        let Some(cold) = &mut thin.cold else {
            return;
        };
        if let Some(context) = cold.context.take() {
            *self.context_of(entry) = context;
        }
        if cold.has_handles() {
            let scope = self.processes[entry].scope;
            self.scopes[scope].cold().owner = cold.owner.take();
        }
    }

    /// Sets the timer of an entry that sleeps, queues one that needs a poll, and repeats the cancellation of
    /// its scope.
    fn requeue(&mut self, scope: &mut ThinScope) {
        let sleep = scope.cold.as_mut().and_then(|cold| cold.sleep.take());
        if let Some(timer) = sleep {
            let wake = TimerAction::Wake(Waiter::Process(scope.process));
            self.timers.insert(timer, wake);
        }
        if let Some(cause) = scope.stop {
            self.cancel_scope(self.processes[scope.process].scope, cause);
        } else if self.processes[scope.process].task.is_none() || sleep.is_some() {
            // It is on the stack, or its timer will wake it in its turn (rule 6).
        } else if scope.is_ready() {
            self.schedule(scope.process);
        } else {
            // Its futures have the waker of the base, and need a poll to get the process's own.
            self.wake(scope.process);
            self.repolled.push(scope.process);
        }
    }

    /// Gives their labels to the scopes whose entries are on the stack.
    fn name_scopes_on_stack(&mut self, thin: &ThinScopes, base: Base<'_>) {
        let places = iter::successors(Some(thin.running), |&place| thin.parent(place));
        let mut entries = places
            .filter(|&place| place != ROOT || !base.is_process())
            .map(|place| &self.processes[thin.at(place).process])
            .filter(|entry| entry.task.is_none())
            .peekable();
        let mut name_next = |label| {
            if let Some(entry) = entries.next() {
                self.scopes[entry.scope].label = label;
            }
            entries.peek().is_none().then_some(())
        };
        if running_label().and_then(&mut name_next).is_none() {
            find_caller(|_, label| name_next(label));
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
