//! Which scopes open thin.

use std::sync::OnceLock;
use std::task::Context;

use super::arms::share_budget;
use super::{Base, ROOT, Step, ThinKind, ThinPoll, ThinScopes, with_poll};
use crate::kernel::task::Task;
use crate::kernel::tree::current::if_thin;
use crate::kernel::tree::schedule::poll_flags;
use crate::kernel::tree::{Flags, Tree};
use crate::shared::Clock;

/// Opens a thin scope under the running frame, and gives its entry a first poll. Gives the task back if
/// the scope has to be in the tree, as it does if `kind` gives `None`.
#[inline(always)]
pub(in crate::kernel::tree) fn try_open(
    task: Task,
    kind: impl FnOnce(Base<'_>) -> Option<ThinKind>,
    context: &mut Context<'_>,
) -> Result<Step, Task> {
    Base::of_running(
        #[inline(always)]
        |base| {
            let (site, history) = (task.site(), base.tree().map(|tree| &tree.history));
            let may_be_thin = !history.is_some_and(|it| it.skips(site)) && has_room(base);
            let Some(kind) = may_be_thin.then(|| kind(base)).flatten() else {
                return Err(task);
            };
            let (step, has_gained) = with_poll(context, |poll, context| {
                let step = match kind {
                    ThinKind::Arm(..) => share_budget(poll.open(task, kind, context)),
                    _ => poll.open(task, kind, context),
                };
                (step, poll.has_gained(step))
            });
            match history {
                Some(history) if has_gained => history.note_gain(site),
                Some(history) => history.note_miss(site),
                None => {}
            }
            Ok(step)
        },
    )
}

/// Whether the running frame may have another thin scope.
#[inline(always)]
fn has_room(base: Base<'_>) -> bool {
    let of_process = || base.tree().is_some_and(Tree::has_room_for_thin);
    poll_flags::may_poll_in_place() && if_thin(|it| it.has_room()).unwrap_or_else(of_process)
}

impl ThinPoll<'_> {
    /// Whether the scope that has just had its first poll has cost less than it would in the tree. One that
    /// waits all alone has not, since each wake-up goes through its caller.
    #[inline(always)]
    fn has_gained(&self, step: Step) -> bool {
        if step != Step::Suspended {
            return step == Step::Ended;
        }
        let scopes = self.scopes.borrow();
        let only = (scopes.child_scope(ROOT)).filter(|_| scopes.running == ROOT);
        only.map(|place| scopes.at(place)).is_none_or(|scope| {
            scope.first_child.is_some() || scope.cold.as_ref().is_some_and(|it| it.has_handles())
        })
    }
}

impl Tree {
    /// Whether the running process may have another thin scope. It may not if its next suspension would do
    /// more than store its frame, or if others follow or choose its steps.
    #[inline(always)]
    fn has_room_for_thin(&self) -> bool {
        const UNUSUAL: Flags = Flags::CANCELED
            .union(Flags::MARKED_TRACE)
            .union(Flags::HAS_SUSPENSION)
            .union(Flags::OBSERVED)
            .union(Flags::CUSTOM_SCHEDULED);
        let (state, key) = (self.state.borrow(), self.running.get());
        let process = &state.processes[key];
        // The tree has to find the scope of a flow, to stop it ahead of its source daemon.
        let is_source =
            process.flags.contains(Flags::DAEMON) && state.scopes[process.scope].is_source();
        let is_full = process.flags.contains(Flags::HAS_THIN)
            && state.thin_of(key).is_some_and(|it| !it.borrow().has_room());
        is_allowed()
            && state.queue.is_fifo()
            && !(process.flags.intersects(UNUSUAL) || is_source || is_full)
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
