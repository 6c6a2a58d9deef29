//! All of a channel but its values: who waits, who is next, and whether it is closed.

use std::task::{Wake, Waker};

use super::errors::RecvError;
use crate::base::sync::{Arc, Mutex};
use crate::kernel::{OwnerEntry, Revoke, Suspension, TreeHandle, WaitList, WaitPosition, Waiter};

slotmap::new_key_type! {
    pub(super) struct Offer;
}

pub(super) struct ChannelState {
    pub(super) capacity: usize,
    /// The length of the buffer.
    pub(super) len: usize,
    /// Room that is promised to senders that have been woken, so that none can jump the queue.
    pub(super) granted: usize,
    pub(super) closed: Option<RecvError>,
    pub(super) sending: WaitList<Option<Offer>>,
    pub(super) receiving: WaitList<ReceiveMode>,
    /// At a rendezvous, streams wait here instead. One may have stopped waiting without a word, so
    /// none counts as room. A sender wakes one, and that one invites the sender if it is polled.
    pub(super) streams: WaitList<Suspension>,
    /// Whether a stream has granted room that no receiver in `receiving` stands for.
    pub(super) invited: bool,
    /// How many of each end there are.
    pub(super) senders: usize,
    pub(super) receivers: usize,
    owner_entry: OwnerEntry,
}

/// How a receiver waits.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum ReceiveMode {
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
    pub(super) replaced: Option<Waiter>,
    /// Whether to come back and see that a stream has taken the value that it was woken for.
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
    pub(super) fn wake_receiver(&mut self, wakeups: &mut Wakeups) {
        if self.len > 0
            && let Some((receiver, mode)) = self.receiving.pop()
        {
            wakeups.next = Some(receiver);
            wakeups.follow_up = mode == ReceiveMode::Stream && !self.receiving.is_empty();
        }
    }

    /// Takes a receiver off its list, and gives its waiter if that had not been woken.
    pub(super) fn leave_receivers(
        &mut self,
        place: &mut Option<WaitPosition>,
        mode: ReceiveMode,
    ) -> Option<Waiter> {
        match (mode, self.capacity) {
            (ReceiveMode::Stream, 0) => self.streams.leave(place),
            _ => self.receiving.leave(place),
        }
    }

    /// Lets the first waiting sender send to a stream that has just been polled.
    pub(super) fn invite_sender(&mut self, wakeups: &mut Wakeups) {
        if !self.invited
            && let Some((sender, _)) = self.sending.pop()
        {
            (self.invited, self.granted) = (true, self.granted + 1);
            wakeups.next = Some(sender);
        }
    }

    /// Wakes the next stream of a rendezvous, if there is a value or a sender for it.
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
                tree.wake_later(Waker::from(state.clone()));
            }
        }
    }
}

/// The follow-up. Waking every stream for every value would do too, at a cost in their number.
impl Wake for Mutex<ChannelState> {
    fn wake(self: Arc<Self>) {
        let (mut wakeups, mut state) = (Wakeups::default(), self.lock());
        state.wake_receiver(&mut wakeups);
        state.wake_stream(&mut wakeups);
        let tree = state.tree();
        drop(state);
        wakeups.deliver(&self, &tree);
    }
}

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
    senders
        .into_iter()
        .chain(receivers)
        .for_each(|waiter| waiter.wake(&tree));
}

impl Revoke for Mutex<ChannelState> {
    fn revoke(&self) {
        let owner = self.lock().owner_entry.owner.label.name().into_owned();
        close_channel(self, RecvError::revoked(owner));
    }
}
