//! Where the owners of a thin launch find it.
//!
//! Between its polls, the launch is *parked*: its set has its root, so an owner can take that whether or not
//! the future is polled again. An owner *shares* the launches of a set before it lists its own. Each then
//! gets a [`Launched`], which joins the owners' ordinary sets.
//!
//! A set belongs to one `Scope`, or to none. Each of its shards belongs to one run, or to the program, for as
//! long as it holds a launch. So one entry ties a launch to both its owners.
//!
//! A shard's lock may be held while it takes that of a `TreeSet`, or of a new launch. No user code runs under it.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::task::Waker;

use slotmap::DefaultKey;

use crate::base::arena::Arena;
use crate::base::label::Label;
use crate::base::list::{Linked, Links, List};
use crate::base::sharded::Sharded;
use crate::base::sync::{Arc, AtomicBool, Mutex, MutexGuard, Ordering::Relaxed};
use crate::host::lifecycle::launched::{Launched, ScopeSet};
use crate::host::lifecycle::owner::{LaunchKind, OwnedShard, PROGRAM};
use crate::host::lifecycle::platform::ambient::Ambient;
use crate::host::lifecycle::platform::at_exit;
use crate::kernel::ThinRoot;
use crate::observe::LaunchOwner;
use crate::shared::Membership;

/// The thin launches that have a `defer!` or a shield pending, and no `Scope`.
pub(super) static UNSCOPED: LazyLock<ThinSet> = LazyLock::new(|| ThinSet::new(None));

pub(crate) struct ThinSet(Sharded<Arc<ThinShard>>);

struct ThinShard {
    scope: Option<ScopeSet>,
    state: Mutex<ShardState>,
    /// Whether an owner has ever shared its launches. Until then, a launch asks that with no lock.
    has_been_shared: AtomicBool,
}

#[derive(Default)]
struct ShardState {
    /// The shard's place among those of its run, or of the program.
    owner: Option<Membership<dyn OwnedShard>>,
    is_closed: bool,
    entries: Arena<DefaultKey, Entry>,
    /// The entries, oldest first.
    order: List<DefaultKey>,
    /// The launches that an owner has shared, until their futures or tasks take them.
    shared: BTreeMap<DefaultKey, Arc<Launched>>,
}

struct Entry {
    label: Label,
    kind: LaunchKind,
    ambient: Ambient,
    /// `None` while the launch is being polled.
    parked: Option<Parked>,
    links: Links<DefaultKey>,
}

impl Linked<DefaultKey> for Entry {
    fn links(&mut self) -> &mut Links<DefaultKey> {
        &mut self.links
    }
}

/// A launch between two polls.
pub(super) struct Parked {
    pub(super) root: ThinRoot,
    /// `None` before the first poll of a task.
    pub(super) waker: Option<Waker>,
}

impl ThinSet {
    pub(crate) fn new(scope: Option<&ScopeSet>) -> Self {
        let shard = |_| {
            Arc::new(ThinShard {
                scope: scope.cloned(),
                state: Mutex::default(),
                has_been_shared: AtomicBool::new(false),
            })
        };
        Self(Sharded::new(shard))
    }

    /// Returns a place for a launch that begins here. There is none if the `Scope` or the run has closed, or if
    /// this thread's shard holds the launches of another run.
    pub(crate) fn vacancy(&self) -> Option<Vacancy<'_>> {
        let (ambient, shard) = (Ambient::of_launch(), self.0.local());
        let owner = ambient.owner().unwrap_or_else(|| &PROGRAM);
        let mut state = shard.state.lock();
        if !state.owner.as_ref().is_some_and(|it| owner.has_shard(it)) {
            if state.is_closed || !state.entries.is_empty() {
                return None;
            }
            at_exit::install_hook();
            state.owner = Some(owner.admit_shard(shard.clone())?);
        }
        Some(Vacancy {
            shard,
            state,
            ambient,
        })
    }

    /// Turns each launch into an ordinary one.
    pub(crate) fn share_all(&self) {
        for shard in self.0.iter() {
            shard.share_all();
        }
    }

    /// The same, and admits no more.
    pub(crate) fn close(&self) {
        for shard in self.0.iter() {
            shard.state.lock().is_closed = true;
            shard.leave_owner();
        }
    }

    /// Returns how many launches it holds, plus `ordinary()`. No launch is shared between the two counts.
    pub(crate) fn len_plus(&self, ordinary: impl FnOnce() -> usize) -> usize {
        let shards = Vec::from_iter(self.0.iter().map(|shard| shard.state.lock()));
        let thin: usize = shards.iter().map(|state| state.entries.len()).sum();
        thin + ordinary()
    }
}

impl ThinShard {
    fn owner(&self) -> Option<LaunchOwner> {
        Some(self.scope.as_ref()?.data().owner)
    }

    /// Shares each launch, and returns the lock.
    fn share_and_lock(&self) -> MutexGuard<'_, ShardState> {
        let mut state = self.state.lock();
        self.has_been_shared.store(true, Relaxed);
        state.share_all(self.scope.as_ref());
        state
    }
}

impl OwnedShard for ThinShard {
    fn share_all(&self) {
        drop(self.share_and_lock());
    }

    fn leave_owner(&self) {
        self.share_and_lock().owner = None;
    }
}

impl ShardState {
    fn share_all(&mut self, scope: Option<&ScopeSet>) {
        while let Some(key) = self.order.first {
            let entry = self.remove(key).expect("the list holds only entries");
            self.shared.insert(key, entry.share(scope));
        }
    }

    #[inline]
    fn remove(&mut self, key: DefaultKey) -> Option<Entry> {
        let entry = self.entries.remove(key)?;
        self.order.unlink(&mut self.entries, entry.links);
        self.entries.trim();
        Some(entry)
    }
}

impl Entry {
    fn share(self, scope: Option<&ScopeSet>) -> Arc<Launched> {
        let (root, waker) = self.parked.map(|it| (it.root, it.waker)).unzip();
        let launched = Launched::for_thin_root(self.label, self.kind, waker.flatten());
        if let Some(root) = root {
            launched.receive(root);
        }
        launched.join_owners(self.ambient, scope);
        launched
    }
}

/// A place in a set. It holds the lock of its shard.
pub(crate) struct Vacancy<'a> {
    shard: &'a Arc<ThinShard>,
    state: MutexGuard<'a, ShardState>,
    ambient: Ambient,
}

impl Vacancy<'_> {
    /// As [`ThinMembership::owner`].
    pub(crate) fn owner(&self) -> Option<LaunchOwner> {
        self.shard.owner()
    }

    pub(super) fn ambient(&self) -> &Ambient {
        &self.ambient
    }

    /// Adds the async routine that is defined at `site`, and is about to have its first poll.
    #[cfg(feature = "tower")]
    pub(crate) fn admit(self, site: &'static crate::base::label::Site) -> ThinMembership {
        self.insert(super::label_at(site), LaunchKind::Awaited, None)
    }

    pub(super) fn park(self, label: Label, kind: LaunchKind, parked: Parked) -> ThinMembership {
        self.insert(label, kind, Some(parked))
    }

    #[inline]
    fn insert(mut self, label: Label, kind: LaunchKind, parked: Option<Parked>) -> ThinMembership {
        let ShardState { entries, order, .. } = &mut *self.state;
        let entry = || Entry {
            label,
            kind,
            ambient: self.ambient,
            parked,
            links: Links::default(),
        };
        ThinMembership {
            key: order.push_back(entries, entry),
            shard: self.shard.clone(),
        }
    }
}

/// A launch's place in its set. It must end with [`try_leave`](Self::try_leave) or [`share`](Self::share).
pub(crate) struct ThinMembership {
    shard: Arc<ThinShard>,
    key: DefaultKey,
}

impl ThinMembership {
    /// The `Scope` that a recording shows the launch under.
    pub(crate) fn owner(&self) -> Option<LaunchOwner> {
        self.shard.owner()
    }

    /// Fails if an owner has shared the launch during its poll.
    pub(super) fn park(&self, parked: Parked) -> Result<(), Parked> {
        let mut state = self.shard.state.lock();
        let Some(entry) = state.entries.get_mut(self.key) else {
            return Err(parked);
        };
        entry.parked = Some(parked);
        Ok(())
    }

    /// Returns `None` if an owner has shared the launch.
    #[inline(never)]
    pub(super) fn unpark(&self) -> Option<Parked> {
        let mut state = self.shard.state.lock();
        state.entries.get_mut(self.key)?.parked.take()
    }

    pub(super) fn is_shared(&self) -> bool {
        self.shard.has_been_shared.load(Relaxed)
            && !self.shard.state.lock().entries.contains_key(self.key)
    }

    /// Removes a launch that has ended. Returns false if an owner has shared it.
    #[inline(never)]
    pub(super) fn try_leave(&self) -> bool {
        let entry = self.shard.state.lock().remove(self.key);
        entry.is_some()
    }

    /// Shares the launch, unless an owner has, and takes it out of the set.
    pub(super) fn share(&self) -> Arc<Launched> {
        let mut state = self.shard.state.lock();
        match state.remove(self.key) {
            Some(entry) => entry.share(self.shard.scope.as_ref()),
            None => (state.shared.remove(&self.key)).expect("a launch leaves its set once"),
        }
    }
}
