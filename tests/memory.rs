//! What is freed, and when (rule 29). The allocator that counts needs a binary of its own.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use allocation_counter::measure;
use futures_lite::future::{block_on, poll_once};
use shajara::Runtime;
use shajara::prelude::*;
use shajara_tests::{fail, refuse, reply};
use shajara_time_limit as _;

static KEY: ContextKey<u32> = ContextKey::new("key");

/// A daemon that starts its successor and ends.
#[routine]
fn relay(left: u32, done: shajara::Settle<()>) {
    match left {
        0 => drop(done.settle(())),
        _ => drop(daemon!(relay(left - 1, done).boxed_local())),
    }
}

/// Does one short thing `rounds` times, in one scope.
#[routine]
fn churn(what: &str, rounds: u32) -> Result<()> {
    let (sender, receiver) = channel!(0);
    let (_settle, unsettled) = future!();
    let signal = cancel_signal!();
    for round in 0..rounds {
        match what {
            "awaited processes" => spawn!(|| ()).await?,
            "detached processes" => drop((spawn!(|| ()), cede!())),
            "cancelled processes" => {
                let process = spawn!(reply(999, ""));
                cede!();
                process.cancel();
            }
            "daemons" => daemon!(|| drop(spawn!(|| ()))).await?,
            "scopes" => drop(all!(|| bind!(KEY, round), || here!())?),
            "failures" => drop(branch!(refuse(0, "no"))),
            "recoveries" => guard!(|_| Ok(Some(())), || resumable!(|| fail("no")))?,
            "timeouts" => drop(timeout!(60min, reply(1, ""))?),
            "timers" => drop(poll_once(timer!(60min)).await),
            "channels" => drop(channel!(8).0.try_send(round)),
            "promises" => drop(future!().0.settle(round)),
            "sends" => drop(timeout!(1ms, sender.send(round))),
            "receives" => drop(timeout!(1ms, receiver.recv())),
            "waits" => race!(unsettled.clone(), signal.clone(), pending::<()>(), || ())?,
            "foreign wakers" => spawn!(tokio::task::yield_now()).await?,
            "items" => {
                each!(0..rounds, limit = 4, |_| cede!())?;
                break;
            }
            "successors" => {
                let (done, promise) = future!();
                daemon!(relay(rounds, done));
                return Ok(promise.await?);
            }
            _ => unreachable!("{what}"),
        }
    }
    Ok(())
}

/// The most memory that the run held, and what it left behind.
fn footprint(routine: impl Routine<Output = Result<()>>) -> (u64, i64) {
    let counts = measure(|| Runtime::new().virtual_clock().run(routine).unwrap());
    (counts.bytes_max, counts.bytes_current)
}

#[test]
fn a_scope_does_not_grow_with_what_has_ended_in_it_and_a_run_leaves_nothing() {
    // A thread's first run makes what it keeps for all later ones.
    footprint(churn("foreign wakers", 1));
    for what in [
        "awaited processes",
        "detached processes",
        "cancelled processes",
        "daemons",
        "scopes",
        "failures",
        "recoveries",
        "timeouts",
        "timers",
        "channels",
        "promises",
        "sends",
        "receives",
        "waits",
        "foreign wakers",
        "items",
        "successors",
    ] {
        let (few, many) = (footprint(churn(what, 200)), footprint(churn(what, 5000)));
        assert!(many.0 < few.0 + 1000, "{what}: from {few:?} to {many:?}");
        assert_eq!(many.1, 0, "{what}");
    }
}

#[test]
fn a_huge_capacity_allocates_nothing_up_front() {
    #[routine]
    fn open(capacity: usize) -> Result<()> {
        let (sender, _receiver) = channel!(capacity);
        Ok(sender.send(1_u64).await?)
    }

    footprint(open(1));
    assert_eq!(footprint(open(1 << 30)), footprint(open(1)));
}

// Rule 21.
#[test]
fn a_call_a_defer_and_a_lookup_allocate_nothing() {
    #[routine]
    fn repeat(rounds: u32) {
        for _ in 0..rounds {
            defer!(assert_eq!(lookup!(KEY), None));
            call!(work!(|| unbind!(KEY)));
        }
    }

    let count = |rounds| measure(|| shajara::run(repeat(rounds)).unwrap()).count_total;
    count(0);
    assert_eq!(count(1000), count(0));
}

#[test]
fn failing_cleanups_take_memory_in_proportion_to_their_number() {
    #[routine]
    fn level(below: u32) -> Result<()> {
        defer!(fail("cleanup")?);
        if below > 0 {
            branch!(level(below - 1).boxed_local())?;
        }
        Ok(())
    }

    let allocated = |levels| {
        let counts = measure(|| {
            let error = shajara::run(level(levels)).unwrap_err();
            assert_eq!(error.failures().len(), levels as usize + 1);
        });
        counts.bytes_total
    };
    assert!(allocated(16_000) < 17 * allocated(1000));
}

#[routine]
fn burst(what: &'static str, done: Arc<AtomicBool>) -> Result<()> {
    const BURST: u32 = 50_000;
    let (sender, receiver) = channel!();
    match what {
        "items" => {
            let started = AtomicU32::new(0);
            each!(0..BURST, |_| {
                started.fetch_add(1, Relaxed);
                while started.load(Relaxed) < BURST {
                    cede!();
                }
            })?;
        }
        "processes" => {
            for _ in 0..BURST {
                spawn!(|| branch!(|| cede!()));
            }
            cede!();
            daemon!("started at the peak", || branch!(pending::<()>()));
        }
        "messages" => {
            (0..BURST).try_for_each(|_| sender.try_send([0_u8; 64]))?;
            while receiver.try_recv().is_ok() {}
        }
        "waiters" => {
            let waiters = work!(|| each!(0..BURST, |_| _ = receiver.recv().await).map(drop));
            race!(waiters, || for _ in 0..100 {
                cede!();
            })?;
        }
        "channels" => {
            let mut channels = Vec::new();
            for _ in 0..BURST {
                channels.push(channel!(1));
            }
            channels[0].0.try_send(())?;
        }
        _ => unreachable!("{what}"),
    }
    sleep!(1ms);
    done.store(true, Relaxed);
    pending().await
}

#[test]
fn a_live_tree_gives_back_the_memory_of_a_burst() {
    for what in ["items", "processes", "messages", "waiters", "channels"] {
        let done = Arc::new(AtomicBool::new(false));
        let mut launch = shajara::launch(burst(what, done.clone()));
        let counts = measure(|| {
            // The last polls let the tree finish what is ready, and park.
            let mut polls_left = 1000;
            while polls_left > 0 {
                assert!(block_on(poll_once(&mut launch)).is_none());
                polls_left -= u32::from(done.load(Relaxed));
            }
        });
        assert!(counts.bytes_max > 2 << 20, "{what}: {counts:?}");
        assert!(counts.bytes_current < 256 << 10, "{what}: {counts:?}");
    }
}

#[routine]
async fn handler(reply: tokio::sync::oneshot::Receiver<u32>) -> u32 {
    timeout!(30s, reply).unwrap_or(0)
}

#[test]
fn a_handler_that_only_waits_under_a_timeout_has_no_tree() {
    let (mut senders, mut requests) = (Vec::with_capacity(1000), Vec::with_capacity(1000));
    let counts = measure(|| {
        for _ in 0..1000 {
            let (sender, reply) = tokio::sync::oneshot::channel();
            let mut request = Box::pin(handler(reply));
            assert!(block_on(poll_once(&mut request)).is_none());
            senders.push(sender);
            requests.push(request);
        }
    });
    let (bytes, is_promoted) = (
        counts.bytes_current / 1000,
        cfg!(debug_assertions)
            && std::env::var_os("SHAJARA_PROMOTE").is_some_and(|it| it != "late"),
    );
    assert_eq!(bytes > 2000, is_promoted, "{bytes} bytes");
}
