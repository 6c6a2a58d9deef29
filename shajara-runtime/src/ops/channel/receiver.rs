//! The receiving end of a channel.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::{fmt, mem};

use futures_lite::Stream;

use super::errors::{RecvError, TryRecvError};
use super::state::{ChannelState, ReceiveMode, Wakeups};
use super::{Channel, Store};
use crate::base::sync::Arc;
use crate::kernel::{Suspension, WaitPosition, Waiter, budgeted};
use crate::ops::block_on::{block_unless_canceled, is_thread_canceled};

/// Receives values from a channel that `channel!` made. Each value goes to one receiver.
///
/// As a `Stream`, a receiver ends when the channel is closed and empty. Dropping every receiver
/// closes the channel, and drops the buffered values.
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
    /// The receiver's position in the wait list, while it waits as a `Stream`.
    position: Option<WaitPosition>,
}

impl<T> Receiver<T> {
    pub(super) fn new(channel: Arc<Channel<T>>) -> Self {
        Self {
            channel,
            position: None,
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
            position: None,
        }
    }

    /// Takes a value if there is one now.
    ///
    /// On a rendezvous channel, this takes the value of a waiting sender, which completes that
    /// send.
    ///
    /// # Errors
    ///
    /// If the channel is empty. The error says whether it is also closed.
    pub fn try_recv(&self) -> Result<T, TryRecvError> {
        self.channel.with(|state, store, wakeups| {
            let value = take(state, store, wakeups);
            let value = value.or_else(|| self.channel.take_offer(state, store, wakeups));
            value.ok_or_else(|| match &state.closed {
                Some(reason) => TryRecvError::Closed(reason.clone()),
                None => TryRecvError::Empty,
            })
        })
    }

    /// Like [`recv`](Self::recv), but blocks the thread. Use it on a plain thread or in
    /// `blocking!`.
    ///
    /// # Errors
    ///
    /// As `recv`, or if the `blocking!` closure that calls this is cancelled.
    ///
    /// # Panics
    ///
    /// In a routine, where it would block the whole tree.
    #[cfg(not(target_os = "unknown"))]
    #[track_caller]
    pub fn recv_blocking(&self) -> Result<T, RecvError> {
        match block_unless_canceled("recv_blocking", || self.len(), self.recv()) {
            Some(Ok(value)) => Ok(value),
            Some(Err(closed)) if !is_thread_canceled() => Err(closed),
            _ => Err(RecvError::canceled()),
        }
    }

    /// Closes the channel for every sender. Buffered values can still be received.
    pub fn close(&self) {
        self.channel.close();
    }

    /// Whether the channel is closed, or its scope has ended. It may still hold values.
    pub fn is_closed(&self) -> bool {
        self.channel.is_closed()
    }

    /// How many values the channel holds.
    pub fn len(&self) -> usize {
        self.channel.state.shared().lock().len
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
    /// The fast path: receives, or waits as the only waiter. Returns `None` if the slow path is
    /// needed: the channel has other waiters, or it is empty and either closed or polled with a
    /// foreign waker.
    #[inline(always)]
    fn poll_fast(
        &self,
        position: &mut Option<WaitPosition>,
        context: &Context<'_>,
    ) -> Option<Poll<T>> {
        self.state.with(
            #[inline(always)]
            |state, store| {
                if !state.sending.is_empty() || !state.receiving.is_empty() {
                    return None;
                }
                if let Some(value) = store.pop() {
                    (state.len, *position) = (state.len - 1, None);
                    return Some(Poll::Ready(value));
                }
                let process = self
                    .tree
                    .process_of(context)
                    .filter(|_| state.closed.is_none())?;
                *position = Some(state.receiving.wait_alone(process));
                Some(Poll::Pending)
            },
        )
    }

    #[inline(never)]
    fn poll_slow(
        &self,
        position: &mut Option<WaitPosition>,
        mode: ReceiveMode,
        context: &Context<'_>,
    ) -> Poll<Result<T, RecvError>> {
        let poll = |state: &mut ChannelState, store: &mut Store<T>, wakeups: &mut Wakeups| {
            let is_rendezvous_stream = mode == ReceiveMode::Stream && state.capacity == 0;
            // A value that has woken another receiver is that one's, even if this is polled first.
            let is_behind = !is_rendezvous_stream
                && position.is_some()
                && !state.receiving.has_woken(*position);
            if (state.len == 0 || is_behind) && state.closed.is_none() {
                let waiter = Waiter::new(context, &self.tree);
                if is_rendezvous_stream {
                    wakeups.replaced = state.streams.wait(position, waiter, Suspension::next());
                    state.invite_sender(wakeups);
                } else {
                    wakeups.replaced = state.receiving.wait(position, waiter, mode);
                    state.admit_sender(wakeups);
                }
                return Poll::Pending;
            }
            wakeups.replaced = state.leave_receivers(position, mode);
            let value = take(state, store, wakeups);
            Poll::Ready(value.ok_or_else(|| {
                state
                    .closed
                    .clone()
                    .expect("an empty channel is ready only when closed")
            }))
        };
        self.with(poll)
    }

    /// Removes a receiver from its wait list. If it was already woken, wakes the next one instead.
    #[inline(never)]
    fn stop_receiving(&self, position: &mut Option<WaitPosition>, mode: ReceiveMode) {
        if position.is_some() {
            self.with(|state, _, wakeups| {
                wakeups.replaced = state.leave_receivers(position, mode);
                if wakeups.replaced.is_none() {
                    state.wake_receiver(wakeups);
                }
            });
        }
    }

    /// Takes the offer of the first waiting sender that is not about to be cancelled, which
    /// completes that send.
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
            // The cancelled sender stays off the list, so it is skipped only once. A sender that is
            // off the list holds a grant, which it releases when it stops.
            state.granted += 1;
        }
    }
}

impl<T> Stream for Receiver<T> {
    type Item = T;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<T>> {
        let Self { channel, position } = self.get_mut();
        budgeted(context, || {
            channel.poll_slow(position, ReceiveMode::Stream, context)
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
            .stop_receiving(&mut self.position, ReceiveMode::Stream);
        let last = self.channel.with(|state, _, _| {
            state.receivers -= 1;
            state.receivers == 0
        });
        if last {
            self.close();
            // Drop the values now: one may hold something that is awaited, such as the `Settle` of
            // a reply.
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
    position: Option<WaitPosition>,
}

impl<T> Future for Receiving<'_, T> {
    type Output = Result<T, RecvError>;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { channel, position } = self.get_mut();
        budgeted(
            context,
            #[inline(always)]
            || match channel.poll_fast(position, context) {
                Some(poll) => poll.map(Ok),
                None => channel.poll_slow(position, ReceiveMode::Once, context),
            },
        )
    }
}

impl<T> Drop for Receiving<'_, T> {
    #[inline]
    fn drop(&mut self) {
        if self.position.is_some() {
            self.channel
                .stop_receiving(&mut self.position, ReceiveMode::Once);
        }
    }
}

opaque_debug!(Receiving<'_, T>);
