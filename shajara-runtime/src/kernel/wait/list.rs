//! Those who wait on a handle, first come first served.

use slotmap::DefaultKey;

use crate::list::{Linked, Links, List};
use crate::schedule::Waiter;
use crate::slab::Slab;
use crate::tree::ProcessKey;

/// A place in a list. A future whose place has gone knows that it was woken.
#[derive(Clone, Copy)]
pub(super) enum Place {
    /// With the number of those who have been in front.
    Front(u64),
    Behind(DefaultKey),
}

/// Each waiter has a tag of type `X`.
#[derive(Default)]
pub(super) struct WaitList<X = ()> {
    /// A process of the home tree, ahead of all in `nodes`. Most handles have no other waiter.
    front: Option<ProcessKey>,
    fronts: u64,
    nodes: Slab<DefaultKey, Node<X>>,
    order: List<DefaultKey>,
    /// The last of those at the head of `order` that were woken in vain.
    returned: Option<DefaultKey>,
}

struct Node<X> {
    waiter: Waiter,
    tag: X,
    links: Links<DefaultKey>,
}

impl<X> Linked<DefaultKey> for Node<X> {
    fn links(&mut self) -> &mut Links<DefaultKey> {
        &mut self.links
    }
}

impl<X: Default> WaitList<X> {
    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        usize::from(self.front.is_some()) + self.nodes.len()
    }

    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        self.front.is_none() && self.nodes.is_empty()
    }

    /// Whether whoever had `place` has been taken off the list to be woken.
    pub(super) fn has_woken(&self, place: Option<Place>) -> bool {
        match place {
            None => false,
            Some(Place::Front(number)) => self.front.is_none() || number != self.fronts,
            Some(Place::Behind(key)) => !self.nodes.contains_key(key),
        }
    }

    /// Makes a process of the home tree the first of an empty list, with the default tag.
    #[inline(always)]
    pub(super) fn wait_alone(&mut self, process: ProcessKey) -> Place {
        (self.front, self.fronts) = (Some(process), self.fronts + 1);
        Place::Front(self.fronts)
    }

    /// Takes the first waiter, if that takes no more than `wait_alone` did. Otherwise `None`.
    #[inline(always)]
    pub(super) fn pop_alone(&mut self) -> Option<Option<ProcessKey>> {
        self.nodes.is_empty().then(|| self.front.take())
    }

    /// Keeps the place, or takes one: ahead of those not yet woken, for a waiter that was woken in
    /// vain. Gives the waiter that was there before.
    pub(super) fn wait(
        &mut self,
        place: &mut Option<Place>,
        waiter: Waiter,
        tag: X,
    ) -> Option<Waiter> {
        if let Some(Place::Behind(key)) = *place
            && let Some(node) = self.nodes.get_mut(key)
        {
            node.tag = tag;
            return Some(std::mem::replace(&mut node.waiter, waiter));
        }
        let (node, had_one) = (
            Node {
                waiter,
                tag,
                links: Links::default(),
            },
            place.is_some(),
        );
        let previous = self.leave(place);
        *place = Some(Place::Behind(match had_one {
            true => {
                let key = self
                    .order
                    .insert_after(&mut self.nodes, self.returned, node);
                *self.returned.insert(key)
            }
            false => self.order.push_back(&mut self.nodes, || node),
        }));
        previous
    }

    /// Gives up the place, and gives the waiter if it was still there.
    pub(super) fn leave(&mut self, place: &mut Option<Place>) -> Option<Waiter> {
        match place.take()? {
            Place::Front(number) => self
                .front
                .take_if(|_| number == self.fronts)
                .map(Waiter::Process),
            Place::Behind(key) => self.remove(key).map(|(waiter, _)| waiter),
        }
    }

    pub(super) fn pop(&mut self) -> Option<(Waiter, X)> {
        match self.front.take() {
            Some(front) => Some((Waiter::Process(front), X::default())),
            None => self.remove(self.order.first?),
        }
    }

    /// Takes the first waiter whose tag passes `test`, among those that `wait` added.
    pub(super) fn pop_where(&mut self, test: impl Fn(&X) -> bool) -> Option<Waiter> {
        let mut keys = std::iter::successors(self.order.first, |&key| self.nodes[key].links.next);
        let key = keys.find(|&key| test(&self.nodes[key].tag))?;
        self.remove(key).map(|(waiter, _)| waiter)
    }

    pub(super) fn pop_all(&mut self) -> Vec<Waiter> {
        std::iter::from_fn(|| self.pop())
            .map(|(waiter, _)| waiter)
            .collect()
    }

    fn remove(&mut self, key: DefaultKey) -> Option<(Waiter, X)> {
        let node = self.nodes.remove(key)?;
        self.order.unlink(&mut self.nodes, node.links);
        self.nodes.trim();
        if self.returned == Some(key) {
            self.returned = node.links.previous;
        }
        Some((node.waiter, node.tag))
    }
}
