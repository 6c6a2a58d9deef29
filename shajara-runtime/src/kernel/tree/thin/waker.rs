//! The waker that thin frames are polled with.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Waker};

use super::ThinPoll;
use crate::kernel::task::{WakeInPlace, with_waker_in_place};
use crate::kernel::tree::current::{is_thin, promote, with_thin};
use crate::kernel::tree::schedule::{PollFlags, poll_flags};
use crate::kernel::tree::with_process;

/// Makes `waker` the running frame's own for the duration of `poll`.
#[inline(always)]
pub(super) fn lend_in_place<R>(
    waker: &impl WakeInPlace,
    poll: impl FnOnce(&mut Context<'_>) -> R,
) -> R {
    let outer = poll_flags::replace_waker(waker.address());
    let result = with_waker_in_place(
        waker,
        #[inline(always)]
        |waker| poll(&mut Context::from_waker(waker)),
    );
    poll_flags::replace_waker(outer);
    result
}

/// Lives for one poll. A clone is the waker of the base, or after promotion that of the frame's process.
pub(super) struct FrameWaker<'a> {
    of_base: &'a Waker,
    /// Whether any frame has left a way to wake the base in this poll.
    is_shared: AtomicBool,
}

impl<'a> FrameWaker<'a> {
    #[inline(always)]
    pub(super) fn new(of_base: &'a Waker) -> Self {
        let is_shared = AtomicBool::new(false);
        Self { of_base, is_shared }
    }

    pub(super) fn is_shared(&self) -> bool {
        self.is_shared.load(Relaxed)
    }

    /// Whether the running frame is being polled with this.
    fn is_own(&self) -> bool {
        poll_flags::own_waker() == self.address()
    }

    #[inline]
    pub(super) fn share(&self) -> &Waker {
        self.is_shared.store(true, Relaxed);
        self.of_base
    }
}

impl WakeInPlace for FrameWaker<'_> {
    fn wake_by_ref(&self) {
        if self.is_own() {
            poll_flags::raise(PollFlags::CEDED);
        } else {
            self.share().wake_by_ref();
        }
    }

    fn to_waker(&self) -> Waker {
        if self.is_own() {
            ThinPoll::prepare_to_wait();
            if !is_thin() {
                return with_process(|tree| tree.waker_of(tree.running.get()));
            }
        }
        self.share().clone()
    }
}

impl ThinPoll<'_> {
    /// Call this before the running frame leaves its waker or its process's key with something that it
    /// waits for. If it stays thin, those are the base's.
    #[inline(always)]
    pub(crate) fn prepare_to_wait() {
        with_thin(|poll| match poll {
            Some(poll) if poll.scopes.may_wait => _ = poll.waker.share(),
            Some(_) => promote(),
            None => {}
        });
    }
}
