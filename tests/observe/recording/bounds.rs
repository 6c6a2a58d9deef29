//! A recording's memory is bounded, and it says what it dropped.

use shajara::prelude::*;
use shajara_tests::fail;

use super::record;

/// Long names fill the room quickly.
fn long_name(index: usize) -> String {
    format!("{index:04000}")
}

#[test]
fn a_hundred_thousand_items_fit_whole() {
    #[routine]
    fn batch() -> Result<()> {
        each!(0..100_000, |_| {
            defer!(sleep!(1ms));
            sleep!(1ms);
        })?;
        Ok(())
    }

    let recording = record(batch());
    assert!(recording.dropped().is_empty(), "{recording:?}");
    assert_eq!(recording.tree().to_string().lines().count(), 100_002);
}

#[test]
fn a_long_run_keeps_its_newest_part() {
    const REQUESTS: usize = 30_000;
    #[routine]
    fn server() {
        for index in 0..REQUESTS {
            let _ = branch!(long_name(index), || fail("no"));
        }
    }

    let recording = record(server());
    let dropped = recording.dropped();
    assert!((1000..10_000).contains(&dropped.scopes), "{dropped}");
    assert_eq!(dropped.failures, dropped.scopes);
    assert!(recording.html().contains(&dropped.to_string()));
}

#[test]
fn what_is_open_is_kept_and_the_rest_is_counted() {
    const CLIENTS: usize = 40_000;
    #[routine]
    fn server() {
        for index in 0..CLIENTS {
            spawn!(long_name(index), || drop(branch!(|| sleep!(1s))));
        }
    }

    let recording = record(server());
    let (tree, dropped) = (recording.tree().to_string(), recording.dropped());
    assert!(dropped.processes > CLIENTS as u64 / 2, "{dropped}");
    let lines: Vec<_> = tree.lines().collect();
    assert_eq!(lines[0], "server scope");
    assert_eq!(lines[lines.len() - 1], format!("({dropped})"));
    assert_eq!(lines.len() - 2 + dropped.scopes as usize, CLIENTS);
}

#[test]
fn a_busy_process_keeps_its_newest_spans() {
    #[routine]
    fn busy() {
        sleep!(1ms);
        for _ in 0..300_000 {
            cede!();
        }
        sleep!(2ms);
    }

    let recording = record(busy());
    assert!((1..300_000).contains(&recording.dropped().spans));
    let page = recording.html();
    assert!(page.contains("sleep!(2ms)") && !page.contains("sleep!(1ms)"));
}

#[test]
fn a_huge_name_is_cut_between_characters() {
    let recording = record(work!(|| drop(branch!("木".repeat(1 << 20), || ()))));
    let expected = format!("└─ {}… scope", "木".repeat(4096 / 3));
    assert_eq!(
        recording.tree().to_string().lines().nth(1),
        Some(&*expected)
    );
}
