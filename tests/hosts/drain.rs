//! `Scope::spawn`, and `Scope::drain` (rule 40).

use futures_lite::future::block_on;
use shajara::Scope;
use shajara::prelude::*;
use shajara_tests::{Log, Reports, Timeline, botch, fail, linger, messages, ms};

use crate::support::hosts::*;

#[routine]
fn job(log: Timeline, millis: u64) {
    defer!(|exit| {
        sleep!(10ms);
        log.push(now!(), format!("{exit:?}"));
    });
    sleep!(ms(millis));
}

#[shajara::test]
fn a_drain_waits_until_its_deadline_and_then_cancels_the_rest() -> Result<()> {
    let (jobs, log) = (Scope::new(), Timeline::new(now!()));
    [100, 5000]
        .into_iter()
        .for_each(|millis| jobs.spawn(job(log.clone(), millis)));
    let drained = jobs.drain(ms(1000));
    assert!(
        jobs.launch(job(log.clone(), 0))
            .await
            .unwrap_err()
            .is_canceled()
    );
    assert_eq!((jobs.len(), jobs.is_empty()), (2, false));
    drained.await?;
    assert_eq!(log.take(), ["110ms Done", "1010ms Canceled"]);
    assert!(jobs.is_empty());
    Ok(())
}

#[shajara::test]
fn a_drain_ends_with_the_last_launch() -> Result<()> {
    let (jobs, start) = (Scope::new(), now!());
    jobs.spawn(job(Timeline::new(start), 100));
    jobs.drain(start + ms(60_000)).await?;
    assert_eq!(now!() - start, ms(110));
    Ok(())
}

#[shajara::test]
fn a_spawned_failure_is_reported_at_once_and_one_of_the_cancellation_is_returned() {
    let (jobs, reports) = (Scope::new(), Reports::about("spawned job"));
    jobs.spawn(work!("spawned job", || fail("early")));
    jobs.spawn(botch(1, "late"));
    assert_eq!(messages(&jobs.drain(ms(1000)).await.unwrap_err()), ["late"]);
    assert_eq!(reports.take(), ["early"]);
}

#[test]
fn spawned_work_runs_on_every_executor_and_from_every_thread() {
    on_every_host(|| async {
        let (jobs, log) = (Scope::new(), Log::default());
        let spawn = || {
            jobs.spawn({
                let log = log.clone();
                work!(move || log.push("ran"))
            })
        };
        spawn();
        std::thread::scope(|threads| (0..8).for_each(|_| drop(threads.spawn(spawn))));
        jobs.drain(PATIENCE).await.unwrap();
        assert_eq!(log.take(), ["ran"; 9]);
    });
}

#[test]
fn spawned_work_cleans_up_when_its_runtime_shuts_down() {
    for runtime in [current_thread(), multi_thread(2)] {
        let (jobs, log, (began, beginning)) = (
            Scope::new(),
            Log::default(),
            tokio::sync::oneshot::channel(),
        );
        let own = log.clone();
        runtime.block_on(async {
            jobs.spawn(work!(move || {
                began.send(()).unwrap();
                call!(linger(&own, "cleanup"));
            }));
            beginning.await.unwrap();
        });
        drop(runtime);
        block_on(jobs.drain(PATIENCE)).unwrap();
        assert_eq!(log.take(), ["cleanup"]);
    }
}

#[shajara::test]
fn a_spawned_routine_that_is_cancelled_before_it_starts_runs_its_opening_defers() -> Result<()> {
    let (jobs, log) = (Scope::new(), Timeline::new(now!()));
    for _ in 0..3 {
        jobs.spawn(job(log.clone(), 60_000));
    }
    jobs.cancel().await?;
    assert_eq!(log.take(), ["10ms Canceled"; 3]);
    Ok(())
}

#[shajara::test]
fn the_error_of_cancel_has_no_line_of_shajaras_own() {
    let jobs = Scope::new();
    jobs.spawn(work!(|| {
        defer!(Err::<(), _>("cleanup")?);
        sleep!(1min);
        Ok(())
    }));
    let report = format!("{:?}", jobs.cancel().await.unwrap_err());
    assert!(
        report.trim_end().ends_with("in scope `launches`"),
        "{report}"
    );
}
