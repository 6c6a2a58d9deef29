//! An emitter's side of a port: handing one item over, and waiting for the next ask.

use std::pin::Pin;
use std::task::{Context, Poll};

use super::{Port, PortControl};
use crate::kernel::{WaitPosition, Waiter, budgeted, flows, running};

impl<T> Port<T> {
    /// Ties the port to the tree of the running source daemon, and waits for the first ask.
    pub(in crate::ops::flow) fn first_ask(&self) -> Offer<'_, T> {
        if !self.parked().is_thin() {
            self.control.tree();
        }
        self.offer(None)
    }

    /// Hands `value` over, and waits for the next ask.
    #[inline]
    pub(in crate::ops::flow) fn offer(&self, value: Option<T>) -> Offer<'_, T> {
        Offer {
            port: self,
            value,
            position: None,
            ask: 0,
            is_over: false,
        }
    }
}

/// The future of [`Port::offer`].
pub(in crate::ops::flow) struct Offer<'a, T> {
    port: &'a Port<T>,
    /// The item, until it is handed over.
    value: Option<T>,
    position: Option<WaitPosition>,
    /// The number of the ask that the item was handed over for, and 0 until then.
    ask: u64,
    /// Whether it is known to be done.
    is_over: bool,
}

impl<T> Unpin for Offer<'_, T> {}

impl<T> Offer<'_, T> {
    #[inline]
    pub(in crate::ops::flow) fn is_delivered(&self) -> bool {
        self.value.is_none()
    }

    /// Whether the flow is thin, and so has not been cancelled.
    #[inline]
    pub(in crate::ops::flow) fn is_thin(&self) -> bool {
        self.port.parked().is_thin()
    }

    /// Whether the consumer may still ask for items.
    pub(in crate::ops::flow) fn is_open(&self) -> bool {
        self.port.slot.shared().lock().end.is_none()
    }

    /// Takes the item back, unless it has been delivered.
    pub(in crate::ops::flow) fn withdraw(mut self) -> Option<T> {
        self.value.take()
    }

    #[inline]
    fn is_done(&self) -> bool {
        self.is_delivered() && self.port.parked().asks() > self.ask
    }

    /// Gives up a wait that is not over.
    #[cold]
    fn abandon(&mut self) {
        let mut state = self.port.slot.shared().lock();
        self.port.parked().set(None);
        let (mut next, mut _own) = (None, None);
        if self.position.is_some() {
            _own = state.waiting.leave(&mut self.position);
            // An emitter that was woken for an ask passes the wake-up on.
            if _own.is_none() && state.asked {
                next = state.next_emitter();
            }
        } else if self.is_delivered() && !self.is_done() {
            _own = state.previous.take();
        }
        // A consumer that waits without asking has stopped, and waits while the flow is parked.
        let consumer = (!state.asked).then(|| state.consumer.take());
        let has_ended = state.end.is_some();
        drop(state);
        self.port.control.wake_waiter(next);
        self.port.control.wake_waiter(consumer.flatten());
        if has_ended && let Some(value) = self.value.take() {
            drop(self.port.leave(value));
        }
    }
}

impl<T> Future for Offer<'_, T> {
    type Output = ();

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let this = self.get_mut();
        this.poll_in_place()
            .unwrap_or_else(|| this.poll_anywhere(context))
    }
}

impl<T> Offer<'_, T> {
    /// Polls it if that is simple, as it is when the consumer is polling the emitter in place.
    #[inline(always)]
    pub(in crate::ops::flow) fn poll_in_place(&mut self) -> Option<Poll<()>> {
        if !flows::is_asked_in_place() {
            return None;
        }
        if self.is_delivered() {
            self.is_over = true;
            return Some(Poll::Ready(()));
        }
        (self.port.parked().is_some() && self.try_give()).then_some(Poll::Pending)
    }

    /// Passes the item up the stack, if the consumer is there. The port must have the running process as
    /// `previous` already, so that it will be woken for the next ask.
    #[inline(always)]
    fn try_give(&mut self) -> bool {
        let parked = self.port.parked();
        let has_given = self.port.handoff.give(&mut self.value);
        if has_given {
            parked.end_ask();
            flows::end_ask_in_place();
            self.ask = parked.asks();
        }
        has_given
    }

    #[inline(never)]
    fn poll_anywhere(&mut self, context: &Context<'_>) -> Poll<()> {
        if self.is_done() {
            return Poll::Ready(());
        }
        let PortControl { parked, tree, .. } = &*self.port.control;
        let is_parked = parked.is_thin() || tree.get().is_some_and(|tree| parked.is_running(tree));
        if is_parked && (self.is_delivered() || self.try_give()) {
            return Poll::Pending;
        }
        self.poll_locked(context)
    }

    #[inline(never)]
    fn poll_locked(&mut self, context: &Context<'_>) -> Poll<()> {
        flows::end_ask_in_place();
        let (port, mut consumer, mut _replaced) = (self.port, None, None);
        running::promote();
        let waiter = Waiter::new(context, port.control.tree());
        let is_over = port.slot.with(|state, items| {
            port.parked().set(None);
            // Once the consumer has stopped, cleanup that emits must not wait for it.
            if state.end.is_some() || self.is_done() {
                return true;
            }
            if self.value.is_some() {
                let is_first = !state.reserved || state.waiting.has_woken(self.position);
                if !(state.asked && is_first) {
                    _replaced = state.waiting.wait(&mut self.position, waiter, ());
                    return false;
                }
                (items.next, state.asked) = (self.value.take(), false);
                (self.position, self.ask) = (None, port.parked().asks());
                consumer = state.consumer.take();
            }
            _replaced = state.previous.replace(waiter);
            false
        });
        port.control.wake_waiter(consumer);
        if is_over && !running::is_stopping() {
            budgeted(context, || Poll::Ready(()))
        } else {
            Poll::Pending
        }
    }
}

impl<T> Drop for Offer<'_, T> {
    #[inline]
    fn drop(&mut self) {
        if !self.is_over && (self.position.is_some() || !self.is_done()) {
            self.abandon();
        }
    }
}
