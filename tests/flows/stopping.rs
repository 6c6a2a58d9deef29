//! A flow as the items of a combinator that is cancelled, fails or has its winner (rule 30).

use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

use shajara::{GraceExpired, Policy, prelude::*};
use shajara_tests::{Fault, Log, ending, fail, linger, messages, ms};

use super::counter;

/// Emits one item, and then works on the next for ever. It has a daemon.
#[routine(yields = u32)]
fn working(log: &Log) {
    let own = log.clone();
    daemon!(move || call!(linger(&own, "daemon")));
    defer!(log.push("flow"));
    emit!(0);
    sleep!(60min);
}

/// Waits to be cancelled, and then takes a second to clean up.
#[routine]
fn slow_item(log: &Log) {
    defer!({
        sleep!(1s);
        log.push("item");
    });
    sleep!(60min);
}

/// Counts what a source has claimed, and no item has released.
#[derive(Default)]
struct Leases(AtomicI32);

impl Leases {
    #[routine]
    fn claim(&self) -> Result<()> {
        Ok(shield!(|| {
            self.0.fetch_add(1, SeqCst);
            sleep!(1ms);
        })?)
    }

    #[routine(yields = u32)]
    fn jobs(&self) -> Result<()> {
        for job in 0..3 {
            call!(self.claim())?;
            emit!(job);
        }
        Ok(())
    }

    fn release(&self) {
        self.0.fetch_sub(1, SeqCst);
    }
}

#[shajara::test(explore = 10)]
fn a_working_flow_stops_before_the_items_and_its_daemons_after_them() {
    for reader in ["each", "serve", "any", "map", "through a map"] {
        let log = Log::default();
        let outcome = timeout!(1s, || match reader {
            "each" => each!(working(&log), |_| call!(slow_item(&log))).map(drop),
            "serve" => serve!(working(&log), |_| call!(slow_item(&log))),
            "any" => any!(working(&log), |_| call!(slow_item(&log))),
            "map" => serve!(
                map!(working(&log), limit = 2, |_| call!(slow_item(&log))),
                |()| ()
            ),
            _ => serve!(map!(working(&log), limit = 2, |n| n), limit = 1, |_| {
                call!(slow_item(&log))
            }),
        });
        assert_eq!(ending(&outcome), "timeout", "{reader}");
        assert_eq!(log.take(), ["flow", "item", "daemon"], "{reader}");
    }
}

#[shajara::test]
fn a_failure_or_a_winner_stops_a_working_flow_too() -> Result<()> {
    let log = Log::default();
    let failed = each!(working(&log), |_| {
        spawn!(slow_item(&log));
        sleep!(1s);
        fail("no")
    });
    assert_eq!(ending(&failed), "failed: no");
    assert_eq!(log.take(), ["flow", "item", "daemon"]);

    any!(working(&log), keep, |_| {
        defer!({
            sleep!(1s);
            log.push("item");
        });
        sleep!(1s);
    })?;
    assert_eq!(log.take(), ["flow", "item", "daemon"]);
    Ok(())
}

#[shajara::test(explore = 10)]
fn a_parked_flow_is_released_after_the_items_even_behind_a_map() {
    let log = Log::default();
    let _ = timeout!(1s, || each!(counter(&log), limit = 1, |_| {
        call!(slow_item(&log))
    }));
    assert_eq!(log.take(), ["made 0", "item", "closed"]);

    let mapped = map!(counter(&log), limit = 1, |n| n);
    let _ = timeout!(1s, || each!(mapped, limit = 1, |_| call!(slow_item(&log))));
    assert_eq!(log.take(), ["made 0", "item", "closed"]);
}

#[shajara::test]
fn a_parked_flow_that_goes_back_to_work_is_stopped_then() {
    let log = Log::default();
    let impatient = flow!(|| -> Result<()> {
        defer!(log.push("flow"));
        timeout!(1500ms, || emit!(()))?;
        sleep!(60min);
        Ok(())
    });
    let _ = timeout!(1s, || each!(impatient, limit = 1, |()| {
        call!(slow_item(&log))
    }));
    assert_eq!(log.take(), ["flow", "item"]);
}

#[shajara::test]
fn a_flow_takes_no_job_that_comes_with_the_failure_or_after_it() -> Result<()> {
    let (submit, queue) = channel!();
    submit.send(1).await?;
    let jobs = flow!(|| while let Ok(job) = queue.recv().await {
        emit!(job);
    });
    let outcome = each!(jobs, |_| {
        sleep!(1s);
        submit.send(2).await?;
        Ok(fail("no")?)
    });
    assert_eq!((ending(&outcome).as_str(), queue.len()), ("failed: no", 1));
    Ok(())
}

#[shajara::test(explore_cancel)]
fn every_lease_that_a_flow_took_is_released_by_its_item() {
    let leases = Leases::default();
    let release = || {
        work!(|| {
            defer!(leases.release());
            sleep!(1s);
        })
    };
    let _ = interruptible!(|| -> Result<()> {
        serve!(leases.jobs(), limit = 2, |_| call!(release()))?;
        each!(leases.jobs(), |_| call!(release()))?;
        any!(leases.jobs(), stagger = 999ms, |_| call!(release()))?;
        let mapped = map!(leases.jobs(), limit = 2, |_| call!(release()));
        Ok(serve!(mapped, |()| ())?)
    });
    assert_eq!(leases.0.into_inner(), 0);
}

#[shajara::test(explore_cancel)]
fn items_that_emitters_or_a_map_still_hold_start_too() {
    let leases = Leases::default();
    let side_by_side = flow!(|| {
        each!(0..3, |_| -> Result<()> {
            call!(leases.claim())?;
            emit!(());
            Ok(())
        })
        .map(drop)
    });
    let mapped = map!(0..4, limit = 3, |_| call!(leases.claim()));
    let _ = interruptible!(|| -> Result<()> {
        for source in [side_by_side.boxed(), mapped.boxed()] {
            serve!(source, limit = 1, |()| {
                defer!(leases.release());
                sleep!(1s);
            })?;
        }
        Ok(())
    });
    assert_eq!(leases.0.into_inner(), 0);
}

#[shajara::test]
fn the_finished_values_of_a_failed_map_start_within_the_limit() {
    let log = Log::default();
    let mapped = map!(0..4, limit = 4, |number| {
        if number == 3 {
            sleep!(1s);
            fail("no")?;
        }
        Ok(number)
    });
    let start = now!();
    let outcome = each!(mapped, limit = 1, |_| call!(slow_item(&log)));
    assert_eq!(ending(&outcome), "failed: no");
    assert_eq!((log.take().len(), now!() - start), (3, ms(4000)));
}

#[shajara::test]
fn the_failed_cleanup_of_a_stopped_flow_is_not_lost() {
    let flow = flow!(|| -> Result<(), Fault> {
        defer!(fail("close")?);
        emit!(());
        sleep!(60min);
        Ok(())
    });
    assert_eq!(ending(&any!(flow, |()| sleep!(1s))), "failed: close");
}

#[shajara::test]
fn a_grace_period_names_only_what_is_stuck() {
    for stuck in ["flow", "item", "daemon"] {
        let clean_up = |name| {
            work!(move || {
                defer!(sleep!(ms(if name == stuck { 9000 } else { 1 })));
                sleep!(60min);
            })
        };
        let flow = flow!("flow", || {
            daemon!("daemon", clean_up("daemon"));
            emit!(());
            call!(clean_up("flow"));
        });
        let start = now!();
        let read = work!(|| timeout!(1s, || each!(flow, |()| branch!("item", clean_up("item")))));
        let error = autonomy!(Policy::new().grace(1s), read).unwrap_err();
        assert!(error.find::<GraceExpired>().is_some());
        assert!(
            matches!(&messages(&error)[..], [only] if only.contains(&format!("`{stuck}`"))),
            "{stuck}: {error:?}"
        );
        assert_eq!(now!() - start, ms(2000));
    }
}

#[shajara::test]
fn stopping_a_long_chain_of_flows_does_not_recurse() {
    let log = Log::default();
    let mut chain = working(&log).boxed();
    for _ in 0..10_000 {
        chain = map!(chain, limit = 2, |number| number).boxed();
    }
    let outcome = timeout!(1s, || serve!(chain, |_| call!(slow_item(&log))));
    assert_eq!(ending(&outcome), "timeout");
    assert_eq!(log.take(), ["flow", "item", "daemon"]);
}
