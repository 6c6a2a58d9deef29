//! Channels lose nothing and keep their order, and no handle leaves a waiter behind (rule 20).

use std::collections::VecDeque;

use super::{Id, Shadow, Wait};

#[derive(Default)]
pub(super) struct Channel {
    capacity: Option<usize>,
    queue: VecDeque<Id>,
    /// What `try_recv` has taken from senders at a rendezvous, before those have heard of it.
    taken: Vec<Id>,
    closed: bool,
}

pub enum Sent {
    Yes,
    /// It gave up, or found no room.
    No,
    /// It was given this back.
    Closed(Id),
}

#[derive(Clone, Copy)]
pub enum Received {
    Message(Id),
    Nothing,
    Closed,
}

impl Shadow {
    pub fn add_channel(&mut self, capacity: Option<usize>) -> Id {
        self.channels.push(Channel {
            capacity,
            ..Channel::default()
        });
        self.channels.len() - 1
    }

    pub fn new_message(&mut self) -> Id {
        self.serial += 1;
        self.serial
    }

    pub fn close(&mut self, channel: Id) {
        self.channels[channel].closed = true;
    }

    pub fn sent(&mut self, id: Id, message: Id, sent: Sent) {
        let channel = &mut self.channels[id];
        match sent {
            Sent::Yes if channel.taken.contains(&message) => {}
            Sent::Yes => {
                let full = channel
                    .capacity
                    .is_some_and(|room| room > 0 && channel.queue.len() >= room);
                let allowed = !full && !channel.closed;
                channel.queue.push_back(message);
                self.require(allowed, "rule 20: a full or closed channel took a message");
            }
            Sent::No => self.withdraw(id, message, false),
            Sent::Closed(back) => {
                let allowed = channel.closed && back == message;
                self.require(allowed, "rule 20: an open channel refused a message");
                self.withdraw(id, message, false);
            }
        }
    }

    pub(super) fn withdraw(&mut self, channel: Id, message: Id, forced: bool) {
        let delivered = self.channels[channel].taken.contains(&message);
        self.require(
            !delivered || forced,
            "rule 20: a send that did not finish was delivered",
        );
    }

    pub fn received(&mut self, id: Id, received: Received) {
        let next = self.channels[id].queue.pop_front();
        let right = match (received, next) {
            (Received::Message(message), None) => {
                let fresh = !self.channels[id].taken.contains(&message);
                self.channels[id].taken.push(message);
                fresh && self.waits().any(|wait| wait == Wait::Send(id, message))
            }
            (Received::Message(message), Some(next)) => message == next,
            (Received::Nothing, None) => !self.channels[id].closed,
            // Its scope may have revoked it by the time that it is drained.
            (Received::Closed, None) => true,
            (_, Some(_)) => false,
        };
        self.require(
            right,
            "rule 20: a message was lost, repeated or out of order",
        );
    }

    pub fn add_promise(&mut self) -> Id {
        self.promises.push(None);
        self.promises.len() - 1
    }

    pub fn settled(&mut self, promise: Id, value: Id, won: bool) {
        let first = self.promises[promise].is_none();
        self.promises[promise].get_or_insert(value);
        self.require(won == first, "rule 20: the first settlement did not win");
    }

    pub fn fulfilled(&mut self, promise: Id, value: Option<Id>) {
        let right = value.is_some() && value == self.promises[promise];
        self.require(right, "rule 20: a promise gave the wrong value");
    }

    pub fn joined(&mut self, id: Id, value: Option<Id>) {
        self.require(
            self.processes[id].ended,
            "a handle was ready before its process ended",
        );
        self.require(
            value == self.has_value(id).then_some(id),
            "a handle gave the wrong value",
        );
    }

    fn waits(&self) -> impl Iterator<Item = Wait> {
        self.processes.iter().filter_map(|process| process.wait)
    }

    pub(super) fn check_handles_at_rest(&mut self) {
        let is_ready = |wait| match wait {
            Wait::Send(id, _) => {
                let channel = &self.channels[id];
                channel.closed
                    || channel
                        .capacity
                        .is_none_or(|room| channel.queue.len() < room)
                    || self.waits().any(|wait| wait == Wait::Receive(id))
            }
            Wait::Receive(id) => self.channels[id].closed || !self.channels[id].queue.is_empty(),
            Wait::Promise(id) => self.promises[id].is_some(),
            Wait::Join(id) => self.processes[id].ended,
            _ => false,
        };
        let lost = self.waits().any(is_ready);
        self.require(!lost, "rules 19 and 20: a wake-up was lost");
    }
}
