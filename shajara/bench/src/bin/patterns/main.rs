//! What programs do all the time, each beside what a tokio user would write:
//! `cargo run --release --bin patterns [--once=shajara|--once=peer] [workload...]`.
//!
//! A figure is the least processor time of seven rounds, in which the two sides take turns. With `--once`,
//! one side runs one round, for a tool that counts instructions.

mod exits;
mod handlers;
mod items;
mod loops;
mod owned;
mod server;
mod tasks;

use std::process::ExitCode;
use std::time::Duration;

use nix::time::{ClockId, clock_gettime};
use shajara::prelude::*;

const ROUNDS: usize = 7;

/// Each side returns the number of operations that it has done.
struct Workload {
    name: &'static str,
    operations: u64,
    sides: [fn() -> u64; 2],
}

macro_rules! workloads {
    ($($file:ident::$name:ident),* $(,)?) => {
        &[$(Workload {
            name: stringify!($name),
            operations: $file::$name::OPS,
            sides: [$file::$name::shajara, $file::$name::peer],
        }),*]
    };
}

const WORKLOADS: &[Workload] = workloads! {
    handlers::handler_ready,
    handlers::handler_timeout,
    handlers::handler_steps,
    handlers::handler_all,
    handlers::handler_nested,
    handlers::handler_fan_out,
    handlers::handler_spawning,
    handlers::handler_recorded,
    handlers::handler_any,
    exits::handler_failing,
    exits::arm_failing,
    exits::second_try,
    exits::substitute,
    exits::cleanup,
    exits::shielded,
    exits::hang_up,
    exits::hang_up_in_arms,
    exits::hang_up_with_cleanup,
    exits::timeouts_expire,
    owned::daemon,
    owned::resource,
    owned::signalled,
    owned::handler_channel,
    owned::handler_flow,
    owned::streamed,
    owned::launched,
    owned::started,
    owned::blocking_call,
    owned::parallel_call,
    loops::race_loop,
    loops::race_waiting,
    loops::timeout_ready,
    loops::timeout_waiting,
    loops::timer_reset,
    items::flow_ready,
    items::flow_waiting,
    items::flow_short,
    loops::flow_pipeline,
    items::map_ready,
    items::map_waiting,
    items::map_waiting_wide,
    items::each_waiting,
    items::each_waiting_wide,
    handlers::each_lookups,
    loops::retried_calls,
    loops::promise,
    loops::context,
    tasks::scope_spawns,
    tasks::local_launches,
    tasks::timers_fire,
};

fn one_thread<T>(future: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    runtime.unwrap().block_on(future)
}

/// Runs `future` as a task, since the runtime polls its drivers whenever that of `block_on` yields.
fn in_task(future: impl Future<Output = u64> + Send + 'static) -> u64 {
    one_thread(async { tokio::spawn(future).await.unwrap() })
}

fn ours<T>(routine: impl Routine<Output = Result<T>>) -> T {
    shajara::run(routine).unwrap()
}

impl Workload {
    /// Returns the nanoseconds of processor time, on all threads, for each operation.
    fn time(&self, side: usize) -> f64 {
        let now = || clock_gettime(ClockId::CLOCK_PROCESS_CPUTIME_ID).unwrap();
        let start = now();
        assert_eq!(self.sides[side](), self.operations, "{}", self.name);
        Duration::from(now() - start).as_nanos() as f64 / self.operations as f64
    }
}

fn main() -> ExitCode {
    let mut names: Vec<_> = std::env::args().skip(1).collect();
    let mut take = |flag: &str| names.extract_if(.., |name| name == flag).count() > 0;
    let once = ["--once=shajara", "--once=peer"]
        .map(&mut take)
        .iter()
        .position(|&it| it);
    let known = Vec::from_iter(WORKLOADS.iter().map(|workload| workload.name));
    if let Some(name) = names.iter().find(|name| !known.contains(&name.as_str())) {
        eprintln!(
            "unknown workload `{name}`; choose from {}",
            known.join(", ")
        );
        return ExitCode::FAILURE;
    }
    let is_wanted = |it: &&Workload| names.is_empty() || names.iter().any(|name| name == it.name);
    if let Some(side) = once {
        for workload in WORKLOADS.iter().filter(is_wanted) {
            workload.time(side);
            println!("{} {}", workload.name, workload.operations);
        }
        return ExitCode::SUCCESS;
    }
    println!("| Workload | Peer | shajara | Ratio |\n|---|--:|--:|--:|");
    for workload in WORKLOADS.iter().filter(is_wanted) {
        let (mut ours, mut peer) = (f64::MAX, f64::MAX);
        for _ in 0..ROUNDS {
            (ours, peer) = (ours.min(workload.time(0)), peer.min(workload.time(1)));
        }
        println!(
            "| `{}` | {peer:.0} | {ours:.0} | {:.2} |",
            workload.name,
            ours / peer
        );
    }
    ExitCode::SUCCESS
}
