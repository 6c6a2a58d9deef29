//! The wakers of processes, and [`Waiter`], a cheaper stand-in that shajara's own handles keep.
//!
//! A wake on the process's own tree goes straight to the queue. From anywhere else it goes through
//! the inbox. Either way it names the process by key, so it does nothing once the process has
//! ended.

use std::num::NonZero;
use std::task::{Context, Wake, Waker};

use slotmap::{Key, KeyData};

use super::handle::{Message, TreeHandle};
use super::poll_flags;
use super::poll_flags::PollFlags;
use crate::base::sync::{Arc, AtomicBool, AtomicU64, Ordering::*};
use crate::error::call_out;
use crate::kernel::task::ProcessKey;
use crate::kernel::tree::current::if_thin;
use crate::kernel::tree::{Flags, State, ThinPoll, Tree, current, with_tree};
use crate::sys::executor;

/// How many unused waker states a tree keeps for reuse.
const WAKERS_KEPT: usize = 64;

/// What a process's waker points to.
///
/// A tree polls process after process with one spare waker state. The state stays with a process
/// only if a future keeps a clone of the waker.
pub(crate) struct WakerState {
    handle: Arc<TreeHandle>,
    /// Only the tree's own thread touches this.
    process: AtomicU64,
    /// Whether this is in the tree's inbox, so that any number of wakes post one message.
    posted: AtomicBool,
}

impl WakerState {
    pub(crate) fn new(handle: &Arc<TreeHandle>) -> Arc<Self> {
        Arc::new(Self {
            handle: handle.clone(),
            process: AtomicU64::new(0),
            posted: AtomicBool::new(false),
        })
    }

    /// Returns a waker for the process that the tree does not keep.
    pub(crate) fn of_process(handle: &Arc<TreeHandle>, process: ProcessKey) -> Waker {
        let waker = Self::new(handle);
        waker.assign(process);
        waker.into()
    }

    /// Makes this a waker state of another tree.
    pub(crate) fn retarget(&mut self, handle: &Arc<TreeHandle>) {
        self.handle.clone_from(handle);
        self.posted.store(false, Relaxed);
    }

    /// Whether anything but the tree holds this. If not, it may be used for another process.
    #[inline(always)]
    pub(crate) fn is_kept(self: &Arc<Self>) -> bool {
        Arc::strong_count(self) > 1
    }

    /// Sets the process to wake.
    #[inline(always)]
    pub(crate) fn assign(&self, process: ProcessKey) {
        self.process.store(process.data().as_ffi(), Relaxed);
    }

    /// Takes the notification that was posted to the inbox, and returns the process to wake.
    pub(crate) fn take_notification(&self) -> ProcessKey {
        // A swap, so that the process sees what came before each wake that found the flag set.
        self.posted.swap(false, AcqRel);
        self.process()
    }

    #[inline(always)]
    fn process(&self) -> ProcessKey {
        KeyData::from_ffi(self.process.load(Relaxed)).into()
    }

    #[inline(never)]
    fn wake_other(self: &Arc<Self>) {
        let woken = if_current(&self.handle, |tree| {
            tree.state.borrow_mut().wake(self.process())
        });
        if woken.is_none() && !self.posted.swap(true, AcqRel) {
            self.handle.post(Message::Notified(self.clone()));
        }
    }
}

impl Wake for WakerState {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    #[inline]
    fn wake_by_ref(self: &Arc<Self>) {
        if poll_flags::own_waker().map_or(0, NonZero::get) == Arc::as_ptr(self).addr() {
            poll_flags::raise(PollFlags::CEDED);
        } else {
            self.wake_other();
        }
    }
}

/// Calls `read` with the tree of `handle`, if this thread is polling that tree.
#[inline(always)]
pub(in crate::kernel) fn if_current<R>(
    handle: &Arc<TreeHandle>,
    read: impl FnOnce(&Tree) -> R,
) -> Option<R> {
    with_tree(
        #[inline(always)]
        |tree| match tree {
            Some(tree) if Arc::ptr_eq(&tree.handle, handle) => Some(read(tree)),
            _ => None,
        },
    )
}

/// Whether `context` is the running process's own, rather than one that a future within it made.
#[inline(always)]
pub(in crate::kernel) fn is_own(context: &Context<'_>) -> bool {
    poll_flags::own_waker().is_some_and(|own| own.get() == context.waker().data().addr())
}

impl TreeHandle {
    /// The process to wake for the running frame, if that is in this tree and `context` is its own.
    #[inline(always)]
    pub(crate) fn process_of(self: &Arc<Self>, context: &Context<'_>) -> Option<ProcessKey> {
        if_current(self, |tree| {
            is_own(context).then(|| {
                ThinPoll::prepare_to_wait();
                tree.running.get()
            })
        })?
    }
}

impl Tree {
    /// Returns a waker for a process that is in a poll that began while it was thin.
    pub(in crate::kernel::tree) fn waker_of(&self, key: ProcessKey) -> Waker {
        let mut state = self.state.borrow_mut();
        let own = (state.take_waker(key)).unwrap_or_else(|| state.spare_waker(&self.handle));
        own.assign(key);
        state.side_entry(key).waker.insert(own).clone().into()
    }
}

/// A process or task that waits on a handle, such as a channel, which belongs to some tree.
#[derive(Clone)]
pub(crate) enum Waiter {
    /// A process of the handle's own tree. Keeping it takes no atomic operation.
    Process(ProcessKey),
    Waker(Waker),
}

impl Waiter {
    #[inline(always)]
    pub(crate) fn new(context: &Context<'_>, tree: &Arc<TreeHandle>) -> Self {
        match tree.process_of(context) {
            Some(process) => Self::Process(process),
            None => Self::outside(context),
        }
    }

    /// Makes the waiter for a handle of another tree, or of none.
    #[inline(always)]
    pub(crate) fn outside(context: &Context<'_>) -> Self {
        if is_own(context) && if_thin(|it| it.may_wait()) != Some(true) {
            Self::for_other_tree()
        } else {
            Self::Waker(context.waker().clone())
        }
    }

    /// Makes the waiter for a process that waits on another tree's handle. It gets a separate waker
    /// state, because a process whose own waker is kept counts as waiting on a foreign future.
    #[inline(never)]
    fn for_other_tree() -> Self {
        current(|tree| Self::Waker(WakerState::of_process(&tree.handle, tree.running.get())))
    }

    /// Wakes the waiter. A panic in a foreign waker goes to the report hook, so other waiters are
    /// still woken.
    #[inline(always)]
    pub(crate) fn wake(self, tree: &Arc<TreeHandle>) {
        match self {
            Self::Process(process) => {
                if if_current(
                    tree,
                    #[inline(always)]
                    |tree| tree.state.borrow_mut().wake(process),
                )
                .is_none()
                {
                    tree.post(Message::Wake(process));
                }
            }
            Self::Waker(waker) => call_out(|| waker.wake()),
        }
    }
}

impl State {
    /// Schedules a process because what it waited for has happened.
    #[inline(always)]
    pub(crate) fn wake(&mut self, key: ProcessKey) {
        self.schedule_with(key, Flags::WOKEN);
    }

    /// Puts a process in the queue, unless it is there, has ended, or waits for a child scope.
    #[inline(always)]
    pub(crate) fn schedule(&mut self, key: ProcessKey) {
        self.schedule_with(key, Flags::empty());
    }

    /// Like `schedule`, but a process that is in the queue moves to its back. It may be there for a wake-up
    /// that was meant for a thin scope, and that scope has ended.
    pub(in crate::kernel::tree) fn schedule_last(&mut self, key: ProcessKey) {
        const KEEPS_PLACE: Flags = Flags::CANCELED
            .union(Flags::REQUEUED)
            .union(Flags::WAITING)
            .union(Flags::CUSTOM_SCHEDULED);
        let flags = &mut self.processes[key].flags;
        if *flags & (Flags::QUEUED | KEEPS_PLACE) != Flags::QUEUED {
            return self.schedule(key);
        }
        *flags |= Flags::REQUEUED;
        self.queue.push(key);
    }

    /// Like `schedule`, but at the front of the queue, unless a custom scheduler decides the order.
    pub(crate) fn schedule_first(&mut self, key: ProcessKey) {
        let flags = &mut self.processes[key].flags;
        if flags.intersects(Flags::QUEUED | Flags::CUSTOM_SCHEDULED) {
            return self.schedule(key);
        }
        *flags |= Flags::QUEUED;
        self.queue.push_front(key);
    }

    #[inline(always)]
    fn schedule_with(&mut self, key: ProcessKey, reason: Flags) {
        let Some(process) = self.processes.get_mut(key) else {
            return;
        };
        let flags = process.flags;
        if !flags.intersects(Flags::QUEUED | Flags::WAITING) {
            process.flags |= Flags::QUEUED | reason;
            self.enqueue(key, flags);
        }
    }

    #[inline(always)]
    pub(crate) fn enqueue(&mut self, key: ProcessKey, flags: Flags) {
        if flags.contains(Flags::CUSTOM_SCHEDULED) {
            self.enqueue_custom(key);
        } else {
            self.queue.push(key);
        }
    }

    #[inline(always)]
    pub(crate) fn spare_waker(&mut self, handle: &Arc<TreeHandle>) -> Arc<WakerState> {
        self.wakers.pop().unwrap_or_else(|| WakerState::new(handle))
    }

    /// Takes the waker state of a process that had `HAS_WAKER`, for its poll.
    #[inline]
    pub(super) fn take_waker(&mut self, key: ProcessKey) -> Option<Arc<WakerState>> {
        self.side_entry(key).waker.take()
    }

    /// Does as `leave_waker` with the state that the process has, after a poll that began while it was thin.
    pub(in crate::kernel::tree) fn settle_waker(&mut self, key: ProcessKey) {
        let Some(process) = self.processes.get_mut(key) else {
            return;
        };
        process.flags -= Flags::HAS_WAKER;
        if process.flags.contains(Flags::HAS_SIDE_ENTRY)
            && let Some(own) = self.side_table.entry(key).waker.take()
        {
            self.leave_waker(key, own);
        }
    }

    /// Stores the waker state with the process that was just polled, if a future holds it.
    /// Otherwise keeps it for reuse.
    #[inline(always)]
    pub(super) fn leave_waker(&mut self, key: ProcessKey, waker: Arc<WakerState>) {
        if waker.is_kept() {
            self.store_waker(key, waker);
        } else if self.wakers.len() < WAKERS_KEPT {
            self.wakers.push(waker);
        }
    }

    fn store_waker(&mut self, key: ProcessKey, waker: Arc<WakerState>) {
        waker.assign(key);
        if let Some(process) = self.processes.get_mut(key) {
            process.flags |= Flags::HAS_WAKER;
            let (now, entry) = (self.stamp(), self.side_entry(key));
            (entry.waker, entry.since) = (Some(waker), now);
        }
        self.check_executor_budget();
    }

    /// Ends the tick if the executor's cooperative budget is spent, since tokio's futures then
    /// return `Pending` until the tree yields. Such a future keeps the waker or wakes it at once,
    /// so the tree checks after both of those, and at each tick.
    pub(crate) fn check_executor_budget(&mut self) {
        if executor::is_budget_spent() {
            (self.budget_spent, self.queue.allowance) = (true, 0);
        }
    }
}
