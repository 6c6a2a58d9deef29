//! A scope as the owner of channels and promises (rules 19 and 29).

use slotmap::DefaultKey;

use crate::label::Label;
use crate::schedule::Inbox;
use crate::slab::Slab;
use crate::sync::{Arc, Mutex, Weak};
use crate::tree::current;

pub(crate) struct Owner {
    pub(super) label: Label,
    pub(super) home: Arc<Inbox>,
    handles: Mutex<Slab<DefaultKey, Weak<dyn Revoke>>>,
}

/// The part of a handle that its owner knows, which holds nothing of the user's type.
pub(crate) trait Revoke: Send + Sync {
    fn revoke(&self);
}

/// A handle's place with its owner. Dropping it frees the place.
pub(super) struct Membership {
    pub(super) owner: Arc<Owner>,
    key: DefaultKey,
}

impl Owner {
    /// Makes the shared part of a handle that the current scope owns.
    pub(super) fn adopt<R: Revoke + 'static>(make: impl FnOnce(Membership) -> R) -> Arc<R> {
        let owner = current(|tree| {
            let mut state = tree.state.borrow_mut();
            let home = state.home(tree.running.get());
            let label = state.scopes[home].label.clone();
            let owner = state.scopes[home].rare().owner.get_or_insert_with(|| {
                let (home, handles) = (tree.inbox.clone(), Mutex::default());
                Arc::new(Self {
                    label,
                    home,
                    handles,
                })
            });
            owner.clone()
        });
        Arc::new_cyclic(|handle: &Weak<R>| {
            let key = owner.handles.lock().insert(handle.clone());
            make(Membership { owner, key })
        })
    }

    /// Gives the handles that are left to revoke.
    pub(crate) fn end(&self) -> Vec<Arc<dyn Revoke>> {
        self.handles
            .lock()
            .values()
            .filter_map(Weak::upgrade)
            .collect()
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        let mut handles = self.owner.handles.lock();
        handles.remove(self.key);
        handles.trim();
    }
}
