//! Snapshots: from inside a tree, from its owner, and when it stalls.

mod calls;
mod live;
mod stalls;

use shajara::Snapshot;

/// The drawing, without the places.
fn shape(snapshot: &Snapshot) -> String {
    let drawing = snapshot.to_string();
    let lines = drawing
        .lines()
        .map(|line| line.split(" at tests/").next().unwrap());
    Vec::from_iter(lines).join("\n")
}
