//! `#[routine] async fn`: what it is to plain async code, which launches it (rule 37).

use std::future::pending;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_lite::FutureExt;
use futures_lite::future::{block_on, poll_once};
use shajara::prelude::*;
use shajara_tests::{Local, Log, Reports, fail, linger};

use crate::support::hosts::*;

#[test]
fn it_gives_its_own_output_of_any_type_on_every_executor() {
    #[routine]
    async fn status((code, _): (u16, bool), mut text: String) -> Result<String, u16> {
        sleep!(1ms);
        text.push('!');
        if code == 200 { Ok(text) } else { Err(code) }
    }
    #[routine]
    async fn opaque<T: ToString + Send + 'static>(value: T) -> impl AsRef<str> {
        value.to_string()
    }
    #[routine]
    async fn nothing() {}
    on_every_host(|| async {
        assert_eq!(status((200, true), "ok".into()).await.unwrap(), "ok!");
        assert_eq!(status((409, true), "no".into()).await, Err(409));
        assert_eq!(opaque(7).await.as_ref(), "7");
        nothing().await;
    });
}

#[shajara::test]
fn an_err_cancels_what_it_spawned_and_a_value_waits_for_it() {
    #[routine]
    async fn handle(log: Log, result: Result<(), u16>) -> Result<(), u16> {
        spawn!(move || _ = call!(linger(&log, "cleanup")));
        cede!();
        result
    }
    let (log, start) = (Log::default(), now!());
    assert_eq!(launched(handle(log.clone(), Err(400))).await, Err(400));
    assert_eq!(
        (log.take(), (now!() - start).as_millis()),
        (vec!["cleanup".into()], 5)
    );
    assert_eq!(launched(handle(log.clone(), Ok(()))).await, Ok(()));
    assert_eq!((now!() - start).as_secs(), 3600);
}

#[shajara::test]
fn a_childs_failure_is_an_err_if_the_error_converts_and_otherwise_a_panic() {
    #[routine]
    async fn converts() -> Result<(), ScopeError> {
        spawn!(|| fail("child"));
        pending().await
    }
    #[routine]
    async fn cannot(log: Log) -> Result<(), u16> {
        defer!(log.push("cleanup"));
        spawn!(|| fail("child"));
        pending().await
    }
    assert_eq!(
        fault_of(&launched(converts()).await.unwrap_err()),
        Some("child")
    );
    let log = Log::default();
    let panic = AssertUnwindSafe(cannot(log.clone())).catch_unwind().await;
    assert!(
        panic
            .unwrap_err()
            .downcast::<String>()
            .unwrap()
            .contains("child")
    );
    assert_eq!(log.take(), ["cleanup"]);
}

#[shajara::test]
fn a_panic_resumes_with_its_own_payload_after_the_cleanup() {
    #[routine]
    async fn crash(log: Log) -> Result<()> {
        defer!({
            sleep!(1s);
            log.push("cleanup");
        });
        std::panic::panic_any(7_u8)
    }
    let log = Log::default();
    let panic = AssertUnwindSafe(crash(log.clone())).catch_unwind().await;
    assert_eq!(panic.unwrap_err().downcast_ref(), Some(&7_u8));
    assert_eq!(log.take(), ["cleanup"]);
}

#[shajara::test]
fn failures_behind_its_own_err_are_reported() {
    #[routine]
    async fn declined_order() -> Result<(), u16> {
        defer!(Err::<(), u16>(500)?);
        spawn!(shajara_tests::botch(1, "no rollback"));
        cede!();
        Err(402)
    }
    let reports = Reports::about("declined_order");
    assert_eq!(launched(declined_order()).await, Err(402));
    assert_eq!(reports.take(), ["500", "no rollback"]);
}

#[shajara::test]
fn an_err_that_comes_after_the_future_has_gone_is_reported() {
    #[routine]
    async fn late_refusal() -> Result<(), u16> {
        let _ = shield!(|| sleep!(2s));
        Err(409)
    }
    let reports = Reports::about("late_refusal");
    branch!(|| assert!(poll_once(late_refusal()).await.is_none())).unwrap();
    assert_eq!(reports.take(), ["409"]);
}

#[test]
fn its_arguments_last_until_its_cleanup_has_finished() {
    struct Permit(Log);
    impl Drop for Permit {
        fn drop(&mut self) {
            drop(Local(&self.0, "permit"));
        }
    }
    #[routine]
    async fn hold(log: Log, _: Permit) {
        call!(linger(&log, "cleanup"));
    }
    let log = Log::default();
    let held = hold(log.clone(), Permit(log.clone()));
    shajara::run(work!(|| assert!(poll_once(held).await.is_none()))).unwrap();
    assert_eq!(log.take(), ["cleanup", "permit"]);
}

#[shajara::test(real_clock)]
fn a_cancellation_by_its_owner_is_an_err_or_else_ends_only_the_task_that_awaits_it() -> Result<()> {
    #[routine]
    async fn converts() -> Result<(), ScopeError> {
        pending().await
    }
    #[routine]
    async fn cannot() -> String {
        pending().await
    }
    let (mut first, mut second) = (Box::pin(converts()), Box::pin(cannot()));
    let owner = work!(|| {
        poll_once(&mut first).await;
        poll_once(&mut second).await;
    });
    blocking!(|| shajara::run(owner))?;
    let (first, second) = (tokio::spawn(first), tokio::spawn(second));
    assert!(first.await?.unwrap_err().is_canceled());
    assert!(second.await.unwrap_err().is_panic());
    Ok(())
}

#[test]
fn it_is_a_method_of_a_trait_with_or_without_async_trait_and_instrument() {
    trait Native {
        #[routine]
        async fn double(self: Arc<Self>, number: u32) -> u32;
    }
    #[async_trait::async_trait]
    trait Boxed: Send + Sync + 'static {
        async fn add(self: Arc<Self>, number: u32) -> Result<u32, u16>;
        async fn note(self: Arc<Self>, log: Log);
    }
    struct Base(u32);
    impl Native for Base {
        #[routine]
        #[tracing::instrument(skip(self), ret)]
        async fn double(self: Arc<Self>, number: u32) -> u32 {
            cede!();
            2 * number
        }
    }
    #[async_trait::async_trait]
    impl Boxed for Base {
        #[tracing::instrument(skip(self), err)]
        #[routine]
        async fn add(self: Arc<Self>, number: u32) -> Result<u32, u16> {
            defer!(|exit| assert_eq!(exit == shajara::Exit::Done, number > 0));
            timeout!(1min, || self.0 + number)
                .ok()
                .filter(|_| number > 0)
                .ok_or(400)
        }

        #[routine]
        async fn note(self: Arc<Self>, log: Log) {
            defer!(log.push(format!("base {}", self.0)));
            cede!();
        }
    }
    fn sendable(service: Arc<impl Native>) -> impl Future<Output = u32> + Send {
        service.double(4)
    }
    let (service, log): (Arc<dyn Boxed>, _) = (Arc::new(Base(1)), Log::default());
    assert_eq!(block_on(sendable(Arc::new(Base(0)))), 8);
    assert_eq!(block_on(service.clone().add(2)), Ok(3));
    assert_eq!(block_on(service.clone().add(0)), Err(400));
    block_on(service.note(log.clone()));
    assert_eq!(log.take(), ["base 1"]);
}

#[shajara::test]
fn one_whose_cleanup_failed_is_not_retried() {
    #[routine]
    async fn transfer(log: Log, rolls_back: bool) -> Result<()> {
        log.push("tried");
        defer!(if !rolls_back {
            Err("rollback")?;
        });
        if rolls_back {
            Err("busy".into())
        } else {
            Ok(())
        }
    }
    let log = Log::default();
    for (rolls_back, tries) in [(true, 3), (false, 1)] {
        assert!(retry!([1ms, 1ms], launched(transfer(log.clone(), rolls_back))).is_err());
        assert_eq!(log.take().len(), tries);
    }
}
