//! `channel!`: a queue between any number of senders and receivers (rule 20).
//!
//! A value moves only in the poll that completes its own operation: a sender puts it in the buffer,
//! and a receiver takes it out. Waking hands over no value, so an operation that is cancelled has
//! done nothing, and need only pass its wake-up on. A rendezvous is a buffer with room for as many
//! values as there are receivers waiting. The one exception is `try_recv` at a rendezvous, which
//! completes a waiting send by taking its offer.
//!
//! `send` and `recv` first try a short way, for when at most one process waits on the channel.

mod errors;
mod receiver;
mod sender;
mod traffic;

use std::collections::VecDeque;

pub use errors::{RecvError, SendError, TryRecvError, TrySendError};
pub use receiver::{Receiver, Receiving};
pub use sender::{Sender, Sending};
use slotmap::SlotMap;
use traffic::{Offer, Traffic, Wakeups};

use super::owner::Owner;
use crate::raw::{Cx, Paired};
use crate::schedule::Inbox;
use crate::sync::{Arc, Mutex};

/// `channel!(capacity)`, or `channel!()`.
pub fn channel<T>(_: Cx<'_>, capacity: Option<usize>) -> (Sender<T>, Receiver<T>) {
    let capacity = capacity.unwrap_or(usize::MAX);
    let traffic = Owner::adopt(|membership| Mutex::new(Traffic::new(capacity, membership)));
    let home = traffic.lock().home();
    let store = Store {
        buffer: VecDeque::new(),
        offers: None,
    };
    let channel = Arc::new(Channel {
        state: Paired::new(traffic, store),
        home,
    });
    (Sender(channel.clone()), Receiver::new(channel))
}

struct Channel<T> {
    state: Paired<Traffic, Store<T>>,
    home: Arc<Inbox>,
}

struct Store<T> {
    buffer: VecDeque<T>,
    /// The values of senders that wait at a rendezvous, where `try_recv` can reach them.
    offers: Option<SlotMap<Offer, T>>,
}

impl<T> Channel<T> {
    /// Changes the channel under its lock, and then wakes whoever the change picked.
    fn with<R>(&self, change: impl FnOnce(&mut Traffic, &mut Store<T>, &mut Wakeups) -> R) -> R {
        let mut wakeups = Wakeups::default();
        let result = self
            .state
            .with(|traffic, store| change(traffic, store, &mut wakeups));
        wakeups.deliver(self.state.shared(), &self.home);
        result
    }

    fn close(&self) {
        traffic::close(self.state.shared(), None);
    }

    fn is_closed(&self) -> bool {
        self.state.shared().lock().closed.is_some()
    }

    fn len(&self) -> usize {
        self.state.shared().lock().len
    }
}
