//! A flow beside async-stream, and `map!` beside `buffered`, each read to its end in one task.

use std::hint::black_box;
use std::pin::pin;
use std::time::Instant;

use bench::workload::yield_now;
use futures::{Stream, StreamExt, stream};
use shajara::prelude::*;

const ITEMS: u64 = 100_000;
const ROUNDS: usize = 30;
const LIMIT: usize = 8;

async fn sum(items: impl Stream<Item = u64>) -> u64 {
    let (mut items, mut sum) = (pin!(items), 0);
    while let Some(item) = items.next().await {
        sum += item;
    }
    sum
}

/// The work for one item, which suspends once if it `waits`.
async fn step(item: u64, waits: bool) -> u64 {
    if waits {
        yield_now().await;
    }
    black_box(item)
}

/// Nanoseconds for each item.
fn time(run: impl FnOnce() -> u64) -> f64 {
    let began = Instant::now();
    assert_eq!(run(), ITEMS * (ITEMS - 1) / 2);
    began.elapsed().as_nanos() as f64 / ITEMS as f64
}

fn compare<F, S>(title: &str, flow: impl Fn() -> F, stream: impl Fn() -> S)
where
    F: Flow<Item = u64>,
    S: Stream<Item = u64>,
{
    let tokio = tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap();
    let (mut ours, mut theirs) = (f64::MAX, f64::MAX);
    for _ in 0..ROUNDS {
        let read = work!(|| consume!(flow(), |items| sum(items).await));
        ours = ours.min(time(|| shajara::run(read).unwrap()));
        theirs = theirs.min(time(|| tokio.block_on(sum(stream()))));
    }
    println!(
        "| {title} | {ours:.1} | {theirs:.1} | {:.2} |",
        ours / theirs
    );
}

fn main() {
    println!("| ns for each item | shajara | The peer, on tokio | Ratio |\n|---|--:|--:|--:|");
    for (waits, kind) in [(false, "is ready"), (true, "suspends once")] {
        compare(
            &format!("A flow against async-stream: each item {kind}"),
            || {
                flow!(|| for item in 0..ITEMS {
                    emit!(step(item, waits).await);
                })
            },
            || {
                async_stream::stream!(for item in 0..ITEMS {
                    yield step(item, waits).await;
                })
            },
        );
        compare(
            &format!("`map!` against `buffered`: each item {kind}"),
            || map!(0..ITEMS, limit = LIMIT, move |item| step(item, waits).await),
            || {
                stream::iter(0..ITEMS)
                    .map(|item| step(item, waits))
                    .buffered(LIMIT)
            },
        );
    }
}
