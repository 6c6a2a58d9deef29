//! Reading a flow in a scope, through a source daemon and `consume!` (rule 32).

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_lite::Stream;

use super::Flow;
use super::port::{Port, PortControl, Unfinished};
use crate::base::sync::Arc;
use crate::error::Panic;
use crate::kernel::{ChildScope, Cx, Job, WithSource, flows, running};
use crate::ops::block_on::cleanup_depth_of_thread;

/// The name of a flow's source daemon, in snapshots and recordings.
pub(super) const DAEMON_NAME: &str = "flow";

/// The right to run one flow. Dropping it ends the flow's port as unfinished, unless it has ended.
pub struct Source(pub(super) Arc<PortControl>);

impl Source {
    pub(crate) fn new<T>(port: &Port<T>) -> Self {
        Self(port.control().clone())
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        self.0.close(Err(Unfinished));
    }
}

/// Runs a flow, once its first item is asked for. If the flow fails, so does the running process.
#[expect(
    clippy::manual_async_fn,
    reason = "an `async fn` would hold the flow twice"
)]
pub(crate) fn run_source<F: Flow>((flow, source): (F, Source)) -> impl Future<Output = ()> {
    async move {
        // This process is not polled while the flow cleans up, so a waker has to close the port.
        let _on_release = flows::OnRelease::wake(|| source.0.clone().into());
        flow.__port().clone().first_ask().await;
        match flow.__run(&source).await {
            Ok(()) => source.0.close(Ok(())),
            Err(error) => running::fail(error.into_raw()),
        }
    }
}

/// The items of a flow, as the closure of `consume!` gets them.
///
/// If the flow fails, the closure is cancelled, and only its cleanup sees the stream end. Any other
/// code that goes on reading is stopped as by that cancellation, even in a `shield!` or a daemon. A
/// thread, which cannot be cancelled, unwinds without calling the panic hook.
pub struct FlowItems<T> {
    port: Arc<Port<T>>,
    /// How many cleanups the `consume!` itself is inside. Those do not make its reader cleanup.
    cleanup_depth: u16,
}

impl<T> Stream for FlowItems<T> {
    type Item = T;

    #[inline]
    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<T>> {
        match ready!(self.port.poll_next(context)) {
            Ok(item) => Poll::Ready(item),
            Err(Unfinished) => read_unfinished(self.cleanup_depth).map(|()| None),
        }
    }
}

/// Lets cleanup see the end of an unfinished flow, so that it finishes. Stops any other reader,
/// which would mistake that end for success.
#[cold]
fn read_unfinished(cleanup_depth: u16) -> Poll<()> {
    if !running::is_process() {
        if cleanup_depth_of_thread() > cleanup_depth {
            return Poll::Ready(());
        }
        Panic::resume();
    }
    if flows::is_cleanup() || flows::cleanup_depth() > cleanup_depth {
        return Poll::Ready(());
    }
    flows::stop_reader();
    Poll::Pending
}

opaque_debug!(FlowItems<T>);

/// The first half of `consume!`. Returns what [`consume`] takes, and the closure's argument.
pub fn connect<F: Flow>(_: Cx<'_>, flow: F) -> ((F, Source), FlowItems<F::Item>) {
    let (port, cleanup_depth) = (flow.__port().clone(), flows::cleanup_depth());
    let source = Source::new(&port);
    (
        (flow, source),
        FlowItems {
            port,
            cleanup_depth,
        },
    )
}

/// The second half of `consume!`.
pub fn consume<F: Flow, W, T>(
    _: Cx<'_>,
    source: (F, Source),
    job: Job<W, T>,
) -> ChildScope<(W, (F, Source)), T, WithSource> {
    let (site, port) = (source.0.__site(), source.1.0.clone());
    ChildScope::open_with_source(job, DAEMON_NAME, site, port, source, run_source)
}
