//! Whose a timeout is, and when it is off (rule 13).

use shajara::TimedOut;
use shajara::prelude::*;
use shajara_tests::{Log, Timeline, ending, fail, linger, ms, reply};

// Rule 13.
#[shajara::test]
fn a_timeout_is_off_once_only_cleanup_is_left() -> Result<()> {
    let start = now!();
    let answer = timeout!(10ms, || {
        defer!(sleep!(50ms));
        sleep!(9ms);
        "in time"
    })?;
    let took = now!() - start;
    assert_eq!((answer, took), ("in time", ms(59)));
    Ok(())
}

// Rule 18.
#[shajara::test]
fn a_timeout_passed_up_is_a_failure_of_the_parent() {
    let outcome = branch!(|| {
        let answer = timeout!(1ms, reply(50, "late"))?;
        Ok(answer)
    });
    let error = outcome.unwrap_err();
    assert!(!error.is_timeout() && !error.is_canceled());
    assert!(error.find::<TimedOut>().is_some());
}

// Rule 13.
#[shajara::test]
fn an_inner_timeout_never_reports_an_outer_ones_expiry() {
    let log = Log::default();
    for inner in [10, 12, 100] {
        let outcome = timeout!(10ms, || {
            let outcome = timeout!(ms(inner), linger(&log, "cleaned up"));
            log.push(ending(&outcome));
        });
        assert_eq!(ending(&outcome), "timeout");
        assert_eq!(log.take(), ["cleaned up"], "with {inner} ms inside");
    }
}

// Rules 9 and 13.
#[shajara::test]
fn an_outer_timeout_during_an_inner_ones_cleanup_stops_the_caller() {
    let log = Log::default();
    let outcome = timeout!(12ms, || {
        let outcome = timeout!(10ms, linger(&log, "cleaned up"));
        log.push(ending(&outcome));
    });
    assert_eq!(ending(&outcome), "timeout");
    assert_eq!(log.take(), ["cleaned up"]);
}

// Rule 6.
#[shajara::test]
fn a_timeout_wins_a_tie_with_a_sleep_that_was_set_after_it() {
    assert_eq!(ending(&timeout!(10ms, reply(10, ""))), "timeout");
    assert_eq!(ending(&timeout!(10001us, reply(10, ""))), "ok");
}

#[shajara::test]
fn a_timeout_takes_an_instant_even_a_past_one() {
    let start = now!();
    assert_eq!(ending(&timeout!(start + ms(7), reply(10, ""))), "timeout");
    assert_eq!(ending(&timeout!(start, reply(10, ""))), "timeout");
    assert_eq!(now!() - start, ms(7));
}

// Rule 13.
#[shajara::test]
fn a_timeout_stays_on_while_another_process_is_at_work() {
    let log = Log::default();
    let start = now!();
    let outcome = timeout!(10ms, || {
        spawn!(linger(&log, "spawned"));
        defer!(sleep!(20ms));
        "value"
    });
    assert_eq!(ending(&outcome), "timeout");
    assert_eq!(log.take(), ["spawned"]);
    assert_eq!(now!() - start, ms(20));
}

// Rule 13.
#[shajara::test]
fn a_timeout_goes_off_when_the_last_other_process_ends_during_cleanup() {
    let outcome = timeout!(10ms, || {
        spawn!(reply(5, ""));
        defer!(sleep!(20ms));
        defer!(sleep!(20ms));
    });
    assert_eq!(ending(&outcome), "ok");
}

// Rules 12 and 13.
#[shajara::test]
fn a_timeout_does_not_count_daemons_or_what_cleanup_spawns() {
    let (log, events) = (Log::default(), Timeline::new(now!()));
    let outcome = timeout!(10ms, || {
        daemon!(linger(&log, "daemon"));
        defer!({
            spawn!(reply(20, ""));
        });
        sleep!(9ms);
    });
    events.push(now!(), ending(&outcome));
    assert_eq!(events.take(), ["34ms ok"]);
    assert_eq!(log.take(), ["daemon"]);
}

// Rule 13.
#[shajara::test]
fn cleanup_in_a_call_or_an_inner_block_leaves_the_timeout_on() {
    #[routine]
    fn slow_to_close() -> u32 {
        defer!(sleep!(20ms));
        7
    }

    let called = timeout!(10ms, || {
        call!(slow_to_close());
        sleep!(1s);
    });
    let in_a_block = timeout!(10ms, || {
        {
            defer!(sleep!(20ms));
        }
        sleep!(1s);
    });
    let in_cleanup = timeout!(10ms, || {
        {
            defer!(assert_eq!(call!(slow_to_close()), 7));
        }
        sleep!(1s);
    });
    assert_eq!(
        [called, in_a_block, in_cleanup].each_ref().map(ending),
        ["timeout"; 3]
    );
}

// Rule 13.
#[shajara::test]
fn an_early_return_with_a_value_turns_the_timeout_off() -> Result<()> {
    #[routine]
    fn find(wanted: u32) -> Result<u32> {
        defer!(sleep!(20ms));
        for number in 0..5 {
            defer!(sleep!(if number == wanted { ms(20) } else { ms(1) }));
            if number == wanted {
                return Ok(number);
            }
        }
        Err("none".into())
    }

    assert_eq!(timeout!(10ms, find(2))?, 2);
    Ok(())
}

// Rules 13 and 17.
#[shajara::test]
fn cleanup_that_fails_after_the_timeout_is_off_is_a_plain_failure() {
    let outcome = timeout!(10ms, || -> Result<()> {
        defer!({
            sleep!(20ms);
            fail("close failed")?;
        });
        Ok(())
    });
    assert_eq!(ending(&outcome), "failed: close failed");
    assert!(outcome.unwrap_err().find::<TimedOut>().is_none());
}

// Rule 17.
#[shajara::test]
fn an_error_whose_cleanup_outlasts_the_timeout_is_still_the_cause() {
    let outcome = timeout!(10ms, || {
        defer!(sleep!(20ms));
        fail("early")
    });
    assert_eq!(ending(&outcome), "failed: early");
}

#[shajara::test]
fn the_first_of_a_timeout_and_a_cancel_says_how_the_scope_ended() {
    let log = Log::default();
    let outcome = timeout!(12ms, || -> Result<()> {
        spawn!(linger(&log, "cleaned up"));
        sleep!(10ms);
        cancel!()
    });
    assert_eq!(ending(&outcome), "cancel");

    let outcome = timeout!(5ms, || -> Result<()> {
        shield!(reply(10, ""))?;
        cancel!()
    });
    assert_eq!(ending(&outcome), "timeout");
}

#[shajara::test]
fn work_that_the_expiry_did_not_cut_short_gives_its_value() -> Result<()> {
    assert_eq!(
        timeout!(1ms, || shield!(reply(5, "committed")))?,
        "committed"
    );
    let nested = timeout!(1ms, || all!(|| shield!(reply(5, "a")), reply(0, "b")))?;
    assert_eq!(nested, ("a", "b"));
    let won = timeout!(3ms, || race!(reply(1, "won"), linger(&Log::default(), "")))?;
    assert_eq!(won, "won");
    Ok(())
}

#[shajara::test]
fn a_process_that_its_handle_cancelled_does_not_turn_a_value_into_a_timeout() -> Result<()> {
    let log = Log::default();
    let value = timeout!(3ms, || {
        let helper = spawn!(linger(&log, "helper"));
        sleep!(1ms);
        helper.cancel();
        "done"
    })?;
    assert_eq!(value, "done");
    Ok(())
}

#[shajara::test]
fn a_timeout_that_stopped_any_process_gives_no_value() {
    let outcome = timeout!(1ms, || {
        spawn!(reply(9, "audit"));
        shield!(reply(5, "committed"))
    });
    assert_eq!(ending(&outcome), "timeout");
}

#[shajara::test(real_clock)]
fn work_that_saw_its_signal_gives_no_value_at_any_depth() {
    #[routine]
    fn count() -> Result<usize> {
        let signal = cancel_signal!();
        Ok(blocking!(|| (0..)
            .take_while(|_| !signal.is_set())
            .count())?)
    }

    #[routine]
    fn compute() -> usize {
        let signal = cancel_signal!();
        (0..).take_while(|_| !signal.is_set()).count()
    }

    assert_eq!(ending(&timeout!(2ms, count())), "timeout");
    assert_eq!(ending(&timeout!(2ms, || branch!(count()))), "timeout");
    assert_eq!(ending(&timeout!(2ms, || parallel!(compute()))), "timeout");
    let deep = timeout!(2ms, || parallel!(|| parallel!(|| branch!(compute()))));
    assert_eq!(ending(&deep), "timeout");
}

#[shajara::test]
fn an_instant_that_has_come_starts_no_work_and_a_zero_duration_does() {
    let (log, start) = (Log::default(), now!());
    assert_eq!(ending(&timeout!(start, || log.push("now"))), "timeout");
    sleep!(1ms);
    assert_eq!(ending(&timeout!(start, || log.push("past"))), "timeout");
    assert_eq!(ending(&timeout!(0ms, || log.push("zero"))), "ok");
    assert_eq!(log.take(), ["zero"]);
}

#[test]
fn a_reply_that_reached_its_socket_in_time_beats_a_timeout_that_is_noticed_late() {
    use std::io::Write;

    use tokio::io::AsyncReadExt;

    #[routine]
    fn read_while_the_thread_is_busy() -> Result<u8> {
        let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
        let mut stream = tokio::net::TcpStream::connect(listener.local_addr()?).await?;
        let (mut peer, _) = listener.accept()?;
        spawn!(move || {
            peer.write_all(&[7])?;
            std::thread::sleep(ms(30));
            Ok(())
        });
        Ok(timeout!(10ms, || branch!(stream.read_u8()))?)
    }

    assert_eq!(shajara::run(read_while_the_thread_is_busy()).unwrap(), 7);
    crate::support::hosts::on_tokio(async || {
        let reply = shajara::launch(read_while_the_thread_is_busy()).await;
        assert_eq!(reply.unwrap(), 7);
    });
}
