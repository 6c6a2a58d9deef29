//! `map!`: its order, its limit and its failures.

use std::cell::Cell;

use futures_lite::StreamExt;
use shajara::prelude::*;
use shajara_tests::{Log, ending, linger, ms, refuse};

use super::counter;

#[shajara::test(explore = 10)]
fn values_come_in_input_order_or_as_they_finish() -> Result<()> {
    #[routine]
    fn after(delay: u64) -> u64 {
        sleep!(ms(delay));
        delay
    }
    let ordered = map!([30, 10, 20], limit = 3, |delay| call!(after(delay)));
    let unordered = map!([30, 10, 20], limit = 3, unordered, |delay| call!(after(
        delay
    )));
    assert_eq!(each!(ordered, |delay| delay)?, [30, 10, 20]);
    assert_eq!(each!(unordered, |delay| delay)?, [10, 20, 30]);
    Ok(())
}

#[shajara::test]
fn finished_items_count_towards_the_limit() -> Result<()> {
    let started = Cell::new(0);
    let mapped = map!(0.., limit = 3, |number| {
        started.set(started.get() + 1);
        sleep!(if number == 0 { ms(500) } else { ms(1) });
    });
    consume!(mapped, |mut items| {
        for taken in 0..5 {
            items.next().await;
            sleep!(1s);
            assert_eq!(started.get(), taken + 3);
        }
    })?;
    Ok(())
}

#[shajara::test]
fn items_run_while_the_consumer_is_busy() -> Result<()> {
    let (start, mapped) = (now!(), map!(0..3, limit = 3, |n| sleep!(1s * n)));
    consume!(mapped, |mut items| {
        items.next().await;
        sleep!(2s);
        assert_eq!(items.count().await, 2);
    })?;
    assert_eq!(now!() - start, ms(2000));
    Ok(())
}

#[shajara::test]
fn a_failure_cancels_the_other_items_and_the_consumer() {
    let log = Log::default();
    let mapped = map!(0..9, limit = 2, |number| match number {
        0 => Ok(call!(linger(&log, "first"))),
        _ => call!(refuse(10, "second")),
    });
    let outcome = consume!(mapped, |items| log.push(items.count().await.to_string()));
    assert_eq!(ending(&outcome), "failed: second");
    assert_eq!(log.take(), ["first"]);
}

#[shajara::test]
fn a_pipeline_closes_from_its_reader_back_to_its_source() -> Result<()> {
    let log = Log::default();
    let mapped = map!(counter(&log), limit = 2, |number| match number {
        0 => "zero",
        _ => call!(linger(&log, "item")),
    });
    let first = consume!(mapped, |mut items| {
        let first = items.next().await;
        sleep!(1s);
        first
    })?;
    assert_eq!(first, Some("zero"));
    assert_eq!(log.take(), ["made 0", "made 1", "item", "closed"]);
    Ok(())
}

#[shajara::test]
fn a_value_comes_out_while_the_source_is_silent() -> Result<()> {
    let (jobs, queue) = channel!();
    jobs.send(4).await?;
    let squares = map!(queue, limit = 8, |n| n * n);
    assert_eq!(consume!(squares, |mut items| items.next().await)?, Some(16));
    Ok(())
}

#[cfg(not(target_os = "unknown"))]
#[shajara::test]
fn a_limit_of_zero_is_refused_only_if_there_is_an_item() -> Result<()> {
    assert!(each!(map!(0..0, limit = 0, |n| n), |n| n)?.is_empty());
    let evens = |end| map!((1..end).filter(|n| n % 2 == 0), limit = 0, |n| n);
    assert!(each!(evens(2), |n| n)?.is_empty());
    assert!(ending(&each!(evens(3), |n| n)).contains("must be at least 1"));
    Ok(())
}

#[test]
#[should_panic(expected = "must be at least 1")]
fn a_limit_of_zero_panics_at_once_if_the_source_knows_of_an_item() {
    let _ = map!([1], limit = 0, |n| n);
}
