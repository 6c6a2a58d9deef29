//! `spawn!` and `daemon!`, and the handle that they give.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use slotmap::{Key, KeyData};

use crate::Canceled;
use crate::lower::Job;
use crate::raw::{Cx, Join, Joiner, Task, Witness, with_tree};
use crate::schedule::{Inbox, Message, Waiter, at_home, turn};
use crate::sync::Arc;
use crate::tree::{ProcessKey, State, current};

/// A handle to a process that `spawn!` or `daemon!` started.
///
/// Awaiting it gives the process's value, or [`Canceled`] if it ended without one. A failure never
/// comes this way: it goes to the process's scope, whether or not anyone holds the handle.
/// Dropping the handle changes nothing.
///
/// ```
/// # use shajara::prelude::*;
/// # shajara::Runtime::new().virtual_clock().run(work!(|| {
/// let quick = spawn!(|| "done");
/// let slow = spawn!(|| sleep!(60min));
/// assert_eq!(quick.await, Ok("done"));
/// slow.cancel();
/// assert_eq!(slow.await, Err(shajara::Canceled));
/// # Ok(())
/// # })).unwrap();
/// ```
pub struct Process<T> {
    join: Join<T>,
    switch: Switch,
}

/// What it takes to cancel a process.
pub(crate) struct Switch {
    /// Is taken only by the drop.
    home: Option<Arc<Inbox>>,
    /// A `ProcessKey`. As a plain word, it lets a switch be returned in registers.
    key: u64,
}

impl Drop for Switch {
    #[inline(always)]
    fn drop(&mut self) {
        #[inline(never)]
        fn give_back(home: Option<Arc<Inbox>>) {
            with_tree(|tree| match (tree, home) {
                (Some(tree), Some(home)) if Arc::ptr_eq(&tree.inbox, &home) => {
                    tree.spare_inbox.set(Some(home))
                }
                _ => {}
            });
        }
        give_back(self.home.take());
    }
}

impl Switch {
    #[inline(always)]
    fn home(&self) -> &Arc<Inbox> {
        self.home.as_ref().expect("it is taken only by the drop")
    }

    pub(crate) fn cancel(&self) {
        let key = KeyData::from_ffi(self.key).into();
        if at_home(self.home(), |tree| {
            tree.update(|state| state.cancel_process(key))
        })
        .is_none()
        {
            self.home().post(Message::CancelProcess(key));
        }
    }

    #[inline(always)]
    fn start(task: Task, start: impl FnOnce(&mut State, ProcessKey, Task) -> ProcessKey) -> Self {
        current(
            #[inline(always)]
            |tree| Self {
                key: start(&mut tree.state.borrow_mut(), tree.running.get(), task)
                    .data()
                    .as_ffi(),
                home: tree.spare_inbox.take().or_else(|| Some(tree.inbox.clone())),
            },
        )
    }

    #[inline(never)]
    fn spawn(task: Task) -> Self {
        Self::start(task, State::spawn)
    }

    pub(crate) fn daemon(task: Task) -> Self {
        Self::start(task, State::spawn_daemon)
    }

    #[inline]
    fn joiner(&self, context: &Context<'_>) -> Joiner {
        match Waiter::new(context, self.home()) {
            Waiter::Process(process) => Joiner::Process(process),
            Waiter::Waker(waker) => Joiner::Waker(Box::new(waker)),
        }
    }
}

impl<T> Process<T> {
    /// Cancels this process, and the child scope that it may be waiting for. What it has spawned
    /// belongs to the scope, and goes on. Await the handle to wait for the cleanup.
    pub fn cancel(&self) {
        self.switch.cancel();
    }
}

impl<T> Drop for Process<T> {
    #[inline]
    fn drop(&mut self) {
        at_home(self.switch.home(), |_| self.join.let_go_at_home());
    }
}

impl<T> Future for Process<T> {
    type Output = Result<T, Canceled>;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { join, switch } = self.get_mut();
        assert!(
            !join.is_spent(),
            "a `Process` was polled after it gave its result"
        );
        let value = turn::metered(context, || join.poll(|| switch.joiner(context)));
        value.map(|value| value.ok_or(Canceled))
    }
}

impl<T> fmt::Debug for Process<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Process").finish_non_exhaustive()
    }
}

/// `spawn!`.
#[inline]
pub fn spawn<'env, W: 'env, T: 'env>(_: Cx<'env>, job: Job<W, T>) -> Spawn<W, T> {
    Spawn(Some(job))
}

/// Starts the job, and gives its handle at once. It is awaited so that the frame holds the job's
/// witness.
pub struct Spawn<W, T>(Option<Job<W, T>>);

impl<W, T> Unpin for Spawn<W, T> {}

impl<W, T> Future for Spawn<W, T> {
    type Output = Process<T>;

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Process<T>> {
        let job = self.0.take().expect("it is awaited once");
        let (join, switch) = (job.join, Switch::spawn(job.task));
        Poll::Ready(Process { join, switch })
    }
}

/// `daemon!`.
pub fn daemon<'env, W: 'env, T: 'env>(_: Cx<'env>, job: Job<W, T>) -> Spawned<(W, T), Process<T>> {
    let (join, switch) = (job.join, Switch::daemon(job.task));
    Spawned::new(Process { join, switch })
}

/// Gives the handle `H` at once. It is awaited only so that the frame holds a witness of `W`.
pub struct Spawned<W, H>(Option<H>, Witness<W>);

impl<W, H> Spawned<W, H> {
    #[inline]
    pub(crate) fn new(handle: H) -> Self {
        Self(Some(handle), Witness::new())
    }
}

impl<W, H> Unpin for Spawned<W, H> {}

impl<W, H> Future for Spawned<W, H> {
    type Output = H;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<H> {
        Poll::Ready(self.0.take().expect("it is awaited once"))
    }
}
