//! Whole services beside the same programs without shajara:
//! `cargo run --release --features services --bin services [--quick] [workload...]`.
//!
//! In each round a workload runs once with its peer and once with shajara, and they take turns to
//! go first. A ratio is taken within a round, so that a slow spell of the machine touches both
//! sides.

mod echo;
mod fan_out;
mod http;
mod load;

use std::process::ExitCode;
use std::time::Duration;

const ROUNDS: usize = 31;

#[derive(Clone, Copy)]
enum Side {
    Peer,
    Shajara,
}

/// The cost of one run.
struct Sample {
    /// What the throughput is counted in: thousands of requests a second, or times one thread's
    /// speed.
    rate: f64,
    /// Processor time per operation, apart from the load's.
    processor: Duration,
}

struct Workload {
    name: &'static str,
    peer: &'static str,
    unit: &'static str,
    /// Operations in a run.
    size: u32,
    run: fn(Side, u32) -> Sample,
}

const WORKLOADS: [Workload; 5] = [
    Workload {
        name: "echo",
        peer: "tokio",
        unit: "k/s",
        size: 32_000,
        run: echo::run,
    },
    Workload {
        name: "axum",
        peer: "tokio",
        unit: "k/s",
        size: 16_000,
        run: http::one_lookup,
    },
    Workload {
        name: "axum_all",
        peer: "tokio",
        unit: "k/s",
        size: 16_000,
        run: http::two_lookups,
    },
    Workload {
        name: "fan_out",
        peer: "rayon",
        unit: "×",
        size: 160,
        run: fan_out::coarse,
    },
    Workload {
        name: "fan_out_fine",
        peer: "rayon",
        unit: "×",
        size: 1600,
        run: fan_out::fine,
    },
];

fn main() -> ExitCode {
    let mut names: Vec<_> = std::env::args().skip(1).collect();
    // One short round is enough for a tool that counts instructions or system calls.
    let quick = names.extract_if(.., |name| name == "--quick").count() > 0;
    let known = WORKLOADS.map(|workload| workload.name);
    if let Some(name) = names.iter().find(|name| !known.contains(&name.as_str())) {
        eprintln!(
            "unknown workload `{name}`; choose from {}",
            known.join(", ")
        );
        return ExitCode::FAILURE;
    }
    println!(
        "| Workload | Peer | Peer's rate | shajara's rate | Ratio | Middle half | Processor time |"
    );
    println!("|---|---|--:|--:|--:|--:|--:|");
    for workload in WORKLOADS {
        if names.is_empty() || names.iter().any(|name| name == workload.name) {
            let round = |number, size| round(&workload, number, size);
            let short = round(0, workload.size / 10);
            let rounds = match quick {
                true => vec![short],
                false => (0..ROUNDS)
                    .map(|number| round(number, workload.size))
                    .collect(),
            };
            print_row(&workload, &rounds);
        }
    }
    ExitCode::SUCCESS
}

/// Gives the peer's sample and shajara's.
fn round(workload: &Workload, number: usize, size: u32) -> [Sample; 2] {
    let mut sides = [Side::Peer, Side::Shajara];
    sides.rotate_left(number % 2);
    let mut samples = sides.map(|side| (workload.run)(side, size));
    samples.rotate_left(number % 2);
    samples
}

fn print_row(
    Workload {
        name, peer, unit, ..
    }: &Workload,
    rounds: &[[Sample; 2]],
) {
    let quartiles = |figure: fn(&[Sample; 2]) -> f64| {
        let mut figures: Vec<_> = rounds.iter().map(figure).collect();
        figures.sort_by(f64::total_cmp);
        [1, 2, 3].map(|quarter| figures[figures.len() * quarter / 4])
    };
    let [_, theirs, _] = quartiles(|[peer, _]| peer.rate);
    let [_, ours, _] = quartiles(|[_, shajara]| shajara.rate);
    let [low, ratio, high] = quartiles(|[peer, shajara]| shajara.rate / peer.rate);
    let [_, processor, _] =
        quartiles(|[peer, shajara]| shajara.processor.div_duration_f64(peer.processor));
    println!(
        "| `{name}` | {peer} | {theirs:.2} {unit} | {ours:.2} {unit} | **{ratio:.2}** \
         | {low:.2} to {high:.2} | {processor:.2} |"
    );
}
