//! A launch behaves the same whether its scopes are thin or have been promoted to a tree.
//!
//! These tests use the real clock, since on a virtual one every launch is promoted at its first wait.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use fastrand::Rng;
use futures_lite::future::{block_on, poll_once, yield_now};
use shajara::prelude::*;
use shajara::{Scope, counters};
use shajara_tests::{Log, alone, fail, ms};
use tokio::sync::Semaphore;

use crate::support::hosts::{PATIENCE, on_tokio};

static KEY: ContextKey<u32> = ContextKey::new("key");

/// One step of a random program. Its `id` names it in the log, and is the index of its gate.
#[derive(Debug)]
struct Step {
    id: usize,
    kind: Kind,
    inner: Vec<Arc<Step>>,
}

#[derive(Clone, Copy, Debug)]
enum Kind {
    Wait,
    Yield,
    Lookup,
    /// Outlasts a time slice, so that the launch is promoted at one of its later steps.
    Compute,
    Promote,
    PromoteInDrop,
    Fail,
    Panic,
    Sequence,
    Bind,
    Defer,
    Branch,
    Handle,
    Timeout,
    AsyncCall,
    All,
    Race,
    Each,
}

impl Step {
    /// Makes a step, and counts it and those inside it in `count`.
    fn random(random: &mut Rng, depth: u32, count: &mut usize) -> Arc<Self> {
        use Kind::*;
        let kinds: &[Kind] = match random.u32(..20) {
            0 => &[Promote, PromoteInDrop, Fail, Panic],
            19 => &[Compute],
            1 if depth > 0 => &[Defer],
            2..14 if depth > 0 => &[
                Sequence, Bind, Branch, Handle, Timeout, AsyncCall, All, Race, Each,
            ],
            _ => &[Wait, Wait, Wait, Yield, Lookup],
        };
        let (id, kind) = (*count, *random.choice(kinds).unwrap());
        *count += 1;
        let inner = match kind {
            Wait | Yield | Lookup | Compute | Promote | Fail | Panic => 0,
            PromoteInDrop | Bind | Defer | Branch | Handle | Timeout | AsyncCall => 1,
            All | Race => 2,
            Sequence | Each => random.usize(2..5),
        };
        let inner = (0..inner).map(|_| Self::random(random, depth.saturating_sub(1), count));
        let inner = inner.collect();
        Arc::new(Self { id, kind, inner })
    }
}

/// What a program shares. The log ends when the last of its frames has gone.
struct World {
    log: mpsc::Sender<String>,
    gates: Vec<Semaphore>,
}

impl World {
    fn note(&self, id: usize, event: impl std::fmt::Debug) {
        self.log.send(format!("{id}: {event:?}")).unwrap();
    }
}

/// Logs its drop.
struct Local(Arc<World>, Arc<Step>);

impl Drop for Local {
    fn drop(&mut self) {
        if let Kind::PromoteInDrop = self.1.kind {
            let _ = here!();
        }
        self.0.note(self.1.id, "dropped");
    }
}

#[routine(boxed)]
fn perform(world: Arc<World>, step: Arc<Step>) -> Result<usize> {
    let _local = Local(world.clone(), step.clone());
    let inner = |index: usize| perform(world.clone(), step.inner[index].clone());
    world.note(step.id, step.kind);
    let mut value = step.id;
    match step.kind {
        Kind::Wait => drop(world.gates[step.id].acquire().await),
        Kind::Yield => yield_now().await,
        Kind::Lookup => world.note(step.id, (lookup!(KEY), deadline!().is_some())),
        Kind::Compute => std::thread::sleep(Duration::from_micros(200)),
        Kind::Promote => drop(here!()),
        Kind::Fail => fail("planned")?,
        Kind::Panic => resume_unwind(Box::new("planned")),
        Kind::PromoteInDrop | Kind::Sequence => {
            for index in 0..step.inner.len() {
                value += inner(index).await?;
            }
        }
        Kind::Bind => {
            bind!(KEY, step.id as u32);
            value = inner(0).await?;
        }
        Kind::Defer => {
            defer!(|exit| {
                if step.id.is_multiple_of(2) {
                    yield_now().await;
                }
                world.note(step.id, exit);
            });
            value = inner(0).await?;
        }
        Kind::Branch => value = branch!(inner(0))?,
        Kind::Handle => value = branch!(inner(0)).unwrap_or(0),
        Kind::Timeout => value = timeout!(60min, inner(0))?,
        Kind::AsyncCall => value = handler(world.clone(), step.inner[0].clone(), false).await?,
        Kind::All => value = all!(inner(0), inner(1)).map(|(a, b)| 3 * a + b)?,
        Kind::Race => value = race!(inner(0), inner(1))?,
        Kind::Each => {
            let values = each!(0..step.inner.len(), limit = 3, |index| inner(index))?;
            world.note(step.id, values);
        }
    }
    world.note(step.id, value);
    Ok(value)
}

#[routine]
async fn handler(world: Arc<World>, step: Arc<Step>, promotes: bool) -> Result<usize> {
    if promotes {
        let _ = here!();
    }
    perform(world, step).await
}

#[derive(Default)]
struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, SeqCst);
    }
}

/// Polls a request for as long as it wakes its task. Returns how it has ended, if it has.
fn settle(
    mut request: Pin<&mut impl Future<Output = Result<usize>>>,
    woken: &Arc<Woken>,
) -> Option<String> {
    let waker = Waker::from(woken.clone());
    while woken.0.swap(false, SeqCst) {
        let poll = || request.as_mut().poll(&mut Context::from_waker(&waker));
        match catch_unwind(AssertUnwindSafe(poll)) {
            Ok(Poll::Pending) => {}
            Ok(Poll::Ready(result)) => return Some(format!("{result:?}")),
            Err(_) => return Some("a panic".to_owned()),
        }
    }
    None
}

/// Opens the gates of the seed's program one at a time, perhaps hangs up, and returns the log.
fn log_of(seed: u64, promotes: bool) -> Vec<String> {
    let (mut random, mut count) = (Rng::with_seed(seed), 0);
    let program = Step::random(&mut random, 4, &mut count);
    let mut order = Vec::from_iter(0..count);
    random.shuffle(&mut order);
    order.truncate(random.usize(..2 * count));
    let (log, events) = mpsc::channel();
    let gates = (0..count).map(|_| Semaphore::new(0)).collect();
    let world = Arc::new(World { log, gates });
    let mut request = Box::pin(handler(world.clone(), program, promotes));
    let woken = Arc::new(Woken(AtomicBool::new(true)));
    let mut end = settle(request.as_mut(), &woken);
    for gate in order {
        if end.is_none() {
            world.note(gate, "opened");
            world.gates[gate].add_permits(1);
            end = settle(request.as_mut(), &woken);
        }
    }
    world.note(0, end);
    drop((request, world));
    std::iter::from_fn(|| match events.recv_timeout(PATIENCE) {
        Err(mpsc::RecvTimeoutError::Timeout) => panic!("the cleanup of seed {seed} hangs"),
        event => event.ok(),
    })
    .collect()
}

#[test]
fn random_programs_do_the_same_thin_and_promoted() {
    alone(|| {
        shajara::set_report_hook(|_| ());
        let programs = std::env::var("SHAJARA_PROGRAMS").map_or(2000, |it| it.parse().unwrap());
        for seed in 0..programs {
            assert_eq!(log_of(seed, false), log_of(seed, true), "seed {seed}");
        }
    });
}

#[routine]
async fn waits_for(limit: Duration, log: Log) -> Result<(), ScopeError> {
    let _outer = shajara_tests::Local(&log, "outer");
    timeout!(limit, || {
        let _inner = shajara_tests::Local(&log, "inner");
        std::future::pending::<()>().await;
    })
}

#[test]
fn a_timeout_fires_on_time_whatever_alarm_an_earlier_launch_has_left() {
    on_tokio(async || {
        for (earlier, limit) in [(PATIENCE, ms(5)), (ms(1), ms(20))] {
            assert!(
                poll_once(waits_for(earlier, Log::default()))
                    .await
                    .is_none()
            );
            let start = Instant::now();
            let error = waits_for(limit, Log::default()).await.unwrap_err();
            assert!(error.is_timeout());
            assert!((limit..PATIENCE / 2).contains(&start.elapsed()));
        }
    });
}

#[test]
fn a_launch_that_moves_to_another_thread_wakes_that_one() {
    let mut request = Box::pin(waits_for(ms(20), Log::default()));
    if block_on(poll_once(&mut request)).is_none() {
        let result = std::thread::spawn(|| block_on(request)).join().unwrap();
        assert!(result.unwrap_err().is_timeout());
    }
}

#[test]
fn a_scope_shows_and_cancels_a_launch_that_is_thin() {
    on_tokio(async || {
        let (scope, log) = (Scope::new(), Log::default());
        let mut request = scope.launch(waits_for(PATIENCE, log.clone()));
        assert!(poll_once(&mut request).await.is_none());
        let tree = scope.snapshot().to_string();
        assert!(tree.contains("waits_for: waits for scope"), "{tree}");
        assert!(tree.contains("waits for `std::future::pending"), "{tree}");
        assert_eq!(scope.len(), 1);
        scope.cancel().await.unwrap();
        assert_eq!(log.take(), ["inner", "outer"]);
    });
}

#[test]
fn the_counters_see_thin_scopes() {
    alone(|| {
        let mut request = Box::pin(waits_for(PATIENCE, Log::default()));
        assert!(block_on(poll_once(&mut request)).is_none());
        assert_eq!(counters().open, 2);
        drop(request);
        // A launch that has been promoted is cancelled on another thread.
        let start = Instant::now();
        while counters().open > 0 && start.elapsed() < PATIENCE {
            std::thread::yield_now();
        }
        assert_eq!((counters().open, counters().canceled), (0, 2));
    });
}

/// Keeps the thread for longer than a time slice, and than the timeouts below.
fn compute() {
    std::thread::sleep(ms(3));
}

/// Fewer than a launch may take thin, so that only its checks can stop these loops.
const ROUNDS: u32 = 24;

#[test]
fn a_timeout_stops_work_that_computes_between_its_suspensions() {
    for suspension in ["cede", "scope", "item"] {
        let rounds = Cell::new(0);
        let round = || {
            rounds.set(rounds.get() + 1);
            compute();
        };
        let result = shajara::run(work!(|| Ok(timeout!(2ms, || -> Result<()> {
            if suspension == "item" {
                each!(0..ROUNDS, limit = 1, |_| round())?;
            }
            while rounds.get() < ROUNDS {
                if suspension == "scope" {
                    branch!(|| round())?;
                } else {
                    round();
                    cede!();
                }
            }
            Ok(())
        }))));
        assert!(result.unwrap().unwrap_err().is_timeout(), "{suspension}");
        assert!(rounds.get() < ROUNDS / 2, "{suspension}: {rounds:?}");
    }
}

#[test]
fn a_cancellation_from_another_thread_stops_a_loop_that_cedes() {
    let (scope, log) = (Scope::new(), Log::default());
    let (canceller, rounds) = (scope.clone(), log.clone());
    let launch = scope.launch(work!(move || {
        let cancel = || drop(block_on(poll_once(canceller.cancel())));
        std::thread::scope(|threads| threads.spawn(cancel).join().unwrap());
        for _ in 0..ROUNDS {
            rounds.push("round");
            cede!();
        }
    }));
    assert!(block_on(launch).unwrap_err().is_canceled());
    assert!(log.take().len() < ROUNDS as usize / 2);
}

#[test]
fn a_loop_that_computes_and_cedes_yields_to_its_executor() {
    let mut launch = shajara::launch(work!(|| for _ in 0..ROUNDS {
        compute();
        cede!();
    }));
    assert!(block_on(poll_once(&mut launch)).is_none());
}

#[test]
fn an_arm_that_spends_tokios_budget_does_not_starve_a_later_one() {
    async fn read_without_end() -> &'static str {
        let (sender, mut receiver) = tokio::sync::mpsc::unbounded_channel();
        for _ in 0..10_000 {
            sender.send(()).unwrap();
            receiver.recv().await;
        }
        "the busy arm"
    }

    async fn read_once() -> &'static str {
        tokio::task::coop::consume_budget().await;
        "the later arm"
    }

    let winner = shajara::run(work!(|| race!(read_without_end(), read_once())));
    assert_eq!(winner.unwrap(), "the later arm");
}
