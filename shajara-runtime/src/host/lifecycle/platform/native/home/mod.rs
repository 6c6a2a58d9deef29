//! The *home* of a local launch: the thread that made it, which alone runs its background tasks.
//!
//! Any thread may cancel the launch or wake its task. That only queues a poll at home, and wakes those
//! who serve the queue there:
//!
//! - a [`QueuePoller`], which is a future that may be waiting for such a task: a `run`, a local launch,
//!   or the wait for a `Scope`;
//! - a [`QueueTask`](queue_task::QueueTask), which is a task of the thread's own executor;
//! - the end of the thread.
//!
//! The tasks belong to the home and to no executor, so an executor that shuts down loses none. The
//! queue is never served inside a tree, since a poll could then need the lock of that very tree.
//!
//! The files here call each other: the end of the thread serves the queue while it waits, and a launch that is
//! dropped after that end, and so finds nobody to serve the queue, closes the home again.

mod queue_task;
mod serve;
pub(super) mod stall;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::future::poll_fn;
use std::io;
use std::mem::{self, ManuallyDrop};

use async_task::Runnable;

use self::serve::serving;
pub use self::serve::set_local_spawner;
pub(crate) use self::serve::{
    QueuePoller, finish_or_find_executor, require_executor, serve_during, wait_for_cleanup,
    wake_executor,
};
use super::ambient::Ambient;
use super::background;
use crate::base::label::Label;
use crate::base::sync::{Arc, Mutex};
use crate::error::{RawFailure, ScopeError, call_out, report};
use crate::host::executors::RuntimeHandle;
use crate::host::lifecycle::owner::{self, OwnedLaunch};
use crate::host::lifecycle::task::{BackgroundTask, Purpose};
use crate::kernel::running;
use crate::shared::{Membership, Phase, TreeSet};

std::thread_local! {
    /// Has no destructor, so that the destructors of other thread-locals can drop launches.
    static HOME: ManuallyDrop<RefCell<Option<Arc<Home>>>> =
        const { ManuallyDrop::new(RefCell::new(None)) };
    static END: EndOfThread = const { EndOfThread };
}

#[derive(Default)]
pub(crate) struct Home {
    launches: TreeSet<dyn OwnedLaunch>,
    /// The launches that have a background task. Its watchers are those who serve the queue.
    tasks: TreeSet<dyn OwnedLaunch>,
    state: Mutex<HomeState>,
}

#[derive(Default)]
struct HomeState {
    polls: VecDeque<Runnable>,
    /// How many `QueueTask`s have started.
    queue_tasks: u64,
    /// Whether the `QueueTask` that started last is still there.
    has_queue_task: bool,
    has_warned: bool,
}

impl Home {
    /// Returns the home for a launch that this thread makes.
    pub(crate) fn here() -> Option<Arc<Self>> {
        let new = || {
            // Thread-locals are destroyed newest first, and the last cleanup may still need tokio's.
            let _ = RuntimeHandle::current();
            let _ = END.try_with(|_| ());
            Arc::default()
        };
        Some(HOME.with(|home| home.borrow_mut().get_or_insert_with(new).clone()))
    }

    /// Has the end of the thread cancel `launched`.
    pub(crate) fn admit(&self, launched: Arc<dyn OwnedLaunch>) -> Membership<dyn OwnedLaunch> {
        self.launches.insert(launched)
    }

    /// Has the queue served until `launched` has ended.
    pub(crate) fn expect_task(
        &self,
        launched: Arc<dyn OwnedLaunch>,
    ) -> Membership<dyn OwnedLaunch> {
        self.tasks.insert(launched)
    }

    pub(crate) fn spawn(
        self: Arc<Self>,
        ambient: Ambient,
        purpose: Purpose,
        mut task: impl BackgroundTask,
    ) {
        let task = poll_fn(move |context| {
            // The thread may be outside the launch's runtime by now, or may never have had one.
            let runtime = match purpose {
                Purpose::Work => None,
                _ if background::needs_own_runtime(&ambient, purpose) => {
                    background::use_own_runtime(&ambient)
                }
                _ => ambient.runtime.clone(),
            };
            background::poll(&ambient, runtime.as_ref(), &mut task, context)
        });
        let schedule = move |poll| {
            let mut state = self.state.lock();
            state.polls.push_back(poll);
            let was_empty = state.polls.len() == 1;
            drop(state);
            if was_empty {
                self.tasks.notify();
            }
        };
        let (first_poll, task) = async_task::spawn(task, schedule);
        task.detach();
        first_poll.schedule();
    }

    #[inline]
    fn current() -> Option<Arc<Self>> {
        HOME.with(|home| home.borrow().clone())
    }

    fn current_with_tasks() -> Option<Arc<Self>> {
        Self::current().filter(|home| !home.tasks.is_empty())
    }

    /// Runs the polls that are queued now.
    fn run_queued(&self) {
        if !running::is_in_tree() {
            let polls = mem::take(&mut self.state.lock().polls);
            serving(|| {
                for poll in polls {
                    poll.run();
                }
            });
        }
    }

    /// Cancels every launch, and blocks until they have cleaned up.
    fn close(&self) {
        // Code in a tree has called `exit`, and the cleanup may be waiting for that very code.
        if running::is_in_tree() {
            return;
        }
        self.launches.cancel(|launched| launched.clone().cancel());
        let stalled = stall::wait(&self.tasks, |_| true);
        if !stalled.is_empty() {
            let text = format!(
                "a thread ended before the cleanup of its local launches, which has stalled and is \
                 dropped by force:\n{}",
                owner::snapshot(stalled.clone(), Phase::Closed)
            );
            let failure = RawFailure::error(io::Error::other(text));
            report(ScopeError::of(Label::OUTSIDE, failure));
            for launched in stalled {
                launched.force();
            }
            stall::wait(&self.tasks, |_| true);
        }
    }
}

struct EndOfThread;

impl Drop for EndOfThread {
    fn drop(&mut self) {
        if let Some(home) = Home::current() {
            call_out(|| home.close());
            // A launch that a later destructor drops has been finished here.
            HOME.with(|home| home.take());
        }
    }
}
