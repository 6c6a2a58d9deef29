//! The flow's side: children that emit side by side, and emitting after the reader has gone.

use futures_lite::StreamExt;
use shajara::prelude::*;
use shajara_tests::{Log, ms};

#[shajara::test]
fn emitters_are_served_in_the_order_that_they_came() -> Result<()> {
    let flow = flow!(|| {
        each!(["a", "b", "c"], |name| {
            for round in 0..2 {
                emit!(format!("{name}{round}"));
            }
        })?;
        Ok(())
    });
    let items = each!(flow, limit = 1, |item| item)?;
    assert_eq!(items, ["a0", "b0", "c0", "a1", "b1", "c1"]);
    Ok(())
}

#[shajara::test]
fn the_items_end_only_after_what_the_flow_spawned() -> Result<()> {
    let flow = flow!(|| {
        for delay in [20, 10] {
            spawn!(move || {
                sleep!(ms(delay));
                emit!(delay);
            });
        }
    });
    assert_eq!(each!(flow, |item| item)?, [10, 20]);
    Ok(())
}

#[shajara::test(explore = 20)]
fn threads_may_emit_side_by_side() -> Result<()> {
    let flow = flow!(|| {
        each!(0..4, |part| parallel!(|| {
            for number in 25 * part..25 * (part + 1) {
                emit!(number);
            }
        }))?;
        Ok(())
    });
    let mut items = each!(flow, |item| item)?;
    items.sort_unstable();
    assert_eq!(items, Vec::from_iter(0..100));
    Ok(())
}

#[shajara::test(explore = 50)]
fn a_cancelled_emitter_delivers_nothing_and_passes_its_wake_up_on() -> Result<()> {
    let flow = flow!(|| {
        spawn!(|| emit!("first"));
        sleep!(1ms);
        spawn!(|| _ = timeout!(999ms, || emit!("withdrawn")));
        sleep!(1ms);
        emit!("last");
    });
    let items = consume!(flow, |mut items| {
        items.next().await;
        sleep!(1s);
        items.collect::<Vec<_>>().await
    })?;
    assert_eq!(items, ["last"]);
    Ok(())
}

#[shajara::test]
fn cleanup_that_emits_reaches_a_live_reader_and_does_not_wait_for_a_gone_one() -> Result<()> {
    #[routine(yields = &'static str)]
    fn framed(log: &Log) {
        defer!({
            emit!("footer");
            log.push("closed");
        });
        emit!("body");
    }
    let log = Log::default();
    assert_eq!(each!(framed(&log), |item| item)?, ["body", "footer"]);
    assert_eq!(
        consume!(framed(&log), |mut items| items.next().await)?,
        Some("body")
    );
    assert_eq!(log.take(), ["closed", "closed"]);
    Ok(())
}

#[shajara::test]
fn a_shielded_emit_does_not_wait_for_a_gone_reader() -> Result<()> {
    let flow = flow!(|| shield!(|| emit!(1)));
    assert_eq!(consume!(flow, |mut items| items.next().await)?, Some(1));
    Ok(())
}

#[shajara::test]
fn a_cancelled_flow_stops_at_its_next_emit() -> Result<()> {
    let log = Log::default();
    let flow = flow!(|| {
        shield!(|| sleep!(2s))?;
        emit!(1);
        log.push("went on");
        Ok(())
    });
    consume!(flow, |mut items| assert!(
        timeout!(1s, items.next()).is_err()
    ))?;
    assert!(log.take().is_empty());
    Ok(())
}

#[shajara::test]
fn an_inner_flow_has_an_emitter_of_its_own() -> Result<()> {
    let outer = flow!(|| {
        each!(flow!(|| emit!(1)), |number| emit!(format!("got {number}")))?;
        Ok(())
    });
    assert_eq!(each!(outer, |item| item)?, ["got 1"]);
    Ok(())
}

#[shajara::test(explore = 20)]
fn a_timeout_round_an_emit_fails_only_if_the_item_was_not_delivered() -> Result<()> {
    let (log, start) = (Log::default(), now!());
    let orders = flow!(|| for order in 1..=2 {
        while timeout!(1s, || emit!(order)).is_err() {}
        log.push(format!("{order} at {:?}", now!() - start));
    });
    let shipped = each!(orders, limit = 1, |order| {
        sleep!(2500ms);
        order
    })?;
    assert_eq!(shipped, [1, 2]);
    assert_eq!(log.take(), ["1 at 1s", "2 at 3s"]);
    Ok(())
}

#[shajara::test]
fn a_loop_that_is_cancelled_in_an_emit_receives_nothing_more() -> Result<()> {
    let (submit, queue) = channel!();
    (1..=4).try_for_each(|job| submit.try_send(job))?;
    let jobs = || {
        flow!(|| {
            let forward = work!(|| while let Ok(job) = queue.recv().await {
                emit!(job);
            });
            match queue.len() {
                4 => assert!(timeout!(1s, forward).is_err()),
                _ => race!(forward, || sleep!(1s)).unwrap(),
            }
        })
    };
    for left in [3, 2] {
        each!(jobs(), limit = 1, |_| sleep!(5s))?;
        assert_eq!(queue.len(), left);
    }
    Ok(())
}
