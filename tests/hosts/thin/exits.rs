//! Thin scopes that fail, wait in their cleanup, or are shields.

use std::future::pending;
use std::pin::Pin;
use std::sync::{Barrier, Mutex};
use std::task::{Context, Poll};

use futures_lite::future::{block_on, poll_once, yield_now};
use shajara::prelude::*;
use shajara::{Exit, GraceExpired, Policy, Scope, counters};
use shajara_tests::{Bomb, Fault, Log, alone, fail, messages};
use tokio::sync::oneshot;

use crate::support::hosts::{PATIENCE, reports};

/// Waits in a shield or in its cleanup, and then sends `done`.
#[routine]
async fn outlasting(is_shield: bool, go: oneshot::Receiver<()>, done: oneshot::Sender<()>) {
    let finish = async {
        go.await.unwrap();
        done.send(()).unwrap();
    };
    if is_shield {
        return shield!(finish).unwrap();
    }
    defer!(finish.await);
}

#[test]
fn a_hang_up_does_not_cut_a_shield_or_a_cleanup_short() {
    for is_shield in [true, false] {
        let ((go, wait), (done, finished)) = (oneshot::channel(), oneshot::channel());
        assert!(block_on(poll_once(outlasting(is_shield, wait, done))).is_none());
        go.send(()).unwrap();
        block_on(finished).unwrap();
    }
}

#[test]
fn the_end_of_a_run_waits_for_a_shield_or_a_cleanup_that_nobody_polls() {
    for is_shield in [true, false] {
        let ((go, wait), (done, mut finished)) = (oneshot::channel(), oneshot::channel());
        let mut request = Box::pin(outlasting(is_shield, wait, done));
        let held = shajara::run(work!(|| {
            let start = async move {
                poll_once(&mut request).await;
                go.send(()).unwrap();
                Some(request)
            };
            tokio::spawn(start).await
        }));
        finished.try_recv().unwrap();
        assert!(held.is_ok());
    }
}

#[test]
fn a_shield_hides_the_timeouts_around_it() {
    let log = Log::default();
    in_process! {
        let result = timeout!(1ms, || -> Result<()> {
            shield!(|| -> Result<()> {
                assert_eq!(deadline!(), None);
                assert!(timeout!(PATIENCE, || deadline!())? > Some(now!() + PATIENCE / 2));
                sleep!(5ms);
                log.push("shield");
                Ok(())
            })?;
            pending().await
        });
        assert!(result.unwrap_err().is_timeout());
    }
    assert_eq!(log.take(), ["shield"]);
}

#[test]
fn a_timeout_is_off_while_the_cleanup_of_finished_work_waits() {
    in_process! {
        let mut was_closing = false;
        let value = timeout!(1ms, || {
            defer!({
                yield_now().await;
                was_closing = cancel_signal!().is_set();
                sleep!(5ms);
            });
            7
        })?;
        assert_eq!((value, was_closing), (7, true));
    }
}

#[test]
fn an_arm_wins_a_race_before_its_cleanup_waits() {
    in_process! {
        let (loser, lost) = oneshot::channel::<()>();
        let winner = race!(
            move || {
                let _loser = loser;
                pending().await
            },
            || {
                defer!(_ = lost.await);
                7
            },
        )?;
        assert_eq!(winner, 7);
    }
}

#[test]
fn a_grace_period_limits_the_cleanup_of_finished_work() {
    #[routine]
    async fn stuck() -> Result<()> {
        defer!(pending::<()>().await);
        Ok(())
    }

    in_process! {
        let of_process = autonomy!(Policy::new().grace(1ms), || stuck().await);
        assert!(of_process.unwrap_err().find::<GraceExpired>().is_some());
        let of_launch = autonomy!(Policy::new().grace(1ms), async { stuck().await });
        assert!(of_launch.unwrap_err().find::<GraceExpired>().is_some());
    }
}

#[test]
fn a_snapshot_shows_the_cleanup_that_a_launch_waits_in() {
    let (scope, (go, wait)) = (Scope::new(), oneshot::channel::<()>());
    let mut launch = scope.launch(work!(move || defer!(_ = wait.await)));
    assert!(block_on(poll_once(&mut launch)).is_none());
    let snapshot = scope.snapshot();
    assert!(snapshot.scopes()[1].is_closing(), "{snapshot}");
    assert!(
        snapshot.scopes()[1].processes()[0].is_cleaning_up(),
        "{snapshot}"
    );
    drop(go);
    block_on(launch).unwrap();
}

#[test]
fn an_item_that_a_failure_cancels_while_it_computes_does_not_commit() {
    let (started, exit) = (Barrier::new(2), Mutex::new(None));
    let (stopped, was_stopped) = oneshot::channel::<()>();
    let result = shajara::run(work!(|| branch!(|| {
        spawn!(|| {
            blocking!(|| started.wait())?;
            Ok(fail("sibling")?)
        });
        spawn!(move || {
            let _stopped = stopped;
            pending::<()>().await;
        });
        let (started, exit) = (&started, &exit);
        parallel!(move || {
            defer!(|it| *exit.lock().unwrap() = Some(it));
            started.wait();
            let _ = block_on(was_stopped);
        })
    })));
    assert_eq!(messages(&result.unwrap_err()), ["sibling"]);
    assert_eq!(exit.into_inner().unwrap(), Some(Exit::Canceled));
}

/// Fails at once, and is dropped with its frame, between that failure and the end of its scope.
struct FailsWith<T>(T);

impl<T> Future for FailsWith<T> {
    type Output = Result<(), Fault>;

    fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Self::Output> {
        Poll::Ready(fail("first"))
    }
}

/// Promotes the scope that drops it, if there is one.
#[derive(Clone)]
struct Promoter;

impl Drop for Promoter {
    fn drop(&mut self) {
        block_on(shajara::launch(work!(|| ()))).unwrap();
    }
}

#[test]
fn a_failure_outlasts_whatever_the_drop_of_its_frame_does() {
    in_process! {
        assert_eq!(messages(&branch!(FailsWith(())).unwrap_err()), ["first"]);
        assert_eq!(messages(&branch!(FailsWith(Promoter)).unwrap_err()), ["first"]);
        let error = branch!(FailsWith(Bomb("second"))).unwrap_err();
        assert_eq!(error.find::<Fault>(), Some(&Fault("first")));
        assert!(error.failures().len() == 2 && error.failures()[1].is_panic());
    }
}

#[test]
fn a_failure_revokes_the_channels_of_its_scope() {
    in_process! {
        let mut ends = None;
        let failed = branch!(|| {
            ends = Some(channel!(1));
            fail("first")
        });
        assert_eq!(messages(&failed.unwrap_err()), ["first"]);
        assert!(ends.unwrap().0.send(()).await.is_err());
    }
}

#[test]
fn an_async_routines_err_is_its_value_and_counts_as_a_failure() {
    static KEY: ContextKey<Option<Promoter>> = ContextKey::new("promoter");

    #[routine]
    async fn inner(last_drop: Option<Promoter>) -> Result<(), Fault> {
        bind!(KEY, last_drop);
        fail("first")
    }

    #[routine]
    async fn outer(last_drop: Option<Promoter>) -> Result<(), Fault> {
        inner(last_drop).await?;
        Ok(())
    }

    alone(|| {
        let reports = reports();
        for last_drop in [None, Some(()), None, Some(())] {
            let result = block_on(outer(last_drop.map(|()| Promoter)));
            assert_eq!(result, Err(Fault("first")));
        }
        let counters = counters();
        assert_eq!((counters.open, counters.failed), (0, 8));
        assert!(reports.try_recv().is_err());
    });
}

#[test]
fn an_err_keeps_its_trace_if_its_frame_is_promoted_before_passing_it_on() {
    #[routine]
    fn source() -> Result<(), Fault> {
        fail("first")?;
        Ok(())
    }

    in_process! {
        let mut reports = Vec::new();
        for promotes in [false, true] {
            let error = branch!(|| -> Result<(), Fault> {
                let result = source().await;
                drop(promotes.then(|| Promoter));
                result?;
                Ok(())
            });
            reports.push(format!("{:?}", error.unwrap_err()));
        }
        assert!(reports[0].contains("`source`"), "{}", reports[0]);
        assert_eq!(reports[0], reports[1]);
    }
}

/// Promotes the scopes as it is dropped, if it is told to.
struct Arm<'a>(&'a Log, &'static str, bool);

impl Drop for Arm<'_> {
    fn drop(&mut self) {
        if self.2 {
            let _ = here!();
        }
        self.0.push(self.1);
    }
}

/// Waits in three arms, of which the one called `promoter` needs a tree to be dropped.
#[routine]
fn waits_in_arms(log: &Log, promoter: &str) -> Result<()> {
    each!(["first", "second", "third"], |name| {
        let _arm = Arm(log, name, name == promoter);
        pending::<()>().await;
    })?;
    Ok(())
}

#[test]
fn a_hang_up_drops_arms_in_their_order_and_then_their_caller() {
    #[routine]
    async fn handler(log: Log, promoter: &'static str, _alive: oneshot::Sender<()>) -> Result<()> {
        let _caller = Arm(&log, "caller", false);
        waits_in_arms(&log, promoter).await
    }

    for promoter in ["none", "first", "second", "third"] {
        let (log, (alive, gone)) = (Log::default(), oneshot::channel());
        assert!(block_on(poll_once(handler(log.clone(), promoter, alive))).is_none());
        block_on(gone).unwrap_err();
        assert_eq!(log.take(), ["first", "second", "third", "caller"]);
    }
}

#[test]
fn an_arm_that_fails_drops_the_others_and_is_counted() {
    alone(|| {
        for (round, promoter) in (1..).zip(["none", "first", "second", "third"]) {
            let (log, (go, wait)) = (Log::default(), oneshot::channel());
            in_process! {
                let failing = work!(|| -> Result<()> {
                    wait.await?;
                    Ok(fail("planned")?)
                });
                let result = all!(failing, waits_in_arms(&log, promoter), || _ = go.send(()));
                assert_eq!(messages(&result.unwrap_err()), ["planned"]);
            }
            assert_eq!(log.take(), ["first", "second", "third"]);
            let counts = counters();
            assert_eq!(
                (counts.open, counts.failed, counts.canceled),
                (0, 2 * round, 5 * round)
            );
        }
    });
}

#[test]
fn a_combinator_drops_its_source_before_the_items_that_it_cancels() {
    #[routine]
    async fn handler(log: Log, verdict: oneshot::Receiver<()>, _alive: oneshot::Sender<()>) {
        let source = Arm(&log, "source", false);
        let items = [None, Some(verdict)].into_iter().inspect(move |_| {
            let _held = &source;
        });
        let _ = each!(items, |verdict| -> Result<()> {
            let Some(verdict) = verdict else {
                let _item = Arm(&log, "item", false);
                return pending().await;
            };
            verdict.await?;
            Ok(())
        });
    }

    for fails in [true, false] {
        let (log, (alive, gone)) = (Log::default(), oneshot::channel());
        let (sender, verdict) = oneshot::channel();
        let mut request = Box::pin(handler(log.clone(), verdict, alive));
        assert!(block_on(poll_once(&mut request)).is_none());
        if fails {
            drop(sender);
            block_on(&mut request);
        }
        drop(request);
        block_on(gone).unwrap_err();
        assert_eq!(log.take(), ["source", "item"]);
    }
}
