//! `channel!`: a queue between any number of senders and receivers (rule 20).
//!
//! A value moves only in the poll that completes its own operation: a sender puts it in the buffer,
//! and a receiver takes it out. A wake-up carries no value, so a cancelled operation has had no
//! effect, and only has to pass its wake-up to the next waiter.
//!
//! A rendezvous channel (capacity 0) is a buffer with one slot for each waiting receiver. A sender
//! that waits there leaves its value in the channel as an *offer*. `try_recv` can take the offer,
//! which is the only case where a send completes outside its own poll.
//!
//! `send` and `recv` each have a fast path, for when at most one process waits on the channel.

mod errors;
mod receiver;
mod sender;
mod state;

pub use self::errors::{RecvError, SendError, TryRecvError, TrySendError};
pub use self::receiver::{Receiver, Receiving};
pub use self::sender::{Sender, Sending};
use self::state::{ChannelState, Offer, Wakeups, close_channel};

use std::collections::VecDeque;

use crate::base::arena::Arena;
use crate::base::sync::{Arc, Mutex};
use crate::kernel::{Cx, Owner, Paired, TreeHandle};

/// Implements `channel!(capacity)`, and the unbounded `channel!()`.
pub fn channel<T>(_: Cx<'_>, capacity: Option<usize>) -> (Sender<T>, Receiver<T>) {
    let capacity = capacity.unwrap_or(usize::MAX);
    let state = Owner::adopt(|owner_entry| Mutex::new(ChannelState::new(capacity, owner_entry)));
    handles(state)
}

/// Makes a channel that no scope owns.
pub(super) fn unowned_channel<T>(capacity: usize) -> (Sender<T>, Receiver<T>) {
    let state = ChannelState::new(capacity, Owner::none());
    handles(Arc::new(Mutex::new(state)))
}

fn handles<T>(state: Arc<Mutex<ChannelState>>) -> (Sender<T>, Receiver<T>) {
    let tree = state.lock().tree();
    let store = Store {
        buffer: VecDeque::new(),
        offers: None,
    };
    let channel = Arc::new(Channel {
        state: Paired::new(state, store),
        tree,
    });
    (Sender(channel.clone()), Receiver::new(channel))
}

struct Channel<T> {
    state: Paired<ChannelState, Store<T>>,
    tree: Arc<TreeHandle>,
}

/// The channel's values. They are kept apart from [`ChannelState`], which the owning scope reaches
/// without knowing `T`.
struct Store<T> {
    buffer: VecDeque<T>,
    /// The values of senders that wait at a rendezvous, where `try_recv` can reach them.
    offers: Option<Arena<Offer, T>>,
}

impl<T> Store<T> {
    /// The capacity up to which a buffer is never shrunk: about 64 KiB of values.
    const KEPT_CAPACITY: usize = match size_of::<T>() {
        0 => usize::MAX,
        size => 4 + (64 << 10) / size,
    };

    /// Takes the next value, and shrinks a large buffer that has mostly drained.
    #[inline(always)]
    fn pop(&mut self) -> Option<T> {
        let room = self.buffer.capacity();
        if room > Self::KEPT_CAPACITY && self.buffer.len() < room / 8 {
            self.buffer.shrink_to(room / 4);
        }
        self.buffer.pop_front()
    }

    fn remove_offer(&mut self, offer: Offer) -> Option<T> {
        let offers = self.offers.as_mut()?;
        offers.trim();
        offers.remove(offer)
    }
}

impl<T> Channel<T> {
    /// Runs `change` under the lock, then unlocks and delivers the wake-ups that it chose.
    fn with<R>(
        &self,
        change: impl FnOnce(&mut ChannelState, &mut Store<T>, &mut Wakeups) -> R,
    ) -> R {
        let mut wakeups = Wakeups::default();
        let result = self.state.with(|state, store| {
            let result = change(state, store, &mut wakeups);
            if !state.streams.is_empty() {
                state.wake_stream(&mut wakeups);
            }
            result
        });
        wakeups.deliver(self.state.shared(), &self.tree);
        result
    }

    fn close(&self) {
        close_channel(self.state.shared(), RecvError::CLOSED);
    }

    fn is_closed(&self) -> bool {
        self.state.shared().lock().closed.is_some()
    }
}
