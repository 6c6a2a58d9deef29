//! Sends and receives that are cancelled or dropped while they wait (rule 20).

use std::cell::RefCell;
use std::sync::Arc;

use futures_lite::StreamExt;
use futures_lite::future::poll_once;
use shajara::prelude::*;
use shajara_tests::{Log, ending, ms};

use super::Channel;

// Rules 5 and 20.
#[shajara::test]
fn a_receive_that_times_out_as_a_value_arrives_loses_nothing() {
    for capacity in [0, 1, 8] {
        let (sender, receiver): Channel<u32> = channel!(capacity);
        spawn!(move || -> Result<()> {
            for number in 0..20 {
                sleep!(10ms);
                sender.send(number).await?;
            }
            Ok(())
        });
        let mut received = Vec::new();
        for patience in [10, 5, 5, 3, 7, 9, 1].into_iter().cycle().take(200) {
            match timeout!(ms(patience), receiver.recv()) {
                Ok(number) => received.push(number),
                Err(error) if error.is_timeout() => {}
                Err(_) => break,
            }
        }
        assert_eq!(received, Vec::from_iter(0..20), "capacity {capacity}");
    }
}

#[shajara::test]
fn a_cancelled_send_delivers_nothing_and_drops_its_value_once() {
    let token = Arc::new(());
    for capacity in [0, 1] {
        let (sender, receiver) = channel!(capacity);
        while sender.try_send(None).is_ok() {}
        assert_eq!(
            ending(&timeout!(1ms, sender.send(Some(token.clone())))),
            "timeout"
        );
        assert_eq!(Arc::strong_count(&token), 1);
        sender.close();
        assert_eq!(receiver.collect::<Vec<_>>().await, vec![None; capacity]);
    }
}

#[shajara::test]
fn a_receiver_cancelled_around_its_wake_up_passes_it_on() -> Result<()> {
    for (capacity, cancel_first) in [(0, false), (0, true), (1, false), (1, true)] {
        let (sender, receiver): Channel<u32> = channel!(capacity);
        let outcome = branch!(|| -> Result<_> {
            let first = spawn!(receiver.recv());
            let second = spawn!(|| receiver.clone().next().await.unwrap());
            let third = spawn!(receiver.recv());
            cede!();
            if !cancel_first {
                sender.try_send(7)?;
            }
            first.cancel();
            second.cancel();
            if cancel_first {
                sender.try_send(7)?;
            }
            Ok([first.await.ok(), second.await.ok(), third.await.ok()])
        })?;
        assert_eq!(outcome, [None, None, Some(7)]);
    }
    Ok(())
}

#[shajara::test]
fn a_sender_cancelled_after_it_was_given_room_passes_the_room_on() -> Result<()> {
    for capacity in [0, 1] {
        let (sender, receiver) = channel!(capacity);
        while sender.try_send("filler").is_ok() {}
        let received = branch!(|| {
            let cancelled = spawn!(sender.send("cancelled"));
            spawn!(sender.send("next"));
            cede!();
            let mut receiving = receiver.recv();
            if poll_once(&mut receiving).await.is_some() {
                receiving = receiver.recv();
            }
            cancelled.cancel();
            receiving.await
        })?;
        assert_eq!(received, "next", "capacity {capacity}");
    }
    Ok(())
}

#[shajara::test]
fn a_stream_that_stopped_waiting_does_not_hold_up_a_value() -> Result<()> {
    let (sender, mut idle) = channel!();
    let mut also_idle = idle.clone();
    assert_eq!(poll_once(idle.next()).await, None);
    assert_eq!(poll_once(also_idle.next()).await, None);
    let (received, ()) = timeout!(1s, || all!(idle.recv(), sender.send(7)))?;
    assert_eq!(received, 7);
    Ok(())
}

#[shajara::test]
fn a_rendezvous_keeps_its_senders_in_order_when_receivers_come_and_go() -> Result<()> {
    let (sender, receiver) = channel!(0);
    let received = branch!(|| {
        for number in 0..4 {
            spawn!(sender.send(number));
        }
        cede!();
        let mut impatient = [receiver.recv(), receiver.recv(), receiver.recv()];
        for receiving in &mut impatient {
            assert!(poll_once(receiving).await.is_none());
        }
        drop(impatient);
        cede!();
        each!(0..4, limit = 1, |_| receiver.recv().await)
    })?;
    assert_eq!(received, [0, 1, 2, 3]);
    Ok(())
}

#[shajara::test]
fn try_recv_takes_nothing_from_a_sender_that_has_been_cancelled() -> Result<()> {
    let (sender, receiver) = channel!(0);
    branch!(|| {
        let (before, after) = (spawn!(sender.send(1)), spawn!(sender.send(2)));
        cede!();
        before.cancel();
        assert_eq!(receiver.try_recv(), Ok(2));
        after.cancel();
        assert_eq!((before.await.ok(), after.await.ok()), (None, Some(())));
    })?;
    Ok(())
}

#[shajara::test]
fn both_ends_work_in_another_crates_select() -> Result<()> {
    let ((out, from_out), (into, inbox)) = (channel!(0), channel!(0));
    let echo = spawn!(move || each!(from_out, limit = 1, |number| into.send(number).await));
    let (mut next, mut echoed) = (0, Vec::new());
    while echoed.len() < 50 {
        tokio::select! {
            sent = out.send(next), if next < 50 => next += sent.map(|()| 1)?,
            number = inbox.recv() => echoed.push(number?),
        }
    }
    out.close();
    echo.await?;
    assert_eq!(echoed, Vec::from_iter(0..50));
    Ok(())
}

#[shajara::test(explore = 30)]
fn under_timeouts_on_both_ends_exactly_what_was_sent_is_received() -> Result<()> {
    for capacity in [0, 1, 2] {
        let (sender, receiver): Channel<u64> = channel!(capacity);
        let (sent, received) = (RefCell::new(Vec::new()), RefCell::new(Vec::new()));
        each!(0..60_u64, |number| {
            sleep!(ms(number * 7 % 11));
            let patience = ms(number % 3);
            if number.is_multiple_of(2) {
                let outcome = timeout!(patience, sender.send(number));
                sent.borrow_mut().extend(outcome.ok().map(|()| number));
            } else {
                let outcome = timeout!(patience, receiver.recv());
                received.borrow_mut().extend(outcome.ok());
            }
        })?;
        sender.close();
        let (sent, mut received) = (sent.take(), received.take());
        received.extend(receiver.collect::<Vec<_>>().await);
        assert!(!sent.is_empty());
        assert_eq!(sent, received, "capacity {capacity}");
    }
    Ok(())
}

// Rule 9.
#[shajara::test]
fn a_send_taken_while_its_process_waits_for_a_child_does_not_excuse_it_from_a_cancel() {
    let (log, (sender, receiver)) = (Log::default(), channel!(0));
    let outcome = branch!(|| {
        spawn!(|| -> Result<()> {
            sleep!(1ms);
            log.push(receiver.try_recv()?);
            cancel!()
        });
        let mut send = std::pin::pin!(sender.send("taken"));
        assert!(futures_lite::future::poll_once(&mut send).await.is_none());
        // With a signal, the child scope takes the long way to its end.
        let _ = branch!(|| {
            cancel_signal!();
            sleep!(1s);
        });
        log.push("caught the cancellation");
    });
    assert!(outcome.unwrap_err().is_canceled());
    assert_eq!(log.take(), ["taken"]);
}
