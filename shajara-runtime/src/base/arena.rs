//! A [`SlotMap`] that gives memory back after a burst.
//!
//! A `SlotMap` never shrinks, so `trim` replaces a sparse one, and moves its few values to a map of
//! *survivors*. Each `SlotMap` gets a range of indices of its own, so keys never change, and no old key
//! names a new value.

use std::collections::BTreeMap;
use std::mem;
use std::ops::{Index, IndexMut};

use slotmap::{DefaultKey, Key, KeyData, SlotMap};

/// A map is replaced once its slots outnumber both `SLOTS_KEPT` and `SPARSE` times its values.
const SLOTS_KEPT: usize = 512;
const SPARSE: usize = 16;
/// Once this many indices are used up, the map is no longer replaced.
const LAST_START: usize = 1 << 31;

pub(crate) struct Arena<K: Key, V, M = Option<Map<V>>> {
    current: M,
    /// Is added to the index of each key of `current`. Every older key has a lower index.
    start: u32,
    /// The values of earlier maps, by their indices.
    survivors: BTreeMap<u32, (K, V)>,
}

/// An arena that allocates when it is made, and so has one check less in each lookup.
pub(crate) type EagerArena<K, V> = Arena<K, V, Map<V>>;

type Map<V> = SlotMap<DefaultKey, V>;

/// How an arena holds its map. Even an empty `SlotMap` allocates, so most have none until it is needed.
pub(crate) trait Slots<V> {
    fn map(&self) -> Option<&Map<V>>;

    fn map_mut(&mut self) -> Option<&mut Map<V>>;

    fn map_or_new(&mut self) -> &mut Map<V>;

    fn take_map(&mut self) -> Option<Map<V>>;
}

impl<V> Slots<V> for Option<Map<V>> {
    #[inline(always)]
    fn map(&self) -> Option<&Map<V>> {
        self.as_ref()
    }

    #[inline(always)]
    fn map_mut(&mut self) -> Option<&mut Map<V>> {
        self.as_mut()
    }

    #[inline(always)]
    fn map_or_new(&mut self) -> &mut Map<V> {
        self.get_or_insert_with(new_map)
    }

    fn take_map(&mut self) -> Option<Map<V>> {
        self.take()
    }
}

impl<V> Slots<V> for Map<V> {
    #[inline(always)]
    fn map(&self) -> Option<&Self> {
        Some(self)
    }

    #[inline(always)]
    fn map_mut(&mut self) -> Option<&mut Self> {
        Some(self)
    }

    #[inline(always)]
    fn map_or_new(&mut self) -> &mut Self {
        self
    }

    fn take_map(&mut self) -> Option<Self> {
        Some(mem::replace(self, new_map()))
    }
}

/// slotmap keeps a key's index in the low half of its word, which a test pins.
#[inline(always)]
fn index_of(key: impl Key) -> u32 {
    key.data().as_ffi() as u32
}

#[inline(always)]
fn with_index(key: impl Key, index: u32) -> KeyData {
    KeyData::from_ffi(key.data().as_ffi() >> 32 << 32 | u64::from(index))
}

#[inline(always)]
fn raised<K: Key>(key: DefaultKey, start: u32) -> K {
    with_index(key, index_of(key) + start).into()
}

/// The index of an older key wraps round, to one that no `SlotMap` here has.
#[inline(always)]
fn lowered(key: impl Key, start: u32) -> DefaultKey {
    with_index(key, index_of(key).wrapping_sub(start)).into()
}

impl<K: Key, V> EagerArena<K, V> {
    pub(crate) fn with_capacity(capacity: usize) -> Self {
        Self::of(SlotMap::with_capacity(capacity))
    }
}

impl<K: Key, V, M: Slots<V>> Arena<K, V, M> {
    fn of(current: M) -> Self {
        Self {
            current,
            start: 0,
            survivors: BTreeMap::new(),
        }
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.current_len() + self.survivors.len()
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(crate) fn capacity(&self) -> usize {
        self.current.map().map_or(0, SlotMap::capacity)
    }

    #[inline(always)]
    fn current_len(&self) -> usize {
        self.current.map().map_or(0, SlotMap::len)
    }

    #[inline(always)]
    pub(crate) fn contains_key(&self, key: K) -> bool {
        self.get(key).is_some()
    }

    #[inline(always)]
    pub(crate) fn get(&self, key: K) -> Option<&V> {
        if let Some(map) = self.current.map()
            && let Some(value) = map.get(lowered(key, self.start))
        {
            return Some(value);
        }
        survivor(&self.survivors, key)
    }

    #[inline(always)]
    pub(crate) fn get_mut(&mut self, key: K) -> Option<&mut V> {
        if let Some(map) = self.current.map_mut()
            && let Some(value) = map.get_mut(lowered(key, self.start))
        {
            return Some(value);
        }
        survivor_mut(&mut self.survivors, key)
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &V> {
        let survivors = self.survivors.values().map(|(_, value)| value);
        survivors.chain(self.current.map().into_iter().flat_map(SlotMap::values))
    }

    #[inline(always)]
    pub(crate) fn insert(&mut self, value: V) -> K {
        self.insert_with_key(|_| value)
    }

    #[inline(always)]
    pub(crate) fn insert_with_key(&mut self, make: impl FnOnce(K) -> V) -> K {
        let (start, map) = (self.start, self.current.map_or_new());
        raised(map.insert_with_key(|key| make(raised(key, start))), start)
    }

    #[inline(always)]
    pub(crate) fn remove(&mut self, key: K) -> Option<V> {
        if index_of(key) < self.start {
            return self.remove_survivor(key);
        }
        self.current.map_mut()?.remove(lowered(key, self.start))
    }

    #[cold]
    fn remove_survivor(&mut self, key: K) -> Option<V> {
        survivor(&self.survivors, key)?;
        Some(self.survivors.remove(&index_of(key))?.1)
    }

    /// Whether it has ever been large enough for [`trim`](Self::trim) to act.
    #[inline]
    pub(crate) fn has_been_large(&self) -> bool {
        self.start > 0 || self.capacity() > SLOTS_KEPT
    }

    /// Frees the memory of a burst, if most slots are vacant. The cost is amortized over the growth.
    #[inline]
    pub(crate) fn trim(&mut self) {
        if self.capacity() > SLOTS_KEPT.max(SPARSE * self.current_len()) {
            self.replace_map();
        }
    }

    #[cold]
    fn replace_map(&mut self) {
        // A `SlotMap` has one slot beyond its capacity.
        let next_start = self.start as usize + self.capacity() + 1;
        if next_start < LAST_START {
            for (key, value) in self.current.take_map().into_iter().flatten() {
                let key: K = raised(key, self.start);
                self.survivors.insert(index_of(key), (key, value));
            }
            self.start = next_start as u32;
        }
    }
}

#[cold]
fn new_map<V>() -> Map<V> {
    SlotMap::with_capacity(3)
}

#[cold]
#[inline(never)]
fn survivor<K: Key, V>(survivors: &BTreeMap<u32, (K, V)>, key: K) -> Option<&V> {
    let (own, value) = survivors.get(&index_of(key))?;
    (*own == key).then_some(value)
}

#[cold]
#[inline(never)]
fn survivor_mut<K: Key, V>(survivors: &mut BTreeMap<u32, (K, V)>, key: K) -> Option<&mut V> {
    let (own, value) = survivors.get_mut(&index_of(key))?;
    (*own == key).then_some(value)
}

impl<K: Key, V, M: Slots<V> + Default> Default for Arena<K, V, M> {
    fn default() -> Self {
        Self::of(M::default())
    }
}

impl<K: Key, V, M: Slots<V>> Index<K> for Arena<K, V, M> {
    type Output = V;

    #[inline(always)]
    fn index(&self, key: K) -> &V {
        self.get(key).expect("the key is in the arena")
    }
}

impl<K: Key, V, M: Slots<V>> IndexMut<K> for Arena<K, V, M> {
    #[inline(always)]
    fn index_mut(&mut self, key: K) -> &mut V {
        self.get_mut(key).expect("the key is in the arena")
    }
}

/// Extra data for some values of an [`Arena`], which shrinks when the arena does.
///
/// Unlike a `SecondaryMap`, it ignores versions, so that the next value of a slot reuses the entry's
/// memory. Callers must pass only keys that are in the arena.
#[derive(Default)]
pub(crate) struct SideTable<V> {
    current: Vec<V>,
    start: u32,
    survivors: BTreeMap<u32, V>,
}

impl<V: Default> SideTable<V> {
    #[inline(always)]
    pub(crate) fn get(&self, key: impl Key) -> Option<&V> {
        match index_of(key).checked_sub(self.start) {
            Some(place) => self.current.get(place as usize),
            None => self.survivors.get(&index_of(key)),
        }
    }

    /// Returns the entry of `key`, inserting the default if there is none.
    #[inline(always)]
    pub(crate) fn entry(&mut self, key: impl Key) -> &mut V {
        let place = index_of(key).wrapping_sub(self.start) as usize;
        if place < self.current.len() {
            return &mut self.current[place];
        }
        self.entry_beyond(index_of(key))
    }

    #[inline(never)]
    fn entry_beyond(&mut self, index: u32) -> &mut V {
        let Some(place) = index.checked_sub(self.start) else {
            return self.survivors.entry(index).or_default();
        };
        self.current.resize_with(place as usize + 1, V::default);
        &mut self.current[place as usize]
    }

    /// Shrinks the table to match `arena`. Call this after each [`Arena::trim`].
    pub(crate) fn trim<K: Key, X>(&mut self, arena: &Arena<K, X, impl Slots<X>>) {
        let is_alive = |index: &u32| arena.survivors.contains_key(index);
        if self.start != arena.start {
            let entries = (self.start..).zip(mem::take(&mut self.current));
            (self.survivors).extend(entries.filter(|(index, _)| is_alive(index)));
            self.start = arena.start;
        }
        if self.survivors.len() > 2 * arena.survivors.len() {
            self.survivors.retain(|index, _| is_alive(index));
        }
    }
}

#[cfg(test)]
mod tests {
    use slotmap::DefaultKey;

    use super::{Arena, SLOTS_KEPT, SPARSE, SideTable, index_of};

    #[test]
    fn slotmap_counts_its_slots_in_the_low_half_of_a_key() {
        let mut arena = Arena::<DefaultKey, ()>::default();
        let first = arena.insert(());
        arena.remove(first);
        let keys = [first, arena.insert(()), arena.insert(())];
        assert_eq!(keys.map(index_of), [1, 1, 2]);
    }

    #[test]
    fn keys_keep_their_meaning_through_bursts_and_trims() {
        let (mut arena, mut side) = (Arena::<DefaultKey, u32>::default(), SideTable::default());
        let (mut live, mut dead) = (Vec::new(), Vec::new());
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..8 {
            for value in round * 4000..(round + 1) * 4000 {
                live.push((arena.insert(value), value));
                *side.entry(live.last().unwrap().0) = value;
            }
            random.shuffle(&mut live);
            for (key, value) in live.split_off(random.usize(1..50)) {
                assert_eq!(arena.remove(key), Some(value));
                dead.push(key);
                assert_eq!(arena.get(dead[random.usize(..dead.len())]), None);
                arena.trim();
                side.trim(&arena);
            }
            let most = SLOTS_KEPT.max(SPARSE * live.len());
            assert!(arena.capacity() <= most && side.current.capacity() <= most);
            assert_eq!(
                (arena.len(), arena.values().count()),
                (live.len(), live.len())
            );
            for &(key, value) in &live {
                assert_eq!((arena[key], side.get(key)), (value, Some(&value)));
            }
            assert!(dead.iter().all(|&key| arena.remove(key).is_none()));
        }
    }
}
