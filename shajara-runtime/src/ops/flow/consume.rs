//! Reading a flow in a scope: `consume!`, and a flow as the items of a combinator (rule 32).

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_lite::Stream;

use super::Flow;
use super::port::{Closer, Port, Unfinished};
use crate::base::sync::Arc;
use crate::kernel::{ChildScope, Cx, Job, Plain, TreeHandle, WithSource, arms, running};
use crate::ops::Items;

/// The name of a flow's source daemon, in snapshots and recordings.
const DAEMON_NAME: &str = "flow";

/// The right to run one flow. Dropping it ends the flow's port as unfinished, unless it has ended.
pub struct Source(Arc<Closer>);

impl Source {
    /// Ties `port` to the tree that will run its flow.
    pub(crate) fn new<T>(port: &Port<T>, tree: Arc<TreeHandle>) -> Self {
        Self(Arc::new(port.bind(tree)))
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        self.0.close(Err(Unfinished));
    }
}

/// Runs a flow, once its first item is asked for. If the flow fails, so does the running process.
pub(crate) async fn run_source<F: Flow>((flow, source): (F, Source)) {
    // This process is not polled while the flow cleans up, so a waker has to close the port.
    let _on_cancel = running::closing_latch().0.notify(source.0.clone().into());
    flow.__port().clone().emit(None).await;
    match flow.__run(&source).await {
        Ok(()) => source.0.close(Ok(())),
        Err(error) => running::fail(error.into_raw()),
    }
}

/// The items of a flow, as the closure of `consume!` gets them.
///
/// The stream ends only if the flow has ended well. If the flow fails, the closure is cancelled.
///
/// # Panics
///
/// If the flow has failed or been cancelled, and the stream is read by code that no cancellation
/// stops: in cleanup, in a `shield!`, on a plain thread, or after `consume!` has returned. That code
/// would otherwise wait forever, or mistake the failure for the end.
pub struct FlowItems<T>(Arc<Port<T>>);

impl<T> Stream for FlowItems<T> {
    type Item = T;

    #[inline]
    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<T>> {
        match ready!(self.0.poll_next(context)) {
            Ok(item) => Poll::Ready(item),
            Err(Unfinished) if running::is_stopping() => Poll::Pending,
            Err(Unfinished) => panic!("a flow's items were read after it failed or was cancelled"),
        }
    }
}

opaque_debug!(FlowItems<T>);

/// The first half of `consume!`. Returns what [`consume`] takes, and the closure's argument.
pub fn connect<F: Flow>(_: Cx<'_>, flow: F) -> ((F, Source), FlowItems<F::Item>) {
    split(flow)
}

fn split<F: Flow>(flow: F) -> ((F, Source), FlowItems<F::Item>) {
    let port = flow.__port().clone();
    ((flow, Source::new(&port, running::tree())), FlowItems(port))
}

/// The second half of `consume!`.
pub fn consume<F: Flow, W, T>(
    _: Cx<'_>,
    source: (F, Source),
    job: Job<W, T>,
) -> ChildScope<(W, (F, Source)), T, WithSource> {
    ChildScope::open_with_source(job, DAEMON_NAME, source.0.__site(), source, run_source)
}

/// Marks [`Items`] that come from a flow.
pub struct IsFlow;

impl<F: Flow> Items<IsFlow> for F {
    type Item = F::Item;
    type Source = FlowFeed<F, F::Item>;

    fn into_source(self) -> Self::Source {
        let items = FlowItems(self.__port().clone());
        FlowFeed(Some(self), items)
    }
}

/// A flow as the items of a coordinator, whose first poll starts the flow's source daemon.
pub struct FlowFeed<F, T>(Option<F>, FlowItems<T>);

impl<F, T> Unpin for FlowFeed<F, T> {}

impl<F: Flow, T> Stream for FlowFeed<F, T> {
    type Item = T;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<T>> {
        if let Some(flow) = self.0.take() {
            let (site, (source, _)) = (flow.__site(), split(flow));
            arms::start_source(Job::new(run_source(source), DAEMON_NAME, site, Plain));
        }
        Pin::new(&mut self.1).poll_next(context)
    }
}
