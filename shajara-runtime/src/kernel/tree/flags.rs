//! The flags of a process. Only the thread that polls the tree touches them.
//!
//! Each comment says who sets the flag, who clears it, and what it implies or excludes. A flag that
//! nothing clears stays until the process ends. `RULES` lists the constraints that debug builds
//! check before and after every poll.

use super::schedule::PollFlags;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq)]
    pub(in crate::kernel) struct Flags: u32 {
        // How the process is suspended. `put_back` copies these from the poll's `PollFlags`, and
        // `begin_poll` clears them.
        /// Suspended in a block that a `defer!` guards, so a cancellation resumes the frame to run
        /// the cleanup. Excludes `UNSTARTED`.
        const GUARDED = PollFlags::GUARDED.bits() as u32;
        /// Suspended in cleanup, so a cancellation waits. Excludes `UNSTARTED`.
        const CLEANING = PollFlags::CLEANING.bits() as u32;
        /// Suspended in a primitive that a cancellation wakes instead of dropping. Excludes
        /// `WAITING` and `UNSTARTED`.
        const HANDLES_CANCEL = PollFlags::HANDLES_CANCEL.bits() as u32;
        /// A routine will return an `Err` after the cleanup. Implies `CLEANING`.
        const RETURNING_ERR = PollFlags::RETURNING_ERR.bits() as u32;

        // What the process is. These are set when it is created, and change only for a bare item.
        /// Its value is its scope's. Excludes `DAEMON` and `SHIELDED`.
        const ENTRY = 1 << 8;
        /// Was spawned by cleanup, so its scope's cancellation spares it (rule 11). Excludes
        /// `WORKING`.
        const SHIELDED = 1 << 9;
        /// Has no frame, and is never polled. With `WAITING` it is an anchor: a member for the scope of an
        /// arm or a daemon group to belong to. With no other flag it is a proxy: a queue entry that stands
        /// for the processes of a custom scheduler, and is in no scope's list.
        const FRAMELESS = 1 << 10;
        /// An item that has no scope yet. `open_around` clears it, and makes it an `ENTRY`. Excludes that,
        /// `WORKING`, `WAITING`, `CANCELED` and `FAILED`.
        const BARE = 1 << 11;
        /// A custom scheduler decides when it is polled.
        const CUSTOM_SCHEDULED = 1 << 12;
        /// The tree has an observer or an interruption. An observer may come later. Excludes `FRAMELESS`.
        const OBSERVED = 1 << 13;
        /// Was started by `daemon!` or `resource!`. Excludes `ENTRY` and `SHIELDED`.
        const DAEMON = 1 << 14;

        // Its place in the queue.
        /// Has a child scope, and is not polled until that has converged. `try_wait_for_child`
        /// sets it, and `return_to_caller` clears it. Excludes `RESULT_PENDING` and `CHILD_ERROR`.
        const WAITING = 1 << 15;
        /// Is in the queue. `schedule`, `spawn` and `mark` set it, and the pop clears it. A poll
        /// ahead of the queue leaves it set. Excludes `FRAMELESS`.
        const QUEUED = 1 << 16;
        /// Is in the queue twice, and its earlier place no longer counts (rule 10). `mark` and
        /// `schedule_last` set it, and the pop of that place clears it. Implies `QUEUED`.
        const REQUEUED = 1 << 17;
        /// Is queued because its wait is over, and not because it is new or has ceded. `wake` sets
        /// it, and the pop or `begin_poll` clears it. Implies `QUEUED`.
        const WOKEN = 1 << 30;
        /// Has had no poll since `spawn!`, `daemon!` or `Scope::spawn` created it with this.
        /// `begin_poll` clears it. Implies `QUEUED`.
        const UNSTARTED = 1 << 29;
        /// Its scope's timeout is not set until it starts. `Timeout::apply` sets it, and
        /// `set_held_timeout` clears it. Implies `ENTRY`.
        const TIMEOUT_HELD = 1 << 28;
        /// Counts in its scope's `working` (rule 13). It is created with this, and `act_on` clears
        /// it when an entry has only cleanup left. Excludes `SHIELDED`.
        const WORKING = 1 << 18;

        // How it ends.
        /// Must stop at its next suspension outside cleanup. `mark` and `force` set it, and so
        /// does `spawn` in a cancelled scope.
        const CANCELED = 1 << 19;
        /// Must be dropped, cleanup and all. `force` sets it. Implies `CANCELED`.
        const FORCED = 1 << 20;
        /// Its handle cancelled it before its scope did. `cancel_process` sets it. Implies
        /// `CANCELED`.
        const ABORTED = 1 << 31;
        /// Has a result to take, so its next poll happens even if it is cancelled (rule 5).
        /// `return_to_caller` and `complete_wait` set it, and `begin_poll` clears
        /// it. Excludes `WAITING`.
        const RESULT_PENDING = 1 << 21;
        /// Its cancellation has waited for a shield, and will not wait for another.
        /// `return_to_caller` sets it. Implies `CANCELED`.
        const SHIELD_WAITED = 1 << 22;
        /// Has failed its scope. `fail_process` and `begin_failing` set it. Excludes `UNSTARTED`.
        const FAILED = 1 << 23;

        // What its entry in the side table holds. The last four imply the first.
        /// Has an entry to clear at its end. `side_entry` and `note_poll` set it.
        const HAS_SIDE_ENTRY = 1 << 24;
        /// A future holds its waker. `leave_waker` sets it, and `begin_poll` clears it.
        const HAS_WAKER = 1 << 25;
        /// A call has given an `Err` whose trace has marks. `put_trace` sets it, and a suspension
        /// outside cleanup clears it.
        const MARKED_TRACE = 1 << 26;
        /// Its child scope gave an error. `give_error` sets it, and `take_error` clears it.
        const CHILD_ERROR = 1 << 27;
        /// A `Suspension` follows its wait. `Suspension::next` sets it, and its next poll clears it.
        const HAS_SUSPENSION = 1 << 6;

        /// Is suspended inside awaited routines, which `State::calls` lists. `note_poll` sets it, and
        /// `begin_poll` clears it. Excludes `UNSTARTED`.
        const HAS_CALLS = 1 << 7;

        /// Has thin scopes that wait, which `State::thin` holds. `store_thin` sets it, and `take_thin`
        /// clears it. Excludes `WAITING` and `CANCELED`.
        const HAS_THIN = 1 << 4;

        /// The four flags that say how the process is suspended.
        const SUSPENSION = 0b1111;
    }
}

/// Each rule has three lists: any flag of the first implies all of the second, and excludes all of
/// the third.
#[rustfmt::skip]
const RULES: &[(&[Flags], &[Flags], &[Flags])] = &[
    (&[Flags::all()], &[], &[Flags::FRAMELESS]),
    (&[Flags::BARE], &[], &[Flags::ENTRY, Flags::WORKING, Flags::WAITING, Flags::CANCELED, Flags::FAILED]),
    (&[Flags::RETURNING_ERR], &[Flags::CLEANING], &[]),
    (&[Flags::ENTRY], &[], &[Flags::DAEMON]),
    (&[Flags::SHIELDED], &[], &[Flags::ENTRY, Flags::DAEMON, Flags::WORKING]),
    (&[Flags::WAITING], &[], &[Flags::HANDLES_CANCEL, Flags::RESULT_PENDING, Flags::CHILD_ERROR]),
    (&[Flags::REQUEUED, Flags::WOKEN, Flags::UNSTARTED], &[Flags::QUEUED], &[]),
    (&[Flags::UNSTARTED], &[], &[Flags::SUSPENSION, Flags::FAILED, Flags::HAS_CALLS]),
    (&[Flags::HAS_THIN], &[], &[Flags::WAITING, Flags::CANCELED]),
    (&[Flags::TIMEOUT_HELD], &[Flags::ENTRY], &[]),
    (&[Flags::FORCED, Flags::ABORTED, Flags::SHIELD_WAITED], &[Flags::CANCELED], &[]),
    (&[Flags::HAS_WAKER, Flags::MARKED_TRACE, Flags::CHILD_ERROR], &[Flags::HAS_SIDE_ENTRY], &[]),
    (&[Flags::HAS_SUSPENSION], &[Flags::HAS_SIDE_ENTRY], &[]),
];

impl Flags {
    /// The flags of a process whose poll has `raised` these.
    #[inline(always)]
    pub(super) fn of_suspension(raised: PollFlags) -> Self {
        Self::from_bits_retain(raised.bits().into()) & Self::SUSPENSION
    }

    /// Whether the process's next poll is for unwinding.
    #[inline]
    pub(crate) fn must_stop(self) -> bool {
        if self.contains(Self::FORCED) {
            return !self.contains(Self::HANDLES_CANCEL);
        }
        let spared = Self::CLEANING | Self::HANDLES_CANCEL | Self::RESULT_PENDING;
        self.contains(Self::CANCELED) && !self.intersects(spared)
    }

    /// Checks the flags of a process that is about to be polled, or just has been.
    #[inline(always)]
    pub(super) fn debug_check(self) {
        let has = |flag: &Self| self.bits() & flag.bits() != 0;
        let holds = |&(when, all, none): &(&[Self], &[Self], &[Self])| {
            !when.iter().any(has) || all.iter().all(has) && !none.iter().any(has)
        };
        debug_assert!(RULES.iter().all(holds), "{self:?} contradict each other");
    }
}
