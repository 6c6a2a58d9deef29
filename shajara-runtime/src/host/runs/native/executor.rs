//! The executor of a `run`, and the phases of its end (rule 23).

use std::pin::pin;

use super::RunRuntime;
use crate::base::sync::{self, Arc};
use crate::error::Outcome;
use crate::host::executors::StdinReads;
use crate::host::lifecycle::current;
use crate::host::lifecycle::owner::{self, Ending, OwnedLaunch};
use crate::host::lifecycle::platform::run_state::{Inside, ListedRun, RunStage, RunState};
use crate::host::lifecycle::platform::{home, own_runtime};
use crate::host::runs::supervisor::Supervisor;
use crate::host::runs::timekeeper::Timekeeper;
use crate::kernel::{LocalTree, TreeOptions};
use crate::sys::BlockingGuard;
use crate::sys::os;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum RunKind {
    Plain,
    /// That of `main`, which takes signals, keeps spans although there is no `tracing` subscriber yet, and
    /// ends reads of standard input.
    Main,
}

/// The executor, and the guards that the run holds on its thread.
pub(super) struct RunExecutor {
    runtime: RunRuntime,
    state: Arc<RunState>,
    _guards: (
        Option<BlockingGuard>,
        Inside,
        current::EnteredLaunch,
        ListedRun,
    ),
}

impl RunExecutor {
    pub(super) fn enter(runtime: RunRuntime, state: Arc<RunState>) -> Self {
        Self {
            runtime,
            _guards: (
                BlockingGuard::enter(),
                Inside::enter(Some(state.clone())),
                // What begins in the run belongs to it, and not to a launch around it.
                current::EnteredLaunch::new(None),
                state.list(),
            ),
            state,
        }
    }

    /// Blocks this thread on the run's tree, until that has converged. Calls `on_entry_end` as soon as it
    /// finds that the entry has left its body.
    pub(super) fn drive(
        &self,
        tree: LocalTree<'_>,
        mut options: TreeOptions,
        supervisor: &Supervisor,
        kind: RunKind,
        mut on_entry_end: Option<Box<dyn FnOnce()>>,
    ) -> Outcome {
        // The system gives a signal to the main thread. Any other may see its effects, such as a child's
        // death, before that thread has run the handler.
        let takes_signals = kind == RunKind::Main && std::thread::current().name() != Some("main");
        options.timer = self.runtime.timer();
        tree.start(options);
        let run = supervisor.supervise(Some(tree), self.runtime.timekeeper(), |context| {
            if takes_signals {
                os::signals::deliver_pending();
            }
            let poll = tree.poll(context);
            if let Some(on_entry_end) = on_entry_end.take_if(|_| tree.is_entry_over()) {
                on_entry_end();
            }
            poll
        });
        self.runtime.block_on(home::serve_during(run))
    }

    /// Ends the launches that began in the run, and its runtime.
    pub(super) fn finish(self, supervisor: &Supervisor, kind: RunKind) {
        let reads = match kind {
            RunKind::Main => StdinReads::End,
            RunKind::Plain => StdinReads::Wait,
        };
        let (state, timekeeper) = (&self.state, self.runtime.timekeeper());

        // Cleanup may need the runtime's sockets and tasks. But a worker that has a local launch may
        // not get to its cleanup before it stops.
        state.set_stage(RunStage::Ending);
        if let Some(end) = end_launches(state, supervisor, timekeeper, |it| it.is_here()) {
            self.runtime.block_on(end);
        }

        state.set_stage(RunStage::Stopped);
        self.runtime.shut_down(reads);

        // These are the launches that tokio's tasks have made meanwhile.
        state.launches.close();
        if let Some(end) = end_launches(state, supervisor, None, |_| true) {
            sync::block_on(end);
        }

        state.launches.report_untaken();
        supervisor.clock.stop();
        if state.has_used_own_runtime() {
            own_runtime::finish_blocking_work(reads);
        }
    }
}

/// Returns a future that cancels the run's launches and waits for those that `count`, unless it has none.
fn end_launches<'a>(
    state: &RunState,
    supervisor: &'a Supervisor,
    timekeeper: Option<&'a dyn Timekeeper>,
    counts: fn(&Arc<dyn OwnedLaunch>) -> bool,
) -> Option<impl Future<Output = ()>> {
    let launches = state.launches.list();
    let has_launches = !launches.is_empty();
    let ended = async move {
        let ending = Ending::begin(&launches);
        drop(launches);
        loop {
            home::wait_for_cleanup(owner::emptied(&ending.launches, counts)).await;
            if !ending.release_daemon() {
                return;
            }
        }
    };
    has_launches.then_some(home::serve_during(async move {
        let mut ended = pin!(ended);
        let poll = |context: &mut std::task::Context<'_>| ended.as_mut().poll(context);
        supervisor.supervise(None, timekeeper, poll).await;
    }))
}
