//! `emit!`: the flow's side of a [`Port`] (rule 31).

use std::pin::Pin;
use std::task::{Context, Poll};

use super::port::{Offer, Port};
use crate::base::label::Site;
use crate::base::sync::Arc;
use crate::kernel::{Cx, Waiting, flows, running};
use crate::ops::operand::waiting;

/// What `emit!` sends through. Each flow has a port of its own.
pub struct Emitter<T>(pub(super) Arc<Port<T>>);

impl<T> Default for Emitter<T> {
    fn default() -> Self {
        Self(Arc::new(Port::new()))
    }
}

impl<T> Clone for Emitter<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// Implements `emit!`.
#[inline]
pub fn emit<'a, T>(
    _: Cx<'_>,
    site: &'static Site,
    emitter: &'a Emitter<T>,
    value: T,
) -> Emit<'a, T> {
    Emit(waiting(site, InTurn(emitter.0.offer(Some(value)))))
}

/// The future of [`emit`].
pub struct Emit<'a, T>(Waiting<InTurn<'a, T>>);

impl<T> Future for Emit<'_, T> {
    type Output = ();

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let waiting = &mut self.get_mut().0;
        // A process that is polled in place has not been cancelled, so `Waiting` would do nothing.
        if let Waiting::Polling { future, .. } = waiting {
            match future.0.poll_in_place() {
                Some(Poll::Ready(())) => return Poll::Ready(()),
                Some(Poll::Pending) => return running::wait_through_cancel(),
                None => {}
            }
        }
        poll_in_turn(waiting, context)
    }
}

#[inline(never)]
fn poll_in_turn<T>(waiting: &mut Waiting<InTurn<'_, T>>, context: &mut Context<'_>) -> Poll<()> {
    Pin::new(waiting).poll(context)
}

/// An `emit!` whose process has had its turn in the queue.
struct InTurn<'a, T>(Offer<'a, T>);

impl<T> Future for InTurn<'_, T> {
    type Output = ();

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let offer = &mut self.get_mut().0;
        if !offer.is_thin() && running::must_stop() {
            return poll_canceled(offer, context);
        }
        match Pin::new(&mut *offer).poll(context) {
            // Once the item is delivered, whether a cancellation stops the emitter depends on its cause.
            Poll::Pending if offer.is_delivered() => running::wait_through_cancel(),
            poll => poll,
        }
    }
}

/// Returns if a timeout has cancelled the emitter and its item is delivered, so that the timeout's
/// `Err` means "not delivered". Otherwise the emitter stops here.
#[cold]
fn poll_canceled<T>(offer: &mut Offer<'_, T>, context: &mut Context<'_>) -> Poll<()> {
    // An emitter that arrives cancelled, as from a shield, still serves an ask.
    let _ = Pin::new(&mut *offer).poll(context);
    if offer.is_delivered() && offer.is_open() && flows::try_outlast_timeout() {
        return Poll::Ready(());
    }
    Poll::Pending
}
