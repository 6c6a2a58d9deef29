//! The loops of a long-lived routine.

use std::hint::black_box;
use std::time::Duration;

use futures::{FutureExt, StreamExt};
use shajara::prelude::*;
use tokio::io::{AsyncReadExt, repeat};
use tokio::sync::{mpsc, oneshot};

use crate::{in_task, one_thread, ours};

/// A session's loop: the next message, or a heartbeat that is seldom due.
pub mod race_loop {
    use super::*;
    pub const OPS: u64 = 100_000;

    async fn feed(to: mpsc::Sender<u64>) {
        for _ in 0..OPS {
            to.send(1).await.unwrap();
        }
    }

    pub fn shajara() -> u64 {
        ours(work!(|| {
            let (to, mut from) = mpsc::channel(4);
            spawn!(feed(to));
            let (beat, mut total) = (interval!(30s), 0);
            while let Some(one) = race!(from.recv(), beat.tick().map(|_| Some(0)))? {
                total += one;
            }
            Ok(total)
        }))
    }

    pub fn peer() -> u64 {
        one_thread(async {
            let (to, mut from) = mpsc::channel(4);
            tokio::spawn(feed(to));
            let period = Duration::from_secs(30);
            let (mut beat, mut total) = (
                tokio::time::interval_at(tokio::time::Instant::now() + period, period),
                0,
            );
            while let Some(one) = futures::select_biased! {
                message = from.recv().fuse() => message,
                _ = beat.tick().fuse() => Some(0),
            } {
                total += one;
            }
            total
        })
    }
}

/// A loop that has to wait for every message, and gives up after a long silence.
pub mod race_waiting {
    use super::*;
    pub const OPS: u64 = 100_000;

    pub async fn feed(to: mpsc::UnboundedSender<u64>) {
        for _ in 0..OPS {
            to.send(1).unwrap();
            futures_lite::future::yield_now().await;
        }
    }

    pub fn shajara() -> u64 {
        ours(work!(|| {
            let ((to, mut from), mut total) = (mpsc::unbounded_channel(), 0);
            spawn!(feed(to));
            while let Some(one) = race!(from.recv(), || {
                sleep!(30s);
                None
            })? {
                total += one;
            }
            Ok(total)
        }))
    }

    pub fn peer() -> u64 {
        let session = async {
            let ((to, mut from), mut total) = (mpsc::unbounded_channel(), 0);
            tokio::spawn(feed(to));
            while let Some(one) = futures::select_biased! {
                message = from.recv().fuse() => message,
                () = tokio::time::sleep(Duration::from_secs(30)).fuse() => None,
            } {
                total += one;
            }
            total
        };
        in_task(session)
    }
}

/// A timeout round each read of a stream that is always ready.
pub mod timeout_ready {
    use super::*;
    pub const OPS: u64 = 400_000;
    const LIMIT: Duration = Duration::from_secs(60);

    pub fn shajara() -> u64 {
        ours(work!(|| {
            let (mut stream, mut buffer, mut reads) = (repeat(7), [0; 64], 0);
            for _ in 0..OPS {
                reads += u64::from(timeout!(LIMIT, stream.read(&mut buffer))? == 64);
            }
            Ok(reads)
        }))
    }

    pub fn peer() -> u64 {
        one_thread(async {
            let (mut stream, mut buffer, mut reads) = (repeat(7), [0; 64], 0);
            for _ in 0..OPS {
                let read = tokio::time::timeout(LIMIT, stream.read(&mut buffer)).await;
                reads += u64::from(read.unwrap().unwrap() == 64);
            }
            reads
        })
    }
}

/// A timeout round each receive, which has to wait for its message.
pub mod timeout_waiting {
    use super::*;
    pub const OPS: u64 = race_waiting::OPS;
    const LIMIT: Duration = Duration::from_secs(60);

    pub fn shajara() -> u64 {
        ours(work!(|| {
            let ((to, mut from), mut total) = (mpsc::unbounded_channel(), 0);
            spawn!(race_waiting::feed(to));
            while let Some(one) = timeout!(LIMIT, from.recv())? {
                total += one;
            }
            Ok(total)
        }))
    }

    pub fn peer() -> u64 {
        let session = async {
            let ((to, mut from), mut total) = (mpsc::unbounded_channel(), 0);
            tokio::spawn(race_waiting::feed(to));
            while let Some(one) = tokio::time::timeout(LIMIT, from.recv()).await.unwrap() {
                total += one;
            }
            total
        };
        in_task(session)
    }
}

/// An idle timer that is moved at each message, and so never fires.
pub mod timer_reset {
    use super::*;
    pub const OPS: u64 = 400_000;
    const LIMIT: Duration = Duration::from_secs(60);

    pub fn shajara() -> u64 {
        ours(work!(|| {
            let (mut idle, mut resets) = (timer!(LIMIT), 0);
            for _ in 0..OPS {
                resets += u64::from(futures::poll!(&mut idle).is_pending());
                idle.reset(LIMIT);
            }
            Ok(resets)
        }))
    }

    pub fn peer() -> u64 {
        one_thread(async {
            let (mut idle, mut resets) = (std::pin::pin!(tokio::time::sleep(LIMIT)), 0);
            for _ in 0..OPS {
                resets += u64::from(futures::poll!(&mut idle).is_pending());
                idle.as_mut().reset(tokio::time::Instant::now() + LIMIT);
            }
            resets
        })
    }
}

/// A generator, two stages that each read the one before, and a consumer.
pub mod flow_pipeline {
    use super::*;
    pub const OPS: u64 = 300_000;

    #[routine(yields = u64)]
    fn stage(input: impl Flow<Item = u64>) -> Result<()> {
        consume!(
            input,
            |mut input| while let Some(one) = input.next().await {
                emit!(black_box(one));
            }
        )?;
        Ok(())
    }

    fn plain_stage(input: impl futures::Stream<Item = u64>) -> impl futures::Stream<Item = u64> {
        async_stream::stream!(for await one in input {
            yield black_box(one);
        })
    }

    pub fn shajara() -> u64 {
        ours(work!(|| {
            let ones = flow!(|| for _ in 0..OPS {
                emit!(black_box(1u64));
            });
            Ok(consume!(stage(stage(ones)), |ones| -> u64 {
                ones.fold(0, async |sum, one| sum + one).await
            })?)
        }))
    }

    pub fn peer() -> u64 {
        let ones = async_stream::stream!(for _ in 0..OPS {
            yield black_box(1u64);
        });
        one_thread(plain_stage(plain_stage(ones)).fold(0, async |sum, one| sum + one))
    }
}

/// A request to an actor, whose reply comes through a promise, under a `retry!` whose first try succeeds.
pub mod retried_calls {
    use super::*;
    pub const OPS: u64 = 100_000;
    const DELAYS: [Duration; 2] = [Duration::from_millis(10), Duration::from_millis(100)];

    pub fn shajara() -> u64 {
        ours(work!(|| {
            let (actor, calls) = channel!(1);
            daemon!(move || {
                while let Ok(reply) = calls.recv().await {
                    shajara::Settle::settle(&reply, 1u64);
                }
            });
            let mut total = 0;
            for _ in 0..OPS {
                total += retry!(DELAYS, || -> Result<u64> {
                    let (reply, answer) = future!();
                    actor.send(reply).await?;
                    Ok(answer.await?)
                })?;
            }
            Ok(total)
        }))
    }

    pub fn peer() -> u64 {
        async fn call(actor: &mpsc::Sender<oneshot::Sender<u64>>) -> Result<u64> {
            let (reply, answer) = oneshot::channel();
            actor.send(reply).await?;
            Ok(answer.await?)
        }

        one_thread(async {
            let (actor, mut calls) = mpsc::channel::<oneshot::Sender<u64>>(1);
            tokio::spawn(async move {
                while let Some(reply) = calls.recv().await {
                    let _ = reply.send(1);
                }
            });
            let client = tokio::spawn(async move {
                let mut total = 0;
                for _ in 0..OPS {
                    let mut delays = DELAYS.into_iter();
                    total += loop {
                        match call(&actor).await {
                            Ok(one) => break one,
                            Err(_) => tokio::time::sleep(delays.next().unwrap()).await,
                        }
                    };
                }
                total
            });
            client.await.unwrap()
        })
    }
}

/// A promise that is made, settled and awaited.
pub mod promise {
    use super::*;
    pub const OPS: u64 = 400_000;

    pub fn shajara() -> u64 {
        ours(work!(|| {
            let mut total = 0;
            for _ in 0..OPS {
                let (reply, answer) = future!();
                shajara::Settle::settle(&reply, 1u64);
                total += answer.await?;
            }
            Ok(total)
        }))
    }

    pub fn peer() -> u64 {
        one_thread(async {
            let mut total = 0;
            for _ in 0..OPS {
                let (reply, answer) = oneshot::channel();
                reply.send(1u64).unwrap();
                total += answer.await.unwrap();
            }
            total
        })
    }
}

/// A value that is bound once for every eight times that it is read.
pub mod context {
    use super::*;
    pub const OPS: u64 = 1_600_000;

    static USER: ContextKey<u64> = ContextKey::new("user");
    tokio::task_local!(static TASK_USER: u64);

    pub fn shajara() -> u64 {
        ours(work!(|| {
            let mut total = 0;
            for _ in 0..OPS / 8 {
                bind!(USER, black_box(1));
                total += (0..8)
                    .map(|_| black_box(lookup!(USER).unwrap()))
                    .sum::<u64>();
            }
            Ok(total)
        }))
    }

    pub fn peer() -> u64 {
        one_thread(async {
            let mut total = 0;
            for _ in 0..OPS / 8 {
                let reads = async { (0..8).map(|_| black_box(TASK_USER.get())).sum::<u64>() };
                total += TASK_USER.scope(black_box(1), reads).await;
            }
            total
        })
    }
}
