//! Small workloads at the border with tokio's own futures and with other threads.

use std::thread;

use shajara::prelude::*;
use tokio::sync::mpsc;

use crate::{Sample, Side, load};

const RING: u32 = 1000;
const PRODUCERS: u32 = 4;
const CAPACITY: usize = 1024;

/// A token goes round a ring of tasks over tokio's channels, which keep every task's waker.
pub fn token_ring(side: Side, hops: u32) -> Sample {
    async fn pass(mut from: mpsc::Receiver<u32>, to: mpsc::Sender<u32>, laps: u32) {
        for _ in 0..laps {
            let token = from.recv().await.unwrap();
            // The first task has ended when the last passes the token for the last time.
            let _ = to.send(token + 1).await;
        }
    }
    let (mut senders, receivers): (Vec<_>, Vec<_>) = (0..RING).map(|_| mpsc::channel(1)).unzip();
    senders[0].try_send(0).unwrap();
    senders.rotate_left(1);
    let tasks = (receivers.into_iter().zip(senders)).map(|(from, to)| pass(from, to, hops / RING));
    Sample::of(hops, || match side {
        Side::Peer => load::runtime().block_on(async {
            for task in Vec::from_iter(tasks.map(tokio::spawn)) {
                task.await.unwrap();
            }
        }),
        Side::Shajara => shajara::run(work!(move || {
            for task in tasks {
                spawn!(task);
            }
        }))
        .unwrap(),
    })
}

/// Producers on plain threads fill a bounded channel, and one task empties it.
pub fn producers(side: Side, messages: u32) -> Sample {
    fn start<S: Clone + Send + 'static>(sender: S, messages: u32, send: fn(&S)) {
        for sender in vec![sender; PRODUCERS as usize] {
            thread::spawn(move || (0..messages / PRODUCERS).for_each(|_| send(&sender)));
        }
    }
    let mut received = 0;
    let sample = Sample::of(messages, || match side {
        Side::Peer => load::runtime().block_on(async {
            let (sender, mut receiver) = mpsc::channel(CAPACITY);
            start(sender, messages, |sender| sender.blocking_send(1).unwrap());
            while let Some(one) = receiver.recv().await {
                received += one;
            }
        }),
        Side::Shajara => shajara::run(work!(|| {
            let (sender, receiver) = channel!(CAPACITY);
            start(sender, messages, |sender| sender.send_blocking(1).unwrap());
            while let Ok(one) = receiver.recv().await {
                received += one;
            }
        }))
        .unwrap(),
    });
    assert_eq!(received, messages);
    sample
}
