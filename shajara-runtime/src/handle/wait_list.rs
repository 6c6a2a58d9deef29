//! Those who wait on a handle, first come first served.

use slotmap::SlotMap;

use crate::list::{Linked, Links, List};
use crate::schedule::Waiter;

/// A place in a list. A future whose place has gone knows that it was woken.
pub(super) type Place = crate::raw::WaiterKey;

/// Each waiter has a tag of type `X`.
pub(super) struct WaitList<X = ()> {
    nodes: SlotMap<Place, Node<X>>,
    order: List<Place>,
}

struct Node<X> {
    waiter: Waiter,
    tag: X,
    links: Links<Place>,
}

impl<X> Linked<Place> for Node<X> {
    #[inline(always)]
    fn links(&mut self) -> &mut Links<Place> {
        &mut self.links
    }
}

impl<X> Default for WaitList<X> {
    fn default() -> Self {
        Self {
            nodes: SlotMap::with_key(),
            order: List::default(),
        }
    }
}

impl<X: Copy> WaitList<X> {
    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.nodes.len()
    }

    /// Whether whoever had `place` has been taken off the list to be woken.
    #[inline(always)]
    pub(super) fn has_woken(&self, place: Option<Place>) -> bool {
        place.is_some_and(|place| !self.nodes.contains_key(place))
    }

    /// Keeps the place, or takes one: at the front, for a waiter that was woken in vain. Gives the
    /// waiter that was there before.
    #[inline(always)]
    pub(super) fn wait(
        &mut self,
        place: &mut Option<Place>,
        waiter: Waiter,
        tag: X,
    ) -> Option<Waiter> {
        if let Some(node) = place.and_then(|place| self.nodes.get_mut(place)) {
            node.tag = tag;
            return Some(std::mem::replace(&mut node.waiter, waiter));
        }
        let node = Node {
            waiter,
            tag,
            links: Links::default(),
        };
        *place = Some(match place {
            Some(_) => self.order.push_front(&mut self.nodes, node),
            None => self.order.push_back(&mut self.nodes, || node),
        });
        None
    }

    /// Gives up the place, and gives the waiter if it was still there.
    #[inline(always)]
    pub(super) fn leave(&mut self, place: &mut Option<Place>) -> Option<Waiter> {
        self.remove(place.take()?).map(|(waiter, _)| waiter)
    }

    #[inline(always)]
    pub(super) fn pop(&mut self) -> Option<(Waiter, X)> {
        self.remove(self.order.first?)
    }

    /// Takes the first waiter that `wanted` accepts.
    pub(super) fn pop_if(&mut self, wanted: impl Fn(&Waiter) -> bool) -> Option<(Waiter, X)> {
        let mut places =
            std::iter::successors(self.order.first, |&place| self.nodes[place].links.next);
        let place = places.find(|&place| wanted(&self.nodes[place].waiter))?;
        self.remove(place)
    }

    pub(super) fn pop_all(&mut self) -> Vec<Waiter> {
        std::iter::from_fn(|| self.pop())
            .map(|(waiter, _)| waiter)
            .collect()
    }

    #[inline(always)]
    fn remove(&mut self, place: Place) -> Option<(Waiter, X)> {
        let node = self.nodes.remove(place)?;
        self.order.unlink(&mut self.nodes, node.links);
        Some((node.waiter, node.tag))
    }
}
