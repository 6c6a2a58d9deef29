//! Values that a scope binds for its subtree (rule 21).

use std::marker::PhantomData;
use std::sync::atomic::AtomicU8;
use std::{fmt, ptr};

use super::with_running;
use crate::raw::Cx;
use crate::sync::Arc;

/// Names a value that a scope can `bind!`, and that its subtree can `lookup!`.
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

/// `bind!`.
pub fn bind<T: Clone + Send + Sync + 'static>(_: Cx<'_>, key: &'static ContextKey<T>, value: T) {
    let lineage = with_running(|state, process| state.own_lineage(state.home(process)));
    lineage.replace(key.address(), Some(Arc::new(value)));
}

/// `unbind!`.
pub fn unbind<T>(_: Cx<'_>, key: &'static ContextKey<T>) {
    let lineage = with_running(|state, process| {
        state.scopes[state.home(process)]
            .rare
            .as_ref()?
            .lineage
            .clone()
    });
    lineage.and_then(|lineage| lineage.replace(key.address(), None));
}

/// `lookup!`.
pub fn lookup<T: Clone + Send + Sync + 'static>(
    _: Cx<'_>,
    key: &'static ContextKey<T>,
) -> Option<T> {
    let value = with_running(|state, process| {
        let scopes = state.ancestry(state.home(process));
        let here = scopes.filter_map(|scope| state.scopes[scope].rare.as_ref()?.lineage.as_deref());
        let above = state.above.iter().flat_map(|above| above.ancestry());
        here.chain(above)
            .find_map(|lineage| lineage.get(key.address()))
    });
    value?.downcast_ref().cloned()
}
