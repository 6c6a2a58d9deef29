//! `parallel!` and `blocking!`: whatever meets their end, nothing borrowed is used after it.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use futures_lite::{StreamExt, stream};
use shajara::prelude::*;
use shajara::{GraceExpired, Policy};

use crate::{Count, Counted, REPORTED, check, pause, run};

#[test]
fn more_trees_than_cores_all_give_their_values() {
    check(|| {
        let sums = run(work!(|| each!([1, 2], |number| parallel!(|| {
            parallel!(|| 10 * number).map(|tens| tens + number)
        }))));
        assert_eq!(sums.unwrap(), [11, 22]);
    });
}

#[test]
fn blocking_calls_that_wait_for_each_other_each_get_a_thread() {
    check(|| {
        let ran = run(work!(|| {
            // This leaves a thread that is idle, or about to be.
            blocking!(|| ())?;
            let (sender, receiver) = channel!(0);
            all!(|| blocking!(|| receiver.recv_blocking()), || blocking!(
                || sender.send_blocking(1)
            ))
        }));
        assert_eq!(ran.unwrap(), (1, ()));
    });
}

#[test]
fn a_cancelled_caller_waits_for_its_parallel_cleanup_and_passes_its_failure_up() {
    check(|| {
        let (started, cleaned) = (Count::default(), Count::default());
        let ran = run(work!(|| {
            race!(|| cede!(), || parallel!(|| -> Result<()> {
                started.add();
                defer!({
                    cede!();
                    cleaned.add();
                    Err("in cleanup")?;
                });
                pending().await
            }))
        }));
        assert_eq!(cleaned.get(), started.get());
        let failures = ran.map_or_else(|error| error.failures().len(), |()| 0);
        assert_eq!(failures, started.get());
    });
}

#[test]
fn a_grace_period_reaches_a_tree_on_another_core() {
    check(|| {
        let drops = Arc::new(Count::default());
        let policy = Policy::new().grace(Duration::from_millis(1));
        let ran = run(work!(|| autonomy!(policy, || timeout!(1ms, || parallel!(
            || {
                let _local = Counted(drops.clone());
                defer!(pending::<()>().await);
                pending::<()>().await;
            }
        )))));
        assert!(ran.unwrap_err().find::<GraceExpired>().is_some());
        assert_eq!(drops.get(), 1);
    });
}

#[test]
fn cancelled_blocking_work_runs_whole_or_not_at_all() {
    check(|| {
        let (steps, drops) = (Count::default(), Arc::new(Count::default()));
        let (steps, held) = (&steps, Counted(drops.clone()));
        let work = move || {
            let _held = held;
            steps.add();
            pause();
            steps.add();
        };
        run(work!(|| {
            race!(|| blocking!(work), || cede!())?;
            assert_eq!((steps.get() % 2, drops.get()), (0, 1));
            Ok(())
        }))
        .unwrap();
    });
}

#[test]
fn the_failure_of_abandoned_work_is_heard_once() {
    check(|| {
        let started = Arc::new(Count::default());
        let own = started.clone();
        let work = move || {
            own.add();
            Err::<(), _>("late")
        };
        let ran = run(work!(|| race!(|| blocking!(abandon, work), || cede!())));
        let failures = ran.map_or_else(|error| error.failures().len(), |()| 0);
        while Arc::strong_count(&started) > 1 || failures + REPORTED.get() < started.get() {
            shuttle::thread::yield_now();
        }
        assert_eq!(failures + REPORTED.get(), started.get());
    });
}

#[test]
fn parallel_items_all_end_whether_they_start_fail_or_are_withdrawn() {
    check(|| {
        let drops = Arc::new(Count::default());
        let items = [0, 1, 2].map(|number| (number, Counted(drops.clone())));
        let ran = run(work!(|| each!(items, parallel, |(number, _held)| {
            cede!();
            if number == 1 { Err("bad item") } else { Ok(()) }
        })));
        assert_eq!((ran.unwrap_err().failures().len(), drops.get()), (1, 3));
    });
}

#[test]
fn every_item_that_a_stream_gave_cleans_up_and_the_first_failure_is_the_cause() {
    check(|| {
        let (taken, cleaned) = (Count::default(), Count::default());
        let items = stream::iter(0..4).inspect(|_| taken.add());
        let ran = run(work!(|| each!(items, parallel, |number| {
            defer!({
                cleaned.add();
                if number > 0 {
                    Err("in cleanup")?;
                }
            });
            if number > 0 {
                pending::<()>().await;
            }
            Err::<(), _>("bad item")
        })));
        let error = ran.unwrap_err();
        assert_eq!(error.failures()[0].error().to_string(), "bad item");
        assert_eq!(error.failures().len(), taken.get());
        assert_eq!(cleaned.get(), taken.get());
    });
}
