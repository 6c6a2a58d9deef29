//! Wakers of processes, and the cheaper thing that shajara's own handles keep instead.
//!
//! A wake on the process's own tree goes straight to the queue. From anywhere else it goes through
//! the inbox. Either way it names the process by key, so after the process it does nothing.

use std::num::NonZero;
use std::task::{Context, Wake, Waker};

use slotmap::{Key, KeyData};

use super::turn::{self, Signals};
use super::{Inbox, Message};
use crate::failure::call_out;
use crate::raw::with_tree;
use crate::sync::{Arc, AtomicBool, AtomicU64, Ordering::*};
use crate::tree::{Flags, ProcessKey, State, Tree, current};

/// How many bells that nobody holds a tree keeps for later.
const BELLS_KEPT: usize = 16;

/// What a process's waker points to.
///
/// A tree lends one spare bell to process after process. Only when a future keeps a clone of the
/// waker does the bell stay with that process.
pub(crate) struct Bell {
    inbox: Arc<Inbox>,
    /// Only the tree's own thread touches this.
    process: AtomicU64,
    /// Whether it is in the inbox, so that any number of wakes take the room of one.
    posted: AtomicBool,
}

impl Bell {
    pub(crate) fn new(inbox: &Arc<Inbox>) -> Arc<Self> {
        Arc::new(Self {
            inbox: inbox.clone(),
            process: AtomicU64::new(0),
            posted: AtomicBool::new(false),
        })
    }

    /// Whether anything but the tree holds the bell. If not, it may be given to another process.
    #[inline(always)]
    pub(crate) fn is_kept(self: &Arc<Self>) -> bool {
        Arc::strong_count(self) > 1
    }

    /// A bell needs its process only once it has been kept. Until then a wake is either the
    /// process's own, or is read from the inbox after the turn.
    pub(crate) fn assign(&self, process: ProcessKey) {
        self.process.store(process.data().as_ffi(), Relaxed);
    }

    /// Takes the bell out of the inbox, and gives the process to wake.
    pub(crate) fn answer(&self) -> ProcessKey {
        // A swap, so that the process sees what came before each wake that found the flag set.
        self.posted.swap(false, AcqRel);
        self.process()
    }

    #[inline(always)]
    fn process(&self) -> ProcessKey {
        KeyData::from_ffi(self.process.load(Relaxed)).into()
    }

    #[inline(never)]
    fn ring(self: &Arc<Self>) {
        let woken = at_home(&self.inbox, |tree| {
            tree.state.borrow_mut().wake(self.process())
        });
        if woken.is_none() && !self.posted.swap(true, AcqRel) {
            self.inbox.post(Message::Ring(self.clone()));
        }
    }
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    #[inline]
    fn wake_by_ref(self: &Arc<Self>) {
        if turn::bell().map_or(0, NonZero::get) == Arc::as_ptr(self).addr() {
            turn::raise(Signals::CEDED);
        } else {
            self.ring();
        }
    }
}

/// Lends out the tree whose inbox is `home`, if this thread is driving it.
#[inline(always)]
pub(crate) fn at_home<R>(home: &Arc<Inbox>, look: impl FnOnce(&Tree) -> R) -> Option<R> {
    with_tree(
        #[inline(always)]
        |tree| match tree {
            Some(tree) if Arc::ptr_eq(&tree.inbox, home) => Some(look(tree)),
            _ => None,
        },
    )
}

/// Whether `context` is the running process's own, rather than one that a future within it made.
#[inline(always)]
pub(super) fn is_own(context: &Context<'_>) -> bool {
    turn::bell().is_some_and(|own| own.get() == context.waker().data().addr())
}

/// The running process, if `context` is its own and `home` is its tree's.
#[inline(always)]
pub(crate) fn own_process_at(home: &Arc<Inbox>, context: &Context<'_>) -> Option<ProcessKey> {
    at_home(home, |tree| tree.running.get()).filter(|_| is_own(context))
}

/// Who waits on a handle that belongs to some tree, its home.
#[derive(Clone)]
pub(crate) enum Waiter {
    /// A process of the home tree. Keeping it takes no atomic operation.
    Process(ProcessKey),
    Waker(Waker),
}

impl Waiter {
    #[inline(always)]
    pub(crate) fn new(context: &Context<'_>, home: &Arc<Inbox>) -> Self {
        match own_process_at(home, context) {
            Some(process) => Self::Process(process),
            None if is_own(context) => Self::visitor(),
            None => Self::Waker(context.waker().clone()),
        }
    }

    /// The running process, on a handle of another tree. It gets a bell apart, because one that
    /// keeps its own counts as waiting on a foreign future.
    #[inline(never)]
    fn visitor() -> Self {
        let (bell, process) = current(|tree| (Bell::new(&tree.inbox), tree.running.get()));
        bell.assign(process);
        Self::Waker(bell.into())
    }

    /// This may run user code, whose panic goes to the hook and keeps no other waiter asleep.
    #[inline(always)]
    pub(crate) fn wake(self, home: &Arc<Inbox>) {
        match self {
            Self::Process(process) => {
                if at_home(
                    home,
                    #[inline(always)]
                    |tree| tree.state.borrow_mut().wake(process),
                )
                .is_none()
                {
                    home.post(Message::Wake(process));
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
        if flags.contains(Flags::STEERED) {
            self.enqueue_steered(key);
        } else {
            self.queue.push(key);
        }
    }

    pub(super) fn spare_bell(&mut self, inbox: &Arc<Inbox>) -> Arc<Bell> {
        self.bells.pop().unwrap_or_else(|| Bell::new(inbox))
    }

    /// Leaves the bell with the process that has just had it, for as long as anything holds it.
    pub(super) fn leave_bell(&mut self, key: ProcessKey, bell: Arc<Bell>) {
        if !bell.is_kept() {
            return self
                .bells
                .extend((self.bells.len() < BELLS_KEPT).then_some(bell));
        }
        bell.assign(key);
        if let Some(process) = self.processes.get_mut(key) {
            process.flags |= Flags::BELL;
            self.notes_of(key).bell = Some(bell);
        }
        self.heed_host_budget();
    }

    /// Out of budget, tokio's futures refuse to work until the tree yields. Each refusal keeps the
    /// waker or wakes it at once, so the tree asks after those, and at each look.
    pub(crate) fn heed_host_budget(&mut self) {
        #[cfg(feature = "tokio")]
        if !tokio::task::coop::has_budget_remaining() {
            (self.host_spent, self.queue.allowance) = (true, 0);
        }
    }
}
