//! `all!`.

use shajara::Canceled;
use shajara::prelude::*;
use shajara_tests::{Local, Log, Timeline, botch, ending, linger, ms, refuse, reply};

// Rule 24.
#[shajara::test]
fn all_runs_routines_futures_and_closures_together_on_borrowed_data() -> Result<()> {
    #[routine]
    fn measure(text: &str) -> usize {
        sleep!(30ms);
        text.len()
    }

    let host = String::from("example");
    let mut notes = Vec::new();
    let start = now!();
    let values = all!(
        measure(&format!("{host}/index")),
        async { host.to_uppercase() },
        || {
            sleep!(20ms);
            notes.push("written");
        },
    )?;
    let took = now!() - start;
    assert_eq!(values, (13, "EXAMPLE".to_string(), ()));
    assert_eq!((notes, took), (vec!["written"], ms(30)));
    Ok(())
}

// Rules 4 and 8.
#[shajara::test]
fn arms_start_in_order_and_each_waits_for_what_it_spawned() -> Result<()> {
    let events = Timeline::new(now!());
    let values = all!(
        || {
            events.push(now!(), "first");
            spawn!(reply(30, ""));
            1
        },
        || {
            events.push(now!(), "second");
            "two"
        },
    )?;
    events.push(now!(), format!("{values:?}"));
    assert_eq!(
        events.take(),
        ["0ms first", "0ms second", "30ms (1, \"two\")"]
    );
    assert_eq!(all!(reply(1, "alone"))?, ("alone",));
    Ok(())
}

// Rule 15.
#[shajara::test]
fn a_failed_arm_cancels_the_others_without_waiting_for_its_own_scope() {
    let events = Timeline::new(now!());
    let outcome = all!(
        || {
            spawn!(refuse(10, "no"));
            defer!(sleep!(100ms));
            sleep!(60min);
        },
        || {
            defer!(events.push(now!(), "other arm stopped"));
            sleep!(60min);
        },
    );
    events.push(now!(), ending(&outcome));
    assert_eq!(
        events.take(),
        ["10ms other arm stopped", "110ms failed: no"]
    );
}

// Rule 17.
#[shajara::test]
fn the_failures_of_all_arms_are_kept_and_finished_values_dropped_once() {
    let log = Log::default();
    let outcome = all!(
        botch(2, "third"),
        || Local(&log, "finished"),
        refuse(1, "cause"),
        botch(1, "second"),
    );
    assert_eq!(log.take(), ["finished"]);
    assert_eq!(ending(&outcome), "failed: cause, second, third");
}

// Rule 18.
#[shajara::test]
fn an_arm_that_cancels_itself_fails_the_primitive() {
    let log = Log::default();
    let outcome = all!(linger(&log, "other"), || -> Result<()> { cancel!() });
    assert_eq!(log.take(), ["other"]);
    assert_eq!(ending(&outcome), "failed: cancelled");
    assert_eq!(outcome.unwrap_err().find(), Some(&Canceled));
}

// Rules 5 and 10.
#[shajara::test]
fn a_cancelled_caller_gets_the_values_only_if_every_arm_finished() {
    let log = Log::default();
    for shielded in [true, false] {
        let outcome = timeout!(5ms, || {
            let (first, second) = all!(reply(1, "a"), || match shielded {
                true => Ok(shield!(reply(10, "b"))?),
                false => call!(reply(10, "c")),
            })?;
            log.push(format!("{first}{second}"));
            cede!();
            Ok(())
        });
        assert_eq!(ending(&outcome), "timeout");
    }
    assert_eq!(log.take(), ["ab"]);
}
