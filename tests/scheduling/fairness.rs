//! A tree shares its thread with its host's other tasks, and keeps to tokio's budget (rule 7).

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use futures_lite::future::{yield_now, zip};
use shajara::launch;
use shajara::prelude::*;
use shajara_tests::ms;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;

use crate::support::hosts::*;

#[derive(Clone, Copy)]
enum Busy {
    Ceding,
    Branching,
    Sending,
}

const WAYS: [Busy; 3] = [Busy::Ceding, Busy::Branching, Busy::Sending];

/// Is always ready, until `stop` is set.
#[routine]
fn busy(way: Busy, stop: Arc<AtomicBool>) -> Result<()> {
    let (sender, receiver) = channel!(1);
    let start = now!();
    while !stop.load(SeqCst) {
        assert!(now!() - start < PATIENCE, "the rest of the thread starved");
        match way {
            Busy::Ceding => cede!(),
            Busy::Branching => branch!(|| ())?,
            Busy::Sending => {
                sender.send(()).await?;
                receiver.recv().await?;
            }
        }
    }
    Ok(())
}

#[test]
fn a_busy_launch_gives_its_thread_back_again_and_again() {
    on_every_host(|| async {
        for way in WAYS {
            let stop = Arc::<AtomicBool>::default();
            let neighbour = async {
                for _ in 0..10 {
                    yield_now().await;
                }
                stop.store(true, SeqCst);
            };
            let (outcome, ()) = zip(launch(busy(way, stop.clone())), neighbour).await;
            outcome.unwrap();
        }
    });
}

/// Sets `stop` after it has had a timer and a socket served by tokio.
async fn use_drivers(stop: Arc<AtomicBool>) -> std::io::Result<()> {
    tokio::time::sleep(ms(1)).await;
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let mut stream = TcpStream::connect(listener.local_addr()?).await?;
    stream.write_all(b"!").await?;
    listener.accept().await?.0.readable().await?;
    stop.store(true, SeqCst);
    Ok(())
}

#[test]
fn a_busy_launch_lets_tokio_serve_other_tasks_timers_and_sockets() {
    on_tokio(|| async {
        for way in WAYS {
            let stop = Arc::<AtomicBool>::default();
            let neighbour = tokio::spawn(use_drivers(stop.clone()));
            launch(busy(way, stop)).await.unwrap();
            neighbour.await.unwrap().unwrap();
        }
    });
}

#[shajara::test(real_clock)]
fn a_busy_run_serves_its_own_timers_and_sockets() -> Result<()> {
    for way in WAYS {
        let stop = Arc::<AtomicBool>::default();
        all!(busy(way, stop.clone()), use_drivers(stop))?;
    }
    Ok(())
}

const MESSAGES: usize = 10_000;
/// How many ready operations tokio allows a task in one poll.
const BUDGET: usize = 128;

/// Empties a full tokio channel, and gives the number of polls that tokio refused.
#[routine]
fn drain() -> Result<usize> {
    let (sender, mut receiver) = mpsc::unbounded_channel();
    (0..MESSAGES).try_for_each(|number| sender.send(number))?;
    let mut polls = 0;
    for number in 0..MESSAGES {
        let receive = poll_fn(|context| {
            polls += 1;
            receiver.poll_recv(context)
        });
        assert_eq!(receive.await, Some(number));
    }
    Ok(polls - MESSAGES)
}

/// Each time that the budget runs out, one poll is refused and the tree yields once.
async fn keeps_to_the_budget() {
    let (mut tree, mut yields) = (pin!(launch(drain())), 0);
    let refused = poll_fn(|context| {
        let poll = tree.as_mut().poll(context);
        yields += usize::from(poll.is_pending());
        poll
    });
    let refused = refused.await.unwrap();
    assert_eq!((refused, yields), (MESSAGES / BUDGET, MESSAGES / BUDGET));
}

#[test]
fn a_launch_in_a_task_yields_when_the_budget_is_spent_and_does_not_spin() {
    on_tokio(keeps_to_the_budget);
}

/// Outside a task, tokio's multi-thread runtime wakes a refused future at once.
#[test]
fn a_launch_under_block_on_yields_when_the_budget_is_spent_and_does_not_spin() {
    for runtime in [current_thread(), multi_thread(1)] {
        runtime.block_on(keeps_to_the_budget());
    }
}

#[test]
fn run_yields_when_the_budget_is_spent_and_does_not_spin() {
    assert_eq!(shajara::run(drain()).unwrap(), MESSAGES / BUDGET);
}

#[test]
fn processes_that_each_want_the_whole_budget_take_turns() {
    #[routine]
    fn contend() -> Result<Vec<usize>> {
        let turns = std::sync::Mutex::new(Vec::new());
        each!(0..3, |process| {
            for _ in 0..4 * BUDGET {
                tokio::task::coop::consume_budget().await;
                turns.lock().unwrap().push(process);
            }
        })?;
        let mut turns = turns.into_inner()?;
        turns.dedup();
        Ok(turns)
    }
    on_tokio(|| async {
        let mut first = launch(contend()).await.unwrap()[..3].to_vec();
        first.sort_unstable();
        assert_eq!(first, [0, 1, 2]);
    });
}

#[test]
fn an_idle_launch_is_not_polled() {
    #[routine]
    fn nap() {
        sleep!(30ms);
    }
    on_every_host(|| async {
        let (mut tree, mut polls) = (pin!(launch(nap())), 0);
        let counted = poll_fn(|context| {
            polls += 1;
            tree.as_mut().poll(context)
        });
        counted.await.unwrap();
        assert!(polls <= 3, "{polls} polls");
    });
}

#[test]
fn items_that_compute_do_not_starve_the_rest_of_their_tree() {
    const ITEMS: usize = 1000;
    for is_flow in [false, true] {
        let ran = AtomicUsize::new(0);
        let compute = || {
            ran.fetch_add(1, SeqCst);
            std::thread::sleep(ms(1));
        };
        let items = work!(|| -> Result<()> {
            if is_flow {
                let numbers = flow!(|| for number in 0..ITEMS {
                    emit!(number);
                });
                each!(numbers, limit = 8, |_| compute())?;
            } else {
                each!(0..ITEMS, limit = 8, |_| compute())?;
            }
            Ok(())
        });
        shajara::run(work!(|| race!(items, || sleep!(1ms)))).unwrap();
        assert!(ran.load(SeqCst) < ITEMS / 4, "{ran:?}");
    }
}

#[shajara::test]
fn a_plain_loop_over_launches_that_are_ready_at_once_yields() -> Result<()> {
    #[routine]
    async fn ready() {}

    async fn repeat() -> &'static str {
        for _ in 0..10_000 {
            ready().await;
        }
        "the loop"
    }

    assert_eq!(race!(repeat(), || "the other arm")?, "the other arm");
    Ok(())
}
