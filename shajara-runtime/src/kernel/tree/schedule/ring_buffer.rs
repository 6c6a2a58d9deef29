//! A queue of keys in a ring buffer whose size is a power of two, so that wrapping is a mask.
//!
//! `VecDeque` does the same job, and makes every poll a tenth slower.

use slotmap::Key;

use crate::kernel::task::ProcessKey;

/// The capacity to start with, and the capacity that is kept however short the queue gets.
const FIRST_ROOM: usize = 8;
const ROOM_KEPT: usize = 1024;

pub(super) struct RingBuffer {
    slots: Box<[ProcessKey]>,
    /// How many keys have been popped, and pushed. Both wrap.
    head: usize,
    tail: usize,
}

impl RingBuffer {
    pub(super) fn new() -> Self {
        let slots = Box::new([ProcessKey::null(); FIRST_ROOM]);
        Self {
            slots,
            head: 0,
            tail: 0,
        }
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.tail.wrapping_sub(self.head)
    }

    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        self.head == self.tail
    }

    #[inline(always)]
    fn index(&self, count: usize) -> usize {
        count & self.slots.len().wrapping_sub(1)
    }

    #[inline(always)]
    pub(super) fn push(&mut self, key: ProcessKey) {
        if self.len() == self.slots.len() {
            self.resize(2 * self.len());
        }
        self.slots[self.index(self.tail)] = key;
        self.tail = self.tail.wrapping_add(1);
    }

    pub(super) fn push_front(&mut self, key: ProcessKey) {
        if self.len() == self.slots.len() {
            self.resize(2 * self.len());
        }
        self.head = self.head.wrapping_sub(1);
        self.slots[self.index(self.head)] = key;
    }

    #[inline(always)]
    pub(super) fn pop(&mut self) -> Option<ProcessKey> {
        if self.is_empty() {
            return None;
        }
        let key = self.slots[self.index(self.head)];
        self.head = self.head.wrapping_add(1);
        Some(key)
    }

    /// Returns the key that is `place` behind the first.
    pub(super) fn get(&self, place: usize) -> ProcessKey {
        self.slots[self.index(self.head.wrapping_add(place))]
    }

    /// Moves the key that is `place` behind the first to the front. The others keep their order.
    pub(super) fn promote(&mut self, place: usize) {
        if place == 0 {
            return;
        }
        let (first, last) = (
            self.index(self.head),
            self.index(self.head.wrapping_add(place)),
        );
        let key = self.slots[last];
        if first < last {
            self.slots.copy_within(first..last, first + 1);
        } else {
            let end = self.slots.len() - 1;
            self.slots.copy_within(..last, 1);
            self.slots[0] = self.slots[end];
            self.slots.copy_within(first..end, first + 1);
        }
        self.slots[first] = key;
    }

    /// Removes the keys for which `keep` is false.
    pub(super) fn retain(&mut self, mut keep: impl FnMut(ProcessKey) -> bool) {
        let mut tail = self.head;
        for place in 0..self.len() {
            let key = self.get(place);
            if keep(key) {
                self.slots[self.index(tail)] = key;
                tail = tail.wrapping_add(1);
            }
        }
        self.tail = tail;
    }

    /// Gives back the room that a burst took.
    pub(super) fn trim(&mut self) {
        if self.slots.len() > ROOM_KEPT.max(16 * self.len()) {
            self.resize(ROOM_KEPT.max(2 * self.len()).next_power_of_two());
        }
    }

    #[cold]
    fn resize(&mut self, room: usize) {
        let (len, (wrapped, first)) = (self.len(), self.slots.split_at(self.index(self.head)));
        let unwrapped = len.min(first.len());
        let mut slots = Vec::with_capacity(room);
        slots.extend_from_slice(&first[..unwrapped]);
        slots.extend_from_slice(&wrapped[..len - unwrapped]);
        slots.resize(room, ProcessKey::null());
        *self = Self {
            slots: slots.into(),
            head: 0,
            tail: len,
        };
    }
}

#[cfg(test)]
mod tests {
    use slotmap::KeyData;

    use super::*;

    #[test]
    fn promote_and_retain_keep_the_order_wherever_the_buffer_wraps() {
        let keys = Vec::from_iter((1..=FIRST_ROOM as u64).map(|it| KeyData::from_ffi(it).into()));
        for head in 0..FIRST_ROOM {
            for place in 0..keys.len() {
                let mut ring = RingBuffer::new();
                (ring.head, ring.tail) = (head, head);
                keys.iter().for_each(|&key| ring.push(key));
                ring.promote(place);
                ring.retain(|key| key != keys[2]);

                let mut expected = keys.clone();
                expected[..=place].rotate_right(1);
                expected.retain(|&key| key != keys[2]);
                assert_eq!(Vec::from_iter(std::iter::from_fn(|| ring.pop())), expected);
            }
        }
    }
}
