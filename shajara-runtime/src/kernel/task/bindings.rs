//! The values that a process sees under their keys, and passes on to what it starts (rule 21).

use std::any::{Any, TypeId};

use crate::base::sync::Arc;
use crate::error::{Panic, call_out, catch_drop};

/// Cloning this is how a new process inherits it. It is copied when a process that shares it binds a value.
#[derive(Clone, Default)]
pub(crate) struct Bindings(pub(super) Option<Arc<List>>);

/// A program has few keys, so a list beats a map.
#[derive(Clone, Default)]
pub(super) struct List {
    /// Is apart so that a single binding needs no vector.
    newest: Option<Binding>,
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
        let is_it = |binding: &&Binding| binding.key == key;
        (newest.as_ref().filter(is_it)).or_else(|| older.iter().find(is_it))
    }

    /// Returns the binding that the key had. This drops no value, and so runs no user code.
    pub(super) fn insert(&mut self, binding: Binding) -> Option<Binding> {
        let list = Arc::make_mut(self.0.get_or_insert_default());
        let replaced = list.remove(binding.key);
        list.older.extend(list.newest.replace(binding));
        replaced
    }

    /// Like `insert`, but leaves `key` with no value.
    pub(super) fn remove(&mut self, key: usize) -> Option<Binding> {
        self.find(key)?;
        Arc::make_mut(self.0.as_mut()?).remove(key)
    }

    /// The value that was bound last, if it is that of `key` and no other process sees it.
    #[inline]
    pub(super) fn newest_mut<T: 'static>(&mut self, key: usize) -> Option<&mut T> {
        let newest = Arc::get_mut(self.0.as_mut()?)?.newest.as_mut();
        Arc::get_mut(&mut newest.filter(|newest| newest.key == key)?.value)?.downcast_mut()
    }

    /// Drops the values that no other process sees.
    #[inline]
    pub(super) fn drop_values(self, fail: &dyn Fn(Panic)) {
        if let Some(mut list) = self.0.and_then(Arc::into_inner) {
            list.drop_each(|binding| catch_drop(binding).unwrap_or_else(fail));
        }
    }
}

impl List {
    fn remove(&mut self, key: usize) -> Option<Binding> {
        self.newest.take_if(|newest| newest.key == key).or_else(|| {
            let place = self.older.iter().position(|binding| binding.key == key)?;
            Some(self.older.remove(place))
        })
    }

    /// Takes the bindings newest first. Two panics in one drop would abort the program, so each is dropped alone.
    fn drop_each(&mut self, mut drop: impl FnMut(Binding)) {
        while let Some(binding) = self.newest.take().or_else(|| self.older.pop()) {
            drop(binding);
        }
    }
}

/// The last holder was no process, but a thread or a launch that has not started.
impl Drop for List {
    fn drop(&mut self) {
        self.drop_each(|binding| call_out(|| drop(binding)));
    }
}
