//! A slot map that gives memory back after a burst, which `slotmap::SlotMap` cannot do.
//!
//! Values live in a vector, by the index in their key. When few of its slots are in use, `trim`
//! cuts the vector short and moves the values beyond the cut to a `BTreeMap`. Keys never change,
//! and the map is consulted only after a failed bounds check, so the usual path pays nothing.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::mem;
use std::ops::{Index, IndexMut};

use slotmap::{Key, KeyData};

/// A slab is trimmed once its slots outnumber both `SLOTS_KEPT` and `SPARSE` times its values.
const SLOTS_KEPT: usize = 512;
const SPARSE: usize = 16;
/// Ends the free list.
const NONE: u32 = u32::MAX;

pub(crate) struct Slab<K, V> {
    slots: Vec<Slot<V>>,
    /// Occupied slots whose index is beyond the end of `slots`.
    spilled: BTreeMap<usize, Slot<V>>,
    first_free: u32,
    len: usize,
    /// The version that a new slot starts with. No stale key of a trimmed slot has a later version,
    /// so such a key never matches a new value.
    first_version: u32,
    key: PhantomData<fn(K) -> K>,
}

/// The entry comes first so that its words are aligned, even in a packed value.
#[repr(C)]
struct Slot<V> {
    entry: Entry<V>,
    /// Odd while the slot is occupied, as in slotmap's keys.
    version: u32,
}

enum Entry<V> {
    Occupied(V),
    Vacant { next_free: u32 },
}

#[inline(always)]
fn split(key: impl Key) -> (usize, u32) {
    let word = key.data().as_ffi();
    (word as u32 as usize, (word >> 32) as u32)
}

impl<K: Key, V> Slab<K, V> {
    pub(crate) fn with_capacity(capacity: usize) -> Self {
        Self {
            slots: Vec::with_capacity(capacity),
            spilled: BTreeMap::new(),
            first_free: NONE,
            len: 0,
            first_version: 0,
            key: PhantomData,
        }
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// How many slots it has, occupied or not.
    pub(crate) fn slots(&self) -> usize {
        self.slots.len()
    }

    #[inline(always)]
    pub(crate) fn contains_key(&self, key: K) -> bool {
        self.get(key).is_some()
    }

    #[inline(always)]
    pub(crate) fn get(&self, key: K) -> Option<&V> {
        let (index, version) = split(key);
        let slot = match self.slots.get(index) {
            Some(slot) => slot,
            None => find(&self.spilled, index)?,
        };
        slot.value().filter(|_| slot.version == version)
    }

    #[inline(always)]
    pub(crate) fn get_mut(&mut self, key: K) -> Option<&mut V> {
        let (index, version) = split(key);
        let slot = match self.slots.get_mut(index) {
            Some(slot) => slot,
            None => find_mut(&mut self.spilled, index)?,
        };
        slot.value_mut(version)
    }

    /// Like `get_mut`, but does not find a value that `trim` has moved. It makes no call, which
    /// keeps a fast path's variables in registers.
    #[inline(always)]
    pub(crate) fn get_unspilled(&mut self, key: K) -> Option<&mut V> {
        let (index, version) = split(key);
        self.slots.get_mut(index)?.value_mut(version)
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &V> {
        let slots = self.slots.iter().chain(self.spilled.values());
        slots.filter_map(Slot::value)
    }

    #[inline(always)]
    pub(crate) fn insert(&mut self, value: V) -> K {
        self.insert_with_key(|_| value)
    }

    /// Inserts the value that `make` builds, directly in its slot.
    #[inline(always)]
    pub(crate) fn insert_with_key(&mut self, make: impl FnOnce(K) -> V) -> K {
        if self.first_free == NONE {
            self.add_slot();
        }
        let index = self.first_free;
        let slot = &mut self.slots[index as usize];
        let Entry::Vacant { next_free } = slot.entry else {
            unreachable!("the free list holds only vacant slots");
        };
        let version = slot.version | 1;
        let key = KeyData::from_ffi(u64::from(version) << 32 | u64::from(index)).into();
        // The old entry is vacant, so `forget` leaks nothing and saves the check in the drop glue.
        mem::forget(mem::replace(&mut slot.entry, Entry::Occupied(make(key))));
        (slot.version, self.first_free, self.len) = (version, next_free, self.len + 1);
        key
    }

    #[inline(never)]
    fn add_slot(&mut self) {
        while !self.spilled.is_empty()
            && let Some(slot) = self.spilled.remove(&self.slots.len())
        {
            self.slots.push(slot);
        }
        assert!(self.slots.len() < NONE as usize, "a slab is full");
        self.first_free = self.slots.len() as u32;
        self.slots.push(Slot {
            version: self.first_version,
            entry: Entry::Vacant { next_free: NONE },
        });
    }

    #[inline(always)]
    pub(crate) fn remove(&mut self, key: K) -> Option<V> {
        let (index, version) = split(key);
        let entry = match self.slots.get_mut(index) {
            Some(slot) if slot.version == version => {
                let next_free = mem::replace(&mut self.first_free, index as u32);
                slot.version = version.wrapping_add(1);
                mem::replace(&mut slot.entry, Entry::Vacant { next_free })
            }
            Some(_) => return None,
            None => {
                find(&self.spilled, index).filter(|slot| slot.version == version)?;
                self.spilled.remove(&index)?.entry
            }
        };
        self.len -= 1;
        match entry {
            Entry::Occupied(value) => Some(value),
            Entry::Vacant { .. } => unreachable!("a slot with an odd version is occupied"),
        }
    }

    /// Removes a value and drops it in its slot, which saves copying a large value out.
    #[inline(always)]
    pub(crate) fn delete(&mut self, key: K) {
        let (index, version) = split(key);
        match self.slots.get_mut(index) {
            Some(slot) if slot.version == version => {
                let next_free = mem::replace(&mut self.first_free, index as u32);
                (slot.version, self.len) = (version.wrapping_add(1), self.len - 1);
                slot.entry = Entry::Vacant { next_free };
            }
            _ => drop(self.remove(key)),
        }
    }

    /// Frees the memory of a burst, if most slots are vacant. The cost is amortized over the
    /// growth.
    #[inline]
    pub(crate) fn trim(&mut self) {
        if self.slots.len() > SLOTS_KEPT.max(SPARSE * self.len) {
            self.shrink();
        }
    }

    #[cold]
    fn shrink(&mut self) {
        let kept = 2 * self.len + SPARSE;
        for (index, slot) in (kept..).zip(self.slots.drain(kept..)) {
            self.first_version = self.first_version.max(slot.version.wrapping_add(1) & !1);
            if slot.value().is_some() {
                self.spilled.insert(index, slot);
            }
        }
        self.slots.shrink_to_fit();
        self.first_free = NONE;
        for (index, slot) in self.slots.iter_mut().enumerate().rev() {
            if let Entry::Vacant { next_free } = &mut slot.entry {
                *next_free = mem::replace(&mut self.first_free, index as u32);
            }
        }
    }

    fn is_occupied(&self, index: usize) -> bool {
        let slot = self.slots.get(index).or_else(|| self.spilled.get(&index));
        slot.is_some_and(|slot| slot.value().is_some())
    }
}

impl<V> Slot<V> {
    #[inline(always)]
    fn value_mut(&mut self, version: u32) -> Option<&mut V> {
        match &mut self.entry {
            Entry::Occupied(value) if self.version == version => Some(value),
            _ => None,
        }
    }

    #[inline(always)]
    fn value(&self) -> Option<&V> {
        match &self.entry {
            Entry::Occupied(value) => Some(value),
            Entry::Vacant { .. } => None,
        }
    }
}

#[cold]
#[inline(never)]
fn find<V>(spilled: &BTreeMap<usize, V>, index: usize) -> Option<&V> {
    spilled.get(&index)
}

#[cold]
#[inline(never)]
fn find_mut<V>(spilled: &mut BTreeMap<usize, V>, index: usize) -> Option<&mut V> {
    spilled.get_mut(&index)
}

impl<K: Key, V> Default for Slab<K, V> {
    fn default() -> Self {
        Self::with_capacity(0)
    }
}

impl<K: Key, V> Index<K> for Slab<K, V> {
    type Output = V;

    #[inline(always)]
    fn index(&self, key: K) -> &V {
        self.get(key).expect("the key is in the slab")
    }
}

impl<K: Key, V> IndexMut<K> for Slab<K, V> {
    #[inline(always)]
    fn index_mut(&mut self, key: K) -> &mut V {
        self.get_mut(key).expect("the key is in the slab")
    }
}

/// Extra data for some values of a [`Slab`], which shrinks when the slab does.
///
/// The table ignores versions, so callers must pass only keys that are in the slab.
#[derive(Default)]
pub(crate) struct SideTable<V> {
    dense: Vec<V>,
    /// Entries whose index is beyond the end of `dense`.
    spilled: BTreeMap<usize, V>,
}

impl<V: Default> SideTable<V> {
    #[inline(always)]
    pub(crate) fn get(&self, key: impl Key) -> Option<&V> {
        let (index, _) = split(key);
        self.dense.get(index).or_else(|| find(&self.spilled, index))
    }

    /// Returns the entry of `key`, inserting the default if there is none.
    #[inline(always)]
    pub(crate) fn entry<K: Key, X>(&mut self, key: K, slab: &Slab<K, X>) -> &mut V {
        let (index, _) = split(key);
        if index < self.dense.len() {
            return &mut self.dense[index];
        }
        self.entry_beyond(index, slab.slots.len())
    }

    #[inline(never)]
    fn entry_beyond(&mut self, index: usize, slots: usize) -> &mut V {
        if index >= slots {
            return self.spilled.entry(index).or_default();
        }
        for next in self.dense.len()..=index {
            let value = self.spilled.remove(&next).unwrap_or_default();
            self.dense.push(value);
        }
        &mut self.dense[index]
    }

    /// Shrinks the table to match `slab`. Call this after [`Slab::trim`].
    pub(crate) fn trim<K: Key, X>(&mut self, slab: &Slab<K, X>) {
        let kept = slab.slots.len();
        if self.dense.len() > kept {
            let beyond = (kept..).zip(self.dense.drain(kept..));
            self.spilled
                .extend(beyond.filter(|&(index, _)| slab.is_occupied(index)));
            self.dense.shrink_to_fit();
        }
        if self.spilled.len() > 2 * slab.len {
            self.spilled.retain(|&index, _| slab.is_occupied(index));
        }
    }
}

#[cfg(test)]
mod tests {
    use slotmap::DefaultKey;

    use super::{SLOTS_KEPT, SPARSE, SideTable, Slab};

    #[test]
    fn keys_keep_their_meaning_through_bursts_and_trims() {
        let (mut slab, mut side) = (Slab::<DefaultKey, u32>::default(), SideTable::default());
        let (mut live, mut dead) = (Vec::new(), Vec::new());
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..8 {
            for value in round * 4000..(round + 1) * 4000 {
                live.push((slab.insert(value), value));
                *side.entry(live.last().unwrap().0, &slab) = value;
            }
            random.shuffle(&mut live);
            for (key, value) in live.split_off(random.usize(1..50)) {
                assert_eq!(slab.remove(key), Some(value));
                dead.push(key);
                assert_eq!(slab.get(dead[random.usize(..dead.len())]), None);
                slab.trim();
                side.trim(&slab);
            }
            let most = SLOTS_KEPT.max(SPARSE * live.len());
            assert!(slab.slots.capacity() <= most && side.dense.capacity() <= most);
            assert_eq!(
                (slab.len(), slab.values().count()),
                (live.len(), live.len())
            );
            for &(key, value) in &live {
                assert_eq!((slab[key], side.get(key)), (value, Some(&value)));
            }
            assert!(dead.iter().all(|&key| slab.remove(key).is_none()));
        }
    }
}
