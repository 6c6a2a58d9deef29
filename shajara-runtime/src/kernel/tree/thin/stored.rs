//! How a process keeps its thin scopes between its polls, and lends them to each.

use std::cell::RefCell;
use std::mem;
use std::task::Context;

use super::{Base, ROOT, ThinPoll, ThinScopes};
use crate::kernel::task::ProcessKey;
use crate::kernel::tree::current::with_thin;
use crate::kernel::tree::schedule::{PollFlags, poll_flags};
use crate::kernel::tree::time::TimerAction;
use crate::kernel::tree::{Flags, State, with_process};

/// How many unused sets of thin scopes a tree keeps for reuse.
const KEPT: usize = 8;

/// The thin scopes of a process, between its polls.
pub(crate) type StoredThin = Box<RefCell<ThinScopes>>;

/// Calls `work` with the thin scopes under the running frame, which may be a process that has none yet.
#[inline(always)]
pub(in crate::kernel::tree) fn with_poll<R>(
    context: &mut Context<'_>,
    work: impl FnOnce(&ThinPoll<'_>, &mut Context<'_>) -> R,
) -> R {
    with_thin(|poll| match poll {
        Some(poll) => work(poll, context),
        None => with_process(|tree| {
            let (key, is_tracked) = (tree.running.get(), tree.idle.is_some());
            let scopes = tree.state.borrow_mut().take_thin(key, is_tracked);
            let result = ThinPoll::enter(&scopes, Base::Process(tree), context.waker(), work);
            tree.state.borrow_mut().store_thin(key, scopes);
            result
        }),
    })
}

impl State {
    /// The thin scopes of a process that is not polling them.
    #[inline]
    pub(in crate::kernel::tree) fn thin_of(&self, key: ProcessKey) -> Option<&StoredThin> {
        let has_thin = self.processes[key].flags.contains(Flags::HAS_THIN);
        has_thin.then(|| self.thin.get(key)?.as_ref())?
    }

    /// Takes the thin scopes of a process, or else a set that is empty.
    #[inline(always)]
    pub(super) fn take_thin(&mut self, key: ProcessKey, is_tracked: bool) -> StoredThin {
        let flags = &mut self.processes[key].flags;
        if flags.contains(Flags::HAS_THIN) {
            *flags -= Flags::HAS_THIN;
            return self.thin.entry(key).take().expect("it has thin scopes");
        }
        self.spare_thin.pop().unwrap_or_else(|| {
            let mut scopes = ThinScopes::new();
            scopes.may_wait = ThinScopes::may_wait_on(&self.clock, is_tracked);
            Box::new(RefCell::new(scopes))
        })
    }

    /// Leaves the scopes with their process, if any still waits.
    #[inline(always)]
    pub(super) fn store_thin(&mut self, key: ProcessKey, mut stored: StoredThin) {
        let scopes = stored.get_mut();
        self.tally.take_from(&mut scopes.tally);
        self.cedes = None;
        if scopes.at(ROOT).first_child.is_some() {
            return self.store_waiting(key, stored);
        }
        if let Some(timer) = scopes.timer.take() {
            self.timers.discard(timer);
        }
        if self.spare_thin.len() < KEPT {
            self.spare_thin.push(stored);
        }
    }

    #[inline(never)]
    fn store_waiting(&mut self, key: ProcessKey, mut stored: StoredThin) {
        let scopes = stored.get_mut();
        scopes.stamp_waits(|| self.stamp());
        let next = scopes.next_timer();
        if next != scopes.timer {
            if let Some(timer) = mem::replace(&mut scopes.timer, next) {
                self.timers.discard(timer);
            }
            if let Some(timer) = next {
                self.timers.insert(timer, TimerAction::Promote(key));
            }
        }
        if poll_flags::is_raised(PollFlags::CEDED) {
            self.check_executor_budget();
        }
        self.processes[key].flags |= Flags::HAS_THIN;
        *self.thin.entry(key) = Some(stored);
    }
}
