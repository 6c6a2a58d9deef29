//! A turn is one resumption of one process. This is what its frame and the tree tell each other.

use std::cell::Cell;
use std::num::NonZero;
use std::task::{Context, Poll};

use super::wake;
use crate::label::Site;
use crate::raw::with_tree;

/// How many ready operations a process may do in one turn (rule 7).
const BUDGET: u32 = 128;

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq)]
    pub(crate) struct Signals: u16 {
        // The low byte says how a turn ends. Most of it is raised as `Pending` passes outward, so
        // nothing has to be counted.
        /// Suspended in a block that a `defer!` guards.
        const GUARDED = 1;
        /// Suspended in cleanup, which no cancellation stops.
        const CLEANING = 1 << 1;
        /// Suspended in a primitive that must wind down by itself: cancellation only wakes it.
        const ATTENTIVE = 1 << 2;
        /// Suspended in cleanup, after which some routine will return an `Err`.
        const ERRING = 1 << 3;
        /// After the cleanup, the process's own frame will return: a value, unless `ERRING`.
        const RETURNING = 1 << 4;
        /// The process has woken itself, and joins the queue when it suspends.
        const CEDED = 1 << 5;
        /// This `Pending` is no suspension: the enclosing block must be dropped.
        const UNWIND = 1 << 6;
        /// This `Pending` is no suspension: the enclosing block has ended.
        const LEAVE = 1 << 7;

        // The high byte is for the frame to read. The tree sets all but the first.
        /// The code that is running now is cleanup.
        const IN_CLEANUP = 1 << 8;
        /// The innermost guarded block must be dropped.
        const HALT = 1 << 9;
        /// The tree wants to hear where cleanup begins and ends.
        const WATCHED = 1 << 10;
        /// The child scope that the process waited for has left an error in its notes.
        const ERROR = 1 << 11;
        /// The process was cancelled before this turn, its first. The frame must unwind once it has
        /// come to its last opening `defer!`, and lowers this there.
        const UNSTARTED = 1 << 12;
    }
}

type Address = Option<NonZero<usize>>;

thread_local! {
    /// The two bytes are read apart. A flag is set by a store of one byte, and a wider load that
    /// follows it stalls for as long as the rest of a turn takes.
    static SIGNALS: [Cell<u8>; 2] = const { [Cell::new(0), Cell::new(0)] };
    /// How many ready operations the turn has done.
    static SPENT: Cell<u32> = const { Cell::new(0) };
    /// The last wait that the frame came to.
    static MARK: Cell<Option<&'static Site>> = const { Cell::new(None) };
    /// The address of the bell behind the running process's waker. It is `None` outside a turn,
    /// so that no foreign waker passes for a bell: that of `Waker::noop` has the address 0.
    static BELL: Cell<Address> = const { Cell::new(None) };
}

/// Lends out the byte that holds `signals`, and their bits in it.
#[inline(always)]
fn byte_of<R>(signals: Signals, change: impl FnOnce(&Cell<u8>, u8) -> R) -> R {
    let [low, high] = signals.bits().to_le_bytes();
    debug_assert!(low == 0 || high == 0);
    SIGNALS.with(|bytes| change(&bytes[usize::from(low == 0)], low | high))
}

#[inline(always)]
pub(super) fn begin(signals: Signals) {
    let [low, high] = signals.bits().to_le_bytes();
    SIGNALS.with(|bytes| (bytes[0].set(low), bytes[1].set(high)));
    SPENT.set(0);
    MARK.set(None);
}

/// Drives another tree, from within a turn that may be under way.
///
/// That turn is put back even after a panic, such as a waker's: an `UNWIND` that was left over from
/// the inner tree would have the outer one drop a frame that has a child scope.
pub(crate) fn set_aside<R>(drive: impl FnOnce() -> R) -> R {
    struct Outer(Signals, u32, Option<&'static Site>, Address);

    impl Drop for Outer {
        fn drop(&mut self) {
            let Self(signals, spent, mark, bell) = *self;
            begin(signals);
            SPENT.set(spent);
            MARK.set(mark);
            BELL.set(bell);
        }
    }

    let signals = SIGNALS.with(|bytes| u16::from_le_bytes(bytes.each_ref().map(Cell::get)));
    let signals = Signals::from_bits_retain(signals);
    let _outer = Outer(signals, SPENT.get(), MARK.get(), BELL.take());
    drive()
}

#[inline(always)]
pub(super) fn replace_bell(bell: Address) -> Address {
    BELL.replace(bell)
}

#[inline(always)]
pub(super) fn bell() -> Address {
    BELL.get()
}

/// Whether this thread is giving turns to processes.
pub(crate) fn is_under_way() -> bool {
    bell().is_some()
}

/// The signals that say how the turn ends.
#[inline(always)]
pub(crate) fn signals() -> Signals {
    Signals::from_bits_retain(SIGNALS.with(|bytes| bytes[0].get()).into())
}

#[inline(always)]
pub(crate) fn last_mark() -> Option<&'static Site> {
    MARK.get()
}

/// Notes where the running process is about to wait, for snapshots and recordings.
#[inline]
pub fn mark(site: &'static Site) {
    MARK.set(Some(site));
}

#[inline]
pub(crate) fn raise(signals: Signals) {
    byte_of(signals, |byte, bits| byte.set(byte.get() | bits));
}

#[inline]
pub(crate) fn lower(signals: Signals) {
    byte_of(signals, |byte, bits| byte.set(byte.get() & !bits));
}

#[inline]
pub(crate) fn is_raised(signal: Signals) -> bool {
    byte_of(signal, |byte, bits| byte.get() & bits != 0)
}

/// Lowers the signal, and says whether it was raised.
#[inline]
pub(crate) fn take(signal: Signals) -> bool {
    let raised = is_raised(signal);
    lower(signal);
    raised
}

/// Polls an operation that may be ready at once, unless the turn has had its share of those.
#[inline(always)]
pub(crate) fn metered<T>(context: &Context<'_>, poll: impl FnOnce() -> Poll<T>) -> Poll<T> {
    if SPENT.get() >= BUDGET && must_yield(context) {
        return Poll::Pending;
    }
    let poll = poll();
    if poll.is_ready() {
        SPENT.set(SPENT.get() + 1);
    }
    poll
}

#[cold]
fn must_yield(context: &Context<'_>) -> bool {
    // Under a foreign waker, `Pending` may never reach the tree, as in a nested `block_on`.
    let unheard = SPENT.get() >= 2 * BUDGET && !wake::is_own(context);
    if unheard || with_tree(|tree| tree.is_none()) {
        SPENT.set(0);
        return false;
    }
    SPENT.set(SPENT.get().saturating_add(1));
    context.waker().wake_by_ref();
    true
}
