//! `spawn!` and `daemon!`, and the handle that they return.

use std::pin::Pin;
use std::task::{Context, Poll};

use crate::error::Canceled;
use crate::kernel::{Cx, Job, JoinHandle, Spawn, Start};

/// A handle to a process that `spawn!` or `daemon!` started.
///
/// Awaiting the handle gives the process's value, or [`Canceled`] if the process ended without one.
/// The handle never gives a failure: that goes to the process's scope, whether or not anyone holds
/// the handle. Dropping the handle does not affect the process.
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
    handle: JoinHandle<T>,
}

impl<T> Process<T> {
    /// Cancels this process, and the child scope that it may be waiting for. Processes that it has
    /// spawned belong to the scope, and keep running. Await the handle to wait for the cleanup.
    pub fn cancel(&self) {
        self.handle.abort_handle().cancel();
    }
}

impl<T> Future for Process<T> {
    type Output = Result<T, Canceled>;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let value = self.get_mut().handle.poll(context);
        value.map(|value| value.ok_or(Canceled))
    }
}

opaque_debug!(Process<T>);

/// Starts a process or a daemon, and returns its [`Process`].
pub struct AsProcess<const DAEMON: bool>;

impl<T, const DAEMON: bool> Start<T> for AsProcess<DAEMON> {
    type Handle = Process<T>;
    const DAEMON: bool = DAEMON;

    #[inline(always)]
    fn started(self, handle: JoinHandle<T>) -> Process<T> {
        Process { handle }
    }
}

/// Implements `spawn!`.
#[inline]
pub fn spawn<'env, W: 'env, T: 'env>(
    cx: Cx<'env>,
    job: Job<W, T>,
) -> Spawn<W, T, AsProcess<false>> {
    Spawn::new(cx, job, AsProcess)
}

/// Implements `daemon!`.
pub fn daemon<'env, W: 'env, T: 'env>(
    cx: Cx<'env>,
    job: Job<W, T>,
) -> Spawn<W, T, AsProcess<true>> {
    Spawn::new(cx, job, AsProcess)
}
