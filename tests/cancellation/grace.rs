//! Dropping by force a scope that outlasts its grace (rule 14).

use shajara::prelude::*;
use shajara::{GraceExpired, Policy, Runtime, TimedOut};
use shajara_tests::{Bomb, Local, Log, Timeline, botch, ending, fail, linger, messages, ms, reply};

fn grace(millis: u64) -> Policy {
    Policy::new().grace(ms(millis))
}

/// Waits to be cancelled, and then takes an hour to clean up. Logs its name when it is dropped.
#[routine]
fn stuck(log: &Log, name: &'static str) {
    let _local = Local(log, name);
    defer!(log.push("an outer cleanup ran"));
    defer!(sleep!(60min));
    sleep!(60min);
}

/// Each failure's message, with that of a forced drop cut to one word.
fn summary<T>(outcome: Result<T, ScopeError>) -> Vec<String> {
    let shorten = |message: String| match message.starts_with("dropped by force") {
        true => "forced".to_owned(),
        false => message,
    };
    let messages = outcome.err().iter().flat_map(messages).collect::<Vec<_>>();
    messages.into_iter().map(shorten).collect()
}

// Rule 14.
#[shajara::test]
fn cleanup_that_outlasts_its_grace_is_dropped_and_named() {
    let log = Log::default();
    let start = now!();
    let outcome = autonomy!(Policy::new().grace(ms(50)), || -> Result<()> {
        spawn!("slow_flusher", || {
            defer!({
                log.push("flushing");
                sleep!(60min);
                log.push("flushed");
            });
            sleep!(60min);
        });
        sleep!(200ms);
        cancel!()
    });
    let took = now!() - start;
    let error = outcome.unwrap_err();
    assert!(!error.is_canceled());
    assert!(error.failures()[0].to_string().contains("slow_flusher"));
    assert_eq!(log.take(), ["flushing"]);
    assert_eq!(took, ms(250));
}

#[shajara::test]
fn cleanup_has_no_deadline_by_default() {
    let start = now!();
    let outcome = timeout!(1ms, || {
        defer!(sleep!(100_000min));
        sleep!(1s);
    });
    assert_eq!(ending(&outcome), "timeout");
    assert_eq!(now!() - start, ms(6_000_000_001));
}

#[shajara::test]
fn grace_counts_from_the_start_of_closing_and_not_before() -> Result<()> {
    let (log, start) = (Log::default(), now!());
    let value = autonomy!(grace(10), || {
        daemon!(linger(&log, "released"));
        {
            defer!(sleep!(50ms));
        }
        defer!(sleep!(4ms));
        call!(reply(50, "in time"))
    })?;
    sleep!(100ms);
    assert_eq!((value, now!() - start), ("in time", ms(209)));
    assert_eq!(log.take(), ["released"]);
    Ok(())
}

#[shajara::test]
fn grace_starts_on_every_path_and_keeps_the_failure_that_came_first() {
    for (how, expected) in [
        ("return", vec!["forced"]),
        ("error", vec!["error", "forced"]),
        ("panic", vec!["panicked: panic", "forced"]),
        ("cancel", vec!["forced"]),
        ("parent", vec!["forced"]),
    ] {
        let start = now!();
        let outcome = timeout!(if how == "parent" { ms(5) } else { ms(99) }, || {
            autonomy!(grace(10), || {
                defer!(sleep!(60min));
                sleep!(5ms);
                match how {
                    "error" => fail("error")?,
                    "panic" => panic!("panic"),
                    "cancel" => cancel!(),
                    _ => {}
                }
                Ok(())
            })
        });
        assert_eq!(summary(outcome), expected, "on {how}");
        assert_eq!(now!() - start, ms(15), "on {how}");
    }
}

#[shajara::test]
fn a_forced_drop_goes_innermost_first_through_cleanup_shields_and_daemons() {
    let (log, start) = (Log::default(), now!());
    let outcome = timeout!(5ms, || {
        autonomy!(grace(10), || {
            daemon!(stuck(&log, "older daemon"));
            daemon!(stuck(&log, "newer daemon"));
            let _entry = Local(&log, "entry");
            defer!(drop(branch!(|| {
                let _middle = Local(&log, "in cleanup");
                shield!(|| all!(stuck(&log, "first arm"), stuck(&log, "second arm")))
            })));
            sleep!(60min);
        })
    });
    assert_eq!(
        log.take(),
        [
            "first arm",
            "second arm",
            "in cleanup",
            "entry",
            "newer daemon",
            "older daemon"
        ]
    );
    assert_eq!(now!() - start, ms(15));
    assert_eq!(outcome.as_ref().unwrap_err().find(), Some(&TimedOut));
    assert_eq!(summary(outcome), ["forced"]);
}

#[shajara::test]
fn a_stuck_release_is_named() {
    let log = Log::default();
    let outcome = autonomy!(grace(10), || {
        daemon!("pool", stuck(&log, "pool"));
        daemon!("lease", linger(&log, "lease"));
        cede!();
    });
    let error = outcome.unwrap_err();
    let message = error.find::<GraceExpired>().unwrap().to_string();
    assert!(
        message.contains("stuck: `pool`, in `sleep!(60min)` at "),
        "{message}"
    );
    assert_eq!(log.take(), ["lease", "pool"]);
}

// Rule 16.
#[shajara::test]
fn grace_holds_for_each_scope_below_which_fails_alone() -> Result<()> {
    let (log, events) = (Log::default(), Timeline::new(now!()));
    autonomy!(grace(10), || {
        let inherited = autonomy!(Policy::new(), || timeout!(5ms, stuck(&log, "")));
        events.push(now!(), summary(inherited).concat());
        let own = autonomy!(grace(100), || timeout!(5ms, stuck(&log, "")));
        events.push(now!(), summary(own).concat());
    })?;
    assert_eq!(events.take(), ["15ms forced", "120ms forced"]);
    Ok(())
}

#[shajara::test]
fn a_longer_grace_inside_does_not_stretch_the_one_outside() {
    let (log, start) = (Log::default(), now!());
    let outcome = timeout!(5ms, || {
        autonomy!(grace(10), || autonomy!(grace(1000), stuck(&log, "dropped")))
    });
    assert_eq!(summary(outcome), ["forced"]);
    assert_eq!(now!() - start, ms(15));
}

#[shajara::test]
fn one_stuck_process_is_one_failure_however_many_scopes_close_with_it() {
    let log = Log::default();
    let outcome = autonomy!(grace(10), || {
        all!(reply(99, ""), || {
            spawn!(stuck(&log, "dropped"));
            cede!();
            fail("cause")
        })
    });
    assert_eq!(summary(outcome), ["cause", "forced"]);
}

#[shajara::test(real_clock)]
fn a_frame_that_a_thread_borrows_is_not_dropped() {
    let log = Log::default();
    let outcome = autonomy!(grace(1), || {
        let local = Local(&log, "dropped");
        let (started, start) = future!();
        spawn!(move || -> Result<()> {
            start.await?;
            cancel!()
        });
        let (sender, forced) = channel!();
        spawn!(move || {
            let _closes: shajara::Sender<()> = sender;
            defer!(sleep!(60min));
            sleep!(60min);
        });
        cede!();
        blocking!(|| {
            started.settle(());
            forced.recv_blocking().unwrap_err();
            local.0.push("last use");
        })
    });
    assert_eq!(summary(outcome), ["forced"]);
    assert_eq!(log.take(), ["last use", "dropped"]);
}

// Rule 17.
#[shajara::test]
fn a_forced_drop_loses_no_failure() {
    let outcome = timeout!(5ms, || {
        autonomy!(grace(10), || {
            spawn!(|| {
                shield!(|| {
                    spawn!(botch(99, "never reached"));
                    let _bomb = Bomb("in drop");
                    sleep!(60min);
                })
            });
            branch!(|| {
                spawn!(botch(1, "in a child"));
                defer!(sleep!(60min));
                sleep!(60min);
            })
        })
    });
    assert_eq!(
        summary(outcome),
        ["in a child", "forced", "panicked: in drop"]
    );
}

#[shajara::test]
fn cleanup_that_never_stops_starting_things_is_forced_too() {
    #[routine(Send)]
    fn respawn() {
        defer!({
            spawn!(respawn());
        });
        sleep!(1ms);
    }

    let start = now!();
    assert_eq!(summary(autonomy!(grace(10), respawn())), ["forced"]);
    assert_eq!(now!() - start, ms(11));
}

#[test]
fn a_runtime_takes_a_grace_for_the_root() {
    #[routine]
    fn root(log: Log) {
        daemon!(move || call!(stuck(&log, "dropped")));
        cede!();
    }

    let log = Log::default();
    for runtime in [Runtime::new(), Runtime::new().virtual_clock()] {
        assert_eq!(
            summary(runtime.policy(grace(1)).run(root(log.clone()))),
            ["forced"]
        );
        assert_eq!(log.take(), ["dropped"]);
    }
}
