//! A tree's timers, by deadline and then in the order that they were set.

use std::collections::BTreeMap;
use std::io;

use crate::base::sync::Arc;
use crate::error::{GraceExpired, RawFailure};
use crate::kernel::task::{ProcessKey, ScopeKey};
use crate::kernel::tree::schedule::{Message, TreeHandle, Waiter, if_current};
use crate::kernel::tree::{Cause, Flags, State, Tree, with_running};
use crate::sys::{Instant, TimerId};

/// What a timer does.
pub(crate) enum TimerAction {
    Wake(Waiter),
    Timeout(ScopeKey),
    Grace(ScopeKey),
    /// Promotes the thin scopes of a process, which sets their own timers.
    Promote(ProcessKey),
}

#[derive(Default)]
pub(crate) struct Timers {
    sorted: BTreeMap<TimerId, TimerAction>,
    /// The latest timer, kept out of the map. Most timeouts end before another is set, and so are
    /// never sorted.
    newest: Option<(TimerId, TimerAction)>,
    serial: u64,
    /// Every timer with a deadline up to this has fired.
    pub(super) fired_until: Option<Instant>,
}

impl Timers {
    #[inline(always)]
    pub(crate) fn set(&mut self, deadline: Instant, due: TimerAction) -> TimerId {
        let id = self.reserve(deadline);
        self.insert(id, due);
        id
    }

    /// Takes a place in the order, for a timer that nothing waits on yet.
    #[inline]
    pub(crate) fn reserve(&mut self, deadline: Instant) -> TimerId {
        self.serial += 1;
        TimerId {
            deadline,
            serial: self.serial,
        }
    }

    /// Leaves out the serial numbers up to `serial`, which a launch has used while it was thin.
    pub(crate) fn skip_serials(&mut self, serial: u64) {
        self.serial = self.serial.max(serial);
    }

    #[inline(always)]
    pub(crate) fn insert(&mut self, id: TimerId, due: TimerAction) {
        if self.newest.is_some() {
            self.sort_newest();
        }
        // The old value is `None`, and forgetting it saves the check for that.
        std::mem::forget(self.newest.replace((id, due)));
    }

    #[inline(never)]
    fn sort_newest(&mut self) {
        self.sorted.extend(self.newest.take());
    }

    /// Unsets a timer that holds no waker.
    #[inline(always)]
    pub(crate) fn discard(&mut self, id: TimerId) {
        if matches!(&self.newest, Some((newest, _)) if newest.serial == id.serial) {
            std::mem::forget(self.newest.take());
        } else {
            self.unset(id);
        }
    }

    /// Removes a timer. Dropping the result may run user code.
    #[inline(never)]
    pub(crate) fn unset(&mut self, id: TimerId) -> Option<TimerAction> {
        match self.newest.take_if(|newest| newest.0.serial == id.serial) {
            Some((_, due)) => Some(due),
            None => self.sorted.remove(&id),
        }
    }

    fn get(&self, id: TimerId) -> &TimerAction {
        match &self.newest {
            Some((newest, due)) if *newest == id => due,
            _ => &self.sorted[&id],
        }
    }

    pub(crate) fn actions(&self) -> impl Iterator<Item = &TimerAction> {
        self.sorted
            .values()
            .chain(self.newest.as_ref().map(|newest| &newest.1))
    }

    /// The actions of the timers that are due at `now`.
    fn due(&self, now: Instant) -> impl Iterator<Item = &TimerAction> {
        let sorted = self
            .sorted
            .iter()
            .take_while(move |(id, _)| id.deadline <= now);
        let newest = self.newest.iter().filter(move |(id, _)| id.deadline <= now);
        sorted.map(|it| it.1).chain(newest.map(|it| &it.1))
    }

    pub(crate) fn next(&self) -> Option<TimerId> {
        let sorted = self.sorted.first_key_value().map(|(&id, _)| id);
        let newest = self.newest.as_ref().map(|newest| newest.0);
        sorted.into_iter().chain(newest).min()
    }
}

/// The timers of a tree, for a future that may be polled on any thread.
impl TreeHandle {
    /// Takes a place in the order of the tree's timers, if this thread is polling the tree.
    pub(crate) fn reserve_timer(self: &Arc<Self>, deadline: Instant) -> Option<TimerId> {
        if_current(self, |tree| {
            tree.state.borrow_mut().timers.reserve(deadline)
        })
    }

    /// Sets a reserved timer to wake `waiter`. Returns false unless this thread is polling the tree.
    pub(crate) fn set_timer(self: &Arc<Self>, id: TimerId, waiter: Waiter) -> bool {
        let action = TimerAction::Wake(waiter);
        if_current(self, |tree| {
            tree.state.borrow_mut().timers.insert(id, action)
        })
        .is_some()
    }

    /// Whether a timer that is overdue must still wait for its turn to fire (rule 6), because the running
    /// frame had set it for `process` while it was thin. That frame may have been polled for any reason.
    pub(crate) fn holds_timer(self: &Arc<Self>, id: TimerId, process: ProcessKey) -> bool {
        let is_unfired = |tree: &Tree| tree.state.borrow().timers.fired_until < Some(id.deadline);
        if_current(self, is_unfired) == Some(true) && with_running(|_, running| running != process)
    }

    /// Unsets a timer: at once on the tree's thread, and otherwise through the inbox.
    pub(crate) fn unset_timer(self: &Arc<Self>, id: TimerId) {
        if if_current(self, |tree| tree.state.borrow_mut().timers.unset(id)).is_none() {
            self.post(Message::DropTimer(id));
        }
    }
}

impl Tree {
    /// Promotes the thin scopes that have a timer due at `now`, and returns whether there were any. Once
    /// their frames have had a poll, each timer wakes its own, so they go on in the timers' order.
    pub(in crate::kernel) fn promote_for_timers(&self, now: Instant) -> bool {
        let mut state = self.state.borrow_mut();
        let base_of = |action: &TimerAction| match *action {
            TimerAction::Promote(key) | TimerAction::Wake(Waiter::Process(key)) => {
                let flags = state.processes.get(key)?.flags;
                flags.contains(Flags::HAS_THIN).then_some(key)
            }
            _ => None,
        };
        let bases = Vec::from_iter(state.timers.due(now).filter_map(base_of));
        for &base in &bases {
            state.promote(base);
        }
        !bases.is_empty()
    }

    /// Fires the timers that are due at `now`, and returns whether that was all of them. It stops
    /// at the first timeout whose scope `may_expire` refuses.
    pub(in crate::kernel) fn fire_timers(
        &self,
        now: Instant,
        may_expire: impl Fn(&State, ScopeKey) -> bool,
    ) -> bool {
        let all = loop {
            let mut state = self.state.borrow_mut();
            let Some(id) = state.timers.next().filter(|id| id.deadline <= now) else {
                state.timers.fired_until = state.timers.fired_until.max(Some(now));
                break true;
            };
            match *state.timers.get(id) {
                TimerAction::Timeout(scope) if !may_expire(&state, scope) => break false,
                TimerAction::Promote(base) => {
                    state.promote(base);
                    continue;
                }
                _ => {}
            }
            state.timers.fired_until = state.timers.fired_until.max(Some(id.deadline));
            match state.timers.unset(id) {
                None | Some(TimerAction::Promote(_)) => unreachable!("it is the next timer"),
                Some(TimerAction::Wake(waiter)) => {
                    drop(state);
                    waiter.wake(&self.handle);
                }
                Some(TimerAction::Timeout(scope)) => {
                    state.scopes[scope].timeout = None;
                    if state.cancel_scope(scope, Cause::Timeout) {
                        state.note_foreign_wait(scope);
                    }
                }
                Some(TimerAction::Grace(scope)) => {
                    let expired = state.grace(scope).zip(state.force(scope));
                    drop(state);
                    if let Some((grace, stuck)) = expired {
                        let expired = RawFailure::error(GraceExpired { grace, stuck });
                        self.fail_scope(scope, expired.in_cleanup());
                    }
                }
            }
        };
        // A signal that a timeout has set may make a process ready, so the tree must not park yet.
        self.run_deferred();
        all
    }

    /// Fails the scope that the next timer is for, unless that has been stopped already.
    pub(crate) fn fail_next_timer(&self, error: io::Error) -> bool {
        let mut state = self.state.borrow_mut();
        if let Some(&TimerAction::Promote(base)) =
            state.timers.next().map(|id| state.timers.get(id))
        {
            state.promote(base);
        }
        let scope = match state.timers.next().map(|id| state.timers.get(id)) {
            Some(&TimerAction::Wake(Waiter::Process(key))) if state.processes.contains_key(key) => {
                state.scope_of(key)
            }
            Some(&(TimerAction::Timeout(scope) | TimerAction::Grace(scope))) => scope,
            _ => state.root,
        };
        let is_open = state.scopes[scope].stop.is_none();
        drop(state);
        if is_open {
            self.fail_scope(scope, RawFailure::error(error));
            self.run_deferred();
        }
        is_open
    }

    /// Wakes the futures outside the tree that still wait on its timers, so that they set an alarm
    /// on the clock instead.
    pub(crate) fn abandon_timers(&self) {
        let timers = std::mem::take(&mut self.state.borrow_mut().timers);
        for (_, due) in timers.sorted.into_iter().chain(timers.newest) {
            if let TimerAction::Wake(waiter) = due {
                waiter.wake(&self.handle);
            }
        }
    }
}
