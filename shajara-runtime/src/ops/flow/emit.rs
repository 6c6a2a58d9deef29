//! `emit!`: the flow's side of a [`Port`] (rule 31).

use std::pin::Pin;
use std::task::{Context, Poll};

use super::port::{Offer, Port};
use crate::base::sync::Arc;
use crate::kernel::{Cx, flows, running};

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
pub fn emit<'a, T>(_: Cx<'_>, emitter: &'a Emitter<T>, value: T) -> Emit<'a, T> {
    Emit(emitter.0.offer(Some(value)))
}

/// The future of [`emit`].
pub struct Emit<'a, T>(Offer<'a, T>);

impl<T> Unpin for Emit<'_, T> {}

impl<T> Future for Emit<'_, T> {
    type Output = ();

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let offer = &mut self.get_mut().0;
        match offer.poll_in_place() {
            Some(Poll::Ready(())) => Poll::Ready(()),
            Some(Poll::Pending) => running::wait_through_cancel(),
            None => poll_in_turn(offer, context),
        }
    }
}

#[inline(never)]
fn poll_in_turn<T>(offer: &mut Offer<'_, T>, context: &mut Context<'_>) -> Poll<()> {
    if running::must_stop() {
        return poll_canceled(offer, context);
    }
    match Pin::new(&mut *offer).poll(context) {
        // Once the item is delivered, whether a cancellation stops the emitter depends on its cause.
        Poll::Pending if offer.is_delivered() => running::wait_through_cancel(),
        poll => poll,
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
