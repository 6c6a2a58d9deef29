//! Channels and promises between a tree and plain threads (rule 20).

use std::iter;
use std::sync::Arc;

use futures_lite::StreamExt;
use futures_lite::future::poll_once;
use shajara::prelude::*;
use shuttle::future::block_on;
use shuttle::thread;

use crate::{check, run};

const CAPACITIES: [usize; 3] = [0, 1, 8];

#[test]
fn each_value_reaches_one_receiver_in_the_order_that_it_was_sent() {
    for capacity in CAPACITIES {
        check(move || {
            let ran = run(work!(|| {
                let (sender, receiver) = channel!(capacity);
                let (other_sender, other_receiver) = (sender.clone(), receiver.clone());
                thread::spawn(move || [1, 2].map(|value| other_sender.send_blocking(value)));
                let other = thread::spawn(move || {
                    iter::from_fn(|| other_receiver.recv_blocking().ok()).collect::<Vec<_>>()
                });
                spawn!(move || {
                    sender.send(11).await?;
                    sender.send(12).await
                });
                Ok::<_, BoxError>((receiver.collect::<Vec<u32>>().await, other))
            }));
            let (own, other) = ran.unwrap();
            let other = other.join().unwrap();
            for got in [&own, &other] {
                assert!(got.iter().filter(|&&value| value < 10).is_sorted());
                assert!(got.iter().filter(|&&value| value > 10).is_sorted());
            }
            let mut all = [own, other].concat();
            all.sort_unstable();
            assert_eq!(all, [1, 2, 11, 12]);
        });
    }
}

#[test]
fn a_receiver_that_gives_up_passes_its_wake_up_on() {
    for capacity in CAPACITIES {
        check(move || {
            run(work!(|| {
                let (sender, receiver) = channel!(capacity);
                let ((first, second), other) = ((sender.clone(), sender.clone()), receiver.clone());
                thread::spawn(move || first.send_blocking(1));
                thread::spawn(move || {
                    // If it does get the value, it sends another.
                    if block_on(poll_once(other.recv())) == Some(Ok(1)) {
                        second.send_blocking(1).unwrap();
                    }
                });
                assert_eq!(receiver.recv().await, Ok(1));
            }))
            .unwrap();
        });
    }
}

#[test]
fn a_sender_that_gives_up_delivers_nothing_and_passes_its_room_on() {
    for capacity in CAPACITIES {
        check(move || {
            let ran = run(work!(|| {
                let (sender, receiver) = channel!(capacity);
                let other = sender.clone();
                let fickle = thread::spawn(move || block_on(poll_once(other.send(1))).is_some());
                thread::spawn(move || [2, 3].map(|value| sender.send_blocking(value)));
                Ok::<_, BoxError>((receiver.collect::<Vec<u32>>().await, fickle))
            }));
            let (mut got, fickle) = ran.unwrap();
            got.sort_unstable();
            let first = usize::from(!fickle.join().unwrap());
            assert_eq!(got, [1, 2, 3][first..]);
        });
    }
}

#[test]
fn a_send_that_meets_the_end_of_the_scope_is_delivered_or_given_back() {
    for capacity in CAPACITIES {
        check(move || {
            let ran = run(work!(|| {
                let (sender, receiver) = channel!(capacity);
                let sending =
                    thread::spawn(move || [1, 2].map(|value| sender.send_blocking(value)));
                Ok::<_, BoxError>((receiver.try_recv().ok(), receiver, sending))
            }));
            let (early, receiver, sending) = ran.unwrap();
            let sends = sending.join().unwrap().into_iter();
            let given_back = sends.filter_map(|sent| Some(sent.err()?.into_inner()));
            let delivered = early
                .into_iter()
                .chain(iter::from_fn(|| receiver.try_recv().ok()));
            assert_eq!(delivered.chain(given_back).collect::<Vec<_>>(), [1, 2]);
        });
    }
}

#[test]
fn every_clone_of_a_promise_sees_the_one_settlement_that_won() {
    check(|| {
        let ran = run(work!(|| {
            let (settle, promise) = future!();
            let other = promise.clone();
            let waiter = thread::spawn(move || block_on(other).ok());
            Ok::<_, BoxError>((thread::spawn(move || settle.settle(1)), waiter, promise))
        }));
        let (settler, waiter, promise) = ran.unwrap();
        let value = settler.join().unwrap().then_some(1);
        assert_eq!(waiter.join().unwrap(), value);
        assert_eq!(block_on(promise).ok(), value);
    });
}

#[test]
fn a_promise_gives_the_value_or_the_error_that_came_first() {
    check(|| {
        let (settle, promise) = shajara::promise();
        let settle = Arc::new(settle);
        let other = settle.clone();
        let failer = thread::spawn(move || other.fail("no"));
        let settler = thread::spawn(move || settle.settle(Box::new(1)));
        let outcome = block_on(promise);
        assert_eq!(settler.join().unwrap(), outcome.is_ok());
        assert_eq!(failer.join().unwrap(), outcome.is_err());
    });
}

#[test]
fn a_value_that_nobody_takes_is_dropped_once_by_the_last_handle() {
    check(|| {
        let (value, (settle, mut promise)) = (Arc::new(()), shajara::promise());
        let (copy, other) = (value.clone(), promise.clone());
        let settler = thread::spawn(move || settle.settle(copy));
        let dropper = thread::spawn(move || drop(other));
        drop(block_on(poll_once(&mut promise)));
        drop(promise);
        assert!(settler.join().unwrap());
        dropper.join().unwrap();
        assert_eq!(Arc::strong_count(&value), 1);
    });
}

#[test]
fn a_thread_that_waits_on_a_promise_is_woken_by_the_end_of_its_scope() {
    check(|| {
        let ran = run(work!(|| {
            let (settle, promise) = future!();
            Ok::<_, BoxError>((settle, thread::spawn(move || block_on(promise))))
        }));
        let (settle, waiter) = ran.unwrap();
        assert!(waiter.join().unwrap().unwrap_err().is_unfulfilled());
        assert!(!settle.settle(1));
    });
}
