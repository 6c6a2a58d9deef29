//! The tree's side of a [`ChildScope`]: opening it for the running process, and giving its outcome.

use std::any::TypeId;
use std::mem;

use crate::error::{Outcome, ScopeError};
use crate::kernel::task::{ChildScope, Handling, Open, ScopeKey, Task};
use crate::kernel::tree::schedule::{PollFlags, poll_flags};
use crate::kernel::tree::{Flags, Opening, ThinScopes, current, if_thin, with_running, with_tree};

impl<O: Opening> Open for O {
    const ABORT_IF_WAITING: fn() = abort_if_waiting;

    #[inline(always)]
    fn open(self, entry: Task, keeps: bool) -> bool {
        open(entry, self, keeps)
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
    let is_free = with_tree(|tree| match tree {
        Some(tree) => tree.state.try_borrow().is_ok_and(|state| {
            let process = state.processes.get(tree.running.get());
            process.is_some_and(|it| !it.flags.contains(Flags::WAITING))
        }),
        None => if_thin(|thin| !thin.has_child()) == Some(true),
    });
    if !is_free {
        std::process::abort();
    }
}

#[inline(never)]
fn open(task: Task, opening: impl Opening, keeps: bool) -> bool {
    struct AbortGuard;

    impl Drop for AbortGuard {
        fn drop(&mut self) {
            std::process::abort();
        }
    }

    let thin_kind =
        |thin: &mut ThinScopes| (!keeps && thin.has_room()).then(|| opening.thin(thin))?;
    if let Some(kind) = if_thin(thin_kind).flatten() {
        if_thin(|thin| thin.enter(task, kind));
        return true;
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
    opened.is_ok()
}

#[cold]
fn take_error() -> Outcome {
    poll_flags::lower(PollFlags::CHILD_ERROR);
    with_running(|state, caller| state.take_error(caller)).map_or(Ok(()), Err)
}
