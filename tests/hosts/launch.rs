//! `launch`: a tree as a future, and what becomes of it when that is dropped (rule 23).

use std::future::pending;
use std::sync::mpsc;
use std::thread;

use futures_lite::future::{block_on, poll_once};
use shajara::launch;
use shajara::prelude::*;
use shajara_tests::{Local, Log, alone, fail, ms};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;

use crate::support::hosts::*;

/// Waits for ever. Its cleanup waits too, in a child and in itself, and then says that it is done.
#[routine]
fn serve(log: Log, done: oneshot::Sender<()>) {
    defer!(done.send(()).unwrap());
    let _local = Local(&log, "local");
    defer!({
        sleep!(1ms);
        log.push("cleanup");
    });
    let _ = branch!(|| {
        defer!({
            sleep!(1ms);
            log.push("child's cleanup");
        });
        log.push("started");
        pending::<()>().await;
    });
    log.push("unreachable");
}

const SERVED: [&str; 4] = ["started", "child's cleanup", "cleanup", "local"];

#[test]
fn a_launch_gives_its_value_once_its_tree_has_converged() {
    #[routine]
    fn work(log: Log) -> Result<u32> {
        spawn!(move || {
            sleep!(1ms);
            log.push("spawned");
        });
        let (one, two) = all!(async { 1 }, || {
            sleep!(1ms);
            2
        })?;
        Ok(one + two)
    }
    on_every_host(|| async {
        let log = Log::default();
        assert_eq!(launch(work(log.clone())).await.unwrap(), 3);
        assert_eq!(log.take(), ["spawned"]);
    });
}

#[test]
fn a_failure_or_a_panic_comes_back_as_an_error() {
    #[routine]
    fn work(panics: bool) -> Result<()> {
        sleep!(1ms);
        assert!(!panics, "bang");
        Ok(fail("refused")?)
    }
    on_every_host(|| async {
        let error = launch(work(false)).await.unwrap_err();
        assert_eq!(fault_of(&error), Some("refused"));
        assert!(launch(work(true)).await.unwrap_err().is_panic());
    });
}

/// Rule 9.
#[test]
fn a_launch_that_is_never_polled_runs_nothing() {
    let (log, (done, mut finished)) = (Log::default(), oneshot::channel());
    drop(launch(serve(log.clone(), done)));
    assert_eq!(
        finished.try_recv(),
        Err(oneshot::error::TryRecvError::Closed)
    );
    assert!(log.take().is_empty());
}

#[test]
fn dropping_a_launch_cancels_it_and_its_cleanup_finishes() {
    on_every_host(|| async {
        let (log, (done, finished)) = (Log::default(), oneshot::channel());
        drop(started(launch(serve(log.clone(), done))).await);
        finished.await.unwrap();
        assert_eq!(log.take(), SERVED);
    });
}

#[test]
fn aborting_a_tokio_task_cleans_up_its_launch() {
    on_tokio(|| async {
        let (log, (done, finished)) = (Log::default(), oneshot::channel());
        let task = tokio::spawn(started(launch(serve(log.clone(), done))).await);
        task.abort();
        assert!(task.await.unwrap_err().is_cancelled());
        finished.await.unwrap();
        assert_eq!(log.take(), SERVED);
    });
}

#[test]
fn a_launch_moves_between_threads_from_poll_to_poll() {
    #[routine]
    fn work(resume: oneshot::Receiver<()>) -> Result<bool> {
        let first = thread::current().id();
        timeout!(1min, resume)?;
        Ok(thread::current().id() != first)
    }
    let (go, resume) = oneshot::channel();
    let launch = block_on(started(launch(work(resume))));
    go.send(()).unwrap();
    assert!(thread::spawn(|| block_on(launch)).join().unwrap().unwrap());
}

#[test]
fn cleanup_after_a_drop_uses_new_timers_and_the_sockets_of_the_runtime_that_polled_it() {
    #[routine]
    fn talk(mut stream: TcpStream) -> Result<()> {
        defer!({
            tokio::time::sleep(ms(1)).await;
            stream.write_all(b"goodbye").await?;
        });
        pending().await
    }
    on_tokio(|| async {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let stream = TcpStream::connect(listener.local_addr().unwrap()).await;
        let (mut peer, _) = listener.accept().await.unwrap();
        let launch = started(launch(talk(stream.unwrap()))).await;
        // This thread knows of no runtime.
        thread::spawn(|| drop(launch)).join().unwrap();
        let mut heard = String::new();
        peer.read_to_string(&mut heard).await.unwrap();
        assert_eq!(heard, "goodbye");
    });
}

#[test]
fn cleanup_finishes_when_the_runtime_shuts_down_under_its_launch() {
    for runtime in [current_thread(), multi_thread(2)] {
        let (log, (done, finished)) = (Log::default(), oneshot::channel());
        runtime.spawn(runtime.block_on(started(launch(serve(log.clone(), done)))));
        drop(runtime);
        block_on(finished).unwrap();
        assert_eq!(log.take(), SERVED);
    }
}

#[test]
fn cleanup_moves_to_a_library_thread_with_new_timers_when_the_runtime_has_gone() {
    #[routine]
    fn work(place: mpsc::Sender<String>) -> Result<()> {
        defer!({
            tokio::time::sleep(ms(1)).await;
            place.send(thread_name())?;
        });
        pending().await
    }
    for runtime in [current_thread(), multi_thread(2)] {
        let (place, places) = mpsc::channel();
        let launch = runtime.block_on(started(launch(work(place))));
        drop(runtime);
        drop(launch);
        assert_eq!(places.recv_timeout(PATIENCE).unwrap(), "shajara-cleanup");
    }
}

#[test]
fn cleanup_goes_on_while_its_runtime_is_idle_and_when_it_shuts_down() {
    #[routine]
    fn work(began: oneshot::Sender<()>, done: mpsc::Sender<()>) -> Result<()> {
        defer!({
            let _ = began.send(());
            for _ in 0..3 {
                tokio::task::yield_now().await;
                tokio::time::sleep(ms(5)).await;
                sleep!(1ms);
            }
            done.send(())?;
        });
        pending().await
    }
    for (begins, shuts_down) in [(false, false), (true, false), (true, true)] {
        let (runtime, (done, finished)) = (current_thread(), mpsc::channel());
        runtime.block_on(async {
            let (began, beginning) = oneshot::channel();
            drop(started(launch(work(began, done))).await);
            if begins {
                beginning.await.unwrap();
            }
        });
        let _idle = Some(runtime).filter(|_| !shuts_down);
        finished.recv_timeout(PATIENCE).unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn tokios_timers_in_a_cleanup_follow_a_paused_clock() {
    let (done, finished) = oneshot::channel();
    let work = work!(move || {
        defer!({
            tokio::time::sleep(PATIENCE).await;
            done.send(()).unwrap();
        });
        pending::<()>().await;
    });
    let start = std::time::Instant::now();
    drop(started(launch(work)).await);
    finished.await.unwrap();
    assert!(start.elapsed() < PATIENCE);
}

#[test]
fn cleanup_that_the_runtime_fails_by_going_is_reported_and_the_rest_still_runs() {
    #[routine]
    fn work(log: Log, cleaning: oneshot::Sender<()>) {
        defer!(log.push("outer cleanup"));
        let mut nap = Box::pin(tokio::time::sleep(PATIENCE));
        defer!({
            poll_once(&mut nap).await;
            cleaning.send(()).unwrap();
            nap.await;
        });
        pending::<()>().await;
    }
    alone(|| {
        let reports = reports();
        for runtime in [current_thread(), multi_thread(2)] {
            let (log, (cleaning, began)) = (Log::default(), oneshot::channel());
            runtime.block_on(async {
                drop(started(launch(work(log.clone(), cleaning))).await);
                began.await.unwrap();
            });
            drop(runtime);
            let report = reports.recv_timeout(PATIENCE).unwrap();
            assert!(
                matches!(&report[..], [only] if only.contains("shutdown")),
                "{report:?}"
            );
            assert_eq!(log.take(), ["outer cleanup"]);
        }
    });
}

#[test]
fn a_failure_after_a_drop_reaches_the_hook_and_a_bare_cancellation_does_not() {
    #[routine]
    fn work() -> Result<()> {
        defer!({
            sleep!(1ms);
            fail("no rollback")?;
        });
        pending().await
    }
    alone(|| {
        let reports = reports();
        for runtime in [None, Some(multi_thread(1))] {
            let _context = runtime.as_ref().map(tokio::runtime::Runtime::enter);
            let (done, finished) = oneshot::channel();
            drop(block_on(started(launch(serve(Log::default(), done)))));
            block_on(finished).unwrap();
            drop(block_on(started(launch(work()))));
            assert_eq!(reports.recv_timeout(PATIENCE).unwrap(), ["no rollback"]);
        }
    });
}

#[shajara::test(real_clock)]
fn a_routine_can_await_a_launch_and_drop_it() -> Result<()> {
    let (log, (done, finished)) = (Log::default(), oneshot::channel());
    let inner = started(launch(serve(log.clone(), done))).await;
    assert!(timeout!(1ms, inner).unwrap_err().is_timeout());
    finished.await?;
    assert_eq!(log.take(), SERVED);
    Ok(())
}

/// Rule 6.
#[test]
fn timers_need_no_time_driver() {
    let bare = tokio::runtime::Builder::new_current_thread().build();
    let start = std::time::Instant::now();
    bare.unwrap()
        .block_on(launch(work!(|| sleep!(5ms))))
        .unwrap();
    assert!(start.elapsed() >= ms(5));
}

/// A thread uses the memory of an ended launch again, which must not show.
#[test]
fn a_launch_inherits_nothing_from_those_that_ended_before_it() {
    static USER: ContextKey<&str> = ContextKey::new("user");
    #[routine]
    fn first() -> Result<shajara::ScopeId> {
        bind!(USER, "ada");
        spawn!(|| ()).await?;
        // This leaves an alarm set, which fires between the two launches or during the second.
        let _ = timeout!(5ms, || blocking!(|| thread::sleep(ms(1))));
        Ok(here!().scope_id())
    }
    #[routine]
    fn second() -> Result<(shajara::ScopeId, String, Option<&'static str>)> {
        let start = now!();
        sleep!(10ms);
        assert!(now!() - start >= ms(10));
        Ok((here!().scope_id(), here!().scope_path(), lookup!(USER)))
    }
    for pause in [0, 10] {
        let scope = shajara::Scope::new();
        let earlier = block_on(scope.launch(first())).unwrap();
        thread::sleep(ms(pause));
        let later = launch(second());
        block_on(scope.cancel()).unwrap();
        let (id, path, user) = block_on(later).unwrap();
        assert_ne!(id, earlier);
        assert_eq!((&*path, user), ("second", None));
    }
}

/// Rule 19.
#[test]
fn a_timer_or_a_waker_that_outlives_its_launch_does_not_touch_the_next() {
    #[routine]
    fn first() -> Result<(shajara::Timer, std::task::Waker)> {
        let waker = std::future::poll_fn(|context| context.waker().clone().into()).await;
        Ok((timer!(5ms), waker))
    }
    #[routine]
    fn second(timer: shajara::Timer, stale: std::task::Waker) -> Result<()> {
        let (mut polls, mut nap) = (0, timer!(10ms));
        let counted = std::future::poll_fn(|context| {
            polls += 1;
            stale.wake_by_ref();
            std::pin::Pin::new(&mut nap).poll(context)
        });
        counted.await;
        timer.await;
        assert!(polls <= 2, "{polls} polls");
        Ok(())
    }
    let (timer, waker) = block_on(launch(first())).unwrap();
    block_on(launch(second(timer, waker))).unwrap();
}
