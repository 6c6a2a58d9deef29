//! Random programs do the same thin, under a process, and all in a tree.
//!
//! Arms and flows may take their turns in another order when they are thin. So a program waits at a *gate*
//! before each step that could cancel another, the gates open one at a time, and only what happens between
//! two of them may be reordered.

mod flows;

use std::collections::BTreeSet;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use fastrand::Rng;
use futures_lite::future::yield_now;
use serde_json::Value;
use shajara::Scope;
use shajara::prelude::*;
use shajara_tests::{alone, fail};
use tokio::sync::Semaphore;

use self::flows::{Emitter, Reader, random_flow, read, values};
use crate::support::hosts::PATIENCE;

static KEY: ContextKey<u32> = ContextKey::new("key");

/// One step of a program. Its `id` names it in the log, and is the index of its gate.
#[derive(Debug)]
struct Step {
    id: usize,
    kind: Kind,
    inner: Vec<Arc<Step>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Wait,
    Yield,
    Lookup,
    /// Outlasts a time slice, so that a launch is promoted at one of its later steps.
    Compute,
    Promote,
    PromoteInDrop,
    Fail,
    Panic,
    Sequence,
    Bind,
    Defer,
    /// Its cleanup waits at a gate, once the entry of its scope has its value.
    LastDefer,
    Shield,
    Branch,
    Handle,
    Timeout,
    AsyncCall,
    All,
    Race,
    Any,
    /// An `any!` whose last attempt is ready.
    Fallback,
    /// A `race!` against a `sleep!` that never ends.
    Patience,
    /// A `race!` whose first arm is ready.
    Walkover,
    Each,
    /// An `each!` whose coordinator is a process, so that its items are bare.
    EachInTree,
    /// A `consume!`.
    Flow(Emitter, Reader),
    Spawn,
    Channel,
    Promise,
}

impl Step {
    /// Makes a step, and counts it and those inside it in `count`.
    fn random(random: &mut Rng, depth: u32, count: &mut usize) -> Arc<Self> {
        use Kind::*;
        let kinds: &[Kind] = match random.u32(..20) {
            0 => &[Promote, PromoteInDrop, Fail, Panic],
            19 => &[Compute, Promote, Lookup],
            1 | 15 if depth > 0 => &[Defer, Defer, LastDefer, Shield],
            2..12 if depth > 0 => &[
                Sequence, Bind, Branch, Handle, Timeout, AsyncCall, All, Race, Each, EachInTree,
            ],
            12..14 if depth > 0 => &[
                Patience, Walkover, Any, Any, Fallback, Spawn, Channel, Promise,
            ],
            14 | 16 if depth > 0 => &[random_flow(random)],
            _ => &[Wait, Wait, Wait, Yield, Lookup],
        };
        let (id, kind) = (*count, *random.choice(kinds).unwrap());
        *count += 1;
        let inner = match kind {
            Wait | Yield | Lookup | Compute | Promote | Fail | Panic => 0,
            All | Race => 2,
            Sequence | Each | EachInTree | Any => random.usize(2..5),
            Flow(..) => random.usize(3..5),
            _ => 1,
        };
        let inner = (0..inner).map(|_| Self::random(random, depth.saturating_sub(1), count));
        let inner = inner.collect();
        Arc::new(Self { id, kind, inner })
    }

    /// The ids of the steps of this kind, from this one down.
    fn find(&self, kind: Kind) -> Vec<usize> {
        let inner = self.inner.iter().flat_map(|step| step.find(kind));
        inner
            .chain((self.kind == kind).then_some(self.id))
            .collect()
    }
}

/// What a program shares. The log ends when the last of its frames has gone.
struct World {
    log: mpsc::Sender<String>,
    gates: Vec<Semaphore>,
    /// The gates that a step has reached, and that have not been opened.
    reached: Mutex<BTreeSet<usize>>,
    /// The steps that have begun, and have not been dropped.
    live: Mutex<BTreeSet<usize>>,
}

impl World {
    fn note(&self, id: usize, event: impl std::fmt::Debug) {
        self.log.send(format!("{id}: {event:?}")).unwrap();
    }

    async fn pass(&self, gate: usize) {
        self.reached.lock().unwrap().insert(gate);
        drop(self.gates[gate].acquire().await);
    }

    fn open_any(&self, random: &mut Rng) {
        let mut reached = self.reached.lock().unwrap();
        let gate = random.choice(Vec::from_iter(reached.clone()));
        let gate = gate.expect("only a gate holds a program up");
        reached.remove(&gate);
        self.gates[gate].add_permits(1);
    }
}

/// Logs its drop, and any step inside it that is still alive.
struct Local(Arc<World>, Arc<Step>);

impl Drop for Local {
    fn drop(&mut self) {
        let Self(world, step) = self;
        if let Kind::PromoteInDrop = step.kind {
            let _ = here!();
        }
        let mut live = world.live.lock().unwrap();
        live.remove(&step.id);
        let is_outlived = step.inner.iter().any(|inner| live.contains(&inner.id));
        world.note(step.id, if is_outlived { "outlived" } else { "dropped" });
    }
}

#[routine(boxed)]
fn perform(world: Arc<World>, step: Arc<Step>) -> Result<usize> {
    let _local = Local(world.clone(), step.clone());
    let inner = |index: usize| perform(world.clone(), step.inner[index].clone());
    world.live.lock().unwrap().insert(step.id);
    world.note(step.id, step.kind);
    let (mut value, all) = (step.id, 0..step.inner.len());
    match step.kind {
        Kind::Wait => world.pass(step.id).await,
        Kind::Yield => yield_now().await,
        Kind::Lookup => world.note(step.id, (lookup!(KEY), deadline!().is_some())),
        Kind::Compute => std::thread::sleep(Duration::from_micros(200)),
        Kind::Promote => world.note(step.id, here!()),
        Kind::Fail => {
            world.pass(step.id).await;
            fail("planned")?;
        }
        Kind::Panic => {
            world.pass(step.id).await;
            resume_unwind(Box::new("planned"));
        }
        Kind::PromoteInDrop | Kind::Sequence => {
            for index in all {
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
        Kind::LastDefer => {
            value = timeout!(60min, || -> Result<usize> {
                defer!({
                    world.pass(step.id).await;
                    world.note(step.id, deadline!().is_some());
                });
                inner(0).await
            })?;
        }
        Kind::Shield => value = shield!(inner(0))?,
        Kind::Branch => value = branch!(inner(0))?,
        Kind::Handle => value = branch!(inner(0)).unwrap_or(0),
        Kind::Timeout => value = timeout!(60min, inner(0))?,
        Kind::AsyncCall => value = handler(world.clone(), step.inner[0].clone(), false).await?,
        Kind::All => value = all!(inner(0), inner(1)).map(|(a, b)| 3 * a + b)?,
        Kind::Race => value = race!(runner(&world, &step, 0), runner(&world, &step, 1))?,
        Kind::Any => value = any!(all, |index| runner(&world, &step, index))?,
        Kind::Fallback => {
            value = any!([false, true], |is_last| -> Result<usize> {
                if !is_last {
                    world.pass(step.id).await;
                    inner(0).await?;
                }
                Ok(7)
            })?;
        }
        Kind::Patience => {
            let patience = work!(|| -> Result<usize> {
                sleep!(60min);
                Ok(0)
            });
            value = race!(patience, runner(&world, &step, 0))?;
        }
        Kind::Walkover => value = race!(|| -> Result<usize> { Ok(7) }, inner(0))?,
        Kind::Each => world.note(step.id, each!(all, limit = 3, |index| inner(index))?),
        Kind::EachInTree => {
            let all = all.inspect(|_| _ = here!());
            world.note(step.id, each!(all, limit = 3, |index| inner(index))?);
        }
        Kind::Flow(emitter, reader) => {
            let values = values(&world, &step, emitter);
            value = consume!(values, |values| read(values, reader, inner(0)).await)?;
        }
        Kind::Spawn => {
            value = branch!(|| -> Result<usize> {
                let process = spawn!(inner(0));
                Ok(timeout!(60min, process)?)
            })?;
        }
        Kind::Channel => {
            let (sender, receiver) = channel!(step.id % 2);
            (value, ()) = all!(receiver.recv(), || -> Result<()> {
                let value = inner(0).await?;
                Ok(sender.send(value).await?)
            })?;
        }
        Kind::Promise => {
            value = branch!(|| -> Result<usize> {
                let (settle, promise) = future!();
                let both = all!(promise, || -> Result<()> {
                    settle.settle(inner(0).await?);
                    Ok(())
                });
                Ok(both?.0)
            })?;
        }
    }
    world.note(step.id, value);
    Ok(value)
}

/// An arm of a `race!`, which wins at a gate of its own.
#[routine]
fn runner(world: &Arc<World>, race: &Step, index: usize) -> Result<usize> {
    let step = race.inner[index].clone();
    let (gate, value) = (
        world.gates.len() / 2 + step.id,
        perform(world.clone(), step).await?,
    );
    world.pass(gate).await;
    Ok(value)
}

#[routine]
async fn handler(world: Arc<World>, step: Arc<Step>, promotes: bool) -> Result<usize> {
    if promotes {
        let _ = here!();
        // The first scope after a launch is promoted would open in the tree.
        cede!();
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

type Request = Pin<Box<dyn Future<Output = String>>>;

/// Polls a request for as long as it wakes its task. Returns how it has ended, if it has.
fn settle(request: &mut Request, woken: &Arc<Woken>) -> Option<String> {
    let waker = Waker::from(woken.clone());
    while woken.0.swap(false, SeqCst) {
        let poll = || request.as_mut().poll(&mut Context::from_waker(&waker));
        match catch_unwind(AssertUnwindSafe(poll)) {
            Ok(Poll::Pending) => {}
            Ok(Poll::Ready(result)) => return Some(result),
            Err(_) => return Some("a panic".to_owned()),
        }
    }
    None
}

/// What each process waits for, without the time that it has.
fn picture(scope: &Scope) -> String {
    let snapshot = scope.snapshot().to_string();
    let mut parts = snapshot.split(" (for ");
    let first = parts.next();
    let rest = parts.map(|part| part.split_once(')').unwrap().1);
    first.into_iter().chain(rest).collect()
}

/// Opens the gates of the seed's program one at a time, and perhaps hangs up. Returns what has happened
/// after each of those, sorted.
fn log_of(seed: u64, promotes: bool) -> Vec<Vec<String>> {
    let (mut random, mut count) = (Rng::with_seed(seed), 0);
    let program = Step::random(&mut random, 4, &mut count);
    let (log, events) = mpsc::channel();
    let world = Arc::new(World {
        log,
        gates: (0..2 * count).map(|_| Semaphore::new(0)).collect(),
        reached: Mutex::default(),
        live: Mutex::default(),
    });
    let scope = Scope::new();
    let handler = handler(world.clone(), program.clone(), promotes);
    let mut request: Request = if random.bool() {
        let launch = scope.launch(handler);
        Box::pin(async { format!("{:?}", launch.await) })
    } else {
        Box::pin(async { format!("{:?}", handler.await) })
    };
    let (woken, mut stages) = (Arc::new(Woken(AtomicBool::new(true))), Vec::new());
    // After a hang-up the gates of a shield could not open one at a time.
    let may_hang_up = program.find(Kind::Shield).is_empty();
    let length = may_hang_up.then(|| random.usize(1..=2 * count));
    for stage in 0..length.unwrap_or(usize::MAX) {
        if stage > 0 {
            world.open_any(&mut random);
        }
        let end = settle(&mut request, &woken);
        let state = end.clone().unwrap_or_else(|| picture(&scope));
        stages.push(Vec::from_iter(events.try_iter().chain([state])));
        if end.is_some() {
            break;
        }
    }
    for cleanup in program.find(Kind::LastDefer) {
        world.gates[cleanup].close();
    }
    drop((request, world));
    let rest = std::iter::from_fn(|| match events.recv_timeout(PATIENCE) {
        Err(mpsc::RecvTimeoutError::Timeout) => panic!("the cleanup of seed {seed} hangs"),
        event => event.ok(),
    });
    stages.push(rest.collect());
    stages.iter_mut().for_each(|stage| stage.sort());
    stages
}

/// No scope of a launch that is traced is thin, and no item is bare.
fn in_tree<T>(run: impl FnOnce() -> T) -> T {
    tracing::subscriber::with_default(tracing_subscriber::registry(), run)
}

/// A thread stops starting a launch thin if it has often been promoted there.
fn on_new_thread<T: Send>(run: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| scope.spawn(run).join().unwrap())
}

fn seeds(default: u64) -> Range<u64> {
    0..std::env::var("SHAJARA_PROGRAMS").map_or(default, |it| it.parse().unwrap())
}

#[test]
fn random_programs_do_the_same_thin_and_promoted() {
    alone(|| {
        shajara::set_report_hook(|_| ());
        for seed in seeds(2000) {
            let in_tree = in_tree(|| log_of(seed, false));
            assert!(
                !in_tree.concat().concat().contains("outlived"),
                "seed {seed}"
            );
            let thin = on_new_thread(|| log_of(seed, false));
            assert_eq!(thin, in_tree, "seed {seed}");
            assert_eq!(log_of(seed, true), in_tree, "seed {seed}, under a process");
        }
    });
}

/// What a recording of the seed's program says of each scope, process, cancellation, cleanup and failure,
/// sorted.
fn recording_of(seed: u64) -> Vec<String> {
    shajara::start_recording(16 << 20);
    log_of(seed, false);
    let deadline = Instant::now() + PATIENCE;
    // The last frame goes a moment before its scope ends.
    let trace = std::iter::repeat_with(|| shajara::recording().chrome_trace())
        .take_while(|_| Instant::now() < deadline)
        .find(|trace| !trace.contains(r#""outcome":"open""#))
        .unwrap_or_else(|| panic!("a scope of seed {seed} stays open"));
    assert!(shajara::recording().dropped().is_empty(), "seed {seed}");
    shajara::stop_recording();

    let trace: Value = serde_json::from_str(&trace).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let scopes = Vec::from_iter(events.iter().filter(|event| event["ph"] == "b"));
    let name_of = |scope: &Value| scope.as_u64().map(|index| &scopes[index as usize]["name"]);
    let line = |event: &Value| {
        let (name, args) = (&event["name"], &event["args"]);
        let above = name_of(args.get("parent").unwrap_or(&args["scope"]));
        let facts = ["outcome", "item", "role", "source", "message", "fate"].map(|it| &args[it]);
        format!("{} {name} in {above:?}: {facts:?}", event["cat"])
    };
    // How often a process is polled depends on which others share its waker.
    let is_poll = |event: &&Value| event["cat"] == "work" || event["cat"] == "cleanup";
    let is_defer = |event: &&Value| event["name"].as_str().unwrap().contains("defer!");
    let kept = events.iter().filter(|it| !is_poll(it) || is_defer(it));
    let mut lines = Vec::from_iter(kept.map(line));
    lines.sort();
    lines
}

#[test]
fn random_programs_are_recorded_the_same_thin_and_in_a_tree() {
    alone(|| {
        shajara::set_report_hook(|_| ());
        for seed in seeds(500) {
            let in_tree = in_tree(|| recording_of(seed));
            let thin = on_new_thread(|| recording_of(seed));
            assert_eq!(thin, in_tree, "seed {seed}");
        }
    });
}
