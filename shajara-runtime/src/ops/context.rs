//! Values that a process binds for itself and for what it starts afterwards (rule 21).

use std::marker::PhantomData;
use std::sync::atomic::AtomicU8;
use std::{fmt, ptr};

use super::current;
use crate::kernel::{Bindings, Cx, running};

/// Names a value that a process can `bind!`. That process, and the work that it starts afterwards,
/// can `lookup!` the value.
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
    /// Interior mutability keeps a `const` key, whose address would differ from use to use, from
    /// being borrowed for `'static`.
    _identity: AtomicU8,
    value: PhantomData<fn(T) -> T>,
}

impl<T> ContextKey<T> {
    /// Makes a key. The name is only for display.
    pub const fn new(name: &'static str) -> Self {
        Self {
            name,
            _identity: AtomicU8::new(0),
            value: PhantomData,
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

/// Implements `bind!`.
pub fn bind<T: Clone + Send + Sync + 'static>(_: Cx<'_>, key: &'static ContextKey<T>, value: T) {
    running::bind(key.address(), value);
}

/// Implements `unbind!`.
pub fn unbind<T>(_: Cx<'_>, key: &'static ContextKey<T>) {
    running::unbind(key.address());
}

/// Implements `lookup!`.
#[inline]
pub fn lookup<T: Clone + Send + Sync + 'static>(key: &'static ContextKey<T>) -> Option<T> {
    let find = |bindings: &Bindings| bindings.get(key.address()).cloned();
    running::read_bindings(find).unwrap_or_else(|| find(&current::bindings()?))
}
