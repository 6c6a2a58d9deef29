//! The operations of a coordinator: the entry of `all!`, `race!`, `each!` or `any!`, which starts
//! an arm for each piece of work, and is told when each one ends.
//!
//! Its `ChildScope` guards the arms. They are thin if the coordinator is, and otherwise all in the tree.

use std::mem;
use std::task::Context;

use crate::error::RawFailure;
use crate::kernel::task::{Job, Join, ProcessKey, Task};
use crate::kernel::tree::current::{if_thin, with_thin};
use crate::kernel::tree::thin::{self, Base, Step, ThinKind};
use crate::kernel::tree::{
    ArmKey, ArmMode, Cause, ScopeKind, State, is_thin, running, with_process, with_running,
    with_tree,
};

pub(crate) use crate::kernel::tree::thin::NextArm;

/// Starts an arm that runs once the coordinator asks for the [`next_end`], and after those that it has
/// started before. `key` comes back in its `ArmEnd`.
#[inline]
pub(crate) fn start<W, T>(job: Job<W, T>, mode: ArmMode, key: ArmKey) -> Join<T> {
    let (task, mut join, _) = job.into_parts();
    join.leave_with_caller();
    start_task(task, mode, key);
    join
}

fn start_task(mut task: Task, mode: ArmMode, key: ArmKey) {
    task.inherit_context();
    let thin = with_thin(|poll| match poll {
        Some(poll) => poll.add_arm(task, ThinKind::Arm(mode, key)),
        None => Err(task),
    });
    if let Err(task) = thin {
        start_in_tree(task, mode, key);
    }
}

#[inline(never)]
fn start_in_tree(task: Task, mode: ArmMode, key: ArmKey) {
    with_running(|state, coordinator| {
        let entry = state.open_arm(coordinator, Some(task), ScopeKind::Arm { mode, key });
        state.schedule(entry);
    });
}

/// An item that is about to start.
pub(crate) struct Item {
    pub(crate) mode: ArmMode,
    pub(crate) key: ArmKey,
    /// How many have started before it.
    pub(crate) index: usize,
    /// Whether the coordinator will take another at once.
    pub(crate) is_followed: bool,
}

/// What has become of an item that has just started.
pub(crate) struct Started {
    /// Whether it has its value already. There is then no `ArmEnd` for it.
    pub(crate) has_ended: bool,
    /// Whether the coordinator must suspend now. If it has more to do, it is then polled again ahead of
    /// the other ready processes.
    pub(crate) must_suspend: bool,
}

impl Started {
    /// For an item that its coordinator has polled in place.
    #[inline(always)]
    fn after_poll(item: &Item, has_ended: bool, must_suspend: bool) -> Self {
        if must_suspend && (item.is_followed || has_ended) {
            resume_first();
        }
        Self {
            has_ended,
            must_suspend,
        }
    }
}

/// Starts the arm of an item, which runs before any other process.
#[inline]
pub(crate) fn start_item<W, T>(
    job: Job<W, T>,
    item: Item,
    context: &mut Context<'_>,
) -> (Join<T>, Started) {
    let (task, mut join, _) = job.into_parts();
    join.leave_with_caller();
    (join, start_item_task(task, item, context))
}

fn start_item_task(mut task: Task, item: Item, context: &mut Context<'_>) -> Started {
    task.inherit_context();
    if !is_thin() || item.mode == ArmMode::Alone {
        return start_item_in_tree(task, &item);
    }
    let kind = ThinKind::Arm(item.mode, item.key);
    let step = match thin::try_open(task, |_| Some((kind, None)), context) {
        Ok(step) => step,
        Err(task) => return start_item_in_tree(task, &item),
    };
    let has_won = step == Step::Ended && item.mode.has_winner();
    let must_suspend =
        step == Step::Promoted || has_won || !Base::of_running(|base| base.try_step());
    Started::after_poll(&item, step == Step::Ended, must_suspend)
}

#[inline(never)]
fn start_item_in_tree(task: Task, item: &Item) -> Started {
    with_process(|tree| {
        let (mut state, coordinator) = (tree.state.borrow_mut(), tree.running.get());
        let bare = match item.mode {
            ArmMode::Every => state.add_bare_item(coordinator, task, item.key),
            _ => Err(task),
        };
        let is_bare = bare.is_ok();
        let entry = bare.unwrap_or_else(|task| state.open_item(coordinator, task, item));
        drop(state);
        if is_bare && let Some(has_ended) = tree.try_start_in_place(entry) {
            let must_suspend = tree.state.borrow().budget_spent;
            return Started::after_poll(item, has_ended, must_suspend);
        }
        tree.update(|state| {
            state.queue.run_next(entry);
            if item.is_followed {
                state.schedule_first(coordinator);
            }
        });
        Started {
            has_ended: false,
            must_suspend: true,
        }
    })
}

impl State {
    #[inline(never)]
    fn open_item(&mut self, coordinator: ProcessKey, task: Task, item: &Item) -> ProcessKey {
        let (mode, key) = (item.mode, item.key);
        let entry = self.open_arm(coordinator, Some(task), ScopeKind::Arm { mode, key });
        if self.is_recorded() {
            self.observe_item(entry, item.index);
        }
        if self.has_stopped(coordinator) {
            self.cancel_late_item(entry);
        }
        entry
    }
}

/// Whether the coordinator is thin, and yielding would let no other process run.
#[inline]
pub(crate) fn is_alone() -> bool {
    if_thin(|thin| thin.is_alone()) == Some(true)
}

/// A number that changes whenever the tree has used up a time slice on the real clock.
#[inline]
pub(crate) fn time_slice() -> u32 {
    with_tree(|tree| tree.map_or(0, |tree| tree.time_slices.get()))
}

/// Has the coordinator, which is about to suspend, polled again ahead of the other ready processes.
pub(crate) fn resume_first() {
    with_running(|state, coordinator| state.schedule_first(coordinator));
}

/// Takes the end of an arm. The coordinator is polled whenever there may be one, and must then call this
/// until it gives something else, and no more.
#[inline(always)]
pub(crate) fn next_end(context: &mut Context<'_>) -> NextArm {
    with_thin(
        #[inline(always)]
        |poll| match poll {
            Some(poll) => poll.next_arm(context),
            None => next_end_in_tree(),
        },
    )
}

#[inline]
fn next_end_in_tree() -> NextArm {
    with_process(|tree| {
        let mut state = tree.state.borrow_mut();
        let scope = state.processes[tree.running.get()].scope;
        let cold = state.scopes[scope].cold.as_mut();
        let end = cold.and_then(|cold| cold.ended_arms.pop_front());
        end.map_or(NextArm::Pending, NextArm::Ended)
    })
}

/// Whether the combinator has been cancelled, has failed or has its winner. The coordinator is polled
/// when it does.
#[inline]
pub(crate) fn has_stopped() -> bool {
    if_thin(|thin| thin.has_stopped())
        .unwrap_or_else(|| with_process(|tree| tree.state.borrow().has_stopped(tree.running.get())))
}

/// Whether it has, and is thin.
#[inline(always)]
pub(crate) fn has_stopped_thin() -> bool {
    if_thin(|thin| thin.has_stopped()) == Some(true)
}

/// Cancels the combinator for a failure that [`fail_with_cause`] will bring later.
pub(crate) fn begin_failing() {
    with_running(|state, key| state.cancel_scope(state.scope_of(key), Cause::Failure));
}

/// Adds the failure that [`begin_failing`] was for, ahead of those that have come since.
pub(crate) fn fail_with_cause(cause: RawFailure) {
    let scope = with_running(|state, key| state.scope_of(key));
    let later = with_running(|state, _| mem::take(&mut state.scopes[scope].cold().failures));
    running::fail(cause);
    with_running(|state, _| state.scopes[scope].cold().failures.extend(later));
}
