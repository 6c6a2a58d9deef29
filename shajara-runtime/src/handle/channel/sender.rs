//! The sending end of a channel.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::traffic::{Offer, Traffic, Wakeups};
use super::{Channel, SendError, Store, TrySendError};
use crate::handle::block_on;
use crate::handle::wait_list::Place;
use crate::schedule::{Waiter, turn};
use crate::sync::Arc;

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
            place: None,
            offer: None,
        }
    }

    /// Sends if there is room now. At a rendezvous, that means a receiver is waiting.
    ///
    /// # Errors
    ///
    /// If the channel is full or closed. The error holds the value.
    pub fn try_send(&self, value: T) -> Result<(), TrySendError<T>> {
        self.0
            .with(|traffic, store, wakeups| match &traffic.closed {
                Some(reason) => Err(TrySendError::Closed(SendError::new(value, reason))),
                None if traffic.room() <= traffic.granted => Err(TrySendError::Full(value)),
                None => {
                    put(traffic, store, wakeups, value);
                    Ok(())
                }
            })
    }

    /// [`send`](Self::send), for a plain thread or `blocking!`.
    ///
    /// # Errors
    ///
    /// As `send`.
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
    #[track_caller]
    pub fn send_blocking(&self, value: T) -> Result<(), SendError<T>> {
        block_on("send_blocking", self.send(value))
    }

    /// Closes the channel for every sender. What is in it can still be received.
    pub fn close(&self) {
        self.0.close();
    }

    /// Whether the channel is closed, or its scope has ended.
    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }
}

fn put<T>(traffic: &mut Traffic, store: &mut Store<T>, wakeups: &mut Wakeups, value: T) {
    store.buffer.push_back(value);
    traffic.len += 1;
    traffic.call_receiver(wakeups);
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        self.0.with(|traffic, _, _| traffic.senders += 1);
        Self(self.0.clone())
    }
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        let last = self.0.with(|traffic, _, _| {
            traffic.senders -= 1;
            traffic.senders == 0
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
    /// While it waits at a rendezvous, the value is under `offer` instead.
    value: Option<T>,
    offer: Option<Offer>,
    place: Option<Place>,
}

impl<T> Unpin for Sending<'_, T> {}

impl<T> Sending<'_, T> {
    /// Takes back the offer and the grant, if it has them. Says whether it had the grant.
    fn take_back(&mut self, traffic: &mut Traffic, store: &mut Store<T>) -> bool {
        if let (Some(offer), Some(offers)) = (self.offer.take(), &mut store.offers) {
            self.value = offers.remove(offer);
        }
        let granted = self.value.is_some() && traffic.sending.has_woken(self.place);
        traffic.granted -= usize::from(granted);
        granted
    }

    /// Sends, if there is room and no receiver to wake but one that waits alone.
    #[inline]
    fn send_at_once(&mut self) -> bool {
        let sent = self.channel.state.with(
            #[inline(always)]
            |traffic, store| {
                if traffic.closed.is_some() || traffic.len + traffic.granted >= traffic.capacity {
                    return None;
                }
                let receiver = traffic.receiving.pop_alone()?;
                store.buffer.push_back(
                    self.value
                        .take()
                        .expect("a send is not polled after its end"),
                );
                traffic.len += 1;
                Some(receiver)
            },
        );
        if let Some(Some(receiver)) = sent {
            Waiter::Process(receiver).wake(&self.channel.home);
        }
        sent.is_some()
    }

    #[inline(never)]
    fn poll_in_full(&mut self, context: &Context<'_>) -> Poll<Result<(), SendError<T>>> {
        let channel = self.channel;
        let poll = |traffic: &mut Traffic, store: &mut Store<T>, wakeups: &mut Wakeups| {
            let fits = match self.place {
                None => traffic.room() > traffic.granted,
                Some(_) => self.take_back(traffic, store) && traffic.room() > 0,
            };
            let result = match (self.value.take(), &traffic.closed) {
                // `try_recv` has taken the offer.
                (None, _) => Ok(()),
                (Some(value), Some(reason)) => Err(SendError::new(value, reason)),
                (Some(value), None) if fits => {
                    put(traffic, store, wakeups, value);
                    Ok(())
                }
                (Some(value), None) => {
                    match traffic.capacity {
                        0 => self.offer = Some(store.offers.get_or_insert_default().insert(value)),
                        _ => self.value = Some(value),
                    }
                    let waiter = Waiter::new(context, &channel.home);
                    wakeups.spent = traffic.sending.wait(&mut self.place, waiter, self.offer);
                    return Poll::Pending;
                }
            };
            self.place = None;
            Poll::Ready(result)
        };
        channel.with(poll)
    }

    #[inline(never)]
    fn give_up(&mut self) {
        self.channel.with(|traffic, store, wakeups| {
            self.take_back(traffic, store);
            wakeups.spent = traffic.sending.leave(&mut self.place);
            traffic.admit_sender(wakeups);
        });
    }
}

impl<T> Future for Sending<'_, T> {
    type Output = Result<(), SendError<T>>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        turn::metered(
            context,
            #[inline(always)]
            || {
                if this.place.is_none() && this.send_at_once() {
                    Poll::Ready(Ok(()))
                } else {
                    this.poll_in_full(context)
                }
            },
        )
    }
}

impl<T> Drop for Sending<'_, T> {
    #[inline]
    fn drop(&mut self) {
        if self.place.is_some() {
            self.give_up();
        }
    }
}

impl<T> fmt::Debug for Sending<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sending").finish_non_exhaustive()
    }
}
