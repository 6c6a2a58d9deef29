//! The state of a channel, apart from its values: the wait lists, the counts, and whether it is
//! closed.
//!
//! A sender that is taken off its wait list to be woken holds a *grant*: a reserved slot, which the
//! sender gives back when it is next polled or is dropped. Nothing is woken under the lock: an
//! operation collects its wake-ups in [`Wakeups`], and delivers them after unlocking.

use std::task::{Wake, Waker};

use super::errors::RecvError;
use crate::base::label::Label;
use crate::base::sync::{Arc, Mutex};
use crate::kernel::{OwnerEntry, Revoke, Suspension, TreeHandle, WaitList, WaitPosition, Waiter};

slotmap::new_key_type! {
    /// The key of a value that a waiting sender has left in a rendezvous channel.
    pub(super) struct Offer;
}

pub(super) struct ChannelState {
    pub(super) capacity: usize,
    /// The length of the buffer.
    pub(super) len: usize,
    /// The number of slots reserved for woken senders, so that a new sender cannot jump the queue.
    pub(super) granted: usize,
    pub(super) closed: Option<RecvError>,
    pub(super) sending: WaitList<Option<Offer>>,
    pub(super) receiving: WaitList<ReceiveMode>,
    /// In a rendezvous channel, receivers polled as a `Stream` wait here instead of in `receiving`.
    /// A stream's caller can stop waiting without notice, so a stream does not count as a free
    /// slot. Instead a sender wakes a stream, and the stream invites the sender if it is polled
    /// again.
    pub(super) streams: WaitList<Suspension>,
    /// Whether a stream has granted a slot that no receiver in `receiving` backs.
    pub(super) invited: bool,
    /// The numbers of live `Sender` and `Receiver` handles.
    pub(super) senders: usize,
    pub(super) receivers: usize,
    owner_entry: OwnerEntry,
}

/// How a receiver waits.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum ReceiveMode {
    /// Through `recv`, whose future passes its wake-up to the next receiver when it is dropped.
    #[default]
    Once,
    /// As a `Stream`, which is not told when its caller stops waiting.
    Stream,
}

/// What an operation must wake or drop after it has released the lock.
#[derive(Default)]
pub(super) struct Wakeups {
    pub(super) next: Option<Waiter>,
    /// A waiter that was replaced or removed. It is dropped without being woken.
    pub(super) replaced: Option<Waiter>,
    /// Whether `next` is a stream with other receivers behind it. The stream may never be polled
    /// again, so a later check wakes the next receiver if the value is still there.
    follow_up: bool,
}

impl ChannelState {
    pub(super) fn new(capacity: usize, owner_entry: OwnerEntry) -> Self {
        Self {
            capacity,
            len: 0,
            granted: 0,
            closed: None,
            sending: WaitList::default(),
            receiving: WaitList::default(),
            streams: WaitList::default(),
            invited: false,
            senders: 1,
            receivers: 1,
            owner_entry,
        }
    }

    pub(super) fn tree(&self) -> Arc<TreeHandle> {
        self.owner_entry.owner.tree.clone()
    }

    /// Returns the number of free slots, including the granted ones.
    #[inline(always)]
    pub(super) fn room(&self) -> usize {
        match self.capacity {
            0 => self.receiving.len(),
            capacity => capacity - self.len,
        }
    }

    /// Grants a slot to the next sender and picks it to be woken, if a slot is free.
    pub(super) fn admit_sender(&mut self, wakeups: &mut Wakeups) {
        if self.room() > self.granted
            && let Some((sender, _)) = self.sending.pop()
        {
            self.granted += 1;
            wakeups.next = Some(sender);
        }
    }

    /// Picks the next receiver to be woken, if there is a value for it.
    pub(super) fn wake_receiver(&mut self, wakeups: &mut Wakeups) {
        if self.len > 0
            && let Some((receiver, mode)) = self.receiving.pop()
        {
            wakeups.next = Some(receiver);
            wakeups.follow_up = mode == ReceiveMode::Stream && !self.receiving.is_empty();
        }
    }

    /// Removes a receiver from its wait list. Returns its waiter, unless it was already woken.
    pub(super) fn leave_receivers(
        &mut self,
        position: &mut Option<WaitPosition>,
        mode: ReceiveMode,
    ) -> Option<Waiter> {
        match (mode, self.capacity) {
            (ReceiveMode::Stream, 0) => self.streams.leave(position),
            _ => self.receiving.leave(position),
        }
    }

    /// Grants a slot to the first waiting sender, on behalf of a stream that has just been polled.
    pub(super) fn invite_sender(&mut self, wakeups: &mut Wakeups) {
        if !self.invited
            && let Some((sender, _)) = self.sending.pop()
        {
            (self.invited, self.granted) = (true, self.granted + 1);
            wakeups.next = Some(sender);
        }
    }

    /// Picks the next of `streams` to be woken, if there is a value or a sender for it.
    pub(super) fn wake_stream(&mut self, wakeups: &mut Wakeups) {
        if wakeups.next.is_none()
            && (self.len > 0 || !(self.invited || self.sending.is_empty()))
            && let Some((stream, _)) = self.streams.pop()
        {
            wakeups.next = Some(stream);
            wakeups.follow_up = !self.streams.is_empty();
        }
    }
}

impl Wakeups {
    pub(super) fn deliver(self, state: &Arc<Mutex<ChannelState>>, tree: &Arc<TreeHandle>) {
        if let Some(next) = self.next {
            next.wake(tree);
            if self.follow_up {
                FollowUp(state.clone()).schedule(tree);
            }
        }
    }
}

/// The later check that [`Wakeups::follow_up`] asks for. Waking every stream for every value would
/// also be correct, but would take time linear in the number of streams.
struct FollowUp(Arc<Mutex<ChannelState>>);

impl FollowUp {
    fn schedule(self, tree: &Arc<TreeHandle>) {
        if !tree.is_closed() {
            return tree.wake_later(Waker::from(Arc::new(self)));
        }
        // With no tree to check later, every stream that waits now is woken.
        let state = self.0.lock();
        let waiting = state.receiving.len() + state.streams.len();
        drop(state);
        for next in (0..waiting).map_while(|_| self.choose().next) {
            next.wake(tree);
        }
    }

    fn choose(&self) -> Wakeups {
        let (mut wakeups, mut state) = (Wakeups::default(), self.0.lock());
        state.wake_receiver(&mut wakeups);
        state.wake_stream(&mut wakeups);
        wakeups
    }
}

impl Wake for FollowUp {
    fn wake(self: Arc<Self>) {
        let tree = self.0.lock().tree();
        self.choose().deliver(&self.0, &tree);
    }
}

/// Closes the channel and wakes every waiter. Only a revocation replaces an earlier reason.
pub(super) fn close_channel(state: &Mutex<ChannelState>, reason: RecvError) {
    let mut state = state.lock();
    if reason.is_revoked() || state.closed.is_none() {
        state.closed = Some(reason);
    }
    let (senders, mut receivers) = (state.sending.pop_all(), state.receiving.pop_all());
    receivers.extend(state.streams.pop_all());
    state.granted += senders.len();
    let tree = state.tree();
    drop(state);
    for waiter in senders.into_iter().chain(receivers) {
        waiter.wake(&tree);
    }
}

impl Revoke for Mutex<ChannelState> {
    fn revoke(&self, owner: &Label) {
        close_channel(self, RecvError::revoked(owner.name().into_owned()));
    }
}
