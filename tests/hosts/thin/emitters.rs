//! A flow whose frame stays with its reader between items is still a process to everything else.
//!
//! Each test first reads a few items, since only the second and later ones are polled in place.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::task::{Poll, Waker};

use futures_lite::StreamExt;
use futures_lite::future::poll_once;
use shajara::prelude::*;
use shajara_tests::{Log, alone};

use crate::support::hosts::{PATIENCE, reports};

/// Counts up for ever, and keeps the last number in `made`.
#[routine(yields = u32)]
fn numbers(made: &Cell<u32>, log: &Log) -> Result<()> {
    defer!({
        cede!();
        log.push("cleanup");
    });
    loop {
        made.set(made.get() + 1);
        emit!(made.get());
    }
}

/// What a flow that spawns nothing calls first: the second promotes its scopes.
const STARTS: [fn(); 2] = [|| (), || _ = here!()];

/// The first tick of a tree is short, and a thin emitter is promoted at the end of each.
#[routine]
fn warm_up() {
    for _ in 0..2000 {
        cede!();
    }
}

#[test]
fn a_reader_that_is_cancelled_between_two_items_gets_no_more() {
    for last in 1..6 {
        let (made, log, reader) = (Cell::new(0), Log::default(), RefCell::new(None));
        in_process! {
            warm_up().await;
            consume!(numbers(&made, &log), |mut items| {
                let reader = &reader;
                reader.replace(Some(spawn!(move || while let Some(item) = items.next().await {
                    if item == last {
                        reader.borrow().as_ref().map(shajara::Process::<()>::cancel);
                    }
                })));
            })?;
        }
        assert!(
            (last..=last + 1).contains(&made.get()),
            "{made:?} after {last}"
        );
        assert_eq!(log.take(), ["cleanup"]);
    }
}

#[test]
fn an_emitter_that_is_cancelled_between_two_items_emits_no_more() {
    let emitter = RefCell::new(None);
    in_process! {
        warm_up().await;
        let items = flow!(|| {
            emitter.replace(Some(spawn!(|| for item in 0.. { emit!(item); })));
        });
        let read = consume!(items, |items| {
            let cancel = |&item: &u32| {
                if item == 3 {
                    emitter.borrow().as_ref().map(shajara::Process::<()>::cancel);
                }
            };
            items.inspect(cancel).take(10).collect::<Vec<_>>().await
        })?;
        assert_eq!(read, [0, 1, 2, 3]);
    }
}

#[test]
fn a_flow_that_fails_after_some_items_fails_its_reader() {
    for start in STARTS {
        let read = Cell::new(0);
        in_process! {
            warm_up().await;
            let items = flow!(|| for item in 0.. {
                start();
                assert!(item < 5, "planned");
                emit!(item);
            });
            let result = consume!(items, |items| items.for_each(|_| read.set(read.get() + 1)).await);
            assert!(result.unwrap_err().is_panic());
        }
        assert_eq!(read.get(), 5);
    }
}

#[test]
fn a_snapshot_between_two_items_shows_the_emit_that_the_flow_waits_in() {
    in_process! {
        warm_up().await;
        let items = flow!(|| {
            spawn!("counter", || {
                for item in 0..4 {
                    emit!(item);
                }
                emit!(44);
            });
        });
        let picture = consume!(items, |mut items| {
            assert_eq!(items.nth(4).await, Some(44));
            snapshot!().to_string()
        })?;
        assert!(picture.contains("counter: waits for `emit!(44)`"), "{picture}");
    }
}

#[test]
fn a_waker_that_a_flow_has_left_between_two_items_wakes_it_later() {
    for start in STARTS {
        let (kept, is_over) = (RefCell::new(None::<Waker>), Cell::new(false));
        in_process! {
            warm_up().await;
            let items = flow!(|| {
                start();
                for item in 0..6 {
                    if item == 3 {
                        kept.replace(Some(poll_fn(|it| Poll::Ready(it.waker().clone())).await));
                    }
                    emit!(item);
                }
                poll_fn(|_| if is_over.get() { Poll::Ready(()) } else { Poll::Pending }).await;
            });
            timeout!(PATIENCE, || consume!(items, |mut items| {
                assert_eq!(items.nth(4).await, Some(4));
                // This one finds the flow in `emit!`, where it must stay.
                kept.borrow().as_ref().unwrap().wake_by_ref();
                cede!();
                assert_eq!(items.next().await, Some(5));
                assert_eq!(poll_once(items.next()).await, None);
                is_over.set(true);
                let waker = kept.take().unwrap();
                std::thread::spawn(|| waker.wake());
                assert_eq!(items.next().await, None);
            }))?;
        }
    }
}

#[test]
fn flows_that_are_read_in_turn_and_at_two_depths_keep_their_items_apart() {
    for start in STARTS {
        in_process! {
            warm_up().await;
            let from = |first| flow!(move || {
                start();
                for item in first..first + 300 { emit!(item); }
            });
            consume!(from(0), |mut low| consume!(from(1000), |mut high| {
                for round in 0..100 {
                    let pair = (low.next().await, low.next().await, high.next().await);
                    assert_eq!(pair, (Some(3 * round), Some(3 * round + 1), Some(1000 + round)));
                    let borrowed = flow!(|| {
                        emit!(None);
                        emit!(low.next().await);
                    });
                    assert_eq!(each!(borrowed, |item| item).unwrap(), [None, Some(3 * round + 2)]);
                }
            }))?;
        }
    }
}

#[test]
fn a_wait_that_a_flow_gives_up_between_two_items_takes_no_message() {
    for start in STARTS {
        in_process! {
            warm_up().await;
            let (sender, mut receiver) = channel!(1);
            let other = receiver.clone();
            let items = flow!(|| loop {
                start();
                emit!(poll_once(receiver.next()).await);
            });
            consume!(items, |mut items| {
                assert_eq!(items.nth(4).await, Some(None));
                sender.try_send(7).unwrap();
                assert_eq!(other.try_recv().ok(), Some(7));
            })?;
        }
    }
}

#[test]
fn a_failed_cleanup_that_a_flow_passes_over_between_two_items_is_reported() {
    #[routine]
    fn fails_twice() -> Result<()> {
        defer!(Err("in cleanup")?);
        Err("in the body".into())
    }

    alone(|| {
        let reports = reports();
        in_process! {
            warm_up().await;
            let items = flow!(|| for item in 0..8 {
                let _ = here!();
                if item == 4 {
                    let _ = fails_twice().await;
                }
                emit!(item);
            });
            assert_eq!(consume!(items, |items| items.count().await)?, 8);
        }
        assert_eq!(reports.try_iter().count(), 1);
    });
}
