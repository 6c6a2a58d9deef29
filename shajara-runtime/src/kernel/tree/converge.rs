//! The end of a process, and the convergence of the scope that it may bring (rules 8, 12 and 13).

use std::mem;

use super::{ArmEnd, Chore, Flags, Notes, ProcessKey, Scope, ScopeKey, Shape, State, Tree};
use crate::ScopeError;
use crate::failure::Ending;
use crate::raw::Ended;
use crate::record::Cause;

impl Tree {
    /// Removes a process whose frame has ended.
    #[inline(always)]
    pub(crate) fn remove_process(&self, key: ProcessKey, ended: Ended) {
        let mut state = self.state.borrow_mut();
        let flags = state.processes[key].flags;
        if flags.intersects(Flags::NOTED | Flags::WATCHED) {
            drop(state);
            self.close_notes(key, flags, ended.with_value);
            state = self.state.borrow_mut();
        }
        state.end_process(key, ended);
    }

    #[inline(never)]
    fn close_notes(&self, key: ProcessKey, flags: Flags, with_value: bool) {
        if flags.contains(Flags::BOUND) {
            let mut state = self.state.borrow_mut();
            let (home, context) = (
                state.home(key),
                mem::take(&mut state.notes_of(key).rare().context),
            );
            drop(state);
            for value in context.into_values() {
                self.drop_for(home, value);
            }
        }
        self.state.borrow_mut().close_notes(key, with_value);
    }
}

impl State {
    #[inline(always)]
    fn end_process(&mut self, key: ProcessKey, ended: Ended) {
        self.cedes = None;
        let process = self.processes.remove(key).expect("a process ends once");
        // The frame has ended. Forgetting spares the test of that.
        mem::forget(process.task);
        if let Some(joiner) = ended.process {
            self.wake(joiner);
        }
        if let Some(waker) = ended.waker {
            self.wake_later(*waker);
        }
        let scope = &mut self.scopes[process.scope];
        scope.members.unlink(&mut self.processes, process.links);
        let empty = scope.members.is_empty();
        if empty && let Some(caller) = scope.caller.filter(|_| scope.is_plain(None)) {
            // What `decide`, `settle` and `converge` come to for most scopes.
            if let Some(timeout) = scope.timeout {
                self.timers.discard(timeout);
            }
            self.scopes.delete(process.scope);
            return self.give_back(caller, Shape::Plain, None);
        }
        if ended.with_value {
            scope.valued |= process.flags.contains(Flags::ENTRY);
        } else {
            scope.cut |= scope.stop.is_some() && !process.flags.contains(Flags::ABORTED);
        }
        if process.flags.contains(Flags::WORKING) {
            self.stop_working(process.scope);
        }
        if empty {
            self.settle(process.scope);
        }
    }

    fn close_notes(&mut self, key: ProcessKey, with_value: bool) {
        let flags = self.processes[key].flags;
        if flags.contains(Flags::LATE) {
            self.report_late(key);
        }
        if let Some(error) = self.take_error(key) {
            self.pass_up(key, error);
        }
        if flags.contains(Flags::WATCHED) {
            self.watch_end(key, flags, with_value);
        }
        if flags.contains(Flags::NOTED) {
            *self.notes_of(key) = Notes::default();
        }
    }

    /// Counts one member less at work. With none left, the scope's result is decided (rule 13).
    #[inline(always)]
    pub(super) fn stop_working(&mut self, key: ScopeKey) {
        let scope = &mut self.scopes[key];
        scope.working -= 1;
        if scope.working == 0 {
            self.decide(key);
        }
    }

    #[inline(never)]
    fn decide(&mut self, key: ScopeKey) {
        let scope = &mut self.scopes[key];
        let signal = scope.rare.as_ref().and_then(|rare| rare.signal.as_ref());
        if signal.is_some_and(|signal| signal.was_seen()) && !scope.decided {
            scope.cut = true;
            if !scope.closing {
                // The signal showed a cancellation that the tree has yet to read from its inbox.
                self.cancel_root();
            }
        }
        let scope = &mut self.scopes[key];
        scope.decided = true;
        if scope.stop.is_some() {
            return;
        }
        let shape = scope.shape;
        if let Some(timeout) = scope.timeout.take() {
            self.timers.discard(timeout);
        }
        self.begin_closing(key, Cause::Finished);
        if let Shape::Arm { contest, .. } = shape {
            self.arm_decided(key, contest);
        }
    }

    /// Takes a scope with no members as far towards its end as it can go now, and then its parent.
    #[inline(never)]
    pub(super) fn settle(&mut self, mut key: ScopeKey) {
        loop {
            let scope = &mut self.scopes[key];
            if !scope.members.is_empty() {
                return;
            }
            if let Some(newest) = scope.daemons.last {
                // The daemons of a daemon that has ended by itself wait for the group's turn.
                if scope.stop.is_none() && matches!(scope.shape, Shape::Group { .. }) {
                    if scope.daemons.first == Some(newest) {
                        self.dissolve(key, newest);
                    }
                    return;
                }
                let forced = scope.rare.as_ref().is_some_and(|rare| rare.forced);
                key = self.child(newest).expect("a holder has a group");
                if forced {
                    self.force(key);
                } else {
                    self.cancel_scope(key, Cause::Released);
                }
                continue;
            }
            if scope.rare.as_mut().is_some_and(|rare| rare.begin_release()) {
                return self.chores.push(Chore::Release(key));
            }
            match self.converge(key) {
                Some(parent) => key = parent,
                None => return,
            }
        }
    }

    /// Frees a group whose only member is `holder`, and puts the group that hangs from that in its
    /// place. So daemons that each start a successor take no room once they have ended (rule 29).
    fn dissolve(&mut self, group: ScopeKey, holder: ProcessKey) {
        if self.scopes[group].rules.flags.contains(Flags::WATCHED) {
            self.watch_convergence(group, None);
        }
        let outer = self.scopes.remove(group).and_then(|group| group.caller);
        let inner = self.child(holder).expect("a holder has a group");
        self.processes.remove(holder);
        self.set_child(outer.expect("a group has a holder"), inner);
        self.scopes[inner].caller = outer;
    }

    /// Removes the scope and tells its caller. Gives the parent, if that has lost a member.
    #[inline]
    fn converge(&mut self, key: ScopeKey) -> Option<ScopeKey> {
        let scope = &mut self.scopes[key];
        let (caller, shape, stop) = (scope.caller, scope.shape, scope.stop);
        if let Some(caller) = caller.filter(|_| scope.cut && scope.is_plain(Some(Cause::Parent))) {
            // The caller is unwinding too, so no error need be made for it.
            self.scopes.delete(key);
            self.give_back(caller, shape, None);
            self.processes[caller].flags -= Flags::OWED;
            return None;
        }
        let error = self.verdict(key);
        if self.scopes[key].rules.flags.contains(Flags::WATCHED) {
            self.watch_convergence(key, error.as_ref());
        }
        self.scopes.delete(key);
        let Some(caller) = caller else {
            self.outcome = Some(error.map_or(Ok(()), Err));
            return None;
        };
        if let Shape::Plain | Shape::Shield | Shape::Interruptible = shape {
            self.give_back(caller, shape, error);
            return None;
        }
        let holder = self
            .processes
            .remove(caller)
            .expect("a holder outlives its scope");
        let parent = &mut self.scopes[holder.scope];
        if let Shape::Arm { key, .. } = shape {
            parent.members.unlink(&mut self.processes, holder.links);
            let lost = stop == Some(Cause::Lost);
            self.arm_ended(holder.scope, ArmEnd { key, error, lost });
        } else {
            parent.daemons.unlink(&mut self.processes, holder.links);
        }
        Some(holder.scope)
    }

    /// Why the scope gives no value, if it does not. Also frees what it holds in the tree.
    #[inline(never)]
    fn verdict(&mut self, key: ScopeKey) -> Option<ScopeError> {
        let Scope {
            stop,
            valued,
            cut,
            rules,
            label,
            rare,
            shape,
            ..
        } = &mut self.scopes[key];
        let (mut failures, mut foreign_wait) = (Vec::new(), false);
        if let Some(rare) = rare {
            (failures, foreign_wait) = (mem::take(&mut rare.failures), rare.foreign_wait);
            if let Some(timer) = rare.grace_timer {
                self.timers.discard(timer);
            }
            if let (Some(_), Some(proxy)) = (&rare.steering, rules.proxy) {
                self.processes.remove(proxy);
            }
        }
        let ending = match *stop {
            _ if matches!(shape, Shape::Group { .. }) => return None,
            None => return None,
            // Work that was not cut short keeps its value (rules 5 and 13).
            Some(Cause::Timeout | Cause::Parent | Cause::Outside)
                if *valued && !*cut && failures.is_empty() =>
            {
                return None;
            }
            Some(Cause::Timeout) => Ending::TimedOut { foreign_wait },
            Some(Cause::Cancel) => Ending::Canceled { foreign_wait },
            _ if !failures.is_empty() => Ending::Failed,
            Some(_) => Ending::Canceled { foreign_wait },
        };
        Some(ScopeError::new(label.clone(), ending, failures))
    }

    /// Lets the caller of a scope that has converged run next: to take the result, or to unwind.
    #[inline(always)]
    fn give_back(&mut self, caller: ProcessKey, shape: Shape, error: Option<ScopeError>) {
        let process = &mut self.processes[caller];
        process.flags -= Flags::WAITING;
        let stopping = process.flags.must_stop();
        if stopping && shape == Shape::Shield {
            process.flags |= Flags::WAITED;
        }
        let receives = !stopping || error.is_none() || shape == Shape::Shield;
        process.flags.set(Flags::OWED, receives);
        match error {
            None => {}
            Some(error) if receives => {
                process.flags |= Flags::ERROR;
                self.notes_of(caller).rare().error = Some(error);
            }
            Some(error) => self.pass_up(caller, error),
        }
        self.queue.give_back(caller);
    }

    /// How the process's child scope ended, if it gave no value.
    pub(crate) fn take_error(&mut self, key: ProcessKey) -> Option<ScopeError> {
        let flags = &mut self.processes[key].flags;
        if !flags.contains(Flags::ERROR) {
            return None;
        }
        *flags -= Flags::ERROR;
        self.notes_of(key).rare().error.take()
    }
}
