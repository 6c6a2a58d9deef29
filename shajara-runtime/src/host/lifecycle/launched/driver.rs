//! The hand-over of a launch's tree to a background task, and that task (rule 23).

use std::mem;
use std::task::{Context, Poll, Waker};

use super::{CancelReason, Claim, LaunchStage, Launched, Locked};
use crate::base::sync::Arc;
use crate::error::{Outcome, call_out, report};
use crate::host::lifecycle::current;
use crate::host::lifecycle::owner::{LaunchKind, OwnedLaunch};
use crate::host::lifecycle::platform::ambient::Ambient;
use crate::host::lifecycle::platform::background;
use crate::host::lifecycle::task::{BackgroundTask, Purpose};
use crate::shared::Tracked;

/// The number of the first driver, which is the launch's future.
pub(super) const FUTURE: u64 = 0;
/// The number of the task that a spawned launch starts with.
pub(super) const FIRST_TASK: u64 = 1;

impl Launched {
    pub(crate) fn is_cancelling(&self) -> bool {
        matches!(self.state.lock().stage, LaunchStage::Cancelling(_))
    }

    pub(super) fn cancel_locked(self: &Arc<Self>, mut state: Locked<'_>, stop: CancelReason) {
        if !matches!(
            state.stage,
            LaunchStage::Cancelling(_) | LaunchStage::Ended(_)
        ) {
            state.stage = LaunchStage::Cancelling(stop);
            self.hand_over(state);
        }
    }

    /// A launch that was never polled has only its entry to drop, so its own future needs no task for that.
    pub(super) fn cancel_for_future(self: &Arc<Self>, mut state: Locked<'_>) {
        if state.stage != LaunchStage::Unstarted || !self.tree.is_here() {
            return self.cancel_locked(state, CancelReason::Requested);
        }
        state.stage = LaunchStage::Cancelling(CancelReason::Requested);
        drop(state);
        self.tree.handle().cancel_root();
        if (self.poll_as(FUTURE, &mut Context::from_waker(Waker::noop()))).is_pending() {
            self.clone().move_task();
        }
    }

    /// Takes the tree from its driver, and gives it to a new task.
    pub(super) fn hand_over(self: &Arc<Self>, mut state: Locked<'_>) {
        let is_first = state.driver == FUTURE;
        state.driver += 1;
        // Whoever sees the new stage must also see that the home has work to do.
        if let Some(home) = &self.home {
            (state.links.home_task).get_or_insert_with(|| home.expect_task(self.clone()));
        }
        let is_cancelling = matches!(state.stage, LaunchStage::Cancelling(_));
        let task = (!state.is_being_polled).then(|| self.next_task(&mut state));
        drop(state);
        // Either message wakes the last driver, which then finds that it has been replaced.
        if is_cancelling {
            self.tree.handle().cancel_root();
        } else if !is_first {
            self.tree.handle().notify();
        }
        if let Some(task) = task {
            task.spawn();
        }
    }

    /// Ends a poll that is pending. Returns false, and starts the next driver, if `driver` has been replaced.
    pub(super) fn finish_poll(self: &Arc<Self>, mut state: Locked<'_>, driver: u64) -> bool {
        state.is_being_polled = false;
        if state.driver == driver {
            return true;
        }
        let task = self.next_task(&mut state);
        drop(state);
        task.spawn();
        false
    }

    fn next_task(self: &Arc<Self>, state: &mut Locked<'_>) -> NewTask {
        let purpose = match state.stage {
            LaunchStage::Cancelling(_) if state.links.endings.is_empty() => Purpose::Cleanup,
            LaunchStage::Cancelling(_) => Purpose::LastCleanup,
            _ => Purpose::Work,
        };
        let driver = BackgroundDriver {
            launched: self.clone(),
            number: state.driver,
            // A paused runtime needs no hold for a task of its own.
            tracked: Tracked::new(state.idle.as_ref().filter(|it| !it.is_of_paused_runtime)),
        };
        // Cloning a span calls its subscriber, but only to count a reference.
        NewTask(state.ambient.clone(), purpose, driver)
    }

    /// Polls the tree for a background task. It is ready once that task is no longer needed.
    fn poll_as(self: &Arc<Self>, driver: u64, context: &mut Context<'_>) -> Poll<()> {
        let mut state = self.state.lock();
        if state.driver != driver || matches!(state.stage, LaunchStage::Ended(_)) {
            return Poll::Ready(());
        }
        state.is_being_polled = true;
        drop(state);
        let poll_tree = || self.tree.poll(context, None);
        match current::enter(self.clone(), poll_tree) {
            Poll::Ready(outcome) => self.end_in_background(outcome),
            Poll::Pending if self.finish_poll(self.state.lock(), driver) => return Poll::Pending,
            Poll::Pending => {}
        }
        Poll::Ready(())
    }

    /// Gives the outcome to whoever has the claim. Only then do the owners hear of the end.
    fn end_in_background(&self, outcome: Outcome) {
        let mut state = self.state.lock();
        let (outcome, mut links) = state.end(outcome);
        let is_for_process = matches!(state.claim, Claim::Process);
        let (mut waker, mut untaken) = (None, None);
        if let Claim::Held(waiting) = &mut state.claim {
            waker = mem::take(waiting);
            if outcome.as_ref().is_err_and(|error| error.has_failures()) {
                // The future may never be polled or dropped, and then the owner reports the failure.
                state.links.owner = links.owner.take();
            }
            state.claim = Claim::Ready(outcome);
        } else {
            untaken = outcome.err();
        }
        drop(state);
        if let Some(error) = untaken {
            let dropper = links.reader.as_ref().or(links.parent.as_ref());
            match (dropper.filter(|_| is_for_process), &links.scope) {
                (Some(dropper), _) => dropper.fail(error),
                (None, Some(scope)) => scope.data().report(error),
                (None, None) => report(error),
            }
        }
        links.pass_on_nested();
        if let Some(waker) = waker {
            call_out(|| waker.wake());
        }
    }
}

/// A task that is to be spawned once the launch's lock has been released.
struct NewTask(Option<Ambient>, Purpose, BackgroundDriver);

impl NewTask {
    fn spawn(self) {
        let Self(ambient, mut purpose, driver) = self;
        if purpose == Purpose::Cleanup && Launched::ending_of_caller().is_some() {
            purpose = Purpose::LastCleanup;
        }
        let ambient = ambient.unwrap_or_else(Ambient::of_launch);
        match driver.launched.home.clone() {
            Some(home) => home.spawn(ambient, purpose, driver),
            None => background::spawn(ambient, purpose, driver),
        }
    }
}

pub(crate) struct BackgroundDriver {
    launched: Arc<Launched>,
    number: u64,
    tracked: Tracked,
}

impl BackgroundDriver {
    /// Makes the driver for the task that has polled `launched` while it was thin.
    pub(crate) fn of_thin_task(launched: Arc<Launched>) -> Self {
        Self {
            launched,
            number: FIRST_TASK,
            tracked: Tracked::new(None),
        }
    }
}

impl BackgroundTask for BackgroundDriver {
    fn poll(&mut self, context: &mut Context<'_>) -> Poll<()> {
        (self.tracked).poll(context, |context| {
            self.launched.poll_as(self.number, context)
        })
    }

    fn follows_paused_clock(&self) -> bool {
        let state = self.launched.state.lock();
        state
            .idle
            .as_ref()
            .is_some_and(|it| it.is_of_paused_runtime)
    }

    /// A `Scope`'s task ends with its runtime, as one of tokio's does.
    fn lose_runtime(&mut self) -> bool {
        let state = self.launched.state.lock();
        if state.driver != self.number || matches!(state.stage, LaunchStage::Ended(_)) {
            return false;
        }
        if state.kind == LaunchKind::Spawned && state.stage == LaunchStage::Background {
            self.launched.cancel_locked(state, CancelReason::Requested);
            return false;
        }
        true
    }
}
