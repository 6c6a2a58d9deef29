//! The clocks, sleeps, timers and intervals (rule 6).

use std::cell::Cell;
use std::time::Duration;

use futures_lite::StreamExt;
use futures_lite::future::{block_on, or, poll_once};
use shajara::Instant;
use shajara::prelude::*;
use shajara::{Receiver, Sender};
use shajara_tests::{Log, Timeline, ending, ms, reply};

type Channel<T> = (Sender<T>, Receiver<T>);

// Rule 6.
#[shajara::test]
fn timers_fire_by_deadline_and_ties_in_the_order_they_were_set() -> Result<()> {
    let log = Log::default();
    let start = now!();
    branch!(|| {
        spawn!(|| {
            sleep!(2min);
            log.push("last");
        });
        spawn!(|| {
            sleep!(1.5s);
            log.push("tie, set first");
        });
        spawn!(|| {
            sleep!(1500ms);
            log.push("tie, set second");
        });
        sleep!(250us);
        log.push("first");
    })?;
    let took = now!() - start;
    assert_eq!(
        log.take(),
        ["first", "tie, set first", "tie, set second", "last"]
    );
    assert_eq!(took, Duration::from_secs(120));
    Ok(())
}

// Rule 6.
#[shajara::test]
fn any_duration_is_a_valid_sleep_or_timeout() -> Result<()> {
    for seconds in [1 << 40, u64::MAX / 10, u64::MAX / 2, u64::MAX] {
        let huge = Duration::new(seconds, 999_999_999);
        let start = now!();
        let slept = timeout!(1s, || sleep!(huge));
        let answer = timeout!(huge, reply(5, "in time"))?;
        let took = now!() - start;
        assert!(slept.unwrap_err().is_timeout());
        assert_eq!((answer, took), ("in time", ms(1005)));
    }
    Ok(())
}

// Rule 6.
#[shajara::test]
fn a_timer_follows_the_trees_clock_in_another_crates_select() {
    let (sender, receiver): Channel<u32> = channel!();
    let start = now!();
    spawn!(move || -> Result<()> {
        for number in 1..=5 {
            sleep!(1min);
            sender.send(number).await?;
        }
        Ok(())
    });

    let mut deadline = std::pin::pin!(timer!(150s));
    let mut batch = Vec::new();
    loop {
        tokio::select! {
            number = receiver.recv() => batch.push(number.unwrap()),
            _ = &mut deadline => break,
        }
    }
    let took = now!() - start;
    assert_eq!((batch, took.as_secs()), (vec![1, 2], 150));

    let rest: Vec<u32> = receiver.collect().await;
    assert_eq!(rest, [3, 4, 5]);
}

// Rule 6.
#[shajara::test]
fn a_sleep_takes_an_instant_and_a_past_one_only_cedes() -> Result<()> {
    let start = now!();
    let events = Timeline::new(start);
    branch!(|| {
        sleep!(start + ms(5));
        spawn!(|| events.push(now!(), "other"));
        sleep!(start);
        events.push(now!(), "sleeper");
    })?;
    assert_eq!(events.take(), ["5ms other", "5ms sleeper"]);
    Ok(())
}

// Rule 6.
#[shajara::test]
fn the_virtual_clock_is_exact_to_the_nanosecond_and_over_centuries() {
    for duration in [Duration::from_nanos(1), Duration::from_hours(2_000_000)] {
        let start = now!();
        sleep!(duration);
        assert_eq!(now!() - start, duration);
    }
}

// Rule 6.
#[shajara::test]
fn a_timer_and_a_sleep_tie_in_the_order_they_were_set_not_awaited() -> Result<()> {
    let log = Log::default();
    branch!(|| {
        let (first, second) = (timer!(10ms), timer!(10ms));
        spawn!(|| {
            sleep!(10ms);
            log.push("third");
        });
        spawn!(|| {
            second.await;
            log.push("second");
        });
        cede!();
        first.await;
        log.push("first");
    })?;
    assert_eq!(log.take(), ["first", "second", "third"]);
    Ok(())
}

// Rule 6.
#[shajara::test]
fn a_thousand_timers_fire_in_order_when_half_are_cancelled() -> Result<()> {
    let (log, start) = (&Log::default(), now!());
    let delay = |number: u64| 1 + number * 7919 % 100;
    branch!(|| {
        let mut sleepers = Vec::new();
        for number in 0..1000 {
            sleepers.push(spawn!(move || {
                sleep!(ms(delay(number)));
                assert_eq!(now!() - start, ms(delay(number)));
                log.push(number.to_string());
            }));
        }
        cede!();
        sleepers
            .iter()
            .step_by(2)
            .for_each(|sleeper| sleeper.cancel());
    })?;
    let mut expected: Vec<u64> = (1..1000).step_by(2).collect();
    expected.sort_by_key(|&number| delay(number));
    assert_eq!(
        log.take(),
        Vec::from_iter(expected.iter().map(u64::to_string))
    );
    Ok(())
}

// Rule 6.
#[shajara::test]
fn the_virtual_clock_jumps_after_a_million_cedes_and_not_before() -> Result<()> {
    let (rang, mut cedes) = (Cell::new(false), 0);
    branch!(|| {
        spawn!(|| {
            sleep!(1s);
            rang.set(true);
        });
        while !rang.get() {
            cede!();
            cedes += 1;
        }
    })?;
    assert!((1_000_000..1_001_000).contains(&cedes), "after {cedes}");
    Ok(())
}

// Rule 6.
#[shajara::test]
fn the_virtual_clock_waits_for_a_wake_up_that_the_host_defers() {
    let start = now!();
    let outcome = timeout!(1ms, || {
        for _ in 0..100 {
            tokio::task::yield_now().await;
        }
    });
    assert_eq!(ending(&outcome), "ok");
    assert_eq!(now!(), start);
}

// Rule 6.
#[shajara::test(real_clock)]
fn nothing_fires_early_on_the_real_clock() -> Result<()> {
    each!(
        [1, 50, 999, 1001, 2500].map(Duration::from_micros),
        |wait| {
            let start = Instant::now();
            sleep!(wait);
            assert!(start.elapsed() >= wait);
            timer!(wait).await;
            assert!(start.elapsed() >= 2 * wait);
            interval!(wait).tick().await;
            assert!(start.elapsed() >= 3 * wait);
            assert_eq!(ending(&timeout!(wait, || sleep!(Duration::MAX))), "timeout");
            assert!(start.elapsed() >= 4 * wait);
        }
    )?;
    Ok(())
}

// Rule 6.
#[shajara::test]
fn any_duration_is_a_valid_timer_period_stagger_or_grace() -> Result<()> {
    for huge in [Duration::from_secs(u64::MAX / 4), Duration::MAX] {
        let reset = timer!(1ms);
        reset.reset(huge);
        let ticks = interval!(huge);
        let outcome = timeout!(1s, || race!(timer!(huge), reset, || {
            ticks.tick().await;
        }));
        assert_eq!(ending(&outcome), "timeout");
        assert_eq!(
            any!([1, 2], stagger = huge, |delay| call!(reply(delay, "any")))?,
            "any"
        );
        let policy = shajara::Policy::new().grace(huge);
        autonomy!(policy, || {
            defer!(sleep!(1s));
        })?;
    }
    Ok(())
}

#[shajara::test]
fn a_timer_counts_from_when_it_was_made_and_stays_ready() {
    let start = now!();
    let mut timer = timer!(10ms);
    assert_eq!(timer.deadline(), Some(start + ms(10)));
    sleep!(4ms);
    assert_eq!(poll_once(&mut timer).await, None);
    (&mut timer).await;
    (&mut timer).await;
    assert_eq!(now!() - start, ms(10));
}

#[shajara::test]
fn a_reset_moves_a_timer_later_earlier_or_back_to_life() {
    let start = now!();
    let events = Timeline::new(start);
    let mut timer = timer!(10ms);
    assert_eq!(poll_once(&mut timer).await, None);
    timer.reset(ms(30));
    (&mut timer).await;
    events.push(now!(), "later");
    timer.reset(ms(100));
    assert_eq!(poll_once(&mut timer).await, None);
    timer.reset(start + ms(35));
    (&mut timer).await;
    events.push(now!(), "earlier");
    timer.reset(ms(5));
    timer.await;
    events.push(now!(), "again");
    assert_eq!(events.take(), ["30ms later", "35ms earlier", "40ms again"]);
}

// Rule 19.
#[shajara::test]
fn a_timer_wakes_whoever_polled_it_last_even_after_its_scope_has_ended() -> Result<()> {
    let start = now!();
    let timer = branch!(|| {
        let mut timer = timer!(10ms);
        assert_eq!(poll_once(&mut timer).await, None);
        Some(timer)
    })?;
    spawn!(timer.unwrap()).await?;
    assert_eq!(now!() - start, ms(10));
    Ok(())
}

// Rule 19.
#[test]
fn a_timer_still_fires_after_its_tree_has_ended() {
    #[routine]
    fn set() -> Result<shajara::Timer> {
        let mut timer = timer!(20ms);
        poll_once(&mut timer).await;
        Ok(timer)
    }

    let start = Instant::now();
    block_on(shajara::run(set()).unwrap());
    assert!(start.elapsed() >= ms(20));
}

#[shajara::test]
fn an_interval_first_ticks_after_a_period_and_keeps_its_beat() {
    let events = Timeline::new(now!());
    let interval = interval!(10ms);
    for _ in 0..3 {
        interval.tick().await;
        events.push(now!(), "tick");
        sleep!(3ms);
    }
    assert_eq!(events.take(), ["10ms tick", "20ms tick", "30ms tick"]);
}

#[shajara::test]
fn an_interval_skips_the_ticks_that_were_missed() {
    let events = Timeline::new(now!());
    let interval = interval!(10ms);
    for pause in [35, 0, 30, 0] {
        sleep!(ms(pause));
        interval.tick().await;
        events.push(now!(), "tick");
    }
    assert_eq!(
        events.take(),
        ["35ms tick", "40ms tick", "70ms tick", "80ms tick"]
    );
}

#[shajara::test]
fn a_tick_that_is_abandoned_is_not_lost() {
    let events = Timeline::new(now!());
    let interval = interval!(10ms);
    for _ in 0..3 {
        let patience = timer!(4ms);
        let tick = async { (interval.tick().await, "tick").1 };
        let event = or(tick, async { (patience.await, "gave up").1 }).await;
        events.push(now!(), event);
    }
    assert_eq!(events.take(), ["4ms gave up", "8ms gave up", "10ms tick"]);
}

#[shajara::test]
fn a_zero_interval_panics_and_says_why() {
    let outcome = branch!(|| drop(interval!(Duration::ZERO)));
    assert!(ending(&outcome).contains("the period of `interval!` must be more than zero"));
}
