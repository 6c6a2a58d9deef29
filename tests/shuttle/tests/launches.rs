//! Dropped launches, and the `Scope` that owns them (rule 23).

use std::future::{pending, poll_fn};
use std::sync::Arc;
use std::task::{Poll, Waker};

use futures_lite::future::poll_once;
use shajara::prelude::*;
use shajara::{Scope, ScopeError, launch};
use shuttle::future::block_on;
use shuttle::thread;
use shuttle_sync::RuntimeHandle;

use crate::{Count, REPORTED, check};

#[derive(Default)]
struct Steps {
    started: Count,
    cleaned: Count,
}

/// Waits to be cancelled, and then fails in its cleanup.
#[routine]
fn serve(steps: Arc<Steps>) -> Result<()> {
    steps.started.add();
    defer!({
        cede!();
        steps.cleaned.add();
        Err("in cleanup")?;
    });
    pending().await
}

fn failures(result: Result<(), ScopeError>) -> usize {
    result.map_or_else(|error| error.failures().len(), |()| 0)
}

/// A failure that is lost makes this spin until shuttle gives up.
fn assert_all_are_heard(steps: &Arc<Steps>, received: usize) {
    while Arc::strong_count(steps) > 1 || received + REPORTED.get() < steps.started.get() {
        thread::yield_now();
    }
    assert_eq!(steps.cleaned.get(), steps.started.get());
    assert_eq!(received + REPORTED.get(), steps.started.get());
}

#[test]
fn a_dropped_launch_finishes_its_cleanup_and_reports_its_failure() {
    check(|| {
        let steps = Arc::new(Steps::default());
        assert!(block_on(poll_once(launch(serve(steps.clone())))).is_none());
        assert_eq!(steps.started.get(), 1);
        assert_all_are_heard(&steps, 0);
    });
}

#[test]
fn a_launch_that_is_awaited_as_its_scope_is_cancelled_gives_its_own_failure() {
    check(|| {
        let (scope, steps) = (Scope::new(), Arc::new(Steps::default()));
        let launched = scope.launch(serve(steps.clone()));
        let awaiting = thread::spawn(|| block_on(launched));
        block_on(scope.cancel()).unwrap();
        assert_eq!(steps.cleaned.get(), steps.started.get());
        let result = awaiting.join().unwrap();
        assert!(result.is_err());
        assert_eq!(failures(result), steps.started.get());
    });
}

#[test]
fn no_failure_is_lost_when_launches_come_and_go_as_their_scope_is_cancelled() {
    check(|| {
        let (scope, steps) = (Scope::new(), Arc::new(Steps::default()));
        let request = || {
            let (scope, steps) = (scope.clone(), steps.clone());
            thread::spawn(move || block_on(poll_once(scope.launch(serve(steps)))).map(failures))
        };
        let requests = [request(), request()];
        let by_scope = failures(block_on(scope.cancel()));
        let (started, cleaned) = (steps.started.get(), steps.cleaned.get());
        let by_futures = requests.map(|request| request.join().unwrap().unwrap_or(0));
        assert_eq!(
            (started, cleaned),
            (steps.started.get(), steps.started.get())
        );
        assert_all_are_heard(&steps, by_scope + by_futures.iter().sum::<usize>());
    });
}

#[test]
fn a_launch_that_ends_as_its_scope_is_dropped_gives_a_value_or_is_cancelled() {
    check(|| {
        let scope = Scope::new();
        let launched = scope.launch(work!(|| parallel!(|| 1)));
        thread::spawn(|| drop(scope));
        match block_on(launched) {
            Ok(value) => assert_eq!(value, 1),
            Err(error) => assert!(error.is_canceled(), "{error:?}"),
        }
    });
}

/// The second launch may get the tree of the first, unless a waker can still reach that.
#[test]
fn a_late_wake_for_a_launch_that_has_ended_does_not_cost_the_next_its_own() {
    check(|| {
        for _ in 0..2 {
            let mut asked = false;
            let woken_twice = poll_fn(move |context| {
                if std::mem::replace(&mut asked, true) {
                    return Poll::Ready(());
                }
                let waker = context.waker().clone();
                thread::spawn(move || [waker.clone(), waker].map(Waker::wake));
                Poll::Pending
            });
            block_on(launch(work!(move || woken_twice.await))).unwrap();
        }
    });
}

#[test]
fn a_process_ends_only_after_the_cleanup_of_a_launch_that_it_dropped() {
    check(|| {
        let steps = Arc::new(Steps::default());
        let ran = crate::run(work!(|| {
            branch!(|| _ = poll_once(launch(serve(steps.clone()))).await)?;
            Ok(steps.cleaned.get())
        }));
        assert_eq!((ran.unwrap(), REPORTED.get()), (1, 1));
    });
}

#[test]
fn a_drain_misses_no_work_that_its_scope_admitted() {
    check(|| {
        let (scope, ran) = (Scope::new(), Arc::new(Count::default()));
        let (spawner, own) = (scope.clone(), ran.clone());
        let spawning = thread::spawn(move || spawner.spawn(work!(move || own.add())));
        block_on(scope.drain(std::time::Duration::MAX)).unwrap();
        let by_the_end = ran.get();
        spawning.join().unwrap();
        block_on(scope.cancel()).unwrap();
        assert_eq!((ran.get(), scope.len()), (by_the_end, 0));
        assert_eq!(ran.get() + REPORTED.get(), 1, "it ran, or was refused");
    });
}

/// The drain shares the job before its first poll, in a poll, between two, or as it ends.
#[test]
fn a_thin_job_loses_no_wake_when_a_drain_shares_it() {
    check(|| {
        let (scope, ran) = (Scope::new(), Arc::new(Count::default()));
        let (own, mut asked) = (ran.clone(), false);
        let woken = poll_fn(move |context| {
            if std::mem::replace(&mut asked, true) {
                return Poll::Ready(());
            }
            let waker = context.waker().clone();
            thread::spawn(move || waker.wake());
            Poll::Pending
        });
        scope.spawn(work!(move || {
            woken.await;
            own.add();
        }));
        block_on(scope.drain(std::time::Duration::MAX)).unwrap();
        assert_eq!((ran.get(), scope.len(), REPORTED.get()), (1, 0, 0));
    });
}

#[test]
fn a_drain_waits_for_a_follow_up_job_on_any_shard() {
    check(|| {
        let (scope, ran) = (Scope::new(), Arc::new(Count::default()));
        let (spawner, own) = (scope.clone(), ran.clone());
        scope.spawn(work!(move || spawner.spawn(work!(move || own.add()))));
        block_on(scope.drain(std::time::Duration::MAX)).unwrap();
        assert_eq!((ran.get(), REPORTED.get()), (1, 0));
    });
}

#[test]
fn cleanup_finishes_once_whenever_its_runtime_shuts_down() {
    check(|| {
        let (runtime, scope, steps) = (
            RuntimeHandle::start(),
            Scope::new(),
            Arc::new(Steps::default()),
        );
        let entered = runtime.enter();
        scope.spawn(serve(steps.clone()));
        let stopper = runtime.clone();
        thread::spawn(move || stopper.shut_down());
        assert!(block_on(poll_once(scope.launch(serve(steps.clone())))).is_none());
        drop(entered);
        let received = failures(block_on(scope.cancel()));
        assert_eq!(steps.cleaned.get(), 2);
        assert_all_are_heard(&steps, received);
    });
}

#[test]
fn a_scope_waits_for_a_launch_that_outlives_the_one_that_it_began_inside() {
    check(|| {
        let (scope, steps) = (Scope::new(), Arc::new(Steps::default()));
        let own = steps.clone();
        let mut outer = scope.launch(work!(move || {
            let mut inner = launch(serve(own));
            poll_once(&mut inner).await;
            Ok([inner])
        }));
        let awaiting = thread::spawn(move || block_on(&mut outer));
        block_on(scope.cancel()).unwrap();
        assert_eq!(steps.cleaned.get(), steps.started.get());
        drop(awaiting.join().unwrap());
        assert_all_are_heard(&steps, 0);
    });
}

#[test]
fn launches_that_cancel_their_own_scope_do_not_wait_for_each_other() {
    check(|| {
        let (scope, ended) = (Scope::new(), Arc::new(Count::default()));
        let peer = |scope: Scope, ended: Arc<Count>| {
            work!(move || -> Result<()> {
                defer!({
                    scope.cancel().await?;
                    ended.add();
                });
                pending().await
            })
        };
        (0..2).for_each(|_| scope.spawn(peer(scope.clone(), ended.clone())));
        block_on(scope.cancel()).unwrap();
        assert_eq!(ended.get(), 2);
    });
}

#[test]
fn the_end_of_a_run_finishes_a_started_routine_and_reports_its_failure() {
    check(|| {
        let steps = Arc::new(Steps::default());
        let [handle] = crate::run(work!(|| Ok([shajara::start(serve(steps.clone()))]))).unwrap();
        assert_eq!((steps.cleaned.get(), REPORTED.get()), (1, 1));
        assert!(block_on(handle).unwrap_err().is_canceled());
    });
}
