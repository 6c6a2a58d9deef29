//! Who runs next, and that nothing starves (rules 4, 5 and 7).

use std::cell::Cell;
use std::future::{poll_fn, ready};
use std::task::Poll;
use std::time::Duration;

use shajara::prelude::*;
use shajara_tests::{Fault, Log, ending, fail, refuse, reply};

#[shajara::test]
fn call_gives_the_routines_own_error_and_fails_nothing() {
    let outcome = call!(refuse(1, "busy"));
    assert_eq!(outcome, Err(Fault("busy")));
}

#[test]
fn run_inside_a_routine_fails_and_names_await() {
    #[routine]
    fn outer() -> Result<&'static str> {
        Ok(shajara::run(reply(1, "inner"))?)
    }

    let error = shajara::run(outer()).unwrap_err();
    assert!(error.is_panic());
    assert!(error.failures()[0].to_string().contains(".await"));
    assert_eq!(shajara::run(reply(1, "later")).unwrap(), "later");
}

// Rule 4.
#[shajara::test]
fn the_spawner_goes_on_first_and_processes_take_turns() -> Result<()> {
    #[routine]
    fn two_steps(log: &Log, name: &str) {
        log.push(format!("{name}1"));
        cede!();
        log.push(format!("{name}2"));
    }

    let log = Log::default();
    branch!(|| {
        spawn!(two_steps(&log, "a"));
        spawn!(two_steps(&log, "b"));
        call!(two_steps(&log, "entry"));
    })?;
    assert_eq!(log.take(), ["entry1", "a1", "b1", "entry2", "a2", "b2"]);
    Ok(())
}

// Rule 4.
#[shajara::test]
fn a_zero_sleep_lets_others_run_and_takes_no_time() -> Result<()> {
    let log = Log::default();
    let start = now!();
    branch!(|| {
        spawn!(|| log.push("other"));
        sleep!(0ms);
        log.push("sleeper");
        for _ in 0..1000 {
            sleep!(Duration::ZERO);
        }
    })?;
    let took = now!() - start;
    assert_eq!(log.take(), ["other", "sleeper"]);
    assert_eq!(took, Duration::ZERO);
    Ok(())
}

// Rule 5.
#[shajara::test]
fn no_queued_process_runs_while_a_branch_is_entered_or_left() -> Result<()> {
    let log = Log::default();
    branch!(|| {
        spawn!(|| log.push("queued"));
        branch!(|| log.push("child"))?;
        log.push("caller");
        Ok(())
    })?;
    assert_eq!(log.take(), ["child", "caller", "queued"]);
    Ok(())
}

// Rule 4.
#[shajara::test]
fn new_woken_and_ceding_processes_share_one_queue_across_scopes() -> Result<()> {
    let log = Log::default();
    let (settle, promise) = future!();
    branch!(|| {
        spawn!(|| branch!(|| promise.await.map(|()| log.push("woken"))));
        cede!();
        spawn!(|| log.push("new, before the wake"));
        settle.settle(());
        spawn!(|| log.push("new, after the wake"));
        cede!();
        log.push("ceded");
    })?;
    assert_eq!(
        log.take(),
        [
            "new, before the wake",
            "woken",
            "new, after the wake",
            "ceded"
        ]
    );
    Ok(())
}

// Rule 4.
#[shajara::test]
fn many_wakes_give_one_turn() {
    let mut polls = 0;
    let outcome = timeout!(
        1s,
        poll_fn(|context| {
            polls += 1;
            if polls == 1 {
                (0..10).for_each(|_| context.waker().wake_by_ref());
            }
            Poll::<()>::Pending
        })
    );
    assert_eq!((ending(&outcome).as_str(), polls), ("timeout", 2));
}

// Rules 4 and 5.
#[shajara::test]
fn a_call_a_spawn_a_defer_and_a_ready_future_let_nobody_in() -> Result<()> {
    let log = Log::default();
    branch!(|| {
        spawn!(|| log.push("queued"));
        for _ in 0..1000 {
            defer!(ready(()).await);
            spawn!(|| ());
            call!(work!(|| ready(()).await));
        }
        log.push("entry");
    })?;
    assert_eq!(log.take(), ["entry", "queued"]);
    Ok(())
}

// Rule 5.
#[shajara::test]
fn every_single_child_scope_runs_like_a_call() -> Result<()> {
    let log = Log::default();
    branch!(|| {
        spawn!(|| log.push("queued"));
        timeout!(1s, || log.push("timeout"))?;
        shield!(|| log.push("shield"))?;
        guard!(|_| Ok(Some(())), || resumable!(|| log.push("resumable")))?;
        autonomy!(shajara::Policy::new(), || log.push("autonomy"))?;
        log.push(ending(&branch!(|| fail("no"))));
        Ok(())
    })?;
    assert_eq!(
        log.take(),
        [
            "timeout",
            "shield",
            "resumable",
            "autonomy",
            "failed: no",
            "queued"
        ]
    );
    Ok(())
}

// Rule 5.
#[shajara::test]
fn callers_run_next_when_a_spawned_process_ends_their_scope() -> Result<()> {
    let log = Log::default();
    branch!(|| {
        spawn!(|| {
            sleep!(1ms);
            log.push("bystander");
        });
        branch!(|| {
            branch!(|| {
                spawn!(|| log.push("last process"));
                spawn!(|| sleep!(1ms));
                sleep!(1ms);
            })?;
            log.push("caller");
            Ok(())
        })?;
        log.push("its caller");
        Ok(())
    })?;
    assert_eq!(
        log.take(),
        ["last process", "bystander", "caller", "its caller"]
    );
    Ok(())
}

// Rule 5.
#[shajara::test]
fn a_cancelled_caller_gets_a_finished_value_and_stops_at_its_next_suspension() {
    let log = Log::default();
    let outcome = timeout!(5ms, || {
        let value = branch!(|| {
            defer!(sleep!(10ms));
            "finished"
        })?;
        log.push(value);
        cede!();
        log.push("went on");
        Ok(())
    });
    assert_eq!(ending(&outcome), "timeout");
    assert_eq!(log.take(), ["finished"]);
}

// Rule 5.
#[shajara::test]
fn a_value_passes_through_cancelled_callers_that_do_not_suspend() -> Result<()> {
    let taken = branch!(|| {
        let process = spawn!(|| branch!(|| timeout!(1s, || shield!(reply(10, "taken")))));
        sleep!(5ms);
        process.cancel();
        process.await
    })?;
    assert_eq!(taken, "taken");
    Ok(())
}

// Rules 5 and 6.
#[shajara::test]
fn work_that_is_ready_at_once_always_beats_a_zero_timeout() {
    for round in 0..500 {
        let outcome = timeout!(Duration::ZERO, ready(()));
        assert_eq!(ending(&outcome), "ok", "in round {round}");
    }
    for round in 0..500 {
        let outcome = timeout!(Duration::ZERO, reply(1, "late"));
        assert_eq!(ending(&outcome), "timeout", "in round {round}");
    }
}

// Rule 7.
#[shajara::test]
fn a_loop_over_ready_operations_lets_others_run() -> Result<()> {
    for operation in ["branch", "channel", "closed", "promise", "timer", "each"] {
        let served = Cell::new(false);
        branch!(|| -> Result<()> {
            let (sender, receiver) = channel!();
            let (_, closed) = channel!();
            let (settle, promise) = future!();
            settle.settle(());
            spawn!(|| served.set(true));
            for _ in 0..1000 {
                match operation {
                    "branch" => branch!(|| ())?,
                    "channel" => {
                        sender.send(()).await?;
                        receiver.recv().await?;
                    }
                    "closed" => closed.recv().await.unwrap_or(()),
                    "promise" => promise.clone().await?,
                    "timer" => timer!(0ms).await,
                    _ => drop(each!(0..0, |_| ())?),
                }
            }
            assert!(served.get(), "a loop of {operation} starved the tree");
            Ok(())
        })?;
    }
    Ok(())
}

// Rule 7.
#[shajara::test(real_clock)]
fn a_busy_tree_serves_its_timers() {
    let (sender, receiver) = channel!();
    let outcomes = [
        timeout!(2ms, || loop {
            cede!();
        }),
        timeout!(2ms, || loop {
            branch!(|| ()).unwrap();
        }),
        timeout!(2ms, || loop {
            shield!(|| ()).unwrap();
        }),
        timeout!(2ms, || loop {
            spawn!(|| ()).await.unwrap();
        }),
        timeout!(2ms, || loop {
            sender.send(()).await.unwrap();
            receiver.recv().await.unwrap();
        }),
        timeout!(2ms, || each!(0.., limit = 4, |_| ()).map(drop)),
        timeout!(2ms, || each!(0.., |_| ()).map(drop)),
    ];
    assert_eq!(outcomes.each_ref().map(ending), ["timeout"; 7]);
}

// Rule 7.
#[shajara::test]
fn a_nested_executor_is_not_stuck_by_the_budget() {
    let (sender, receiver) = channel!();
    let total = futures_lite::future::block_on(async {
        let mut total = 0;
        for number in 0..1000 {
            sender.send(number).await.unwrap();
            total += receiver.recv().await.unwrap();
        }
        total
    });
    assert_eq!(total, 499_500);
}
