//! `each!`.

use std::cell::Cell;
use std::sync::Arc;

use futures_lite::{StreamExt, stream};
use shajara::prelude::*;
use shajara_tests::{Fault, Log, Timeline, ending, fail, linger, ms, refuse, reply};

#[shajara::test]
fn each_keeps_to_its_limit_and_gives_values_in_input_order() -> Result<()> {
    let log = Log::default();
    let start = now!();
    let doubled = each!([30_u64, 10, 11, 5], limit = 2, |delay| {
        let waited = now!() - start;
        log.push(format!("{delay} at {}", waited.as_millis()));
        sleep!(ms(delay));
        delay * 2
    })?;
    assert_eq!(doubled, [60, 20, 22, 10]);
    assert_eq!(log.take(), ["30 at 0", "10 at 0", "11 at 10", "5 at 21"]);
    Ok(())
}

// Rules 8 and 15.
#[shajara::test]
fn one_failed_item_stops_each_and_the_callers_cleanup_comes_last() {
    struct Journal<'a>(&'a Log, usize);

    impl Journal<'_> {
        async fn record(&mut self, saved: usize) -> Result<()> {
            self.1 += saved;
            Ok(())
        }

        async fn close(&mut self) -> Result<()> {
            self.0.push(format!("journal closed at {}", self.1));
            Ok(())
        }
    }

    #[routine]
    fn save(log: &Log, order: &'static str) -> Result<&'static str> {
        match order {
            "slow" => Ok(call!(linger(log, "slow order undone"))),
            "bad" => Ok(call!(refuse(1, "rejected"))?),
            _ => call!(reply(1, order)),
        }
    }

    #[routine]
    fn save_all(log: &Log, orders: &[&'static str]) -> Result<usize> {
        let mut journal = Journal(log, 0);
        defer!(journal.close().await?);
        let saved = each!(orders, limit = 8, |order| timeout!(2s, save(log, order)))?;
        journal.record(saved.len()).await?;
        Ok(saved.len())
    }

    let log = Log::default();
    let saved = branch!(save_all(&log, &["tea", "rice"]));
    assert_eq!(saved.unwrap(), 2);
    assert_eq!(log.take(), ["journal closed at 2"]);

    let saved = branch!(save_all(&log, &["tea", "slow", "bad"]));
    assert_eq!(saved.unwrap_err().find::<Fault>(), Some(&Fault("rejected")));
    assert_eq!(log.take(), ["slow order undone", "journal closed at 0"]);
}

#[shajara::test]
fn without_a_limit_all_items_run_at_once() -> Result<()> {
    let start = now!();
    let values = each!(0..10_000, |number| {
        sleep!(ms(10 - number % 10));
        number
    })?;
    assert_eq!(values, Vec::from_iter(0..10_000));
    assert_eq!(now!() - start, ms(10));
    Ok(())
}

#[shajara::test]
fn no_items_give_no_values_and_any_limit_but_zero_is_valid() -> Result<()> {
    assert!(each!(0..0, |number| number)?.is_empty());
    assert_eq!(each!(0..2, limit = usize::MAX, |number| number)?, [0, 1]);
    let zero = branch!(|| each!(0..2, limit = 0, |number| number));
    assert!(ending(&zero).contains("panicked: the `limit` of `each!` must be at least 1"));
    Ok(())
}

#[shajara::test]
fn items_are_pulled_only_when_there_is_room_and_never_after_a_failure() {
    let pulled = Cell::new(0);
    let items = (1..).inspect(|&number| pulled.set(number));
    let outcome = each!(items, limit = 2, |number| {
        sleep!(ms(10 * number));
        if number == 3 { fail("third") } else { Ok(()) }
    });
    assert_eq!(
        (ending(&outcome).as_str(), pulled.get()),
        ("failed: third", 4)
    );
}

// Rule 8.
#[shajara::test]
fn an_item_holds_its_place_until_its_scope_has_converged() -> Result<()> {
    let events = Timeline::new(now!());
    each!(0..3, limit = 1, |number| {
        events.push(now!(), number);
        spawn!(reply(10, ""));
        defer!(sleep!(if number == 0 { ms(30) } else { ms(0) }));
    })?;
    assert_eq!(events.take(), ["0ms 0", "30ms 1", "40ms 2"]);
    Ok(())
}

#[shajara::test]
fn a_receiver_is_not_pulled_while_each_is_at_its_limit() -> Result<()> {
    let events = Timeline::new(now!());
    let (sender, receiver) = channel!(0);
    let produce = work!(|| -> Result<()> {
        let sender = sender;
        for number in 0..4 {
            sender.send(number).await?;
            events.push(now!(), number);
        }
        Ok(())
    });
    let ((), values) = all!(produce, || each!(receiver, limit = 2, |number| {
        sleep!(10ms);
        number
    }))?;
    assert_eq!(values, [0, 1, 2, 3]);
    assert_eq!(events.take(), ["0ms 0", "0ms 1", "10ms 2", "10ms 3"]);
    Ok(())
}

// Rule 15.
#[shajara::test]
fn a_failure_or_a_cancel_ends_each_while_its_stream_is_silent() {
    let silent = || stream::once(1).chain(stream::pending());
    assert_eq!(
        ending(&each!(silent(), |delay| call!(refuse(delay, "no")))),
        "failed: no"
    );
    for delay in [1, 99] {
        let outcome = timeout!(10ms, || each!(silent(), |_| call!(reply(delay, ""))));
        assert_eq!(ending(&outcome), "timeout");
    }
}

#[shajara::test]
fn a_stream_is_not_polled_after_its_end() -> Result<()> {
    let mut left = Some(3_u64);
    let countdown = stream::poll_fn(|_| {
        left = left.expect("it was polled after its end").checked_sub(1);
        std::task::Poll::Ready(left)
    });
    assert_eq!(
        each!(countdown, |delay| call!(reply(delay, "")).map(|_| delay))?,
        [2, 1, 0]
    );
    Ok(())
}

// Rule 9.
#[shajara::test]
fn every_item_and_value_is_dropped_once_wherever_each_is_cut_short() {
    let token = Arc::new(());
    for deadline in 0..8 {
        let items = [3, 1, 1, 2, 1].map(|delay| (delay, token.clone()));
        let outcome = timeout!(ms(deadline), || {
            each!(items, limit = 2, |(delay, token)| {
                sleep!(ms(delay));
                token
            })
        });
        let kept = outcome.as_ref().map_or(0, Vec::len);
        assert_eq!(kept, if deadline > 4 { 5 } else { 0 });
        assert_eq!(Arc::strong_count(&token), 1 + kept, "at {deadline} ms");
    }
}

// Rule 18.
#[shajara::test]
fn an_item_that_cancels_itself_fails_each() {
    let outcome = each!(0..3, |number| {
        if number == 1 {
            cancel!();
        }
    });
    assert_eq!(ending(&outcome), "failed: cancelled");
}

// Rule 5.
#[shajara::test(explore = 20)]
fn an_item_is_taken_only_when_its_work_starts() -> Result<()> {
    let (jobs, queue) = channel!();
    (1..=5).try_for_each(|job| jobs.try_send(job))?;
    let begun = Cell::new(0);
    let outcome = each!(queue.clone(), limit = 4, |job| {
        begun.set(begun.get() + 1);
        if job == 2 { fail("malformed") } else { Ok(()) }
    });
    assert_eq!(ending(&outcome), "failed: malformed");
    assert_eq!((begun.get(), queue.len()), (2, 3));

    assert_eq!(any!(queue.clone(), |job| job)?, 3);
    assert_eq!(queue.len(), 2);
    Ok(())
}

#[shajara::test]
fn a_limit_of_zero_is_refused_only_if_there_is_an_item() -> Result<()> {
    assert!(each!(0..0, limit = 0, |number| number)?.is_empty());
    let evens = |end| (1..end).filter(|number| number % 2 == 0);
    assert!(each!(evens(2), limit = 0, |number| number)?.is_empty());
    assert!(each!(evens(3), limit = 0, |number| number).is_err_and(|error| error.is_panic()));
    Ok(())
}
