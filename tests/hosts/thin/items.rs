//! Items that start with a process and no scope, because their coordinator is a process.

use std::cell::Cell;
use std::future::pending;

use futures_lite::future::yield_now;
use shajara::counters;
use shajara::prelude::*;
use shajara_tests::{Local, Log, alone, fail, messages};

use crate::support::hosts::PATIENCE;

/// Numbers whose coordinator is promoted as it takes the first.
fn numbers(count: usize) -> impl Iterator<Item = usize> {
    (0..count).inspect(|_| _ = here!())
}

#[test]
fn each_item_has_a_scope_of_its_own_whenever_it_first_asks() {
    in_process! {
        let scopes = each!(numbers(100), |waits| {
            for _ in 0..waits % 3 {
                yield_now().await;
            }
            here!().scope_id()
        })?;
        assert_eq!(std::collections::BTreeSet::from_iter(scopes).len(), 100);
    }
}

#[test]
fn an_item_holds_its_place_until_what_it_has_spawned_has_ended() {
    let (log, names) = (Log::default(), ["first", "second"]);
    in_process! {
        each!(numbers(2), limit = 1, |number| {
            log.push(names[number]);
            yield_now().await;
            spawn!(|| {
                sleep!(1ms);
                log.push("spawned");
            });
        })?;
    }
    assert_eq!(log.take(), ["first", "spawned", "second", "spawned"]);
}

// Rule 10.
#[test]
fn items_unwind_in_the_order_in_which_they_started_whichever_have_scopes() {
    let (log, names) = (Log::default(), ["bare", "scoped", "timed", "last"]);
    in_process! {
        let result = each!(numbers(5), |number| -> Result<()> {
            let Some(name) = names.get(number) else {
                return Ok(fail("planned")?);
            };
            let _local = Local(&log, name);
            match *name {
                "scoped" => _ = here!(),
                "timed" => timeout!(PATIENCE, || pending::<()>().await)?,
                _ => {}
            }
            pending().await
        });
        assert_eq!(messages(&result.unwrap_err()), ["planned"]);
    }
    assert_eq!(log.take(), names);
}

// Rule 5.
#[test]
fn a_cancellation_between_the_last_items_end_and_its_collection_loses_no_value() {
    let (kept, handle) = (Cell::new(0), Cell::new(None));
    in_process! {
        branch!(|| {
            let process = spawn!(|| {
                let values = each!(numbers(3), |number| {
                    yield_now().await;
                    if number == 2 {
                        handle.set(Some(()));
                    }
                    number
                });
                kept.set(values.map_or(0, |values| values.len()));
                pending::<()>().await;
            });
            while handle.get().is_none() {
                cede!();
            }
            process.cancel();
        })?;
    }
    assert_eq!(kept.get(), 3);
}

#[test]
fn the_counters_count_each_item_once() {
    alone(|| {
        let before = counters();
        in_process! {
            each!(numbers(50), |number| {
                yield_now().await;
                let _ = number.is_multiple_of(2).then(|| here!());
            })?;
        }
        let after = counters();
        // The root, the coordinator and the items.
        assert_eq!((after.done - before.done, after.open), (52, before.open));
    });
}
