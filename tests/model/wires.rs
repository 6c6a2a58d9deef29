//! The handles that the processes of one thread share, and their use.

use std::sync::{Arc, Mutex};

use futures_lite::future::or;
use shajara::prelude::*;
use shajara::{Process, Promise, Receiver, Sender, Settle, TryRecvError, TrySendError};
use shajara_tests::ms;

use super::actor::{Actor, Value, World};
use super::program::{CAPACITIES, Wire};
use super::shadow::{Id, Received, Sent, Wait};

pub struct Wires {
    world: Arc<World>,
    channels: Vec<(Id, Sender<Id>, Receiver<Id>)>,
    promise: (Id, Settle<Id>, Promise<Id>),
    processes: Mutex<Vec<(Id, Process<Value>)>>,
}

impl Wires {
    #[routine]
    pub fn new(world: Arc<World>) -> Arc<Self> {
        let mut channels = Vec::new();
        for capacity in CAPACITIES {
            let (sender, receiver) = match capacity {
                Some(capacity) => channel!(capacity),
                None => channel!(),
            };
            channels.push((world.shadow().add_channel(capacity), sender, receiver));
        }
        let (settle, promise) = future!();
        let (promise, processes) = (
            (world.shadow().add_promise(), settle, promise),
            Mutex::default(),
        );
        Arc::new(Self {
            world,
            channels,
            promise,
            processes,
        })
    }

    pub fn keep(&self, id: Id, handle: Process<Value>) {
        self.processes.lock().unwrap().push((id, handle));
    }

    fn take(&self, back: usize) -> Option<(Id, Process<Value>)> {
        let mut processes = self.processes.lock().unwrap();
        let place = processes.len().checked_sub(back + 1)?;
        Some(processes.remove(place))
    }

    #[routine(Send)]
    pub fn perform(&self, actor: &Actor, wire: Wire) {
        match wire {
            Wire::Send(number, time) => {
                let (channel, sender, _) = &self.channels[number];
                let message = actor.shadow().new_message();
                let sent = call!(within(
                    actor,
                    Wait::Send(*channel, message),
                    time,
                    sender.send(message)
                ));
                let sent = match sent {
                    Some(Ok(())) => Sent::Yes,
                    Some(Err(error)) => Sent::Closed(error.into_inner()),
                    None => Sent::No,
                };
                actor.shadow().sent(*channel, message, sent);
            }
            Wire::TrySend(number) => {
                let (channel, sender, _) = &self.channels[number];
                let message = actor.shadow().new_message();
                let sent = match sender.try_send(message) {
                    Ok(()) => Sent::Yes,
                    Err(TrySendError::Closed(error)) => Sent::Closed(error.into_inner()),
                    Err(TrySendError::Full(_)) => Sent::No,
                };
                actor.shadow().sent(*channel, message, sent);
            }
            Wire::Receive(number, time) => {
                let (channel, _, receiver) = &self.channels[number];
                if let Some(received) = call!(within(
                    actor,
                    Wait::Receive(*channel),
                    time,
                    receiver.recv()
                )) {
                    let received = received.map_or(Received::Closed, Received::Message);
                    actor.shadow().received(*channel, received);
                }
            }
            Wire::TryReceive(number) => _ = self.try_receive(number),
            Wire::Close(number) => {
                let (channel, sender, _) = &self.channels[number];
                actor.shadow().close(*channel);
                sender.close();
            }
            Wire::Settle => {
                let (promise, settle, _) = &self.promise;
                let won = settle.settle(actor.id);
                actor.shadow().settled(*promise, actor.id, won);
            }
            Wire::Await(time) => {
                let (id, _, promise) = &self.promise;
                if let Some(value) = call!(within(actor, Wait::Promise(*id), time, promise.clone()))
                {
                    actor.shadow().fulfilled(*id, value.ok());
                }
            }
            Wire::Kill(back) => {
                if let Some((id, handle)) = self.take(back) {
                    actor.shadow().abort(id);
                    handle.cancel();
                    self.keep(id, handle);
                }
            }
            Wire::Join(back, time) => {
                if let Some((id, handle)) = self.take(back)
                    && let Some(value) = call!(within(actor, Wait::Join(id), time, handle))
                {
                    actor.shadow().joined(id, value.ok().map(|value| value.of));
                }
            }
        }
    }

    /// Says whether there was a message.
    fn try_receive(&self, number: usize) -> bool {
        let (channel, _, receiver) = &self.channels[number];
        let received = match receiver.try_recv() {
            Ok(message) => Received::Message(message),
            Err(TryRecvError::Empty) => Received::Nothing,
            Err(TryRecvError::Closed(_)) => Received::Closed,
        };
        self.world.shadow().received(*channel, received);
        matches!(received, Received::Message(_))
    }
}

/// What was sent and never received must still be there.
impl Drop for Wires {
    fn drop(&mut self) {
        for number in 0..self.channels.len() {
            while self.try_receive(number) {}
        }
    }
}

/// Waits for `future`, but for no more than `time`.
#[routine(Send)]
pub fn within<F: Future + Send>(
    actor: &Actor,
    what: Wait,
    time: u64,
    future: F,
) -> Option<F::Output> {
    let (timer, wait) = (timer!(ms(time)), actor.waits(what));
    let expiry = async {
        timer.await;
        None
    };
    let output = or(async { Some(future.await) }, expiry).await;
    wait.defuse().go_on(actor.id);
    output
}
