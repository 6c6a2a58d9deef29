//! Wakers and process handles on other threads (rule 19).

use std::future::{pending, poll_fn};
use std::sync::Arc;
use std::task::{Poll, Waker};

use futures_lite::future::poll_once;
use shajara::prelude::*;
use shuttle::future::block_on;
use shuttle::sync::Mutex;
use shuttle::thread;

use crate::{Count, Counted, check, run};

/// A future from outside shajara: a count, and the waker of whoever waits for it to grow.
#[derive(Default)]
struct Gauge(Mutex<(u32, Option<Waker>)>);

impl Gauge {
    fn raise(&self) {
        let mut gauge = self.0.lock().unwrap();
        gauge.0 += 1;
        let waker = gauge.1.clone();
        drop(gauge);
        waker.into_iter().for_each(Waker::wake);
    }

    fn reaches(&self, level: u32) -> impl Future<Output = ()> {
        poll_fn(move |context| {
            let mut gauge = self.0.lock().unwrap();
            if gauge.0 >= level {
                gauge.1 = None;
                return Poll::Ready(());
            }
            gauge.1 = Some(context.waker().clone());
            Poll::Pending
        })
    }
}

#[test]
fn no_wake_is_lost_between_two_threads_and_two_processes() {
    check(|| {
        let gauges = [Gauge::default(), Gauge::default()];
        thread::scope(|threads| {
            for _ in 0..2 {
                threads.spawn(|| gauges.iter().for_each(Gauge::raise));
            }
            let waits = work!(|| each!(&gauges, |gauge| {
                gauge.reaches(1).await;
                gauge.reaches(2).await;
            }));
            run(waits).unwrap();
        });
    });
}

#[test]
fn a_waker_that_is_woken_and_dropped_within_the_turn_still_wakes_its_process() {
    check(|| {
        let mut waking = None;
        let woken = poll_fn(|context| {
            if waking.is_some() {
                return Poll::Ready(());
            }
            let waker = context.waker().clone();
            waking = Some(thread::spawn(|| waker.wake()));
            Poll::Pending
        });
        run(work!(|| all!(woken, || cede!()))).unwrap();
    });
}

#[test]
fn a_thread_gets_the_value_of_a_process_that_ends_as_it_changes_wakers() {
    check(|| {
        let drops = Arc::new(Count::default());
        let taker = run(work!(|| {
            let value = Counted(drops.clone());
            let mut process = spawn!(move || value);
            Ok::<_, BoxError>(thread::spawn(move || {
                let early = futures_lite::future::block_on(poll_once(&mut process));
                early.unwrap_or_else(|| block_on(process))
            }))
        }));
        let value = taker.unwrap().join().unwrap().unwrap();
        assert_eq!(drops.get(), 0);
        drop(value);
        assert_eq!(drops.get(), 1);
    });
}

#[test]
fn a_value_is_dropped_once_when_its_handle_goes_as_the_process_ends() {
    for polled in [false, true] {
        check(move || {
            let drops = Arc::new(Count::default());
            let dropper = run(work!(|| {
                let value = Counted(drops.clone());
                let process = spawn!(move || value);
                Ok::<_, BoxError>(thread::spawn(move || {
                    if polled {
                        block_on(poll_once(process));
                    }
                }))
            }));
            dropper.unwrap().join().unwrap();
            assert_eq!(drops.get(), 1);
        });
    }
}

#[test]
fn a_thread_cancels_a_process_and_hears_of_it_after_the_cleanup() {
    check(|| {
        let cleanups = Arc::new(Count::default());
        let (own, seen) = (cleanups.clone(), cleanups.clone());
        let canceller = run(work!(move || {
            let process = spawn!(move || {
                defer!({
                    cede!();
                    own.add();
                });
                pending::<()>().await;
            });
            cede!();
            Ok::<_, BoxError>(thread::spawn(move || {
                process.cancel();
                assert!(block_on(process).is_err());
                assert_eq!(seen.get(), 1);
            }))
        }));
        canceller.unwrap().join().unwrap();
    });
}

#[test]
fn a_thread_that_waits_for_a_signal_hears_the_scope_close() {
    check(|| {
        let waiter = run(work!(|| {
            let signal = cancel_signal!();
            Ok::<_, BoxError>(thread::spawn(move || signal.wait_blocking()))
        }));
        waiter.unwrap().join().unwrap();
    });
}
