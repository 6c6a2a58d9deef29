//! How long the virtual clock should wait for the world outside before it jumps (rule 6).
//!
//! The tree cannot tell a wait on a socket from one on tokio's channel: both keep the process's waker. So
//! it learns. A wait gets the full [`PATIENCE`], unless one at the same place has been ended from inside
//! the run. Any other work may have sent a request whose reply an older wait will get. So each place where a
//! process suspends has a patience too, which halves whenever it was spent for nothing.

use std::collections::{HashMap, HashSet};
use std::ptr;
use std::time::Duration;

use crate::base::label::Site;
use crate::base::sync::{Arc, Mutex, Weak};
use crate::kernel::schedule::WakerState;
use crate::sys::Instant;

/// A quarter of a second, and a margin for a reply that takes all of that.
const PATIENCE: Duration = Duration::from_millis(280);

#[derive(Default)]
pub(crate) struct Outside(Mutex<Knowledge>);

/// Wakers and places are known by their addresses.
#[derive(Default)]
struct Knowledge {
    waits: HashMap<usize, Wait>,
    /// The places whose waits the run ends itself.
    internal: HashSet<usize>,
    /// The places where processes have suspended since the last jump, and when the latest did.
    recent: HashSet<usize>,
    worked: Option<Instant>,
    /// How often the patience of each place has been halved.
    halvings: HashMap<usize, u32>,
}

struct Wait {
    waker: Weak<WakerState>,
    place: usize,
    until: Option<Instant>,
    is_answered: bool,
}

fn address<T>(value: &T) -> usize {
    ptr::from_ref(value).addr()
}

impl Outside {
    pub(crate) fn note_suspension(&self, site: &'static Site) {
        let mut known = self.0.lock();
        known.recent.insert(address(site));
        known.worked = Some(Instant::now());
    }

    /// Notes that a foreign future has kept the waker of a process that is suspended at `site`.
    pub(crate) fn begin_wait(&self, waker: &Arc<WakerState>, site: &'static Site) {
        let (mut known, place) = (self.0.lock(), address(site));
        let wait = Wait {
            waker: Arc::downgrade(waker),
            place,
            until: (!known.internal.contains(&place)).then(|| Instant::now() + PATIENCE),
            is_answered: false,
        };
        known.waits.insert(address(&**waker), wait);
    }

    /// Notes that the waker was woken from outside its tree. Patience has paid, so it is restored.
    pub(crate) fn note_answer(&self, waker: &WakerState) {
        let known = &mut *self.0.lock();
        if let Some(wait) = known.waits.get_mut(&address(waker)) {
            wait.is_answered = true;
            known
                .recent
                .iter()
                .for_each(|place| _ = known.halvings.remove(place));
        }
    }

    /// Notes that the process is being polled: because it `was_woken`, or else to be cancelled.
    pub(crate) fn end_wait(&self, waker: &WakerState, was_woken: bool) {
        let mut known = self.0.lock();
        match known.waits.remove(&address(waker)) {
            Some(wait) if wait.is_answered => _ = known.internal.remove(&wait.place),
            Some(wait) if was_woken => _ = known.internal.insert(wait.place),
            _ => {}
        }
    }

    /// Returns until when, in real time, an answer from outside is worth waiting for.
    pub(crate) fn expected_until(&self) -> Option<Instant> {
        let known = &mut *self.0.lock();
        known.waits.retain(|_, wait| wait.waker.strong_count() > 1);
        let halvings = |place| known.halvings.get(place).copied().unwrap_or(0);
        let patience = known
            .recent
            .iter()
            .map(halvings)
            .min()
            .map(|it| PATIENCE / (1 << it.min(30)));
        let after_work = known
            .worked
            .zip(patience)
            .map(|(worked, patience)| worked + patience);
        let waits = known.waits.values();
        waits.map(|wait| wait.until.max(after_work)).max().flatten()
    }

    /// Notes that the clock jumps, and whether it has first waited for nothing.
    pub(crate) fn note_jump(&self, has_waited: bool) {
        let known = &mut *self.0.lock();
        for place in known.recent.drain().filter(|_| has_waited) {
            *known.halvings.entry(place).or_default() += 1;
        }
    }
}
