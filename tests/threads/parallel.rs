//! `parallel!`: a child scope on another core behaves as any child scope does.

use std::future::pending;

use shajara::prelude::*;
use shajara::{GraceExpired, Policy, Runtime};
use shajara_tests::{Local, Log, fail, messages, ms};

use crate::support::hosts::*;

/// Rule 24.
#[shajara::test]
fn the_work_borrows_and_runs_on_a_pool_thread() -> Result<()> {
    let mut numbers: Vec<u32> = (1..=6).collect();
    let factor = 10;
    let threads = each!(numbers.chunks_mut(2), |chunk| parallel!(|| {
        let scale = spawn!(|| factor).await?;
        chunk.iter_mut().for_each(|number| *number *= scale);
        Ok(thread_name())
    }))?;
    assert_eq!(numbers, [10, 20, 30, 40, 50, 60]);
    assert_eq!(threads, ["shajara-parallel"; 3]);
    Ok(())
}

/// Rule 8.
#[shajara::test]
fn the_caller_goes_on_when_the_subtree_has_converged() -> Result<()> {
    let log = Log::default();
    parallel!(|| {
        daemon!(|| {
            defer!(log.push("daemon"));
            pending::<()>().await;
        });
        spawn!(|| {
            sleep!(1s);
            log.push("spawned");
        });
        log.push("entry");
    })?;
    assert_eq!(log.take(), ["entry", "spawned", "daemon"]);
    Ok(())
}

/// Rule 10.
#[shajara::test]
fn cancellation_crosses_and_the_caller_unwinds_last() {
    let log = Log::default();
    let start = now!();
    let outcome = timeout!(1s, || {
        defer!(log.push("caller"));
        parallel!(|| {
            let _local = Local(&log, "outer");
            parallel!(|| {
                defer!({
                    sleep!(2s);
                    log.push("inner");
                });
                sleep!(60min);
            })
        })
    });
    assert!(outcome.unwrap_err().is_timeout());
    assert_eq!(log.take(), ["inner", "outer", "caller"]);
    assert_eq!(now!() - start, ms(3000));
}

#[shajara::test]
fn work_that_only_cedes_can_be_cancelled() -> Result<()> {
    let (log, (began, beginning)) = (Log::default(), future!());
    race!(beginning, || {
        parallel!(|| -> () {
            defer!(log.push("stopped"));
            began.settle(());
            loop {
                cede!();
            }
        })
    })?;
    assert_eq!(log.take(), ["stopped"]);
    Ok(())
}

/// Rules 15 to 18.
#[shajara::test]
fn failures_cross_with_their_traces_and_cancel_the_other_items() {
    let log = Log::default();
    let outcome = each!(0..2, |item| parallel!("item", || -> Result<()> {
        if item == 0 {
            sleep!(1s);
            branch!("inner", || fail("first"))?;
        }
        defer!({
            log.push("sibling's cleanup");
            fail("second")?;
        });
        pending().await
    }));
    let error = outcome.unwrap_err();
    assert_eq!(messages(&error), ["first", "second"]);
    assert!(error.failures()[0].scope_path().ends_with("/item/inner"));
    assert_eq!(log.take(), ["sibling's cleanup"]);
}

/// Rule 16.
#[shajara::test]
fn a_panic_or_a_cancel_inside_spares_the_caller() {
    let panicked = parallel!(|| assert_eq!(thread_name(), "", "bang")).unwrap_err();
    assert!(panicked.is_panic() && panicked.to_string().contains("bang"));
    assert!(parallel!(|| -> () { cancel!() }).unwrap_err().is_canceled());
}

/// Rule 5.
#[shajara::test]
fn a_finished_value_reaches_a_cancelled_caller() {
    let mut kept = None;
    let outcome = timeout!(1s, || {
        kept = Some(parallel!(|| {
            defer!(sleep!(2s));
            "taken"
        })?);
        sleep!(1s);
        Ok(())
    });
    assert!(outcome.unwrap_err().is_timeout());
    assert_eq!(kept, Some("taken"));
}

/// Rule 11.
#[shajara::test]
fn work_in_cleanup_or_under_a_shield_is_not_cancelled() {
    let log = Log::default();
    let outcome = timeout!(1s, || {
        defer!(parallel!(|| {
            sleep!(1s);
            log.push("cleanup");
        })?);
        shield!(|| parallel!(|| {
            sleep!(2s);
            log.push("shielded");
        }))?;
        parallel!(|| log.push("unreachable"))
    });
    assert!(outcome.unwrap_err().is_timeout());
    assert_eq!(log.take(), ["shielded", "cleanup"]);
}

/// Rule 14.
#[shajara::test]
fn grace_crosses_and_drops_the_innermost_first() {
    let log = Log::default();
    let start = now!();
    let outcome = timeout!(1s, || {
        autonomy!(Policy::new().grace(2s), || {
            let _local = Local(&log, "lender");
            parallel!("flusher", || {
                let _local = Local(&log, "borrower");
                defer!(pending::<()>().await);
                sleep!(60min);
            })
        })
    });
    let error = outcome.unwrap_err();
    let expired = error.find::<GraceExpired>().unwrap().to_string();
    assert!(expired.contains("flusher"), "{expired}");
    assert_eq!(error.failures().len(), 1, "{error:?}");
    assert_eq!(log.take(), ["borrower", "lender"]);
    assert_eq!(now!() - start, ms(3000));
}

/// Rule 21.
#[shajara::test]
fn context_and_the_scope_path_cross() -> Result<()> {
    static USER: ContextKey<&str> = ContextKey::new("user");
    let root = here!().scope_path();
    bind!(USER, "ada");
    let seen = parallel!("outer", || {
        let inherited = lookup!(USER);
        bind!(USER, "grace");
        parallel!("inner", || (inherited, lookup!(USER), here!().scope_path()))
    })?;
    assert_eq!(
        seen,
        (Some("ada"), Some("grace"), format!("{root}/outer/inner"))
    );
    assert_eq!(lookup!(USER), Some("ada"));
    Ok(())
}

/// Rule 6.
#[shajara::test]
fn the_virtual_clock_is_shared_and_waits_for_busy_work() -> Result<()> {
    let (log, start) = (Log::default(), now!());
    let note = |now: std::time::Instant| log.push(format!("{:?}", now - start));
    all!(
        || each!([3, 1, 5], |seconds| parallel!(|| {
            std::thread::sleep(ms(3));
            sleep!(1s * seconds);
            std::thread::sleep(ms(3));
            note(now!());
        })),
        || for _ in 0..2 {
            sleep!(2s);
            note(now!());
        },
    )?;
    assert_eq!(log.take(), ["1s", "2s", "3s", "4s", "5s"]);
    Ok(())
}

/// Rule 20.
#[shajara::test]
fn a_channel_crosses_and_the_clock_waits_for_its_messages() -> Result<()> {
    let (sender, receiver) = channel!(0);
    let produce = work!(move || {
        for number in 0..200 {
            sender.send(number).await?;
        }
        Ok(())
    });
    let (_, received) = timeout!(1ms, || {
        all!(|| parallel!(produce), || each!(receiver, |number| number))
    })?;
    assert_eq!(received, Vec::from_iter(0..200));
    Ok(())
}

#[test]
fn the_recording_has_the_scopes_of_every_thread() {
    #[routine]
    fn root() -> Result<()> {
        parallel!("away", || {
            branch!("child", || blocking!("read", || ()))?;
            parallel!("further", || ())
        })?;
        Ok(branch!("home", || ())?)
    }
    let (outcome, recording) = Runtime::new().virtual_clock().record(root());
    outcome.unwrap();
    let expected = "\
root scope
├─ away scope
│  ├─ child scope
│  │  └─ read scope
│  └─ further scope
└─ home scope";
    assert_eq!(recording.tree().to_string().trim_end(), expected);
}

#[test]
fn a_stall_on_another_core_is_found() {
    #[routine]
    fn root() -> Result<()> {
        Ok(parallel!("stuck", pending::<()>())?)
    }
    let runtime = Runtime::new().virtual_clock().stall_limit(ms(20));
    let error = runtime.run(root()).unwrap_err();
    let stalled = error.find::<shajara::Stalled>().unwrap();
    assert!(stalled.snapshot().to_string().contains("stuck"));
}

/// Rule 23.
#[test]
fn dropping_a_launch_reaches_its_work_on_other_threads() {
    #[routine]
    fn root(log: Log, began: tokio::sync::oneshot::Sender<()>) -> Result<()> {
        defer!(log.push("root"));
        Ok(parallel!(|| {
            defer!(log.push("parallel"));
            let signal = cancel_signal!();
            blocking!(|| {
                began.send(()).unwrap();
                signal.wait_blocking();
                log.push("blocking");
            })
        })?)
    }
    on_every_host(|| async {
        let (scope, log) = (shajara::Scope::new(), Log::default());
        let (began, beginning) = tokio::sync::oneshot::channel();
        let launch = started(scope.launch(root(log.clone(), began))).await;
        beginning.await.unwrap();
        drop(launch);
        scope.cancel().await.unwrap();
        assert_eq!(log.take(), ["blocking", "parallel", "root"]);
    });
}

/// Spins until the signal of its scope is set, and so never lets its tree read a message.
#[routine]
fn spin_until_signalled(began: &shajara::Sender<()>) -> Result<()> {
    let signal = cancel_signal!();
    began.try_send(())?;
    while !signal.is_set() {
        std::thread::yield_now();
    }
    Ok(())
}

/// Every core spins, so no thread is left for the trees in between either.
#[shajara::test]
fn a_computation_that_never_cedes_sees_its_cancellation_in_the_signal() -> Result<()> {
    let cores = std::thread::available_parallelism()?.get();
    let (began, beginnings) = channel!();
    let ended = branch!(|| -> Result<()> {
        for _ in 0..cores {
            spawn!(|| parallel!(|| parallel!(|| branch!(spin_until_signalled(&began)))));
        }
        beginnings.recv().await?;
        cancel!()
    });
    assert!(ended.unwrap_err().is_canceled());
    Ok(())
}

/// Rules 11 and 12.
#[shajara::test]
fn a_cancellation_from_another_thread_sets_no_signal_that_is_shielded_from_it() -> Result<()> {
    let (log, (began, beginning)) = (Log::default(), channel!());
    let ended = branch!(|| -> Result<()> {
        spawn!(|| parallel!(|| {
            let exposed = cancel_signal!();
            shield!(|| {
                let shielded = cancel_signal!();
                began.try_send(())?;
                while !exposed.is_set() {
                    std::thread::yield_now();
                }
                log.push(format!("shielded signal set: {}", shielded.is_set()));
                Ok(())
            })
        }));
        beginning.recv().await?;
        cancel!()
    });
    assert!(ended.unwrap_err().is_canceled());
    assert_eq!(log.take(), ["shielded signal set: false"]);
    Ok(())
}

#[shajara::test(real_clock)]
fn a_loop_of_ready_tokio_operations_can_be_cancelled() {
    let permits = tokio::sync::Semaphore::new(1);
    let outcome: Result<(), _> = timeout!(2ms, || parallel!(|| loop {
        drop(permits.acquire().await);
    }));
    assert!(outcome.unwrap_err().is_timeout());
}

#[test]
fn work_that_has_not_started_is_cancelled_while_every_thread_is_busy() {
    #[routine]
    fn crowd() -> Result<()> {
        let cores = std::thread::available_parallelism()?.get();
        let release = std::sync::Barrier::new(cores + 1);
        let started = tokio::sync::Semaphore::new(0);
        let hogs = work!(|| each!(0..cores, |_| parallel!(|| {
            started.add_permits(1);
            release.wait();
        })));
        all!(hogs, || {
            drop(started.acquire_many(cores as u32).await);
            let outcome = timeout!(1ms, || parallel!(|| "started"));
            release.wait();
            assert!(outcome.unwrap_err().is_timeout());
        })?;
        Ok(())
    }

    shajara_tests::alone(|| shajara::run(crowd()).unwrap());
}
