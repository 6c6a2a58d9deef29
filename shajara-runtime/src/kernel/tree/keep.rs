//! `keep`: a scope that gives a value passes its daemons and handles to its caller's scope, instead
//! of releasing them (rule 36).

use super::State;
use super::flags::Flags;
use super::scope::ScopeKind;
use crate::base::sync::Arc;
use crate::kernel::raw::{ProcessKey, ScopeKey};
use crate::kernel::schedule::TreeHandle;
use crate::kernel::wait::Owner;

impl State {
    /// Returns the anchor of the daemon that a scope with no members must release next. If the
    /// scope keeps, this first passes on all that it can.
    #[inline]
    pub(super) fn next_to_release(&mut self, key: ScopeKey) -> Option<ProcessKey> {
        let scope = &self.scopes[key];
        if !scope.keeps || !scope.gives_value() || !self.claim_win(key) {
            return self.scopes[key].daemons.last;
        }
        // A flow borrows only for as long as this scope lives, and its cleanup may yet fail.
        let is_source = |&anchor: &ProcessKey| self.scopes[self.group_of(anchor)].is_source();
        let source = self.scopes[key].daemons.first.filter(is_source);
        if source.is_none() {
            self.pass_to_caller(key);
        }
        source
    }

    /// Whether the scope's value will be used. In a `race!` or `any!` that was cancelled, several
    /// arms may still finish, and only the first wins.
    fn claim_win(&mut self, key: ScopeKey) -> bool {
        match (self.scopes[key].kind, self.parent(key)) {
            (ScopeKind::Arm { mode, .. }, Some(parent)) if mode.has_winner() => {
                *self.scopes[parent].cold().winner.get_or_insert(key) == key
            }
            _ => true,
        }
    }

    pub(super) fn group_of(&self, anchor: ProcessKey) -> ScopeKey {
        self.child(anchor).expect("an anchor has a group")
    }

    #[cold]
    fn pass_to_caller(&mut self, key: ScopeKey) {
        let caller = self.scopes[key].caller.expect("a root does not keep");
        let (target, visible) = (self.processes[caller].scope, self.scope_of(caller));
        if let Some(owner) = self.scopes[key]
            .cold
            .as_mut()
            .and_then(|it| it.owner.take())
        {
            let parent = self.owner_of(visible, || owner.tree.clone());
            Owner::pass_to(&owner, parent);
        }
        let moved = std::mem::take(&mut self.scopes[key].daemons);
        let mut anchors = Vec::from_iter(self.list(moved));
        for &anchor in &anchors {
            self.processes[anchor].scope = target;
        }
        self.scopes[target]
            .daemons
            .append(&mut self.processes, moved);
        while let Some(anchor) = anchors.pop() {
            let group = self.group_of(anchor);
            self.scopes[group].kind = ScopeKind::Group { visible };
            anchors.extend(self.list(self.scopes[group].daemons));
            if self.scopes[group].inherited.flags.contains(Flags::OBSERVED) {
                self.observe_move(group, visible);
            }
        }
    }

    /// Returns the owner of a scope's channels and promises, which is made when first needed.
    pub(crate) fn owner_of(
        &mut self,
        scope: ScopeKey,
        tree: impl FnOnce() -> Arc<TreeHandle>,
    ) -> Arc<Owner> {
        let owner = &mut self.scopes[scope].cold().owner;
        owner.get_or_insert_with(|| Owner::new(tree())).clone()
    }
}
