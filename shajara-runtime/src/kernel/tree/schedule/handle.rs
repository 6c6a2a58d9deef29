//! A tree's inbox, through which other threads, other trees and the executor's drivers reach it.

use std::sync::mpsc::{self, Sender};
use std::task::{Wake, Waker};
use std::time::Duration;
use std::{iter, mem};

use slotmap::DefaultKey;

use super::waker::{WakerState, if_current};
use crate::base::arena::Arena;
use crate::base::sync::{Arc, AtomicBool, Mutex, Ordering::*};
use crate::error::RawFailure;
use crate::kernel::task::ProcessKey;
use crate::kernel::tree::{Flags, PartialSnapshot, Tree, running, with_running};
use crate::sys::{Instant, TimerId};

/// The part of a tree that any thread may use. Its address also identifies the tree.
#[derive(Default)]
pub(crate) struct TreeHandle {
    /// Whether the tree has to check its inbox and its clock. A busy tree reads this without the
    /// lock.
    notified: AtomicBool,
    inbox: Mutex<Inbox>,
    /// Whether the root has been told to stop, which a tree in a long poll has not yet read from
    /// its inbox.
    cancel_requested: AtomicBool,
    /// Whether a failure in another tree is among the reasons for that.
    is_doomed: AtomicBool,
}

#[derive(Default)]
struct Inbox {
    messages: Vec<Message>,
    /// The waker of the task that polls the tree, while the tree is parked.
    executor: Option<Waker>,
    closed: bool,
    /// The `parallel!` trees that a cancellation of this one reaches at once.
    exposed: Arena<DefaultKey, Arc<TreeHandle>>,
}

pub(in crate::kernel) enum Message {
    /// A process's waker was woken.
    Notified(Arc<WakerState>),
    /// A handle that the process waits on is ready.
    Wake(ProcessKey),
    CancelProcess(ProcessKey),
    CancelRoot,
    ForceRoot,
    FailRoot(RawFailure),
    /// No timeout outside the tree will cancel it any longer.
    ClearDeadline,
    DropTimer(TimerId),
    /// Wake this, once the processes that are ready have had a chance to run.
    Later(Waker),
    Snapshot(Sender<PartialSnapshot>),
}

impl TreeHandle {
    /// Makes the handle of a tree that has started without one. The first message wakes `executor`.
    pub(in crate::kernel) fn of_started(executor: Option<Waker>) -> Self {
        let mut handle = Self::default();
        handle.inbox.get_mut().executor = executor;
        handle
    }

    /// Sends a message to the tree. Does nothing if the tree has ended.
    pub(in crate::kernel) fn post(&self, message: Message) {
        let mut below = match message {
            Message::CancelRoot | Message::ForceRoot => self.request_cancel(),
            _ => Vec::new(),
        };
        self.deliver(Some(message));
        while let Some(handle) = below.pop() {
            below.extend(handle.request_cancel());
            handle.deliver(Some(Message::CancelRoot));
        }
    }

    /// Cancels the tree's root, and the subtrees that this reaches.
    pub(crate) fn cancel_root(&self) {
        self.post(Message::CancelRoot);
    }

    /// Says that a failure is cancelling the tree, and the subtrees that a cancellation reaches. Runs
    /// no user code.
    pub(crate) fn doom(&self) {
        let mut below = self.mark_doomed();
        while let Some(handle) = below.pop() {
            below.extend(handle.mark_doomed());
        }
    }

    /// The first call returns the subtrees to mark too.
    fn mark_doomed(&self) -> Vec<Arc<Self>> {
        self.raise(&self.is_doomed)
    }

    pub(crate) fn is_doomed(&self) -> bool {
        self.is_doomed.load(Acquire)
    }

    /// Drops every process of the tree by force, as the end of a grace period does.
    pub(crate) fn force_root(&self) {
        self.post(Message::ForceRoot);
    }

    pub(crate) fn fail_root(&self, failure: RawFailure) {
        self.post(Message::FailRoot(failure));
    }

    /// Tells the tree that no timeout outside it will cancel it any longer.
    pub(crate) fn clear_outer_deadline(&self) {
        self.post(Message::ClearDeadline);
    }

    /// Wakes the task that last polled the tree.
    pub(crate) fn notify(&self) {
        self.deliver(None);
    }

    /// Cancels one process: at once on the tree's thread, and otherwise through the inbox.
    pub(crate) fn cancel_process(self: &Arc<Self>, key: ProcessKey) {
        // It may be the one that the running frame is thin under.
        let cancel = |_: &Tree| with_running(|state, _| state.cancel_process(key));
        if if_current(self, cancel).is_none() {
            self.post(Message::CancelProcess(key));
        }
    }

    /// Wakes `waker` once the processes that are ready have had a chance to run.
    pub(crate) fn wake_later(&self, waker: Waker) {
        self.post(Message::Later(waker));
    }

    /// The running process, if this thread is polling this tree. No thin frame shares its key.
    pub(crate) fn running_process(self: &Arc<Self>) -> Option<ProcessKey> {
        if_current(self, |tree| {
            running::promote();
            let (mut state, key) = (tree.state.borrow_mut(), tree.running.get());
            if state.processes.contains_key(key) {
                state.promote(key);
            }
            key
        })
    }

    /// Makes a waiting process take the result of its wait even if it is cancelled first. Returns
    /// false if it is about to be stopped. On another thread, that is not known, and this is true.
    pub(crate) fn complete_wait(self: &Arc<Self>, key: ProcessKey) -> bool {
        let complete = |tree: &Tree| {
            let mut state = tree.state.borrow_mut();
            // A future that was forgotten can outlast its process.
            let process = state.processes.get_mut(key);
            let Some(process) = process.filter(|it| !it.flags.must_stop()) else {
                return false;
            };
            // A process that is running, or has a child scope, is not suspended in that wait.
            if process.task.is_some() && !process.flags.contains(Flags::WAITING) {
                process.flags |= Flags::RESULT_PENDING;
            }
            true
        };
        if_current(self, complete).unwrap_or(true)
    }

    /// Asks the tree to describe itself, and until `deadline` also tries `otherwise`.
    pub(crate) fn request_snapshot(
        &self,
        deadline: Instant,
        otherwise: impl Fn() -> Option<PartialSnapshot>,
    ) -> Option<PartialSnapshot> {
        const RETRY: Duration = Duration::from_millis(1);
        let (reply, replies) = mpsc::channel();
        // With a sender kept, a tree that ends without replying does not make the loop spin.
        self.post(Message::Snapshot(reply.clone()));
        let mut tries = iter::repeat(()).take_while(|()| Instant::now() < deadline);
        tries.find_map(|()| replies.recv_timeout(RETRY).ok().or_else(&otherwise))
    }

    /// Notes that the root is being cancelled. The first call returns the subtrees to cancel too.
    fn request_cancel(&self) -> Vec<Arc<Self>> {
        self.raise(&self.cancel_requested)
    }

    /// Sets one of the handle's flags under its lock, so that `expose` cannot miss it.
    fn raise(&self, flag: &AtomicBool) -> Vec<Arc<Self>> {
        let inbox = self.inbox.lock();
        if flag.swap(true, AcqRel) {
            Vec::new()
        } else {
            inbox.exposed.values().cloned().collect()
        }
    }

    /// Makes a cancellation of this tree's root cancel the root of `below` too, even while a
    /// process blocks this tree's thread.
    pub(crate) fn expose(&self, below: &Arc<Self>) -> DefaultKey {
        let key = self.inbox.lock().exposed.insert(below.clone());
        if self.is_doomed() {
            below.doom();
        }
        if self.is_cancel_requested() {
            below.cancel_root();
        }
        key
    }

    pub(crate) fn unexpose(&self, key: DefaultKey) {
        let mut inbox = self.inbox.lock();
        inbox.exposed.remove(key);
        inbox.exposed.trim();
    }

    /// Whether a cancellation of the root has been sent.
    #[inline]
    pub(crate) fn is_cancel_requested(&self) -> bool {
        self.cancel_requested.load(Acquire)
    }

    fn deliver(&self, message: Option<Message>) {
        let mut inbox = self.inbox.lock();
        if inbox.closed {
            // The message is dropped after the lock is.
            return drop(inbox);
        }
        inbox.messages.extend(message);
        self.notified.store(true, Release);
        let executor = inbox.executor.take();
        drop(inbox);
        if let Some(executor) = executor {
            executor.wake();
        }
    }

    #[inline]
    pub(crate) fn is_notified(&self) -> bool {
        self.notified.load(Acquire)
    }

    /// Swaps the messages for the empty `into`.
    pub(in crate::kernel) fn collect(&self, into: &mut Vec<Message>) {
        let mut inbox = self.inbox.lock();
        self.notified.store(false, Release);
        mem::swap(&mut inbox.messages, into);
    }

    /// Makes the next message wake `executor`. Returns false if a message has come already.
    pub(crate) fn wait(&self, executor: &Waker) -> bool {
        let executor = executor.clone();
        let mut inbox = self.inbox.lock();
        let previous = inbox.executor.replace(executor);
        let empty = !self.is_notified();
        drop((inbox, previous));
        empty
    }

    /// Whether the tree has ended, so that it reads no more messages.
    pub(crate) fn is_closed(&self) -> bool {
        self.inbox.lock().closed
    }

    pub(crate) fn close(&self) {
        let mut inbox = self.inbox.lock();
        inbox.closed = true;
        let unread = (mem::take(&mut inbox.messages), inbox.executor.take());
        drop((inbox, unread));
    }
}

/// Makes the tree check its clock.
impl Wake for TreeHandle {
    fn wake(self: Arc<Self>) {
        self.deliver(None);
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.deliver(None);
    }
}
