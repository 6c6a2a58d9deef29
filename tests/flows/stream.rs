//! `into_stream`: a flow for async code.

use futures_lite::{StreamExt, future::block_on};
use shajara::prelude::*;
use shajara_tests::{Fault, Log, Reports, fail, messages};
use tokio::sync::oneshot;

#[test]
fn the_error_is_the_last_item_on_any_executor() {
    let flow = flow!(|| {
        emit!(1);
        sleep!(1ms);
        emit!(2);
        fail("broken")
    });
    let items: Vec<_> = block_on(flow.into_stream().collect());
    assert!(matches!(items[..], [Ok(1), Ok(2), Err(_)]), "{items:?}");
    let error = items[2].as_ref().unwrap_err();
    assert_eq!(messages(error), ["broken"]);
    assert!(!format!("{error:?}").contains("``"), "{error:?}");
}

#[tokio::test]
async fn timers_run_while_nobody_polls() {
    let (fired, timer) = oneshot::channel();
    let mut stream = flow!(move || {
        timeout!(5ms, || emit!(1)).unwrap();
        fired.send(()).unwrap();
    })
    .into_stream();
    assert_eq!(stream.next().await.unwrap().unwrap(), 1);
    timer.await.unwrap();
    assert!(stream.next().await.is_none());
    assert!(stream.next().await.is_none());
}

#[test]
fn run_waits_for_the_cleanup_of_a_dropped_stream_and_its_failure_is_reported() {
    let (log, reports) = (Log::default(), Reports::about("dropped stream"));
    let own = log.clone();
    let flow = flow!("dropped stream", move || -> Result<(), Fault> {
        defer!({
            sleep!(5ms);
            own.push("closed");
            fail("close")?;
        });
        emit!(1);
        Ok(())
    });
    shajara::run(work!(|| assert!(flow.into_stream().next().await.is_some()))).unwrap();
    assert_eq!(log.take(), ["closed"]);
    assert_eq!(reports.take(), ["close"]);
}

#[test]
fn a_stream_outlives_the_runtime_that_first_polled_it() {
    let mut stream = map!(0..3, limit = 1, |number| {
        sleep!(1ms);
        number
    })
    .into_stream();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap();
    assert_eq!(runtime.block_on(stream.next()).unwrap().unwrap(), 0);
    drop(runtime);
    assert_eq!(
        block_on(stream.try_collect::<_, _, Vec<_>>()).unwrap(),
        [1, 2]
    );
}

#[test]
fn a_stream_that_is_never_polled_runs_nothing() {
    let log = Log::default();
    let own = log.clone();
    drop(flow!(move || emit!(own.push("ran"))).into_stream());
    assert!(log.take().is_empty());
}
