//! What a recording holds, read back from its Chrome trace.

use std::future::pending;
use std::time::Duration;

use futures_lite::StreamExt;
use futures_lite::future::yield_now;
use serde_json::Value;
use shajara::prelude::*;
use shajara::{Policy, Runtime};
use shajara_tests::{fail, ms};

use super::{Trace, record};

#[routine]
fn endings() {
    let _ = branch!("done", || ());
    let _ = branch!("failed", || fail("no"));
    let _ = timeout!(5ms, "late", || sleep!(1s));
    let _ = branch!("given_up", || cancel!());
}

#[routine]
fn careful() {
    defer!(sleep!(3ms));
    sleep!(1s);
}

#[test]
fn each_scope_and_process_has_its_outcome() {
    let trace = Trace::of(&record(endings()));
    let expected = [
        "endings: done",
        "done: done",
        "failed: failed",
        "late: timed out",
        "given_up: cancelled",
    ];
    assert_eq!(trace.outcomes("scope"), expected);
    assert_eq!(trace.outcomes("process"), expected);
}

// Rules 9 and 11.
#[test]
fn a_process_has_its_waits_its_cancellation_and_its_cleanup() {
    let trace = Trace::of(&record(work!(|| drop(timeout!(5ms, careful())))));
    assert_eq!(
        trace.story("careful"),
        [
            "0 running",
            "0 sleep!(1s)",
            "5 cancelled by the timeout",
            "5 running",
            "5 cleanup: defer!(sleep!(3ms))",
            "5 cleanup: sleep!(3ms)",
            "8 cleanup: running",
            "8 running",
        ]
    );
}

#[test]
fn cleanup_that_never_waits_is_recorded_with_its_line() {
    const LINE: u32 = line!() + 4;
    #[routine]
    fn brief() {
        {
            defer!(());
        }
        sleep!(1ms);
    }

    let trace = Trace::of(&record(brief()));
    let expected = [
        "0 running",
        "0 cleanup: defer!(())",
        "0 running",
        "0 sleep!(1ms)",
        "1 running",
    ];
    assert_eq!(trace.story("brief"), expected);
    let cleanup = trace.category("cleanup").next().unwrap();
    assert_eq!(cleanup["args"]["source"], format!("{}:{LINE}", file!()));
}

// On the real clock these scopes stay thin, unless `promotes`.
#[test]
fn a_thin_scope_has_the_spans_and_the_calls_that_it_would_have_in_a_tree() {
    #[routine]
    fn outer(promotes: bool) -> Result<()> {
        defer!(());
        Ok(branch!(inner(promotes))?)
    }

    #[routine]
    fn inner(promotes: bool) {
        yield_now().await;
        let _ = promotes.then(|| here!());
        yield_now().await;
    }

    let outline = |runtime: Runtime, promotes| {
        let root = work!("root", || outer(promotes).await);
        let trace = Trace::of(&runtime.record(root).1);
        let spans = trace.category("work").chain(trace.category("cleanup"));
        let line = |it: &Value| format!("{} {} {}", it["tid"], it["name"], it["args"]["calls"]);
        let mut lines = Vec::from_iter(spans.map(line));
        lines.dedup();
        lines
    };
    let in_tree = outline(Runtime::new().virtual_clock(), false);
    assert!(in_tree.concat().contains("outer at "), "{in_tree:#?}");
    assert_eq!(outline(Runtime::new(), false), in_tree);
    assert_eq!(outline(Runtime::new(), true), in_tree);
}

#[test]
fn the_wake_up_of_another_thin_scope_does_not_split_a_sleep() {
    let patient = work!("patient", || sleep!(60min));
    let race = work!(|| race!(patient, || sleep!(2ms)));
    let story = Trace::of(&Runtime::new().record(race).1).story("patient");
    let events = story.iter().map(|line| line.split_once(' ').unwrap().1);
    let lost = "cancelled because another arm won";
    assert_eq!(
        Vec::from_iter(events),
        ["running", "sleep!(60min)", lost, "running"]
    );
}

#[test]
fn a_caller_does_not_wait_again_for_a_thin_scope_that_has_failed_at_once() {
    let root = work!("root", || _ = branch!(|| fail("no")));
    let story = Trace::of(&Runtime::new().record(root).1).story("root");
    let events = story.iter().map(|line| line.split_once(' ').unwrap().1);
    assert_eq!(
        Vec::from_iter(events),
        ["running", "waiting for a child scope", "running"]
    );
}

#[test]
fn each_cancellation_has_its_cause() {
    #[routine]
    fn causes() {
        daemon!(careful());
        spawn!(careful()).cancel();
        let _ = race!(careful(), || sleep!(1ms));
        let _ = branch!(|| {
            spawn!(careful());
            fail("no")
        });
        let _ = branch!(|| {
            spawn!(careful());
            cancel!();
        });
        let _ = timeout!(1ms, || branch!(careful()));
    }

    let trace = Trace::of(&record(causes()));
    let causes_of = |process: &serde_json::Value| {
        let events = trace.category("cancellation");
        let own = events.filter(|event| event["tid"] == process["tid"]);
        Vec::from_iter(own.map(|event| event["name"].as_str().unwrap())).join(", ")
    };
    let victims = trace
        .category("process")
        .filter(|event| event["name"] == "careful");
    assert_eq!(
        Vec::from_iter(victims.map(causes_of)),
        [
            "released by its scope",
            "cancelled through its handle",
            "cancelled because another arm won",
            "cancelled by a failure",
            "cancelled by cancel!()",
            "cancelled by the timeout",
        ]
    );
}

// Rule 14.
#[test]
fn a_forced_drop_is_recorded_after_the_cancellation() {
    #[routine]
    fn stuck() {
        defer!(pending::<()>().await);
        cancel!();
    }

    let runtime = Runtime::new()
        .virtual_clock()
        .policy(Policy::new().grace(ms(7)));
    let story = Trace::of(&runtime.record(stuck()).1).story("stuck");
    let forced = "7 dropped by force after the grace period";
    assert_eq!(
        story[story.len() - 3..],
        ["0 cleanup: pending::<()>()", forced, "7 cleanup: running"]
    );
}

#[test]
fn a_failure_keeps_its_message_as_text() {
    const MESSAGE: &str = "\"</script>\\\n\0 شجرة";
    #[routine]
    fn failures() {
        let _ = branch!(|| fail(MESSAGE));
        let _ = branch!(|| assert_eq!(MESSAGE, "", "no"));
    }

    let recording = record(failures());
    let trace = Trace::of(&recording);
    let failures: Vec<_> = trace.category("failure").collect();
    assert_eq!(
        Vec::from_iter(failures.iter().map(|event| &event["name"])),
        ["failure", "panic"]
    );
    assert_eq!(failures[0]["args"]["message"], MESSAGE);
    assert_eq!(recording.html().matches("</script>").count(), 2);
}

#[test]
fn each_span_lies_within_its_process_and_follows_the_one_before() {
    let trace = Trace::of(&Runtime::new().record(endings()).1);
    let nanos = |micros: &serde_json::Value| (micros.as_f64().unwrap() * 1000.0).round() as u64;
    let end = |slice: &serde_json::Value| nanos(&slice["ts"]) + nanos(&slice["dur"]);
    for process in trace.category("process") {
        let spans: Vec<_> = trace
            .category("work")
            .filter(|span| span["tid"] == process["tid"])
            .collect();
        assert!(nanos(&process["ts"]) <= nanos(&spans[0]["ts"]));
        assert!(
            spans
                .windows(2)
                .all(|pair| end(pair[0]) == nanos(&pair[1]["ts"]))
        );
        assert_eq!(end(spans[spans.len() - 1]), end(process));
    }
    let phases = |phase| {
        trace
            .category("scope")
            .filter(|event| event["ph"] == phase)
            .count()
    };
    assert_eq!((phases("b"), phases("e")), (5, 5));
}

#[test]
fn a_parallel_tree_shares_the_clock_and_the_recording() {
    #[routine]
    fn spread() {
        sleep!(2ms);
        let _ = timeout!(5ms, "limit", || parallel!(careful()));
        let _ = blocking!("read", || fail("no disk"));
    }

    let trace = Trace::of(&record(spread()));
    let expected = [
        "spread: done",
        "limit: timed out",
        "careful: cancelled",
        "read: failed",
    ];
    assert_eq!(trace.outcomes("scope"), expected);
    let story = trace.story("careful");
    assert_eq!(
        story[..3],
        ["2 running", "2 sleep!(1s)", "7 cancelled from above"]
    );
    assert_eq!(story.last().unwrap(), "10 running");
    let pids = Vec::from_iter(trace.category("process").map(|event| &event["pid"]));
    assert_eq!(pids, [1, 1, 2, 1]);
    assert_eq!(trace.story("read").last().unwrap(), "10 failure");
}

// Rule 6.
#[test]
fn a_time_too_large_to_count_does_not_break_the_exports() {
    let ages = Duration::from_secs(1000 * 365 * 24 * 3600);
    let recording = record(work!(|| drop(branch!("ages", || sleep!(ages)))));
    assert_eq!(Trace::of(&recording).outcomes("scope")[1], "ages: done");
}

#[test]
fn each_item_has_its_index_on_any_thread() {
    #[routine]
    fn items() -> Result<()> {
        each!(0..2, |_| ())?;
        serve!(0..2, |_| ())?;
        consume!(map!(0..2, limit = 1, |_| ()), |mut items| {
            while items.next().await.is_some() {}
        })?;
        each!(0..2, limit = 1, parallel, |_| ())?;
        parallel!(|| ())?;
        Ok(())
    }

    let trace = Trace::of(&record(items()));
    let indices = (trace.category("scope")).filter_map(|event| event["args"]["item"].as_u64());
    assert_eq!(Vec::from_iter(indices), [0, 1].repeat(4));
}

// Rules 17 and 41.
#[test]
fn each_failure_says_what_became_of_it() {
    #[routine]
    fn fates() -> Result<()> {
        let _ = branch!(|| fail("handled"));
        serve!([()], |()| fail("served"))?;
        branch!(|| fail("fatal"))?;
        Ok(())
    }

    let trace = Trace::of(&record(fates()));
    let fate = |event: &serde_json::Value| {
        format!("{} {}", event["args"]["message"], event["args"]["fate"])
    };
    assert_eq!(
        Vec::from_iter(trace.category("failure").map(fate)),
        [
            r#""fatal" "passed up""#,
            r#""handled" "handled""#,
            r#""served" "final""#,
            r#""fatal" "final""#
        ]
    );
}
