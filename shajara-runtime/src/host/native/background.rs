//! Finishes a launched tree in the background, once its future no longer drives it (rule 23).
//!
//! Each poll of such a tree is offered to the tokio runtime that last polled the launch. If that
//! runtime has shut down or leaves the poll waiting, one of shajara's own threads (the *library*)
//! takes it. A poll is a `Runnable`: only one thread can take it, and it must never be dropped
//! without being run.
//!
//! The exception is a local launch, whose task has a [`Duty`]. Its polls all go to its own thread.

use std::future::poll_fn;
use std::task::{Context, Poll};

use async_task::Runnable;

use super::ambient::Ambient;
use super::home::Duty;
#[cfg(feature = "tokio")]
use super::last_runtime::LastRuntime;
use super::run_state::RunState;
#[cfg(feature = "tokio")]
use super::tokio_runtime::library_runtime;
use super::{exit, stranded};
#[cfg(feature = "tokio")]
use crate::base::sync::Arc;
use crate::error::call_out;

/// Drives a cancelled tree to its end by calling `poll`, with `ambient` around it. The end of a `run`
/// waits for that, and so does the end of the program.
pub(in crate::host) fn finish(
    duty: Option<Duty>,
    mut ambient: Ambient,
    mut poll: impl FnMut(&mut Context<'_>) -> Poll<()> + Send + 'static,
) {
    let (poller, dropper) = (ambient.run.clone(), RunState::current());
    let counts = [poller, dropper.clone()].map(|run| run.map(RunState::add_cleanup));
    #[cfg(feature = "tokio")]
    let last_runtime = LastRuntime::of(&ambient);
    ambient.run = ambient.run.or(dropper);
    let registered = exit::register(exit::Cleanup {
        is_local: duty.is_some(),
        #[cfg(feature = "tokio")]
        last_runtime: last_runtime.clone(),
    });
    #[cfg(feature = "tokio")]
    let polled_in = last_runtime.clone();
    let cleanup = async move {
        let _unfinished = (registered, counts);
        poll_fn(move |context| {
            #[cfg(feature = "tokio")]
            {
                ambient.runtime = super::last_runtime::context(polled_in.as_deref());
            }
            ambient.enter(|| poll(context))
        })
        .await;
    };
    if let Some(duty) = duty {
        return duty.spawn(cleanup);
    }
    spawn(
        cleanup,
        #[cfg(feature = "tokio")]
        last_runtime,
    );
}

/// Calls `poll` whenever it is woken, with `ambient` around it, until it is ready. Nothing waits for
/// this task, since its tree has not been cancelled.
pub(in crate::host) fn drive(
    ambient: Ambient,
    mut poll: impl FnMut(&mut Context<'_>) -> Poll<()> + Send + 'static,
) {
    #[cfg(feature = "tokio")]
    let last_runtime = LastRuntime::of(&ambient);
    let task = poll_fn(move |context| ambient.enter(|| poll(context)));
    spawn(
        task,
        #[cfg(feature = "tokio")]
        last_runtime,
    );
}

/// Like [`drive`], on the thread of a local launch.
pub(in crate::host) fn drive_at_home(
    duty: Duty,
    ambient: Ambient,
    mut poll: impl FnMut(&mut Context<'_>) -> Poll<()> + Send + 'static,
) {
    duty.spawn(poll_fn(move |context| {
        ambient.enter_on_runtime(|| poll(context))
    }));
}

/// Like [`drive`], but as an ordinary task of the ambient tokio runtime, if there is one. So `poll` is
/// dropped if that shuts down.
pub(in crate::host) fn spawn_task(
    ambient: Ambient,
    #[allow(unused_mut)] mut poll: impl FnMut(&mut Context<'_>) -> Poll<()> + Send + 'static,
) {
    #[cfg(feature = "tokio")]
    if let Some(runtime) = ambient.runtime.clone() {
        runtime.spawn(poll_fn(move |context| {
            ambient.enter_on_runtime(|| poll(context))
        }));
        return;
    }
    drive(ambient, poll);
}

/// Like [`spawn_task`], for a tree that borrows and so must be polled to its end. If the runtime shuts
/// down first, the rest is done as a cleanup is.
#[cfg(feature = "tokio")]
pub(super) fn spawn_to_end<F>(ambient: Ambient, poll: F)
where
    F: FnMut(&mut Context<'_>) -> Poll<()> + Send + 'static,
{
    struct Unfinished<F: FnMut(&mut Context<'_>) -> Poll<()> + Send + 'static>(
        Option<(Ambient, F)>,
    );

    impl<F: FnMut(&mut Context<'_>) -> Poll<()> + Send + 'static> Drop for Unfinished<F> {
        fn drop(&mut self) {
            if let Some((ambient, poll)) = self.0.take() {
                finish(None, ambient, poll);
            }
        }
    }

    let mut task = Unfinished(Some((ambient.clone(), poll)));
    spawn_task(ambient, move |context| {
        let Unfinished(unfinished) = &mut task;
        let poll = unfinished
            .as_mut()
            .map_or(Poll::Ready(()), |(_, poll)| poll(context));
        unfinished.take_if(|_| poll.is_ready());
        poll
    });
}

fn spawn(
    future: impl Future<Output = ()> + Send + 'static,
    #[cfg(feature = "tokio")] last_runtime: Option<Arc<LastRuntime>>,
) {
    let schedule = move |poll| {
        #[cfg(feature = "tokio")]
        if let Some(last_runtime) = &last_runtime {
            return last_runtime.offer(poll);
        }
        send_to_library(poll);
    };
    let (first_poll, task) = async_task::spawn(future, schedule);
    task.detach();
    first_poll.schedule();
}

/// Runs one poll. If the poll itself panics, its tree is broken and is not driven again.
pub(super) fn run(poll: Runnable) {
    call_out(|| _ = poll.run());
}

/// Sends `poll` to one of shajara's own threads. If none can start, the poll is [`stranded`].
pub(super) fn send_to_library(poll: Runnable) {
    let poll = Sent(Some(poll));
    #[cfg(feature = "tokio")]
    if let Ok(library) = library_runtime() {
        library.spawn(async move { poll.run() });
    }
    #[cfg(not(feature = "tokio"))]
    if let Ok(cores) = super::pools::cores() {
        cores.clone().spawn(async move { (poll.run(), cores).0 });
    }
}

/// A poll on its way to a thread. If dropped before it runs, it goes to the [`stranded`] queue.
struct Sent(Option<Runnable>);

impl Sent {
    fn run(mut self) {
        self.0.take().into_iter().for_each(run);
    }
}

impl Drop for Sent {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(stranded::push);
    }
}
