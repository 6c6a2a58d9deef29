//! How the cost of an operation grows when its workload is ten times the size.

use bench::{CONTESTANTS, CountingAlloc, Role, Workload, measure};

#[global_allocator]
static ALLOC: CountingAlloc = CountingAlloc;

const ROUNDS: usize = 5;

fn main() {
    let spawners = CONTESTANTS
        .into_iter()
        .filter(|c| matches!(c.role, Role::Candidate | Role::Spawner));
    let spawners: Vec<_> = spawners.collect();
    let [small, large] = [1, 10].map(|scale| measure(&spawners, &Workload::ALL, ROUNDS, scale));

    println!(
        "| Cost at ten times the size | shajara | Best spawner | Its growth |\n|---|--:|---|--:|"
    );
    for (row, workload) in Workload::ALL.into_iter().enumerate() {
        let growth = |name| {
            large
                .minimum(row, name)
                .zip(small.minimum(row, name))
                .map(|(l, s)| l / s)
        };
        let peers = spawners.iter().filter(|c| c.role == Role::Spawner);
        let scored = peers.filter_map(|c| Some((small.minimum(row, c.name)?, c.name)));
        let (_, best) = scored
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .expect("a peer runs every workload");
        let [ours, theirs] =
            ["shajara", best].map(|name| growth(name).expect("both sizes were run"));
        println!("| {} | {ours:.2} | {best} | {theirs:.2} |", workload.name());
    }
}
