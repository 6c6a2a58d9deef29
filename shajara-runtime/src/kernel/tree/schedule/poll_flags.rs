//! What a frame and the tree tell each other during one poll of a process, through thread-locals.

use std::cell::Cell;
use std::num::NonZero;
use std::task::{Context, Poll};

use super::waker::is_own;
use crate::base::label::{Line, Site};
use crate::base::local::with_local;
use crate::kernel::tree::running;

/// How many ready operations a process may do in one poll (rule 7).
const BUDGET: u16 = 128;

/// How many frames may be polled one inside another. That bounds the stack, and the cost of a wake-up
/// (rule 28).
const MAX_NESTING: u8 = 8;

bitflags::bitflags! {
    /// [`begin`] clears every flag before a poll, apart from those that the tree raises for it.
    #[derive(Clone, Copy, Debug, PartialEq)]
    pub(in crate::kernel) struct PollFlags: u16 {
        // The low byte says how a poll ends. The frame raises most of these as `Pending` passes
        // outward, so the tree never has to count guarded blocks or calls.
        /// Suspended in a block that a `defer!` guards. `suspend_guarded` raises it.
        const GUARDED = 1;
        /// Suspended in cleanup. `poll_cleanup` raises it. Excludes `UNWIND`.
        const CLEANING = 1 << 1;
        /// Suspended in a primitive that a cancellation must wake instead of dropping.
        /// `wait_through_cancel` raises it. Excludes `UNWIND`.
        const HANDLES_CANCEL = 1 << 2;
        /// Some routine will return an `Err` after the cleanup. `poll_cleanup` raises it, and an
        /// outer cleanup lowers it. Implies `CLEANING`.
        const RETURNING_ERR = 1 << 3;
        /// The process's entry will return a value after the cleanup. `poll_cleanup` raises it, and
        /// an outer cleanup lowers it. Implies `CLEANING`.
        const RETURNING = 1 << 4;
        /// The process has woken itself, and joins the queue when it suspends. Its waker and
        /// `cede!` raise it. It excludes nothing.
        const CEDED = 1 << 5;
        /// This `Pending` is no suspension: the enclosing block must be dropped. `unwind` raises it,
        /// and `take_stop` lowers it, or else the tree drops the frame.
        const UNWIND = 1 << 6;
        /// This `Pending` is no suspension: the enclosing block has ended. `leave` raises it, and
        /// `take_stop` lowers it before the poll ends.
        const LEAVE = 1 << 7;

        // The high byte is for the frame to read.
        /// The code that is running is cleanup. `poll_cleanup` raises it, and lowers it before the
        /// poll ends.
        const IN_CLEANUP = 1 << 8;
        /// The innermost guarded block must be dropped. The tree raises it, and `take_halt` lowers
        /// it before the poll ends. Excludes `UNSTARTED`.
        const HALT = 1 << 9;
        /// Observers want to hear where cleanup begins and ends. The tree raises it for the whole
        /// poll. It excludes nothing.
        const OBSERVED = 1 << 10;
        /// The child scope has left an error. The tree raises it, or else a poll in place, and
        /// `ChildScope` lowers it. Excludes `UNSTARTED`.
        const CHILD_ERROR = 1 << 11;
        /// The process was cancelled before its first poll. The tree raises it, and the frame
        /// lowers it at its first wait, and during cleanup.
        const UNSTARTED = 1 << 12;
        /// The code that is running is in a called routine, whose caller may handle its `Err`. The
        /// call raises it, and lowers it before the poll ends.
        const CALLED = 1 << 13;
        /// An `Err` of the entry will not fail the process. The task raises it for the whole poll.
        const ERR_IS_VALUE = 1 << 14;
        /// The reader of a flow is polling the frame in place, so it was not cancelled when this poll
        /// began. The reader raises it, and the next offer of an item lowers it.
        const ASKED = 1 << 15;
    }
}

/// An `.await` of a routine, and where that routine is defined.
pub(crate) type Call = (&'static Line, &'static Site);

/// How many calls of one wait are remembered, counted from the innermost.
const MAX_CALLS: usize = 32;

type Address = Option<NonZero<usize>>;

/// What this thread knows of the poll that is under way. The fields that each poll resets are side by side.
#[repr(C)]
struct PollState {
    /// The two bytes are read separately. A flag is raised by a one-byte store, and a wider load
    /// right after it would stall the processor for as long as the rest of a poll takes.
    flags: [Cell<u8>; 2],
    /// How many ready operations the poll has done.
    spent: Cell<u16>,
    /// How many of `calls` are filled.
    depth: Cell<u16>,
    /// How many polls in place are under way.
    nesting: Cell<u8>,
    /// Where the frame last waited.
    mark: Cell<Option<&'static Site>>,
    /// The address of the running process's `WakerState`, or of a thin frame's waker. It is `None`
    /// outside a poll, and not 0, because 0 is the data pointer of `Waker::noop`.
    waker: Cell<Address>,
    /// The calls that a `Pending` has passed on its way out.
    calls: [Cell<Option<Call>>; MAX_CALLS],
}

thread_local! {
    static POLL: PollState = const {
        PollState {
            flags: [Cell::new(0), Cell::new(0)],
            spent: Cell::new(0),
            nesting: Cell::new(0),
            mark: Cell::new(None),
            waker: Cell::new(None),
            calls: [const { Cell::new(None) }; MAX_CALLS],
            depth: Cell::new(0),
        }
    };
}

#[inline(always)]
fn with_poll<R>(read: impl FnOnce(&PollState) -> R) -> R {
    with_local(&POLL, read)
}

/// Calls `change` with the byte that holds `flags`, and with their bits in that byte.
#[inline(always)]
fn byte_of<R>(flags: PollFlags, change: impl FnOnce(&Cell<u8>, u8) -> R) -> R {
    let [low, high] = flags.bits().to_le_bytes();
    debug_assert!(low == 0 || high == 0);
    with_poll(|poll| change(&poll.flags[usize::from(low == 0)], low | high))
}

#[inline(always)]
pub(in crate::kernel) fn begin(flags: PollFlags) {
    debug_assert!(
        !(flags.contains(PollFlags::UNSTARTED)
            && flags.intersects(PollFlags::HALT | PollFlags::CHILD_ERROR))
    );
    let [low, high] = flags.bits().to_le_bytes();
    with_poll(|poll| {
        poll.flags[0].set(low);
        poll.flags[1].set(high);
        poll.spent.set(0);
        poll.mark.set(None);
        poll.depth.set(0);
    });
}

/// Runs `drive` with the flags of the current poll saved, so that it may poll another tree.
///
/// The flags are restored even after a panic, such as a waker's. An `UNWIND` left over from the
/// inner tree would make the outer one drop a frame that has a child scope.
#[inline(always)]
pub(crate) fn with_fresh_flags<R>(drive: impl FnOnce() -> R) -> R {
    struct Outer(PollFlags, u16, Option<&'static Site>, Address, u16);

    impl Drop for Outer {
        #[inline(always)]
        fn drop(&mut self) {
            let Self(flags, spent, mark, waker, depth) = *self;
            begin(flags);
            with_poll(|poll| {
                poll.spent.set(spent);
                poll.mark.set(mark);
                poll.waker.set(waker);
                poll.depth.set(depth);
            });
        }
    }

    let _outer = with_poll(|poll| {
        let bits = u16::from_le_bytes([poll.flags[0].get(), poll.flags[1].get()]);
        let (spent, mark, depth) = (poll.spent.get(), poll.mark.get(), poll.depth.get());
        let flags = PollFlags::from_bits_retain(bits);
        Outer(flags, spent, mark, poll.waker.take(), depth)
    });
    drive()
}

/// Whether the running frame may poll another in place. Cleanup may not, since all that it starts is spared.
#[inline(always)]
pub(in crate::kernel) fn may_poll_in_place() -> bool {
    with_poll(|poll| poll.nesting.get() < MAX_NESTING) && !is_raised(PollFlags::IN_CLEANUP)
}

/// Runs `poll`, during which the running frame polls no other on its own stack.
#[inline]
pub(crate) fn without_polls_in_place<R>(poll: impl FnOnce() -> R) -> R {
    struct Outer(u8);

    impl Drop for Outer {
        #[inline]
        fn drop(&mut self) {
            with_poll(|poll| poll.nesting.set(self.0));
        }
    }

    let _outer = Outer(with_poll(|poll| poll.nesting.replace(MAX_NESTING)));
    poll()
}

/// How many polls in place are under way.
#[inline(always)]
pub(in crate::kernel) fn nesting() -> usize {
    with_poll(|poll| poll.nesting.get().into())
}

/// The flags and the mark of a frame that is polling another in place.
#[must_use]
pub(in crate::kernel) struct CallerFlags([u8; 2], Option<&'static Site>);

/// Begins the poll of a frame in the middle of another's.
#[inline(always)]
pub(in crate::kernel) fn begin_in_place(flags: PollFlags) -> CallerFlags {
    let caller = with_poll(|poll| {
        poll.nesting.set(poll.nesting.get() + 1);
        CallerFlags([poll.flags[0].get(), poll.flags[1].get()], poll.mark.get())
    });
    begin(flags);
    caller
}

/// Goes on with the caller's poll, which gets a new budget as it would after a suspension.
#[inline(always)]
pub(in crate::kernel) fn end_in_place(CallerFlags(flags, mark): CallerFlags) {
    begin(PollFlags::from_bits_retain(u16::from_le_bytes(flags)));
    with_poll(|poll| {
        poll.nesting.set(poll.nesting.get() - 1);
        poll.mark.set(mark);
    });
}

#[inline(always)]
pub(in crate::kernel) fn replace_waker(waker: Address) -> Address {
    with_poll(|poll| poll.waker.replace(waker))
}

#[inline(always)]
pub(in crate::kernel) fn own_waker() -> Address {
    with_poll(|poll| poll.waker.get())
}

/// Whether this thread is polling processes.
pub(crate) fn is_under_way() -> bool {
    own_waker().is_some()
}

/// The flags that say how the poll has ended in a suspension.
#[inline(always)]
pub(in crate::kernel) fn of_suspension() -> PollFlags {
    let flags = PollFlags::from_bits_retain(with_poll(|poll| poll.flags[0].get()).into());
    let returning = flags.intersects(PollFlags::RETURNING | PollFlags::RETURNING_ERR);
    debug_assert!(!returning || flags.contains(PollFlags::CLEANING));
    debug_assert!(!flags.intersects(PollFlags::LEAVE | PollFlags::UNWIND));
    debug_assert!(!is_raised(PollFlags::IN_CLEANUP | PollFlags::HALT));
    flags
}

/// Whether the frame has suspended outside any call and any cleanup, and waits to be woken.
#[inline(always)]
pub(in crate::kernel) fn is_plain_suspension() -> bool {
    let unusual = PollFlags::CLEANING | PollFlags::CEDED | PollFlags::UNWIND;
    !is_raised(unusual) && !has_calls()
}

#[inline(always)]
pub(crate) fn last_mark() -> Option<&'static Site> {
    with_poll(|poll| poll.mark.get())
}

/// Notes that the process is suspending inside `call`.
#[inline]
pub(in crate::kernel) fn pass_call(call: Call) {
    with_poll(|poll| {
        if let Some(slot) = poll.calls.get(usize::from(poll.depth.get())) {
            poll.depth.set(poll.depth.get() + 1);
            slot.set(Some(call));
        }
    });
}

/// Forgets the calls so far, since the `Pending` that passed them was no suspension.
#[inline]
pub(in crate::kernel) fn forget_calls() {
    with_poll(|poll| poll.depth.set(0));
}

#[inline(always)]
pub(in crate::kernel) fn has_calls() -> bool {
    with_poll(|poll| poll.depth.get() > 0)
}

/// Replaces the contents of `into` with the calls of this suspension.
#[inline]
pub(in crate::kernel) fn copy_calls(into: &mut Vec<Call>) {
    into.clear();
    with_poll(|poll| {
        for slot in poll.calls.iter().take(poll.depth.get().into()) {
            if let Some(call) = slot.get() {
                into.push(call);
            }
        }
    });
}

/// Notes where the running process is about to wait, for snapshots and recordings.
#[inline]
pub fn mark(site: &'static Site) {
    with_poll(|poll| poll.mark.set(Some(site)));
}

#[inline]
pub(in crate::kernel) fn raise(flags: PollFlags) {
    byte_of(flags, |byte, bits| byte.set(byte.get() | bits));
}

#[inline]
pub(in crate::kernel) fn lower(flags: PollFlags) {
    byte_of(flags, |byte, bits| byte.set(byte.get() & !bits));
}

#[inline]
pub(in crate::kernel) fn is_raised(flag: PollFlags) -> bool {
    byte_of(flag, |byte, bits| byte.get() & bits != 0)
}

/// Lowers the flag, and says whether it was raised.
#[inline]
pub(in crate::kernel) fn take(flag: PollFlags) -> bool {
    let raised = is_raised(flag);
    lower(flag);
    raised
}

#[inline(always)]
fn spent() -> u16 {
    with_poll(|poll| poll.spent.get())
}

#[inline(always)]
fn set_spent(spent: u16) {
    with_poll(|poll| poll.spent.set(spent));
}

/// Polls an operation that may be ready at once, unless the process has spent its budget for this
/// poll.
#[inline(always)]
pub(crate) fn budgeted<T>(context: &Context<'_>, poll: impl FnOnce() -> Poll<T>) -> Poll<T> {
    if spent() >= BUDGET && must_yield(context) {
        return Poll::Pending;
    }
    let poll = poll();
    if poll.is_ready() {
        set_spent(spent().saturating_add(1));
    }
    poll
}

/// Uses up what is left of the budget for this poll.
pub(in crate::kernel) fn spend_budget() {
    set_spent(spent().max(BUDGET));
}

#[cold]
fn must_yield(context: &Context<'_>) -> bool {
    // Under a foreign waker, `Pending` may never reach the tree, as in a nested `block_on`.
    let unheard = spent() >= 2 * BUDGET && !is_own(context);
    if unheard || !running::is_in_tree() {
        set_spent(0);
        return false;
    }
    set_spent(spent().saturating_add(1));
    context.waker().wake_by_ref();
    true
}
