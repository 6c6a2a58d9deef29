//! The claim on a task's value, and the `join_state` word that it shares with the task.
//!
//! The [`Task`](super::Task) owns the frame, and the [`Join`] owns the value once the task has
//! ended. Each gives up its share through the `join_state` word, and whichever comes second frees the
//! allocation.

use std::marker::PhantomData;
use std::task::{Poll, Waker};
use std::{mem, ptr};

use slotmap::{Key, KeyData};

use super::allocation::{Header, Raw};
use super::key::ProcessKey;
use crate::base::sync::Ordering::*;
use crate::error::{Outcome, ScopeError};

/// The `Join` is gone.
pub(super) const DETACHED: u64 = 0;
/// The `Join` is alive, and nobody waits on it.
pub(super) const HELD: u64 = 2;
/// The task has ended, and left a value.
pub(super) const VALUE: u64 = 4;
/// The task has ended, and left nothing.
pub(super) const NOTHING: u64 = 6;
/// The `Join` is alive, nobody waits on it, and no other thread touches it before the task ends.
pub(super) const CALLER: u64 = 8;
/// A process of the task's own tree waits on the `Join`. The header has its key.
pub(super) const PROCESS: u64 = 1;
// Any other word is the address of a `BoxedWaker`.

/// Who waits on a `Join`.
pub(crate) enum Joiner {
    /// A process of the task's own tree.
    Process(ProcessKey),
    /// Anything else.
    Waker(Waker),
}

/// Its alignment keeps its address above the states, whatever the allocator does.
#[repr(align(16))]
pub(crate) struct BoxedWaker(pub(crate) Waker);

impl Joiner {
    #[inline]
    fn into_word(self, header: &Header) -> u64 {
        match self {
            Self::Process(key) => {
                header.joiner.store(key.data().as_ffi(), Relaxed);
                PROCESS
            }
            Self::Waker(waker) => {
                Box::into_raw(Box::new(BoxedWaker(waker))).expose_provenance() as u64
            }
        }
    }
}

impl Header {
    /// Notes that no other thread touches the `Join` before the task has ended.
    #[inline(always)]
    pub(super) fn note_join_here(&self) {
        if self.join_state.load(Relaxed) == HELD {
            self.join_state.store(CALLER, Relaxed);
        }
    }

    /// The process that waits on the `Join`, if `join_state` is [`PROCESS`].
    #[inline]
    pub(super) fn joining_process(&self) -> ProcessKey {
        KeyData::from_ffi(self.joiner.load(Relaxed)).into()
    }
}

/// Takes the waker that `word` holds, if it holds one.
///
/// # Safety
///
/// The caller must have taken `word` out of `join_state`, or never have put it in.
#[inline(always)]
pub(super) unsafe fn waker_in(word: u64) -> Option<Box<BoxedWaker>> {
    // SAFETY: a word above the states came from `into_word`, and the caller is its only owner.
    (word > CALLER)
        .then(|| unsafe { Box::from_raw(ptr::with_exposed_provenance_mut(word as usize)) })
}

/// The claim on a task's value. It is empty once the value has been taken.
pub(crate) struct Join<T>(pub(super) Option<Raw>, pub(super) PhantomData<T>);

// SAFETY: a `Join` touches only the `join_state` word, the title (which is `Send`) and the value.
unsafe impl<T: Send> Send for Join<T> {}

// SAFETY: a shared `Join` gives access to nothing.
unsafe impl<T> Sync for Join<T> {}

impl<T> Unpin for Join<T> {}

impl<T> Default for Join<T> {
    fn default() -> Self {
        Self(None, PhantomData)
    }
}

impl<T> Join<T> {
    /// Whether the claim has been given up.
    #[inline(always)]
    pub(crate) fn is_spent(&self) -> bool {
        self.0.is_none()
    }

    /// Says that the join of a new task stays with a frame of the task's own tree, which saves an atomic
    /// exchange at the task's end. If it did not, its value could leak.
    #[inline(always)]
    pub(in crate::kernel) fn leave_with_caller(&mut self) {
        if let Some(raw) = self.0 {
            // SAFETY: a `Join` keeps its allocation alive.
            unsafe { raw.as_ref() }.note_join_here();
        }
    }

    /// Gives up the claim with no atomic exchange, if the task is alive and nobody waits for it. The task
    /// must not end on another thread meanwhile, or its value could leak.
    #[inline(always)]
    pub(super) fn detach_here(&mut self) {
        if let Some(raw) = self.0 {
            // SAFETY: a `Join` keeps its allocation alive.
            let join_state = unsafe { &raw.as_ref().join_state };
            if join_state.load(Relaxed) == HELD {
                join_state.store(DETACHED, Relaxed);
                self.0 = None;
            }
        }
    }

    /// Returns the value, if any, of a task that has ended. Otherwise leaves a joiner for its end.
    #[inline]
    fn poll(&mut self, joiner: impl FnOnce() -> Joiner) -> Poll<Option<T>> {
        if let Some(raw) = self.0 {
            // SAFETY: a `Join` keeps its allocation alive.
            let header = unsafe { raw.as_ref() };
            let join_state = &header.join_state;
            let seen = join_state.load(Acquire);
            if seen != VALUE && seen != NOTHING {
                let word = joiner().into_word(header);
                // Only the task's end can have changed the word since.
                let left = join_state
                    .compare_exchange(seen, word, AcqRel, Acquire)
                    .is_ok();
                // SAFETY: one of the two words is not in `join_state`, and so is ours.
                drop(unsafe { waker_in(if left { seen } else { word }) });
                if left {
                    return Poll::Pending;
                }
            }
        }
        Poll::Ready(self.take())
    }

    /// Gives up the claim, and returns the value if the task has ended with one.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn take(&mut self) -> Option<T> {
        // SAFETY: this is the `Join`'s share. The allocation that comes back holds a `T`, and has no other owner.
        unsafe {
            let raw = give_up(&mut self.0)?;
            let value = ptr::read(Header::contents(raw) as *const T);
            (raw.as_ref().vtable.free)(raw);
            Some(value)
        }
    }

    /// The result of a scope that has converged, from its outcome and this claim on its entry.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn conclude(&mut self, outcome: Outcome) -> Result<T, ScopeError> {
        let value = self.take();
        match outcome {
            Ok(()) => Ok(value.expect("a scope with no error has a value")),
            Err(error) => Err(error.after_dropping(value)),
        }
    }
}

/// Gives up a `Join`'s share. If the task has left a value, this returns the allocation, for the caller to free.
///
/// # Safety
///
/// `share` must be the field of a `Join`.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn give_up(share: &mut Option<Raw>) -> Option<Raw> {
    let raw = share.take()?;
    // SAFETY: the allocation lives until this share is given up.
    let join_state = unsafe { &raw.as_ref().join_state };
    let mut state = join_state.load(Acquire);
    if state != VALUE && state != NOTHING {
        state = join_state.swap(DETACHED, AcqRel);
    }
    match state {
        VALUE => return Some(raw),
        // SAFETY: the task has given up its share, and left nothing.
        NOTHING => unsafe { (raw.as_ref().vtable.free)(raw) },
        // SAFETY: the word was swapped out above.
        _ => drop(unsafe { waker_in(state) }),
    }
    None
}

impl<T> Drop for Join<T> {
    #[inline(always)]
    fn drop(&mut self) {
        mem::drop(self.take());
    }
}

/// Names a process, and so its tree.
pub(in crate::kernel) trait InTree {
    /// Whether this thread is polling that tree, so that the process cannot end meanwhile.
    fn is_tree_polled_here(&self) -> bool;
}

/// The claim on the value of a spawned process, which is usually dropped on the thread of its tree.
pub(in crate::kernel) struct ProcessJoin<T, P: InTree> {
    join: Join<T>,
    process: P,
}

impl<T, P: InTree> ProcessJoin<T, P> {
    /// `process` must be the one whose task `join` belongs to.
    #[inline]
    pub(in crate::kernel) fn new(join: Join<T>, process: P) -> Self {
        Self { join, process }
    }

    pub(in crate::kernel) fn process(&self) -> &P {
        &self.process
    }

    /// Whether the task's end has been seen.
    pub(in crate::kernel) fn is_spent(&self) -> bool {
        self.join.is_spent()
    }

    /// As [`Join::poll`].
    #[inline]
    pub(in crate::kernel) fn poll(&mut self, joiner: impl FnOnce(&P) -> Joiner) -> Poll<Option<T>> {
        self.join.poll(|| joiner(&self.process))
    }
}

/// On the tree's thread, this gives up the claim on a live task with no atomic exchange, which would
/// wait for every store that spawning has just made.
impl<T, P: InTree> Drop for ProcessJoin<T, P> {
    #[inline]
    fn drop(&mut self) {
        if !self.is_spent() && self.process.is_tree_polled_here() {
            self.join.detach_here();
        }
    }
}
