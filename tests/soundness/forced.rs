//! Having the runtime itself drop a frame that has lent something (rule 14).

use std::future::pending;
use std::thread;

use shajara::prelude::*;
use shajara::{GraceExpired, Policy, Runtime, Stalled};
use shajara_tests::{Log, ms};

use super::{OnDrop, Treasure, read_at_the_last, run};

/// Each level lends a treasure to the next, which reads it as it is dropped. The last is stuck.
#[routine(Send)]
fn tower(log: &Log, lent: &Treasure<'_>, levels: u32) {
    let _reader = OnDrop(|| lent.read());
    let own = Treasure::new(log, &levels.to_string());
    let next = || tower(log, &own, levels - 1).boxed();
    let _ = match levels {
        4 => shield!(next()),
        3 => race!(next(), pending::<()>()),
        2 => parallel!(next()),
        1 => branch!(|| {
            daemon!(next());
            cede!();
        }),
        _ => {
            defer!(pending::<()>().await);
            return pending().await;
        }
    };
}

const FALL: [&str; 11] = [
    "free 0",
    "read 1",
    "free 1",
    "read 2",
    "free 2",
    "read 3",
    "free 3",
    "read 4",
    "free 4",
    "read base",
    "free base",
];

#[test]
fn an_expired_grace_drops_the_borrower_before_the_lender() {
    let log = Log::default();
    let ran = run(work!(|| {
        autonomy!(Policy::new().grace(ms(5)), || {
            let base = Treasure::new(&log, "base");
            // The outermost grace starts first, and so forces every level at once.
            spawn!(|| cancel!());
            shield!(|| {
                sleep!(1ms);
                call!(tower(&log, &base, 4));
            })
        })
    }));
    assert!(ran.unwrap_err().find::<GraceExpired>().is_some());
    assert_eq!(log.take(), FALL);
}

#[test]
fn a_stall_drops_the_borrower_before_the_lender() {
    let log = Log::default();
    let runtime = Runtime::new().virtual_clock().stall_limit(ms(20));
    let ran = runtime.run(work!(|| {
        let base = Treasure::new(&log, "base");
        call!(tower(&log, &base, 4));
    }));
    assert!(ran.unwrap_err().find::<Stalled>().is_some());
    assert_eq!(log.take(), FALL);
}

/// The thread reads only once the process beside it has been dropped by force.
#[test]
fn a_frame_that_a_thread_borrows_is_not_dropped_even_by_force() {
    for on_a_core in [false, true] {
        let log = Log::default();
        let (forced, was_forced) = std::sync::mpsc::channel::<()>();
        let (started, has_started) = tokio::sync::oneshot::channel();
        let runtime = Runtime::new().policy(Policy::new().grace(ms(1)));
        let ran = runtime.run(work!(|| {
            spawn!(move || {
                let _forced = forced;
                defer!(pending::<()>().await);
                let _ = has_started.await;
                cancel!()
            });
            let treasure = Treasure::new(&log, "gold");
            let lent = &treasure;
            let read_late = move || {
                let _ = started.send(());
                let _ = was_forced.recv();
                thread::sleep(ms(20));
                lent.read();
            };
            if on_a_core {
                parallel!(|| read_late())
            } else {
                blocking!(read_late)
            }
        }));
        assert!(ran.unwrap_err().find::<GraceExpired>().is_some());
        assert_eq!(log.take(), ["read gold", "free gold"]);
    }
}

#[test]
fn a_caller_that_is_cancelled_by_its_handle_outlasts_its_child() {
    let log = Log::default();
    let ran = run(work!(|| {
        branch!(|| {
            let lender = spawn!(|| {
                let treasure = Treasure::new(&log, "gold");
                all!(read_at_the_last(&treasure), || parallel!(read_at_the_last(
                    &treasure
                )))
            });
            sleep!(1ms);
            lender.cancel();
            lender.cancel();
        })
    }));
    ran.unwrap();
    assert_eq!(log.take(), ["read gold", "read gold", "free gold"]);
}

#[test]
fn a_guard_outlasts_its_handler_when_it_is_cancelled() {
    let log = Log::default();
    let ran = run(work!(|| {
        timeout!(1ms, || {
            let treasure = Treasure::new(&log, "gold");
            guard!(
                |_| {
                    call!(read_at_the_last(&treasure));
                    Ok(Some(()))
                },
                || resumable!(|| shajara_tests::fail("lost"))
            )
        })
    }));
    assert!(ran.is_err());
    assert_eq!(log.take(), ["read gold", "free gold"]);
}
