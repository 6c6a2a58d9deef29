//! A scope as the owner of channels and promises (rules 19 and 29).

use slotmap::DefaultKey;

use crate::base::label::Label;
use crate::base::slab::Slab;
use crate::base::sync::{Arc, Mutex, Weak};
use crate::kernel::running;
use crate::kernel::schedule::TreeHandle;
use crate::kernel::tree::with_running;

pub(crate) struct Owner {
    pub(crate) label: Label,
    pub(crate) tree: Arc<TreeHandle>,
    handles: Mutex<Slab<DefaultKey, Weak<dyn Revoke>>>,
}

/// The part of a handle that its owner knows, which holds nothing of the user's type.
pub(crate) trait Revoke: Send + Sync {
    fn revoke(&self);
}

/// A handle's place with its owner. Dropping it frees the place.
pub(crate) struct OwnerEntry {
    pub(crate) owner: Arc<Owner>,
    key: DefaultKey,
}

impl Owner {
    /// Makes the shared part of a handle that the current scope owns.
    pub(crate) fn adopt<R: Revoke + 'static>(make: impl FnOnce(OwnerEntry) -> R) -> Arc<R> {
        let tree = running::tree();
        let owner = with_running(|state, key| {
            let scope = state.scope_of(key);
            let scope = &mut state.scopes[scope];
            let (label, handles) = (scope.label.clone(), Mutex::default());
            let new = || {
                Arc::new(Self {
                    label,
                    tree,
                    handles,
                })
            };
            scope.cold().owner.get_or_insert_with(new).clone()
        });
        Arc::new_cyclic(|handle: &Weak<R>| {
            let key = owner.handles.lock().insert(handle.clone());
            make(OwnerEntry { owner, key })
        })
    }

    /// Returns the handles that are left to revoke.
    pub(crate) fn end(&self) -> Vec<Arc<dyn Revoke>> {
        let handles = self.handles.lock();
        handles.values().filter_map(Weak::upgrade).collect()
    }
}

impl Drop for OwnerEntry {
    fn drop(&mut self) {
        let mut handles = self.owner.handles.lock();
        handles.remove(self.key);
        handles.trim();
    }
}
