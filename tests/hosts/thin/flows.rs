//! A flow whose scopes are thin goes on, and can be read, whatever its `consume!` is doing.

use std::cell::Cell;
use std::future::pending;
use std::sync::mpsc;

use futures_lite::StreamExt;
use futures_lite::future::{block_on, poll_once, yield_now};
use shajara::counters;
use shajara::prelude::*;
use shajara_tests::{Bomb, Local, Log, alone, ending};
use tokio::sync::oneshot;

use crate::support::hosts::PATIENCE;

#[routine(yields = u32)]
fn count_to(last: u32) {
    for number in 1..=last {
        emit!(number);
    }
}

#[test]
fn another_thread_can_take_over_the_items_while_the_reader_waits() {
    #[routine]
    async fn hands_over(
        skipped: usize,
        to: mpsc::Sender<shajara::FlowItems<u32>>,
        done: oneshot::Receiver<()>,
    ) -> Result<()> {
        consume!(count_to(4), |mut items| {
            (&mut items).take(skipped).count().await;
            to.send(items).unwrap();
            done.await
        })?;
        Ok(())
    }

    for skipped in 0..3 {
        let ((to, from), (finish, done)) = (mpsc::channel(), oneshot::channel());
        let mut request = Box::pin(hands_over(skipped, to, done));
        assert!(block_on(poll_once(&mut request)).is_none());
        // The request has another waker from here on.
        let server = std::thread::spawn(|| block_on(request).is_ok());
        let rest: Vec<u32> = block_on(from.recv().unwrap().collect());
        assert_eq!(rest, [1, 2, 3, 4][skipped..]);
        finish.send(()).unwrap();
        assert!(server.join().unwrap());
    }
}

#[test]
fn a_flow_goes_on_with_an_item_that_its_reader_has_stopped_waiting_for() {
    in_process! {
        let ((go, wait), (done, finished)) = (oneshot::channel(), oneshot::channel());
        let items = flow!(|| {
            wait.await.unwrap();
            done.send(()).unwrap();
            emit!(7);
        });
        let read = timeout!(PATIENCE, || consume!(items, |mut items| {
            assert_eq!(poll_once(items.next()).await, None);
            std::thread::spawn(|| go.send(()));
            finished.await.unwrap();
            items.collect::<Vec<_>>().await
        }))?;
        assert_eq!(read, [7]);
    }
}

#[test]
fn a_timeout_round_an_emit_that_has_delivered_makes_it_return() {
    in_process! {
        let (done, finished) = oneshot::channel();
        let items = flow!(|| _ = done.send(timeout!(20ms, || emit!(7)).is_ok()));
        let read = consume!(items, |mut items| (items.next().await, finished.await))?;
        assert_eq!(read, (Some(7), Ok(true)));
    }
}

#[test]
fn a_flow_that_is_always_ready_lets_its_readers_timeout_fire() {
    let count = work!(
        || Ok(timeout!(2ms, || consume!(count_to(u32::MAX), |items| {
            items.count().await
        })))
    );
    assert!(shajara::run(count).unwrap().unwrap_err().is_timeout());
}

#[test]
fn a_hang_up_drops_each_reader_before_its_flow() {
    #[routine]
    async fn reads(log: Log, _alive: mpsc::Sender<()>) -> Result<()> {
        let first = flow!(|| {
            let _local = Local(&log, "first");
            emit!(());
        });
        let second = flow!(|| {
            let _local = Local(&log, "second");
            consume!(first, |mut items| {
                let _local = Local(&log, "its reader");
                emit!(items.next().await);
            })
        });
        consume!(second, |mut items| {
            let _local = Local(&log, "reader");
            items.next().await;
            pending::<()>().await;
        })?;
        Ok(())
    }

    let (log, (alive, gone)) = (Log::default(), mpsc::channel());
    assert!(block_on(poll_once(reads(log.clone(), alive))).is_none());
    assert_eq!(
        gone.recv_timeout(PATIENCE),
        Err(mpsc::RecvTimeoutError::Disconnected)
    );
    assert_eq!(log.take(), ["reader", "its reader", "first", "second"]);
}

#[test]
fn a_flow_has_the_context_and_the_deadline_of_its_consume() {
    static SIDE: ContextKey<&str> = ContextKey::new("side");

    in_process! {
        bind!(SIDE, "outside");
        let items = flow!(|| emit!((lookup!(SIDE), deadline!())));
        let seen = consume!(items, |mut items| {
            bind!(SIDE, "reader");
            timeout!(PATIENCE, items.next())
        })?;
        assert_eq!(seen, Some((Some("outside"), None)));
    }
}

#[test]
fn what_a_reader_has_bound_is_dropped_before_its_flow() {
    static HELD: ContextKey<Bomb> = ContextKey::new("held");

    in_process! {
        let items = flow!(|| {
            let _bomb = Bomb("flow");
            emit!(7);
        });
        let result = consume!(items, |mut items| {
            bind!(HELD, Bomb("reader"));
            items.next().await
        });
        assert_eq!(ending(&result), "failed: panicked: reader, panicked: flow");
    }
}

#[test]
fn a_snapshot_in_a_flow_does_not_show_its_reader_at_an_earlier_wait() {
    in_process! {
        let items = flow!(|| for _ in 0..3 {
            emit!(snapshot!().to_string());
        });
        consume!(items, |mut items| while let Some(picture) = items.next().await {
            assert!(!picture.contains("yield_now"), "{picture}");
            yield_now().await;
        })?;
    }
}

#[test]
fn a_snapshot_in_the_first_poll_of_a_flow_names_its_source_daemon() {
    in_process! {
        let items = flow!(|| emit!(snapshot!().to_string()));
        let picture = consume!(items, |mut items| items.next().await)?.unwrap();
        assert!(picture.contains("flow (daemon): waits for scope"), "{picture}");
    }
}

#[test]
fn a_panic_in_dropping_a_stopped_flow_fails_the_consume() {
    in_process! {
        let items = flow!(|| {
            let _bomb = Bomb("planned");
            emit!(7);
        });
        let read = Cell::new(None);
        let result = consume!(items, |mut items| read.set(items.next().await));
        assert!(result.unwrap_err().is_panic());
        assert_eq!(read.get(), Some(7));
    }
}

#[test]
fn the_counters_see_the_scopes_of_a_flow_and_of_its_reader() {
    alone(|| {
        let result = shajara::run(work!(|| {
            consume!(count_to(2), |items| items.count().await)?;
            consume!(count_to(2), |mut items| items.next().await)?;
            Ok(())
        }));
        result.unwrap();
        let counts = counters();
        assert_eq!((counts.open, counts.done, counts.canceled), (0, 4, 1));
    });
}
