//! A launch on a paused tokio runtime follows that runtime's clock, and ends with it (rule 46).

use std::future::pending;
use std::thread;
use std::time::Duration;

use shajara::prelude::*;
use shajara::{Scope, launch};
use shajara_tests::{Log, alone, ms};
use tokio::runtime::{Builder, Runtime};
use tokio::time::{Instant, advance, sleep};

use crate::support::hosts::{reports, started};

fn paused() -> Runtime {
    let mut builder = Builder::new_current_thread();
    builder.enable_time().start_paused(true).build().unwrap()
}

#[routine]
async fn nap(duration: Duration) -> Duration {
    let start = now!();
    sleep!(duration);
    now!() - start
}

#[tokio::test(start_paused = true)]
async fn a_handler_follows_the_paused_clock() {
    let start = Instant::now();
    let slept = tokio::time::timeout(ms(3_600_001), nap(ms(3_600_000))).await;
    assert_eq!(
        (slept.unwrap(), start.elapsed()),
        (ms(3_600_000), ms(3_600_000))
    );
    assert_eq!(now!(), Instant::now().into_std());
}

#[tokio::test(start_paused = true)]
async fn advance_fires_our_timers_and_not_early() {
    let task = tokio::spawn(nap(ms(30_000)));
    tokio::task::yield_now().await;
    for (step, is_due) in [(29_999, false), (1, true)] {
        advance(ms(step)).await;
        tokio::task::yield_now().await;
        assert_eq!(task.is_finished(), is_due);
    }
}

#[tokio::test(start_paused = true)]
async fn our_threads_hold_the_paused_clock() {
    let start = Instant::now();
    let work = work!(|| timeout!(1s, || {
        blocking!(|| thread::sleep(ms(20)))?;
        parallel!(|| {
            sleep!(100ms);
            thread::sleep(ms(20));
            sleep(ms(100)).await;
            thread::sleep(ms(20));
        })
    }));
    launch(work).await.unwrap();
    assert_eq!(start.elapsed(), ms(200));
}

#[tokio::test(start_paused = true)]
async fn a_scope_and_its_tasks_follow_the_paused_clock() {
    let (start, scope) = (Instant::now(), Scope::new());
    scope.spawn(work!(|| {
        defer!(sleep!(1min));
        sleep!(600min);
    }));
    scope.drain(ms(60_000)).await.unwrap();
    assert_eq!(start.elapsed(), ms(120_000));
}

#[routine]
fn guarded(log: Log) {
    defer!(log.push("outer"));
    defer!(log.push("inner"));
    pending::<()>().await;
}

#[test]
fn dropping_the_runtime_skips_each_defer_and_reports_it() {
    alone(|| {
        let (reports, log, scope) = (reports(), Log::default(), Scope::new());
        for holder in ["a task", "a scope", "the test"] {
            let (runtime, mut held) = (paused(), None);
            runtime.block_on(async {
                match holder {
                    "a task" => drop(tokio::spawn(launch(guarded(log.clone())))),
                    "a scope" => scope.spawn(guarded(log.clone())),
                    _ => held = Some(started(launch(guarded(log.clone()))).await),
                }
                sleep(ms(1)).await;
            });
            drop((runtime, held));
            let report = reports.try_recv().expect(holder);
            assert_eq!(report.len(), 2, "{report:?}");
            for (message, name) in report.iter().zip(["outer", "inner"]) {
                assert!(
                    message.contains(name) && message.contains("was skipped"),
                    "{message}"
                );
            }
            assert!(log.take().is_empty() && scope.is_empty());
        }
    });
}

#[test]
fn dropping_the_runtime_reports_a_cleanup_that_is_under_way() {
    alone(|| {
        let reports = reports();
        paused().block_on(async {
            drop(
                started(launch(work!(|| {
                    defer!(sleep!(1min));
                    pending::<()>().await;
                })))
                .await,
            );
            sleep(ms(1)).await;
        });
        let report = reports.try_recv().unwrap();
        assert!(
            matches!(&report[..], [only] if only.contains("cut short")),
            "{report:?}"
        );
    });
}

#[test]
fn the_end_of_the_program_does_not_wait_for_a_paused_runtime() {
    const MARK: &str = "SHAJARA_TEST_LEAKS_A_RUNTIME";
    if std::env::var_os(MARK).is_some() {
        let runtime = Box::leak(Box::new(paused()));
        return runtime.block_on(async {
            std::mem::forget(
                started(launch(work!(|| {
                    defer!(sleep!(600min));
                    pending::<()>().await;
                })))
                .await,
            );
        });
    }
    let name = "the_end_of_the_program_does_not_wait_for_a_paused_runtime";
    let output = shajara_tests::rerun::Rerun::of(module_path!(), &[name])
        .env(MARK, "1")
        .output();
    assert!(
        output.passed && output.stderr.contains("was skipped"),
        "{}",
        output.stderr
    );
    assert!(!output.stderr.contains("stalled"), "{}", output.stderr);
}
