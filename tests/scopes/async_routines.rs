//! In a routine, an async routine is an entry or a child scope, and keeps every guarantee (rule 37).

use std::future::pending;
use std::sync::Arc;

use futures_lite::FutureExt;
use futures_lite::future::block_on;
use shajara::prelude::*;
use shajara::{Exit, Receiver};
use shajara_tests::{Fault, Local, Log, Reports, botch, ending, fail, linger};

#[routine]
async fn pay(log: Log) -> Result<&'static str> {
    defer!(|exit| if exit == Exit::Done {
        sleep!(2s);
        log.push("commit");
    });
    Ok("receipt")
}

#[shajara::test]
fn its_value_survives_a_timeout_during_its_cleanup() -> Result<()> {
    let log = Log::default();
    let receipts = [
        retry!([1s], || timeout!(1s, pay(log.clone())))?,
        retry!([1s], || timeout!(1s, || pay(log.clone())))?,
        retry!([1s], || timeout!(1s, || pay(log.clone()).await))?,
        retry!([1s], || timeout!(1s, || call!(pay(log.clone()))))?,
    ];
    assert_eq!(receipts, ["receipt"; 4]);
    assert_eq!(log.take(), ["commit"; 4]);
    Ok(())
}

#[shajara::test]
fn so_does_a_message_that_it_received() -> Result<()> {
    #[routine]
    async fn take(queue: Receiver<u32>) -> Option<u32> {
        defer!(sleep!(2s));
        queue.recv().await.ok()
    }
    let (sender, queue) = channel!();
    sender.send(7).await?;
    assert_eq!(timeout!(1s, || take(queue).await)?, Some(7));
    Ok(())
}

#[shajara::test]
fn it_cleans_up_before_its_callers_locals_drop_and_a_failure_there_is_kept() {
    #[routine]
    async fn update(log: Log) -> Result<()> {
        defer!(log.push("rolled back"));
        botch(1000, "no rollback").await.map(drop)
    }
    let log = Log::default();
    let outcome = race!(
        || {
            let _lock = Local(&log, "unlocked");
            update(log.clone()).await?;
            Ok(())
        },
        || sleep!(1s)
    );
    assert_eq!(ending(&outcome), "failed: no rollback");
    assert_eq!(log.take(), ["rolled back", "unlocked"]);
}

#[shajara::test]
fn awaited_it_has_a_scope_and_its_own_err_comes_back_as_it_is() {
    #[routine]
    async fn decline(log: Log) -> Result<(), u16> {
        assert!(here!().scope_path().ends_with("/decline"));
        spawn!(move || _ = linger(&log, "child").await);
        cede!();
        Err(402)
    }
    let log = Log::default();
    assert_eq!(decline(log.clone()).await, Err(402));
    assert_eq!(log.take(), ["child"]);
}

#[shajara::test]
fn a_failure_behind_its_err_follows_that_or_is_reported() {
    #[routine]
    async fn transfer() -> Result<(), Fault> {
        defer!(fail("no rollback")?);
        fail("declined")
    }
    let (reports, mut tries) = (Reports::about("handles_it"), 0);
    let passed_on = retry!([1s], || {
        tries += 1;
        transfer().await?;
        Ok(())
    });
    assert_eq!(
        (ending(&passed_on).as_str(), tries),
        ("failed: declined, no rollback", 1)
    );
    branch!("handles_it", || assert!(transfer().await.is_err())).unwrap();
    assert_eq!(reports.take(), ["no rollback"]);
}

#[shajara::test]
fn its_other_failures_convert_or_else_fail_the_callers_scope() {
    #[routine]
    async fn converts() -> Result<(), ScopeError> {
        spawn!(|| fail("child"));
        pending().await
    }
    #[routine]
    async fn cannot() -> u32 {
        spawn!(|| fail("child"));
        pending().await
    }
    assert_eq!(ending(&converts().await), "failed: child");
    let log = Log::default();
    let outcome = branch!(|| {
        defer!(log.push("cleanup"));
        defer!(log.push(cannot().await.to_string()));
        log.push(cannot().await.to_string());
    });
    assert_eq!(ending(&outcome), "failed: child, child");
    assert_eq!(log.take(), ["cleanup"]);
}

#[shajara::test]
fn its_cancel_converts_or_else_cancels_the_callers_scope() {
    #[routine]
    async fn converts() -> Result<(), ScopeError> {
        cancel!()
    }
    #[routine]
    async fn cannot() -> u32 {
        cancel!()
    }
    assert_eq!(ending(&converts().await), "cancel");
    assert_eq!(ending(&branch!(|| cannot().await + 1)), "cancel");
    assert_eq!(ending(&branch!(cannot())), "cancel");
}

#[shajara::test]
fn the_trace_of_its_err_continues_in_its_caller() {
    #[routine]
    async fn fetch() -> Result<(), Fault> {
        fail("refused")
    }
    #[routine]
    fn page() -> Result<()> {
        fetch().await?;
        Ok(())
    }
    let error = branch!(page()).unwrap_err();
    let report = error.failures()[0].to_string();
    assert!(
        report.contains("in `fetch`") && report.contains("in `page`"),
        "{report}"
    );
    assert_eq!(error.failures()[0].scope_path(), "page/fetch");
}

#[shajara::test]
fn instrument_on_either_side_and_other_attributes_leave_it_a_routine() -> Result<()> {
    #[tracing::instrument(skip_all, err)]
    #[routine]
    async fn above(log: Log) -> Result<&'static str> {
        pay(log).await
    }
    #[routine]
    #[tracing::instrument(skip_all)]
    async fn below(log: Log) -> Result<&'static str> {
        pay(log).await
    }
    #[routine]
    #[rustfmt::skip]
    async fn other(log: Log) -> Result<&'static str> {
        pay(log).await
    }
    let log = Log::default();
    timeout!(1s, above(log.clone()))?;
    timeout!(1s, below(log.clone()))?;
    timeout!(1s, other(log.clone()))?;
    assert_eq!(log.take(), ["commit"; 3]);
    Ok(())
}

#[routine]
#[tokio::test]
async fn an_attribute_below_still_finds_an_async_fn() {
    assert_eq!(branch!(|| 1).unwrap(), 1);
}

#[test]
fn it_may_be_a_root_a_method_recursive_or_boxed_as_a_future() {
    struct Counter(u32);
    impl Counter {
        #[routine]
        async fn sum(self: Arc<Self>, up_to: u32) -> Result<u32> {
            match up_to {
                0 => Ok(self.0),
                _ => Ok(up_to + self.sum(up_to - 1).await?),
            }
        }
    }
    let counter = Arc::new(Counter(100));
    assert_eq!(shajara::run(counter.clone().sum(3)).unwrap(), 106);
    assert_eq!(
        block_on(shajara::launch(counter.clone().sum(2))).unwrap(),
        103
    );
    assert_eq!(block_on(counter.sum(1).boxed()).unwrap(), 101);
}
