//! The hand-over of items from a flow to its consumer, and `emit!` (rule 31).
//!
//! The consumer *asks* for an item. An emitter keeps its value until there is an ask, so one that is
//! cancelled first has delivered nothing. It then puts the value in the port's one slot, and waits
//! for the next ask.

use std::pin::Pin;
use std::sync::OnceLock;
use std::task::{Context, Poll, Wake};

use crate::base::sync::{Arc, AtomicU64, Mutex, Ordering::*};
use crate::kernel::{Cx, Paired, TreeHandle, WaitList, WaitPosition, Waiter, budgeted, running};

/// What a flow's emitters share with its consumer.
pub struct Port<T> {
    slot: Paired<PortState, Option<T>>,
    /// How many asks there have been. It changes only under the lock.
    asks: AtomicU64,
    /// The tree that runs the flow. It is set before either side is polled.
    tree: OnceLock<Arc<TreeHandle>>,
}

#[derive(Default)]
struct PortState {
    /// How the flow has stopped, once it has.
    end: Option<Result<(), Unfinished>>,
    /// Whether the latest ask is still without an item.
    asked: bool,
    /// Whether a waiting emitter has been woken for that ask, so that no other may serve it.
    reserved: bool,
    consumer: Option<Waiter>,
    /// The emitter of the latest item, which waits for the next ask.
    previous: Option<Waiter>,
    /// The emitters that still have their values.
    waiting: WaitList,
}

/// The flow has failed, or has been cancelled.
#[derive(Clone, Copy)]
pub(crate) struct Unfinished;

impl<T> Port<T> {
    /// Ties the port to the tree that is about to run its flow.
    pub(crate) fn bind(&self, tree: Arc<TreeHandle>) -> Closer {
        let tree = self.tree.get_or_init(|| tree).clone();
        let state = self.slot.shared().clone();
        Closer { state, tree }
    }

    #[inline]
    fn tree(&self) -> &Arc<TreeHandle> {
        self.tree.get().expect("a flow is bound before it runs")
    }

    /// Takes the next item, or asks for one.
    #[inline]
    pub(crate) fn poll_next(&self, context: &Context<'_>) -> Poll<Result<Option<T>, Unfinished>> {
        let mut waiter = Some(Waiter::new(context, self.tree()));
        let (mut next, mut previous) = (None, None);
        let poll = self.slot.with(|state, slot| {
            if slot.is_some() {
                return Poll::Ready(Ok(slot.take()));
            }
            if let Some(end) = state.end {
                return Poll::Ready(end.map(|()| None));
            }
            std::mem::swap(&mut state.consumer, &mut waiter);
            if !std::mem::replace(&mut state.asked, true) {
                self.asks.store(self.asks.load(Relaxed) + 1, Release);
                (next, previous) = (state.next_emitter(), state.previous.take());
            }
            Poll::Pending
        });
        self.wake(next);
        self.wake(previous);
        poll
    }

    /// Hands `value` over, and waits for the next ask. With `None`, waits for the first ask.
    #[inline]
    pub(super) fn emit(&self, value: Option<T>) -> Emit<'_, T> {
        Emit {
            port: self,
            value,
            position: None,
            ask: 0,
        }
    }

    #[inline(always)]
    fn wake(&self, waiter: Option<Waiter>) {
        if let Some(waiter) = waiter {
            waiter.wake(self.tree());
        }
    }
}

impl PortState {
    #[inline]
    fn next_emitter(&mut self) -> Option<Waiter> {
        self.reserved = !self.waiting.is_empty();
        if !self.reserved {
            return None;
        }
        self.waiting.pop().map(|(waiter, ())| waiter)
    }
}

/// Ends a port without naming its item's type. As a waker, it ends the port as [`Unfinished`].
pub(crate) struct Closer {
    state: Arc<Mutex<PortState>>,
    tree: Arc<TreeHandle>,
}

impl Closer {
    /// Wakes everyone who waits on the port. Only the first end counts.
    pub(super) fn close(&self, end: Result<(), Unfinished>) {
        let mut state = self.state.lock();
        state.end.get_or_insert(end);
        let mut waiters = state.waiting.pop_all();
        waiters.extend(state.previous.take());
        waiters.extend(state.consumer.take());
        drop(state);
        waiters.into_iter().for_each(|it| it.wake(&self.tree));
    }
}

impl Wake for Closer {
    fn wake(self: Arc<Self>) {
        self.close(Err(Unfinished));
    }
}

/// What `emit!` sends through. Each flow has a port of its own.
pub struct Emitter<T>(pub(super) Arc<Port<T>>);

impl<T> Default for Emitter<T> {
    fn default() -> Self {
        Self(Arc::new(Port {
            slot: Paired::new(Arc::default(), None),
            asks: AtomicU64::new(0),
            tree: OnceLock::new(),
        }))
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
    emitter.0.emit(Some(value))
}

/// The future of [`emit`].
pub struct Emit<'a, T> {
    port: &'a Port<T>,
    /// The item, until it is handed over.
    value: Option<T>,
    position: Option<WaitPosition>,
    /// The number of the ask that the item was handed over for.
    ask: u64,
}

impl<T> Unpin for Emit<'_, T> {}

impl<T> Emit<'_, T> {
    #[inline]
    fn is_done(&self) -> bool {
        self.value.is_none() && self.port.asks.load(Acquire) > self.ask
    }
}

impl<T> Future for Emit<'_, T> {
    type Output = ();

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let this = self.get_mut();
        if this.is_done() {
            return Poll::Ready(());
        }
        let (port, mut consumer, mut _replaced) = (this.port, None, None);
        let waiter = Waiter::new(context, port.tree());
        let is_over = port.slot.with(|state, slot| {
            // Once the consumer has gone, cleanup that emits must not wait for it.
            if state.end.is_some() || this.is_done() {
                return true;
            }
            if this.value.is_some() {
                let is_first = !state.reserved || state.waiting.has_woken(this.position);
                if !(state.asked && is_first) {
                    _replaced = state.waiting.wait(&mut this.position, waiter, ());
                    return false;
                }
                (*slot, state.asked, consumer) = (this.value.take(), false, state.consumer.take());
                (this.position, this.ask) = (None, port.asks.load(Relaxed));
            }
            _replaced = state.previous.replace(waiter);
            false
        });
        port.wake(consumer);
        match is_over {
            true if running::is_stopping() => Poll::Pending,
            true => budgeted(context, || Poll::Ready(())),
            false => Poll::Pending,
        }
    }
}

/// An emitter that was woken for an ask, and then cancelled, passes the wake-up on.
impl<T> Drop for Emit<'_, T> {
    #[inline]
    fn drop(&mut self) {
        if self.position.is_some() {
            let mut state = self.port.slot.shared().lock();
            let own = state.waiting.leave(&mut self.position);
            let passes_on = own.is_none() && state.asked;
            let next = passes_on.then(|| state.next_emitter()).flatten();
            drop(state);
            self.port.wake(next);
        }
    }
}
