//! `any!`.

use std::cell::Cell;

use shajara::prelude::*;
use shajara_tests::{Log, Timeline, botch, crash, ending, fail, linger, ms, refuse, reply};

#[shajara::test]
fn any_starts_the_next_item_after_the_stagger_or_a_failure() -> Result<()> {
    let log = Log::default();
    let start = now!();
    let mirrors = ["stalled", "down", "up", "spare"];
    let winner = any!(mirrors, stagger = 100ms, |mirror| {
        let waited = now!() - start;
        log.push(format!("{mirror} at {}", waited.as_millis()));
        match mirror {
            "stalled" => sleep!(60min),
            "down" => {
                sleep!(20ms);
                fail("refused")?;
            }
            _ => sleep!(30ms),
        }
        Ok(mirror)
    })?;
    let took = now!() - start;
    assert_eq!((winner, took), ("up", ms(150)));
    assert_eq!(log.take(), ["stalled at 0", "down at 100", "up at 120"]);
    Ok(())
}

#[shajara::test]
fn the_first_success_discards_earlier_errors_and_waits_for_the_losers() -> Result<()> {
    let (log, start) = (Log::default(), now!());
    let winner = any!(0..5, |number| match number {
        0 => Ok(call!(linger(&log, "loser"))),
        1 => Ok(call!(refuse(1, "discarded"))?),
        2 => Ok(timeout!(2ms, reply(99, ""))?),
        3 => cancel!(),
        _ => call!(reply(10, "won")),
    })?;
    assert_eq!((winner, now!() - start), ("won", ms(15)));
    assert_eq!(log.take(), ["loser"]);
    Ok(())
}

#[shajara::test]
fn an_earlier_error_is_discarded_even_if_its_cleanup_outlasts_the_success() -> Result<()> {
    #[routine]
    fn connect(host: &'static str) -> Result<&'static str> {
        match host {
            "down" => {
                defer!(sleep!(50ms));
                fail("refused")?;
            }
            "broken" => {
                spawn!(refuse(1, "reset"));
                defer!(sleep!(50ms));
                sleep!(60min);
            }
            _ => sleep!(10ms),
        }
        Ok(host)
    }

    let hosts = ["down", "broken", "up"];
    assert_eq!(any!(hosts, |host| timeout!(1s, connect(host)))?, "up");
    assert_eq!(any!(hosts, |host| call!(connect(host)))?, "up");
    let in_place = any!([0, 10], |delay| {
        defer!(sleep!(ms(50 - 5 * delay)));
        sleep!(ms(delay));
        if delay == 0 { fail("refused") } else { Ok(()) }
    });
    assert_eq!(ending(&in_place), "ok");
    Ok(())
}

#[shajara::test]
fn if_all_fail_every_failure_is_given_in_the_order_they_ended() {
    let items = [(3, "last"), (1, "first"), (2, "second")];
    let outcome = any!(items, |(delay, why)| call!(refuse(delay, why)));
    assert_eq!(ending(&outcome), "failed: first, second, last");
    let outcome = any!(items, stagger = 1s, |(delay, why)| call!(refuse(
        delay, why
    )));
    assert_eq!(ending(&outcome), "failed: last, first, second");
}

#[shajara::test]
fn no_items_is_a_failure() {
    assert_eq!(
        ending(&any!(0..0, |number| number)),
        "failed: `any!` was given no items"
    );
}

#[shajara::test]
fn no_success_discards_a_panic() {
    let start = now!();
    let outcome = any!(0..3, |number| match number {
        0 => Ok(call!(refuse(1, "earlier"))?),
        1 => Ok(call!(crash(2, "boom"))),
        _ => call!(reply(10, "")),
    });
    assert_eq!(ending(&outcome), "failed: earlier, panicked: boom");
    assert_eq!(now!() - start, ms(2));

    let overtaken = any!([0, 10], |delay| {
        defer!(sleep!(ms(50 - 5 * delay)));
        assert!(delay > 0, "boom");
        sleep!(ms(delay));
    });
    assert_eq!(ending(&overtaken), "failed: panicked: boom");
}

// Rule 17.
#[shajara::test]
fn a_losers_failing_cleanup_is_not_discarded() {
    let outcome = any!([true, false], |wins| match wins {
        true => call!(reply(1, "")),
        false => call!(botch(1, "rollback")),
    });
    assert_eq!(ending(&outcome), "failed: rollback");
}

// Rule 17.
#[shajara::test]
fn errors_that_no_success_has_discarded_outrank_a_timeout() {
    let bare = timeout!(10ms, || any!([99, 99], |delay| call!(refuse(delay, "no"))));
    assert_eq!(ending(&bare), "timeout");
    let failed = timeout!(10ms, || any!([1, 99], |delay| call!(refuse(delay, "no"))));
    assert_eq!(ending(&failed), "failed: no");
}

#[shajara::test]
fn an_endless_source_is_pulled_one_stagger_at_a_time() -> Result<()> {
    let (pulled, start) = (Cell::new(0), now!());
    let items = (1..).inspect(|&number| pulled.set(number));
    let winner = any!(items, stagger = 10ms, |number| {
        sleep!(if number == 3 { ms(5) } else { ms(999) });
        number
    })?;
    assert_eq!((winner, pulled.get(), now!() - start), (3, 3, ms(25)));
    Ok(())
}

#[shajara::test]
fn the_stagger_counts_from_the_last_start() {
    let events = Timeline::new(now!());
    let outcome = any!([4, 99, 99, 99], stagger = 10ms, |delay| {
        events.push(now!(), "start");
        call!(refuse(delay, "no"))
    });
    assert_eq!(
        events.take(),
        ["0ms start", "4ms start", "14ms start", "24ms start"]
    );
    assert_eq!(ending(&outcome), "failed: no, no, no, no");
}

#[shajara::test]
fn a_zero_stagger_starts_every_item_with_no_time_between() -> Result<()> {
    let start = now!();
    let winner = any!([30, 20, 10], stagger = 0ms, |delay| {
        sleep!(ms(delay));
        delay
    })?;
    assert_eq!((winner, now!() - start), (10, ms(10)));
    Ok(())
}

#[shajara::test]
fn any_waits_for_a_streams_next_item_after_a_failure() -> Result<()> {
    let (sender, receiver) = channel!();
    spawn!(move || -> Result<()> {
        for number in 0..5 {
            sleep!(10ms);
            sender.send(number).await.ok();
        }
        Ok(())
    });
    let winner = any!(receiver.clone(), |number| if number < 2 {
        Err("no")
    } else {
        Ok(number)
    })?;
    assert_eq!((winner, receiver.recv().await?), (2, 3));
    Ok(())
}

// Rule 17.
#[shajara::test]
fn a_success_does_not_excuse_the_failed_cleanup_of_another_attempt() {
    #[routine]
    fn attempt(how: &str) -> Result<()> {
        match how {
            "behind an error" => {
                defer!(fail("cleanup")?);
                fail("refused")?;
            }
            "behind a value" => {
                defer!(fail("cleanup")?);
                sleep!(1ms);
            }
            "of a sibling" => {
                spawn!(botch(1, "cleanup"));
                call!(refuse(1, "refused"))?;
            }
            "in a child scope" => branch!(attempt("behind an error").boxed_local())?,
            _ => sleep!(10ms),
        }
        Ok(())
    }

    for how in [
        "behind an error",
        "behind a value",
        "of a sibling",
        "in a child scope",
    ] {
        let outcome = any!([how, "succeeds"], |how| call!(attempt(how)));
        assert!(ending(&outcome).ends_with("cleanup"), "{how}: {outcome:?}");
    }
}
