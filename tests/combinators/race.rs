//! `race!`.

use shajara::prelude::*;
use shajara_tests::{Local, Log, Timeline, botch, ending, linger, ms, refuse, reply};

// Rule 8.
#[shajara::test]
fn race_gives_the_first_value_after_the_losers_have_cleaned_up() -> Result<()> {
    let log = Log::default();
    let start = now!();
    let winner = race!(linger(&log, "loser"), reply(10, "near"), reply(12, "far"))?;
    let took = now!() - start;
    assert_eq!((winner, took), ("near", ms(15)));
    assert_eq!(log.take(), ["loser"]);
    Ok(())
}

#[shajara::test]
fn a_failure_decides_a_race_as_a_value_does() {
    assert_eq!(ending(&race!(reply(2, ""), refuse(1, "no"))), "failed: no");
    assert_eq!(ending(&race!(reply(1, ""), refuse(2, "no"))), "ok");
}

// Rules 4 and 6.
#[shajara::test]
fn a_tie_goes_to_the_earlier_arm_and_the_later_does_not_go_on() -> Result<()> {
    let log = Log::default();
    race!(|| log.push("ready"), || log.push("never started"))?;
    race!(|| log.push(call!(reply(5, "tied")).unwrap()), || log
        .push(call!(reply(5, "went on")).unwrap()),)?;
    assert_eq!(log.take(), ["ready", "tied"]);
    assert_eq!(race!(reply(5, "value"), refuse(5, "failure"))?, "value");
    Ok(())
}

// Rule 13.
#[shajara::test]
fn a_race_is_decided_before_the_winners_cleanup() -> Result<()> {
    let events = Timeline::new(now!());
    let winner = race!(
        || {
            defer!(sleep!(100ms));
            call!(reply(10, "slow to close"))
        },
        || {
            defer!(events.push(now!(), "loser stopped"));
            call!(reply(20, "quick to close"))
        },
    )?;
    events.push(now!(), winner);
    assert_eq!(events.take(), ["10ms loser stopped", "110ms slow to close"]);
    Ok(())
}

// Rule 13.
#[shajara::test]
fn an_arm_has_not_won_while_a_process_of_its_own_is_at_work() -> Result<()> {
    let winner = race!(
        || {
            spawn!(reply(20, ""));
            "still working"
        },
        || {
            daemon!(reply(99, ""));
            call!(reply(10, "only a daemon left"))
        },
    )?;
    assert_eq!(winner, "only a daemon left");
    Ok(())
}

// Rule 17.
#[shajara::test]
fn a_losers_failing_cleanup_outranks_the_winners_value() {
    let outcome = race!(reply(1, "won"), botch(1, "rollback"));
    assert_eq!(ending(&outcome), "failed: rollback");
}

#[shajara::test]
fn a_loser_that_finishes_anyway_has_its_value_dropped_once() -> Result<()> {
    let log = Log::default();
    let winner = race!(
        || shield!(reply(20, "")).map(|_| Local(&log, "loser")),
        || {
            defer!(sleep!(50ms));
            call!(reply(10, "")).map(|_| Local(&log, "winner"))
        },
    )?;
    assert_eq!(log.take(), ["loser"]);
    assert_eq!(winner.1, "winner");
    Ok(())
}

// Rules 5 and 20.
#[shajara::test]
fn racing_two_receives_takes_one_value() -> Result<()> {
    let ((left, from_left), (right, from_right)) = (channel!(), channel!());
    spawn!(move || {
        sleep!(1ms);
        right.try_send("right").and(left.try_send("left"))
    });
    assert_eq!(race!(from_left.recv(), from_right.recv())?, "right");
    assert_eq!(from_left.try_recv()?, "left");
    Ok(())
}

// Rule 5.
#[shajara::test]
fn a_caller_cancelled_after_the_race_was_decided_gets_the_value() {
    let log = Log::default();
    let outcome = timeout!(12ms, || {
        log.push(race!(reply(10, "won"), linger(&log, "loser")).unwrap());
        cede!();
    });
    assert_eq!(ending(&outcome), "timeout");
    assert_eq!(log.take(), ["loser", "won"]);
}
