//! Builds a tokio runtime whose hooks act for one run at a time.

use std::io;
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};

use super::drivers;
use super::timekeeper::RunTimekeeper;
use crate::base::sync::{Arc, Mutex, Weak};
use crate::error::catch;
use crate::host::executors::{TokioThreads, optional};
use crate::host::lifecycle::platform::run_state::{Inside, RunState};

/// For how long after it was built a runtime may serve another run. Its paused clock is then behind the real
/// one by no more than a tick of its timers, which matters to a deadline that is made from `Instant::now`.
const FRESH_FOR: Duration = Duration::from_millis(1);

pub(super) struct HookedRuntime {
    pub(super) runtime: Runtime,
    pub(super) threads: Arc<TokioThreads>,
    served: Arc<Mutex<Served>>,
    /// When it was built, on its own clock.
    built: tokio::time::Instant,
}

/// What the hooks act for.
struct Served {
    /// The run holds a handle of the runtime, and so of its hooks.
    run: Weak<RunState>,
    timekeeper: Option<Arc<RunTimekeeper>>,
}

impl HookedRuntime {
    /// Makes a runtime with that many workers, or with tokio's default. With 1, it is a current-thread
    /// runtime. Panics if this thread may not block.
    #[track_caller]
    pub(super) fn new(
        workers: Option<usize>,
        run: &Arc<RunState>,
        io_wait: Option<Duration>,
    ) -> io::Result<Self> {
        let mut builder = match workers {
            Some(1) => Builder::new_current_thread(),
            _ => Builder::new_multi_thread(),
        };
        if let Some(workers) = workers {
            builder.worker_threads(workers);
        }
        let served = Arc::new(Mutex::new(Served {
            run: Arc::downgrade(run),
            timekeeper: None,
        }));
        let starting = served.clone();
        let threads = TokioThreads::of(&mut builder, move || {
            let run = starting.lock().run.upgrade();
            Inside::enter_for_good(run);
        });
        if run.clock.is_virtual() {
            drivers::enable(&mut builder, io_wait);
            // A thread of the pool then stands for a task that is under way.
            builder.thread_keep_alive(Duration::ZERO);
            builder.on_thread_park(hook(&served, RunTimekeeper::before_park));
            builder.on_thread_unpark(hook(&served, RunTimekeeper::after_park));
        } else {
            builder.enable_all();
        }
        // tokio panics if the system refuses it a worker.
        let runtime = catch(|| builder.build())
            .map_err(|panic| io::Error::other(panic.into_raw().message()))??;
        threads.note_workers();
        // tokio has no way to ask whether this thread may block, so try it.
        match catch(|| runtime.block_on(async { tokio::time::Instant::now() })) {
            Ok(built) => Ok(Self {
                runtime,
                threads,
                served,
                built,
            }),
            Err(refusal) => {
                refusal.discard();
                runtime.shutdown_background();
                panic!(
                    "`shajara::run` was called in an async tokio task, where it would block the \
                     runtime's thread; use `shajara::launch(routine).await`"
                );
            }
        }
    }

    /// Has the hooks act for a run on the virtual clock, and returns what moves that clock.
    pub(super) fn serve_virtual(
        &self,
        run: &Arc<RunState>,
        io_wait: Option<Duration>,
    ) -> Arc<RunTimekeeper> {
        let _entered = self.runtime.enter();
        let tracker = run.idle.clone().expect("a virtual clock has a tracker");
        let (clock, threads) = (run.clock.clone(), self.threads.clone());
        let timekeeper = Arc::new(RunTimekeeper::start(clock, tracker, threads, io_wait));
        *self.served.lock() = Served {
            run: Arc::downgrade(run),
            timekeeper: Some(timekeeper.clone()),
        };
        timekeeper
    }

    /// Whether the run that it has served has left nothing that another run could tell from a new runtime:
    /// no task, thread or launch, and no time gone by on its clock.
    pub(super) fn is_as_new(&self) -> bool {
        let has_nothing_left = |run: Arc<RunState>| {
            let is_idle = run.idle.as_ref().is_some_and(|it| it.workload().busy == 0);
            is_idle && run.launches.list().is_empty()
        };
        let run = self.served.lock().run.upgrade();
        let _entered = self.runtime.enter();
        let has_moved = optional::has_test_util() && tokio::time::Instant::now() != self.built;
        run.is_some_and(has_nothing_left)
            && self.threads.running() == 0
            && self.runtime.metrics().num_alive_tasks() == 0
            && !has_moved
            && self.built.into_std().elapsed() < FRESH_FOR
    }
}

/// Makes a hook that calls the timekeeper of the run being served.
fn hook(served: &Arc<Mutex<Served>>, call: fn(&RunTimekeeper)) -> impl Fn() + use<> {
    let served = served.clone();
    move || {
        let timekeeper = served.lock().timekeeper.clone();
        if let Some(timekeeper) = timekeeper {
            call(&timekeeper);
        }
    }
}
