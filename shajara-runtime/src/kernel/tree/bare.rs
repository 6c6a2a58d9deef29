//! Items that have a process, but no scope until they need one.
//!
//! Most items of `each!` and `map!` only wait for futures and give a value. Such a *bare* item is a member of
//! its coordinator's scope, in the place of the anchor that its own scope would have. It gets that scope
//! when it reaches the tree through [`current`](super::current), and before anything cancels it. So a bare
//! item never fails, spawns or has a child scope in the tree, and it ends with a value.

use std::mem;

use super::observer::End;
use super::thin;
use super::{ArmEnd, ArmKey, ArmMode, Flags, ProcessNode, ScopeKind, ScopeNode, State, Tree};
use crate::base::list::{Links, List};
use crate::kernel::task::{ProcessKey, ScopeKey, Task};
use crate::sys::Stamp;

impl Tree {
    /// Gives a new bare item its first poll in the middle of its coordinator's, if it may have that now.
    /// Returns whether the item has ended, in which case there is no [`ArmEnd`] for it.
    #[inline(always)]
    pub(super) fn try_start_in_place(&self, item: ProcessKey) -> Option<bool> {
        let outer = self.state.borrow_mut().starting_item.replace(item);
        let was_polled = self.try_poll_in_place(item);
        let unended = mem::replace(&mut self.state.borrow_mut().starting_item, outer);
        was_polled.then_some(unended.is_none())
    }
}

impl State {
    /// Adds an item whose failure would fail its coordinator, and which is not yet queued. Gives the task
    /// back if the coordinator has stopped, or if others follow or choose its steps.
    #[inline(always)]
    pub(super) fn add_bare_item(
        &mut self,
        coordinator: ProcessKey,
        task: Task,
        arm: ArmKey,
    ) -> Result<ProcessKey, Task> {
        const UNUSUAL: Flags = Flags::CANCELED
            .union(Flags::OBSERVED)
            .union(Flags::CUSTOM_SCHEDULED);
        let ProcessNode { scope, flags, .. } = self.processes[coordinator];
        if flags.intersects(UNUSUAL) || !self.queue.is_fifo() || !thin::is_allowed() {
            return Err(task);
        }
        let item = (self.scopes[scope].members).push_back(&mut self.processes, move || {
            ProcessNode::new(Some(task), scope, Flags::BARE)
        });
        *self.arm_keys.entry(item) = arm;
        self.tally.open();
        Ok(item)
    }

    /// Gives the process a scope if it is a bare item. Returns the member that stands for it in the scope
    /// where it was: its new anchor, or else itself.
    #[inline(always)]
    pub(super) fn give_scope(&mut self, key: ProcessKey) -> ProcessKey {
        match self.processes.get(key) {
            Some(process) if process.flags.contains(Flags::BARE) => self.open_around(key),
            _ => key,
        }
    }

    /// Gives every bare item its scope, for a snapshot or a recording to show.
    pub(super) fn give_all_scopes(&mut self) {
        let members = (self.scopes.values()).flat_map(|scope| self.list(scope.members));
        for key in Vec::from_iter(members) {
            self.give_scope(key);
        }
    }

    #[cold]
    fn open_around(&mut self, item: ProcessKey) -> ProcessKey {
        let (outer, label) = (self.processes[item].scope, self.label_of(item));
        let parent = &mut self.scopes[outer];
        let anchor = ProcessNode::anchor(outer);
        let anchor = (parent.members).insert_after(&mut self.processes, Some(item), anchor);
        let links = self.processes[item].links;
        parent.members.unlink(&mut self.processes, links);

        let (mode, key) = (ArmMode::Every, *self.arm_keys.entry(item));
        let kind = ScopeKind::Arm { mode, key };
        let mut scope = ScopeNode::new(Some(anchor), kind, parent.inherited, Stamp::NONE);
        scope.label = label.unwrap_or(scope.label);
        scope.members = List::of(item);
        scope.is_doomed = parent.is_doomed;
        let keeps = parent.home().is_some();
        let scope = self.scopes.insert(scope);
        self.set_child(anchor, scope);

        let process = &mut self.processes[item];
        (process.scope, process.links) = (scope, Links::default());
        process.flags = (process.flags - Flags::BARE) | Flags::ENTRY | Flags::WORKING;
        if keeps {
            self.start_keeping(scope);
        }
        anchor
    }

    /// Tells the coordinator in `scope` of the value of a bare item, which has just been removed.
    #[inline(always)]
    pub(super) fn end_bare_item(&mut self, scope: ScopeKey, item: ProcessKey) {
        self.tally.end(End::Done);
        if self.starting_item.take_if(|it| *it == item).is_some() {
            return;
        }
        let (key, error, lost) = (*self.arm_keys.entry(item), None, false);
        let scope = &mut self.scopes[scope];
        let coordinator = scope.members.first.expect("it outlives its bare items");
        (scope.cold().ended_arms).push_back(ArmEnd { key, error, lost });
        if self.may_run_ahead {
            // It collects, in one poll, all the items that end before its turn.
            self.wake(coordinator);
        } else {
            self.queue.run_next(coordinator);
        }
    }
}
