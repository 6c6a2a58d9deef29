//! How a process keeps its thin scopes between its polls, and polls them.

use std::task::Context;

use super::open::ThinOpening;
use super::{Base, Step, ThinPoll, ThinScopes};
use crate::base::label::Label;
use crate::kernel::task::{ProcessKey, Task, as_caller};
use crate::kernel::tree::schedule::{PollFlags, poll_flags};
use crate::kernel::tree::snapshot::ScopeSnapshot;
use crate::kernel::tree::time::TimerAction;
use crate::kernel::tree::{Flags, State, Tree};
use crate::sys::{Stamp, executor};

/// How many unused sets of thin scopes a tree keeps for reuse.
const KEPT: usize = 8;

/// The scopes of a process, whose child scope is their root.
impl ThinScopes {
    /// Adds the scopes to a snapshot, in which the process's own has the index `parent`.
    pub(in crate::kernel::tree) fn describe_under(
        &self,
        parent: usize,
        into: &mut Vec<ScopeSnapshot>,
        now: Stamp,
    ) {
        self.root.describe(Some(parent), into, now);
    }

    /// The label of the scope that the process waits for, and when its wait began.
    pub(in crate::kernel::tree) fn wait(&self) -> (Label, Stamp) {
        (self.root.label(), self.opened.get())
    }
}

impl Tree {
    /// Opens a thin child scope for the running process, and gives its entry a first poll.
    #[inline(always)]
    pub(super) fn open_thin(
        &self,
        task: Task,
        (kind, source): ThinOpening,
        context: &Context<'_>,
    ) -> Step {
        let spare = self.state.borrow_mut().spare_thin.pop();
        let (stored, site) = (spare.unwrap_or_else(|| self.new_thin()), task.site());
        stored.opened.set(Stamp::NONE);
        stored.add_root(task, kind);
        if let Some(source) = source {
            stored.add_source(&stored.root, source);
        }
        let step = self.step_thin(&stored, context);
        self.history.note(site, step != Step::Promoted);
        self.state
            .borrow_mut()
            .store_thin(self.running.get(), stored);
        step
    }

    /// Polls the thin child scope of the running process.
    #[inline(always)]
    pub(in crate::kernel::tree) fn resume_thin(&self, context: &Context<'_>) -> Step {
        let key = self.running.get();
        let stored = self.state.borrow_mut().take_thin(key);
        let step = self.step_thin(&stored, context);
        self.state.borrow_mut().store_thin(key, stored);
        step
    }

    #[inline(always)]
    fn step_thin(&self, stored: &ThinScopes, context: &Context<'_>) -> Step {
        let (key, base) = (self.running.get(), Base::Process(self));
        let step = as_caller(
            key,
            #[inline(always)]
            || {
                ThinPoll::enter(
                    stored,
                    base,
                    context.waker(),
                    #[inline(always)]
                    |poll, context| self.resume_root(poll, context),
                )
            },
        );
        self.running.set(key);
        if step == Step::Failed {
            self.pass_error(key, stored);
        }
        step
    }

    /// Polls the root, and again for as long as it only cedes and the run loop would poll its process next.
    #[inline(always)]
    fn resume_root(&self, poll: &ThinPoll<'_>, context: &mut Context<'_>) -> Step {
        loop {
            let step = poll.resume_root(context);
            let has_ceded = step == Step::Suspended && poll_flags::is_raised(PollFlags::CEDED);
            if !(has_ceded && self.try_poll_again()) {
                return step;
            }
            poll_flags::lower(PollFlags::CEDED);
        }
    }

    /// Counts another poll of the running process, if nothing else is waiting for the thread.
    #[inline(never)]
    fn try_poll_again(&self) -> bool {
        let mut state = self.state.borrow_mut();
        let has_others = poll_flags::nesting() > 0 || !state.deferred.is_empty();
        let must_yield = self.is_interrupted() || executor::is_budget_spent();
        !(has_others || must_yield) && state.queue.try_again()
    }

    /// Gives a process the error of its thin child scope.
    #[cold]
    fn pass_error(&self, caller: ProcessKey, stored: &ThinScopes) {
        let error = stored.error.take().expect("the scope has failed");
        self.state.borrow_mut().give_error(caller, error);
    }

    #[cold]
    fn new_thin(&self) -> Box<ThinScopes> {
        let mut scopes = Box::new(ThinScopes::new());
        scopes.may_wait = ThinScopes::may_wait_on(&self.state.borrow().clock, self.idle.is_some());
        scopes
    }
}

impl State {
    /// The thin scopes of a process that is not polling them.
    #[inline]
    pub(in crate::kernel::tree) fn thin_of(&self, key: ProcessKey) -> Option<&ThinScopes> {
        let has_thin = self.processes[key].flags.contains(Flags::HAS_THIN);
        has_thin.then(|| self.thin.get(key)?.as_deref())?
    }

    #[inline(always)]
    pub(super) fn take_thin(&mut self, key: ProcessKey) -> Box<ThinScopes> {
        self.processes[key].flags -= Flags::HAS_THIN;
        self.thin.entry(key).take().expect("it has thin scopes")
    }

    /// Leaves the scopes with their process, if they still wait.
    #[inline(always)]
    pub(super) fn store_thin(&mut self, key: ProcessKey, mut stored: Box<ThinScopes>) {
        self.tally.take_from(&stored.tally);
        self.cedes = None;
        if !stored.has_ended() {
            return self.store_waiting(key, stored);
        }
        if let Some(timer) = stored.timer.take() {
            self.timers.discard(timer);
        }
        if self.spare_thin.len() < KEPT {
            stored.recycle();
            self.spare_thin.push(stored);
        }
    }

    #[inline(never)]
    fn store_waiting(&mut self, key: ProcessKey, stored: Box<ThinScopes>) {
        let (now, mut next) = (self.stamp(), None);
        stored.root.for_each(&mut |scope| {
            scope.stamp_wait(|| now);
            scope.note_timers(&mut next);
        });
        if stored.opened.get().is_none() {
            stored.opened.set(now);
        }
        if next != stored.timer.get() {
            if let Some(timer) = stored.timer.replace(next) {
                self.timers.discard(timer);
            }
            if let Some(timer) = next {
                self.timers.insert(timer, TimerAction::Promote(key));
            }
        }
        if poll_flags::is_raised(PollFlags::CEDED) {
            self.check_executor_budget();
        }
        self.processes[key].flags |= Flags::HAS_THIN;
        *self.thin.entry(key) = Some(stored);
    }
}
