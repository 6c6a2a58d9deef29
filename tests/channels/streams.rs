//! A receiver that waits as a stream at a rendezvous (rule 20).

use futures_lite::StreamExt;
use futures_lite::future::poll_once;
use shajara::prelude::*;
use shajara::{Receiver, Sender};
use shajara_tests::ending;

#[routine]
fn assert_nobody_receives(sender: &Sender<u8>) {
    assert!(sender.try_send(1).is_err());
    assert_eq!(ending(&timeout!(1ms, sender.send(1))), "timeout");
}

#[shajara::test]
fn a_stream_that_has_stopped_waiting_is_no_receiver() -> Result<()> {
    let (sender, mut receiver) = channel!(0);
    assert_eq!(ending(&timeout!(1ms, receiver.next())), "timeout");
    call!(assert_nobody_receives(&sender));

    assert_eq!(poll_once(receiver.next()).await, None);
    call!(assert_nobody_receives(&sender));

    let went_on = work!(|| {
        poll_once(receiver.next()).await;
        sleep!(5ms);
    });
    all!(went_on, assert_nobody_receives(&sender))?;
    assert!(receiver.is_empty());
    Ok(())
}

#[shajara::test(explore = 50)]
fn streams_that_wait_get_every_value_past_one_that_does_not() -> Result<()> {
    #[routine]
    fn total(receiver: Receiver<u32>) -> u32 {
        receiver.fold(0, |total, number| total + number).await
    }

    let (sender, mut idle) = channel!(0);
    poll_once(idle.next()).await;
    let totals = [spawn!(total(idle.clone())), spawn!(total(idle.clone()))];
    sleep!(1ms);
    sender.try_send(100)?;
    each!(1..=10, |number| sender.send(number).await)?;
    drop(sender);
    assert_eq!(each!(totals, |total| total.await)?.iter().sum::<u32>(), 155);
    Ok(())
}
