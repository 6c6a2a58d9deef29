//! Every launch has an owner, and the end of a run cancels and waits in phases (rules 23, 38 and 40).

use std::future::pending;
use std::sync::{Arc, Mutex, mpsc};

use futures_lite::StreamExt;
use futures_lite::future::{block_on, or, poll_once};
use shajara::prelude::*;
use shajara::{FlowStream, Runtime, Scope, launch, run};
use shajara_tests::{Log, Timeline, alone, fail, ms};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::support::hosts::*;

static USER: ContextKey<&str> = ContextKey::new("user");

#[routine]
fn lease(log: Log, name: &'static str) {
    defer!({
        sleep!(5ms);
        log.push(name);
    });
    pending::<()>().await;
}

#[routine(yields = u32)]
fn rows(log: Log) {
    defer!({
        sleep!(10s);
        log.push("cursor closed");
    });
    emit!(1);
}

fn run_virtually(routine: impl Routine<Output = ()>) {
    Runtime::new().virtual_clock().run(routine).unwrap();
}

#[shajara::test]
fn background_work_has_its_spawners_context_and_no_deadline() -> Result<()> {
    let (jobs, (seen, views)) = (Scope::new(), mpsc::channel());
    for user in ["ada", "grace"] {
        bind!(USER, user);
        let view = |seen: mpsc::Sender<_>| work!(move || seen.send((lookup!(USER), deadline!())));
        timeout!(5s, || jobs.spawn(view(seen.clone())))?;
        timeout!(5s, || blocking!(|| jobs.spawn(view(seen.clone()))))?;
    }
    jobs.drain(PATIENCE).await?;
    let expected = ["ada", "ada", "grace", "grace"].map(|user| (Some(user), None));
    let mut views = Vec::from_iter(views.try_iter());
    views.sort();
    assert_eq!(views, expected);
    Ok(())
}

#[test]
fn a_launch_that_is_given_to_a_dead_runtime_cleans_up() {
    let (runtime, scope, log) = (multi_thread(1), Scope::new(), Log::default());
    let request = runtime.block_on(started(scope.launch(lease(log.clone(), "released"))));
    let handle = runtime.handle().clone();
    drop(runtime);
    let _entered = handle.enter();
    tokio::spawn(request);
    block_on(scope.cancel()).unwrap();
    assert_eq!(log.take(), ["released"]);
}

#[test]
fn a_stream_goes_on_when_its_reader_leaves_an_idle_runtime() {
    #[routine(yields = u32)]
    fn count() {
        for number in 0..3 {
            emit!(number);
        }
    }
    let mut numbers = count().into_stream();
    let idle = current_thread();
    assert_eq!(idle.block_on(numbers.next()).unwrap().unwrap(), 0);
    assert_eq!(block_on(numbers.count()), 2);
}

#[shajara::test]
fn a_stream_that_drops_itself_does_not_wait_for_itself() {
    type Registry = Arc<Mutex<Option<FlowStream<u32>>>>;
    #[routine(yields = u32)]
    fn subscription(registry: Registry) {
        defer!(drop(registry.lock().unwrap().take()));
        _ = timeout!(1s, || emit!(1));
    }
    let registry = Registry::default();
    let mut stream = subscription(registry.clone()).into_stream();
    stream.next().await;
    *registry.lock().unwrap() = Some(stream);
    sleep!(2s);
    assert!(registry.lock().unwrap().is_none());
}

#[shajara::test]
fn a_scope_waits_for_the_stream_in_a_value_that_nobody_took() -> Result<()> {
    #[routine]
    fn respond(log: Log) -> Result<FlowStream<u32>> {
        defer!(sleep!(2s));
        let mut body = rows(log).into_stream();
        body.next().await;
        Ok(body)
    }
    let (requests, log) = (Scope::new(), Log::default());
    let request = requests.launch(respond(log.clone()));
    tokio::spawn(or(async { drop(request.await) }, timer!(1s))).await?;
    requests.cancel().await?;
    assert_eq!(log.take(), ["cursor closed"]);
    Ok(())
}

#[shajara::test]
fn a_launch_outlives_the_process_that_first_polled_it() -> Result<()> {
    let (moved, has_moved) = mpsc::channel();
    let first = timeout!(1s, || {
        let nap = started(launch(work!(|| sleep!(5s)))).await;
        moved.send(tokio::spawn(nap)).unwrap();
        pending::<()>().await;
    });
    assert!(first.unwrap_err().is_timeout());
    has_moved.try_recv()?.await??;
    Ok(())
}

#[shajara::test]
fn a_drain_admits_what_its_launches_start_at_any_depth() -> Result<()> {
    #[routine(boxed)]
    fn chain(jobs: Scope, log: Log, left: u32) -> Result<()> {
        sleep!(1s);
        log.push(left.to_string());
        if left > 0 {
            let spawn = work!(move || blocking!(|| jobs.spawn(chain(jobs.clone(), log, left - 1))));
            launch(spawn).await?;
        }
        Ok(())
    }
    let (jobs, log) = (Scope::new(), Log::default());
    jobs.spawn(chain(jobs.clone(), log.clone(), 2));
    jobs.drain(PATIENCE).await?;
    assert_eq!(log.take(), ["2", "1", "0"]);
    Ok(())
}

#[test]
fn a_refused_spawn_starts_cancelled_and_is_reported() {
    alone(|| {
        let (reports, jobs, log) = (reports(), Scope::new(), Log::default());
        block_on(jobs.drain(PATIENCE)).unwrap();
        jobs.spawn(lease(log.clone(), "released"));
        assert!(reports.try_recv().unwrap()[0].contains("draining or cancelled"));
        block_on(jobs.cancel()).unwrap();
        assert_eq!(log.take(), ["released"]);

        let taken = block_on(jobs.start(work!(|| sleep!(1ms))));
        assert!(taken.unwrap_err().is_canceled() && reports.try_recv().is_err());
        drop(jobs.start(work!(|| ())));
        assert!(reports.try_recv().is_ok());
    });
}

#[shajara::test]
fn launches_that_wait_on_their_own_scope_do_not_wait_for_each_other() -> Result<()> {
    #[routine]
    fn peer(scope: Scope, log: Timeline) -> Result<()> {
        defer!({
            launch(work!(move || scope.cancel().await)).await?;
            sleep!(1s);
            log.push(now!(), "peer");
        });
        pending().await
    }
    let (scope, log) = (Scope::new(), Timeline::new(now!()));
    (0..2).for_each(|_| scope.spawn(peer(scope.clone(), log.clone())));
    // A waiter outside the scope waits for them all.
    scope.cancel().await?;
    assert_eq!(log.take().len(), 2);
    Ok(())
}

#[test]
fn spawn_local_panics_at_the_call_with_no_local_executor() {
    let (jobs, runtime) = (Scope::new(), multi_thread(1));
    let spawn = |jobs: Scope| move || jobs.spawn_local(work!(|| ()));
    assert!(std::thread::spawn(spawn(jobs.clone())).join().is_err());
    let in_task = spawn(jobs.clone());
    assert!(
        runtime
            .block_on(runtime.spawn(async move { in_task() }))
            .is_err()
    );
    assert!(jobs.is_empty());
}

#[test]
fn a_run_does_not_panic_to_find_a_local_set() {
    #[routine]
    async fn supervise() -> Result<()> {
        let jobs = Scope::new();
        defer!(jobs.drain(ms(5)).await?);
        jobs.spawn(work!(|| sleep!(60min)));
        pending().await
    }
    alone(|| {
        let (panicked, panics) = mpsc::channel();
        std::panic::set_hook(Box::new(move |_| _ = panicked.send(())));
        let local = || shajara::launch_local(work!(|| supervise().await));
        run_virtually(work!(|| _ = timeout!(1s, local())));
        assert!(panics.try_recv().is_err());
    });
}

#[test]
fn the_end_of_a_run_cancels_every_launch_that_began_in_it() {
    let (scope, log) = (Scope::new(), Log::default());
    let mut held = None;
    run_virtually(work!(|| {
        scope.spawn(lease(log.clone(), "a scope's"));
        std::mem::forget(started(launch(lease(log.clone(), "forgotten"))).await);
        held = Some(started(launch(lease(log.clone(), "held"))).await);
    }));
    let mut released = log.take();
    released.sort();
    assert_eq!(released, ["a scope's", "forgotten", "held"]);
    let error = block_on(held.unwrap()).unwrap_err();
    assert!(error.is_canceled());
    assert_eq!(
        error.to_string(),
        "scope `lease` was cancelled, because its run has ended"
    );
    // The scope itself is still open.
    block_on(scope.launch(work!(|| ()))).unwrap();
}

#[test]
fn the_end_of_a_run_waits_for_what_cleanup_starts_and_does_not_cancel_it() {
    #[routine]
    fn order(jobs: Scope, log: Log) {
        defer!(jobs.spawn(work!(move || {
            sleep!(1min);
            log.push("receipt");
        })));
        pending::<()>().await;
    }
    let (jobs, log) = (Scope::new(), Log::default());
    run_virtually(work!(|| jobs.spawn(order(jobs.clone(), log.clone()))));
    assert_eq!(log.take(), ["receipt"]);
}

#[test]
fn a_launch_in_a_tokio_task_can_use_its_socket_when_the_run_ends() {
    #[routine]
    async fn talk(mut socket: TcpStream, began: shajara::Settle<()>) -> Result<()> {
        defer!({
            tokio::time::sleep(ms(5)).await;
            socket.write_all(b"goodbye").await?;
        });
        began.settle(());
        pending().await
    }
    let runtime = multi_thread(1);
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let program = work!(|| -> Result<()> {
        let (socket, (began, beginning)) =
            (TcpStream::connect(listener.local_addr()?).await?, future!());
        tokio::spawn(talk(socket, began));
        Ok(beginning.await?)
    });
    run(program).unwrap();
    let (mut peer, mut heard) = (
        runtime.block_on(listener.accept()).unwrap().0,
        String::new(),
    );
    runtime.block_on(peer.read_to_string(&mut heard)).unwrap();
    assert_eq!(heard, "goodbye");
}

#[test]
fn a_task_that_keeps_making_launches_does_not_hold_up_the_end_of_a_run() {
    #[routine]
    fn probe(log: Log) {
        log.push("began");
        defer!({
            tokio::time::sleep(ms(30)).await;
            log.push("ended");
        });
        pending::<()>().await;
    }
    let (log, (probing, is_probing)) = (Log::default(), shajara::promise());
    let own = log.clone();
    let probes = async move {
        loop {
            poll_once(launch(probe(own.clone()))).await;
            probing.settle(());
            tokio::time::sleep(ms(2)).await;
        }
    };
    run(work!(|| {
        tokio::spawn(probes);
        is_probing.await
    }))
    .unwrap();
    let events = log.take();
    let ended = events.iter().filter(|event| *event == "ended").count();
    assert_eq!(2 * ended, events.len());
}

#[test]
fn a_failure_that_a_held_future_never_takes_is_reported_once_at_the_end_of_the_run() {
    alone(|| {
        let (reports, mut held) = (reports(), None);
        run_virtually(work!(|| {
            held = Some(shajara::start(work!(|| fail("unseen"))));
            sleep!(1s);
        }));
        assert_eq!(reports.try_recv().unwrap(), ["unseen"]);
        assert!(block_on(held.unwrap()).unwrap_err().is_canceled());
    });
}

#[test]
fn a_run_waits_for_a_spawn_blocking_that_has_begun() {
    let (log, (began, beginning)) = (Log::default(), shajara::promise());
    let own = log.clone();
    let save = move || {
        began.settle(());
        std::thread::sleep(ms(100));
        own.push("saved");
    };
    run(work!(|| {
        tokio::task::spawn_blocking(save);
        beginning.await
    }))
    .unwrap();
    assert_eq!(log.take(), ["saved"]);
}
