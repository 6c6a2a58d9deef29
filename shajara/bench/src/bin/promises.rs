//! A promise beside tokio's `oneshot`, each on one thread of its own runtime.

use std::hint::black_box;
use std::time::Instant;

use shajara::Settle;
use shajara::prelude::*;
use tokio::sync::{mpsc, oneshot};

const PROMISES: u64 = 50_000;
const ROUNDS: usize = 50;

#[routine]
fn settled() -> Result<u64> {
    let mut total = 0;
    for _ in 0..PROMISES {
        let (settle, promise) = black_box(future!());
        settle.settle(1);
        total += promise.await?;
    }
    Ok(total)
}

async fn settled_peer() -> Result<u64> {
    let mut total = 0;
    for _ in 0..PROMISES {
        let (sender, receiver) = black_box(oneshot::channel());
        let _ = sender.send(1);
        total += receiver.await?;
    }
    Ok(total)
}

#[routine]
fn replied() -> Result<u64> {
    let (actor, calls) = channel!(1);
    daemon!(move || {
        while let Ok(reply) = calls.recv().await {
            Settle::settle(&reply, 1);
        }
    });
    let mut total = 0;
    for _ in 0..PROMISES {
        let (reply, answer) = future!();
        actor.send(reply).await?;
        total += answer.await?;
    }
    Ok(total)
}

async fn replied_peer() -> Result<u64> {
    let (actor, mut calls) = mpsc::channel::<oneshot::Sender<u64>>(1);
    tokio::spawn(async move {
        while let Some(reply) = calls.recv().await {
            let _ = reply.send(1);
        }
    });
    let mut total = 0;
    for _ in 0..PROMISES {
        let (reply, answer) = oneshot::channel();
        actor.send(reply).await?;
        total += answer.await?;
    }
    Ok(total)
}

fn on_tokio(task: impl Future<Output = Result<u64>> + Send + 'static) -> Result<u64> {
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    runtime.block_on(runtime.spawn(task))?
}

/// Nanoseconds for each promise.
fn time(run: fn() -> Result<u64>) -> Result<f64> {
    let began = Instant::now();
    assert_eq!(run()?, PROMISES);
    Ok(began.elapsed().as_nanos() as f64 / PROMISES as f64)
}

fn compare(title: &str, shajara: fn() -> Result<u64>, peer: fn() -> Result<u64>) -> Result<()> {
    let (mut ours, mut theirs) = (f64::MAX, f64::MAX);
    for _ in 0..ROUNDS {
        ours = ours.min(time(shajara)?);
        theirs = theirs.min(time(peer)?);
    }
    println!(
        "| {title} | {ours:.0} | {theirs:.0} | {:.2} |",
        ours / theirs
    );
    Ok(())
}

fn main() -> Result<()> {
    println!("| The value | A promise | `oneshot` | Ratio |\n|---|--:|--:|--:|");
    compare(
        "Is there before the `.await`",
        || Ok(shajara::run(settled())?),
        || on_tokio(settled_peer()),
    )?;
    compare(
        "Is an actor's reply to a message",
        || Ok(shajara::run(replied())?),
        || on_tokio(replied_peer()),
    )
}
