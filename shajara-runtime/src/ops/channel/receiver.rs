//! The receiving end of a channel.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::{fmt, mem};

use futures_lite::Stream;

use super::errors::{RecvError, TryRecvError};
use super::state::{ChannelState, ReceiveMode, Wakeups};
use super::{Channel, Store};
use crate::base::sync::Arc;
use crate::kernel::{Suspension, WaitPosition, Waiter, budgeted, own_process_in};
use crate::ops::block_on::{block_unless_canceled, is_thread_canceled};

/// Receives values from a channel that `channel!` made. Each value goes to one receiver.
///
/// As a `Stream`, it ends when the channel is closed and empty. Dropping every receiver closes the
/// channel, and drops what is in it.
///
/// ```
/// # use shajara::prelude::*;
/// # shajara::Runtime::new().virtual_clock().run(work!(|| {
/// let (sender, receiver) = channel!();
/// for number in 1..=3 {
///     sender.send(number).await?;
/// }
/// drop(sender);
/// assert_eq!(receiver.recv().await?, 1);
/// assert_eq!(each!(receiver, |number| number * 10)?, [20, 30]);
/// # Ok(())
/// # })).unwrap();
/// ```
pub struct Receiver<T> {
    channel: Arc<Channel<T>>,
    /// Where it waits as a stream.
    place: Option<WaitPosition>,
}

impl<T> Receiver<T> {
    pub(super) fn new(channel: Arc<Channel<T>>) -> Self {
        Self {
            channel,
            place: None,
        }
    }

    /// Waits for the next value. Receivers that wait are woken in order.
    ///
    /// A receive that is cancelled takes nothing.
    ///
    /// # Errors
    ///
    /// If the channel is empty, and is closed or its scope has ended.
    #[inline]
    pub fn recv(&self) -> Receiving<'_, T> {
        Receiving {
            channel: &self.channel,
            place: None,
        }
    }

    /// Takes a value if there is one now.
    ///
    /// At a rendezvous it takes that of a waiting sender, whose send is complete from then on.
    ///
    /// # Errors
    ///
    /// If the channel is empty. The error says whether it is also closed.
    pub fn try_recv(&self) -> Result<T, TryRecvError> {
        self.channel.with(|state, store, wakeups| {
            let value = take(state, store, wakeups);
            let value = value.or_else(|| self.channel.take_offer(state, store, wakeups));
            value.ok_or_else(|| {
                state
                    .closed
                    .clone()
                    .map_or(TryRecvError::Empty, TryRecvError::Closed)
            })
        })
    }

    /// [`recv`](Self::recv), for a plain thread or `blocking!`.
    ///
    /// # Errors
    ///
    /// As `recv`, or if the `blocking!` closure that calls this is cancelled.
    ///
    /// # Panics
    ///
    /// In a routine, where it would block the whole tree.
    #[track_caller]
    pub fn recv_blocking(&self) -> Result<T, RecvError> {
        match block_unless_canceled("recv_blocking", || self.len(), self.recv()) {
            Some(Ok(value)) => Ok(value),
            Some(Err(closed)) if !is_thread_canceled() => Err(closed),
            _ => Err(RecvError::canceled()),
        }
    }

    /// Closes the channel for every sender. What is in it can still be received.
    pub fn close(&self) {
        self.channel.close();
    }

    /// Whether the channel is closed, or its scope has ended. It may still hold values.
    pub fn is_closed(&self) -> bool {
        self.channel.is_closed()
    }

    /// How many values the channel holds.
    pub fn len(&self) -> usize {
        self.channel.len()
    }

    /// Whether the channel holds no value.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

fn take<T>(state: &mut ChannelState, store: &mut Store<T>, wakeups: &mut Wakeups) -> Option<T> {
    let value = store.pop()?;
    state.len -= 1;
    state.admit_sender(wakeups);
    Some(value)
}

impl<T> Channel<T> {
    /// Receives or waits, if nobody else is waiting.
    #[inline(always)]
    fn poll_alone(
        &self,
        place: &mut Option<WaitPosition>,
        context: &Context<'_>,
    ) -> Option<Poll<T>> {
        self.state.with(
            #[inline(always)]
            |state, store| {
                if !state.sending.is_empty() || !state.receiving.is_empty() {
                    return None;
                }
                if let Some(value) = store.pop() {
                    (state.len, *place) = (state.len - 1, None);
                    return Some(Poll::Ready(value));
                }
                let process =
                    own_process_in(&self.tree, context).filter(|_| state.closed.is_none())?;
                *place = Some(state.receiving.wait_alone(process));
                Some(Poll::Pending)
            },
        )
    }

    #[inline(never)]
    fn poll_recv(
        &self,
        place: &mut Option<WaitPosition>,
        mode: ReceiveMode,
        context: &Context<'_>,
    ) -> Poll<Result<T, RecvError>> {
        let poll = |state: &mut ChannelState, store: &mut Store<T>, wakeups: &mut Wakeups| {
            let is_apart = mode == ReceiveMode::Stream && state.capacity == 0;
            if state.len == 0 && state.closed.is_none() {
                let waiter = Waiter::new(context, &self.tree);
                if is_apart {
                    wakeups.replaced = state.streams.wait(place, waiter, Suspension::next());
                    state.invite_sender(wakeups);
                } else {
                    wakeups.replaced = state.receiving.wait(place, waiter, mode);
                    state.admit_sender(wakeups);
                }
                return Poll::Pending;
            }
            wakeups.replaced = state.leave_receivers(place, mode);
            let value = take(state, store, wakeups);
            Poll::Ready(value.ok_or_else(|| state.closed.clone().expect("it is empty")))
        };
        self.with(poll)
    }

    /// Gives up a place, and passes on the wake-up that it may have had.
    #[inline(never)]
    fn stop_receiving(&self, place: &mut Option<WaitPosition>, mode: ReceiveMode) {
        if place.is_some() {
            self.with(|state, _, wakeups| {
                wakeups.replaced = state.leave_receivers(place, mode);
                if wakeups.replaced.is_none() {
                    state.wake_receiver(wakeups);
                }
            });
        }
    }

    /// Completes the send of the first sender at a rendezvous that is not about to be stopped.
    fn take_offer(
        &self,
        state: &mut ChannelState,
        store: &mut Store<T>,
        wakeups: &mut Wakeups,
    ) -> Option<T> {
        store.offers.as_ref()?;
        let claim = |waiter: &Waiter| match *waiter {
            Waiter::Process(key) => self.tree.complete_wait(key),
            Waiter::Waker(_) => true,
        };
        loop {
            let (sender, offer) = state.sending.pop()?;
            if claim(&sender) {
                wakeups.next = Some(sender);
                return store.remove_offer(offer?);
            }
            // It is passed over only once. Off the list it counts as admitted, until it gives up.
            state.granted += 1;
        }
    }
}

impl<T> Stream for Receiver<T> {
    type Item = T;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<T>> {
        let Self { channel, place } = self.get_mut();
        budgeted(context, || {
            channel.poll_recv(place, ReceiveMode::Stream, context)
        })
        .map(Result::ok)
    }
}

impl<T> Clone for Receiver<T> {
    fn clone(&self) -> Self {
        self.channel.with(|state, _, _| state.receivers += 1);
        Self::new(self.channel.clone())
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        self.channel
            .stop_receiving(&mut self.place, ReceiveMode::Stream);
        let last = self.channel.with(|state, _, _| {
            state.receivers -= 1;
            state.receivers == 0
        });
        if last {
            self.close();
            // A value may hold something that is waited for, such as the `Settle` of a reply.
            drop(self.channel.with(|state, store, _| {
                state.len = 0;
                mem::take(&mut store.buffer)
            }));
        }
    }
}

impl<T> fmt::Debug for Receiver<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Receiver")
            .field("len", &self.len())
            .field("is_closed", &self.is_closed())
            .finish()
    }
}

/// The future of [`Receiver::recv`].
#[must_use = "nothing is received unless this is awaited"]
pub struct Receiving<'a, T> {
    channel: &'a Channel<T>,
    place: Option<WaitPosition>,
}

impl<T> Future for Receiving<'_, T> {
    type Output = Result<T, RecvError>;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { channel, place } = self.get_mut();
        budgeted(
            context,
            #[inline(always)]
            || match channel.poll_alone(place, context) {
                Some(poll) => poll.map(Ok),
                None => channel.poll_recv(place, ReceiveMode::Once, context),
            },
        )
    }
}

impl<T> Drop for Receiving<'_, T> {
    #[inline]
    fn drop(&mut self) {
        if self.place.is_some() {
            self.channel
                .stop_receiving(&mut self.place, ReceiveMode::Once);
        }
    }
}

impl<T> fmt::Debug for Receiving<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Receiving").finish_non_exhaustive()
    }
}
