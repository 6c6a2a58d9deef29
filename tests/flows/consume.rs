//! The reader's side: when a flow starts and stops, and what its failure does.

use futures_lite::StreamExt;
use shajara::{GraceExpired, Policy, Runtime, TimedOut, prelude::*};
use shajara_tests::{Fault, Log, end_by, ending, fail, ms};

use super::counter;

#[shajara::test(explore = 20)]
fn nothing_is_read_ahead_and_the_cleanup_is_waited_for() -> Result<()> {
    let (log, start) = (Log::default(), now!());
    consume!(counter(&log), |mut numbers| {
        sleep!(1s);
        assert!(log.take().is_empty());
        for number in 0..2 {
            assert_eq!(numbers.next().await, Some(number));
            sleep!(1s);
            assert_eq!(log.take(), [format!("made {number}")]);
        }
        drop(numbers);
        sleep!(1s);
        assert!(log.take().is_empty());
    })?;
    assert_eq!(
        (log.take(), now!() - start),
        (vec!["closed".into()], ms(4005))
    );
    Ok(())
}

#[shajara::test]
fn a_flow_that_nobody_asks_never_starts() -> Result<()> {
    let log = Log::default();
    consume!(counter(&log), |_numbers| sleep!(1s))?;
    assert!(log.take().is_empty());
    Ok(())
}

#[shajara::test]
fn the_flow_cleans_up_after_its_consumer_on_every_path() {
    for (how, expected) in [
        ("return", "ok"),
        ("error", "failed"),
        ("panic", "failed"),
        ("cancel", "failed"),
        ("wait", "timeout"),
    ] {
        let log = Log::default();
        let outcome = timeout!(1s, || consume!(counter(&log), |mut numbers| {
            numbers.next().await;
            defer!({
                sleep!(20ms);
                log.push(format!("took {:?}", numbers.next().await));
            });
            call!(end_by(how))
        }));
        assert!(ending(&outcome).starts_with(expected), "{how}: {outcome:?}");
        assert_eq!(log.take(), ["made 0", "made 1", "took Some(1)", "closed"]);
    }
}

#[shajara::test(explore = 10)]
fn a_flow_that_stops_badly_never_looks_ended() {
    for how in ["error", "panic", "cancel"] {
        let (flow, mut seen) = (
            flow!(|| {
                emit!(1);
                call!(end_by(how))
            }),
            Vec::new(),
        );
        let outcome = consume!(flow, |mut items| loop {
            match items.next().await {
                Some(item) => seen.push(item),
                None => break seen.push(0),
            }
        });
        assert_eq!(
            (outcome.unwrap_err().failures().len(), seen),
            (1, vec![1]),
            "{how}"
        );
    }
}

#[shajara::test]
fn a_child_of_the_flow_that_fails_cancels_a_busy_consumer() {
    let flow = flow!(|| {
        spawn!(|| {
            sleep!(1s);
            fail("lost the connection")
        });
        emit!(1);
    });
    let start = now!();
    let outcome = consume!(flow, |mut items| {
        items.next().await;
        sleep!(60min);
    });
    assert_eq!(ending(&outcome), "failed: lost the connection");
    assert_eq!(now!() - start, ms(1000));
}

#[shajara::test]
fn a_timeout_inside_a_flow_does_not_touch_the_consumer() -> Result<()> {
    let handled = flow!(|| {
        emit!("first");
        assert!(timeout!(1s, || sleep!(2s)).unwrap_err().is_timeout());
        emit!("second");
    });
    let slowly = each!(handled, limit = 1, |item| {
        sleep!(5s);
        item
    })?;
    assert_eq!(slowly, ["first", "second"]);

    let passed_up = flow!(|| timeout!(1s, || {
        emit!(());
        emit!(());
    }));
    let error = each!(passed_up, limit = 1, |()| sleep!(5s)).unwrap_err();
    assert!(!error.is_timeout() && error.find::<TimedOut>().is_some());
    Ok(())
}

#[shajara::test]
fn a_consumers_timeout_loses_no_item() -> Result<()> {
    let slow = flow!(|| {
        sleep!(3s);
        emit!(7);
    });
    consume!(slow, |mut items| {
        assert!(timeout!(1s, items.next()).is_err());
        sleep!(10s);
        assert_eq!(items.collect::<Vec<_>>().await, [7]);
    })?;
    Ok(())
}

#[shajara::test]
fn a_failed_cleanup_of_the_flow_fails_the_consumers_scope() {
    let flow = flow!(|| -> Result<(), Fault> {
        defer!(fail("close")?);
        emit!(1);
        Ok(())
    });
    let outcome = consume!(flow, |mut items| items.next().await);
    assert_eq!(ending(&outcome), "failed: close");
}

#[shajara::test]
fn a_grace_period_bounds_a_flows_cleanup() {
    let flow = flow!(|| {
        defer!(sleep!(60min));
        emit!(1);
    });
    let outcome = autonomy!(Policy::new().grace(1s), || consume!(flow, |mut items| {
        items.next().await
    }));
    assert!(outcome.unwrap_err().find::<GraceExpired>().is_some());
}

#[shajara::test]
fn any_stops_its_flow_at_the_first_success() -> Result<()> {
    let log = Log::default();
    let odd = any!(counter(&log), stagger = 1s, |n| (n % 2 == 1)
        .then_some(n)
        .ok_or("even"))?;
    assert_eq!(odd, 1);
    assert_eq!(log.take(), ["made 0", "made 1", "closed"]);
    Ok(())
}

#[shajara::test]
fn another_thread_may_read_the_items() -> Result<()> {
    let log = Log::default();
    let sum = consume!(counter(&log), |items| parallel!(
        items.take(100).fold(0, |a, b| a + b)
    ))?;
    assert_eq!(sum, 4950);
    Ok(())
}

#[shajara::test(explore_cancel)]
fn a_flow_that_started_cleans_up_wherever_it_is_cancelled() {
    let log = Log::default();
    let doubled = map!(counter(&log), limit = 2, |number| 2 * number);
    let _ = interruptible!(|| consume!(doubled, |items| items.take(3).count().await));
    assert!(log.take().last().is_none_or(|last| last == "closed"));
}

#[test]
fn a_snapshot_and_a_recording_show_the_flow_under_its_reader() {
    let log = Log::default();
    let read = work!(|| consume!(counter(&log), "reader", |mut numbers| {
        numbers.next().await;
        snapshot!().to_string()
    }));
    let (snapshot, recording) = Runtime::new().virtual_clock().record(read);
    let snapshot = snapshot.unwrap();
    assert!(
        snapshot.contains("flow (daemon): waits for scope `counter`"),
        "{snapshot}"
    );
    assert!(
        snapshot.contains("counter: waits for `emit!(number)`"),
        "{snapshot}"
    );
    let tree = recording.tree().to_string();
    assert!(tree.find("reader").unwrap() < tree.find("counter").unwrap());
}
