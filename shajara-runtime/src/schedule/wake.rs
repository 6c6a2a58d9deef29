//! Wakers of processes, and the cheaper thing that shajara's own handles keep instead.
//!
//! A wake on the process's own tree goes straight to the queue. From anywhere else it goes through
//! the inbox. Either way it names the process by key, so after the process it does nothing.

use std::task::{Context, Wake, Waker};

use slotmap::{Key, KeyData};

use super::{Inbox, Message};
use crate::raw::with_tree;
use crate::sync::{Arc, AtomicBool, AtomicU64, Ordering::*, fence};
use crate::tree::{ProcessKey, Tree};

/// What a process's waker points to.
///
/// A tree lends one spare bell to process after process. Only when a future keeps a clone of the
/// waker does the bell stay with that process.
pub(crate) struct Bell {
    inbox: Arc<Inbox>,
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
        let kept = Arc::strong_count(self) > 1;
        // Orders the reads of the last holder before the next `assign`.
        fence(Acquire);
        kept
    }

    #[inline(always)]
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
    fn post(self: &Arc<Self>) {
        if !self.posted.swap(true, AcqRel) {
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
        if !wake_at_home(&self.inbox, self.process()) {
            self.post();
        }
    }
}

/// Wakes the process if this thread is driving its tree.
#[inline(always)]
fn wake_at_home(home: &Arc<Inbox>, process: ProcessKey) -> bool {
    at_home(home, |tree| tree.state.borrow_mut().wake(process)).is_some()
}

/// Lends out the tree whose inbox is `home`, if this thread is driving it.
#[inline(always)]
pub(crate) fn at_home<R>(home: &Arc<Inbox>, look: impl FnOnce(&Tree) -> R) -> Option<R> {
    with_tree(|tree| tree.filter(|tree| Arc::ptr_eq(&tree.inbox, home)).map(look))
}

/// The running process and the address of its tree's inbox, if `context` is that process's own.
#[inline(always)]
pub(crate) fn own_process(context: &Context<'_>) -> Option<(ProcessKey, *const Inbox)> {
    with_tree(|tree| {
        let tree = tree?;
        let own = tree.bell.get() == context.waker().data().addr();
        own.then(|| (tree.running.get(), Arc::as_ptr(&tree.inbox)))
    })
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
        match own_process(context) {
            Some((process, tree)) if tree == Arc::as_ptr(home) => Self::Process(process),
            _ => Self::Waker(context.waker().clone()),
        }
    }

    /// This may run user code.
    #[inline]
    pub(crate) fn wake(self, home: &Arc<Inbox>) {
        match self {
            Self::Process(process) if wake_at_home(home, process) => {}
            Self::Process(process) => home.post(Message::Wake(process)),
            Self::Waker(waker) => waker.wake(),
        }
    }
}
