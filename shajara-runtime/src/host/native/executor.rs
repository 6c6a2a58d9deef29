//! The executor of a `run`, and the phases of its end (rule 23).

use std::pin::pin;

use super::run_state::{Inside, Listed, RunStage, RunState};
use super::runtimes::{self, RunRuntime};
use super::{home, stranded};
use crate::base::sync::{self, Arc};
use crate::host::current;
use crate::host::launched::Launched;
use crate::host::owner::Ending;
use crate::host::supervisor::{Supervisor, Timekeeper};
use crate::kernel::{LocalTree, Outcome, TreeOptions};
use crate::sys::BlockingGuard;
use crate::sys::os;

/// The executor, and the guards that the run holds on its thread.
pub(super) struct Executor {
    runtime: RunRuntime,
    state: Arc<RunState>,
    _guards: (Option<BlockingGuard>, Inside, current::Entered, Listed),
}

impl Executor {
    pub(super) fn enter(runtime: RunRuntime, state: Arc<RunState>) -> Self {
        Self {
            runtime,
            _guards: (
                BlockingGuard::enter(),
                Inside::enter(Some(state.clone())),
                // What begins in the run belongs to it, and not to a launch around it.
                current::Entered::new(None),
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
        options: TreeOptions,
        supervisor: &Supervisor,
        is_main: bool,
        mut on_entry_end: Option<Box<dyn FnOnce()>>,
    ) -> Outcome {
        // The system gives a signal to the main thread. Any other may see its effects, such as a child's
        // death, before that thread has run the handler.
        let takes_signals = is_main && std::thread::current().name() != Some("main");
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

    /// Ends the launches that began in the run, and its runtime. `ends_input` is whether pending reads of
    /// standard input are ended.
    pub(super) fn finish(self, supervisor: &Supervisor, ends_input: bool) {
        let (state, timekeeper) = (&self.state, self.runtime.timekeeper());

        // Cleanup may need the runtime's sockets and tasks. But a worker that has a local launch may
        // not get to its cleanup before it stops.
        state.set_stage(RunStage::Ending);
        if let Some(end) = end_launches(state, supervisor, timekeeper, |it| it.tree.is_here()) {
            self.runtime.block_on(end);
        }

        state.set_stage(RunStage::Stopped);
        self.runtime.shut_down(ends_input);

        // These are the launches that tokio's tasks have made meanwhile.
        state.launches.close();
        if let Some(end) = end_launches(state, supervisor, None, |_| true) {
            sync::block_on(end);
        }

        state.launches.report_untaken();
        supervisor.clock.stop();
        if state.has_used_own_runtime() {
            runtimes::finish_own_blocking_work(ends_input);
        }
    }
}

/// Returns a future that cancels the run's launches and waits for those that `count`, unless it has none.
fn end_launches<'a>(
    state: &RunState,
    supervisor: &'a Supervisor,
    timekeeper: Option<&'a dyn Timekeeper>,
    counts: fn(&Arc<Launched>) -> bool,
) -> Option<impl Future<Output = ()>> {
    let launches = state.launches.list();
    let has_launches = !launches.is_empty();
    let ended = async move {
        let ending = Ending::begin(&launches);
        drop(launches);
        loop {
            stranded::run_during(ending.launches.wait(counts)).await;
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
