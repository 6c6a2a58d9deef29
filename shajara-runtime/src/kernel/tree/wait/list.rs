//! The waiters of a handle, first come first served.

use slotmap::DefaultKey;

use crate::base::arena::Arena;
use crate::base::list::{Linked, Links, List};
use crate::kernel::task::ProcessKey;
use crate::kernel::tree::schedule::Waiter;

/// A place in a list. A future whose place has gone knows that it was woken.
#[derive(Clone, Copy)]
pub(crate) enum WaitPosition {
    /// In the `front` slot. The number tells this use of the slot from earlier and later ones.
    Front(u64),
    Behind(DefaultKey),
}

/// Each waiter has a tag of type `X`.
#[derive(Default)]
pub(crate) struct WaitList<X = ()> {
    /// A process of the handle's own tree, ahead of all in `nodes`. Most handles have no other
    /// waiter.
    front: Option<ProcessKey>,
    fronts: u64,
    nodes: Arena<DefaultKey, Node<X>>,
    order: List<DefaultKey>,
    /// The last of the waiters at the head of `order` that were woken, found nothing, and came
    /// back.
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
    pub(crate) fn len(&self) -> usize {
        usize::from(self.front.is_some()) + self.nodes.len()
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.front.is_none() && self.nodes.is_empty()
    }

    /// Whether the waiter at `place` has been taken off the list to be woken.
    pub(crate) fn has_woken(&self, place: Option<WaitPosition>) -> bool {
        match place {
            None => false,
            Some(WaitPosition::Front(number)) => self.front.is_none() || number != self.fronts,
            Some(WaitPosition::Behind(key)) => !self.nodes.contains_key(key),
        }
    }

    /// Makes a process of the handle's own tree the first of an empty list, with the default tag.
    #[inline(always)]
    pub(crate) fn wait_alone(&mut self, process: ProcessKey) -> WaitPosition {
        (self.front, self.fronts) = (Some(process), self.fronts + 1);
        WaitPosition::Front(self.fronts)
    }

    /// Takes the `front` waiter, if there is one. Returns `None` if the list has other waiters, so
    /// that the caller must use `pop`.
    #[inline(always)]
    pub(crate) fn pop_alone(&mut self) -> Option<Option<ProcessKey>> {
        self.nodes.is_empty().then(|| self.front.take())
    }

    /// Adds a waiter, or updates the one at `place`. A waiter that was woken and found nothing goes
    /// back ahead of those not yet woken. Returns the waiter that it replaces.
    pub(crate) fn wait(
        &mut self,
        place: &mut Option<WaitPosition>,
        waiter: Waiter,
        tag: X,
    ) -> Option<Waiter> {
        if let Some(WaitPosition::Behind(key)) = *place
            && let Some(node) = self.nodes.get_mut(key)
        {
            node.tag = tag;
            return Some(std::mem::replace(&mut node.waiter, waiter));
        }
        let (links, had_one) = (Links::default(), place.is_some());
        let node = Node { waiter, tag, links };
        let previous = self.leave(place);
        *place = Some(WaitPosition::Behind(if had_one {
            let key = self
                .order
                .insert_after(&mut self.nodes, self.returned, node);
            *self.returned.insert(key)
        } else {
            self.order.push_back(&mut self.nodes, || node)
        }));
        previous
    }

    /// Gives up the place, and returns the waiter if it was still in the list.
    pub(crate) fn leave(&mut self, place: &mut Option<WaitPosition>) -> Option<Waiter> {
        match place.take()? {
            WaitPosition::Front(number) => self
                .front
                .take_if(|_| number == self.fronts)
                .map(Waiter::Process),
            WaitPosition::Behind(key) => self.remove(key).map(|(waiter, _)| waiter),
        }
    }

    pub(crate) fn pop(&mut self) -> Option<(Waiter, X)> {
        match self.front.take() {
            Some(front) => Some((Waiter::Process(front), X::default())),
            None => self.remove(self.order.first?),
        }
    }

    /// Takes the first waiter whose tag passes `test`, among those that `wait` added.
    pub(crate) fn pop_where(&mut self, test: impl Fn(&X) -> bool) -> Option<Waiter> {
        let mut keys = std::iter::successors(self.order.first, |&key| self.nodes[key].links.next);
        let key = keys.find(|&key| test(&self.nodes[key].tag))?;
        self.remove(key).map(|(waiter, _)| waiter)
    }

    pub(crate) fn pop_all(&mut self) -> Vec<Waiter> {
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
