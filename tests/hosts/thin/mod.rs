//! Scopes behave the same whether they are thin or have been promoted to a tree.
//!
//! These tests use the real clock, since on a virtual one every scope is promoted at its first wait.

/// Runs the body on the real clock, as a process of a tree.
macro_rules! in_process {
    ($($body:tt)*) => {
        shajara::run(work!(|| -> Result<()> {
            let _ = here!();
            // The first scope after a launch is promoted would open in the tree.
            cede!();
            $($body)*
            Ok(())
        }))
        .unwrap()
    };
}

mod emitters;
mod exits;
mod flows;
mod in_place;
mod items;
mod owners;
mod random;

use std::cell::Cell;
use std::time::{Duration, Instant};

use futures_lite::future::{block_on, poll_once};
use shajara::prelude::*;
use shajara::{Scope, counters};
use shajara_tests::{Log, alone, ms};

use crate::support::hosts::{PATIENCE, on_tokio};

#[routine]
async fn waits_for(limit: Duration, log: Log) -> Result<(), ScopeError> {
    let _outer = shajara_tests::Local(&log, "outer");
    timeout!(limit, || {
        let _inner = shajara_tests::Local(&log, "inner");
        std::future::pending::<()>().await;
    })
}

#[test]
fn a_timeout_fires_on_time_whatever_alarm_an_earlier_launch_has_left() {
    on_tokio(async || {
        for (earlier, limit) in [(PATIENCE, ms(5)), (ms(1), ms(20))] {
            assert!(
                poll_once(waits_for(earlier, Log::default()))
                    .await
                    .is_none()
            );
            let start = Instant::now();
            let error = waits_for(limit, Log::default()).await.unwrap_err();
            assert!(error.is_timeout());
            assert!((limit..PATIENCE / 2).contains(&start.elapsed()));
        }
    });
}

#[test]
fn a_launch_that_moves_to_another_thread_wakes_that_one() {
    let mut request = Box::pin(waits_for(ms(20), Log::default()));
    if block_on(poll_once(&mut request)).is_none() {
        let result = std::thread::spawn(|| block_on(request)).join().unwrap();
        assert!(result.unwrap_err().is_timeout());
    }
}

#[test]
fn a_scope_shows_and_cancels_a_launch_that_is_thin() {
    on_tokio(async || {
        let (scope, log) = (Scope::new(), Log::default());
        let mut request = scope.launch(waits_for(PATIENCE, log.clone()));
        assert!(poll_once(&mut request).await.is_none());
        let tree = scope.snapshot().to_string();
        assert!(tree.contains("waits_for: waits for scope"), "{tree}");
        assert!(tree.contains("waits for `std::future::pending"), "{tree}");
        assert_eq!(scope.len(), 1);
        scope.cancel().await.unwrap();
        assert_eq!(log.take(), ["inner", "outer"]);
    });
}

#[test]
fn the_counters_see_thin_scopes() {
    alone(|| {
        let mut request = Box::pin(waits_for(PATIENCE, Log::default()));
        assert!(block_on(poll_once(&mut request)).is_none());
        assert_eq!(counters().open, 2);
        drop(request);
        // A launch that has been promoted is cancelled on another thread.
        let start = Instant::now();
        while counters().open > 0 && start.elapsed() < PATIENCE {
            std::thread::yield_now();
        }
        assert_eq!((counters().open, counters().canceled), (0, 2));
    });
}

/// Keeps the thread for longer than a time slice, and than the timeouts below.
fn compute() {
    std::thread::sleep(ms(3));
}

/// Fewer than a launch may take thin, so that only its checks can stop these loops.
const ROUNDS: u32 = 24;

#[test]
fn a_timeout_stops_work_that_computes_between_its_suspensions() {
    for suspension in ["cede", "scope", "item"] {
        let rounds = Cell::new(0);
        let round = || {
            rounds.set(rounds.get() + 1);
            compute();
        };
        let result = shajara::run(work!(|| Ok(timeout!(2ms, || -> Result<()> {
            if suspension == "item" {
                each!(0..ROUNDS, limit = 1, |_| round())?;
            }
            while rounds.get() < ROUNDS {
                if suspension == "scope" {
                    branch!(|| round())?;
                } else {
                    round();
                    cede!();
                }
            }
            Ok(())
        }))));
        assert!(result.unwrap().unwrap_err().is_timeout(), "{suspension}");
        assert!(rounds.get() < ROUNDS / 2, "{suspension}: {rounds:?}");
    }
}

#[test]
fn a_cancellation_from_another_thread_stops_a_loop_that_cedes() {
    let (scope, log) = (Scope::new(), Log::default());
    let (canceller, rounds) = (scope.clone(), log.clone());
    let launch = scope.launch(work!(move || {
        let cancel = || drop(block_on(poll_once(canceller.cancel())));
        std::thread::scope(|threads| threads.spawn(cancel).join().unwrap());
        for _ in 0..ROUNDS {
            rounds.push("round");
            cede!();
        }
    }));
    assert!(block_on(launch).unwrap_err().is_canceled());
    assert!(log.take().len() < ROUNDS as usize / 2);
}

#[test]
fn a_loop_that_computes_and_cedes_yields_to_its_executor() {
    let mut launch = shajara::launch(work!(|| for _ in 0..ROUNDS {
        compute();
        cede!();
    }));
    assert!(block_on(poll_once(&mut launch)).is_none());
}

#[test]
fn an_arm_that_spends_tokios_budget_does_not_starve_a_later_one() {
    async fn read_without_end() -> &'static str {
        let (sender, mut receiver) = tokio::sync::mpsc::unbounded_channel();
        for _ in 0..10_000 {
            sender.send(()).unwrap();
            receiver.recv().await;
        }
        "the busy arm"
    }

    async fn read_once() -> &'static str {
        tokio::task::coop::consume_budget().await;
        "the later arm"
    }

    let winner = shajara::run(work!(|| race!(read_without_end(), read_once())));
    assert_eq!(winner.unwrap(), "the later arm");
}
