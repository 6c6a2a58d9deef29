//! A set of trees that somebody waits for: those of a process, a `Scope`, a run, a thread or the program.
//!
//! A tree is a member for as long as its [`Membership`] lives. No user code runs under a lock of the
//! set, and the set takes no other lock, so it may be used under any.

use std::iter;
use std::task::{Poll, Waker};

use slotmap::DefaultKey;

use crate::base::arena::Arena;
use crate::base::list::{Linked, Links, List};
use crate::base::sharded::{shard_count, shard_of_thread};
use crate::base::sync::{Arc, Mutex};
use crate::sys::wake_all;

/// Clones are the same set. `D` is data that each member can reach.
pub(crate) struct TreeSet<T: ?Sized, D = ()> {
    first: Arc<Shard<T, D>>,
    /// Only a set that every core uses has more shards.
    others: Option<Shards<T, D>>,
}

type Shards<T, D> = Arc<[Arc<Shard<T, D>>]>;

/// How far a set has closed.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum Phase {
    Open,
    Draining,
    Closed,
}

struct Shard<T: ?Sized, D> {
    data: D,
    state: Mutex<ShardState<T>>,
}

struct ShardState<T: ?Sized> {
    phase: Phase,
    members: Arena<DefaultKey, Member<T>>,
    /// The members, oldest first.
    order: List<DefaultKey>,
    /// How many trees have ever been admitted.
    admitted: u64,
    holds: usize,
    watchers: Arena<DefaultKey, Waker>,
}

struct Member<T: ?Sized> {
    tree: Arc<T>,
    /// How many trees were admitted before it.
    number: u64,
    links: Links<DefaultKey>,
}

impl<T: ?Sized> Linked<DefaultKey> for Member<T> {
    fn links(&mut self) -> &mut Links<DefaultKey> {
        &mut self.links
    }
}

impl<T: ?Sized> Default for TreeSet<T> {
    fn default() -> Self {
        let (first, others) = (Shard::new(()), None);
        Self { first, others }
    }
}

impl<T: ?Sized, D> Clone for TreeSet<T, D> {
    fn clone(&self) -> Self {
        let (first, others) = (self.first.clone(), self.others.clone());
        Self { first, others }
    }
}

impl<T: ?Sized, D: Clone> TreeSet<T, D> {
    /// Makes a set with a lock for each core. Its members are in no order.
    pub(crate) fn sharded(data: D) -> Self {
        let others = (1..shard_count()).map(|_| Shard::new(data.clone()));
        Self {
            others: Some(others.collect()),
            first: Shard::new(data),
        }
    }
}

impl<T: ?Sized, D> TreeSet<T, D> {
    pub(crate) fn data(&self) -> &D {
        &self.first.data
    }

    /// Adds `tree`, unless the set has closed further than `phase`.
    pub(crate) fn admit(&self, tree: Arc<T>, phase: Phase) -> Option<Membership<T, D>> {
        self.local().admit(tree, phase)
    }

    /// Adds `tree`, however far the set has closed.
    pub(crate) fn insert(&self, tree: Arc<T>) -> Membership<T, D> {
        (self.admit(tree, Phase::Closed)).expect("no phase comes after `Closed`")
    }

    /// Counts work that is not a tree but may start one, if the set is open.
    #[cfg(feature = "tower")]
    pub(crate) fn hold(&self) -> Option<Hold<T, D>> {
        let shard = self.local();
        let mut state = shard.state.lock();
        if state.phase != Phase::Open {
            return None;
        }
        state.holds += 1;
        Some(Hold(shard.clone()))
    }

    /// Moves on to `phase`, unless the set is past it.
    pub(crate) fn close(&self, phase: Phase) {
        for shard in self.shards() {
            shard.change(|state| {
                if state.phase < phase {
                    state.phase = phase;
                }
            });
        }
    }

    /// Closes the set, and then calls `cancel` with each member.
    pub(crate) fn cancel(&self, cancel: impl FnMut(&Arc<T>)) {
        self.close(Phase::Closed);
        self.list().iter().for_each(cancel);
    }

    pub(crate) fn phase(&self) -> Phase {
        self.first.state.lock().phase
    }

    pub(crate) fn len(&self) -> usize {
        let lengths = self.shards().map(|shard| shard.state.lock().members.len());
        lengths.sum()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether `membership` is a place in this set, which has one shard.
    pub(crate) fn contains(&self, membership: &Membership<T, D>) -> bool {
        Arc::ptr_eq(&self.first, &membership.0)
    }

    /// Returns the members, oldest first.
    pub(crate) fn list(&self) -> Vec<Arc<T>> {
        let members = self.survey().0.into_iter();
        members.map(|(_, _, tree)| tree).collect()
    }

    /// Returns the newest member of a set with one shard, and how many were admitted before it.
    pub(crate) fn newest(&self) -> Option<(Arc<T>, u64)> {
        let state = self.first.state.lock();
        let member = &state.members[state.order.last?];
        Some((member.tree.clone(), member.number))
    }

    /// How many trees a set with one shard has ever admitted.
    pub(crate) fn admitted(&self) -> u64 {
        self.first.state.lock().admitted
    }

    /// Wakes `waker` whenever a member leaves, the set closes, or [`notify`](Self::notify) is called.
    pub(crate) fn watch(&self, waker: &Waker) -> Watch<T, D> {
        let watch = |shard: &Arc<Shard<T, D>>| {
            let waker = waker.clone();
            (shard.clone(), shard.state.lock().watchers.insert(waker))
        };
        Watch(self.shards().map(watch).collect())
    }

    pub(crate) fn is_watched(&self) -> bool {
        !self.first.state.lock().watchers.is_empty()
    }

    pub(crate) fn notify(&self) {
        self.first.change(|_| ());
    }

    /// Returns a poll function that is ready once no member is left that `counts`, and, unless the set has
    /// closed, no hold. Call [`notify`](Self::notify) when a member stops counting.
    pub(crate) fn poller(
        &self,
        counts: impl Fn(&Arc<T>) -> bool,
    ) -> impl FnMut(&Waker) -> Poll<()> {
        let mut watching: Option<(Waker, Watch<T, D>)> = None;
        // The members are waited for one by one, so that a wake-up does not cost a pass over them all.
        let mut awaited: Vec<Listed<'_, T, D>> = Vec::new();
        move |waker: &Waker| {
            if !watching.as_ref().is_some_and(|it| it.0.will_wake(waker)) {
                watching = Some((waker.clone(), self.watch(waker)));
            }
            loop {
                while let Some((shard, key, tree)) = awaited.last() {
                    let is_member = shard.state.lock().members.contains_key(*key);
                    if is_member && counts(tree) {
                        return Poll::Pending;
                    }
                    awaited.pop();
                }
                let (members, is_held) = self.survey();
                awaited.extend(members.into_iter().filter(|(_, _, tree)| counts(tree)));
                if awaited.is_empty() {
                    return if is_held {
                        Poll::Pending
                    } else {
                        Poll::Ready(())
                    };
                }
            }
        }
    }

    /// Returns the members, and whether a hold counts. All shards are locked at once, since a member
    /// that leaves one may have added another tree to any.
    fn survey(&self) -> (Vec<Listed<'_, T, D>>, bool) {
        // The first guard is kept apart, so that a set with one shard allocates nothing here.
        let first = (&self.first, self.first.state.lock());
        let others = self.shards().skip(1);
        let others = Vec::from_iter(others.map(|shard| (shard, shard.state.lock())));
        let (mut members, mut is_held) = (Vec::new(), false);
        for (shard, state) in iter::once(&first).chain(&others) {
            let keys = iter::successors(state.order.first, |&key| state.members[key].links.next);
            members.extend(keys.map(|key| (&***shard, key, state.members[key].tree.clone())));
            is_held |= state.holds > 0 && state.phase != Phase::Closed;
        }
        (members, is_held)
    }

    fn shards(&self) -> impl Iterator<Item = &Arc<Shard<T, D>>> {
        iter::once(&self.first).chain(self.others.as_deref().unwrap_or_default())
    }

    fn local(&self) -> &Arc<Shard<T, D>> {
        let own = (self.others.as_ref()).and_then(|it| it.get(shard_of_thread(it.len() + 1)));
        own.unwrap_or(&self.first)
    }
}

type Listed<'a, T, D> = (&'a Shard<T, D>, DefaultKey, Arc<T>);

impl<T: ?Sized, D> Shard<T, D> {
    fn new(data: D) -> Arc<Self> {
        let state = Mutex::new(ShardState {
            phase: Phase::Open,
            members: Arena::default(),
            order: List::default(),
            admitted: 0,
            holds: 0,
            watchers: Arena::default(),
        });
        Arc::new(Self { data, state })
    }

    fn admit(self: &Arc<Self>, tree: Arc<T>, phase: Phase) -> Option<Membership<T, D>> {
        let state = &mut *self.state.lock();
        if state.phase > phase {
            return None;
        }
        let (number, links) = (state.admitted, Links::default());
        state.admitted += 1;
        let member = || Member {
            tree,
            number,
            links,
        };
        let key = state.order.push_back(&mut state.members, member);
        Some(Membership(self.clone(), key))
    }

    /// Applies `change`, and then wakes the watchers.
    fn change<R>(&self, change: impl FnOnce(&mut ShardState<T>) -> R) -> R {
        let mut state = self.state.lock();
        let result = change(&mut state);
        if !state.watchers.is_empty() {
            let watchers = state.watchers.values().cloned().collect();
            drop(state);
            wake_all(watchers);
        }
        result
    }
}

/// Keeps a tree in a set until it is dropped.
pub(crate) struct Membership<T: ?Sized, D = ()>(Arc<Shard<T, D>>, DefaultKey);

impl<T: ?Sized, D> Membership<T, D> {
    pub(crate) fn data(&self) -> &D {
        &self.0.data
    }

    /// Adds another tree to the same set, however far it has closed, and returns that phase too.
    pub(crate) fn insert_beside(&self, tree: Arc<T>) -> (Self, Phase) {
        let membership = self.0.admit(tree, Phase::Closed);
        let phase = self.0.state.lock().phase;
        (membership.expect("no phase comes after `Closed`"), phase)
    }
}

impl<T: ?Sized, D> Drop for Membership<T, D> {
    fn drop(&mut self) {
        let _member = self.0.change(|state| {
            let member = state.members.remove(self.1).expect("a member leaves once");
            state.order.unlink(&mut state.members, member.links);
            state.members.trim();
            member
        });
    }
}

/// The guard of [`TreeSet::hold`].
#[cfg(feature = "tower")]
pub(crate) struct Hold<T: ?Sized, D>(Arc<Shard<T, D>>);

#[cfg(feature = "tower")]
impl<T: ?Sized, D> Drop for Hold<T, D> {
    fn drop(&mut self) {
        self.0.change(|state| state.holds -= 1);
    }
}

/// The guard of [`TreeSet::watch`].
pub(crate) struct Watch<T: ?Sized, D = ()>(Vec<(Arc<Shard<T, D>>, DefaultKey)>);

impl<T: ?Sized, D> Drop for Watch<T, D> {
    fn drop(&mut self) {
        for (shard, key) in &self.0 {
            let waker = shard.state.lock().watchers.remove(*key);
            drop(waker);
        }
    }
}
