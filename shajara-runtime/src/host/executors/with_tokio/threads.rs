//! Counts the threads of a tokio runtime that shajara builds, so that it can tell when they are idle.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::task::Waker;
use std::time::Duration;

use tokio::runtime::Builder;

use crate::host::executors::StdinReads;
use crate::host::executors::pools::stack_size;
#[cfg(any(unix, windows))]
use crate::sys::os::stdin::Readers;

/// The threads of a runtime's blocking pool.
///
/// tokio runs its workers on that pool too, and any thread may run a worker at one time and a
/// blocking task at another. So the threads are counted, but never told apart.
#[derive(Default)]
pub(crate) struct TokioThreads {
    /// The number of threads that the workers occupy.
    workers: AtomicUsize,
    /// The number of threads, including any that are about to be spawned.
    count: Mutex<usize>,
    stopped: Condvar,
    /// Is woken whenever a thread stops.
    waker: crate::base::sync::Mutex<Option<Waker>>,
    #[cfg(any(unix, windows))]
    readers: Arc<Readers>,
}

impl TokioThreads {
    /// Finishes `builder`, and keeps track of the threads of its runtime. Each first calls `on_start`.
    pub(crate) fn of(
        builder: &mut Builder,
        on_start: impl Fn() + Send + Sync + 'static,
    ) -> Arc<Self> {
        let threads = Arc::new(Self::default());
        let [named, _started, stopped] = [(); 3].map(|()| threads.clone());
        builder.thread_name_fn(move || {
            *named.count() += 1;
            "tokio-rt-worker".to_owned()
        });
        builder.on_thread_start(move || {
            on_start();
            #[cfg(any(unix, windows))]
            _started.readers.add_this_thread();
        });
        builder.on_thread_stop(move || {
            *stopped.count() -= 1;
            stopped.stopped.notify_all();
            if let Some(waker) = &*stopped.waker.lock() {
                waker.wake_by_ref();
            }
        });
        builder.thread_stack_size(stack_size());
        threads
    }

    fn count(&self) -> std::sync::MutexGuard<'_, usize> {
        self.count.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn running(&self) -> usize {
        *self.count()
    }

    pub(crate) fn set_waker(&self, waker: Option<Waker>) {
        *self.waker.lock() = waker;
    }

    /// Waits for threads that are about to stop. It gives up if another thread has started a task meanwhile.
    pub(crate) fn wait_until_none(&self) {
        let limit = Duration::from_secs(1);
        drop(
            self.stopped
                .wait_timeout_while(self.count(), limit, |count| *count > 0),
        );
    }

    /// Blocks until no more than `count` threads are left.
    pub(crate) fn wait_until_at_most(&self, count: usize) {
        drop(self.stopped.wait_while(self.count(), |left| *left > count));
    }

    /// Notes that the threads so far are the workers. Call it once the runtime has been built.
    pub(crate) fn note_workers(&self) {
        self.workers.store(*self.count(), SeqCst);
    }

    /// If `reads` says so, ends the pool's reads of standard input, now and until the guard is dropped.
    pub(crate) fn end_input(&self, reads: StdinReads) -> Option<impl Sized + use<>> {
        if reads == StdinReads::Wait || self.running() <= self.workers.load(SeqCst) {
            return None;
        }
        #[cfg(any(unix, windows))]
        return self.readers.end_input();
        #[cfg(not(any(unix, windows)))]
        Some(())
    }
}
