//! The process that this thread is working for, as `now!`, `deadline!`, `lookup!`, `here!` and
//! `cancel_signal!` see it. They never wait, so any code may use them.
//!
//! That is the process being polled, or else the one whose `blocking!` closure the thread is running.

use std::cell::RefCell;

use super::here::Here;
use super::signal::{CancelSignal, current_signal};
use crate::kernel::{Bindings, running};
use crate::shared::Clock;
use crate::sys::Instant;

thread_local! {
    static OF_THREAD: RefCell<Option<ProcessView>> = const { RefCell::new(None) };
}

/// What a process lends to a thread. None of it changes while the process waits.
pub(crate) struct ProcessView {
    pub(super) bindings: Bindings,
    pub(super) deadline: Option<Instant>,
    pub(super) here: Here,
    pub(super) signal: CancelSignal,
    clock: Clock,
}

impl ProcessView {
    pub(crate) fn of_running() -> Self {
        Self {
            bindings: running::bindings(),
            deadline: running::deadline(),
            here: Here::of_running(),
            signal: current_signal(),
            clock: running::clock(),
        }
    }

    /// Runs `work` on this thread, for the process.
    pub(crate) fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        struct Reset;

        impl Drop for Reset {
            fn drop(&mut self) {
                let _view = OF_THREAD.with(RefCell::take);
            }
        }

        OF_THREAD.with(|view| view.replace(Some(self)));
        let _reset = Reset;
        work()
    }
}

/// Asks the running process with `of_running`, or else the thread's view of one. Neither may run user code.
#[inline]
pub(super) fn read<R>(
    of_running: impl FnOnce() -> R,
    of_view: impl FnOnce(&ProcessView) -> R,
) -> Option<R> {
    if running::is_process() {
        return Some(of_running());
    }
    let read = OF_THREAD.try_with(|view| view.borrow().as_ref().map(of_view));
    read.ok().flatten()
}

/// The clock of the process, or else of the tree that this thread is polling.
#[inline]
pub(crate) fn clock() -> Option<Clock> {
    if running::is_in_tree() {
        return Some(running::clock());
    }
    read(running::clock, |view| view.clock.clone())
}

/// The context of the process, if this thread is working for one.
pub(crate) fn bindings() -> Option<Bindings> {
    read(running::bindings, |view| view.bindings.clone())
}

/// How many cleanups the calling code is inside, across trees and threads.
pub(crate) fn cleanup_depth() -> u16 {
    if running::is_process() {
        crate::kernel::flows::cleanup_depth()
    } else {
        super::block_on::cleanup_depth_of_thread()
    }
}

#[cold]
#[track_caller]
pub(super) fn outside(primitive: &str) -> ! {
    panic!(
        "`{primitive}` needs a process, and none is running this code: call it from a routine, or \
         from code that one calls or awaits, and not from a task or a thread of its own"
    )
}
