//! The thread-local context that work takes with it when it moves to another thread.

use super::run_state::{Inside, RunStage, RunState};
use crate::base::sync::Arc;
use crate::host::executors::{self, RuntimeHandle};
use crate::host::lifecycle::current;
use crate::host::lifecycle::owner::{OwnedLaunch, RootOwner};
use crate::kernel::{Script, TreeOptions, running};
#[cfg(feature = "tracing")]
use crate::observe::spans;
use crate::ops;
use crate::shared::Clock;

/// The enclosing `run` and launch, the tokio runtime, and the `tracing` subscriber and span.
#[derive(Clone)]
pub(crate) struct Ambient {
    pub(crate) run: Option<Arc<RunState>>,
    launch: Option<Arc<dyn OwnedLaunch>>,
    pub(crate) runtime: Option<RuntimeHandle>,
    /// Whether a test has paused the runtime's clock. Only a launch's context knows.
    pub(super) is_paused: bool,
    #[cfg(feature = "tracing")]
    tracing: Option<(tracing::Dispatch, spans::SpanContext)>,
}

impl Ambient {
    /// For work that the running process waits for.
    pub(crate) fn current() -> Self {
        Self {
            launch: current::launch(),
            ..Self::of_thread()
        }
    }

    /// For the background tasks of a launch that is being polled or started.
    pub(crate) fn of_launch() -> Self {
        let mut ambient = Self::of_thread();
        ambient.note_pause();
        ambient
    }

    fn of_thread() -> Self {
        Self {
            run: RunState::current(),
            launch: None,
            runtime: RuntimeHandle::current(),
            is_paused: false,
            #[cfg(feature = "tracing")]
            tracing: spans::is_traced().then(|| {
                let dispatch = tracing::dispatcher::get_default(Clone::clone);
                (dispatch, spans::SpanContext::current())
            }),
        }
    }

    /// Asks whether the runtime's clock is paused, which only works while it is this thread's runtime.
    fn note_pause(&mut self) {
        self.is_paused = self.may_be_idle() && executors::is_clock_paused();
    }

    /// Asks again if it can, since a test may have paused the clock after the launch's last poll.
    pub(super) fn refresh_pause(&mut self) {
        if self.may_be_idle() && self.runtime == RuntimeHandle::current() {
            self.note_pause();
        }
    }

    /// Whether the runtime runs its tasks only while other code chooses to block on it.
    pub(super) fn may_be_idle(&self) -> bool {
        let is_current_thread = (self.runtime.as_ref()).is_some_and(|it| it.workers().is_none());
        is_current_thread && self.run_of_runtime().is_none()
    }

    /// How far the run has got, if the runtime is that of the run.
    pub(super) fn stage_of_runtime(&self) -> Option<RunStage> {
        self.run_of_runtime().map(RunState::stage)
    }

    fn run_of_runtime(&self) -> Option<&RunState> {
        let runtime = self.runtime.as_ref()?;
        self.run.as_deref().filter(|run| run.is_driving(runtime))
    }

    /// Changes to this thread's runtime, and returns true, if that is another and the old one may be idle.
    pub(crate) fn follow_reader(&mut self) -> bool {
        if !self.may_be_idle() || self.runtime == RuntimeHandle::current() {
            return false;
        }
        self.runtime = RuntimeHandle::current();
        self.note_pause();
        true
    }

    /// The run's launches.
    pub(crate) fn owner(&self) -> Option<&RootOwner> {
        Some(&self.run.as_ref()?.launches)
    }

    /// The clock of this thread's paused runtime, or else of the run that it is working for.
    pub(crate) fn clock() -> Option<Clock> {
        let run = RunState::current();
        if run.as_ref().is_none_or(|run| !run.drives_current_runtime())
            && let Some((clock, _)) = executors::paused::current()
        {
            return Some(clock);
        }
        Some(run?.clock.clone())
    }

    /// Whether this thread works for a run on the virtual clock, or for a paused runtime.
    #[inline]
    pub(crate) fn has_virtual_clock() -> bool {
        RunState::current_if_virtual().is_some() || executors::paused::current().is_some()
    }

    /// Puts a launch on the clock of this thread's runtime, if that is virtual or paused. A thread that
    /// holds that clock could never see it move, and so keeps the real one.
    #[inline]
    pub(crate) fn follow_runtime_clock(options: &mut TreeOptions) {
        if let Some(run) = RunState::current_if_virtual().filter(|run| run.drives_current_runtime())
        {
            if run.is_this_thread() {
                (options.clock, options.idle) = (run.clock.clone(), run.idle.clone());
                Script::adopt(options);
            }
        } else if let Some((clock, idle)) = executors::paused::current() {
            let is_held = !running::is_in_tree() && ops::clock().is_some_and(|it| it.is(&clock));
            if !is_held {
                (options.clock, options.idle) = (clock, Some(idle));
            }
        }
    }

    /// Options with the clock of the run, unless there is nothing to inherit.
    pub(crate) fn options_of_run() -> Option<TreeOptions> {
        let run = RunState::current().filter(|run| run.idle.is_some())?;
        let mut options = TreeOptions::default();
        (options.clock, options.idle) = (run.clock.clone(), run.idle.clone());
        Some(options)
    }

    /// The launch whose `blocking!` closure has called that run.
    pub(crate) fn launch_around_run() -> Option<Arc<dyn OwnedLaunch>> {
        RunState::current()?.outer.as_ref()?.upgrade()
    }

    /// Runs `work` with this context installed on the current thread.
    pub(crate) fn enter<R>(&self, work: impl FnOnce() -> R) -> R {
        self.enter_with(self.runtime.as_ref(), work)
    }

    /// Like `enter`, but with `runtime`, or with the thread's own if that is `None`.
    pub(super) fn enter_with<R>(
        &self,
        runtime: Option<&RuntimeHandle>,
        work: impl FnOnce() -> R,
    ) -> R {
        let _runtime = runtime.map(RuntimeHandle::enter);
        let _inside = (!Inside::is_of(self.run.as_ref())).then(|| Inside::enter(self.run.clone()));
        let _launch = self
            .launch
            .clone()
            .map(|it| current::EnteredLaunch::new(Some(it)));
        #[cfg(feature = "tracing")]
        let _tracing = self.tracing.as_ref().map(|(dispatch, context)| {
            let span = context.clone().enter();
            (span, tracing::dispatcher::set_default(dispatch))
        });
        work()
    }
}
