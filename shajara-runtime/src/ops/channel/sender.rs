//! The sending end of a channel.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::{fmt, mem};

use super::errors::{RecvError, SendError, TrySendError};
use super::state::{ChannelState, Offer, Wakeups};
use super::{Channel, Store};
use crate::base::sync::Arc;
use crate::kernel::{Suspension, WaitPosition, Waiter, budgeted, running};
use crate::ops::block_on::{block_unless_canceled, is_thread_canceled};

/// Sends values to a channel that `channel!` made. Dropping every sender closes the channel.
///
/// ```
/// # use shajara::prelude::*;
/// # shajara::Runtime::new().virtual_clock().run(work!(|| {
/// let (sender, receiver) = channel!(1);
/// sender.send("first").await?;
/// assert_eq!(sender.try_send("no room").unwrap_err().into_inner(), "no room");
///
/// sender.close();
/// assert_eq!(sender.send("too late").await.unwrap_err().into_inner(), "too late");
/// assert_eq!(receiver.recv().await?, "first");
/// # Ok(())
/// # })).unwrap();
/// ```
pub struct Sender<T>(pub(super) Arc<Channel<T>>);

impl<T> Sender<T> {
    /// Waits for room, and sends. Senders that wait are served in order.
    ///
    /// A send that is cancelled delivers nothing.
    ///
    /// # Errors
    ///
    /// If the channel is closed, or its scope has ended. The error holds the value.
    #[inline]
    pub fn send(&self, value: T) -> Sending<'_, T> {
        Sending {
            channel: &self.0,
            value: Some(value),
            position: None,
            offer: None,
        }
    }

    /// Sends if there is room now. A rendezvous channel has room when a receiver is waiting: in
    /// [`recv`](super::Receiver::recv), or as a stream that a process is suspended on.
    ///
    /// # Errors
    ///
    /// If the channel is full or closed. The error holds the value.
    pub fn try_send(&self, value: T) -> Result<(), TrySendError<T>> {
        self.0.with(|state, store, wakeups| match &state.closed {
            Some(reason) => Err(TrySendError::Closed(SendError::new(value, reason))),
            None => {
                if state.room() <= state.granted {
                    let is_first = state.granted == 0 && state.sending.is_empty();
                    let stream = || state.streams.pop_where(Suspension::is_current);
                    wakeups.next = is_first.then(stream).flatten();
                    if wakeups.next.is_none() {
                        return Err(TrySendError::Full(value));
                    }
                }
                put(state, store, wakeups, value);
                Ok(())
            }
        })
    }

    /// Like [`send`](Self::send), but blocks the thread. Use it on a plain thread or in
    /// `blocking!`.
    ///
    /// # Errors
    ///
    /// As `send`, or if the `blocking!` closure that calls this is cancelled.
    ///
    /// # Panics
    ///
    /// In a routine, where it would block the whole tree.
    ///
    /// # Examples
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// # shajara::Runtime::new().virtual_clock().run(work!(|| {
    /// let (sender, receiver) = channel!(0);
    /// std::thread::spawn(move || sender.send_blocking("from a thread"));
    /// assert_eq!(receiver.recv().await?, "from a thread");
    /// # Ok(())
    /// # })).unwrap();
    /// ```
    #[cfg(not(target_os = "unknown"))]
    #[track_caller]
    pub fn send_blocking(&self, value: T) -> Result<(), SendError<T>> {
        let mut sending = self.send(value);
        let unsent = match block_unless_canceled("send_blocking", || 0, &mut sending) {
            Some(Err(closed)) if is_thread_canceled() => Some(closed.into_inner()),
            Some(sent) => return sent,
            None => {
                sending.stop_sending();
                // If the value is gone, `try_recv` took the offer and so completed the send.
                sending.value.take()
            }
        };
        unsent.map_or(Ok(()), |value| {
            Err(SendError::new(value, &RecvError::canceled()))
        })
    }

    /// Closes the channel for every sender. Buffered values can still be received.
    pub fn close(&self) {
        self.0.close();
    }

    /// Whether the channel is closed, or its scope has ended.
    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }
}

fn put<T>(state: &mut ChannelState, store: &mut Store<T>, wakeups: &mut Wakeups, value: T) {
    store.buffer.push_back(value);
    state.len += 1;
    state.wake_receiver(wakeups);
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        self.0.with(|state, _, _| state.senders += 1);
        Self(self.0.clone())
    }
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        let last = self.0.with(|state, _, _| {
            state.senders -= 1;
            state.senders == 0
        });
        if last {
            self.close();
        }
    }
}

impl<T> fmt::Debug for Sender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sender")
            .field("is_closed", &self.is_closed())
            .finish()
    }
}

/// The future of [`Sender::send`].
#[must_use = "nothing is sent unless this is awaited"]
pub struct Sending<'a, T> {
    channel: &'a Channel<T>,
    /// The value to send. While the send waits on a rendezvous channel, the value is in the store
    /// instead, under the key `offer`.
    value: Option<T>,
    offer: Option<Offer>,
    position: Option<WaitPosition>,
}

impl<T> Unpin for Sending<'_, T> {}

impl<T> Sending<'_, T> {
    /// Takes back this send's offer and releases its grant, if it has them. Returns whether the
    /// value may be sent now.
    fn take_back(&mut self, state: &mut ChannelState, store: &mut Store<T>) -> bool {
        if let Some(offer) = self.offer.take() {
            self.value = store.remove_offer(offer);
        }
        let granted = self.value.is_some() && state.sending.has_woken(self.position);
        state.granted -= usize::from(granted);
        granted && (mem::take(&mut state.invited) || state.room() > 0)
    }

    /// The fast path: sends if there is room, and no receiver waits except one that used its own
    /// fast path. Returns whether the value was sent.
    #[inline]
    fn send_fast(&mut self) -> bool {
        let sent = self.channel.state.with(
            #[inline(always)]
            |state, store| {
                if state.closed.is_some() || state.len + state.granted >= state.capacity {
                    return None;
                }
                let receiver = state.receiving.pop_alone()?;
                store.buffer.push_back(
                    self.value
                        .take()
                        .expect("a send is not polled after its end"),
                );
                state.len += 1;
                Some(receiver)
            },
        );
        if let Some(Some(receiver)) = sent {
            Waiter::Process(receiver).wake(&self.channel.tree);
        }
        sent.is_some()
    }

    #[inline(never)]
    fn poll_slow(&mut self, context: &Context<'_>) -> Poll<Result<(), SendError<T>>> {
        let channel = self.channel;
        let poll = |state: &mut ChannelState, store: &mut Store<T>, wakeups: &mut Wakeups| {
            let fits = match self.position {
                None => state.room() > state.granted,
                Some(_) => self.take_back(state, store),
            };
            let result = match (self.value.take(), &state.closed) {
                // `try_recv` has taken the offer.
                (None, _) => Ok(()),
                (Some(value), Some(reason)) => Err(SendError::new(value, reason)),
                (Some(value), None) if fits => {
                    put(state, store, wakeups, value);
                    Ok(())
                }
                (Some(value), None) => {
                    match state.capacity {
                        0 => {
                            // `try_recv` may complete this send, and must know which process that is.
                            running::promote();
                            self.offer = Some(store.offers.get_or_insert_default().insert(value));
                        }
                        _ => self.value = Some(value),
                    }
                    let waiter = Waiter::new(context, &channel.tree);
                    wakeups.replaced = state.sending.wait(&mut self.position, waiter, self.offer);
                    return Poll::Pending;
                }
            };
            self.position = None;
            Poll::Ready(result)
        };
        channel.with(poll)
    }

    /// Cancels a waiting send, and passes its grant, if any, to the next sender.
    #[inline(never)]
    fn stop_sending(&mut self) {
        self.channel.with(|state, store, wakeups| {
            self.take_back(state, store);
            wakeups.replaced = state.sending.leave(&mut self.position);
            state.admit_sender(wakeups);
        });
    }
}

impl<T> Future for Sending<'_, T> {
    type Output = Result<(), SendError<T>>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        budgeted(
            context,
            #[inline(always)]
            || {
                if this.position.is_none() && this.send_fast() {
                    Poll::Ready(Ok(()))
                } else {
                    this.poll_slow(context)
                }
            },
        )
    }
}

impl<T> Drop for Sending<'_, T> {
    #[inline]
    fn drop(&mut self) {
        if self.position.is_some() {
            self.stop_sending();
        }
    }
}

opaque_debug!(Sending<'_, T>);
