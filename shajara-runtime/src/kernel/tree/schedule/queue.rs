//! The processes that are ready, in the order that they will run (rules 4, 5 and 7).

use std::collections::VecDeque;

use super::shuffle::Shuffle;
use crate::kernel::task::ProcessKey;
use crate::kernel::tree::Flags;

/// How many child scopes may be entered ahead of the queue before the queue's first process is
/// polled.
const ENTRIES_IN_A_ROW: u32 = 64;

/// A tick has room for as many polls in place as polls of processes, and for up to this many more. So even
/// the short first tick after a wake-up fits a timeout round a few items.
const EXTRA_STEPS: u32 = 8;

/// For how many processes the queue keeps room after a burst.
const ROOM_KEPT: usize = 1024;

pub(crate) struct Queue {
    pub(super) ready: VecDeque<ProcessKey>,
    /// Runs before all of `ready`: the entry of a new scope, or the caller of one that converged.
    ahead: Option<ProcessKey>,
    /// Whether `ahead` is such a caller. Nothing may come between the scope's end and that caller's
    /// poll.
    returning: bool,
    entries: u32,
    /// How many more polls may be made in this tick.
    pub(crate) allowance: u32,
    /// How many more frames may be polled in place in this tick.
    steps: u32,
    /// Under a seed, picks the next process.
    shuffle: Option<Box<Shuffle>>,
    /// Whether a test's script picks the next process, or logs the seed's pick.
    pub(crate) is_scripted: bool,
}

impl Queue {
    pub(crate) fn new(seed: Option<u64>, is_scripted: bool) -> Self {
        Self {
            ready: VecDeque::new(),
            ahead: None,
            returning: false,
            entries: 0,
            allowance: 0,
            steps: 0,
            shuffle: seed.map(Shuffle::new),
            is_scripted,
        }
    }

    /// Starts a tick with this many polls.
    #[inline]
    pub(crate) fn allow(&mut self, polls: u32) {
        let extra = polls.saturating_mul(2).min(EXTRA_STEPS);
        (self.allowance, self.steps) = (polls, polls.saturating_add(extra));
    }

    /// Whether processes run in the order in which they join.
    #[inline(always)]
    pub(crate) fn is_fifo(&self) -> bool {
        self.shuffle.is_none() && !self.is_scripted
    }

    /// Whether the process runs next, ahead of the queue.
    pub(crate) fn is_next(&self, process: ProcessKey) -> bool {
        self.ahead == Some(process)
    }

    #[inline(always)]
    pub(super) fn has_ahead(&self) -> bool {
        self.ahead.is_some()
    }

    /// Takes the process that runs ahead of the queue, if there is one.
    #[inline(always)]
    pub(super) fn take_ahead(&mut self) -> Option<ProcessKey> {
        self.ahead.take()
    }

    /// Counts a poll in place, and returns whether the tick has room for it. If not, the tick ends.
    #[inline(always)]
    pub(crate) fn try_step_in_place(&mut self) -> bool {
        if self.steps == 0 {
            self.allowance = 0;
            return false;
        }
        self.steps -= 1;
        true
    }

    /// The same, for the entry of a new scope, unless too many of those have run ahead.
    #[inline(always)]
    pub(crate) fn try_enter_in_place(&mut self) -> bool {
        let allowed = self.entries < ENTRIES_IN_A_ROW && self.try_step_in_place();
        self.entries += u32::from(allowed);
        allowed
    }

    pub(crate) fn len(&self) -> usize {
        self.ready.len() + usize::from(self.ahead.is_some())
    }

    /// Whether a process is about to be polled with nothing in between (rule 5).
    pub(crate) fn is_handing_over(&self) -> bool {
        self.returning && self.ahead.is_some()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.ahead.is_none() && self.ready.is_empty()
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, process: ProcessKey) {
        self.ready.push_back(process);
    }

    pub(crate) fn push_front(&mut self, process: ProcessKey) {
        self.ready.push_front(process);
    }

    /// Returns whether a process that has ceded may be polled again at once, because no other is
    /// ready.
    #[inline(always)]
    pub(crate) fn try_again(&mut self) -> bool {
        let alone = self.is_empty() && self.allowance > 0;
        if alone {
            (self.allowance, self.entries) = (self.allowance - 1, 0);
        }
        alone
    }

    /// Lets a new entry run next, unless too many have.
    #[inline]
    pub(crate) fn try_enter(&mut self, entry: ProcessKey) -> bool {
        self.entries += 1;
        let allowed = self.entries <= ENTRIES_IN_A_ROW;
        if allowed {
            (self.ahead, self.returning) = (Some(entry), false);
        }
        allowed
    }

    /// Lets a caller run next. A poll ends at most one chain of scopes, so `ahead` is free.
    #[inline]
    pub(crate) fn run_next(&mut self, caller: ProcessKey) {
        debug_assert!(self.ahead.is_none());
        self.ahead = Some(caller);
        self.returning = true;
    }

    /// Returns the next process, and `QUEUED` if it came from the queue rather than ahead of it.
    #[inline(always)]
    pub(crate) fn pop(&mut self) -> Option<(ProcessKey, Flags)> {
        match self.allowance.checked_sub(1) {
            Some(left) => self.allowance = left,
            None if self.is_handing_over() => {}
            None => return None,
        }
        if let Some(ahead) = self.ahead {
            self.ahead = None;
            return Some((ahead, Flags::empty()));
        }
        self.entries = 0;
        Some((self.ready.pop_front()?, Flags::QUEUED))
    }

    /// Whether only one process can be polled next.
    pub(super) fn has_no_choice(&self) -> bool {
        self.ahead.is_some() || self.ready.len() < 2
    }

    /// Moves the process at this place to the front. The others keep their order.
    pub(super) fn move_to_front(&mut self, place: usize) {
        if let Some(process) = self.ready.remove(place) {
            self.ready.push_front(process);
        }
    }

    /// Under a seed, returns the place of the process to poll next.
    pub(super) fn draw(&mut self) -> Option<usize> {
        Some(self.shuffle.as_mut()?.draw(&self.ready))
    }

    /// Under a seed, returns a random number below `n`.
    pub(super) fn draw_below(&mut self, n: usize) -> Option<usize> {
        Some(self.shuffle.as_mut()?.below(n))
    }

    /// A seed for a tree that this one starts.
    pub(crate) fn fork_seed(&mut self) -> Option<u64> {
        self.shuffle.as_mut().map(|shuffle| shuffle.fork())
    }

    /// Gives back the room that a burst took.
    pub(crate) fn trim(&mut self) {
        if self.ready.capacity() > ROOM_KEPT.max(16 * self.ready.len()) {
            self.ready.shrink_to(ROOM_KEPT.max(2 * self.ready.len()));
        }
    }
}
