//! The tree's side of a [`ChildScope`]: opening it for the running process, and giving its outcome.

use std::any::TypeId;
use std::mem;
use std::task::{Context, Poll};

use crate::error::{Outcome, ScopeError};
use crate::kernel::task::{ChildScope, Handling, Open, Opened, ScopeKey, Task};
use crate::kernel::tree::current::if_thin;
use crate::kernel::tree::schedule::{PollFlags, poll_flags};
use crate::kernel::tree::thin::{self, Base, Step};
use crate::kernel::tree::{Flags, Opening, Tree, current, with_process, with_running, with_tree};

impl<O: Opening> Open for O {
    const ABORT_IF_WAITING: fn() = abort_if_waiting;

    #[inline(always)]
    fn open(self, entry: Task, keeps: bool, context: &mut Context<'_>) -> Opened {
        open(entry, self, keeps, context)
    }

    #[inline(always)]
    fn poll_child(context: &mut Context<'_>) -> Poll<()> {
        poll_child(context)
    }

    #[inline(always)]
    fn take_outcome() -> Outcome {
        if poll_flags::is_raised(PollFlags::CHILD_ERROR) {
            take_error()
        } else {
            Ok(())
        }
    }
}

impl<T: 'static> ChildScope<(), Option<T>, Handling> {
    /// Runs the handler of the next guard for a `T`, outside the guard that was `asked` last.
    pub(crate) fn ask_guard(
        asked: Option<ScopeKey>,
        error: &ScopeError,
    ) -> Option<(ScopeKey, Self)> {
        let (guard, handler) = with_running(|state, asker| {
            let from = asked.map_or(Some(state.scope_of(asker)), |guard| state.parent(guard));
            state.find_guard(from?, TypeId::of::<T>())
        })?;
        Some((guard, Self::handle(guard, handler, error.share())))
    }
}

/// Ends the program unless the running process has no child scope open. A process that has unwound calls
/// this too, which holds even if the unwinding leaked the scope's future.
#[inline]
pub(super) fn abort_if_waiting() {
    let is_process_free = |tree: &Tree| {
        let (state, key) = (tree.state.try_borrow().ok()?, tree.running.get());
        let flags = state.processes.get(key)?.flags;
        Some(!flags.intersects(Flags::WAITING | Flags::HAS_THIN))
    };
    let is_free = if_thin(|thin| !thin.has_child_scope())
        .or_else(|| with_tree(|tree| is_process_free(tree?)))
        == Some(true);
    if !is_free {
        std::process::abort();
    }
}

#[inline(never)]
fn open<O: Opening>(
    mut task: Task,
    mut opening: O,
    keeps: bool,
    context: &mut Context<'_>,
) -> Opened {
    task.inherit_context();
    if keeps || !O::MAY_BE_THIN {
        return open_in_tree(task, opening, keeps);
    }
    let thin = thin::try_open(
        task,
        #[inline(always)]
        |base: Base<'_>| {
            if base.try_enter() {
                Some((opening.thin(base)?, opening.take_source()))
            } else {
                None
            }
        },
        context,
    );
    match thin {
        Ok(Step::Ended) => Opened::Done,
        Ok(Step::Failed) => {
            poll_flags::raise(PollFlags::CHILD_ERROR);
            Opened::Done
        }
        Ok(Step::Suspended | Step::Promoted) => Opened::Waiting,
        Err(task) => open_in_tree(task, opening, keeps),
    }
}

#[inline]
fn poll_child(context: &mut Context<'_>) -> Poll<()> {
    match if_thin(|thin| thin.has_child_scope()) {
        Some(true) => Poll::Pending,
        Some(false) => Poll::Ready(()),
        None => poll_child_of_process(context),
    }
}

#[inline(never)]
fn poll_child_of_process(context: &Context<'_>) -> Poll<()> {
    let flags = super::flags();
    if !flags.contains(Flags::HAS_THIN) {
        return if flags.contains(Flags::WAITING) {
            Poll::Pending
        } else {
            Poll::Ready(())
        };
    }
    match with_process(|tree| tree.resume_thin(context)) {
        Step::Ended => Poll::Ready(()),
        Step::Failed => {
            poll_flags::raise(PollFlags::CHILD_ERROR);
            Poll::Ready(())
        }
        Step::Suspended | Step::Promoted => Poll::Pending,
    }
}

#[inline(never)]
fn open_in_tree(task: Task, opening: impl Opening, keeps: bool) -> Opened {
    struct AbortGuard;

    impl Drop for AbortGuard {
        fn drop(&mut self) {
            std::process::abort();
        }
    }

    let opened = current(
        #[inline(always)]
        |tree| {
            let (mut state, caller) = (tree.state.borrow_mut(), tree.running.get());
            if !state.try_wait_for_child(caller, &opening) {
                return Err((task, opening));
            }
            // A panic here would leave the tree half changed, with the caller's borrows in it.
            let guard = AbortGuard;
            let scope = state.enter(caller, task, opening);
            if keeps {
                state.start_keeping(scope);
            }
            mem::forget(guard);
            Ok(())
        },
    );
    opened.map_or(Opened::Refused, |()| Opened::Waiting)
}

#[cold]
fn take_error() -> Outcome {
    poll_flags::lower(PollFlags::CHILD_ERROR);
    let of_process = || with_running(|state, caller| state.take_error(caller));
    let error = if_thin(|thin| thin.take_error()).unwrap_or_else(of_process);
    error.map_or(Ok(()), Err)
}
