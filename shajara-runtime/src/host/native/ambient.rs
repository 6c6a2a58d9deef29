//! The thread-local context that work takes with it when it moves to another thread.

use super::run_state::{Inside, RunState};
use crate::base::sync::Arc;
use crate::kernel::Clock;
#[cfg(feature = "tracing")]
use crate::observe::spans;

/// The enclosing `run`, the tokio runtime, and the `tracing` subscriber and span.
#[derive(Clone)]
pub(in crate::host) struct Ambient {
    pub(super) run: Option<Arc<RunState>>,
    #[cfg(feature = "tokio")]
    pub(super) runtime: Option<tokio::runtime::Handle>,
    #[cfg(feature = "tracing")]
    tracing: Option<(tracing::Dispatch, spans::SpanContext)>,
}

impl Ambient {
    pub(in crate::host) fn current() -> Self {
        Self {
            run: RunState::current(),
            #[cfg(feature = "tokio")]
            runtime: tokio::runtime::Handle::try_current().ok(),
            #[cfg(feature = "tracing")]
            tracing: spans::is_traced().then(|| {
                let dispatch = tracing::dispatcher::get_default(Clone::clone);
                (dispatch, spans::SpanContext::current())
            }),
        }
    }

    /// The clock of the run that this thread is working for.
    pub(in crate::host) fn clock() -> Option<Clock> {
        Some(RunState::current()?.clock.clone())
    }

    /// Runs `work` with this context installed on the current thread.
    pub(super) fn enter<R>(&self, work: impl FnOnce() -> R) -> R {
        #[cfg(feature = "tokio")]
        let _runtime = self.runtime.as_ref().map(tokio::runtime::Handle::enter);
        self.enter_on_runtime(work)
    }

    /// Like `enter`, in a task of the context's own runtime.
    pub(super) fn enter_on_runtime<R>(&self, work: impl FnOnce() -> R) -> R {
        let _inside = (!Inside::is_of(self.run.as_ref())).then(|| Inside::enter(self.run.clone()));
        #[cfg(feature = "tracing")]
        let _tracing = self.tracing.as_ref().map(|(dispatch, context)| {
            let span = context.clone().enter();
            (span, tracing::dispatcher::set_default(dispatch))
        });
        work()
    }
}
