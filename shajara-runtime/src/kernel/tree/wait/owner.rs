//! A scope as the owner of channels and promises (rules 19, 29 and 36).
//!
//! At its end an owner revokes the handles that it has adopted. Any other handle asks it whether it has ended.

use std::sync::OnceLock;

use slotmap::DefaultKey;

use crate::base::arena::Arena;
use crate::base::label::Label;
use crate::base::sync::{Arc, Mutex, Weak};
use crate::kernel::tree::current::if_thin;
use crate::kernel::tree::running;
use crate::kernel::tree::schedule::{TreeHandle, if_current};
use crate::kernel::tree::{Flags, Tree, with_running, with_tree};

pub(crate) struct Owner {
    pub(crate) tree: Arc<TreeHandle>,
    handles: Mutex<Arena<DefaultKey, Owned>>,
    /// Its place with the owner that it has passed its handles to, under `keep`.
    heir: Mutex<Option<OwnerEntry>>,
    /// The scope that it has ended with. It is set before `handles` is read for the last time.
    ended: OnceLock<Label>,
}

enum Owned {
    Handle(Weak<dyn Revoke>),
    /// All the handles of a scope that has passed them on.
    Kept(Weak<Owner>),
}

/// The part of a handle that its owner knows, which holds nothing of the user's type.
pub(crate) trait Revoke: Send + Sync {
    /// Is called when the scope `owner` has ended.
    fn revoke(&self, owner: &Label);
}

/// A handle's place with its owner. Dropping it frees the place.
pub(crate) struct OwnerEntry {
    pub(crate) owner: Arc<Owner>,
    key: DefaultKey,
}

impl Owner {
    pub(in crate::kernel) fn new(tree: Arc<TreeHandle>) -> Arc<Self> {
        let (handles, heir, ended) = Default::default();
        Arc::new(Self {
            tree,
            handles,
            heir,
            ended,
        })
    }

    /// Returns the owner of the handles that the running process makes.
    #[inline]
    pub(crate) fn current() -> Arc<Self> {
        let at_hand = with_tree(|tree| {
            let tree = tree?;
            if_thin(|thin| thin.owner(&tree.handle)).or_else(|| tree.existing_owner())
        });
        at_hand.unwrap_or_else(Self::of_scope)
    }

    #[inline(never)]
    fn of_scope() -> Arc<Self> {
        with_running(|state, key| state.owner_of(state.scope_of(key), running::tree))
    }

    /// Whether the running frame is sure to end before this owner does.
    pub(crate) fn is_current(self: &Arc<Self>) -> bool {
        let is_owner = |tree: &Tree| {
            let state = tree.state.borrow();
            let cold = state.scopes[state.scope_of(tree.running.get())]
                .cold
                .as_ref();
            let owner = cold.and_then(|cold| cold.owner.as_ref());
            owner.is_some_and(|owner| Arc::ptr_eq(owner, self))
        };
        if_thin(|thin| thin.is_within(self)) == Some(true)
            || if_current(&self.tree, is_owner) == Some(true)
    }

    /// Makes the shared part of a handle that the current scope owns.
    pub(crate) fn adopt<R: Revoke + 'static>(make: impl FnOnce(OwnerEntry) -> R) -> Arc<R> {
        Self::current().register(make)
    }

    /// Makes something for this owner to revoke. If it may have ended, the caller must then ask.
    pub(crate) fn register<R: Revoke + 'static>(
        self: Arc<Self>,
        make: impl FnOnce(OwnerEntry) -> R,
    ) -> Arc<R> {
        Arc::new_cyclic(|handle: &Weak<R>| make(self.insert(Owned::Handle(handle.clone()))))
    }

    /// Returns the scope that the owner has ended with, if it has ended.
    #[inline]
    pub(crate) fn ended(&self) -> Option<&Label> {
        self.ended.get()
    }

    /// Returns an entry with an owner that never ends, for a handle that belongs to no scope.
    pub(crate) fn none() -> OwnerEntry {
        let tree = Arc::<TreeHandle>::default();
        tree.close();
        let (owner, key) = (Self::new(tree), DefaultKey::default());
        OwnerEntry { owner, key }
    }

    /// Makes `heir` revoke this owner's handles with its own.
    pub(in crate::kernel) fn pass_to(self: &Arc<Self>, heir: Arc<Self>) {
        *self.heir.lock() = Some(heir.insert(Owned::Kept(Arc::downgrade(self))));
    }

    fn insert(self: Arc<Self>, owned: Owned) -> OwnerEntry {
        let key = self.handles.lock().insert(owned);
        OwnerEntry { owner: self, key }
    }

    /// Ends the owner with `scope`, and returns the handles that are left to revoke.
    pub(in crate::kernel) fn end(self: Arc<Self>, scope: &Label) -> Vec<Arc<dyn Revoke>> {
        // Each handle holds its owner, as does an owner that has passed its handles on.
        if Arc::strong_count(&self) == 1 {
            return Vec::new();
        }
        let (mut owners, mut handles) = (vec![self], Vec::new());
        while let Some(owner) = owners.pop() {
            owner.ended.get_or_init(|| scope.clone());
            for owned in owner.handles.lock().values() {
                match owned {
                    Owned::Handle(handle) => handles.extend(handle.upgrade()),
                    Owned::Kept(kept) => owners.extend(kept.upgrade()),
                }
            }
        }
        handles
    }
}

impl Tree {
    /// The owner of the running process's scope, if it has one already. A daemon's group never has.
    #[inline(always)]
    fn existing_owner(&self) -> Option<Arc<Owner>> {
        let state = self.state.borrow();
        let process = &state.processes[self.running.get()];
        let cold = state.scopes[process.scope].cold.as_ref();
        let cold = cold.filter(|_| !process.flags.contains(Flags::BARE))?;
        cold.owner.clone()
    }
}

/// Frees a long chain of heirs in a loop, without recursion (rule 28).
impl Drop for Owner {
    fn drop(&mut self) {
        while let Some(heir) = self.heir.get_mut().take().map(|entry| entry.owner.clone()) {
            *self.heir.get_mut() =
                Arc::into_inner(heir).and_then(|mut it| it.heir.get_mut().take());
        }
    }
}

impl Drop for OwnerEntry {
    fn drop(&mut self) {
        let mut handles = self.owner.handles.lock();
        handles.remove(self.key);
        handles.trim();
    }
}
