//! The values that a process sees under their keys, and passes on to what it starts (rule 21).

use std::any::{Any, TypeId};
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

#[derive(Clone)]
pub(super) struct Binding {
    /// The address of the key.
    key: usize,
    value: Arc<dyn Any + Send + Sync>,
    /// That of the value. Asking the value for it would take a fifth of a lookup.
    type_id: TypeId,
}

impl Binding {
    pub(super) fn new<T: Send + Sync + 'static>(key: usize, value: T) -> Self {
        Self {
            key,
            value: Arc::new(value),
            type_id: TypeId::of::<T>(),
        }
    }
}

impl Bindings {
    #[inline]
    pub(crate) fn get<T: 'static>(&self, key: usize) -> Option<&T> {
        let binding = self
            .find(key)
            .filter(|it| it.type_id == TypeId::of::<T>())?;
        // SAFETY: the value is a `T`.
        Some(unsafe { &*Arc::as_ptr(&binding.value).cast() })
    }

    #[inline]
    pub(super) fn find(&self, key: usize) -> Option<&Binding> {
        let List { newest, older } = self.0.as_deref()?;
        if newest.key == key {
            return Some(newest);
        }
        older.iter().find(|binding| binding.key == key)
    }

    /// Returns the binding that the key had. This drops no value, and so runs no user code.
    pub(super) fn insert(&mut self, newest: Binding) -> Option<Binding> {
        let Some(list) = self.0.as_mut().map(Arc::make_mut) else {
            let older = Vec::new();
            self.0 = Some(Arc::new(List { newest, older }));
            return None;
        };
        let (key, previous) = (newest.key, mem::replace(&mut list.newest, newest));
        if previous.key == key {
            return Some(previous);
        }
        list.older.push(previous);
        list.remove_older(key)
    }

    /// Like `insert`, but leaves `key` with no value.
    pub(super) fn remove(&mut self, key: usize) -> Option<Binding> {
        let removed = self.find(key)?.clone();
        let list = Arc::make_mut(self.0.as_mut()?);
        if list.remove_older(key).is_none() {
            match list.older.pop() {
                Some(next) => list.newest = next,
                None => self.0 = None,
            }
        }
        Some(removed)
    }

    /// The value that was bound last, if it is that of `key` and no other process sees it.
    #[inline]
    pub(super) fn newest_mut<T: 'static>(&mut self, key: usize) -> Option<&mut T> {
        let list = self.0.as_mut().filter(|list| list.newest.key == key)?;
        Arc::get_mut(&mut Arc::get_mut(list)?.newest.value)?.downcast_mut()
    }

    /// Drops the values that no other process sees, newest first. Two panics in one drop would abort the
    /// program, so each is dropped alone.
    #[inline]
    pub(super) fn drop_values(self, fail: &dyn Fn(Panic)) {
        if let Some(list) = self.0.and_then(Arc::into_inner) {
            list.drop_values(fail);
        }
    }
}

impl List {
    fn remove_older(&mut self, key: usize) -> Option<Binding> {
        let place = self.older.iter().position(|binding| binding.key == key)?;
        Some(self.older.remove(place))
    }

    #[inline(never)]
    fn drop_values(mut self, fail: &dyn Fn(Panic)) {
        catch_drop(self.newest).unwrap_or_else(fail);
        while let Some(binding) = self.older.pop() {
            catch_drop(binding).unwrap_or_else(fail);
        }
    }
}
