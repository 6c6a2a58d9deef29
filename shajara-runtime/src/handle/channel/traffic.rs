//! All of a channel but its values: who waits, who is next, and whether it is closed.

use std::task::{Wake, Waker};

use super::RecvError;
use crate::handle::owner::{Membership, Revoke};
use crate::handle::wait_list::WaitList;
use crate::schedule::{Inbox, Message, Waiter};
use crate::sync::{Arc, Mutex};

slotmap::new_key_type! {
    pub(super) struct Offer;
}

pub(super) struct Traffic {
    pub(super) capacity: usize,
    /// The length of the buffer.
    pub(super) len: usize,
    /// Room that is promised to senders that have been woken, so that none can jump the queue.
    pub(super) granted: usize,
    pub(super) closed: Option<RecvError>,
    pub(super) sending: WaitList<Option<Offer>>,
    pub(super) receiving: WaitList<How>,
    /// How many of each end there are.
    pub(super) senders: usize,
    pub(super) receivers: usize,
    membership: Membership,
}

/// How a receiver waits.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum How {
    /// By `recv`, whose future passes its wake-up on when it is dropped.
    #[default]
    Once,
    /// As a `Stream`, which is not told when its caller stops waiting.
    Stream,
}

/// What an operation leaves to do once the lock has been let go.
#[derive(Default)]
pub(super) struct Wakeups {
    pub(super) next: Option<Waiter>,
    /// Is only dropped.
    pub(super) spent: Option<Waiter>,
    /// Whether to come back and see that a stream has taken the value that it was woken for.
    follow_up: bool,
}

impl Traffic {
    pub(super) fn new(capacity: usize, membership: Membership) -> Self {
        Self {
            capacity,
            len: 0,
            granted: 0,
            closed: None,
            sending: WaitList::default(),
            receiving: WaitList::default(),
            senders: 1,
            receivers: 1,
            membership,
        }
    }

    pub(super) fn home(&self) -> Arc<Inbox> {
        self.membership.owner.home.clone()
    }

    #[inline(always)]
    pub(super) fn room(&self) -> usize {
        match self.capacity {
            0 => self.receiving.len(),
            capacity => capacity - self.len,
        }
    }

    /// Wakes the next sender, if there is room for it.
    pub(super) fn admit_sender(&mut self, wakeups: &mut Wakeups) {
        if self.room() > self.granted
            && let Some((sender, _)) = self.sending.pop()
        {
            self.granted += 1;
            wakeups.next = Some(sender);
        }
    }

    /// Wakes the next receiver, if there is a value for it.
    pub(super) fn call_receiver(&mut self, wakeups: &mut Wakeups) {
        if self.len > 0
            && let Some((receiver, how)) = self.receiving.pop()
        {
            wakeups.next = Some(receiver);
            wakeups.follow_up = how == How::Stream && !self.receiving.is_empty();
        }
    }
}

impl Wakeups {
    pub(super) fn deliver(self, traffic: &Arc<Mutex<Traffic>>, home: &Arc<Inbox>) {
        if let Some(next) = self.next {
            next.wake(home);
            if self.follow_up {
                home.post(Message::Later(Waker::from(traffic.clone())));
            }
        }
    }
}

/// The follow-up. Waking every stream for every value would do too, at a cost in their number.
impl Wake for Mutex<Traffic> {
    fn wake(self: Arc<Self>) {
        let (mut wakeups, mut traffic) = (Wakeups::default(), self.lock());
        traffic.call_receiver(&mut wakeups);
        let home = traffic.home();
        drop(traffic);
        wakeups.deliver(&self, &home);
    }
}

/// `owner` is the name of the scope, if that has ended.
pub(super) fn close(traffic: &Mutex<Traffic>, owner: Option<Arc<String>>) {
    let mut traffic = traffic.lock();
    if owner.is_some() || traffic.closed.is_none() {
        traffic.closed = Some(RecvError { owner });
    }
    let (senders, receivers) = (traffic.sending.pop_all(), traffic.receiving.pop_all());
    traffic.granted += senders.len();
    let home = traffic.home();
    drop(traffic);
    senders
        .into_iter()
        .chain(receivers)
        .for_each(|waiter| waiter.wake(&home));
}

impl Revoke for Mutex<Traffic> {
    fn revoke(&self) {
        let owner = Arc::new(self.lock().membership.owner.label.name().into_owned());
        close(self, Some(owner));
    }
}
