//! What can be done with a port by code that does not know its item's type: ending it, and keeping it thin.

use std::sync::OnceLock;
use std::task::{Context, Wake, Waker};

use super::{PortState, Unfinished};
use crate::base::sync::{Arc, Mutex};
use crate::error::call_out;
use crate::kernel::flows::{ParkedEmitter, ThinPort};
use crate::kernel::{TreeHandle, Waiter, running};

/// As a waker, this ends the port as [`Unfinished`].
#[derive(Default)]
pub(crate) struct PortControl {
    pub(super) state: Arc<Mutex<PortState>>,
    /// Is set only while the port holds nothing but that emitter, as `previous`. A poll in place that
    /// gives an item leaves it so.
    pub(super) parked: ParkedEmitter,
    /// The tree that runs the flow. The source daemon sets this, or if that starts thin, the first emitter to
    /// wait here.
    pub(super) tree: OnceLock<Arc<TreeHandle>>,
}

impl PortControl {
    /// Only the flow's own processes may call this.
    #[inline]
    pub(super) fn tree(&self) -> &Arc<TreeHandle> {
        self.tree.get_or_init(running::tree)
    }

    #[inline(always)]
    pub(super) fn waiter(&self, context: &Context<'_>) -> Waiter {
        match self.tree.get() {
            Some(tree) => Waiter::new(context, tree),
            None => Waiter::outside(context),
        }
    }

    #[inline(always)]
    pub(super) fn wake_waiter(&self, waiter: Option<Waiter>) {
        match (waiter, self.tree.get()) {
            (Some(waiter), Some(tree)) => waiter.wake(tree),
            (Some(Waiter::Waker(waker)), None) => call_out(|| waker.wake()),
            (Some(Waiter::Process(_)), None) => unreachable!("a process waits in a tree"),
            (None, _) => {}
        }
    }

    pub(in crate::ops::flow) fn is_open(&self) -> bool {
        self.state.lock().end.is_none()
    }

    /// Whether the flow waits in `emit!` for an ask, and so is not working on an item.
    pub(in crate::ops::flow) fn is_parked(&self) -> bool {
        let state = self.state.lock();
        let has_emitter = state.previous.is_some() || !state.waiting.is_empty();
        let is_asked = state.asked || self.parked.is_asked();
        has_emitter && !is_asked && !state.reads_ahead
    }

    /// Wakes everyone who waits on the port. Only the first end counts.
    pub(in crate::ops::flow) fn close(&self, end: Result<(), Unfinished>) {
        let mut state = self.state.lock();
        state.end.get_or_insert(end);
        // The waker that a thin flow has left is only for a reader that waits here.
        let _unused = state.previous.take_if(|_| self.parked.is_thin());
        self.parked.set(None);
        let waiting = state.waiting.pop_all();
        let (previous, consumer) = (state.previous.take(), state.consumer.take());
        drop(state);
        for waiter in waiting {
            self.wake_waiter(Some(waiter));
        }
        self.wake_waiter(previous);
        self.wake_waiter(consumer);
    }
}

impl ThinPort for PortControl {
    fn begin_thin(&self) {
        self.parked.set_thin();
    }

    fn try_stay_thin(&self, waker: &Waker) -> bool {
        // A flow that owes an item needs no wake-up for another ask.
        if self.parked.is_asked() {
            return self.parked.is_thin();
        }
        let mut waiter = Some(Waiter::Waker(waker.clone()));
        let mut state = self.state.lock();
        std::mem::swap(&mut state.previous, &mut waiter);
        self.parked.is_thin()
    }

    fn promote(self: Arc<Self>) -> Waker {
        let mut state = self.state.lock();
        if self.parked.is_thin() {
            state.asked = self.parked.is_asked();
            self.parked.end_ask();
            self.parked.set(None);
        }
        drop(state);
        self.into()
    }
}

impl Wake for PortControl {
    fn wake(self: Arc<Self>) {
        self.close(Err(Unfinished));
    }
}
