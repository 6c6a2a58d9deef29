//! How many runs a second `explore_all` makes, beside shuttle's exhaustive scheduler on the same programs.
//!
//! shuttle also branches at each operation of a lock or a channel, so it has more runs to make. Both are
//! therefore measured by the rate, and shuttle is stopped after as many runs as shajara has made.

use std::cell::Cell;
use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use shajara::prelude::*;

const ROUNDS: usize = 5;

static RUNS: AtomicUsize = AtomicUsize::new(0);

/// Each test takes the number of tasks, and so is a plain function and no `#[test]`.
/// `#[shajara::test]` allows arguments only above an attribute that is not built in, hence `rustfmt::skip`.
mod ours {
    use super::*;

    #[shajara::test(explore_all = 100)]
    #[rustfmt::skip]
    pub fn yields(tasks: usize) -> Result<()> {
        RUNS.fetch_add(1, Relaxed);
        let steps = Cell::new(0);
        branch!(|| for _ in 0..tasks {
            spawn!(|| for _ in 0..3 {
                steps.set(steps.get() + 1);
                cede!();
            });
        })?;
        assert_eq!(steps.get(), 3 * tasks);
        Ok(())
    }

    #[shajara::test(explore_all = 100)]
    #[rustfmt::skip]
    pub fn deposits(tasks: usize) -> Result<()> {
        RUNS.fetch_add(1, Relaxed);
        let balance = tokio::sync::Mutex::new(0);
        branch!(|| for _ in 0..tasks {
            spawn!(|| {
                let mut balance = balance.lock().await;
                let read = *balance;
                cede!();
                *balance = read + 1;
            });
        })?;
        assert_eq!(balance.into_inner(), tasks);
        Ok(())
    }

    #[shajara::test(explore_all = 100)]
    #[rustfmt::skip]
    pub fn producers(tasks: usize) -> Result<()> {
        RUNS.fetch_add(1, Relaxed);
        let (sender, receiver) = channel!(1);
        for _ in 0..tasks {
            let sender = sender.clone();
            spawn!(move || -> Result<()> {
                sender.send(1).await?;
                Ok(sender.send(2).await?)
            });
        }
        let mut sum = 0;
        for _ in 0..2 * tasks {
            sum += receiver.recv().await?;
        }
        assert_eq!(sum, 3 * tasks);
        Ok(())
    }
}

mod theirs {
    use shuttle::sync::{Mutex, mpsc};
    use shuttle::{future, thread};

    use super::*;

    pub fn yields(tasks: usize) {
        let steps = Arc::new(AtomicUsize::new(0));
        let spawn = |_| {
            let steps = steps.clone();
            future::spawn(async move {
                for _ in 0..3 {
                    steps.fetch_add(1, Relaxed);
                    future::yield_now().await;
                }
            })
        };
        for task in Vec::from_iter((0..tasks).map(spawn)) {
            future::block_on(task).unwrap();
        }
        assert_eq!(steps.load(Relaxed), 3 * tasks);
    }

    pub fn deposits(tasks: usize) {
        let balance = Arc::new(Mutex::new(0));
        let spawn = |_| {
            let balance = balance.clone();
            thread::spawn(move || {
                let mut balance = balance.lock().unwrap();
                let read = *balance;
                thread::yield_now();
                *balance = read + 1;
            })
        };
        for task in Vec::from_iter((0..tasks).map(spawn)) {
            task.join().unwrap();
        }
        assert_eq!(*balance.lock().unwrap(), tasks);
    }

    pub fn producers(tasks: usize) {
        let (sender, receiver) = mpsc::sync_channel(1);
        for _ in 0..tasks {
            let sender = sender.clone();
            thread::spawn(move || {
                sender.send(1).unwrap();
                sender.send(2).unwrap();
            });
        }
        let sum: usize = (0..2 * tasks).map(|_| receiver.recv().unwrap()).sum();
        assert_eq!(sum, 3 * tasks);
    }
}

/// Returns how many runs `explore` makes, and how many a second.
fn measure(explore: impl FnOnce()) -> (usize, f64) {
    let start = Instant::now();
    explore();
    let runs = RUNS.swap(0, Relaxed);
    (runs, runs as f64 / start.elapsed().as_secs_f64())
}

fn compare(name: &str, tasks: usize, ours: fn(usize), theirs: fn(usize)) {
    let (mut runs, mut our_best, mut their_best) = (0, 0_f64, 0_f64);
    for _ in 0..ROUNDS {
        let (count, rate) = measure(|| ours(black_box(tasks)));
        (runs, our_best) = (count, our_best.max(rate));
        let program = move || {
            RUNS.fetch_add(1, Relaxed);
            theirs(black_box(tasks));
        };
        their_best = their_best.max(measure(|| shuttle::check_dfs(program, Some(runs))).1);
    }
    let ratio = our_best / their_best;
    println!("| {name} | {runs} | {our_best:.0} | {their_best:.0} | {ratio:.2} |");
}

fn main() {
    println!("| Runs a second | Orders | shajara | shuttle | Ratio |\n|---|--:|--:|--:|--:|");
    compare(
        "3 tasks yield 3 times each",
        3,
        ours::yields,
        theirs::yields,
    );
    compare(
        "5 tasks deposit under a lock",
        5,
        ours::deposits,
        theirs::deposits,
    );
    compare(
        "4 producers fill one channel",
        4,
        ours::producers,
        theirs::producers,
    );
}
