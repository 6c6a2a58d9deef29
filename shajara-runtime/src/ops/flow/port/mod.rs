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

mod control;
mod offer;

use std::collections::VecDeque;
use std::task::{Context, Poll};

use crate::base::sync::Arc;
use crate::kernel::flows::{Handoff, ParkedEmitter};
use crate::kernel::{Paired, WaitList, Waiter};

pub(crate) use self::control::PortControl;
pub(super) use self::offer::Offer;

/// What a flow's emitters share with its consumer.
pub struct Port<T> {
    slot: Paired<PortState, PortItems<T>>,
    control: Arc<PortControl>,
    handoff: Handoff<T>,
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
