//! How a cancellation spreads, and how processes unwind (rules 8 to 10).

use std::future::pending;
use std::sync::Arc;

use shajara::Canceled;
use shajara::prelude::*;
use shajara_tests::{Local, Log, Timeline, ending, fail, linger, ms, refuse, reply};

// Rule 9.
#[shajara::test]
fn locals_and_defers_unwind_in_one_reverse_order_on_every_path() {
    #[routine]
    fn leave(log: &Log, how: &str) -> Result<()> {
        let _first = Local(log, "first local");
        defer!(log.push("first defer"));
        let _second = Local(log, "second local");
        defer!({
            sleep!(1ms);
            log.push("second defer");
        });
        let _third = Local(log, "third local");
        match how {
            "error" => fail("broken")?,
            "panic" => panic!("broken"),
            "cancel" => cancel!(),
            "timeout" => sleep!(60min),
            _ => {}
        }
        Ok(())
    }

    let expected = [
        "third local",
        "second defer",
        "second local",
        "first defer",
        "first local",
    ];
    let log = Log::default();
    for how in ["return", "error", "panic", "cancel", "timeout"] {
        let outcome = timeout!(1s, leave(&log, how));
        assert_eq!(log.take(), expected, "on {how}");
        let ended = match outcome {
            Ok(()) => "return",
            Err(error) if error.is_panic() => "panic",
            Err(error) if error.is_timeout() => "timeout",
            Err(error) if error.is_canceled() => "cancel",
            Err(_) => "error",
        };
        assert_eq!(ended, how);
    }
}

// Rule 9.
#[shajara::test]
fn a_process_cancelled_before_it_starts_runs_only_up_to_its_first_wait() {
    let log = Log::default();
    let outcome = branch!(|| -> Result<()> {
        spawn!(|| {
            defer!(log.push("cleanup"));
            cede!();
            log.push("body");
        });
        spawn!(|| log.push("no defer"));
        cancel!()
    });
    assert!(outcome.unwrap_err().is_canceled());
    assert_eq!(log.take(), ["cleanup"]);
}

#[shajara::test]
fn cancelling_a_process_leaves_the_rest_of_its_scope_running() -> Result<()> {
    let log = Log::default();
    let (stopped, kept) = branch!(|| {
        let stopped = spawn!(linger(&log, "cleaned up"));
        let kept = spawn!(reply(20, "kept"));
        sleep!(10ms);
        stopped.cancel();
        (stopped.await.ok(), kept.await.ok())
    })?;
    assert_eq!((stopped, kept), (None, Some("kept")));
    assert_eq!(log.take(), ["cleaned up"]);
    Ok(())
}

// Rule 10.
#[shajara::test]
fn a_cancel_reaches_the_subtree_at_once_and_a_caller_unwinds_after_its_child() {
    let log = Log::default();
    let start = now!();
    let outcome = timeout!(10ms, || {
        spawn!(linger(&log, "first"));
        spawn!(linger(&log, "second"));
        spawn!(|| {
            defer!({
                sleep!(1ms);
                log.push("caller");
            });
            let _ = branch!(linger(&log, "child"));
            log.push("caught the cancellation");
        });
    });
    let took = now!() - start;
    assert!(outcome.unwrap_err().is_timeout());
    assert_eq!(log.take(), ["first", "second", "child", "caller"]);
    assert_eq!(took, ms(16));
}

/// Waits to be cancelled, and logs its name as it unwinds.
#[routine]
fn park(log: &Log, name: &'static str) {
    let _local = Local(log, name);
    pending::<()>().await;
}

// Rule 9.
#[shajara::test]
fn a_cancel_at_each_suspension_releases_what_was_acquired_and_no_more() {
    #[routine]
    fn steps(log: &Log) -> Result<()> {
        let _a = Local(log, "a");
        sleep!(10ms);
        defer!(log.push("b"));
        branch!(reply(10, ""))?;
        let _c = Local(log, "c");
        call!(work!(|| {
            defer!(log.push("called"));
            sleep!(10ms);
        }));
        defer!({
            cede!();
            log.push("d");
        });
        all!(reply(10, ""), reply(5, ""))?;
        let _e = Local(log, "e");
        spawn!(reply(10, "")).await?;
        defer!(log.push("f"));
        timer!(10ms).await;
        log.push("done");
        Ok(())
    }

    let log = Log::default();
    for (at, expected) in [
        (5, "a"),
        (15, "b a"),
        (25, "called c b a"),
        (35, "called d c b a"),
        (45, "called e d c b a"),
        (55, "called f e d c b a"),
        (65, "called done f e d c b a"),
    ] {
        let outcome = timeout!(ms(at), steps(&log));
        assert_eq!(log.take().join(" "), expected, "at {at} ms");
        assert_eq!(ending(&outcome), if at < 60 { "timeout" } else { "ok" });
    }
}

// Rule 9.
#[shajara::test]
fn work_that_never_starts_drops_its_captures_once() {
    #[routine]
    fn hold(_token: Arc<()>) {
        unreachable!("it is never started");
    }

    let token = Arc::new(());
    let outcome = timeout!(1ms, || {
        {
            defer!(sleep!(5ms));
        }
        spawn!(hold(token.clone()));
        assert_eq!(Arc::strong_count(&token), 2);
        let _ = all!(hold(token.clone()), hold(token.clone()));
        unreachable!("entering a scope is a suspension");
    });
    assert_eq!(ending::<()>(&outcome), "timeout");
    assert_eq!(Arc::strong_count(&token), 1);
}

// Rules 5 and 9.
#[shajara::test]
fn a_cancelled_process_runs_up_to_its_next_suspension_of_any_kind() {
    let log = Log::default();
    for next in [
        "cede", "sleep", "await", "branch", "timeout", "race", "each",
    ] {
        let outcome = timeout!(1ms, || -> Result<()> {
            {
                defer!(sleep!(5ms));
            }
            std::future::ready(()).await;
            spawn!(|| log.push("spawned"));
            defer!(log.push("cleanup"));
            log.push("ran on");
            match next {
                "cede" => cede!(),
                "sleep" => sleep!(1ms),
                "await" => pending().await,
                "branch" => branch!(|| log.push("entered"))?,
                "timeout" => timeout!(1s, || log.push("entered"))?,
                "race" => race!(|| log.push("entered"), pending::<()>())?,
                _ => drop(each!(0..1, |_| log.push("entered"))?),
            }
            log.push("went on");
            Ok(())
        });
        assert_eq!(ending(&outcome), "timeout");
        assert_eq!(log.take(), ["ran on", "cleanup"], "before {next}");
    }
}

// Rule 9.
#[shajara::test]
fn a_process_that_was_woken_and_then_cancelled_does_not_go_on() -> Result<()> {
    let log = Log::default();
    let (settle, promise) = future!();
    let outcome = branch!(|| {
        let process = spawn!(|| promise.await.map(|()| log.push("went on")));
        cede!();
        settle.settle(());
        process.cancel();
        Ok(process.await)
    })?;
    assert_eq!((outcome, log.take().len()), (Err(Canceled), 0));
    Ok(())
}

// Rule 9.
#[shajara::test]
fn cancellation_is_no_panic_and_poisons_no_lock() {
    struct Check<'a>(&'a Log);

    impl Drop for Check<'_> {
        fn drop(&mut self) {
            self.0.push(std::thread::panicking().to_string());
        }
    }

    let log = Log::default();
    let outcome = branch!(|| -> Result<()> {
        let _outer = Check(&log);
        defer!(cede!());
        let _inner = Check(&log);
        cancel!()
    });
    assert_eq!(ending(&outcome), "cancel");
    assert_eq!(log.take(), ["false", "false"]);
}

// Rule 10.
#[shajara::test]
fn processes_unwind_depth_first_and_in_creation_order() {
    let log = Log::default();
    let outcome = timeout!(1ms, || {
        spawn!(park(&log, "a"));
        spawn!(|| {
            let _caller = Local(&log, "b");
            branch!(|| {
                spawn!(|| all!(park(&log, "b.2.1"), park(&log, "b.2.2")));
                spawn!(park(&log, "b.3"));
                call!(park(&log, "b.1"));
            })
        });
        spawn!(park(&log, "c"));
        call!(park(&log, "entry"));
    });
    assert_eq!(ending(&outcome), "timeout");
    assert_eq!(
        log.take(),
        ["entry", "a", "b.1", "b.2.1", "b.2.2", "b.3", "b", "c"]
    );
}

// Rule 10.
#[shajara::test]
fn ready_processes_and_the_canceller_unwind_in_creation_order_too() {
    let log = Log::default();
    let outcome = branch!(|| {
        spawn!(park(&log, "waiting"));
        spawn!(|| -> Result<()> {
            let _local = Local(&log, "canceller");
            cede!();
            cancel!()
        });
        spawn!(|| {
            let _local = Local(&log, "ready");
            cede!();
            log.push("ran after the cancel");
        });
        call!(park(&log, "entry"));
    });
    assert_eq!(ending(&outcome), "cancel");
    assert_eq!(log.take(), ["entry", "waiting", "canceller", "ready"]);
}

// Rule 10.
#[shajara::test]
fn a_cleanup_can_take_a_lock_that_a_cancelled_sibling_holds() {
    let (log, lock) = (Log::default(), tokio::sync::Mutex::new(()));
    let outcome = timeout!(1ms, || {
        spawn!(|| {
            let _held = lock.lock().await;
            call!(park(&log, "holder"));
        });
        branch!(|| {
            defer!({
                let _held = lock.lock().await;
                log.push("cleanup");
            });
            sleep!(1s);
        })
    });
    assert_eq!(ending(&outcome), "timeout");
    assert_eq!(log.take(), ["holder", "cleanup"]);
}

// Rule 16.
#[shajara::test]
fn cancel_stops_the_current_scope_alone_even_from_a_called_routine() -> Result<()> {
    #[routine]
    fn give_up() {
        cancel!()
    }

    let log = Log::default();
    let outside = spawn!(reply(50, "spared"));
    let outcome = branch!(|| {
        spawn!(linger(&log, "sibling"));
        cede!();
        call!(give_up());
        log.push("went on");
    });
    assert_eq!(ending(&outcome), "cancel");
    assert_eq!(log.take(), ["sibling"]);
    assert_eq!(outside.await?, "spared");
    Ok(())
}

// Rule 8.
#[shajara::test]
fn a_scope_that_is_stopped_after_its_entry_has_ended_drops_the_value() {
    let log = Log::default();
    for (how, expected) in [
        ("cancel", "cancel"),
        ("fail", "failed: no"),
        ("wait", "timeout"),
    ] {
        let outcome = timeout!(10ms, || {
            spawn!(|| -> Result<()> {
                match how {
                    "cancel" => cancel!(),
                    "fail" => drop(call!(refuse(1, "no"))?),
                    _ => sleep!(1s),
                }
                Ok(())
            });
            Local(&log, "value")
        });
        assert_eq!(log.take(), ["value"]);
        assert_eq!(ending(&outcome), expected);
    }
}

#[shajara::test]
fn cancelling_a_process_reaches_its_child_scope_but_not_what_it_spawned() -> Result<()> {
    let (log, events) = (Log::default(), Timeline::new(now!()));
    branch!(|| {
        let process = spawn!(|| {
            spawn!(|| {
                sleep!(50ms);
                events.push(now!(), "spawned ended");
            });
            defer!(events.push(now!(), "process unwound"));
            branch!(linger(&log, "child"))
        });
        sleep!(10ms);
        process.cancel();
        process.cancel();
        let outcome = process.await;
        events.push(now!(), format!("{outcome:?}"));
    })?;
    assert_eq!(
        events.take(),
        [
            "15ms process unwound",
            "15ms Err(Canceled)",
            "50ms spawned ended"
        ]
    );
    assert_eq!(log.take(), ["child"]);
    Ok(())
}

// Rule 9.
#[shajara::test]
fn a_process_may_cancel_itself_through_its_handle() -> Result<()> {
    let log = Log::default();
    branch!(|| {
        let (settle, own) = future!();
        let process = spawn!(|| -> Result<()> {
            defer!(log.push("cleanup"));
            let own: shajara::Process<()> = own.await?;
            own.cancel();
            log.push("ran on");
            let _ = own.await;
            log.push("went on");
            Ok(())
        });
        settle.settle(process);
    })?;
    assert_eq!(log.take(), ["ran on", "cleanup"]);
    Ok(())
}

#[test]
fn a_root_that_cancels_itself_ends_cancelled() {
    #[routine]
    fn root(log: &Log) {
        defer!(log.push("cleanup"));
        cancel!()
    }

    let log = Log::default();
    assert_eq!(ending(&shajara::run(root(&log))), "cancel");
    assert_eq!(log.take(), ["cleanup"]);
}
