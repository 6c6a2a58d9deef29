//! Random programs of launches, streams, `Scope`s and tokio tasks, which are dropped, panic and shut down.
//!
//! Each piece of work takes two resources, and some fail in their cleanup. However a program ends, each
//! resource is released once and in order, and each failure is seen once. `SHAJARA_PROGRAMS` sets how many
//! programs run. A seed fixes a program, but not the timing of its threads.

use std::collections::BTreeMap;
use std::future::pending;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use fastrand::Rng;
use futures_lite::StreamExt;
use futures_lite::future::{block_on, or, poll_once};
use shajara::prelude::*;
use shajara::{Scope, launch};
use shajara_tests::{alone, messages, ms};

use crate::support::hosts::*;

const PROGRAMS: u64 = 400;
const DEPTH: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Event {
    Acquired,
    ReleasedInner,
    ReleasedOuter,
    /// The work is about to fail or to panic.
    Failing,
    FailureSeen,
}

/// The events of each piece of work in the current program. The report hook writes here too.
static EVENTS: Mutex<BTreeMap<u64, Vec<Event>>> = Mutex::new(BTreeMap::new());

fn note(work: u64, event: Event) {
    EVENTS.lock().unwrap().entry(work).or_default().push(event);
}

fn see(error: &ScopeError) {
    for message in messages(error) {
        match message.split_once("work ") {
            Some((_, work)) => note(work.parse().unwrap(), Event::FailureSeen),
            None if message.contains("draining or cancelled") => {}
            None => note(0, Event::Failing),
        }
    }
}

fn take<T>(result: Result<T, ScopeError>) {
    if let Err(error) = result {
        see(&error);
    }
}

/// What the parts of a program share.
#[derive(Clone)]
struct World {
    scopes: [Scope; 2],
    /// Handles and futures that nothing polls or drops until the program has ended.
    shelf: Arc<Mutex<Vec<Box<dyn Send>>>>,
    /// Has a clone in every piece of work, so that its count shows whether any is left.
    alive: Arc<()>,
}

/// The seed is also the work's name.
#[routine(boxed)]
fn work(world: World, seed: u64, depth: u32) -> Result<()> {
    let mut rng = Rng::with_seed(seed);
    let (ending, lingers, never_ends) = (rng.u8(..8), rng.bool(), rng.bool());
    let (cleanup_seed, body_seed) = (rng.u64(..), rng.u64(..));
    note(seed, Event::Acquired);
    defer!(note(seed, Event::ReleasedOuter));
    defer!({
        if lingers {
            sleep!(200us);
        }
        if ending == 2 {
            act(world.clone(), cleanup_seed, depth).await;
        }
        note(seed, Event::ReleasedInner);
        if ending < 2 {
            note(seed, Event::Failing);
            assert!(ending == 0, "work {seed}");
            Err(format!("work {seed}"))?;
        }
    });
    cede!();
    act(world.clone(), body_seed, depth).await;
    // The end of a run waits for what cleanup has spawned, so only the first level may go on for ever.
    if never_ends && depth == DEPTH - 1 {
        pending::<()>().await;
    }
    Ok(())
}

#[routine(yields = u32)]
fn items(world: World, seed: u64, depth: u32) -> Result<()> {
    emit!(1);
    work(world, seed, depth).await?;
    emit!(2);
    Ok(())
}

/// Starts a few pieces of work in random ways. No wait here lasts, so that it can be cleanup too.
fn act(world: World, seed: u64, depth: u32) -> Pin<Box<dyn Future<Output = ()> + Send>> {
    Box::pin(async move {
        let mut rng = Rng::with_seed(seed);
        for _ in 0..rng.u32(..=depth) {
            let (child, scope) = (rng.u64(1..), world.scopes[rng.usize(..2)].clone());
            let routine = || work(world.clone(), child, depth - 1);
            let mut handle = match rng.u8(..8) {
                0 | 1 => launch(routine()),
                2 | 3 => scope.launch(routine()),
                4 => shajara::start(routine()),
                5 => scope.start(routine()),
                6 => {
                    scope.spawn(routine());
                    continue;
                }
                _ => {
                    let mut stream = items(world.clone(), child, depth - 1).into_stream();
                    let read = async {
                        while let Some(item) = stream.next().await {
                            take(item);
                        }
                    };
                    or(read, moment(&mut rng)).await;
                    if rng.bool() {
                        world.shelf.lock().unwrap().push(Box::new(stream));
                    }
                    continue;
                }
            };
            if let Some(result) = poll_once(&mut handle).await {
                take(result);
                continue;
            }
            match rng.u8(..12) {
                0 | 1 => drop(handle),
                2 | 3 => or(async { take(handle.await) }, moment(&mut rng)).await,
                4 | 5 => take(handle.cancel().await),
                6 | 7 => world.shelf.lock().unwrap().push(Box::new(handle)),
                8 => take(scope.drain(ms(1)).await),
                _ => {
                    let task = tokio::spawn(async { take(handle.await) });
                    if rng.bool() {
                        moment(&mut rng).await;
                        task.abort();
                    }
                }
            }
        }
    })
}

/// Lets other tasks run a few times.
fn moment(rng: &mut Rng) -> impl Future<Output = ()> + use<> {
    let turns = rng.u8(..6);
    async move {
        for _ in 0..turns {
            tokio::task::yield_now().await;
        }
    }
}

fn run_program(seed: u64) {
    let world = World {
        scopes: [Scope::new(), Scope::new()],
        shelf: Arc::default(),
        alive: Arc::default(),
    };
    let main = || async {
        for part in 0..3 {
            act(world.clone(), seed * 3 + part, DEPTH).await;
        }
    };
    if seed.is_multiple_of(3) {
        let runtime = if seed.is_multiple_of(2) {
            multi_thread(2)
        } else {
            current_thread()
        };
        runtime.block_on(main());
        drop(runtime);
        for scope in &world.scopes {
            take(block_on(scope.cancel()));
        }
    } else {
        // The end of a run leaves nothing to do, whoever still holds a handle.
        take(shajara::run(work!(|| main().await)));
        check(seed);
    }
    // Cleanup may shelve more, and without a run nothing waits for a launch that has no `Scope`.
    let start = Instant::now();
    while Arc::strong_count(&world.alive) > 1 || !is_settled() {
        let shelved = std::mem::take(&mut *world.shelf.lock().unwrap());
        drop(shelved);
        if start.elapsed() > PATIENCE / 3 {
            check(seed);
            panic!("program {seed} has left work behind");
        }
        std::thread::yield_now();
    }
    world.shelf.lock().unwrap().clear();
    check(seed);
    EVENTS.lock().unwrap().clear();
}

fn is_complete(events: &[Event]) -> bool {
    use Event::*;
    matches!(
        events,
        [Acquired, ReleasedInner, ReleasedOuter]
            | [Acquired, ReleasedInner, Failing, ReleasedOuter, FailureSeen]
    )
}

fn is_settled() -> bool {
    EVENTS
        .lock()
        .unwrap()
        .values()
        .all(|events| is_complete(events))
}

fn check(seed: u64) {
    let all = EVENTS.lock().unwrap().clone();
    for (work, events) in all {
        assert!(
            is_complete(&events),
            "program {seed}, work {work}: {events:?}"
        );
    }
}

#[test]
fn each_resource_is_released_once_in_order_and_each_failure_is_seen_once() {
    alone(|| {
        shajara::set_report_hook(see);
        let show = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            if !panic.to_string().contains("\nwork ") {
                show(panic);
            }
        }));
        let programs = std::env::var("SHAJARA_PROGRAMS").map_or(PROGRAMS, |it| it.parse().unwrap());
        (0..programs).for_each(run_program);
    });
}
