//! Seeded mixes of every operation on one channel lose no value and no wake-up (rule 20).

use std::cell::{Cell, RefCell};

use futures_lite::StreamExt;
use futures_lite::future::poll_once;
use shajara::prelude::*;
use shajara::{Receiver, Sender};

/// What the operations have done, as they report it.
#[derive(Default)]
struct Ledger {
    sent: RefCell<Vec<u32>>,
    received: RefCell<Vec<u32>>,
    sending: Cell<usize>,
    receiving: Cell<usize>,
}

/// Counts an operation for as long as it is under way.
struct Counted<'a>(&'a Cell<usize>);

impl<'a> Counted<'a> {
    fn new(count: &'a Cell<usize>) -> Self {
        count.set(count.get() + 1);
        Self(count)
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.set(self.0.get() - 1);
    }
}

#[routine]
fn send(ledger: &Ledger, sender: &Sender<u32>, value: u32) -> Result<()> {
    let _counted = Counted::new(&ledger.sending);
    sender.send(value).await?;
    ledger.sent.borrow_mut().push(value);
    Ok(())
}

#[routine]
fn receive(ledger: &Ledger, mut receiver: Receiver<u32>, as_stream: bool) {
    let _counted = Counted::new(&ledger.receiving);
    let value = match as_stream {
        true => receiver.next().await,
        false => receiver.recv().await.ok(),
    };
    ledger.received.borrow_mut().push(value.unwrap());
}

#[routine]
fn mix(seed: u64, capacity: usize) -> Result<()> {
    let (mut random, ledger) = (fastrand::Rng::with_seed(seed), Ledger::default());
    let (sender, receiver) = channel!(capacity);
    let mut idle = receiver.clone();
    branch!(|| {
        let mut processes = Vec::new();
        for value in 0..60 {
            match random.u8(..12) {
                0 | 1 => processes.push(spawn!(send(&ledger, &sender, value))),
                2 | 3 => processes.push(spawn!(receive(&ledger, receiver.clone(), random.bool()))),
                4 => ledger
                    .sent
                    .borrow_mut()
                    .extend(sender.try_send(value).ok().map(|()| value)),
                5 => ledger
                    .received
                    .borrow_mut()
                    .extend(receiver.try_recv().ok()),
                6 => {
                    let next = poll_once(idle.next()).await;
                    ledger.received.borrow_mut().extend(next.flatten());
                }
                7 => {
                    let next = poll_once(receiver.recv()).await;
                    ledger
                        .received
                        .borrow_mut()
                        .extend(next.and_then(Result::ok));
                }
                8 => random
                    .choice(processes.iter().rev().take(4))
                    .into_iter()
                    .for_each(|one| one.cancel()),
                9 | 10 => cede!(),
                _ => {
                    sleep!(1ms);
                    let (sending, receiving) = (ledger.sending.get(), ledger.receiving.get());
                    let case = (seed, capacity);
                    assert!(receiving == 0 || sending + receiver.len() == 0, "{case:?}");
                    assert!(sending == 0 || receiver.len() >= capacity, "{case:?}");
                }
            }
        }
        processes.iter().for_each(|process| process.cancel());
    })?;
    sender.close();
    let (mut sent, mut received) = (ledger.sent.take(), ledger.received.take());
    received.extend(receiver.collect::<Vec<_>>().await);
    sent.sort_unstable();
    received.sort_unstable();
    assert_eq!(sent, received, "seed {seed}, capacity {capacity}");
    Ok(())
}

#[shajara::test]
fn no_mix_of_operations_loses_a_value_or_leaves_a_waiter_that_could_go_on() -> Result<()> {
    for seed in 0..500 {
        call!(mix(seed, seed as usize % 3))?;
    }
    Ok(())
}
