//! How a tree hears from outside: other threads, other trees, and its host's drivers.

use std::mem;
use std::sync::mpsc::Sender;
use std::task::{Wake, Waker};

use slotmap::DefaultKey;

use super::Bell;
use crate::failure::Fault;
use crate::slab::Slab;
use crate::sync::{Arc, AtomicBool, Mutex, Ordering::*};
use crate::time::TimerId;
use crate::tree::{ProcessKey, Sketch};

/// For how many messages a closed inbox keeps room.
const ROOM_KEPT: usize = 16;

/// Its address is also the identity of its tree.
#[derive(Default)]
pub(crate) struct Inbox {
    /// Whether the tree has to look. A busy tree reads this without the lock.
    flagged: AtomicBool,
    mail: Mutex<Mail>,
    /// Whether the root has been told to stop, which a tree in a long turn has yet to read.
    doomed: AtomicBool,
}

#[derive(Default)]
struct Mail {
    messages: Vec<Message>,
    /// Who polls the tree, while it rests.
    host: Option<Waker>,
    closed: bool,
    /// The `parallel!` trees that a cancellation of this one reaches at once.
    exposed: Slab<DefaultKey, Arc<Inbox>>,
}

pub(crate) enum Message {
    /// A process's waker was woken.
    Ring(Arc<Bell>),
    /// A handle that the process waits on is ready.
    Wake(ProcessKey),
    CancelProcess(ProcessKey),
    CancelRoot,
    ForceRoot,
    FailRoot(Fault),
    DropTimer(TimerId),
    /// Wake this, once the processes that are ready have had a chance to run.
    Later(Waker),
    Sketch(Sender<Sketch>),
}

impl Inbox {
    /// Does nothing if the tree has ended.
    pub(crate) fn post(&self, message: Message) {
        let cancels = matches!(message, Message::CancelRoot | Message::ForceRoot);
        let mut below = if cancels { self.doom() } else { Vec::new() };
        self.deliver(Some(message));
        while let Some(inbox) = below.pop() {
            below.extend(inbox.doom());
            inbox.deliver(Some(Message::CancelRoot));
        }
    }

    pub(crate) fn cancel_root(&self) {
        self.post(Message::CancelRoot);
    }

    /// Gives the trees that the cancellation goes on to, the first time.
    fn doom(&self) -> Vec<Arc<Self>> {
        let mail = self.mail.lock();
        match self.doomed.swap(true, AcqRel) {
            true => Vec::new(),
            false => mail.exposed.values().cloned().collect(),
        }
    }

    /// Has a cancellation of this tree's root cancel that of `below`, even while a process keeps
    /// this tree's thread.
    pub(crate) fn expose(&self, below: &Arc<Self>) -> DefaultKey {
        let key = self.mail.lock().exposed.insert(below.clone());
        if self.is_doomed() {
            below.cancel_root();
        }
        key
    }

    pub(crate) fn unexpose(&self, key: DefaultKey) {
        let mut mail = self.mail.lock();
        mail.exposed.remove(key);
        mail.exposed.trim();
    }

    /// Whether a cancellation of the root has been sent.
    pub(crate) fn is_doomed(&self) -> bool {
        self.doomed.load(Acquire)
    }

    fn deliver(&self, message: Option<Message>) {
        let mut mail = self.mail.lock();
        if mail.closed {
            // The message is dropped after the lock is.
            return drop(mail);
        }
        mail.messages.extend(message);
        self.flagged.store(true, Release);
        let host = mail.host.take();
        drop(mail);
        if let Some(host) = host {
            host.wake();
        }
    }

    #[inline]
    pub(crate) fn is_flagged(&self) -> bool {
        self.flagged.load(Acquire)
    }

    /// Swaps the messages for the empty `into`.
    pub(crate) fn collect(&self, into: &mut Vec<Message>) {
        let mut mail = self.mail.lock();
        self.flagged.store(false, Release);
        mem::swap(&mut mail.messages, into);
    }

    /// Has the next message wake `host`. Fails if one has come already.
    pub(crate) fn wait(&self, host: &Waker) -> bool {
        let host = host.clone();
        let mut mail = self.mail.lock();
        let previous = mail.host.replace(host);
        let empty = !self.is_flagged();
        drop((mail, previous));
        empty
    }

    pub(crate) fn close(&self) {
        let mut mail = self.mail.lock();
        mail.closed = true;
        let unread = (Vec::from_iter(mail.messages.drain(..)), mail.host.take());
        mail.messages.shrink_to(ROOM_KEPT);
        drop((mail, unread));
    }

    /// For the next use of a tree that nothing outside it knows of.
    pub(crate) fn reopen(&self) {
        self.mail.lock().closed = false;
        self.doomed.store(false, Release);
    }
}

/// Makes the tree look at its clock.
impl Wake for Inbox {
    fn wake(self: Arc<Self>) {
        self.deliver(None);
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.deliver(None);
    }
}
