//! Random programs, run against a model of the rules.
//!
//! `program` makes them, and `perform` runs them with the real primitives. At each step it tells
//! `shadow`, which keeps a tree of its own and records whatever the rules forbid. `keep`, `map`
//! and `sources` have smaller programs and checks of their own.
//!
//! Each program runs in every `Spelling`, and the runs must have the same events in the same order.
//!
//! `SHAJARA_PROGRAMS` sets how many programs are tried, and `SHAJARA_PROGRAM_SEED` which. One that
//! breaks a rule is shrunk, and printed with what it broke.

mod actor;
mod entries;
mod flows;
mod keep;
mod map;
mod perform;
mod program;
mod retry;
mod scopes;
mod shadow;
mod sources;
mod wires;

use std::env;
use std::sync::Arc;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use shajara::Runtime;
use shajara::prelude::*;

use self::actor::{Actor, World};
use self::entries::Spelling;
use self::program::{Child, OnError, Step};
use self::shadow::Trace;

#[test]
fn random_programs_keep_the_rules() {
    for_all(400, program::program(), |program, seed| {
        let called = check(program, Spelling::Call, seed, false)?;
        for spelling in [Spelling::Await, Spelling::Async] {
            if let Some(difference) = check(program, spelling, seed, false)?.difference(&called) {
                let broken = format!("under seed {seed:?}, {spelling:?} has {difference}");
                return Err(TestCaseError::fail(broken));
            }
        }
        if let Some(seed) = seed {
            let spelling = [Spelling::Call, Spelling::Await, Spelling::Async][(seed % 3) as usize];
            check(program, spelling, Some(!seed), true)?;
        }
        Ok(())
    });
}

/// Checks each random program twice: in FIFO order, and under a seed. There are `count` by default.
fn for_all<S: Strategy>(
    count: u64,
    programs: S,
    check: impl Fn(&S::Value, Option<u64>) -> Result<(), TestCaseError>,
) {
    let number = |variable, default| {
        env::var(variable).map_or(default, |number| number.parse().expect(variable))
    };
    let mut runner = TestRunner::new(Config {
        cases: number("SHAJARA_PROGRAMS", count).try_into().unwrap(),
        rng_seed: RngSeed::Fixed(number("SHAJARA_PROGRAM_SEED", 0)),
        max_shrink_iters: 20_000,
        failure_persistence: None,
        ..Config::default()
    });
    let verdict = runner.run(&(programs, any::<u64>()), |(program, seed)| {
        check(&program, None)?;
        check(&program, Some(seed))
    });
    verdict.unwrap();
}

fn runtime(seed: Option<u64>) -> Runtime {
    let stall_limit = Duration::from_secs(2);
    let runtime = Runtime::new().virtual_clock().stall_limit(stall_limit);
    seed.into_iter().fold(runtime, Runtime::seed)
}

/// A tree that is being recorded takes other paths through the runtime, so some runs are.
fn check(
    program: &Child,
    spelling: Spelling,
    seed: Option<u64>,
    recorded: bool,
) -> Result<Trace, TestCaseError> {
    let runtime = runtime(seed);
    let world = Arc::new(World::new(spelling));
    let root = root(world.clone(), program);
    let ran = if recorded {
        runtime.record(root).0
    } else {
        runtime.run(root)
    };
    let mut broken = world.verdict();
    broken.extend(ran.err().map(|error| format!("the root failed: {error:?}")));
    if Arc::strong_count(&world) > 1 {
        broken.push("rule 29: a frame, value or error was never freed".into());
    }
    prop_assert!(
        broken.is_empty(),
        "under seed {seed:?}, as {spelling:?}: {broken:#?}"
    );
    Ok(world.shadow().take_trace())
}

#[routine]
fn root(world: Arc<World>, program: &Child) -> Result<()> {
    let actor = call!(Actor::root(world));
    // A timer that was left behind would fire during the sleep.
    let steps = [
        Step::Child(program.clone(), OnError::Handle),
        Step::Sleep(1 << 30),
    ];
    call!(perform::block(&actor, &steps))?;
    actor.shadow().finish(actor.id);
    let left = snapshot!();
    assert!(
        matches!(left.scopes(), [root] if root.processes().len() == 1),
        "{left}"
    );
    Ok(())
}
