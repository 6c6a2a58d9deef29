//! Chooses where a background task runs, and keeps it running to its end (rule 23).
//!
//! The choice is made once. Spawning enters no tokio runtime, since a destructor may be running where tokio
//! does not allow that. If the chosen runtime shuts down, the task moves to shajara's own, unless its tree
//! follows that runtime's paused clock and is therefore dropped at once (rule 46).

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use super::ambient::Ambient;
use super::own_runtime;
use super::run_state::RunStage;
use super::stranded;
use crate::error::call_out;
use crate::host::executors::{self, RuntimeHandle};
use crate::host::lifecycle::task::{BackgroundTask, Purpose};

/// How many threads are waiting for the cleanup at the end of the program. While any is, new tasks go to
/// shajara's own runtime.
pub(super) static EXIT_WAITS: AtomicUsize = AtomicUsize::new(0);

/// Runs `task` with `ambient` around it: on the ambient runtime if that can be relied on, or else on
/// shajara's own.
pub(crate) fn spawn(mut ambient: Ambient, purpose: Purpose, task: impl BackgroundTask) {
    if purpose != Purpose::Work {
        ambient.refresh_pause();
    }
    let is_reliable = purpose == Purpose::Work || ambient.is_paused || !ambient.may_be_idle();
    // The thread that is ending the program may be the one that the runtime needs.
    match ambient
        .runtime
        .clone()
        .filter(|_| is_reliable && EXIT_WAITS.load(SeqCst) == 0)
    {
        Some(runtime) => runtime.spawn(OnRuntime {
            needs_own_runtime: needs_own_runtime(&ambient, purpose),
            unfinished: Some((ambient, task)),
        }),
        None => spawn_on_own(ambient, task),
    }
}

/// Whether a task makes its new sockets, timers and tasks on shajara's runtime. Cleanup does, since they
/// would fail when another runtime shuts down, unless a run will wait for it first or the clock is paused.
pub(super) fn needs_own_runtime(ambient: &Ambient, purpose: Purpose) -> bool {
    if purpose == Purpose::Work {
        return false;
    }
    match (purpose, ambient.stage_of_runtime()) {
        (_, Some(RunStage::Running)) => false,
        (Purpose::LastCleanup, Some(RunStage::Ending)) => false,
        _ => !ambient.is_paused,
    }
}

/// Returns shajara's runtime, and has the ambient run wait for the writes that are left on it.
pub(super) fn use_own_runtime(ambient: &Ambient) -> Option<RuntimeHandle> {
    if let Some(run) = &ambient.run {
        run.note_use_of_own_runtime();
    }
    own_runtime::handle()
}

fn spawn_on_own(ambient: Ambient, mut task: impl BackgroundTask) {
    // If no thread can start, whoever runs the task lends it the runtime that it had.
    let fallback = match use_own_runtime(&ambient) {
        Some(_) => None,
        None => ambient.runtime.clone(),
    };
    let task = poll_fn(move |context| poll(&ambient, fallback.as_ref(), &mut task, context));
    if let Err(task) = own_runtime::spawn(task) {
        stranded::spawn(task);
    }
}

/// Polls a task once. If the poll itself panics, the tree is broken and is not driven again.
pub(crate) fn poll(
    ambient: &Ambient,
    runtime: Option<&RuntimeHandle>,
    task: &mut impl BackgroundTask,
    context: &mut Context<'_>,
) -> Poll<()> {
    let mut poll = Poll::Ready(());
    call_out(|| poll = ambient.enter_with(runtime, || task.poll(context)));
    poll
}

/// A task on a runtime that is not shajara's. If it is dropped unfinished, that runtime has shut down.
struct OnRuntime<T: BackgroundTask> {
    unfinished: Option<(Ambient, T)>,
    needs_own_runtime: bool,
}

impl<T: BackgroundTask> Future for OnRuntime<T> {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let this = self.get_mut();
        let Some((ambient, task)) = &mut this.unfinished else {
            return Poll::Ready(());
        };
        let runtime = this.needs_own_runtime.then(|| use_own_runtime(ambient));
        let poll = poll(ambient, runtime.flatten().as_ref(), task, context);
        if poll.is_ready() {
            this.unfinished = None;
        }
        poll
    }
}

impl<T: BackgroundTask> Drop for OnRuntime<T> {
    fn drop(&mut self) {
        let Some((ambient, mut task)) = self.unfinished.take() else {
            return;
        };
        let has_crashed = ambient.is_paused && task.follows_paused_clock();
        if let Some(runtime) = ambient.runtime.as_ref().filter(|_| has_crashed) {
            executors::paused::crash(runtime);
        }
        if task.lose_runtime() && !(has_crashed && finish_here(&ambient, &mut task)) {
            spawn_on_own(ambient, task);
        }
    }
}

/// Polls a task until it ends or has to wait, and returns whether it has ended. A simulation needs the
/// sockets of a crashed host dropped on its own thread, and before its next step.
fn finish_here(ambient: &Ambient, task: &mut impl BackgroundTask) -> bool {
    let (woken, unparker) = parking::pair();
    let waker = Waker::from(unparker);
    while poll(ambient, None, task, &mut Context::from_waker(&waker)).is_pending() {
        if !woken.park_timeout(Duration::ZERO) {
            return false;
        }
    }
    true
}
