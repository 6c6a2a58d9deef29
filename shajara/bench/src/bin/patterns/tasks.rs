//! Many small pieces of work that run by themselves.

use std::time::Duration;

use futures::FutureExt;
use shajara::prelude::*;
use tokio::task::JoinSet;

use crate::{in_task, one_thread, ours};

/// Background jobs that shutdown waits for. The peer counts its tasks as tokio-util's `TaskTracker` does.
pub mod scope_spawns {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicU64, Ordering::*};

    use super::*;
    pub const OPS: u64 = 64_000;

    async fn job(done: Arc<AtomicU64>) {
        futures_lite::future::yield_now().await;
        done.fetch_add(1, Relaxed);
    }

    /// Starts the jobs sixteen at a time, so that few are alive at once.
    async fn start(spawn: impl Fn(Arc<AtomicU64>)) -> Arc<AtomicU64> {
        let done = Arc::new(AtomicU64::new(0));
        for _ in 0..OPS / 16 {
            (0..16).for_each(|_| spawn(done.clone()));
            futures_lite::future::yield_now().await;
        }
        done
    }

    pub fn shajara() -> u64 {
        let task = async {
            let jobs = shajara::Scope::new();
            let done = start(|done| jobs.spawn(work!(move || job(done).await))).await;
            jobs.drain(Duration::from_secs(60)).await.unwrap();
            done.load(Relaxed)
        };
        in_task(task)
    }

    struct Token(Arc<(AtomicU64, tokio::sync::Notify)>);

    impl Drop for Token {
        fn drop(&mut self) {
            if self.0.0.fetch_sub(1, Release) == 1 {
                self.0.1.notify_one();
            }
        }
    }

    pub fn peer() -> u64 {
        let task = async {
            let own = Token(Arc::new((AtomicU64::new(1), Default::default())));
            let tracker = own.0.clone();
            let done = start(|done| {
                tracker.0.fetch_add(1, Relaxed);
                let token = Token(tracker.clone());
                tokio::spawn(job(done).map(move |()| drop(token)));
            });
            let done = done.await;
            drop(own);
            tracker.1.notified().await;
            done.load(Relaxed)
        };
        in_task(task)
    }
}

/// Work that is not `Send`, and yields once. Plain async code starts it and awaits it.
pub mod local_launches {
    use std::rc::Rc;

    use tokio::task::{LocalSet, spawn_local};

    use super::*;
    pub const OPS: u64 = 64_000;

    async fn job(value: Rc<u64>) -> u64 {
        futures_lite::future::yield_now().await;
        *value
    }

    fn repeat(start: impl AsyncFn(Rc<u64>) -> u64) -> u64 {
        one_thread(LocalSet::new().run_until(async {
            let (one, mut total) = (Rc::new(1), 0);
            for _ in 0..OPS {
                total += start(one.clone()).await;
            }
            total
        }))
    }

    pub fn shajara() -> u64 {
        repeat(async |value| {
            let work = work!(move || -> Result<u64> { Ok(job(value).await) });
            shajara::launch_local(work).await.unwrap()
        })
    }

    pub fn peer() -> u64 {
        repeat(async |value| spawn_local(job(value)).await.unwrap())
    }
}

/// A hundred tasks that each sleep for 1 to 4 ms, again and again.
pub mod timers_fire {
    use super::*;
    pub const OPS: u64 = 5_000;
    const TASKS: u64 = 100;

    fn nap(task: u64) -> Duration {
        Duration::from_micros(1_000 + 31 * task)
    }

    pub fn shajara() -> u64 {
        ours(work!(|| {
            let naps = each!(0..TASKS, |task| {
                for _ in 0..OPS / TASKS {
                    sleep!(nap(task));
                }
                OPS / TASKS
            })?;
            Ok(naps.iter().sum())
        }))
    }

    pub fn peer() -> u64 {
        let sleeper = async |task| {
            for _ in 0..OPS / TASKS {
                tokio::time::sleep(nap(task)).await;
            }
            OPS / TASKS
        };
        one_thread(async {
            (0..TASKS)
                .map(sleeper)
                .collect::<JoinSet<_>>()
                .join_all()
                .await
                .iter()
                .sum()
        })
    }
}
