//! Wakers: from other threads, after their process or tree has ended, and never without cause.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::thread;

use futures_lite::future::block_on;
use shajara::prelude::*;
use shajara_tests::{Log, Reports, ending, ms, reply};

async fn own_waker() -> Waker {
    poll_fn(|context| Poll::Ready(context.waker().clone())).await
}

#[test]
fn a_waker_works_from_another_thread_every_time() {
    #[routine]
    fn ask(requests: mpsc::Sender<Waker>, answers: &AtomicU32) {
        for round in 1..=500 {
            requests.send(own_waker().await).unwrap();
            poll_fn(|_| match answers.load(SeqCst) == round {
                true => Poll::Ready(()),
                false => Poll::Pending,
            })
            .await;
        }
    }

    let (answers, (requests, wakers)) = (&AtomicU32::new(0), mpsc::channel::<Waker>());
    thread::scope(|threads| {
        threads.spawn(move || {
            for waker in wakers {
                answers.fetch_add(1, SeqCst);
                waker.wake();
            }
        });
        shajara::run(ask(requests, answers)).unwrap();
    });
    assert_eq!(answers.load(SeqCst), 500);
}

#[test]
fn a_waker_does_nothing_after_its_tree_has_ended() {
    #[routine]
    fn keep() -> Result<Waker> {
        Ok(own_waker().await)
    }

    #[routine]
    fn count_polls(stale: &Waker) -> Result<u32> {
        let mut polls = 0;
        let idle = poll_fn(|_| {
            polls += 1;
            stale.wake_by_ref();
            Poll::<()>::Pending
        });
        assert_eq!(ending(&timeout!(1ms, idle)), "timeout");
        Ok(polls)
    }

    let stale = shajara::run(keep()).unwrap();
    stale.wake_by_ref();
    let runtime = shajara::Runtime::new().virtual_clock();
    assert_eq!(runtime.run(count_polls(&stale)).unwrap(), 1);
    thread::spawn(move || stale.wake()).join().unwrap();
}

#[shajara::test]
fn a_stray_wake_ends_no_sleep_and_no_wait_for_a_scope() -> Result<()> {
    let log = Log::default();
    let start = now!();
    let ended = spawn!(own_waker()).await?;
    branch!(|| {
        let waker = own_waker().await;
        daemon!(move || loop {
            waker.wake_by_ref();
            ended.wake_by_ref();
            sleep!(1ms);
        });
        sleep!(10ms);
        log.push(branch!(reply(10, "branch"))?);
        log.push(race!(reply(10, "race"), reply(20, "lost"))?);
        Ok(())
    })?;
    assert_eq!(log.take(), ["branch", "race"]);
    assert_eq!(now!() - start, ms(30));
    Ok(())
}

#[shajara::test]
fn a_process_keeps_its_waker_from_turn_to_turn() {
    let first = own_waker().await;
    spawn!(|| drop(own_waker().await));
    sleep!(1ms);
    assert!(first.will_wake(&own_waker().await));
}

#[shajara::test]
fn a_foreign_waker_that_panics_is_reported_and_keeps_nobody_asleep() -> Result<()> {
    struct Broken;

    impl Wake for Broken {
        fn wake(self: Arc<Self>) {
            panic!("in a waker");
        }
    }

    let reports = Reports::about("shajara");
    let broken = Waker::from(Arc::new(Broken));
    let (sender, receiver): (shajara::Sender<()>, _) = channel!();
    let mut first = pin!(receiver.recv());
    assert!(
        first
            .as_mut()
            .poll(&mut Context::from_waker(&broken))
            .is_pending()
    );
    all!(|| assert!(receiver.recv().await.is_err()), || sender
        .close())?;
    assert!(reports.take().contains(&"panicked: in a waker".to_owned()));
    Ok(())
}

#[test]
fn an_idle_tree_is_not_polled() {
    #[routine]
    fn idle() {
        daemon!(std::future::pending::<()>());
        daemon!(|| sleep!(60min));
        sleep!(50ms);
    }

    let (mut tree, mut polls) = (pin!(shajara::launch(idle())), 0);
    let outcome = block_on(poll_fn(|context| {
        polls += 1;
        tree.as_mut().poll(context)
    }));
    outcome.unwrap();
    // Besides the first and the last, each of its few polls may use up a time slice.
    assert!(polls <= 8, "it was polled {polls} times");
}

/// Rule 19. The address in this waker is 0, which must not be taken for that of a process's own.
#[test]
fn handles_can_be_polled_outside_a_tree_with_a_waker_that_points_nowhere() {
    #[routine]
    fn poll_on_a_thread() -> Result<[bool; 3]> {
        let ((_sender, receiver), (_settle, promise)) = (channel!(), future!());
        let signal = cancel_signal!();
        Ok(blocking!(|| {
            let context = &mut Context::from_waker(Waker::noop());
            let message: Poll<Result<(), _>> = pin!(receiver.recv()).poll(context);
            let value: Poll<Result<(), _>> = pin!(promise).poll(context);
            let set = pin!(signal).poll(context);
            [message.is_pending(), value.is_pending(), set.is_pending()]
        })?)
    }

    assert_eq!(shajara::run(poll_on_a_thread()).unwrap(), [true; 3]);
}
