//! Daemons and resources (rule 12).

use shajara::prelude::*;
use shajara::{Canceled, TimedOut};
use shajara_tests::{Log, Timeline, botch, crash, end_by, ending, fail, linger, ms, refuse, reply};

// Rule 12.
#[shajara::test]
fn a_daemon_runs_until_the_last_ordinary_process_ends() -> Result<()> {
    #[routine]
    fn heartbeat(log: Log) {
        defer!(log.push("stopped"));
        for _ in 0..100 {
            sleep!(10ms);
            log.push("beat");
        }
    }

    let log = Log::default();
    let start = now!();
    branch!(|| {
        daemon!(heartbeat(log.clone()));
        spawn!(|| sleep!(25ms));
    })?;
    let took = now!() - start;
    assert_eq!(log.take(), ["beat", "beat", "stopped"]);
    assert_eq!(took, ms(25));
    Ok(())
}

// Rules 2 and 12.
#[shajara::test]
fn resources_last_for_their_scope_and_are_released_one_at_a_time_newest_first() -> Result<()> {
    #[routine]
    fn open(log: Log, name: &'static str) -> Result<&'static str> {
        let opened = resource!(move |provider| {
            defer!({
                log.push(format!("closing {name}"));
                sleep!(10ms);
                log.push(format!("closed {name}"));
            });
            provider.provide(name).await
        });
        Ok(opened.await?)
    }

    let log = Log::default();
    branch!(|| {
        let pool = call!(open(log.clone(), "pool"))?;
        let lease = call!(open(log.clone(), "lease"))?;
        sleep!(1s);
        log.push(format!("used {pool} and {lease}"));
        Ok(())
    })?;
    assert_eq!(
        log.take(),
        [
            "used pool and lease",
            "closing lease",
            "closed lease",
            "closing pool",
            "closed pool",
        ]
    );
    Ok(())
}

/// Waits to be released, and takes 10 ms over it.
#[routine]
fn serve(events: &Timeline, name: &str) {
    defer!({
        events.push(now!(), name);
        sleep!(10ms);
    });
    sleep!(60min);
}

#[shajara::test]
fn daemons_serve_the_cleanup_of_the_other_processes_on_every_path() {
    let log = Log::default();
    for how in ["return", "error", "panic", "cancel", "timeout", "parent"] {
        let (sender, receiver) = channel!(0);
        let _ = timeout!(20ms, || {
            timeout!(if how == "parent" { ms(99) } else { ms(10) }, || {
                daemon!(|| {
                    defer!(log.push("released"));
                    each!(receiver, limit = 1, |line: &str| log.push(line))
                });
                defer!({
                    sleep!(50ms);
                    sender.send("goodbye").await?;
                    sleep!(1ms);
                });
                call!(end_by(how))
            })
        });
        assert_eq!(log.take(), ["goodbye", "released"], "on {how}");
    }
}

#[shajara::test]
fn a_daemon_is_released_together_with_what_it_spawned() -> Result<()> {
    let events = Timeline::new(now!());
    branch!(|| {
        daemon!(|| {
            sleep!(2ms);
            spawn!(serve(&events, "spawned late by the older"));
            call!(serve(&events, "older"));
        });
        daemon!(|| {
            spawn!(|| drop(spawn!(serve(&events, "left by the newer"))));
        });
        sleep!(5ms);
    })?;
    assert_eq!(
        events.take(),
        [
            "5ms left by the newer",
            "15ms older",
            "15ms spawned late by the older"
        ]
    );
    Ok(())
}

#[shajara::test]
fn a_daemon_outlasts_the_daemon_that_started_it_and_no_older_one() -> Result<()> {
    let events = Timeline::new(now!());
    branch!(|| {
        daemon!(serve(&events, "oldest"));
        daemon!(|| {
            daemon!(serve(&events, "its helper"));
            call!(serve(&events, "starter"));
        });
        daemon!(|| drop(daemon!(serve(&events, "helper of one that ended"))));
        sleep!(5ms);
    })?;
    assert_eq!(
        events.take(),
        [
            "5ms helper of one that ended",
            "15ms starter",
            "25ms its helper",
            "35ms oldest"
        ]
    );
    Ok(())
}

#[shajara::test]
fn a_daemons_successor_takes_its_place_in_the_order() -> Result<()> {
    let events = Timeline::new(now!());
    branch!(|| {
        daemon!(serve(&events, "oldest"));
        daemon!(|| {
            daemon!(reply(2, "ends early"));
            daemon!(|| drop(daemon!(serve(&events, "successor"))));
        });
        daemon!(serve(&events, "newest"));
        sleep!(5ms);
    })?;
    assert_eq!(
        events.take(),
        ["5ms newest", "15ms successor", "25ms oldest"]
    );
    Ok(())
}

// Rule 9.
#[shajara::test]
fn a_daemon_that_is_released_before_it_starts_runs_nothing() -> Result<()> {
    let log = Log::default();
    let handle = branch!(|| daemon!(|| log.push("ran")))?;
    assert_eq!((handle.await, log.take().len()), (Err(Canceled), 0));
    Ok(())
}

#[shajara::test]
fn a_daemon_may_end_or_be_cancelled_early_like_any_process() -> Result<()> {
    let log = Log::default();
    branch!(|| {
        let stopped = daemon!(linger(&log, "stopped"));
        assert_eq!(daemon!(reply(1, "value")).await, Ok("value"));
        stopped.cancel();
        assert_eq!(stopped.await, Err(Canceled));
        log.push("went on");
    })?;
    assert_eq!(log.take(), ["stopped", "went on"]);
    Ok(())
}

// Rule 15.
#[shajara::test]
fn a_daemon_that_fails_or_cancels_stops_its_scope_in_the_usual_order() {
    let log = Log::default();
    for (how, expected) in [
        ("fail", "failed: no"),
        ("spawn", "failed: no"),
        ("cancel", "cancel"),
    ] {
        let outcome = branch!(|| {
            daemon!(linger(&log, "older"));
            daemon!(|| -> Result<()> {
                match how {
                    "fail" => fail("no")?,
                    "spawn" => drop(spawn!(refuse(1, "no"))),
                    _ => cancel!(),
                }
                Ok(())
            });
            daemon!(linger(&log, "newer"));
            call!(linger(&log, "entry"))
        });
        assert_eq!(ending(&outcome), expected);
        assert_eq!(log.take(), ["entry", "newer", "older"], "on {how}");
    }
}

// Rule 17.
#[shajara::test]
fn a_failed_release_fails_the_scope_and_the_older_daemons_still_wait_their_turn() {
    let events = Timeline::new(now!());
    let outcome = branch!(|| {
        daemon!(botch(1, "oldest"));
        daemon!(serve(&events, "middle"));
        daemon!(|| {
            spawn!(botch(1, "newest"));
            call!(serve(&events, "beside it"));
        });
        call!(reply(5, "value"))
    });
    assert_eq!(ending(&outcome), "failed: newest, oldest");
    assert_eq!(events.take(), ["5ms beside it", "15ms middle"]);
}

// Rule 11.
#[shajara::test]
fn what_a_release_spawns_is_waited_for_before_the_next_release() -> Result<()> {
    let events = Timeline::new(now!());
    branch!(|| {
        daemon!(serve(&events, "older"));
        daemon!(|| {
            defer!({
                spawn!(reply(20, ""));
            });
            sleep!(60min);
        });
        sleep!(5ms);
    })?;
    assert_eq!(events.take(), ["25ms older"]);
    Ok(())
}

#[shajara::test]
fn a_resource_that_fails_fails_its_scope_before_or_after_it_provides() {
    let log = Log::default();
    for (when, expected, events) in [
        ("before", "failed: no", vec![]),
        ("panic", "failed: panicked: no", vec![]),
        ("in use", "failed: no", vec!["provided", "user stopped"]),
    ] {
        let outcome = branch!(|| -> Result<()> {
            let value = resource!(|provider| -> Result<()> {
                match when {
                    "before" => fail("no")?,
                    "panic" => drop(call!(crash(1, "no"))),
                    _ => drop(spawn!(refuse(1, "no"))),
                }
                provider.provide("provided").await
            });
            log.push(value.await?);
            call!(linger(&log, "user stopped"));
            Ok(())
        });
        assert_eq!(ending(&outcome), expected);
        assert_eq!(log.take(), events, "{when}");
    }
}

#[shajara::test]
fn a_resource_that_ends_without_providing_says_so() {
    let never = resource!(|provider| {
        if now!() > now!() {
            provider.provide(()).await;
        }
    });
    assert_eq!(
        ending(&never.await),
        "failed: the resource ended without providing a value"
    );
}

#[shajara::test]
fn a_resources_timeout_bounds_the_wait_for_its_value_and_not_its_life() -> Result<()> {
    let events = Timeline::new(now!());
    branch!(|| {
        for (name, delay) in [("slow", 99), ("quick", 5)] {
            let events = &events;
            let opened = resource!(timeout = 10ms, move |provider| {
                defer!(events.push(now!(), format!("{name} released")));
                sleep!(ms(delay));
                provider.provide(()).await
            });
            let timed_out = opened
                .await
                .is_err_and(|error| error.find() == Some(&TimedOut));
            events.push(now!(), format!("{name} timed out: {timed_out}"));
        }
        sleep!(100ms);
    })?;
    assert_eq!(
        events.take(),
        [
            "10ms slow timed out: true",
            "10ms slow released",
            "15ms quick timed out: false",
            "115ms quick released",
        ]
    );
    Ok(())
}

#[shajara::test]
fn a_resource_is_released_once_even_if_nobody_takes_its_value() {
    let log = Log::default();
    for opens_in in [1, 99] {
        let outcome = timeout!(10ms, || {
            drop(resource!(|provider| {
                defer!(log.push("released"));
                sleep!(ms(opens_in));
                provider.provide(()).await
            }));
            sleep!(1s);
        });
        assert_eq!(ending(&outcome), "timeout");
        assert_eq!(log.take(), ["released"]);
    }
}

#[shajara::test]
fn the_timeout_of_a_resource_runs_although_nobody_awaits_it() -> Result<()> {
    let line = Timeline::new(now!());
    branch!(|| {
        let late = resource!(timeout = 2ms, |provider| {
            defer!(line.push(now!(), "late one released"));
            sleep!(5ms);
            provider.provide(()).await
        });
        let prompt = resource!(timeout = 2ms, |provider| {
            defer!(line.push(now!(), "prompt one released"));
            sleep!(1ms);
            provider.provide(()).await
        });
        sleep!(10ms);
        assert_eq!(
            [ending(&late.await), ending(&prompt.await)],
            ["timeout", "ok"]
        );
    })?;
    assert_eq!(
        line.take(),
        ["2ms late one released", "10ms prompt one released"]
    );
    Ok(())
}
