//! Places where cancellation meets a failure, each cut down from a random program of the model.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Barrier};
use std::time::Duration;

use shajara::Exit;
use shajara::prelude::*;

#[shajara::test]
fn a_daemon_whose_err_is_on_its_way_out_is_not_kept() -> Result<()> {
    let result = timeout!(1s, || {
        // The timeout cancels this scope, but cuts nothing short, so the scope could give its value.
        branch!(keep, || {
            daemon!(|| -> Result<()> {
                defer!(sleep!(2s));
                sleep!(2s);
                Err("the daemon failed".into())
            });
            defer!(sleep!(3s));
        })
    });
    let error = result.unwrap_err();
    assert_eq!(error.failures().len(), 1, "{error:?}");
    assert_eq!(error.failures()[0].error().to_string(), "the daemon failed");
    Ok(())
}

#[shajara::test]
fn a_canceled_caller_cannot_handle_the_err_of_an_async_routine() {
    #[routine]
    async fn pay() -> Result<()> {
        defer!({
            sleep!(2s);
            Err::<(), _>("the commit failed")?;
        });
        Ok(())
    }

    let error = timeout!(1s, || drop(pay().await)).unwrap_err();
    assert_eq!(error.failures()[0].error().to_string(), "the commit failed");
}

#[shajara::test]
fn what_a_process_of_cleanup_spawns_on_its_way_to_a_first_wait_runs_nothing() -> Result<()> {
    let has_run = Arc::new(AtomicBool::new(false));
    let flag = has_run.clone();
    branch!(|| {
        defer!({
            let process = spawn!(move || {
                defer!({});
                spawn!(move || flag.store(true, Relaxed));
            });
            process.cancel();
        });
    })?;
    assert!(!has_run.load(Relaxed));
    Ok(())
}

#[shajara::test]
fn a_failure_that_a_canceled_process_of_cleanup_never_receives_is_a_failed_cleanup() {
    let mut tries = 0;
    let result = retry!([Duration::ZERO], || {
        tries += 1;
        defer!({
            let process = spawn!(|| {
                branch!(|| -> Result<()> {
                    defer!(sleep!(2s));
                    Err("the rollback failed".into())
                })
            });
            sleep!(1s);
            process.cancel();
        });
    });
    assert_eq!(result.unwrap_err().failures().len(), 1);
    assert_eq!(tries, 1);
}

#[shajara::test]
fn work_on_another_thread_that_a_failure_stops_at_its_exit_ends_as_canceled() {
    let (has_started, started) = channel!(1);
    let has_failed = &Barrier::new(2);
    let result = all!(
        || {
            parallel!(move || {
                defer!(|exit| assert_eq!(exit, Exit::Canceled));
                has_started.try_send(()).unwrap();
                // It blocks, so its tree cannot read of the cancellation before the block ends.
                has_failed.wait();
            })
        },
        || -> Result<()> {
            defer!(_ = has_failed.wait());
            started.recv().await?;
            Err("the other arm failed".into())
        }
    );
    let error = result.unwrap_err();
    assert_eq!(error.failures().len(), 1, "{error:?}");
    assert!(!error.is_panic(), "{error:?}");
}
