//! The hand-over of items from a flow to its consumer (rule 31).
//!
//! The consumer *asks* for an item. An emitter keeps its value until there is an ask, so one that is
//! cancelled first has delivered nothing. It then puts the value in the port's one slot, and waits
//! for the next ask.
//!
//! Usually there is one emitter, in the consumer's tree. The consumer then polls it in place, and the item
//! passes up the stack with no lock. If the emitter waits for anything else first, the ask is made as above.
//! A thin flow takes no lock even then. Whoever else uses its port has it promoted.
//!
//! A combinator that has stopped asks no more, but still starts the items that the flow has produced.
//! The port keeps those *leftovers* for it.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::OnceLock;
use std::task::{Context, Poll, Wake, Waker};

use crate::base::sync::{Arc, Mutex};
use crate::error::call_out;
use crate::kernel::flows::{self, Handoff, ParkedEmitter, ThinPort};
use crate::kernel::{Paired, TreeHandle, WaitList, WaitPosition, Waiter, budgeted, running};

/// What a flow's emitters share with its consumer.
pub struct Port<T> {
    slot: Paired<PortState, PortItems<T>>,
    control: Arc<PortControl>,
    handoff: Handoff<T>,
}

/// The part of a port that does not name its item's type. As a waker, it ends the port as [`Unfinished`].
#[derive(Default)]
pub(crate) struct PortControl {
    state: Arc<Mutex<PortState>>,
    /// Is set only while the port holds nothing but that emitter, as `previous`. A poll in place that
    /// gives an item leaves it so.
    parked: ParkedEmitter,
    /// The tree that runs the flow. The source daemon sets this, or if that starts thin, the first emitter to
    /// wait here.
    tree: OnceLock<Arc<TreeHandle>>,
}

struct PortItems<T> {
    /// The item for the latest ask, until the consumer takes it.
    next: Option<T>,
    leftovers: VecDeque<T>,
}

#[derive(Default)]
struct PortState {
    /// How the flow has stopped, once it has.
    end: Option<Result<(), Unfinished>>,
    /// Whether the latest ask is still without an item.
    asked: bool,
    /// Whether a waiting emitter has been woken for that ask, so that no other may serve it.
    reserved: bool,
    /// Whether the flow works on later items even while it waits for an ask, as `map!` does.
    reads_ahead: bool,
    /// Whether the consumer is a combinator that will start leftovers.
    keeps_leftovers: bool,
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
    pub(super) fn new() -> Self {
        let (next, leftovers) = (None, VecDeque::new());
        let control = Arc::<PortControl>::default();
        Self {
            slot: Paired::new(control.state.clone(), PortItems { next, leftovers }),
            control,
            handoff: Handoff::new(),
        }
    }

    /// Says that the flow never counts as parked.
    pub(super) fn read_ahead(&self) {
        self.slot.shared().lock().reads_ahead = true;
    }

    pub(super) fn control(&self) -> &Arc<PortControl> {
        &self.control
    }

    #[inline(always)]
    fn parked(&self) -> &ParkedEmitter {
        &self.control.parked
    }

    /// Takes the next item, or asks for one.
    #[inline]
    pub(crate) fn poll_next(
        &self,
        context: &mut Context<'_>,
    ) -> Poll<Result<Option<T>, Unfinished>> {
        let mut is_thin = false;
        let poll = || {
            if self.parked().is_thin() {
                let port = Arc::as_ptr(&self.control).addr();
                is_thin = self.parked().try_poll_thin(port, context);
            } else if let Some(tree) = self.control.tree.get() {
                self.parked().try_poll(tree, context);
            }
        };
        match self.handoff.receive(poll) {
            Some(item) => Poll::Ready(Ok(Some(item))),
            None if is_thin => Poll::Pending,
            None => self.poll_locked(context),
        }
    }

    #[inline(never)]
    fn poll_locked(&self, context: &Context<'_>) -> Poll<Result<Option<T>, Unfinished>> {
        let mut waiter = Some(self.control.waiter(context));
        let (mut next, mut previous) = (None, None);
        // An emitter that has just been polled in place knows of this ask, and has gone on.
        let is_known = self.parked().is_asked();
        let poll = self.slot.with(|state, items| {
            self.parked().end_ask();
            if items.next.is_some() {
                self.parked().set(state.only_emitter());
                return Poll::Ready(Ok(items.next.take()));
            }
            if let Some(end) = state.end {
                return Poll::Ready(end.map(|()| None));
            }
            self.parked().set(None);
            std::mem::swap(&mut state.consumer, &mut waiter);
            if !std::mem::replace(&mut state.asked, true) {
                (next, previous) = (state.next_emitter(), state.previous.take());
                if !is_known {
                    self.parked().count_ask();
                }
            }
            Poll::Pending
        });
        let previous = previous.filter(|_| !is_known);
        self.control.wake_waiter(next);
        self.control.wake_waiter(previous);
        poll
    }

    /// Ties the port to the tree of the running source daemon, and waits for the first ask.
    pub(super) fn first_ask(&self) -> Offer<'_, T> {
        if !self.parked().is_thin() {
            self.control.tree();
        }
        self.offer(None)
    }

    /// Hands `value` over, and waits for the next ask.
    #[inline]
    pub(super) fn offer(&self, value: Option<T>) -> Offer<'_, T> {
        Offer {
            port: self,
            value,
            position: None,
            ask: 0,
            is_over: false,
        }
    }
}

/// Leftovers.
impl<T> Port<T> {
    pub(super) fn keep_leftovers(&self) {
        self.slot.shared().lock().keeps_leftovers = true;
    }

    /// Keeps an item that will not be asked for. Gives it back if the consumer takes no leftovers.
    pub(super) fn leave(&self, item: T) -> Option<T> {
        let (refused, consumer) = self.slot.with(|state, items| {
            if !state.keeps_leftovers {
                return (Some(item), None);
            }
            items.leftovers.push_back(item);
            (None, state.consumer.take())
        });
        self.control.wake_waiter(consumer);
        refused
    }

    /// Takes an item without asking for one.
    pub(super) fn take_leftover(&self) -> Option<T> {
        (self.slot).with(|_, items| items.next.take().or_else(|| items.leftovers.pop_front()))
    }

    /// Returns whether there is an item to take. The consumer is woken when another is left, and
    /// when an emitter stops waiting.
    pub(super) fn watch_leftovers(&self, context: &Context<'_>) -> bool {
        let mut waiter = Some(self.control.waiter(context));
        self.slot.with(|state, items| {
            std::mem::swap(&mut state.consumer, &mut waiter);
            items.next.is_some() || !items.leftovers.is_empty()
        })
    }

    /// Keeps no more leftovers, and returns the items that have not been taken.
    pub(super) fn refuse_leftovers(&self) -> impl Iterator<Item = T> {
        self.slot.with(|state, items| {
            state.keeps_leftovers = false;
            let leftovers = std::mem::take(&mut items.leftovers);
            items.next.take().into_iter().chain(leftovers)
        })
    }
}

impl PortState {
    /// The emitter of the latest item, unless the flow has ended or another emitter waits.
    #[inline]
    fn only_emitter(&self) -> Option<&Waiter> {
        let is_alone = self.end.is_none() && self.waiting.is_empty();
        self.previous.as_ref().filter(|_| is_alone)
    }

    #[inline]
    fn next_emitter(&mut self) -> Option<Waiter> {
        self.reserved = !self.waiting.is_empty();
        if !self.reserved {
            return None;
        }
        self.waiting.pop().map(|(waiter, ())| waiter)
    }
}

impl PortControl {
    /// Only the flow's own processes may call this.
    #[inline]
    fn tree(&self) -> &Arc<TreeHandle> {
        self.tree.get_or_init(running::tree)
    }

    #[inline(always)]
    fn waiter(&self, context: &Context<'_>) -> Waiter {
        match self.tree.get() {
            Some(tree) => Waiter::new(context, tree),
            None => Waiter::outside(context),
        }
    }

    #[inline(always)]
    fn wake_waiter(&self, waiter: Option<Waiter>) {
        match (waiter, self.tree.get()) {
            (Some(waiter), Some(tree)) => waiter.wake(tree),
            (Some(Waiter::Waker(waker)), None) => call_out(|| waker.wake()),
            (Some(Waiter::Process(_)), None) => unreachable!("a process waits in a tree"),
            (None, _) => {}
        }
    }

    pub(super) fn is_open(&self) -> bool {
        self.state.lock().end.is_none()
    }

    /// Whether the flow waits in `emit!` for an ask, and so is not working on an item.
    pub(super) fn is_parked(&self) -> bool {
        let state = self.state.lock();
        let has_emitter = state.previous.is_some() || !state.waiting.is_empty();
        let is_asked = state.asked || self.parked.is_asked();
        has_emitter && !is_asked && !state.reads_ahead
    }

    /// Wakes everyone who waits on the port. Only the first end counts.
    pub(super) fn close(&self, end: Result<(), Unfinished>) {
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

/// The future of [`Port::offer`].
pub(super) struct Offer<'a, T> {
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
    pub(super) fn is_delivered(&self) -> bool {
        self.value.is_none()
    }

    /// Whether the flow is thin, and so has not been cancelled.
    #[inline]
    pub(super) fn is_thin(&self) -> bool {
        self.port.parked().is_thin()
    }

    /// Whether the consumer may still ask for items.
    pub(super) fn is_open(&self) -> bool {
        self.port.slot.shared().lock().end.is_none()
    }

    /// Takes the item back, unless it has been delivered.
    pub(super) fn withdraw(mut self) -> Option<T> {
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
    pub(super) fn poll_in_place(&mut self) -> Option<Poll<()>> {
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
