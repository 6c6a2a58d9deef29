//! `guard!` and `resumable!` (rule 22).

use shajara::prelude::*;
use shajara::{Canceled, TimedOut};
use shajara_tests::{Fault, Log, Timeline, botch, crash, ending, fail, linger, refuse, reply};

#[routine]
fn price(item: &'static str) -> Result<u32, Fault> {
    sleep!(1ms);
    match item {
        "tea" => Ok(3),
        _ => Err(Fault(item)),
    }
}

// Rule 22.
#[shajara::test]
fn a_guard_gives_a_substitute_and_the_work_goes_on_from_there() -> Result<()> {
    let log = Log::default();
    let total = guard!(
        |error| {
            sleep!(1ms);
            log.push(error.find::<Fault>().map_or("other", |fault| fault.0));
            Ok(Some(100_u32))
        },
        || {
            let mut total = 0;
            for item in ["saffron", "tea", "truffle"] {
                total += resumable!(price(item))?;
            }
            Ok(total)
        }
    )?;
    assert_eq!(total, 203);
    assert_eq!(log.take(), ["saffron", "truffle"]);
    Ok(())
}

// Rule 22.
#[shajara::test]
fn without_a_guard_a_resumables_error_stands() {
    let outcome = resumable!(price("saffron"));
    let error = outcome.unwrap_err();
    assert_eq!(error.downcast::<Fault>().unwrap(), Fault("saffron"));
}

#[shajara::test]
fn a_request_goes_outward_past_other_types_and_refusals() -> Result<()> {
    let log = Log::default();
    let value = guard!(|_| Ok(Some(1_u32)), || {
        guard!(|_| Ok(Some(2_u32)), || {
            guard!(
                |_| {
                    log.push("passed on");
                    Ok(None::<u32>)
                },
                || guard!(
                    |_| {
                        log.push("of another type");
                        Ok(Some(3_u64))
                    },
                    || resumable!(price("saffron"))
                )
            )
        })
    })?;
    assert_eq!(value, 2);
    assert_eq!(log.take(), ["passed on"]);
    Ok(())
}

#[shajara::test]
fn an_error_that_every_guard_passes_on_stands_whole() -> Result<()> {
    let error = guard!(|_| Ok(None::<u32>), || resumable!(price("saffron"))
        .unwrap_err())?;
    assert_eq!(error.downcast::<Fault>().unwrap(), Fault("saffron"));
    Ok(())
}

#[shajara::test]
fn a_guard_is_asked_about_every_way_of_failing_and_only_after_cleanup() -> Result<()> {
    let log = Log::default();
    let values = guard!(
        |error| {
            let (panic, cancel) = (error.is_panic(), error.is_canceled());
            log.push(format!("{panic} {cancel} {}", error.failures().len()));
            Ok(Some("substitute"))
        },
        || -> Result<_> {
            Ok([
                resumable!(reply(1, "own"))?,
                resumable!(crash(1, "boom"))?,
                resumable!(|| -> Result<&str> { cancel!() })?,
                resumable!(|| {
                    spawn!(botch(1, "sequel"));
                    spawn!(linger(&log, "cleaned up"));
                    call!(refuse(1, "cause"))
                })?,
            ])
        }
    )?;
    assert_eq!(values, ["own", "substitute", "substitute", "substitute"]);
    assert_eq!(
        log.take(),
        [
            "true false 1",
            "false true 0",
            "cleaned up",
            "false false 2"
        ]
    );
    Ok(())
}

#[shajara::test]
fn a_guard_does_nothing_for_a_failure_that_is_not_resumable() {
    let outcome = guard!(|_| Ok(Some(1_u32)), || branch!(price("saffron")));
    assert_eq!(ending(&outcome), "failed: saffron");
}

#[shajara::test]
fn a_handlers_error_or_panic_follows_the_original_and_ends_the_request() {
    for (panics, expected) in [
        (false, "failed: saffron, handler"),
        (true, "failed: saffron, panicked: handler"),
    ] {
        let outcome = guard!(|_| Ok(Some(1_u32)), || {
            guard!(
                |_| -> Result<Option<u32>> {
                    assert!(!panics, "handler");
                    Err("handler".into())
                },
                || resumable!(price("saffron"))
            )
        });
        assert_eq!(ending(&outcome), expected);
        assert_eq!(
            outcome.unwrap_err().downcast::<Fault>().unwrap(),
            Fault("saffron")
        );
    }
}

#[shajara::test]
fn a_handlers_error_does_not_hide_the_cancellation_that_it_was_asked_about() {
    let outcome = guard!(|_| fail("handler").map(Some), || {
        resumable!(|| -> Result<()> { cancel!() })
    });
    assert_eq!(ending(&outcome), "failed: handler");
    assert_eq!(outcome.unwrap_err().find(), Some(&Canceled));
}

#[shajara::test]
fn a_resumable_in_a_handler_asks_the_guards_outside_it() -> Result<()> {
    let log = Log::default();
    let value = guard!(|_| Ok(Some(100_u32)), || {
        guard!(
            |_| {
                log.push("middle");
                branch!(|| resumable!(price("truffle"))).map(|price| Some(price + 1))
            },
            || guard!(
                |_| {
                    log.push("inner");
                    Ok(None::<u32>)
                },
                || resumable!(price("saffron"))
            )
        )
    })?;
    assert_eq!(value, 101);
    assert_eq!(log.take(), ["inner", "middle"]);
    Ok(())
}

#[shajara::test]
fn one_guard_answers_many_requests_at_once_from_any_process() -> Result<()> {
    #[routine]
    fn ask(events: &Timeline, who: &str) -> Result<()> {
        let price = resumable!(price("saffron"))?;
        events.push(now!(), format!("{who} {price}"));
        Ok(())
    }

    let events = Timeline::new(now!());
    guard!(
        |_| {
            sleep!(10ms);
            Ok(Some(7_u32))
        },
        || -> Result<()> {
            daemon!(ask(&events, "daemon"));
            spawn!(ask(&events, "spawned"));
            defer!(call!(ask(&events, "cleanup"))?);
            each!(0..2, |_| call!(ask(&events, "item")))?;
            Ok(())
        }
    )?;
    assert_eq!(
        events.take(),
        [
            "11ms daemon 7",
            "11ms spawned 7",
            "11ms item 7",
            "11ms item 7",
            "22ms cleanup 7"
        ]
    );
    Ok(())
}

// Rule 17.
#[shajara::test]
fn a_cancel_during_a_handler_stops_it_and_keeps_the_original() {
    let log = Log::default();
    let outcome = timeout!(10ms, || {
        guard!(|_| Ok(Some(call!(linger(&log, "handler")))), || {
            resumable!(refuse(1, "original"))
        })
    });
    assert_eq!(log.take(), ["handler"]);
    assert_eq!(ending(&outcome), "failed: original");
    assert_eq!(outcome.unwrap_err().find(), Some(&TimedOut));
}

// Rule 9.
#[shajara::test]
fn no_guard_can_catch_the_cancellation_of_a_resumables_caller() {
    let log = Log::default();
    let outcome = guard!(
        |_| {
            log.push("asked");
            Ok(Some("substitute"))
        },
        || {
            log.push(ending(&timeout!(1ms, || resumable!(reply(9, "")))));
            log.push(ending(&timeout!(1ms, || resumable!(botch(1, "rollback")))));
        }
    );
    assert_eq!(ending(&outcome), "ok");
    assert_eq!(log.take(), ["timeout", "failed: rollback"]);
}

// Rule 17.
#[shajara::test]
fn a_substitute_does_not_hide_a_failed_cleanup() -> Result<()> {
    use shajara_tests::{Reports, botch, refuse};

    let reports = Reports::about("substituted");
    let value = guard!(|_| Ok(Some(7_u32)), || {
        resumable!("substituted", || {
            all!(refuse(1, "cause"), botch(1, "rollback"))?;
            Ok(0_u32)
        })
    })?;
    assert_eq!(value, 7);
    assert_eq!(reports.take(), ["rollback"]);
    Ok(())
}
