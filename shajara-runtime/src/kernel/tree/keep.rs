//! `keep`: a scope that gives a value passes its daemons and handles to its caller's scope, instead
//! of releasing them (rule 36).
//!
//! The daemons that one scope passes on form a *bundle*: a daemon group with no process of its own.
//! The next scope moves that bundle as one, so a daemon costs the same however far it is passed.

use std::cell::Cell;
use std::mem;

use super::State;
use super::flags::Flags;
use super::process::ProcessNode;
use super::schedule::TreeHandle;
use super::scope::{ScopeKind, ScopeNode};
use super::wait::Owner;
use crate::base::sync::Arc;
use crate::kernel::task::{ProcessKey, ScopeKey};

impl State {
    /// Makes a new scope keep.
    pub(crate) fn start_keeping(&mut self, key: ScopeKey) {
        let parent = self.parent(key).expect("a root does not keep");
        self.scopes[key].cold().home = Some(self.scopes[parent].home().unwrap_or(parent));
    }

    /// Returns the anchor of the daemon that a scope with no members must release next. If the
    /// scope keeps, this first passes on all that it can.
    #[inline]
    pub(super) fn next_to_release(&mut self, key: ScopeKey) -> Option<ProcessKey> {
        let scope = &self.scopes[key];
        if scope.home().is_none() || !scope.gives_value() || !self.claim_win(key) {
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
        if self.scopes[key].daemons.is_empty() {
            return;
        }
        let bundle = self.bundle_daemons(key, target);
        if self.scopes[key].inherited.flags.contains(Flags::OBSERVED) {
            let mut groups = vec![bundle];
            while let Some(group) = groups.pop() {
                groups.extend(self.groups_in(group));
                self.observe_move(group, visible);
            }
        }
    }

    /// Moves the daemons of `key` into a new bundle, which becomes the newest daemon of `target`.
    fn bundle_daemons(&mut self, key: ScopeKey, target: ScopeKey) -> ScopeKey {
        let anchor = self.scopes[target]
            .daemons
            .push_back(&mut self.processes, || ProcessNode::anchor(target));
        let (inherited, opened) = (self.scopes[target].inherited, self.scopes[key].opened);
        let bundle = self.scopes.insert_with_key(|within| {
            ScopeNode::new(Some(anchor), ScopeKind::Group { within }, inherited, opened)
        });
        self.set_child(anchor, bundle);
        self.scopes[bundle].cold().passed_to = Some(Cell::new(self.holder(target)));
        let daemons = mem::take(&mut self.scopes[key].daemons);
        self.scopes[bundle].daemons = daemons;
        for anchor in Vec::from_iter(self.list(daemons)) {
            self.processes[anchor].scope = bundle;
        }
        let mut groups = Vec::from_iter(self.groups_in(bundle));
        while let Some(group) = groups.pop() {
            if let Some(passed_to) = self.passed_to(group) {
                passed_to.set(bundle);
            } else {
                self.scopes[group].kind = ScopeKind::Group { within: bundle };
                groups.extend(self.groups_in(group));
            }
        }
        bundle
    }

    fn groups_in(&self, scope: ScopeKey) -> impl Iterator<Item = ScopeKey> {
        let anchors = self.list(self.scopes[scope].daemons);
        anchors.map(|anchor| self.group_of(anchor))
    }

    /// What a new group in `scope` is within: a visible scope, or a bundle.
    pub(super) fn holder(&self, scope: ScopeKey) -> ScopeKey {
        match self.scopes[scope].kind {
            ScopeKind::Group { within } => within,
            _ => scope,
        }
    }

    /// `Some` if the scope is a bundle.
    pub(super) fn passed_to(&self, scope: ScopeKey) -> Option<&Cell<ScopeKey>> {
        self.scopes[scope].cold.as_ref()?.passed_to.as_ref()
    }

    /// Follows bundles outward to the visible scope, and halves the way for the next time. It links
    /// only to bundles, since the next `keep` updates just the outermost.
    pub(super) fn beyond_bundles(&self, mut key: ScopeKey) -> ScopeKey {
        while let Some(link) = self.passed_to(key) {
            if let Some(next) = self.passed_to(link.get())
                && self.passed_to(next.get()).is_some()
            {
                link.set(next.get());
            }
            key = link.get();
        }
        key
    }

    /// Returns the owner of a scope's channels and promises, which is made when first needed.
    #[inline]
    pub(crate) fn owner_of(
        &mut self,
        scope: ScopeKey,
        tree: impl FnOnce() -> Arc<TreeHandle>,
    ) -> Arc<Owner> {
        let owner = &mut self.scopes[scope].cold().owner;
        owner.get_or_insert_with(|| Owner::new(tree())).clone()
    }
}
