//! The names of a scope and its ancestors, which can be read from outside its tree.
//!
//! A scope gets an [`Ancestry`] only when `here!`, `parallel!` or a launch is used at or below it.

use std::iter;

use super::State;
use crate::base::label::Label;
use crate::base::sync::Arc;
use crate::kernel::task::ScopeKey;

pub(crate) struct Ancestry {
    label: Label,
    parent: Option<Arc<Ancestry>>,
}

impl Ancestry {
    /// The names from the outermost root down to this scope, joined by `/`.
    pub(crate) fn path(&self) -> String {
        let scopes = iter::successors(Some(self), |scope| scope.parent.as_deref());
        let mut names = Vec::from_iter(scopes.map(|scope| scope.label.name()));
        names.reverse();
        names.join("/")
    }
}

/// Frees a long chain in a loop, without recursion (rule 28).
impl Drop for Ancestry {
    fn drop(&mut self) {
        while let Some(mut parent) = self.parent.take().and_then(Arc::into_inner) {
            self.parent = parent.parent.take();
        }
    }
}

impl State {
    fn outer_ancestry(&self) -> Option<Arc<Ancestry>> {
        Some(self.origin.as_ref()?.process.as_ref()?.1.clone())
    }

    /// Returns the scope's ancestry. Each scope's is made once, so the cost does not grow with
    /// depth.
    pub(crate) fn ancestry(&mut self, key: ScopeKey) -> Arc<Ancestry> {
        let known = |key: ScopeKey| self.scopes[key].cold.as_ref()?.ancestry.clone();
        let missing = Vec::from_iter(self.ancestors(key).take_while(|&key| known(key).is_none()));
        let nearest = missing.last().map_or(Some(key), |&top| self.parent(top));
        let mut parent = nearest.map_or_else(|| self.outer_ancestry(), known);
        for key in missing.into_iter().rev() {
            let label = self.scopes[key].label.clone();
            parent = Some(Arc::new(Ancestry { label, parent }));
            self.scopes[key].cold().ancestry.clone_from(&parent);
        }
        parent.expect("the scope had an ancestry, or has been given one")
    }
}
