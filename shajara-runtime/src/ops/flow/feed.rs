//! A flow as the items of `each!`, `serve!`, `any!` or `map!` (rule 30).
//!
//! When the combinator stops, so does the flow: at once if it is working on an item, and otherwise
//! when the combinator's items have ended. The coordinator waits for the flow's processes, and
//! starts each item that they leave in the port.

use std::pin::Pin;
use std::task::{Context, Poll, Wake, ready};

use super::Flow;
use super::consume::{DAEMON_NAME, Source, run_source};
use super::port::{Port, PortControl, Unfinished};
use crate::base::sync::Arc;
use crate::kernel::flows::{self, Upstream};
use crate::kernel::{Job, LatchWait, Plain, running};
use crate::ops::combinators::{ItemSource, Items, SourceKind, discard};

/// Marks [`Items`] that come from a flow.
pub struct IsFlow;

impl<F: Flow> Items<IsFlow> for F {
    type Item = F::Item;
    type Source = FlowFeed<F, F::Item>;

    fn into_source(self) -> Self::Source {
        FlowFeed {
            port: self.__port().clone(),
            unstarted: Some(self),
            started: None,
        }
    }
}

/// A flow as the items of a coordinator, whose first pull starts the flow's source daemon.
pub struct FlowFeed<F, T> {
    port: Arc<Port<T>>,
    unstarted: Option<F>,
    started: Option<Started<T>>,
}

struct Started<T> {
    port: Arc<Port<T>>,
    stopper: Arc<Stopper>,
    /// Wakes `stopper` when the combinator stops, before any other process runs.
    _on_stop: LatchWait,
}

impl<F, T> Unpin for FlowFeed<F, T> {}

impl<F: Flow> FlowFeed<F, F::Item> {
    fn start(&mut self, flow: F) {
        let (site, source) = (flow.__site(), Source::new(&self.port));
        self.port.keep_leftovers();
        let control = source.0.clone();
        let daemon = Job::new(run_source((flow, source)), DAEMON_NAME, site, Plain);
        let flow = Upstream::start(daemon);
        let stopper = Arc::new(Stopper { control, flow });
        self.started = Some(Started {
            port: self.port.clone(),
            _on_stop: running::closing_latch().0.notify(stopper.clone().into()),
            stopper,
        });
    }
}

impl<F: Flow<Item = T>, T> ItemSource for FlowFeed<F, T> {
    type Item = T;
    const KIND: SourceKind = SourceKind::Flow;

    fn bounds(&self) -> (usize, Option<usize>) {
        (0, None)
    }

    fn poll_item(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<T>> {
        if let Some(flow) = self.unstarted.take() {
            self.start(flow);
        }
        match ready!(self.port.poll_next(context)) {
            Ok(item) => Poll::Ready(item),
            Err(Unfinished) => {
                flows::stop_reader();
                Poll::Pending
            }
        }
    }

    fn take_leftover(&self) -> Option<T> {
        self.port.take_leftover()
    }

    fn poll_end(&self, context: &Context<'_>, live: usize) -> Poll<()> {
        let Some(started) = self.started.as_ref().filter(|_| !running::is_forced()) else {
            return Poll::Ready(());
        };
        let (stopper, has_leftovers) = (&started.stopper, self.port.watch_leftovers(context));
        if stopper.control.is_parked() {
            // The items of a stopped `map!`'s own reader may still use what the flow holds. So the
            // flow is left to be released with the `map!`'s scope, which is after them.
            if !has_leftovers && stopper.flow.is_reader_held() {
                return Poll::Ready(());
            }
            if has_leftovers || live > 0 {
                return Poll::Pending;
            }
        }
        stopper.stop();
        if has_leftovers || stopper.flow.is_running() {
            return Poll::Pending;
        }
        Poll::Ready(())
    }
}

/// Only a forced drop or a panic leaves items here.
impl<T> Drop for Started<T> {
    fn drop(&mut self) {
        self.port.refuse_leftovers().for_each(discard);
    }
}

/// Stops a flow without naming its item's type. As a waker, it stops one that is not parked.
struct Stopper {
    control: Arc<PortControl>,
    flow: Upstream,
}

impl Stopper {
    fn stop(&self) {
        if self.control.is_open() {
            self.control.close(Err(Unfinished));
            self.flow.stop();
        }
    }
}

impl Wake for Stopper {
    fn wake(self: Arc<Self>) {
        if !self.control.is_parked() {
            self.stop();
        }
    }
}
