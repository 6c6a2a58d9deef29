//! What cancellation waits for: cleanup and shields (rule 11).

use shajara::prelude::*;
use shajara_tests::{Log, Timeline, end_by, ending, fail, linger, ms, refuse, reply};

// Rules 9 and 11.
#[shajara::test]
fn a_cancel_during_cleanup_neither_cuts_it_short_nor_is_forgotten() {
    #[routine]
    fn upload(log: &Log) {
        defer!({
            sleep!(10ms);
            log.push("flushed");
            sleep!(10ms);
            log.push("closed");
        });
        log.push("sent");
    }

    let log = Log::default();
    let outcome = timeout!(5ms, || {
        call!(upload(&log));
        cede!();
        log.push("went on");
    });
    assert!(outcome.unwrap_err().is_timeout());
    assert_eq!(log.take(), ["sent", "flushed", "closed"]);
}

#[shajara::test]
fn a_shield_finishes_and_its_caller_stops_at_the_next_suspension() {
    let log = Log::default();
    let start = now!();
    let outcome = timeout!(10ms, || {
        let receipt = shield!(reply(30, "committed"))?;
        log.push(receipt);
        sleep!(1ms);
        log.push("went on");
        Ok(())
    });
    let took = now!() - start;
    assert!(outcome.unwrap_err().is_timeout());
    assert_eq!(log.take(), ["committed"]);
    assert_eq!(took, ms(30));
}

// Rule 5.
#[shajara::test]
fn a_cancelled_caller_may_enter_one_shield_but_not_a_loop_of_them() {
    let log = Log::default();
    let outcome = timeout!(5ms, || {
        {
            defer!(sleep!(10ms));
        }
        for _ in 0..3 {
            log.push(shield!(reply(1, "stored"))?);
        }
        Ok(())
    });
    assert!(outcome.unwrap_err().is_timeout());
    assert_eq!(log.take(), ["stored"]);
}

// Rule 11.
#[shajara::test]
fn cleanup_may_use_every_primitive_on_every_path() {
    #[routine]
    fn leave(log: &Log, how: &str) -> Result<()> {
        defer!({
            log.push(call!(reply(10, "call"))?);
            log.push(branch!(reply(10, "branch"))?);
            log.push(spawn!(reply(10, "spawn")).await?);
            log.push(shield!(reply(10, "shield"))?);
            log.push(shield!(reply(10, "again"))?);
            log.push(all!(reply(10, "all"), reply(5, ""))?.0);
            log.push(race!(reply(10, "race"), reply(20, ""))?);
            log.push(each!([10], |delay| call!(reply(delay, "each")))?[0]);
            log.push(any!([10], |delay| call!(reply(delay, "any")))?);
            log.push(ending(&timeout!(10ms, reply(20, ""))));
            log.push(resource!(|provider| provider.provide("resource").await).await?);
        });
        call!(end_by(how))
    }

    let log = Log::default();
    for (how, expected) in [
        ("return", "ok"),
        ("error", "failed: error"),
        ("panic", "failed: panicked: panic"),
        ("cancel", "cancel"),
        ("timeout", "timeout"),
    ] {
        assert_eq!(ending(&timeout!(15ms, leave(&log, how))), expected);
        assert_eq!(
            log.take().join(" "),
            "call branch spawn shield again all race each any timeout resource",
            "on {how}"
        );
    }
}

// Rule 11.
#[shajara::test]
fn no_second_cancel_or_failure_cuts_cleanup_short() {
    let events = Timeline::new(now!());
    let outcome = timeout!(25ms, || {
        branch!(|| {
            let process = spawn!(|| {
                defer!({
                    sleep!(10ms);
                    let value = branch!(reply(30, "branch")).unwrap();
                    events.push(now!(), value);
                    sleep!(10ms);
                    events.push(now!(), "cleaned up");
                });
                sleep!(60min);
            });
            sleep!(1ms);
            process.cancel();
            sleep!(1ms);
            process.cancel();
            call!(refuse(15, "failure"))
        })
    });
    assert_eq!(events.take(), ["41ms branch", "51ms cleaned up"]);
    assert_eq!(ending(&outcome), "failed: failure");
}

// Rule 11.
#[shajara::test]
fn what_cleanup_spawns_is_shielded_to_any_depth_and_waited_for() {
    let events = Timeline::new(now!());
    let outcome = timeout!(5ms, || {
        {
            defer!({
                spawn!(|| {
                    sleep!(10ms);
                    spawn!(|| {
                        let value = branch!(reply(10, "grandchild")).unwrap();
                        events.push(now!(), value);
                    });
                });
            });
        }
        sleep!(60min);
    });
    events.push(now!(), ending(&outcome));
    assert_eq!(events.take(), ["20ms grandchild", "20ms timeout"]);
}

// Rule 11.
#[shajara::test]
fn a_process_that_cleanup_spawned_can_be_cancelled_by_its_handle() {
    let log = Log::default();
    let start = now!();
    let outcome = timeout!(5ms, || {
        defer!({
            let helper = spawn!(linger(&log, "helper"));
            sleep!(5ms);
            helper.cancel();
        });
        sleep!(60min);
    });
    assert_eq!(ending(&outcome), "timeout");
    assert_eq!(log.take(), ["helper"]);
    assert_eq!(now!() - start, ms(15));
}

// Rule 11.
#[shajara::test]
fn a_defer_inside_cleanup_does_not_end_its_shield() {
    let log = Log::default();
    let outcome = timeout!(15ms, || {
        {
            defer!({
                defer!(log.push("nested cleanup"));
                {
                    defer!(sleep!(10ms));
                }
                sleep!(10ms);
                log.push(branch!(reply(10, "cleanup")).unwrap());
            });
        }
        cede!();
        log.push("went on");
    });
    assert_eq!(ending(&outcome), "timeout");
    assert_eq!(log.take(), ["cleanup", "nested cleanup"]);
}

// Rules 9 and 11.
#[shajara::test]
fn a_cancel_in_cleanup_ends_that_cleanup_and_the_outer_ones_still_run() {
    let log = Log::default();
    let outcome = branch!(|| {
        defer!(log.push(call!(reply(1, "outer")).unwrap()));
        defer!({
            defer!(log.push("nested"));
            if log.take().is_empty() {
                cancel!();
            }
            log.push("went on");
        });
    });
    assert_eq!(ending(&outcome), "cancel");
    assert_eq!(log.take(), ["nested", "outer"]);
}

// Rule 9.
#[shajara::test]
fn a_defer_in_a_loop_runs_once_for_each_round_that_reached_it() {
    let events = Timeline::new(now!());
    let outcome = timeout!(25ms, || {
        for round in 0..10 {
            defer!(events.push(now!(), round));
            sleep!(10ms);
        }
    });
    assert_eq!(ending(&outcome), "timeout");
    assert_eq!(events.take(), ["10ms 0", "20ms 1", "25ms 2"]);
}

// Rule 9.
#[shajara::test]
fn a_lease_taken_under_a_shield_is_always_released() {
    let log = Log::default();
    for deadline in [0, 5, 10, 15] {
        let outcome = timeout!(ms(deadline), || -> Result<()> {
            let lease = shield!(reply(10, "released"))?;
            defer!(log.push(lease));
            sleep!(1s);
            Ok(())
        });
        assert_eq!(ending(&outcome), "timeout");
        assert_eq!(log.take(), ["released"], "at {deadline} ms");
    }
}

#[shajara::test]
fn a_cancelled_caller_gets_its_shields_error_and_may_handle_it() {
    let log = Log::default();
    let outcome = timeout!(5ms, || {
        log.push(ending(&shield!(refuse(10, "declined"))));
        cede!();
    });
    assert_eq!(log.take(), ["failed: declined"]);
    assert_eq!(ending(&outcome), "timeout");
}

// Rule 10.
#[shajara::test]
fn a_shield_covers_its_subtree_but_not_from_its_own_timeouts_and_failures() {
    let (log, events) = (Log::default(), Timeline::new(now!()));
    let outcome = timeout!(5ms, || {
        spawn!(linger(&log, "outside"));
        let shielded = shield!(|| {
            spawn!(linger(&log, "inside"));
            let inner = timeout!(20ms, reply(99, ""));
            events.push(now!(), ending(&inner));
            call!(refuse(10, "own failure"))
        });
        events.push(now!(), ending(&shielded));
        cede!();
    });
    assert_eq!(ending(&outcome), "timeout");
    assert_eq!(events.take(), ["20ms timeout", "35ms failed: own failure"]);
    assert_eq!(log.take(), ["outside", "inside"]);
}

#[shajara::test]
fn a_cancellation_waits_for_one_shield_and_stops_at_the_next() {
    let events = Timeline::new(now!());
    let outcome = timeout!(15ms, || -> Result<()> {
        loop {
            let stored = shield!(reply(10, "stored"))?;
            events.push(now!(), stored);
        }
    });
    assert_eq!(ending(&outcome), "timeout");
    assert_eq!(events.take(), ["10ms stored", "20ms stored"]);
}

#[shajara::test]
fn the_cancel_signal_is_set_before_cleanup_on_every_path() {
    let log = Log::default();
    for how in ["return", "error", "panic", "cancel", "timeout", "parent"] {
        let _ = timeout!(20ms, || {
            timeout!(if how == "parent" { ms(99) } else { ms(10) }, || {
                let signal = cancel_signal!();
                defer!({
                    signal.clone().await;
                    log.push(format!("{} {}", signal.is_set(), cancel_signal!().is_set()));
                });
                sleep!(1ms);
                log.push(signal.is_set().to_string());
                call!(end_by(how))
            })
        });
        assert_eq!(log.take(), ["false", "true true"], "on {how}");
    }
}

#[shajara::test]
fn the_cancel_signal_waits_for_the_scopes_last_process_and_ignores_other_scopes() -> Result<()> {
    let start = now!();
    let (settle, signal) = future!();
    spawn!(move || {
        branch!(move || {
            settle.settle(cancel_signal!());
            spawn!(|| sleep!(30ms));
            spawn!(|| sleep!(60min)).cancel();
            let _ = timeout!(1ms, reply(5, ""));
            let _ = call!(work!(|| {
                defer!(sleep!(1ms));
                fail("handled")
            }));
        })
    });
    signal.await?.await;
    assert_eq!(now!() - start, ms(30));
    Ok(())
}

#[shajara::test]
fn a_signal_that_a_timeout_sets_wakes_its_waiter_though_nothing_else_is_ready() {
    let start = now!();
    let _later = daemon!(|| sleep!(1s));
    let outcome = timeout!(5ms, || {
        let signal = cancel_signal!();
        shield!(signal)
    });
    assert_eq!(ending(&outcome), "timeout");
    assert_eq!(now!() - start, ms(5));
}

#[shajara::test]
fn a_shields_signal_is_not_set_by_the_cancellation_outside() {
    let log = Log::default();
    let outcome = timeout!(5ms, || {
        let outside = cancel_signal!();
        shield!(|| {
            outside.await;
            log.push(cancel_signal!().is_set().to_string());
        })
    });
    assert_eq!(ending(&outcome), "timeout");
    assert_eq!(log.take(), ["false"]);
}
