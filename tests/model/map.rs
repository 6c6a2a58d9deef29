//! Random uses of `map!`: the order of its values, and how many items it holds (rule 33).

use std::cell::RefCell;

use futures_lite::StreamExt;
use proptest::collection::vec;
use proptest::prelude::*;
use shajara::prelude::*;
use shajara_tests::Reports;

use super::perform::pause;

#[derive(Clone, Debug)]
struct Program {
    /// How long the source takes to make each item, how long its work takes, and whether that fails.
    items: Vec<(u64, u64, bool)>,
    limit: usize,
    ordered: bool,
    /// How long the reader waits before each of its reads.
    reads: Vec<u64>,
}

#[derive(Default)]
struct Log {
    asks: usize,
    started: usize,
    cleaned: usize,
    finished: Vec<usize>,
    failed: usize,
    /// How many of those had no wait. Only they can fail although they started cancelled (rule 9).
    failed_at_once: usize,
    read: Vec<usize>,
    saw_end: bool,
}

#[test]
fn random_maps_keep_their_order_and_limit() {
    let items = vec((0..2_u64, 0..5_u64, prop::bool::weighted(0.05)), 0..8);
    let programs = (items, 1..5_usize, any::<bool>(), vec(0..4_u64, 0..12));
    let programs = programs.prop_map(|(items, limit, ordered, reads)| Program {
        items,
        limit,
        ordered,
        reads,
    });
    super::for_all(1000, programs, |program, seed| {
        Ok(super::runtime(seed).run(check(program))?)
    });
}

#[routine]
fn check(program: &Program) -> Result<()> {
    let reports = Reports::about("mapped item");
    let (log, limit) = (&RefCell::new(Log::default()), program.limit);
    let source = flow!(move || {
        for (number, &(time, ..)) in program.items.iter().enumerate() {
            call!(pause(time));
            emit!(number);
        }
    });
    let values = if program.ordered {
        map!(source, limit = limit, |n| call!(item(program, log, n))).boxed_local()
    } else {
        map!(source, unordered, limit = limit, |n| call!(item(
            program, log, n
        )))
        .boxed_local()
    };
    let result = consume!(values, |mut values| {
        for &time in &program.reads {
            call!(pause(time));
            log.borrow_mut().asks += 1;
            let next = values.next().await;
            log.borrow_mut().read.extend(next);
            log.borrow_mut().saw_end |= next.is_none();
        }
    });

    let log = log.borrow();
    let failures = result.map_or_else(|error| error.failures().len(), |()| 0);
    let reported = reports.take().len();
    assert_eq!(
        failures + reported,
        log.failed,
        "a failure was lost or invented"
    );
    assert!(reported <= log.failed_at_once, "a failure went to the hook");
    assert_eq!(log.cleaned, log.started, "an item outlived its reader");
    let due = match program.ordered {
        true => Vec::from_iter(0..log.started),
        false => log.finished.clone(),
    };
    assert!(due.starts_with(&log.read), "the values were out of order");
    let is_whole = log.read.len() == program.items.len();
    assert!(is_whole || !log.saw_end, "the values ended early");
    assert!(
        failures > 0 || is_whole || log.read.len() == program.reads.len(),
        "the reader was cut short"
    );
    Ok(())
}

#[routine]
fn item(program: &Program, log: &RefCell<Log>, number: usize) -> Result<usize> {
    let (_, time, fails) = program.items[number];
    {
        let mut log = log.borrow_mut();
        assert_eq!(log.started, number, "an item was skipped or repeated");
        assert!(log.asks > 0, "an item started before the first ask");
        log.started += 1;
        let held = log.started - (log.asks - 1);
        assert!(held <= program.limit, "`map!` went over its limit");
    }
    defer!(log.borrow_mut().cleaned += 1);
    call!(pause(time));
    if fails {
        log.borrow_mut().failed += 1;
        log.borrow_mut().failed_at_once += usize::from(time == 0);
        return Err("a `mapped item` failed".into());
    }
    log.borrow_mut().finished.push(number);
    Ok(number)
}
