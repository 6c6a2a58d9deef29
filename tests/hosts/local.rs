//! Local launches: their trees never leave their thread, and their cleanup is never skipped (rule 45).

use std::rc::Rc;
use std::sync::mpsc;
use std::thread::{self, ThreadId};

use futures_lite::future::{block_on, pending, poll_once};
use shajara::{LocalLaunch, Runtime, Scope, launch_local, prelude::*};
use shajara_tests::{Log, Reports, alone, botch, ending, ms};
use tokio::task::LocalSet;

use crate::support::hosts::{PATIENCE, current_thread, multi_thread};

/// Is not `Send`, and logs whether each event is on the thread that made it.
struct Witness(Log, Rc<ThreadId>);

impl Witness {
    fn new(log: &Log) -> Self {
        Self(log.clone(), Rc::new(thread::current().id()))
    }

    fn note(&self, event: &str) {
        let is_home = *self.1 == thread::current().id();
        self.0
            .push(if is_home { event } else { "on another thread" });
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        self.note("dropped");
    }
}

const CLEAN: [&str; 2] = ["cleaned", "dropped"];

/// Waits to be cancelled, and then waits in its cleanup.
#[routine]
fn linger(witness: Witness) {
    defer!({
        sleep!(5ms);
        witness.note("cleaned");
    });
    sleep!(60min);
}

async fn started<T>(mut launch: LocalLaunch<T>) -> LocalLaunch<T> {
    assert!(poll_once(&mut launch).await.is_none());
    launch
}

/// Waits for two events, with nothing of shajara's.
async fn two_events(log: &Log) -> Vec<String> {
    let (start, mut events) = (std::time::Instant::now(), log.take());
    while events.len() < 2 && start.elapsed() < PATIENCE {
        smol::Timer::after(ms(1)).await;
        events.extend(log.take());
    }
    events
}

#[test]
fn gives_a_value_that_is_not_send() {
    let launch = launch_local(work!(|| -> Result<Rc<u32>> {
        let shared = Rc::new(7);
        sleep!(1ms);
        Ok(shared)
    }));
    assert_eq!(*block_on(launch).unwrap(), 7);
}

#[test]
fn cleans_up_on_a_local_set_with_no_set_up() {
    for runtime in [current_thread(), multi_thread(2)] {
        let log = Log::default();
        LocalSet::new().block_on(&runtime, async {
            drop(started(launch_local(linger(Witness::new(&log)))).await);
            assert_eq!(two_events(&log).await, CLEAN);

            let task = tokio::task::spawn_local(launch_local(linger(Witness::new(&log))));
            tokio::time::sleep(ms(5)).await;
            task.abort();
            assert_eq!(two_events(&log).await, CLEAN);
        });
    }
}

#[test]
fn cleans_up_and_spawns_on_the_executor_of_the_spawner() {
    let (log, executor) = (Log::default(), Rc::new(smol::LocalExecutor::new()));
    let spawner = executor.clone();
    shajara::set_local_spawner(move |task| spawner.spawn(task).detach());
    block_on(executor.run(async {
        drop(started(launch_local(linger(Witness::new(&log)))).await);
        assert_eq!(two_events(&log).await, CLEAN);

        let (scope, witness) = (Scope::new(), Witness::new(&log));
        scope.spawn_local(work!(move || {
            sleep!(1ms);
            witness.note("ran");
        }));
        assert_eq!(two_events(&log).await, ["ran", "dropped"]);
    }));
}

#[test]
fn with_no_local_set_a_later_launch_runs_the_cleanup() {
    let log = Log::default();
    current_thread().block_on(async {
        drop(started(launch_local(linger(Witness::new(&log)))).await);
        let log = log.clone();
        let later = work!(move || assert_eq!(two_events(&log).await, CLEAN));
        launch_local(later).await.unwrap();
    });
}

#[test]
fn cleanup_that_never_waits_needs_no_executor() {
    let log = Log::default();
    let witness = Witness::new(&log);
    drop(block_on(started(launch_local(work!(move || {
        defer!(witness.note("cleaned"));
        sleep!(60min);
    })))));
    assert_eq!(log.take(), CLEAN);
}

#[test]
fn a_launch_that_was_never_polled_only_drops_its_routine() {
    let log = Log::default();
    drop(launch_local(linger(Witness::new(&log))));
    assert_eq!(log.take(), ["dropped"]);
}

#[test]
fn the_end_of_the_thread_finishes_what_no_executor_did() {
    let ways: [fn(Witness); 4] = [
        |witness| drop(block_on(started(launch_local(linger(witness))))),
        |witness| std::mem::forget(block_on(started(launch_local(linger(witness))))),
        |witness| {
            LocalSet::new().block_on(&current_thread(), async {
                tokio::task::spawn_local(started(launch_local(linger(witness))).await);
            });
        },
        |witness| {
            thread_local!(static KEPT: std::cell::Cell<Option<LocalLaunch<()>>> = const { std::cell::Cell::new(None) });
            KEPT.set(None);
            KEPT.set(Some(block_on(started(launch_local(linger(witness))))));
        },
    ];
    for way in ways {
        let log = Log::default();
        let own = log.clone();
        thread::spawn(move || way(Witness::new(&own)))
            .join()
            .unwrap();
        assert_eq!(log.take(), CLEAN);
    }
}

#[test]
fn cleanup_that_outlasts_its_thread_is_dropped_there_and_reported() {
    alone(|| {
        let (reports, log) = (crate::support::hosts::reports(), Log::default());
        let own = log.clone();
        let stuck = thread::spawn(move || {
            let witness = Witness::new(&own);
            drop(block_on(started(launch_local(work!(move || {
                defer!({
                    pending::<()>().await;
                    witness.note("cleaned");
                });
                sleep!(60min);
            })))));
        });
        stuck.join().unwrap();
        assert_eq!(log.take(), ["dropped"]);
        assert!(reports.try_recv().unwrap()[0].contains("a thread ended before the cleanup"));
    });
}

#[test]
fn another_thread_may_describe_and_cancel_its_scope() {
    let (scope, log) = (Scope::new(), Log::default());
    let (is_started, has_started) = mpsc::channel();
    let owner = scope.clone();
    let canceller = thread::spawn(move || {
        has_started.recv().unwrap();
        assert_eq!(owner.snapshot().scopes().len(), 3);
        block_on(owner.cancel())
    });
    LocalSet::new().block_on(&multi_thread(2), async {
        scope.spawn_local(linger(Witness::new(&log)));
        let held = started(scope.launch_local(linger(Witness::new(&log)))).await;
        tokio::time::sleep(ms(5)).await;
        is_started.send(()).unwrap();
        assert_eq!(ending(&held.await), "cancel");
        while !scope.is_empty() {
            tokio::time::sleep(ms(1)).await;
        }
    });
    canceller.join().unwrap().unwrap();
    let mut events = log.take();
    events.sort();
    assert_eq!(events, ["cleaned", "cleaned", "dropped", "dropped"]);
}

#[test]
fn a_cancel_from_another_thread_may_race_with_the_drop() {
    LocalSet::new().block_on(&current_thread(), async {
        for round in 0..200 {
            let (scope, log) = (Scope::new(), Log::default());
            let witness = Witness::new(&log);
            let mut launch = scope.launch_local(work!(move || {
                defer!(cede!());
                sleep!(60min);
                drop(witness);
            }));
            if round % 2 == 0 {
                launch = started(launch).await;
            }
            let canceller = thread::spawn(move || block_on(scope.cancel()));
            thread::sleep(std::time::Duration::from_micros(round));
            drop(launch);
            while !canceller.is_finished() {
                tokio::task::yield_now().await;
            }
            assert_eq!(log.take(), ["dropped"]);
        }
    });
}

#[test]
fn the_wait_for_its_scope_runs_the_cleanup_of_a_held_launch() {
    let (scope, log) = (Scope::new(), Log::default());
    let held = block_on(started(scope.launch_local(linger(Witness::new(&log)))));
    block_on(scope.cancel()).unwrap();
    assert_eq!(log.take(), CLEAN);
    assert_eq!(ending(&block_on(held)), "cancel");
}

#[routine]
fn drops_a_child(log: Log) {
    let _ = timeout!(5ms, launch_local(linger(Witness::new(&log))));
    assert_eq!(log.take(), CLEAN);
}

#[test]
fn a_parent_waits_for_the_cleanup_with_no_executor() {
    shajara::run(drops_a_child(Log::default())).unwrap();
    block_on(launch_local(drops_a_child(Log::default()))).unwrap();
    let runtime = || Runtime::new().virtual_clock();
    runtime().run(drops_a_child(Log::default())).unwrap();
    block_on(runtime().run_async(drops_a_child(Log::default()))).unwrap();
}

#[test]
fn a_launch_may_cancel_its_own_scope() {
    let (scope, log) = (Scope::new(), Log::default());
    let (own, witness) = (scope.clone(), Witness::new(&log));
    let launch = scope.launch_local(work!(move || {
        defer!(witness.note("cleaned"));
        own.cancel().await
    }));
    assert_eq!(ending(&block_on(launch)), "cancel");
    assert_eq!(log.take(), CLEAN);
}

#[shajara::test]
fn a_run_drives_what_is_spawned_in_it() {
    let (scope, log) = (Scope::new(), Log::default());
    scope.spawn_local(linger(Witness::new(&log)));
    sleep!(1s);
    scope.cancel().await.unwrap();
    assert_eq!(log.take(), CLEAN);
}

#[test]
fn a_failure_in_the_cleanup_is_reported() {
    let reports = Reports::about("local rollback");
    let failing = || work!("local rollback", || call!(botch(1, "failed")));
    let thread = thread::spawn(move || drop(block_on(started(launch_local(failing())))));
    thread.join().unwrap();
    assert_eq!(reports.take(), ["failed"]);
}

#[test]
fn an_async_run_records_finds_stalls_and_cleans_up_when_dropped() {
    let runtime = || Runtime::new().virtual_clock().stall_limit(ms(20));
    let nap = work!("page", || branch!("nap", || sleep!(60min)));
    let (result, recording) = block_on(runtime().record_async(nap));
    result.unwrap();
    assert_eq!(recording.tree().to_string(), "page scope\n└─ nap scope");

    let stuck = block_on(runtime().run_async(work!(|| pending::<()>().await)));
    assert!(stuck.unwrap_err().find::<shajara::Stalled>().is_some());

    let log = Log::default();
    assert!(block_on(poll_once(runtime().run_async(linger(Witness::new(&log))))).is_none());
    assert_eq!(log.take(), CLEAN);
}
