//! How a recording follows a failure: once, from its origin, with its own time and its fate.

use std::future::pending;
use std::sync::mpsc;

use serde_json::Value;
use shajara::prelude::*;
use shajara::{Runtime, launch};
use shajara_tests::{Fault, Reports, fail};

use super::{Trace, record};

impl Trace {
    /// The failures that the page lists, in order of time.
    fn failures(&self) -> Vec<&Value> {
        let failures = self.category("failure");
        let mut listed = Vec::from_iter(failures.filter(|it| it["args"]["fate"] != "passed up"));
        listed.sort_by(|a, b| millis(a).total_cmp(&millis(b)));
        listed
    }

    /// "millisecond message: fate" of each.
    fn fates(&self) -> Vec<String> {
        let line = |failure: &Value| {
            let text = |key| failure["args"][key].as_str().unwrap();
            format!(
                "{:.0} {}: {}",
                millis(failure),
                text("message"),
                text("fate")
            )
        };
        self.failures().into_iter().map(line).collect()
    }
}

fn millis(event: &Value) -> f64 {
    event["ts"].as_f64().unwrap() / 1000.0
}

const ORIGIN: u32 = line!() + 4;
#[routine]
async fn query() -> Result<(), Fault> {
    sleep!(5ms);
    fail("no row")?;
    Ok(())
}

/// Plain async code, which launches the routine that it awaits.
async fn through(routine: impl Future<Output = Result<(), Fault>>) -> Result<(), Fault> {
    routine.await
}

#[routine]
async fn repository() -> Result<(), Fault> {
    through(query()).await?;
    Ok(())
}

#[routine]
async fn service() -> Result<(), Fault> {
    through(repository()).await?;
    Ok(())
}

#[test]
fn an_err_that_passes_through_three_launches_is_one_failure() {
    let trace = Trace::of(&record(work!(|| through(service()).await)));
    assert_eq!(trace.fates(), ["5 no row: final"]);
    let source = &trace.failures()[0]["args"]["source"];
    assert_eq!(*source, format!("{}:{ORIGIN}", file!()));
}

#[test]
fn an_err_that_is_handled_after_three_launches_says_so() {
    let trace = Trace::of(&record(work!(|| _ = through(service()).await)));
    assert_eq!(trace.fates(), ["5 no row: handled"]);
}

#[test]
fn a_scope_error_that_passes_through_three_launches_is_one_failure() {
    #[routine(Send)]
    fn level(depth: u32) -> Result<()> {
        match depth {
            0 => fail("no row")?,
            _ => launch(level(depth - 1)).await?,
        }
        Ok(())
    }

    assert_eq!(Trace::of(&record(level(3))).fates(), ["0 no row: final"]);
    let handled = record(work!(|| _ = launch(level(3)).await));
    assert_eq!(Trace::of(&handled).fates(), ["0 no row: handled"]);
}

#[test]
fn an_err_that_is_given_context_on_its_way_is_one_failure() {
    #[routine]
    async fn explained() -> anyhow::Result<()> {
        anyhow::Context::context(through(query()).await, "loading")?;
        Ok(())
    }

    let recording = record(work!(|| async { explained().await }.await));
    assert_eq!(Trace::of(&recording).fates(), ["5 no row: final"]);
    assert!(recording.html().contains("loading"));
}

#[test]
fn an_err_that_passes_through_awaited_async_routines_is_one_failure() {
    #[routine]
    async fn outer() -> Result<(), Fault> {
        query().await?;
        Ok(())
    }

    let trace = Trace::of(&record(work!(|| outer().await)));
    assert_eq!(trace.fates(), ["5 no row: final"]);
}

#[test]
fn a_new_err_after_a_handled_launch_is_a_failure_of_its_own() {
    #[routine]
    fn again() -> Result<(), Fault> {
        let _ = through(query()).await;
        fail("no cache")?;
        let _ = through(query()).await;
        Ok(())
    }
    #[routine]
    fn twice() -> Result<(), Fault> {
        let _ = through(query()).await;
        through(query()).await
    }

    let fates = Trace::of(&record(again())).fates();
    assert_eq!(fates, ["5 no row: handled", "5 no cache: final"]);
    let fates = Trace::of(&record(twice())).fates();
    assert_eq!(fates, ["5 no row: handled", "10 no row: final"]);
}

#[test]
fn a_later_err_does_not_have_the_time_of_a_handled_one() {
    #[routine]
    fn guarded(why: &'static str) -> Result<(), Fault> {
        defer!(sleep!(1ms));
        fail(why)
    }
    #[routine]
    fn both() -> Result<(), Fault> {
        let _ = guarded("first").await;
        sleep!(100ms);
        fail("second")
    }
    #[routine]
    fn both_guarded() -> Result<(), Fault> {
        let _ = guarded("first").await;
        sleep!(100ms);
        guarded("second").await
    }

    assert_eq!(Trace::of(&record(both())).fates(), ["101 second: final"]);
    let fates = Trace::of(&record(both_guarded())).fates();
    assert_eq!(fates, ["101 second: final"]);
}

// Rule 15.
#[test]
fn an_arm_that_is_cancelled_in_the_cleanup_of_its_failure_has_failed() {
    #[routine]
    fn arm() -> Result<(), Fault> {
        defer!(sleep!(20ms));
        sleep!(1ms);
        fail("no")
    }
    #[routine]
    fn winner() -> Result<(), Fault> {
        sleep!(5ms);
        Ok(())
    }
    #[routine]
    fn arms() {
        let _ = timeout!(5ms, "limit", || all!(arm(), winner()));
        let _ = timeout!(5ms, "limit", || any!([()], |()| arm()));
        let _ = race!(arm(), winner());
        let _ = race!(|| all!(arm(), winner()).map(drop), || {
            sleep!(5ms);
            Ok::<_, ScopeError>(())
        });
    }

    let trace = Trace::of(&record(arms()));
    let scopes = trace.outcomes("scope");
    let arms = Vec::from_iter(scopes.iter().filter(|it| it.starts_with("arm:")));
    assert!(
        arms.len() >= 3 && arms.iter().all(|it| *it == "arm: failed"),
        "{scopes:?}"
    );
    assert_eq!(trace.failures().len(), 4);
}

#[test]
fn a_failure_of_cleanup_says_so() {
    #[routine]
    fn rollback() -> Result<(), Fault> {
        defer!({
            sleep!(2ms);
            fail("no rollback")?;
        });
        fail("declined")
    }
    #[routine]
    fn canceled() -> Result<(), Fault> {
        defer!(fail("no goodbye")?);
        pending().await
    }

    let run = work!(|| drop((
        branch!(rollback()),
        timeout!(1ms, canceled()).map_err(|it| it.to_string())
    )));
    let trace = Trace::of(&record(run));
    let describe = |it: &&Value| format!("{} {}", it["args"]["message"], it["args"]["defer"]);
    assert_eq!(
        Vec::from_iter(trace.failures().iter().map(describe)),
        [
            r#""declined" false"#,
            r#""no rollback" true"#,
            r#""no goodbye" true"#
        ]
    );
}

#[test]
fn abandoned_work_that_fails_later_is_recorded_as_reported() {
    #[routine]
    fn impatient() {
        let reports = Reports::about("late_lookup");
        let ((started, has_started), (release, released)) = (channel!(1), mpsc::channel::<()>());
        let lookup = move || {
            started.try_send(()).unwrap();
            let _ = released.recv();
            fail("no such host")
        };
        let _ = race!(|| blocking!(abandon, "late_lookup", lookup).is_ok(), || {
            has_started.recv().await.is_ok()
        });
        drop(release);
        while reports.take().is_empty() {
            sleep!(1ms);
        }
    }

    let trace = Trace::of(&Runtime::new().record(impatient()).1);
    let fates = trace.fates();
    assert!(
        fates.len() == 1 && fates[0].ends_with(" no such host: reported"),
        "{fates:?}"
    );
}

// Rule 17.
#[test]
fn a_cleanup_that_fails_behind_a_handled_err_is_recorded_as_reported() {
    #[routine]
    fn inner() -> Result<(), Fault> {
        defer!(fail("no rollback")?);
        fail("declined")
    }

    let reports = Reports::about("forgiving");
    let trace = Trace::of(&record(work!("forgiving", || _ = inner().await)));
    assert_eq!(reports.take(), ["no rollback"]);
    assert_eq!(trace.fates(), ["0 no rollback: reported"]);
}

#[test]
fn a_wait_has_the_calls_that_it_is_inside() {
    const LINE: u32 = line!() + 7;
    #[routine]
    fn read_row() {
        sleep!(1ms);
    }
    #[routine]
    fn load_user() {
        read_row().await;
    }
    #[routine]
    fn page() {
        load_user().await;
        sleep!(2ms);
    }

    let trace = Trace::of(&record(page()));
    let calls = |wait| &trace.0.iter().find(|it| it["name"] == wait).unwrap()["args"]["calls"];
    let expected = [
        format!("read_row at {}:{LINE}", file!()),
        format!("load_user at {}:{}", file!(), LINE + 4),
    ];
    assert_eq!(*calls("sleep!(1ms)"), serde_json::json!(expected));
    assert!(calls("sleep!(2ms)").is_null());
}

#[test]
fn a_snapshot_has_the_error_that_began_a_cleanup() {
    #[routine]
    fn job() -> Result<(), Fault> {
        defer!(sleep!(5ms));
        fail("out of paper")
    }
    #[routine]
    fn watch() {
        spawn!("beside", || {
            let _ = branch!(job());
            let _ = branch!("shared", || {
                spawn!("slow", || {
                    defer!(sleep!(5ms));
                    sleep!(1s);
                });
                cede!();
                fail("out of ink")
            });
        });
        sleep!(1ms);
        let snapshot = snapshot!();
        assert_eq!(
            snapshot.scopes()[1].processes()[0].failure(),
            Some("out of paper")
        );
        assert_eq!(
            snapshot
                .to_string()
                .matches(", after the error: out of paper")
                .count(),
            1
        );
        sleep!(5ms);
        assert_eq!(snapshot!().scopes()[1].failure(), Some("out of ink"));
    }

    Runtime::new().virtual_clock().run(watch()).unwrap();
}
