//! A run on the virtual clock stalls for one of a few reasons, and its report says which (rule 47).

use std::future::pending;
use std::thread;

use futures_lite::StreamExt;
use shajara::prelude::*;
use shajara::{Runtime, ScopeError, Stalled};
use shajara_tests::ms;

fn impatient() -> Runtime {
    Runtime::new().virtual_clock().stall_limit(ms(40))
}

#[track_caller]
fn assert_stalled<T>(outcome: Result<T, ScopeError>, reason: &str) {
    let error = outcome.err().unwrap();
    let report = error.find::<Stalled>().unwrap().to_string();
    assert!(report.contains(reason), "{report}");
}

#[routine]
fn heartbeat() {
    loop {
        sleep!(30s);
    }
}

#[test]
fn only_daemons_take_steps() {
    let beside_a_daemon = work!(|| {
        daemon!(heartbeat());
        pending::<()>().await;
    });
    let beside_a_started_routine = work!(|| {
        let _heartbeat = shajara::start(heartbeat());
        pending::<()>().await;
    });
    let beside_a_daemons_thread = work!(|| {
        daemon!(|| parallel!(heartbeat()));
        pending::<()>().await;
    });
    assert_stalled(impatient().run(beside_a_daemon), "only daemons");
    assert_stalled(impatient().run(beside_a_started_routine), "only daemons");
    assert_stalled(impatient().run(beside_a_daemons_thread), "only daemons");
}

#[test]
fn processes_spin_while_a_timer_is_pending() {
    let count = work!(|| timeout!(1s, || consume!(
        flow!(|| loop {
            emit!(())
        }),
        |items| items.count().await
    )));
    assert_stalled(impatient().run(count), "processes kept spinning");
}

#[test]
fn processes_spin_while_a_timer_of_tokios_is_pending() {
    let yielding = work!(|| {
        let spin = async {
            loop {
                tokio::task::yield_now().await;
            }
        };
        let _elapsed = tokio::time::timeout(ms(1000), spin).await;
    });
    let ceding = work!(|| {
        let task = tokio::spawn(tokio::time::sleep(ms(1000)));
        while !task.is_finished() {
            cede!();
        }
    });
    assert_stalled(impatient().run(yielding), "processes kept spinning");
    assert_stalled(impatient().run(ceding), "processes kept spinning");
}

#[shajara::test(stall_limit = 20ms)]
fn processes_may_spin_while_no_timer_is_pending() {
    sleep!(1s);
    tokio::time::sleep(ms(1000)).await;
    let start = now!();
    for _ in 0..100 {
        thread::sleep(ms(1));
        tokio::task::yield_now().await;
    }
    assert_eq!(now!(), start);
}

#[shajara::test(io_wait = 100ms, stall_limit = 20ms)]
fn the_wait_for_io_may_outlast_the_limit() {
    let start = now!();
    sleep!(1s);
    tokio::time::sleep(ms(1000)).await;
    assert_eq!(now!() - start, ms(2000));
}

#[test]
fn a_run_stalls_once_its_wait_for_io_is_over() {
    let outcome = impatient()
        .io_wait(ms(60))
        .run(work!(|| pending::<()>().await));
    assert_stalled(outcome, "nothing happened");
}

#[test]
fn tokios_tasks_spin_or_tick_alone() {
    let spinning = work!(|| {
        let _task = tokio::spawn(async {
            loop {
                tokio::task::yield_now().await;
            }
        });
        sleep!(1s);
    });
    let ticking = work!(|| {
        let _task = tokio::spawn(async {
            loop {
                tokio::time::sleep(ms(1)).await;
            }
        });
        pending::<()>().await;
    });
    assert_stalled(impatient().run(spinning), "tokio's tasks kept spinning");
    assert_stalled(impatient().run(ticking), "only tokio's tasks");
}

#[test]
fn only_tokios_pool_holds_the_clock() {
    let (_never_sent, receiver) = std::sync::mpsc::channel::<()>();
    let held = work!(move || {
        let _task = tokio::task::spawn_blocking(move || receiver.recv());
        defer!(sleep!(1s));
        sleep!(1s);
    });
    assert_stalled(impatient().run(held), "only tokio's blocking pool");
}

#[shajara::test(stall_limit = 20ms)]
#[should_panic(expected = "nothing happened for 20ms")]
fn the_attribute_sets_the_limit() {
    pending::<()>().await;
}

#[shajara::test(stall_limit = 20ms)]
fn a_simulation_may_outlast_the_limit() -> Result<()> {
    let (start, (done, result)) = (now!(), future!());
    spawn!(move || {
        for _day in 0..100 {
            thread::sleep(ms(1));
            sleep!(1440min);
        }
        done.settle(());
    });
    result.await?;
    assert_eq!((now!() - start).as_secs(), 100 * 86_400);
    Ok(())
}

#[shajara::test(stall_limit = 10ms)]
fn a_long_wait_beside_a_heartbeat_is_no_stall_if_a_timer_will_end_it() {
    daemon!(heartbeat());
    sleep!(ms(30_000 * 2000));
    assert!(
        timeout!(ms(30_000 * 2000), pending::<()>())
            .unwrap_err()
            .is_timeout()
    );
}
