//! The option `parallel` of `each!`, `map!` and `serve!` (rule 42).

use std::future::pending;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use futures_lite::{StreamExt, stream};
use shajara::prelude::*;
use shajara::{GraceExpired, Policy, Scope};
use shajara_tests::{Log, alone, end_by, fail, linger, messages, ms};

use crate::support::hosts::*;

#[shajara::test]
fn values_come_in_order_and_the_items_borrow() -> Result<()> {
    let (mut numbers, factor) = (Vec::from_iter(0..5000_u64), 3);
    let expected = Vec::from_iter(numbers.iter().map(|number| number * factor));
    let tripled = each!(&mut numbers, parallel, |number| {
        if number.is_multiple_of(500) {
            sleep!(ms(5000 - *number));
        }
        *number *= factor;
        *number
    })?;
    assert!(tripled == expected && numbers == expected);

    let slow_first = || [30, 10, 20];
    let nap = |millis| work!(move || (sleep!(ms(millis)), millis).1);
    let ordered = map!(slow_first(), limit = 3, parallel, |millis| call!(nap(
        millis
    )));
    assert_eq!(each!(ordered, |millis| millis)?, [30, 10, 20]);
    let unordered = map!(
        slow_first(),
        limit = 3,
        parallel,
        unordered,
        |millis| call!(nap(millis))
    );
    assert_eq!(each!(unordered, |millis| millis)?, [10, 20, 30]);
    Ok(())
}

#[shajara::test]
fn a_failure_cancels_the_other_items_and_none_is_lost() {
    let log = Log::default();
    let outcome = each!(0..3, parallel, |item| -> Result<()> {
        match item {
            0 => (sleep!(1s), fail("first")?).0,
            1 => _ = call!(linger(&log, "cleanup")),
            _ => _ = call!(shajara_tests::botch(1, "second"))?,
        }
        Ok(())
    });
    assert_eq!(messages(&outcome.unwrap_err()), ["first", "second"]);
    assert_eq!(log.take(), ["cleanup"]);
    let canceled = each!([()], parallel, |()| -> () { cancel!() }).unwrap_err();
    assert!(canceled.find::<shajara::Canceled>().is_some() && !canceled.is_canceled());
}

#[shajara::test]
fn a_failure_cancels_the_others_before_its_own_scope_has_ended_and_is_still_the_cause() {
    for how in ["error", "panic", "cancel"] {
        let (log, start) = (Log::default(), now!());
        let items = stream::iter([0, 1]).chain(stream::pending());
        let outcome = each!(items, parallel, |item| -> Result<()> {
            if item == 0 {
                daemon!(|| {
                    defer!(sleep!(10s));
                    sleep!(60min);
                });
                sleep!(1s);
                return call!(end_by(how));
            }
            defer!({
                log.push(format!("{:?}", now!() - start));
                fail("second")?;
            });
            sleep!(5s);
            Ok(())
        });
        let messages = messages(&outcome.unwrap_err());
        assert!(
            matches!(&messages[..], [first, second] if first.contains(how) && second == "second"),
            "{messages:?}"
        );
        assert_eq!(log.take(), ["1s"]);
    }
}

#[shajara::test(real_clock)]
fn a_stream_gives_up_only_what_a_thread_can_start_and_all_of_that_starts() -> Result<()> {
    let (jobs, queue) = channel!();
    (0..2000).try_for_each(|job| jobs.try_send(job))?;
    let (cleaned, (arrive, arrived)) = (AtomicUsize::new(0), future!());
    let server = work!(|| serve!(queue.clone(), parallel, |_| {
        defer!(_ = cleaned.fetch_add(1, SeqCst));
        let signal = cancel_signal!();
        arrive.settle(());
        while !signal.is_set() {
            std::thread::yield_now();
        }
    }));
    race!(server, arrived)?;
    let (cleaned, cores) = (cleaned.into_inner(), std::thread::available_parallelism()?);
    assert_eq!(cleaned + queue.len(), 2000);
    assert!(cleaned <= cores.get(), "{cleaned} jobs were taken");
    Ok(())
}

#[shajara::test(real_clock)]
fn an_endless_source_is_not_read_far_ahead_of_its_work() {
    let (taken, started) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let items = (0_u64..).inspect(|_| _ = taken.fetch_add(1, SeqCst));
    let outcome = each!(items, parallel, |_| match started.fetch_add(1, SeqCst) {
        20_000 => fail("enough"),
        _ => Ok(()),
    });
    assert_eq!(messages(&outcome.unwrap_err()), ["enough"]);
    let cores = std::thread::available_parallelism().unwrap().get();
    assert!(taken.into_inner() <= started.into_inner() + 1024 * cores);
}

#[shajara::test]
fn a_grace_period_reaches_every_item() {
    let outcome = autonomy!(Policy::new().grace(1s), || timeout!(1s, || each!(
        0..4,
        parallel,
        |_| {
            defer!(pending::<()>().await);
            pending::<()>().await;
        }
    )));
    assert!(outcome.unwrap_err().find::<GraceExpired>().is_some());
}

#[test]
fn connections_run_on_tokios_workers_and_computing_does_not_hold_them_up() {
    #[shajara::main(threads = 2)]
    fn main() -> Result<()> {
        let _root_is_not_send = std::rc::Rc::new(());
        let (cores, is_served) = (
            std::thread::available_parallelism()?.get(),
            AtomicBool::new(false),
        );
        let hogs = work!(|| each!(0..cores, parallel, |_| {
            while !is_served.load(SeqCst) {
                std::thread::yield_now();
            }
            thread_name()
        }));
        let (names, ()) = all!(hogs, || serve!([()], parallel, |()| {
            tokio::time::sleep(ms(5)).await;
            is_served.store(thread_name() == "tokio-rt-worker", SeqCst);
        }))?;
        assert_eq!(names, vec!["shajara-parallel"; cores]);
        assert_eq!(tokio::runtime::Handle::current().metrics().num_workers(), 2);
        Ok(())
    }
    alone(|| assert_eq!(main(), std::process::ExitCode::SUCCESS));
}

#[test]
fn connections_clean_up_when_their_runtime_shuts_down_under_them() {
    let (runtime, scope, log) = (multi_thread(2), Scope::new(), Log::default());
    let (own, (began, beginnings)) = (log.clone(), std::sync::mpsc::channel());
    runtime.spawn(scope.launch(work!(move || serve!(0..4, parallel, |_| {
        began.send(()).unwrap();
        call!(linger(&own, "goodbye"));
    }))));
    assert_eq!(beginnings.iter().take(4).count(), 4);
    drop(runtime);
    futures_lite::future::block_on(scope.cancel()).unwrap();
    assert_eq!(log.take(), ["goodbye"; 4]);
}

#[shajara::test]
fn pool_threads_have_the_stack_of_a_main_thread() -> Result<()> {
    #[inline(never)]
    fn deep() -> usize {
        std::hint::black_box(&mut [0_u8; 3 << 20]).len()
    }
    assert_eq!(parallel!(|| deep())? + blocking!(deep)?, 6 << 20);
    Ok(())
}

#[test]
fn items_that_follow_each_other_on_a_thread_each_inherit_the_context_and_fail_as_themselves() {
    static KEY: ContextKey<u32> = ContextKey::new("key");

    let error = shajara::run(work!(|| {
        bind!(KEY, 7);
        each!(0..2000, parallel, |number| -> Result<()> {
            assert_eq!(lookup!(KEY), Some(7));
            bind!(KEY, number);
            match number {
                0 => {
                    defer!(Err("in cleanup")?);
                    pending().await
                }
                1000 => {
                    // The other failure arrives first, and this one is still the cause.
                    defer!(sleep!(20ms));
                    Err("the cause".into())
                }
                _ => Ok(()),
            }
        })
    }));
    assert_eq!(messages(&error.unwrap_err()), ["the cause", "in cleanup"]);
}

#[test]
fn a_snapshot_shows_in_order_the_items_that_wait_that_compute_and_that_have_no_thread_yet() {
    alone(|| {
        let threads = std::thread::available_parallelism().unwrap().get();
        let (computing, may_end) = (AtomicUsize::new(0), AtomicBool::new(false));
        let items = work!(|| each!(0..threads + 2, parallel, |number| {
            if number == 0 {
                pending::<()>().await;
            }
            computing.fetch_add(1, SeqCst);
            while !may_end.load(SeqCst) {
                std::thread::yield_now();
            }
        }));
        let look = work!(|| {
            while computing.load(SeqCst) < threads {
                sleep!(1ms);
            }
            let picture = snapshot!().to_string();
            may_end.store(true, SeqCst);
            picture
        });
        let items = work!(|| items.await.map(|_| String::new()));
        let picture = shajara::run(work!(|| race!(items, look))).unwrap();
        let states = picture.lines().filter_map(|line| {
            let known = ["waits for `pending", "thread is busy", ": ready"];
            known.into_iter().find(|state| line.contains(state))
        });
        let mut expected = vec!["thread is busy"; threads + 2];
        (expected[0], expected[threads + 1]) = ("waits for `pending", ": ready");
        assert_eq!(Vec::from_iter(states), expected, "{picture}");
    });
}
