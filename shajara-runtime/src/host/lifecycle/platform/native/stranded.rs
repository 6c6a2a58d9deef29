//! A queue of *stranded* polls: polls of background cleanup for which no thread could be spawned.
//!
//! Any thread that waits for cleanup runs these polls itself: in `Scope::cancel`, at the end of a
//! `run`, and at the end of the program.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::task::Waker;

use async_task::Runnable;
use slotmap::{DefaultKey, SlotMap};

static STRANDED: LazyLock<Mutex<Stranded>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Stranded {
    polls: VecDeque<Runnable>,
    waiters: SlotMap<DefaultKey, Waker>,
}

fn stranded() -> MutexGuard<'static, Stranded> {
    STRANDED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes a task whose polls are all stranded.
pub(crate) fn spawn(task: impl Future<Output = ()> + Send + 'static) {
    let (first_poll, task) = async_task::spawn(task, push);
    task.detach();
    first_poll.schedule();
}

fn push(poll: Runnable) {
    let mut stranded = stranded();
    stranded.polls.push_back(poll);
    let waiters = Vec::from_iter(stranded.waiters.drain());
    drop(stranded);
    for (_, waiter) in waiters {
        waiter.wake();
    }
}

/// Runs the oldest poll, and returns whether there was one.
fn run_one() -> bool {
    let poll = stranded().polls.pop_front();
    poll.map(Runnable::run).is_some()
}

/// Awaits `future`, and meanwhile runs stranded polls.
pub(crate) async fn run_during<F: Future>(future: F) -> F::Output {
    let (mut future, mut _waiting) = (pin!(future), None);
    poll_fn(|context| {
        let waker = context.waker().clone();
        let key = stranded().waiters.insert(waker);
        _waiting = Some(WakerEntry(key));
        if run_one() {
            context.waker().wake_by_ref();
        }
        future.as_mut().poll(context)
    })
    .await
}

/// Unregisters a waker on drop.
struct WakerEntry(DefaultKey);

impl Drop for WakerEntry {
    fn drop(&mut self) {
        let waker = stranded().waiters.remove(self.0);
        drop(waker);
    }
}
