//! The tasks whose frames are on this thread's stack: the running one, and those that poll it in place.

use std::cell::Cell;
use std::ptr::NonNull;

use super::allocation::{Header, Raw};
use super::context::TaskContext;
use super::handoff::Receiver;
use super::key::ProcessKey;
use crate::base::label::Label;
use crate::base::local::with_local;

/// The task, if any, that was running when [`as_caller`] was called.
struct Caller {
    task: Option<Raw>,
    process: ProcessKey,
    outer: Option<NonNull<Caller>>,
}

/// These share a thread-local, since each has its address computed apart in a build without LTO. The first
/// and the last are not side by side, or one wide load would save both, and stall after the store of either.
#[repr(C)]
pub(super) struct Stack {
    /// It is set only while the task's allocation is alive.
    running: Cell<Option<Raw>>,
    /// The innermost call of [`Handoff::receive`](super::Handoff::receive).
    pub(super) receiver: Cell<Option<NonNull<Receiver>>>,
    /// The innermost call of [`as_caller`].
    caller: Cell<Option<NonNull<Caller>>>,
}

thread_local! {
    static STACK: Stack = const {
        Stack {
            running: Cell::new(None),
            receiver: Cell::new(None),
            caller: Cell::new(None),
        }
    };
}

#[inline(always)]
pub(super) fn with_stack<R>(read: impl FnOnce(&Stack) -> R) -> R {
    with_local(&STACK, read)
}

/// The caller must unset the task before it gives up the allocation.
#[inline(always)]
pub(super) fn set_running(task: Option<Raw>) {
    with_stack(|stack| stack.running.set(task));
}

/// The label of the task that is being resumed or dropped.
pub(crate) fn running_label() -> Option<Label> {
    let running = with_stack(|stack| stack.running.get());
    // SAFETY: `Task` clears the pointer before it gives up the allocation.
    running.map(|task| unsafe { Header::label(task) })
}

/// Calls `read` with the context of that task.
#[inline(always)]
pub(super) fn with_running_context<R>(read: impl FnOnce(&TaskContext) -> R) -> Option<R> {
    let running = with_stack(|stack| stack.running.get());
    // SAFETY: the task was running when this call began, and cannot end before the call returns.
    running.map(|task| read(&unsafe { task.as_ref() }.context))
}

/// Whether a task is being resumed or dropped.
#[inline]
pub(crate) fn is_task_running() -> bool {
    with_stack(|stack| stack.running.get()).is_some()
}

/// Lets `work` resume other tasks in the middle of the running one. `process` is that one's key, or null.
#[inline(always)]
pub(in crate::kernel) fn as_caller<R>(process: ProcessKey, work: impl FnOnce() -> R) -> R {
    struct Unlink<'a>(&'a Caller);

    impl Drop for Unlink<'_> {
        #[inline(always)]
        fn drop(&mut self) {
            set_running(self.0.task);
            with_stack(|stack| stack.caller.set(self.0.outer));
        }
    }

    let caller = Caller {
        task: with_stack(|stack| stack.running.take()),
        process,
        outer: with_stack(|stack| stack.caller.get()),
    };
    with_stack(|stack| stack.caller.set(Some(NonNull::from(&caller))));
    let _unlink = Unlink(&caller);
    work()
}

/// Shows `visit` the key and the label of each task that is in [`as_caller`], innermost first, until it
/// returns a value.
pub(in crate::kernel) fn find_caller<R>(
    mut visit: impl FnMut(ProcessKey, Label) -> Option<R>,
) -> Option<R> {
    let mut next = with_stack(|stack| stack.caller.get());
    while let Some(caller) = next {
        // SAFETY: a caller is linked only during its `as_caller`, which is further up this stack.
        let caller = unsafe { caller.as_ref() };
        // SAFETY: its task was running when that call began, and cannot end before the call returns.
        let label = caller.task.map(|task| unsafe { Header::label(task) });
        if let found @ Some(_) = label.and_then(|label| visit(caller.process, label)) {
            return found;
        }
        next = caller.outer;
    }
    None
}
