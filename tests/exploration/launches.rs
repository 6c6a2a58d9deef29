//! Programs whose bug is inside a launched async routine, which is a tree of its own (rule 38).

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use shajara::prelude::*;

use super::Version::{self, Buggy};
use crate::support::hosts::launched;

#[routine]
pub fn race_between_handlers(version: Version) -> Result<()> {
    #[routine]
    async fn count(visits: Arc<AtomicU32>, version: Version) {
        let read = visits.load(Relaxed);
        cede!();
        match version {
            Buggy => visits.store(read + 1, Relaxed),
            _ => _ = visits.fetch_add(1, Relaxed),
        }
    }

    let visits = Arc::new(AtomicU32::new(0));
    all!(
        launched(count(visits.clone(), version)),
        launched(count(visits.clone(), version))
    )?;
    assert_eq!(visits.load(Relaxed), 2);
    Ok(())
}

#[routine]
pub fn leak_in_a_nested_handler(version: Version) -> Result<()> {
    #[routine]
    async fn inner(open_files: Arc<AtomicU32>, version: Version) {
        sleep!(1ms);
        open_files.store(1, Relaxed);
        if version == Buggy {
            timeout!(1s, || ()).unwrap();
        }
        defer!(open_files.store(0, Relaxed));
        sleep!(1ms);
    }

    #[routine]
    async fn outer(open_files: Arc<AtomicU32>, version: Version) {
        launched(inner(open_files, version)).await;
    }

    let open_files = Arc::new(AtomicU32::new(0));
    let _ = interruptible!(launched(outer(open_files.clone(), version)));
    assert_eq!(open_files.load(Relaxed), 0);
    Ok(())
}

#[test]
fn the_report_names_the_suspension_inside_the_launch() {
    let module = module_path!().replace("launches", "leak_in_a_nested_handler");
    let found = shajara_tests::rerun::Rerun::of(&module, &["is_found"]).output();
    assert!(
        found.stderr.contains(": `inner`, entering scope"),
        "{}",
        found.stderr
    );
}
