//! Room, order, and many ends at once.

use std::thread;

use futures_lite::StreamExt;
use shajara::prelude::*;
use shajara::{TryRecvError, TrySendError};
use shajara_tests::{Log, Timeline, ending, ms};

use super::Channel;

// Rule 20.
#[shajara::test]
fn a_receiver_streams_values_in_order_until_every_sender_is_dropped() -> Result<()> {
    let (sender, receiver): Channel<u32> = channel!(2);
    let second = sender.clone();
    spawn!(move || -> Result<()> {
        for number in 1..=4 {
            sender.send(number).await?;
        }
        Ok(())
    });
    spawn!(move || {
        sleep!(1s);
        second.send(5).await
    });
    let numbers: Vec<u32> = receiver.collect().await;
    assert_eq!(numbers, [1, 2, 3, 4, 5]);
    Ok(())
}

#[shajara::test]
fn a_send_waits_only_when_the_channel_has_no_room() {
    #[routine]
    fn sends_before_waiting((sender, _receiver): Channel<u32>) -> u32 {
        let mut sent = 0;
        while sent < 1000 && timeout!(1s, sender.send(sent)).is_ok() {
            sent += 1;
        }
        sent
    }

    let rendezvous = call!(sends_before_waiting(channel!(0)));
    let bounded = call!(sends_before_waiting(channel!(3)));
    let unbounded = call!(sends_before_waiting(channel!()));
    assert_eq!((rendezvous, bounded, unbounded), (0, 3, 1000));
}

#[shajara::test]
fn a_rendezvous_holds_each_side_until_the_other_comes() -> Result<()> {
    let events = Timeline::new(now!());
    let (sender, receiver) = channel!(0);
    all!(
        || -> Result<()> {
            for pause in [0, 0, 30] {
                sleep!(ms(pause));
                sender.send(()).await?;
                events.push(now!(), "sent");
            }
            Ok(())
        },
        || -> Result<()> {
            for _ in 0..3 {
                sleep!(10ms);
                receiver.recv().await?;
                events.push(now!(), "received");
            }
            Ok(())
        },
    )?;
    assert_eq!(
        events.take().join(", "),
        "10ms sent, 10ms received, 20ms sent, 20ms received, 50ms sent, 50ms received"
    );
    Ok(())
}

// Rule 20.
#[shajara::test]
fn waiting_senders_are_served_in_order_and_no_newcomer_jumps_the_queue() -> Result<()> {
    for capacity in [0, 1, 2] {
        let (sender, receiver) = channel!(capacity);
        let received = branch!(|| -> Result<_> {
            for number in 0..5 {
                spawn!(sender.send(number));
            }
            cede!();
            let mut received = vec![receiver.recv().await?];
            assert_eq!(sender.try_send(9), Err(TrySendError::Full(9)));
            spawn!(sender.send(5));
            for _ in 0..5 {
                received.push(receiver.recv().await?);
            }
            Ok(received)
        })?;
        assert_eq!(received, [0, 1, 2, 3, 4, 5], "capacity {capacity}");
    }
    Ok(())
}

// Rule 20.
#[shajara::test]
fn waiting_receivers_are_served_in_order() -> Result<()> {
    for capacity in [0, 1, 8] {
        let (sender, receiver) = channel!(capacity);
        let (received, _) = all!(|| each!(0..4, |_| receiver.recv().await), || {
            sleep!(1ms);
            each!(0..4, |number| sender.send(number).await)
        })?;
        assert_eq!(received, [0, 1, 2, 3], "capacity {capacity}");
    }
    Ok(())
}

// Rule 20.
#[shajara::test(explore = 30)]
fn many_to_many_delivers_each_value_once_and_each_senders_in_order() -> Result<()> {
    for capacity in [0, 1, 3] {
        let (sender, receiver): Channel<(u32, u32)> = channel!(capacity);
        for origin in 0..3 {
            let sender = sender.clone();
            spawn!(move || each!(0..10, limit = 1, |number| sender
                .send((origin, number))
                .await));
        }
        drop(sender);
        let shares = each!(0..3, |_| receiver.clone().collect::<Vec<_>>().await)?;
        for (share, origin) in shares
            .iter()
            .flat_map(|share| (0..3).map(move |n| (share, n)))
        {
            assert!(share.iter().filter(|value| value.0 == origin).is_sorted());
        }
        let mut all = shares.concat();
        all.sort_unstable();
        assert_eq!(all, Vec::from_iter((0..30).map(|n| (n / 10, n % 10))));
    }
    Ok(())
}

#[shajara::test]
fn try_send_and_try_recv_tell_full_and_empty_from_closed() {
    let (sender, receiver) = channel!(1);
    assert_eq!(receiver.try_recv(), Err(TryRecvError::Empty));
    assert_eq!(sender.try_send(1), Ok(()));
    assert_eq!(sender.try_send(2), Err(TrySendError::Full(2)));
    receiver.close();
    let refused = sender.try_send(3).unwrap_err();
    assert!(matches!(refused, TrySendError::Closed(_)));
    assert_eq!((refused.into_inner(), receiver.try_recv()), (3, Ok(1)));
    assert!(matches!(receiver.try_recv(), Err(TryRecvError::Closed(_))));
}

#[shajara::test]
fn at_a_rendezvous_a_try_succeeds_only_if_the_other_side_waits() -> Result<()> {
    let log = Log::default();
    let (sender, receiver) = channel!(0);
    assert_eq!(sender.try_send("nobody"), Err(TrySendError::Full("nobody")));
    branch!(|| -> Result<()> {
        spawn!(|| receiver.recv().await.map(|value| log.push(value)));
        cede!();
        sender.try_send("to a waiting receiver")?;
        assert!(sender.try_send("one too many").is_err());

        let sent = spawn!(sender.send("from a waiting sender"));
        cede!();
        log.push(receiver.try_recv()?);
        assert_eq!(receiver.try_recv(), Err(TryRecvError::Empty));
        Ok(sent.await?)
    })?;
    assert_eq!(
        log.take(),
        ["to a waiting receiver", "from a waiting sender"]
    );
    Ok(())
}

#[shajara::test]
fn a_huge_capacity_is_valid() -> Result<()> {
    for capacity in [usize::MAX / 2, usize::MAX] {
        let (sender, receiver) = channel!(capacity);
        sender.send([7_u8; 1024]).await?;
        assert_eq!(receiver.recv().await?, [7; 1024]);
    }
    Ok(())
}

// Rule 19.
#[shajara::test(real_clock)]
fn both_ends_work_from_plain_threads() -> Result<()> {
    for capacity in [0, 1, 16] {
        let ((ask, asked), (answer, answers)) = (channel!(capacity), channel!(capacity));
        let doubler = thread::spawn(move || {
            while let Ok::<u32, _>(number) = asked.recv_blocking() {
                answer.send_blocking(2 * number).unwrap();
            }
        });
        spawn!(move || each!(0..300, limit = 1, |number| ask.send(number).await));
        let doubled: Vec<u32> = answers.collect().await;
        assert_eq!(doubled, Vec::from_iter((0..600).step_by(2)));
        doubler.join().unwrap();
    }
    Ok(())
}

#[shajara::test]
fn a_blocking_operation_in_a_routine_panics_and_says_what_to_use() {
    let (sender, receiver) = channel!();
    for outcome in [
        branch!(|| sender.send_blocking(())),
        branch!(|| receiver.recv_blocking()),
    ] {
        assert!(ending(&outcome).contains("use `.await` here, or `blocking!`"));
    }
}
