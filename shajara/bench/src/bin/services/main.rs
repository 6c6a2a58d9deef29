//! Whole services beside the same programs without shajara:
//! `cargo run --release --features services --bin services [--quick] [workload...]`.
//!
//! In each round a workload runs once with its peer and once with shajara, and they take turns to
//! go first. A ratio is taken within a round, so that a slow spell of the machine touches both
//! sides.

mod echo;
mod fan_out;
mod foreign;
mod http;
mod load;
mod neighbour;
mod store;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use nix::time::{ClockId, clock_gettime};

const ROUNDS: usize = 31;

#[derive(Clone, Copy)]
enum Side {
    Peer,
    Shajara,
}

impl Side {
    fn pick<T>(self, peer: T, shajara: T) -> T {
        match self {
            Self::Peer => peer,
            Self::Shajara => shajara,
        }
    }
}

/// The cost of a thousand operations in a run. A `Duration` is too coarse for that of one.
struct Sample {
    time: Duration,
    /// Processor time, apart from the load's.
    processor: Duration,
}

impl Sample {
    /// Measures `run`, which does that many operations.
    fn of(operations: u32, run: impl FnOnce()) -> Self {
        let processor_time = || clock_gettime(ClockId::CLOCK_PROCESS_CPUTIME_ID).unwrap();
        let (start, processor) = (Instant::now(), processor_time());
        run();
        Self {
            time: start.elapsed() * 1000 / operations,
            processor: Duration::from(processor_time() - processor) * 1000 / operations,
        }
    }
}

/// A name, the number of operations in a run, and the function that does one.
type Workload = (&'static str, u32, fn(Side, u32) -> Sample);

const WORKLOADS: [Workload; 11] = [
    ("echo", 32_000, echo::run),
    ("axum", 16_000, http::one_lookup),
    ("axum_all", 16_000, http::two_lookups),
    ("axum_layer", 16_000, http::under_a_layer),
    ("axum_recorded", 16_000, http::recorded),
    ("store", 32_000, store::run),
    ("token_ring", 500_000, foreign::token_ring),
    ("producers", 200_000, foreign::producers),
    ("fan_out", 160, fan_out::coarse),
    ("fan_out_fine", 20_000, fan_out::fine),
    ("neighbour", 100, neighbour::run),
];

fn main() -> ExitCode {
    let mut names: Vec<_> = std::env::args().skip(1).collect();
    // One short round is enough for a tool that counts instructions or system calls.
    let quick = names.extract_if(.., |name| name == "--quick").count() > 0;
    let known = WORKLOADS.map(|(name, ..)| name);
    if let Some(name) = names.iter().find(|name| !known.contains(&name.as_str())) {
        eprintln!(
            "unknown workload `{name}`; choose from {}",
            known.join(", ")
        );
        return ExitCode::FAILURE;
    }
    println!("| Workload | Peer | shajara | Time | Middle half | Rate | Processor time |");
    println!("|---|--:|--:|--:|--:|--:|--:|");
    for (name, size, run) in WORKLOADS {
        if names.is_empty() || names.iter().any(|wanted| wanted == name) {
            let short = round(run, 0, size / 10);
            let rounds = match quick {
                true => vec![short],
                false => (0..ROUNDS).map(|number| round(run, number, size)).collect(),
            };
            print_row(name, &rounds);
        }
    }
    ExitCode::SUCCESS
}

/// Gives the peer's sample and shajara's.
fn round(run: fn(Side, u32) -> Sample, number: usize, size: u32) -> [Sample; 2] {
    let mut sides = [Side::Peer, Side::Shajara];
    sides.rotate_left(number % 2);
    let mut samples = sides.map(|side| run(side, size));
    samples.rotate_left(number % 2);
    samples
}

fn print_row(name: &str, rounds: &[[Sample; 2]]) {
    let quartiles = |figure: fn(&[Sample; 2]) -> f64| {
        let mut figures: Vec<_> = rounds.iter().map(figure).collect();
        figures.sort_by(f64::total_cmp);
        [1, 2, 3].map(|quarter| figures[figures.len() * quarter / 4])
    };
    let each = |thousand: f64| Duration::from_secs_f64(thousand / 1000.0);
    let [_, theirs, _] = quartiles(|[peer, _]| peer.time.as_secs_f64()).map(each);
    let [_, ours, _] = quartiles(|[_, shajara]| shajara.time.as_secs_f64()).map(each);
    let [low, time, high] = quartiles(|[peer, shajara]| shajara.time.div_duration_f64(peer.time));
    let [_, processor, _] =
        quartiles(|[peer, shajara]| shajara.processor.div_duration_f64(peer.processor));
    let rate = time.recip();
    println!(
        "| `{name}` | {theirs:.1?} | {ours:.1?} | **{time:.2}** | {low:.2} to {high:.2} | {rate:.2} \
         | {processor:.2} |"
    );
}
