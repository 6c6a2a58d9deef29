//! The owners of a thin launch count it, show it, cancel it and wait for it, as they do any other (rules 23 and 40).
//!
//! These tests use plain runtimes, since no launch of a `#[shajara::test]` stays thin under a `Scope`.

use std::convert::Infallible;
use std::future::pending;
use std::pin::{Pin, pin};
use std::sync::Barrier;
use std::task::{Context, Poll};

use futures_lite::future::{block_on, poll_once, yield_now};
use http::{Response, StatusCode};
use shajara::Scope;
use shajara::prelude::*;
use shajara_tests::{Local, Log};
use tokio::sync::oneshot;
use tower_layer::Layer;
use tower_service::Service;

use crate::support::hosts::{PATIENCE, current_thread, on_tokio};

static USER: ContextKey<&str> = ContextKey::new("user");

/// A service whose request is the handler that answers it.
struct Handle;

impl<F: Future<Output = &'static str> + Send + 'static> Service<F> for Handle {
    type Response = Response<String>;
    type Error = Infallible;
    type Future = Pin<Box<dyn Future<Output = Result<Response<String>, Infallible>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, handler: F) -> Self::Future {
        Box::pin(async {
            let response = Response::builder().header("answer", handler.await);
            Ok(response.body(String::new()).unwrap())
        })
    }
}

/// Starts a request under the layer of `scope`. It gives the handler's answer, or else the status.
fn request<F: Future<Output = &'static str> + Send + 'static>(
    scope: &Scope,
    handler: F,
) -> Pin<Box<impl Future<Output = Result<String, StatusCode>> + use<F>>> {
    let response = scope.layer().layer(Handle).call(handler);
    Box::pin(async {
        let Ok(response) = response.await;
        let answer = response.headers().get("answer").ok_or(response.status())?;
        Ok(answer.to_str().unwrap().to_owned())
    })
}

#[routine]
async fn relay(log: Log, reply: oneshot::Receiver<&'static str>) -> &'static str {
    let _local = Local(&log, "dropped");
    reply.await.unwrap()
}

#[routine]
async fn tidy(log: Log, name: &'static str) -> &'static str {
    defer!({
        yield_now().await;
        log.push(name);
    });
    pending().await
}

#[test]
fn a_scope_cancels_requests_that_are_not_being_polled() {
    on_tokio(async || {
        let (scope, log, (_sender, reply)) = (Scope::new(), Log::default(), oneshot::channel());
        let mut first = request(&scope, relay(log.clone(), reply));
        let mut second = request(&scope, tidy(log.clone(), "cleaned up"));
        assert!(poll_once(&mut first).await.is_none());
        assert!(poll_once(&mut second).await.is_none());
        assert_eq!(scope.len(), 2);

        scope.cancel().await.unwrap();
        let mut events = log.take();
        events.sort();
        assert_eq!(events, ["cleaned up", "dropped"]);
        assert!(scope.is_empty());
        assert_eq!(first.await, Err(StatusCode::SERVICE_UNAVAILABLE));
        assert_eq!(second.await, Err(StatusCode::SERVICE_UNAVAILABLE));
    });
}

#[test]
fn a_cancellation_wakes_the_task_that_last_polled_a_request() {
    on_tokio(async || {
        for moves in [false, true] {
            let scope = Scope::new();
            let mut response = request(&scope, tidy(Log::default(), "cleaned up"));
            if moves {
                assert!(poll_once(&mut response).await.is_none());
            }
            let (polled, was_polled) = oneshot::channel();
            let task = tokio::spawn(async move {
                assert!(poll_once(&mut response).await.is_none());
                polled.send(()).unwrap();
                response.await
            });
            was_polled.await.unwrap();
            scope.cancel().await.unwrap();
            assert_eq!(task.await.unwrap(), Err(StatusCode::SERVICE_UNAVAILABLE));
        }
    });
}

#[test]
fn a_request_goes_on_through_a_snapshot_and_a_drain() {
    on_tokio(async || {
        let (scope, (sender, reply)) = (Scope::new(), oneshot::channel());
        let mut response = request(&scope, relay(Log::default(), reply));
        assert!(poll_once(&mut response).await.is_none());
        let tree = scope.snapshot().to_string();
        assert!(tree.contains("relay: waits for `reply"), "{tree}");

        let mut drained = pin!(scope.drain(PATIENCE));
        assert!(poll_once(&mut drained).await.is_none());
        assert_eq!(scope.len(), 1);
        sender.send("done").unwrap();
        assert_eq!(response.await.unwrap(), "done");
        drained.await.unwrap();
    });
}

#[test]
fn a_scope_waits_for_the_cleanup_of_requests_that_are_dropped() {
    on_tokio(async || {
        let (scope, log, (_sender, reply)) = (Scope::new(), Log::default(), oneshot::channel());
        let plain = request(&scope, relay(log.clone(), reply));
        assert!(poll_once(plain).await.is_none());
        let deferring = request(&scope, tidy(log.clone(), "cleaned up"));
        assert!(poll_once(deferring).await.is_none());

        scope.drain(PATIENCE).await.unwrap();
        let mut events = log.take();
        events.sort();
        assert_eq!(events, ["cleaned up", "dropped"]);
    });
}

#[test]
fn a_cancellation_in_the_first_poll_of_a_request_waits_for_it_and_stops_it() {
    #[routine]
    async fn interrupted(scope: Scope, log: Log, cedes: u32) -> &'static str {
        let cancel = || block_on(poll_once(scope.cancel())).is_none();
        if std::thread::scope(|threads| threads.spawn(cancel).join().unwrap()) {
            log.push("waited for");
        }
        for _ in 0..cedes {
            cede!();
        }
        "done"
    }

    let stopped = Err(StatusCode::SERVICE_UNAVAILABLE);
    for (cedes, expected) in [(0, Ok("done".to_owned())), (24, stopped)] {
        let (scope, log) = (Scope::new(), Log::default());
        let response = request(&scope, interrupted(scope.clone(), log.clone(), cedes));
        assert_eq!(block_on(response), expected);
        assert_eq!(log.take(), ["waited for"]);
        block_on(scope.cancel()).unwrap();
    }
}

#[test]
fn a_request_inherits_from_the_call_of_layer() {
    #[routine]
    async fn user() -> &'static str {
        yield_now().await;
        lookup!(USER).unwrap_or("nobody")
    }

    let answer = shajara::run(work!(|| {
        bind!(USER, "ada");
        tokio::spawn(request(&Scope::new(), user())).await
    }));
    assert_eq!(answer.unwrap().unwrap(), "ada");
}

#[test]
fn jobs_that_are_cancelled_before_they_start_run_their_opening_defers_in_order() {
    let (jobs, log) = (Scope::new(), Log::default());
    current_thread().block_on(async {
        for name in ["first", "second", "third"] {
            let log = log.clone();
            jobs.spawn(work!(move || {
                defer!(log.push(name));
                pending::<()>().await;
            }));
        }
        assert_eq!(jobs.len(), 3);
        jobs.cancel().await.unwrap();
    });
    assert_eq!(log.take(), ["first", "second", "third"]);
}

/// There are more runs than a scope has shards on a small machine, so some meet in one.
#[test]
fn the_end_of_a_run_stops_its_own_jobs_in_a_scope_that_others_use() {
    const RUNS: usize = 9;
    let (jobs, barrier) = (Scope::new(), Barrier::new(RUNS));
    let run_twice = || {
        for _ in 0..2 {
            let log = Log::default();
            let ran = shajara::run(work!(|| {
                let own = log.clone();
                jobs.spawn(work!(move || _ = tidy(own, "cleaned up").await));
                tokio::task::yield_now().await;
                barrier.wait();
                log.push("ended");
            }));
            ran.unwrap();
            assert_eq!(log.take(), ["ended", "cleaned up"]);
        }
    };
    std::thread::scope(|threads| {
        for _ in 0..RUNS {
            threads.spawn(run_twice);
        }
    });
    assert!(jobs.is_empty());
}

#[test]
fn the_end_of_a_run_stops_requests_and_routines_that_have_cleanup_pending() {
    let (scope, log) = (Scope::new(), Log::default());
    let mut owned = request(&scope, tidy(log.clone(), "request"));
    let mut alone = Box::pin(tidy(log.clone(), "routine"));
    let held = shajara::run(work!(|| {
        let start = async move {
            poll_once(&mut owned).await;
            poll_once(&mut alone).await;
            (owned, alone)
        };
        tokio::spawn(start).await
    }));
    let mut events = log.take();
    events.sort();
    assert_eq!(events, ["request", "routine"]);
    assert!(held.is_ok() && scope.is_empty());
}
