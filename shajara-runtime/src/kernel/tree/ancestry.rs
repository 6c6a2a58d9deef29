//! The names of a scope and its ancestors, which can be read from outside its tree.
//!
//! A scope gets a lineage only when `here!` or `parallel!` is used at or below it.

use std::iter;

use super::{ScopeKey, State};
use crate::label::Label;
use crate::sync::Arc;

pub(crate) struct Lineage {
    pub(super) label: Label,
    parent: Option<Arc<Lineage>>,
}

impl Lineage {
    /// This one, then its parent, and so on to the outermost root.
    pub(super) fn ancestry(&self) -> impl Iterator<Item = &Self> {
        iter::successors(Some(self), |lineage| lineage.parent.as_deref())
    }
}

/// Frees a long line in a loop (rule 28).
impl Drop for Lineage {
    fn drop(&mut self) {
        while let Some(mut parent) = self.parent.take().and_then(Arc::into_inner) {
            self.parent = parent.parent.take();
        }
    }
}

impl State {
    /// The scope's lineage. Each scope's is made once, so the cost does not grow with depth.
    pub(crate) fn lineage(&mut self, key: ScopeKey) -> Arc<Lineage> {
        let known = |key: ScopeKey| self.scopes[key].rare.as_ref()?.lineage.clone();
        let missing = Vec::from_iter(self.ancestry(key).take_while(|&key| known(key).is_none()));
        let nearest = missing.last().map_or(Some(key), |&top| self.parent(top));
        let mut parent = nearest.map_or_else(|| self.above.clone(), known);
        for key in missing.into_iter().rev() {
            let label = self.scopes[key].label.clone();
            parent = Some(Arc::new(Lineage { label, parent }));
            self.scopes[key].rare().lineage.clone_from(&parent);
        }
        parent.expect("the scope had a lineage, or has been given one")
    }
}
