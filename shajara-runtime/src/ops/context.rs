//! Values that a process binds for itself and for what it starts afterwards (rule 21).

use std::any::Any;
use std::marker::PhantomData;
use std::sync::atomic::AtomicU8;
use std::{fmt, mem, ptr};

use super::{Flags, ProcessKey, State, with_running};
use crate::raw::Cx;
use crate::sync::Arc;

/// Names a value that a process can `bind!`, and that it and what it starts can `lookup!`.
///
/// A key is a `static`: `static USER: ContextKey<u64> = ContextKey::new("user");`. Its identity is
/// its address, so two keys with one name are still two keys.
///
/// ```
/// # use shajara::prelude::*;
/// static USER: ContextKey<u64> = ContextKey::new("user");
/// static NAMESAKE: ContextKey<u64> = ContextKey::new("user");
///
/// # shajara::Runtime::new().virtual_clock().run(work!(|| {
/// bind!(USER, 7);
/// assert_eq!(branch!(|| (lookup!(USER), lookup!(NAMESAKE)))?, (Some(7), None));
/// # Ok(())
/// # })).unwrap();
/// ```
pub struct ContextKey<T> {
    name: &'static str,
    /// Keeps a `const` key, whose address would differ from use to use, from being borrowed for
    /// `'static`.
    _identity: AtomicU8,
    value: PhantomData<fn(T) -> T>,
}

impl<T> ContextKey<T> {
    /// Makes a key. The name is only for people.
    pub const fn new(name: &'static str) -> Self {
        let (_identity, value) = (AtomicU8::new(0), PhantomData);
        Self {
            name,
            _identity,
            value,
        }
    }

    /// The name that the key was made with.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    fn address(&'static self) -> usize {
        ptr::from_ref(self).addr()
    }
}

impl<T> fmt::Debug for ContextKey<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ContextKey").field(&self.name).finish()
    }
}

/// The bindings that a process sees. Cloning it is how a new process inherits them.
#[derive(Clone, Default)]
pub(crate) struct Bindings(Option<Arc<[Binding]>>);

/// A key's address, and its value. A program has few keys, so a list beats a map.
type Binding = (usize, Arc<dyn Any + Send + Sync>);

/// A process's context.
#[derive(Default)]
pub(crate) struct ProcessContext {
    /// What it started with, which `unbind!` goes back to.
    inherited: Bindings,
    current: Bindings,
}

impl Bindings {
    fn all(&self) -> &[Binding] {
        self.0.as_deref().unwrap_or_default()
    }

    fn get(&self, key: usize) -> Option<&Binding> {
        self.all().iter().find(|binding| binding.0 == key)
    }

    /// A copy in which `key` has `binding`, or none.
    fn with(&self, key: usize, binding: Option<Binding>) -> Self {
        let others = self.all().iter().filter(|other| other.0 != key).cloned();
        Self(Some(others.chain(binding).collect()))
    }
}

impl ProcessContext {
    /// Gives the values that this may be the last to hold, newest first. Dropping them runs user
    /// code, and dropping them one at a time keeps two panics from aborting the program.
    pub(super) fn into_values(self) -> Vec<impl Sized> {
        let all = self.inherited.all().iter().chain(self.current.all());
        all.rev().map(|binding| binding.1.clone()).collect()
    }
}

impl State {
    /// What a process that `key` starts now inherits.
    pub(crate) fn bindings(&self, key: ProcessKey) -> Bindings {
        let context = self.notes.get(key).and_then(|notes| notes.rare.as_ref());
        context.map_or_else(Bindings::default, |rare| rare.context.current.clone())
    }

    /// Gives a new process the bindings of its starter, if that has any.
    #[inline(always)]
    pub(super) fn inherit(&mut self, key: ProcessKey, starter: ProcessKey, flags: Flags) {
        if flags.contains(Flags::BOUND) {
            self.start_with(key, self.bindings(starter));
        }
    }

    #[inline(never)]
    pub(super) fn start_with(&mut self, key: ProcessKey, bindings: Bindings) {
        if bindings.0.is_some() {
            *self.context_of(key) = ProcessContext {
                inherited: bindings.clone(),
                current: bindings,
            };
        }
    }

    fn context_of(&mut self, key: ProcessKey) -> &mut ProcessContext {
        self.processes[key].flags |= Flags::BOUND;
        &mut self.notes_of(key).rare().context
    }
}

/// `bind!`.
pub fn bind<T: Clone + Send + Sync + 'static>(_: Cx<'_>, key: &'static ContextKey<T>, value: T) {
    rebind(key.address(), Some((key.address(), Arc::new(value))));
}

/// `unbind!`.
pub fn unbind<T>(_: Cx<'_>, key: &'static ContextKey<T>) {
    if with_running(|state, process| state.processes[process].flags.contains(Flags::BOUND)) {
        rebind(key.address(), None);
    }
}

/// Sets the running process's own binding. With `None`, the inherited one shows again.
fn rebind(key: usize, binding: Option<Binding>) {
    let previous = with_running(|state, process| {
        let context = state.context_of(process);
        let binding = binding.or_else(|| context.inherited.get(key).cloned());
        let next = context.current.with(key, binding);
        mem::replace(&mut context.current, next)
    });
    drop(previous);
}

/// `lookup!`.
pub fn lookup<T: Clone + Send + Sync + 'static>(
    _: Cx<'_>,
    key: &'static ContextKey<T>,
) -> Option<T> {
    let bindings = with_running(|state, process| state.bindings(process));
    bindings.get(key.address())?.1.downcast_ref().cloned()
}
