//! The values that a process sees under their keys, and passes on to what it starts (rule 21).

use std::any::Any;
use std::mem;

use crate::base::sync::Arc;
use crate::error::{Panic, catch_drop};

/// Cloning this is how a new process inherits it. It is copied when a process that shares it binds a value.
#[derive(Clone, Default)]
pub(crate) struct Bindings(pub(super) Option<Arc<List>>);

/// A program has few keys, so a list beats a map.
#[derive(Clone)]
pub(super) struct List {
    newest: Binding,
    older: Vec<Binding>,
}

/// A key's address, and its value.
type Binding = (usize, BoundValue);
pub(crate) type BoundValue = Arc<dyn Any + Send + Sync>;

impl Bindings {
    #[inline]
    pub(crate) fn get(&self, key: usize) -> Option<&BoundValue> {
        let List { newest, older } = self.0.as_deref()?;
        if newest.0 == key {
            return Some(&newest.1);
        }
        let binding = older.iter().find(|binding| binding.0 == key);
        binding.map(|binding| &binding.1)
    }

    /// Returns the value that `key` had. This drops no value, and so runs no user code.
    #[inline]
    pub(super) fn insert(&mut self, key: usize, value: BoundValue) -> Option<BoundValue> {
        let Some(list) = self.0.as_mut().map(Arc::make_mut) else {
            let (newest, older) = ((key, value), Vec::new());
            self.0 = Some(Arc::new(List { newest, older }));
            return None;
        };
        let previous = mem::replace(&mut list.newest, (key, value));
        if previous.0 == key {
            return Some(previous.1);
        }
        list.older.push(previous);
        list.remove_older(key)
    }

    /// The value that was bound last, if it is that of `key` and no other process sees it.
    #[inline]
    pub(super) fn newest_mut<T: 'static>(&mut self, key: usize) -> Option<&mut T> {
        let list = self.0.as_mut().filter(|list| list.newest.0 == key)?;
        Arc::get_mut(&mut Arc::get_mut(list)?.newest.1)?.downcast_mut()
    }

    /// Like `insert`, but leaves `key` with no value.
    pub(super) fn remove(&mut self, key: usize) -> Option<BoundValue> {
        let removed = self.get(key)?.clone();
        let list = Arc::make_mut(self.0.as_mut()?);
        if list.remove_older(key).is_none() {
            match list.older.pop() {
                Some(next) => list.newest = next,
                None => self.0 = None,
            }
        }
        Some(removed)
    }

    /// Drops the values that no other process sees, newest first. Two panics in one drop would abort the
    /// program, so each is dropped alone.
    pub(super) fn drop_values(self, fail: &dyn Fn(Panic)) {
        let Some(List { newest, older }) = self.0.and_then(Arc::into_inner) else {
            return;
        };
        for binding in [newest].into_iter().chain(older.into_iter().rev()) {
            catch_drop(binding).unwrap_or_else(fail);
        }
    }
}

impl List {
    fn remove_older(&mut self, key: usize) -> Option<BoundValue> {
        let place = self.older.iter().position(|binding| binding.0 == key)?;
        Some(self.older.remove(place).1)
    }
}
