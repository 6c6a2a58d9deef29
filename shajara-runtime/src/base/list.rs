//! An intrusive doubly linked list over the values of an [`Arena`], with O(1) removal.
//!
//! A value is in at most one list. Whoever removes a value from the arena must also unlink it.

use slotmap::Key;

use super::arena::{Arena, Slots};

/// A value's neighbours in its list.
#[derive(Clone, Copy, Default)]
pub(crate) struct Links<K> {
    pub(crate) previous: Option<K>,
    pub(crate) next: Option<K>,
}

/// A value that can be in one list.
pub(crate) trait Linked<K> {
    fn links(&mut self) -> &mut Links<K>;
}

#[derive(Clone, Copy, Default)]
pub(crate) struct List<K> {
    pub(crate) first: Option<K>,
    pub(crate) last: Option<K>,
}

impl<K: Key> List<K> {
    /// Makes the list of one value, which has no neighbours.
    pub(crate) fn of(key: K) -> Self {
        let (first, last) = (Some(key), Some(key));
        Self { first, last }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.first.is_none()
    }

    /// Inserts the value that `make` returns into `map`, and links it at the back of the list.
    ///
    /// The value is built in its slot: copying a value that was just written field by field would
    /// stall the processor.
    #[inline(always)]
    pub(crate) fn push_back<V: Linked<K>>(
        &mut self,
        map: &mut Arena<K, V, impl Slots<V>>,
        make: impl FnOnce() -> V,
    ) -> K {
        let previous = self.last;
        let key = map.insert_with_key(
            #[inline(always)]
            move |_| {
                let mut value = make();
                value.links().previous = previous;
                value
            },
        );
        match self.last.replace(key) {
            Some(last) => map[last].links().next = Some(key),
            None => self.first = Some(key),
        }
        key
    }

    /// Inserts `value` into `map`, and links it after `previous`, or at the front if that is
    /// `None`.
    pub(crate) fn insert_after<V: Linked<K>>(
        &mut self,
        map: &mut Arena<K, V, impl Slots<V>>,
        previous: Option<K>,
        value: V,
    ) -> K {
        let key = map.insert(value);
        let next = match previous {
            Some(previous) => map[previous].links().next.replace(key),
            None => self.first.replace(key),
        };
        match next {
            Some(next) => map[next].links().previous = Some(key),
            None => self.last = Some(key),
        }
        *map[key].links() = Links { previous, next };
        key
    }

    /// Closes the gap left by a value that had `links` and has been removed from the map.
    #[inline(always)]
    pub(crate) fn unlink<V: Linked<K>>(
        &mut self,
        map: &mut Arena<K, V, impl Slots<V>>,
        links: Links<K>,
    ) {
        match links.previous {
            Some(previous) => map[previous].links().next = links.next,
            None => self.first = links.next,
        }
        match links.next {
            Some(next) => map[next].links().previous = links.previous,
            None => self.last = links.previous,
        }
    }
}
