//! `Flow::into_stream`: a flow in a launched tree, which a background task drives (rule 32).

use std::mem;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use futures_lite::Stream;

use super::inherit::Inheritance;
use super::launch::Launch;
use crate::base::sync::Arc;
use crate::error::ScopeError;
use crate::kernel::{ChildScope, Job, TreeHandle};
use crate::ops::{
    Convertible, Flow, FlowStream, LaunchedFlow, Source, StreamState, StreamedFlow, run_source,
};
use crate::sys::SendIfThreaded;

impl<T: SendIfThreaded + 'static> Stream for FlowStream<T> {
    type Item = Result<T, ScopeError>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let Self { port, state } = self.get_mut();
        *state = match mem::replace(state, StreamState::Ended) {
            StreamState::Unstarted(flow) => StreamState::Launched(Box::new(launch(flow))),
            state => state,
        };
        let StreamState::Launched(launch) = state else {
            return Poll::Ready(None);
        };
        launch.visit(context.waker());
        if let Ok(Some(item)) = ready!(port.poll_next(context)) {
            return Poll::Ready(Some(Ok(item)));
        }
        let outcome = ready!(Pin::new(launch).poll(context));
        *state = StreamState::Ended;
        Poll::Ready(outcome.err().map(Err))
    }
}

impl LaunchedFlow for Launch<()> {
    fn visit(&mut self, reader: &Waker) {
        self.visit_stream(reader);
    }
}

fn launch<T: SendIfThreaded + 'static>(flow: StreamedFlow<T>) -> Launch<()> {
    let (site, handle) = (flow.__site(), Arc::<TreeHandle>::default());
    // This ends the port even if the tree is cancelled before it starts.
    let source = Source::new(flow.__port());
    let entry = async move { ChildScope::coordinate(site, (flow, source), run_source).await };
    let job = Job::new(entry, "into_stream", site, Convertible);
    Launch::new(job, handle, Inheritance::at_first_poll())
}
