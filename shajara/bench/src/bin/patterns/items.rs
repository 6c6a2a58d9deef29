//! Flows beside async-stream, and `map!` and `each!` beside `buffered`, each read to its end in one task.

use std::hint::black_box;
use std::pin::pin;

use bench::workload::yield_now;
use futures::{Stream, StreamExt, stream};
use shajara::prelude::*;

use crate::ours;

const ITEMS: u64 = 100_000;

/// The runtime has no I/O driver, which `block_on` would poll at each yield.
fn on_tokio<T>(future: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().build();
    runtime.unwrap().block_on(future)
}

async fn sum(items: impl Stream<Item = u64>) -> u64 {
    let (mut items, mut sum) = (pin!(items), 0);
    while let Some(item) = items.next().await {
        sum += item;
    }
    sum
}

fn read(flow: impl Flow<Item = u64>) -> u64 {
    ours(work!(move || Ok(consume!(flow, |items| sum(items).await)?)))
}

/// The work for one item, which suspends once if it `waits`.
async fn step(waits: bool) -> u64 {
    if waits {
        yield_now().await;
    }
    black_box(1)
}

fn buffered(waits: bool, limit: usize) -> impl Stream<Item = u64> {
    stream::iter(0..ITEMS)
        .map(move |_| step(waits))
        .buffered(limit)
}

macro_rules! flow_workload {
    ($name:ident, waits = $waits:literal) => {
        pub mod $name {
            use super::*;
            pub const OPS: u64 = 4 * ITEMS;

            pub fn shajara() -> u64 {
                read(flow!(|| for _ in 0..OPS {
                    emit!(step($waits).await);
                }))
            }

            pub fn peer() -> u64 {
                on_tokio(sum(async_stream::stream!(for _ in 0..OPS {
                    yield step($waits).await;
                })))
            }
        }
    };
}

flow_workload!(flow_ready, waits = false);
flow_workload!(flow_waiting, waits = true);

/// Many flows of ten items. An operation is a whole flow.
pub mod flow_short {
    use super::*;
    pub const OPS: u64 = 20_000;
    const LENGTH: u64 = 10;

    pub fn shajara() -> u64 {
        ours(work!(|| {
            let mut total = 0;
            for _ in 0..OPS {
                let ones = flow!(|| for _ in 0..LENGTH {
                    emit!(black_box(1));
                });
                total += consume!(ones, |ones| sum(ones).await)?;
            }
            Ok(total / LENGTH)
        }))
    }

    pub fn peer() -> u64 {
        on_tokio(async {
            let mut total = 0;
            for _ in 0..OPS {
                let ones = async_stream::stream!(for _ in 0..LENGTH {
                    yield black_box(1);
                });
                total += sum(ones).await;
            }
            total / LENGTH
        })
    }
}

macro_rules! map_workload {
    ($name:ident, waits = $waits:literal, limit = $limit:literal) => {
        pub mod $name {
            use super::*;
            pub const OPS: u64 = ITEMS;

            pub fn shajara() -> u64 {
                read(map!(0..OPS, limit = $limit, |_| step($waits).await))
            }

            pub fn peer() -> u64 {
                on_tokio(sum(buffered($waits, $limit)))
            }
        }
    };
}

map_workload!(map_ready, waits = false, limit = 8);
map_workload!(map_waiting, waits = true, limit = 8);
map_workload!(map_waiting_wide, waits = true, limit = 256);

macro_rules! each_workload {
    ($name:ident, limit = $limit:literal) => {
        pub mod $name {
            use super::*;
            pub const OPS: u64 = ITEMS;

            pub fn shajara() -> u64 {
                let each = work!(|| each!(0..OPS, limit = $limit, |_| step(true).await));
                shajara::run(each).unwrap().iter().sum()
            }

            pub fn peer() -> u64 {
                let values: Vec<_> = on_tokio(buffered(true, $limit).collect());
                values.iter().sum()
            }
        }
    };
}

each_workload!(each_waiting, limit = 8);
each_workload!(each_waiting_wide, limit = 256);
