//! Closing, and revocation by the owner.

use std::sync::Arc;
use std::thread;

use shajara::prelude::*;
use shajara::{RecvError, Settle};
use shajara_tests::{Log, ending, fail, ms};

use super::Channel;

// Rule 20.
#[shajara::test]
fn a_closed_channel_drains_and_a_failed_send_keeps_its_value() -> Result<()> {
    let (sender, receiver): Channel<Arc<str>> = channel!(4);
    sender.send("early".into()).await?;
    sender.close();

    let late: Arc<str> = "late".into();
    let refused = sender.send(late.clone()).await;
    assert!(refused.is_err());
    assert_eq!(Arc::strong_count(&late), 2, "the error holds the value");
    drop(refused);
    assert_eq!(Arc::strong_count(&late), 1);

    let (first, second) = (receiver.recv().await, receiver.recv().await);
    assert_eq!(&*first?, "early");
    assert!(second.is_err());
    Ok(())
}

// Rule 19.
#[shajara::test]
fn a_channel_moved_out_of_its_scope_is_still_revoked_with_it() -> Result<()> {
    let (sender, receiver) = branch!(|| -> Result<Channel<u32>> {
        let (sender, receiver): Channel<u32> = channel!(2);
        sender.send(1).await?;
        Ok((sender, receiver))
    })?;
    let sent = sender.send(2).await;
    let (first, second) = (receiver.recv().await, receiver.recv().await);
    assert!(sent.is_err());
    assert_eq!((first.ok(), second.ok()), (Some(1), None));
    Ok(())
}

// Rule 20.
#[shajara::test]
fn every_way_of_closing_gives_waiting_senders_their_values_back() -> Result<()> {
    for (how, capacity) in ["sender", "receiver", "drop"].into_iter().zip([0, 1, 0]) {
        let (sender, receiver) = channel!(capacity);
        while sender.try_send(0).is_ok() {}
        let close = work!(|| {
            sleep!(1ms);
            match how {
                "sender" => sender.close(),
                "receiver" => receiver.close(),
                _ => drop(receiver),
            }
        });
        let (refused, ()) = all!(
            || each!(1..4, |number| sender
                .send(number)
                .await
                .unwrap_err()
                .into_inner()),
            close,
        )?;
        assert_eq!(refused, [1, 2, 3], "closed by {how}");
    }
    Ok(())
}

// Rule 20.
#[shajara::test]
fn only_the_last_end_to_be_dropped_closes() -> Result<()> {
    let (sender, receiver): Channel<u32> = channel!();
    drop((sender.clone(), receiver.clone()));
    assert!(!sender.is_closed());
    spawn!(move || {
        sleep!(5ms);
        drop(sender);
    });
    let start = now!();
    let errors = each!(0..3, |_| receiver.recv().await.unwrap_err().to_string())?;
    assert_eq!(errors, ["the channel is closed"; 3]);
    assert_eq!(now!() - start, ms(5));
    Ok(())
}

// Rule 19.
#[shajara::test]
fn after_its_owner_has_ended_a_channel_names_it_and_gives_the_value_back() -> Result<()> {
    let (sender, receiver) = branch!("session", || channel!())?;
    let expected = "the channel is revoked: its owner, scope `session`, has ended (to outlive a scope, pass it on \
        with `keep`, or make it with `shajara::channel` or `shajara::unbounded`)";
    let refused = sender.send("value").await.unwrap_err();
    assert_eq!(refused.to_string(), expected);
    assert!(refused.is_revoked());
    assert_eq!(refused.into_inner(), "value");
    assert_eq!(receiver.recv().await.unwrap_err().to_string(), expected);
    assert_eq!(sender.try_send("value").unwrap_err().to_string(), expected);
    assert_eq!(receiver.try_recv().unwrap_err().to_string(), expected);
    Ok(())
}

// Rule 19.
#[shajara::test]
fn a_channel_lasts_through_its_owners_cleanup_and_daemons_on_every_path() -> Result<()> {
    for how in ["return", "error", "cancel"] {
        let (settle, ends): (Settle<Channel<&str>>, _) = future!();
        let owner = work!(|| {
            let (sender, receiver) = channel!();
            settle.settle((sender.clone(), receiver));
            let for_daemon = sender.clone();
            daemon!(move || {
                defer!(for_daemon.send("daemon").await.unwrap());
                sleep!(60min);
            });
            defer!(sender.send("cleanup").await.unwrap());
            sleep!(1ms);
            match how {
                "error" => fail("no"),
                "cancel" => cancel!(),
                _ => Ok(()),
            }
        });
        let (received, ()) = all!(
            || -> Result<_> {
                let (_sender, receiver) = ends.await?;
                let (first, second) = (receiver.recv().await?, receiver.recv().await?);
                Ok((
                    first,
                    second,
                    receiver.recv().await.unwrap_err().is_revoked(),
                ))
            },
            || drop(branch!(owner)),
        )?;
        assert_eq!(received, ("cleanup", "daemon", true), "on {how}");
    }
    Ok(())
}

// Rules 2 and 19.
#[shajara::test]
fn a_channel_belongs_to_the_scope_and_not_the_process_that_made_it() -> Result<()> {
    let (sender, receiver) = spawn!(|| channel!()).await?;
    let (other_sender, other_receiver) = daemon!(|| channel!()).await?;
    let sender = branch!(move || sender)?;
    sender.send(1).await?;
    other_sender.send(2).await?;
    assert_eq!(
        (receiver.recv().await?, other_receiver.recv().await?),
        (1, 2)
    );
    Ok(())
}

// Rule 19.
#[test]
fn the_end_of_the_tree_frees_a_thread_that_waits_on_its_channel() {
    #[routine]
    fn root() -> Result<thread::JoinHandle<RecvError>> {
        let (sender, receiver): Channel<()> = channel!(0);
        let kept = sender.clone();
        let waiter = thread::spawn(move || {
            let _kept = kept;
            receiver.recv_blocking().unwrap();
            receiver.recv_blocking().unwrap_err()
        });
        sender.send(()).await?;
        Ok(waiter)
    }

    assert!(shajara::run(root()).unwrap().join().unwrap().is_revoked());
}

// Rule 20.
#[shajara::test]
fn dropping_the_last_receiver_drops_what_was_buffered() -> Result<()> {
    let ((sender, receiver), (reply, answer)) = (channel!(), future!());
    assert!(sender.try_send(reply).is_ok());
    drop(receiver);
    let answer: Result<(), _> = answer.await;
    assert!(answer.unwrap_err().is_unfulfilled());
    Ok(())
}

// Rule 19.
#[shajara::test]
fn a_buffered_value_may_use_its_own_channel_when_it_is_dropped() {
    struct Farewell(shajara::Sender<Farewell>, Log);

    impl Drop for Farewell {
        fn drop(&mut self) {
            self.1.push(self.0.clone().is_closed().to_string());
        }
    }

    let log = Log::default();
    let (sender, receiver) = channel!();
    assert!(
        sender
            .try_send(Farewell(sender.clone(), log.clone()))
            .is_ok()
    );
    drop((sender, receiver));
    assert_eq!(log.take(), ["true"]);
}

// Rule 19.
#[shajara::test]
fn a_channels_error_fails_a_scope_and_can_be_found_there() {
    let (sender, receiver): Channel<u32> = channel!();
    sender.close();
    let outcome = branch!(sender.send(7));
    assert_eq!(ending(&outcome), "failed: the channel is closed");
    let error = outcome.unwrap_err().downcast::<shajara::SendError<u32>>();
    assert_eq!(error.unwrap().into_inner(), 7);
    assert!(
        branch!(receiver.recv())
            .unwrap_err()
            .find::<RecvError>()
            .is_some()
    );
}
