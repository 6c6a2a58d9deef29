//! Scopes, arms and flows that a process polls in place.

use std::cell::{Cell, RefCell};
use std::future::pending;
use std::time::{Duration, Instant};

use futures_lite::StreamExt;
use futures_lite::future::poll_once;
use shajara::prelude::*;
use shajara_tests::{Local, Log, ms};

use crate::support::hosts::PATIENCE;

#[test]
fn a_timeout_counts_from_its_start_and_drops_the_innermost_frame_first() {
    let log = Log::default();
    in_process! {
        let start = Instant::now();
        let result = timeout!(20ms, || {
            let _outer = Local(&log, "outer");
            timeout!(PATIENCE, || {
                let _inner = Local(&log, "inner");
                pending::<()>().await;
            })
        });
        assert!(result.unwrap_err().is_timeout());
        assert!((ms(20)..PATIENCE).contains(&start.elapsed()));
    }
    assert_eq!(log.take(), ["inner", "outer"]);
}

/// Gives what `waits` does when the thread is held up until a little after the instant that it gets.
///
/// The waits must have begun before that instant, so a slow machine tries again with a later one.
fn when_overdue<T, R: Routine<Output = Result<T>>>(waits: impl Fn(Instant) -> R) -> T {
    #[routine]
    fn hold_up(until: Instant) -> bool {
        for _ in 0..4 {
            cede!();
        }
        let left = until.checked_duration_since(Instant::now());
        std::thread::sleep(left.unwrap_or_default() + ms(5));
        left.is_some()
    }

    let mut leads = std::iter::successors(Some(ms(20)), |lead| Some(*lead * 2));
    let value = leads.find_map(|lead| {
        let mut in_time = None;
        in_process! {
            let start = now!() + lead;
            let holder = spawn!(hold_up(start));
            let value = waits(start).await?;
            in_time = holder.await?.then_some(value);
        }
        in_time
    });
    value.unwrap()
}

#[test]
fn the_timers_of_arms_end_in_the_order_of_their_deadlines_when_all_are_overdue() {
    #[routine]
    fn order_of_ends(start: Instant, is_sleep: [bool; 3]) -> Result<Vec<u64>> {
        let order = RefCell::new(Vec::new());
        each!([3, 1, 2].into_iter().zip(is_sleep), |(rank, is_sleep)| {
            if is_sleep {
                sleep!(start + ms(rank));
            } else {
                timer!(start + ms(rank)).await;
            }
            order.borrow_mut().push(rank);
        })?;
        Ok(order.take())
    }

    for is_sleep in [
        [true; 3],
        [false; 3],
        [false, true, false],
        [true, false, true],
    ] {
        let order = when_overdue(|start| order_of_ends(start, is_sleep));
        assert_eq!(order, [1, 2, 3], "{is_sleep:?}");
    }
}

#[test]
fn a_timeout_fires_before_a_later_timer_inside_it_when_both_are_overdue() {
    #[routine]
    fn times_out(start: Instant) -> Result<bool> {
        let result = timeout!(start, || timer!(start + ms(1)).await);
        Ok(result.is_err_and(|error| error.is_timeout()))
    }

    assert!(when_overdue(times_out));
}

#[test]
fn a_timeout_fires_before_a_sleep_inside_it_with_the_same_deadline() {
    #[routine]
    fn times_out(start: Instant) -> Result<bool> {
        let result = timeout!(start, || sleep!(start));
        Ok(result.is_err_and(|error| error.is_timeout()))
    }

    assert!(when_overdue(times_out));
}

#[test]
fn a_loop_that_polls_a_timer_and_never_suspends_sees_it_expire() {
    in_process! {
        branch!(|| {
            let mut timer = timer!(1ms);
            while poll_once(&mut timer).await.is_none() {}
        })?;
    }
}

#[test]
fn a_cede_lets_the_others_run_after_an_arm_has_woken_another() {
    let log = Log::default();
    in_process! {
        let ((sender, receiver), spawned) = (channel!(), log.clone());
        race!(|| receiver.recv().await.is_ok(), || sender.try_send(()).is_ok())?;
        spawn!(move || spawned.push("spawned"));
        cede!();
        log.push("ceded");
    }
    assert_eq!(log.take(), ["spawned", "ceded"]);
}

#[test]
fn a_reader_that_has_been_cancelled_takes_no_item() {
    let mut stored = Vec::new();
    in_process! {
        let items = flow!(|| for item in 0..4 { emit!(item); });
        consume!(items, |mut items| {
            while timeout!(2ms, || while let Some(item) = items.next().await {
                shield!(|| {
                    sleep!(4ms);
                    stored.push(item);
                })
                .unwrap();
            })
            .is_err()
            {}
        })?;
    }
    assert_eq!(stored, [0, 1, 2, 3]);
}

#[test]
fn an_earlier_arm_does_not_take_the_value_that_has_woken_a_later_one() {
    for is_stream in [false, true] {
        let takers = RefCell::new(Vec::new());
        in_process! {
            let (sender, receiver) = channel!(1);
            spawn!(move || -> Result<()> {
                for _ in 0..4 {
                    cede!();
                }
                sender.send(()).await?;
                cede!();
                Ok(())
            });
            let last_to_wait = work!(|| {
                cede!();
                let mut stream = receiver.clone();
                let value = if is_stream { stream.next().await } else { stream.recv().await.ok() };
                takers.borrow_mut().extend(value.map(|()| "last to wait"));
            });
            all!(last_to_wait, || {
                let value = receiver.recv().await.ok();
                takers.borrow_mut().extend(value.map(|()| "first to wait"));
            })?;
        }
        assert_eq!(takers.take(), ["first to wait"]);
    }
}

#[test]
fn an_arm_that_resets_a_timer_wakes_the_arm_that_waits_for_it() {
    in_process! {
        let timer = timer!(PATIENCE);
        let timer = RefCell::new(timer);
        let wait = std::future::poll_fn(|context| {
            std::pin::Pin::new(&mut *timer.borrow_mut()).poll(context)
        });
        timeout!(PATIENCE / 2, || all!(wait, || timer.borrow().reset(Duration::ZERO)))?;
    }
}

#[test]
fn a_process_that_is_cancelled_from_its_own_child_scope_stops() {
    let (handle, went_on) = (RefCell::new(None), Cell::new(false));
    in_process! {
        branch!(|| {
            let process = spawn!(|| {
                let _ = branch!(|| {
                    handle.borrow().as_ref().map(shajara::Process::<()>::cancel);
                    pending::<()>().await;
                });
                went_on.set(true);
            });
            handle.replace(Some(process));
        })?;
    }
    assert!(!went_on.get());
}

#[test]
fn a_promise_that_leaves_its_scope_is_left_unfulfilled() {
    in_process! {
        for _ in 0..2 {
            let (_settle, promise) = branch!(|| -> (shajara::Settle<()>, _) { future!() })?;
            assert!(promise.await.is_err());
            let value = branch!(|| -> Result<u8> {
                let (settle, promise) = future!();
                settle.settle(7);
                Ok(promise.await?)
            });
            assert_eq!(value?, 7);
        }
    }
}

#[test]
fn a_panic_in_the_closure_of_each_fails_it_while_other_items_wait() {
    in_process! {
        let items = (0..3).inspect(|&item| assert!(item < 2, "planned"));
        assert!(each!(items, |_| pending::<()>()).unwrap_err().is_panic());
    }
}

#[test]
fn a_snapshot_from_an_arm_shows_what_its_callers_and_the_other_arms_wait_for() {
    in_process! {
        let picture = branch!("outer", || {
            race!(|| pending::<String>().await, || snapshot!().to_string())
        })?;
        assert!(picture.contains("waits for scope `outer`"), "{picture}");
        assert!(picture.contains("waits for `pending::<String>()"), "{picture}");
        assert_eq!(picture.matches("running").count(), 1, "{picture}");
    }
}

#[test]
fn scopes_and_flows_nest_deeper_than_any_stack() {
    #[routine(boxed)]
    fn nest(depth: u32) -> Result<u32> {
        Ok(if depth == 0 {
            0
        } else {
            branch!(nest(depth - 1))? + 1
        })
    }

    #[routine(yields = u32)]
    fn stage(input: shajara::BoxFlow<'static, u32>) -> Result<()> {
        consume!(
            input,
            |mut input| while let Some(item) = input.next().await {
                emit!(item + 1);
            }
        )?;
        Ok(())
    }

    in_process! {
        assert_eq!(nest(20_000).await?, 20_000);
        let first = flow!(|| for item in 0..3 { emit!(item); }).boxed();
        let last = (0..2000).fold(first, |input, _| stage(input).boxed());
        assert_eq!(each!(last, |item| item)?, [2000, 2001, 2002]);
    }
}

#[test]
fn endless_work_that_is_always_ready_starves_no_other_process() {
    in_process! {
        let endless = || flow!(|| loop { emit!(()); });
        for kind in ["scopes", "races", "items", "flow"] {
            let has_run = Cell::new(false);
            branch!(|| -> Result<()> {
                spawn!(|| {
                    cede!();
                    has_run.set(true);
                });
                let until = std::iter::from_fn(|| (!has_run.get()).then_some(()));
                match kind {
                    "scopes" => for () in until { branch!(|| ())?; },
                    "races" => for () in until { race!(|| (), pending())?; },
                    "items" => drop(each!(until, |()| ())?),
                    _ => consume!(endless(), |mut items| for () in until { items.next().await; })?,
                }
                Ok(())
            })?;
        }
    }
}

#[test]
fn a_flow_that_is_polled_in_place_never_reads_ahead() {
    let made = Cell::new(0);
    in_process! {
        let items = flow!(|| -> Result<()> {
            loop {
                made.set(made.get() + 1);
                // Each way for an item to reach the reader, in turn.
                match made.get() % 4 {
                    0 => cede!(),
                    1 => branch!(|| emit!(0))?,
                    2 => branch!(|| drop(spawn!(|| ())))?,
                    _ => {}
                }
                if made.get() % 4 != 1 {
                    emit!(0);
                }
            }
        });
        consume!(items, |mut items| for read in 1..=1000 {
            assert_eq!((items.next().await, made.get()), (Some(0), read));
        })?;
    }
}

#[test]
fn a_scope_that_cedes_lets_a_ready_process_run_first() {
    let log = Log::default();
    in_process! {
        let other = log.clone();
        spawn!(move || other.push("other"));
        branch!(|| {
            cede!();
            log.push("scope");
        })?;
    }
    assert_eq!(log.take(), ["other", "scope"]);
}
