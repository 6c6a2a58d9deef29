//! A process's share of its allocation: the task that resumes the frame, and at last drops it.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ptr;
use std::task::Context;

use super::allocation::{Header, Holds, Raw, Typed, allocate};
use super::bindings::Bindings;
use super::context::bindings;
use super::join::{BoxedWaker, CALLER, DETACHED, Join, NOTHING, PROCESS, VALUE, waker_in};
use super::key::ProcessKey;
use super::on_failure::OnFailure;
use super::routine::{Kind, Routine, Title};
use super::stack::set_running;
use crate::base::label::{Label, Site};
use crate::base::sync::Ordering::*;
use crate::error::catch;

/// The frame of a process. It is packed so that a process's slot needs no padding.
#[repr(C, packed(4))]
pub(crate) struct Task(Raw);

// SAFETY: a tree that holds a frame which is not `Send` stays on its thread (the fourth invariant).
unsafe impl Send for Task {}

/// The running task, whose frame will not be resumed again.
#[must_use]
pub(crate) struct StoppedTask(Raw, Holds);

/// A stopped task whose end is put off, and that is not the running task meanwhile.
pub(crate) struct ShelvedTask(Raw, Holds);

// SAFETY: as for `Task`. The guard of a frame covers its value too.
unsafe impl Send for ShelvedTask {}

impl ShelvedTask {
    /// Makes it the running task again.
    pub(crate) fn unshelve(self) -> StoppedTask {
        set_running(Some(self.0));
        StoppedTask(self.0, self.1)
    }
}

pub(crate) struct TaskEnd {
    pub(crate) with_value: bool,
    /// The process or waker that waits on the `Join`. At most one of the two is set.
    pub(crate) process: Option<ProcessKey>,
    pub(crate) waker: Option<Box<BoxedWaker>>,
}

impl Task {
    /// Takes the frame out of `frame`: an unoptimised build would copy an argument passed by value.
    ///
    /// # Safety
    ///
    /// The task may be polled only while a [`BorrowGuard`](super::BorrowGuard) of `W` and its value
    /// is alive, and may leave its thread only if both are `Send` (the third and fourth invariants).
    #[inline]
    pub(super) unsafe fn new<W: Routine, K: Kind<W::Output>, N: Title>(
        frame: &mut Option<W>,
        title: N,
        site: &'static Site,
    ) -> (Self, Join<K::Value>) {
        let Some(source) = &*frame else {
            unreachable!("a frame is started once")
        };
        let source = (source as *const W as *const u8, const { size_of::<W>() });
        // SAFETY: the frame has never been pinned, and its old place is emptied without a drop, so
        // it has moved.
        let raw = unsafe {
            let raw = allocate(Typed::<W, K, N>::VTABLE, site, title, source);
            ptr::write(frame, None);
            raw
        };
        (Self(raw), Join(Some(raw), PhantomData))
    }

    #[inline]
    pub(crate) fn label(&self) -> Label {
        // SAFETY: a task keeps its allocation alive.
        unsafe { Header::label(self.0) }
    }

    /// Where the work was started, or its routine is defined.
    #[inline(always)]
    pub(crate) fn site(&self) -> &'static Site {
        let raw = self.0;
        // SAFETY: a task keeps its allocation alive.
        unsafe { raw.as_ref() }.site
    }

    /// Like `label`, but writes in place. Copying a label right after its fields were stored stalls
    /// the processor.
    #[inline]
    pub(crate) fn write_label(&self, label: &mut Label) {
        // SAFETY: a task keeps its allocation alive.
        unsafe { Header::write_label(self.0, label) }
    }

    /// Gives a new task the context of the running one, which is starting it (rule 21).
    #[inline(always)]
    pub(in crate::kernel) fn inherit_context(&mut self) {
        self.start_with(bindings());
    }

    /// Gives a new task this context.
    #[inline(always)]
    pub(in crate::kernel) fn start_with(&mut self, bindings: Bindings) {
        let raw = self.0;
        // SAFETY: a task keeps its allocation alive.
        unsafe { raw.as_ref() }.context.start_with(bindings);
    }

    /// Whether the frame must be polled even if it is cancelled before its first (rule 9). A plain
    /// future never does.
    #[inline]
    pub(crate) fn may_defer(&self) -> bool {
        let raw = self.0;
        // SAFETY: a task keeps its allocation alive.
        unsafe { (raw.as_ref().vtable.may_defer)(raw) }
    }

    /// Runs the frame to its next suspension or its end.
    #[inline(always)]
    pub(in crate::kernel) fn resume(
        self,
        context: &mut Context<'_>,
        on: &dyn OnFailure,
    ) -> Result<Self, StoppedTask> {
        let raw = self.into_running();
        let mut holds = Holds::Frame;
        // SAFETY: the task owned the frame.
        let resumed =
            catch(|| unsafe { (raw.as_ref().vtable.resume)(raw, context, &mut holds, on) });
        match resumed {
            Ok(()) if holds == Holds::Frame => {
                set_running(None);
                return Ok(Self(raw));
            }
            Ok(()) => {}
            Err(panic) => on.panicked(panic),
        }
        Err(StoppedTask(raw, holds))
    }

    /// Makes this the running task during `work`, right after its poll.
    pub(crate) fn as_running(&self, work: impl FnOnce()) {
        struct Unset;

        impl Drop for Unset {
            fn drop(&mut self) {
                set_running(None);
            }
        }

        set_running(Some(self.0));
        let _unset = Unset;
        work();
    }

    /// Readies the frame to be dropped where it is suspended.
    #[inline]
    pub(crate) fn stop(self) -> StoppedTask {
        StoppedTask(self.into_running(), Holds::Frame)
    }

    #[inline(always)]
    fn into_running(self) -> Raw {
        let raw = ManuallyDrop::new(self).0;
        set_running(Some(raw));
        raw
    }
}

impl StoppedTask {
    pub(crate) fn has_value(&self) -> bool {
        matches!(self.1, Holds::Value | Holds::DroppedValue)
    }

    /// Drops the frame, a value that nobody will take, and the context, in that order. Their destructors run in
    /// the process, which may then have launches to wait for.
    #[inline(always)]
    pub(in crate::kernel) fn drop_contents(&mut self, on: &dyn OnFailure) {
        self.drop_frame(on);
        // SAFETY: a task keeps its allocation alive.
        let header = unsafe { self.0.as_ref() };
        if header.join_state.load(Acquire) == DETACHED {
            // SAFETY: the `Join` has gone.
            unsafe { self.drop_value(on) };
        }
        if !header.context.is_empty() {
            // SAFETY: only the task's own code uses its context, and none of that is running.
            unsafe { header.context.drop_values(&|panic| on.panicked(panic)) };
        }
    }

    /// # Safety
    ///
    /// The `Join` must have given up its share.
    #[inline(always)]
    unsafe fn drop_value(&mut self, on: &dyn OnFailure) {
        let raw = self.0;
        // SAFETY: a task keeps its allocation alive.
        let drop_value = unsafe { raw.as_ref() }.vtable.drop_value;
        if let Some(drop_value) = drop_value.filter(|_| self.1 == Holds::Value) {
            self.1 = Holds::DroppedValue;
            // SAFETY: the allocation holds the value, which nobody will take.
            if let Err(panic) = catch(|| unsafe { drop_value(raw) }) {
                on.panicked(panic);
            }
        }
    }

    /// Drops the frame, if it is still there.
    #[inline(always)]
    fn drop_frame(&mut self, on: &dyn OnFailure) {
        if self.1 == Holds::Frame {
            let raw = self.0;
            self.1 = Holds::Nothing;
            // SAFETY: the task owned the frame, and has noted that it is gone.
            if let Err(panic) = catch(|| unsafe { (raw.as_ref().vtable.drop_frame)(raw) }) {
                on.panicked(panic);
            }
        }
    }

    /// Like `Join::leave_with_caller`, for a task whose `Join` is not touched during this poll.
    #[inline(always)]
    pub(in crate::kernel) fn note_join_here(&self) {
        // SAFETY: a task keeps its allocation alive.
        unsafe { self.0.as_ref() }.note_join_here();
    }

    pub(crate) fn shelve(self) -> ShelvedTask {
        set_running(None);
        ShelvedTask(self.0, self.1)
    }

    /// Gives up the task's share, after [`drop_contents`](Self::drop_contents).
    #[inline(always)]
    pub(in crate::kernel) fn end(mut self, on: &dyn OnFailure) -> TaskEnd {
        self.drop_frame(on);
        let (raw, with_value) = (self.0, self.has_value());
        // SAFETY: the allocation lives until the task's share is given up, below.
        let header = unsafe { raw.as_ref() };
        let (vtable, join_state) = (header.vtable, &header.join_state);
        let mut state = join_state.load(Acquire);
        // Only this thread can make a process the joiner, and the header may be freed after the swap.
        let process = (state == PROCESS).then(|| header.joining_process());
        let left = if with_value { VALUE } else { NOTHING };
        match state {
            DETACHED => {}
            CALLER => join_state.store(left, Release),
            _ => state = join_state.swap(left, AcqRel),
        }
        if state == DETACHED {
            // SAFETY: the `Join` has gone, perhaps only just now. The value is all that can be left.
            unsafe {
                self.drop_value(on);
                (vtable.free)(raw);
            }
        }
        set_running(None);
        TaskEnd {
            with_value,
            process: process.filter(|_| state == PROCESS),
            // SAFETY: a word that holds a waker was swapped out above.
            waker: unsafe { waker_in(state) },
        }
    }
}

/// Only work that never started is dropped this way: the tree ends its own tasks through
/// `StoppedTask`.
impl Drop for Task {
    fn drop(&mut self) {
        struct Share(Raw);

        impl Drop for Share {
            fn drop(&mut self) {
                // SAFETY: this is the task's share, and the frame is dropped. Nobody waits on a
                // task that never started.
                unsafe {
                    if self.0.as_ref().join_state.swap(NOTHING, AcqRel) == DETACHED {
                        (self.0.as_ref().vtable.free)(self.0);
                    }
                }
            }
        }

        let share = Share(self.0);
        // SAFETY: the task is not running, and owns the frame.
        unsafe {
            let _context = share.0.as_ref().context.take();
            (share.0.as_ref().vtable.drop_frame)(share.0);
        }
    }
}
