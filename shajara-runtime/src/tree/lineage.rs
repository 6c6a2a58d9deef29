//! What of a scope can be seen from outside its tree: its name, its bindings and its parent.
//!
//! A scope gets a lineage only when it binds something, or when `here!` or `parallel!` is used at
//! or below it.

use std::any::Any;
use std::sync::OnceLock;
use std::{iter, mem};

use super::{ScopeKey, State};
use crate::label::Label;
use crate::sync::{Arc, Mutex};

pub(super) type Value = Arc<dyn Any + Send + Sync>;

pub(crate) struct Lineage {
    pub(super) label: Label,
    /// By the address of their key. A scope has few.
    bindings: Mutex<Vec<(usize, Value)>>,
    /// Is set once the lineage is needed beyond its own scope.
    parent: OnceLock<Option<Arc<Lineage>>>,
}

impl Lineage {
    /// This one, then its parent, and so on to the outermost root.
    pub(super) fn ancestry(&self) -> impl Iterator<Item = &Self> {
        iter::successors(Some(self), |lineage| lineage.parent.get()?.as_deref())
    }

    pub(super) fn get(&self, key: usize) -> Option<Value> {
        let bindings = self.bindings.lock();
        bindings
            .iter()
            .find(|binding| binding.0 == key)
            .map(|binding| binding.1.clone())
    }

    /// Gives the value that was bound before.
    pub(super) fn replace(&self, key: usize, value: Option<Value>) -> Option<Value> {
        let mut bindings = self.bindings.lock();
        let place = bindings.iter().position(|binding| binding.0 == key);
        let previous = place.map(|place| bindings.remove(place).1);
        bindings.extend(value.map(|value| (key, value)));
        previous
    }

    /// Gives the values, newest first.
    pub(super) fn unbind_all(&self) -> impl Iterator<Item = Value> {
        let bindings = mem::take(&mut *self.bindings.lock());
        bindings.into_iter().rev().map(|binding| binding.1)
    }
}

/// Frees a long line in a loop (rule 28).
impl Drop for Lineage {
    fn drop(&mut self) {
        let mut parent = self.parent.take().flatten();
        while let Some(mut last) = parent.and_then(Arc::into_inner) {
            parent = last.parent.take().flatten();
        }
    }
}

impl State {
    /// The scope's own lineage, which may not know its parent yet.
    pub(super) fn own_lineage(&mut self, key: ScopeKey) -> Arc<Lineage> {
        let label = self.scopes[key].label.clone();
        let lineage = self.scopes[key].rare().lineage.get_or_insert_with(|| {
            let (bindings, parent) = Default::default();
            Arc::new(Lineage {
                label,
                bindings,
                parent,
            })
        });
        lineage.clone()
    }

    /// The scope's lineage, joined to all its ancestors'. Each scope is joined once.
    pub(crate) fn lineage(&mut self, mut key: ScopeKey) -> Arc<Lineage> {
        let own = self.own_lineage(key);
        let mut lineage = own.clone();
        while lineage.parent.get().is_none() {
            let Some(parent) = self.parent(key) else {
                lineage.parent.get_or_init(|| self.above.clone());
                break;
            };
            let outer = self.own_lineage(parent);
            lineage.parent.get_or_init(|| Some(outer.clone()));
            (key, lineage) = (parent, outer);
        }
        own
    }
}
