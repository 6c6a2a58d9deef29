//! Starting a process or a daemon, and the handle that joins or cancels it.

use std::pin::Pin;
use std::task::{Context, Poll};

use slotmap::{Key, KeyData};

use crate::base::sync::Arc;
use crate::kernel::task::{
    BorrowGuard, Cx, InTree, Job, Join, Joiner, ProcessJoin, ProcessKey, Task,
};
use crate::kernel::tree::schedule::{TreeHandle, Waiter, budgeted, if_current};
use crate::kernel::tree::{State, current};

/// Says what a [`Spawn`] starts, and makes the user's handle to it.
pub trait Start<T> {
    /// What the primitive gives.
    type Handle;
    /// Whether the process is a daemon.
    const DAEMON: bool;

    /// Makes the handle, once the process is in the tree.
    fn started(self, handle: JoinHandle<T>) -> Self::Handle;
}

/// Starts a job in the current scope, and is ready at once.
///
/// It is a future so that the frame holds the job's type, and is `Send` only if the work is.
pub struct Spawn<W, T, S>(Option<(Task, Join<T>, S)>, BorrowGuard<W, T>);

impl<W, T, S> Spawn<W, T, S> {
    #[inline]
    pub(crate) fn new<'env>(_: Cx<'env>, job: Job<W, T>, start: S) -> Self
    where
        W: 'env,
        T: 'env,
    {
        let (task, join, guard) = job.into_parts();
        Self(Some((task, join, start)), guard)
    }
}

impl<W, T, S> Unpin for Spawn<W, T, S> {}

impl<W, T, S: Start<T>> Future for Spawn<W, T, S> {
    type Output = S::Handle;

    #[inline]
    fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<S::Handle> {
        Poll::Ready(start(&mut self.get_mut().0))
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn start<T, S: Start<T>>(work: &mut Option<(Task, Join<T>, S)>) -> S::Handle {
    let (task, join, start) = work.take().expect("it is awaited once");
    let abort = if S::DAEMON {
        start_daemon(task)
    } else {
        start_process(task)
    };
    start.started(JoinHandle(ProcessJoin::new(join, abort)))
}

#[inline(never)]
fn start_process(task: Task) -> AbortHandle {
    AbortHandle::start(task, State::spawn)
}

fn start_daemon(task: Task) -> AbortHandle {
    AbortHandle::start(task, State::spawn_daemon)
}

/// Gives a process's value, or `None` if it ends without one.
pub struct JoinHandle<T>(ProcessJoin<T, AbortHandle>);

impl<T> JoinHandle<T> {
    pub(crate) fn abort_handle(&self) -> &AbortHandle {
        self.0.process()
    }

    #[inline]
    pub(crate) fn poll(&mut self, context: &Context<'_>) -> Poll<Option<T>> {
        assert!(
            !self.0.is_spent(),
            "a `Process` was polled after it gave its result"
        );
        budgeted(context, || self.0.poll(|abort| abort.joiner(context)))
    }
}

impl InTree for AbortHandle {
    #[inline]
    fn is_tree_polled_here(&self) -> bool {
        if_current(&self.tree, |_| ()).is_some()
    }
}

/// Cancels a process, from any thread.
#[derive(Clone)]
pub(crate) struct AbortHandle {
    tree: Arc<TreeHandle>,
    /// A `ProcessKey`. As a plain word, it lets the handle be returned in registers.
    key: u64,
}

impl AbortHandle {
    #[inline(always)]
    fn start(
        mut task: Task,
        start: impl FnOnce(&mut State, ProcessKey, Task) -> ProcessKey,
    ) -> Self {
        task.inherit_context();
        current(
            #[inline(always)]
            |tree| Self {
                key: start(&mut tree.state.borrow_mut(), tree.running.get(), task)
                    .data()
                    .as_ffi(),
                tree: tree.handle.clone(),
            },
        )
    }

    pub(crate) fn cancel(&self) {
        self.tree.cancel_process(KeyData::from_ffi(self.key).into());
    }

    #[inline]
    fn joiner(&self, context: &Context<'_>) -> Joiner {
        match Waiter::new(context, &self.tree) {
            Waiter::Process(process) => Joiner::Process(process),
            Waiter::Waker(waker) => Joiner::Waker(waker),
        }
    }
}
