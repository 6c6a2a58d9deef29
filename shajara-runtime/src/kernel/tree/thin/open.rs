//! Which scopes open thin.

use std::sync::OnceLock;
use std::task::Context;

use super::arms::share_budget;
use super::journal::FirstPoll;
use super::{Base, Step, ThinKind, ThinPoll, ThinScope, ThinScopes};
use crate::kernel::task::{SourceDaemon, Task};
use crate::kernel::tree::current::with_thin;
use crate::kernel::tree::schedule::{PollFlags, poll_flags};
use crate::kernel::tree::{Flags, Tree, with_process};
use crate::shared::Clock;

/// What a thin scope opens with, besides its entry.
pub(super) type ThinOpening = (ThinKind, Option<SourceDaemon>);

/// Opens a thin scope under the running frame, and gives its entry a first poll. Gives the task back if
/// the scope has to be in the tree, as it does if `opening` gives `None`.
#[inline(always)]
pub(in crate::kernel::tree) fn try_open(
    task: Task,
    opening: impl FnOnce(Base<'_>) -> Option<ThinOpening>,
    context: &mut Context<'_>,
) -> Result<Step, Task> {
    if !poll_flags::may_poll_in_place() {
        return Err(task);
    }
    with_thin(
        #[inline(always)]
        |poll| match poll {
            Some(poll) => poll.try_open(task, opening, context),
            None => with_process(|tree| tree.try_open_thin(task, opening, context)),
        },
    )
}

impl<'a> ThinPoll<'a> {
    #[inline(always)]
    fn try_open(
        &self,
        task: Task,
        opening: impl FnOnce(Base<'_>) -> Option<ThinOpening>,
        context: &mut Context<'_>,
    ) -> Result<Step, Task> {
        let (site, history) = (task.site(), self.base.tree().map(|tree| &tree.history));
        if !history.is_some_and(|it| it.skips(site))
            && let Some(scope) = self.scopes.vacancy(self.running.get())
            && let Some(opening) = opening(self.base)
        {
            let step = self.open(scope, task, opening, context);
            if let Some(history) = history {
                history.note(site, step != Step::Promoted);
            }
            return Ok(step);
        }
        Err(task)
    }

    #[inline(always)]
    fn open(
        &self,
        scope: &'a ThinScope,
        task: Task,
        (kind, source): ThinOpening,
        context: &mut Context<'_>,
    ) -> Step {
        let parent = self.running.get();
        self.scopes.add(parent, scope, kind);
        if let Some(journal) = &self.scopes.journal {
            journal.note_opening(parent, scope, &task, FirstPoll::Now);
        }
        scope.put_task(task);
        if let Some(source) = source {
            self.scopes.add_source(scope, source);
        }
        match (
            self.resume_entry(Some(parent), scope, PollFlags::empty(), context),
            kind,
        ) {
            (step, ThinKind::Arm(..)) => share_budget(step),
            (step, _) => step,
        }
    }
}

impl Tree {
    #[inline(never)]
    fn try_open_thin(
        &self,
        task: Task,
        opening: impl FnOnce(Base<'_>) -> Option<ThinOpening>,
        context: &Context<'_>,
    ) -> Result<Step, Task> {
        if !self.history.skips(task.site())
            && self.may_have_thin()
            && let Some(opening) = opening(Base::Process(self))
        {
            return Ok(self.open_thin(task, opening, context));
        }
        Err(task)
    }

    /// Whether the running process may have a thin scope. It may not if its next suspension would do more
    /// than store its frame, or if others follow or choose its steps.
    #[inline(always)]
    fn may_have_thin(&self) -> bool {
        const UNUSUAL: Flags = Flags::CANCELED
            .union(Flags::MARKED_TRACE)
            .union(Flags::HAS_SUSPENSION)
            .union(Flags::OBSERVED)
            .union(Flags::CUSTOM_SCHEDULED);
        let state = self.state.borrow();
        let process = &state.processes[self.running.get()];
        // The tree has to find the scope of a flow, to stop it ahead of its source daemon.
        let is_source =
            process.flags.contains(Flags::DAEMON) && state.scopes[process.scope].is_source();
        is_allowed() && state.queue.is_fifo() && !(process.flags.intersects(UNUSUAL) || is_source)
    }
}

/// When scopes are promoted. Only a debug build reads `SHAJARA_PROMOTE`, so that the tests can run each way.
#[derive(Clone, Copy, PartialEq)]
enum Promotion {
    Always,
    WhenNeeded,
    /// As late on a virtual clock as on the real one.
    Late,
}

#[inline(always)]
fn promotion() -> Promotion {
    static CHOSEN: OnceLock<Promotion> = OnceLock::new();
    if !cfg!(debug_assertions) {
        return Promotion::WhenNeeded;
    }
    *CHOSEN.get_or_init(|| match std::env::var_os("SHAJARA_PROMOTE") {
        None => Promotion::WhenNeeded,
        Some(value) if value == "late" => Promotion::Late,
        Some(_) => Promotion::Always,
    })
}

/// Whether anything may be polled in place.
#[inline(always)]
pub(in crate::kernel) fn is_allowed() -> bool {
    promotion() != Promotion::Always
}

impl ThinScopes {
    /// Whether, in a tree with this clock, thin scopes may wait, and arms and flows run ahead of the queue.
    ///
    /// A run that moves its clock, or `is_tracked` for stalls, has to know what each process waits for. And
    /// the order of a test should not depend on which of its scopes are thin.
    #[inline]
    pub(crate) fn may_wait_on(clock: &Clock, is_tracked: bool) -> bool {
        !(is_tracked || clock.is_virtual()) || promotion() == Promotion::Late
    }
}
