//! The lease service under turmoil, with latency, a partition and a crash.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use shajara::prelude::*;
use shajara_tests::{alone, ms};
use turmoil::Sim;

use super::lease::{Bug, Node, Store, serve};
use crate::support::hosts::reports;

/// The node that took each step of the work.
type Steps = Arc<Mutex<Vec<u8>>>;

#[routine]
async fn run_node(node: Node, steps: Steps) -> Result<()> {
    sleep!(2s * node.id.into());
    let step = || steps.lock().unwrap().push(node.id);
    loop {
        node.lead(usize::MAX, &step).await?;
        sleep!(1s);
    }
}

/// Lets node 1 take the lease, applies `fault`, and returns the nodes in the order that they worked.
fn leaders(bug: Bug, fault: fn(&mut Sim<'_>)) -> Vec<u8> {
    let mut builder = turmoil::Builder::new();
    builder
        .rng_seed(1)
        .tick_duration(ms(10))
        .max_message_latency(ms(50));
    let (mut sim, steps) = (builder.build(), Steps::default());
    sim.host(
        "store",
        move || async move { Ok(serve(Store::new(bug)).await?) },
    );
    for id in [1, 2] {
        let steps = steps.clone();
        sim.host(format!("node{id}"), move || {
            let node = run_node(
                Node {
                    id,
                    bug,
                    store: None,
                },
                steps.clone(),
            );
            async { node.await.map_err(|error| error as _) }
        });
    }
    run_until(&mut sim, 8);
    fault(&mut sim);
    run_until(&mut sim, 25);
    let mut leaders = steps.lock().unwrap().clone();
    leaders.dedup();
    leaders
}

fn run_until(sim: &mut Sim<'_>, seconds: u64) {
    while sim.elapsed() < Duration::from_secs(seconds) {
        sim.step().unwrap();
    }
}

#[test]
fn the_bugs_hide_while_the_network_and_the_hosts_are_well() {
    for bug in [Bug::None, Bug::RenewsWithNoDeadline, Bug::NeverExpires] {
        assert_eq!(leaders(bug, |_| ()), [1]);
    }
}

#[test]
fn a_partition_finds_the_node_that_works_on_with_no_lease() {
    let partition = |sim: &mut Sim<'_>| sim.partition("node1", "store");
    assert_eq!(leaders(Bug::None, partition), [1, 2]);
    assert!(leaders(Bug::RenewsWithNoDeadline, partition).starts_with(&[1, 2, 1]));
}

#[test]
fn a_crash_finds_the_lease_that_only_a_defer_would_release() {
    alone(|| {
        let reports = reports();
        assert_eq!(leaders(Bug::None, |sim| sim.crash("node1")), [1, 2]);
        let report = reports.try_recv().unwrap();
        assert!(
            matches!(&report[..], [only] if only.contains("was skipped")),
            "{report:?}"
        );
        assert_eq!(leaders(Bug::NeverExpires, |sim| sim.crash("node1")), [1]);
    });
}

#[test]
fn a_host_that_bounces_can_bind_its_port_again() {
    let leaders = leaders(Bug::None, |sim| {
        sim.crash("node1");
        sim.bounce("store");
    });
    assert_eq!(leaders, [1, 2]);
}
