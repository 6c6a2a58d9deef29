//! What the running frame can do with its scope, and stay thin.

use std::iter;

use super::{ThinScope, ThinScopes};
use crate::base::sync::Arc;
use crate::kernel::tree::Bindings;
use crate::kernel::tree::context::{ProcessContext, Value};
use crate::kernel::tree::schedule::TreeHandle;
use crate::kernel::tree::wait::Owner;
use crate::sys::{Instant, TimerId};

impl ThinScopes {
    #[inline]
    pub(in crate::kernel::tree) fn may_wait(&self) -> bool {
        self.may_wait
    }

    #[inline]
    pub(in crate::kernel::tree) fn has_child_scope(&self) -> bool {
        self.child_scope(self.running).is_some()
    }

    /// The earliest of the thin timeouts around the frame.
    pub(in crate::kernel::tree) fn deadline(&self) -> Option<Instant> {
        let timeouts = self.enclosing().filter_map(ThinScope::timeout);
        timeouts.map(|timer| timer.deadline).min()
    }

    /// The context that the frame sees, unless it is that of the base process. A caller waits for its
    /// child scope, so what it has bound is what the child inherited.
    #[inline]
    pub(in crate::kernel::tree) fn context(&self) -> Option<&ProcessContext> {
        (self.enclosing()).find_map(|scope| scope.cold.as_ref()?.context.as_ref())
    }

    /// Sets the frame's own value for `key`, and returns the bindings that it had, which are `seen`.
    pub(in crate::kernel::tree) fn rebind(
        &mut self,
        seen: Bindings,
        key: usize,
        value: Option<Value>,
    ) -> Bindings {
        if value.is_none() && seen.is_empty() {
            return seen;
        }
        let context = &mut self.running_mut().cold().context;
        let context = context.get_or_insert_with(|| ProcessContext::new(seen));
        context.rebind(key, value)
    }

    /// The timer of the frame's `sleep!`.
    pub(in crate::kernel::tree) fn sleep_mut(&mut self) -> &mut Option<TimerId> {
        &mut self.running_mut().cold().sleep
    }

    /// The owner of the handles that the frame makes, in the tree of its base.
    pub(in crate::kernel::tree) fn owner(&mut self, tree: &Arc<TreeHandle>) -> Arc<Owner> {
        let owner = &mut self.running_mut().cold().owner;
        owner.take_if(|owner| !Arc::ptr_eq(&owner.tree, tree));
        (owner.get_or_insert_with(|| Owner::new(tree.clone()))).clone()
    }

    /// Whether `owner` is that of the frame's scope, or of a thin one around it.
    pub(in crate::kernel::tree) fn is_within(&self, owner: &Arc<Owner>) -> bool {
        let mut owners = (self.enclosing()).filter_map(|it| it.cold.as_ref()?.owner.as_ref());
        owners.any(|it| Arc::ptr_eq(it, owner))
    }

    /// The running frame's scope, then its parent, and so on to the root.
    #[inline]
    fn enclosing(&self) -> impl Iterator<Item = &ThinScope> {
        let places = iter::successors(Some(self.running), |&place| self.parent(place));
        places.map(|place| self.at(place))
    }
}
