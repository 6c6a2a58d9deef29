//! Several processes that wait on one interval.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::pin;

use shajara::prelude::*;

// Rule 19.
#[shajara::test]
fn each_tick_goes_to_one_waiter_in_the_order_they_came() -> Result<()> {
    let (start, beat) = (now!(), interval!(10ms));
    let ticks = each!(0..4, |_| (beat.tick().await - start).as_millis())?;
    assert_eq!(ticks, [10, 20, 30, 40]);
    Ok(())
}

// Rule 19.
#[shajara::test]
fn a_cancelled_waiter_takes_no_tick_wherever_it_stands() -> Result<()> {
    let (start, beat) = (now!(), interval!(10ms));
    // The first two stop together: one at the front, and one just as it is woken to follow.
    let ticks = each!([5, 5, 99, 7, 99], |patience| {
        let tick = timeout!(1ms * patience, beat.tick());
        tick.ok().map(|due| (due - start).as_millis())
    })?;
    assert_eq!(ticks, [None, None, Some(10), None, Some(20)]);
    assert_eq!((beat.tick().await - start).as_millis(), 30);
    Ok(())
}

#[shajara::test]
fn a_waiter_is_not_woken_by_the_ticks_of_others() -> Result<()> {
    let (beat, polls) = (interval!(1ms), Cell::new(0));
    each!(0..1000, |_| {
        let mut tick = pin!(beat.tick());
        let counted = poll_fn(|context| {
            polls.set(polls.get() + 1);
            tick.as_mut().poll(context)
        });
        counted.await;
    })?;
    assert!(polls.get() <= 3000, "{} polls", polls.get());
    Ok(())
}
