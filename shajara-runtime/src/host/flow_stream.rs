//! `Flow::into_stream`: a flow in a launched tree, which a background task drives (rule 32).

use std::mem;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_lite::Stream;

use super::launch::{Launch, Launched};
use crate::error::ScopeError;
use crate::kernel::{ChildScope, Fallible, Job, running};
use crate::ops::{BoxFlow, Flow, FlowStream, Source, StreamState, run_source};

impl<T: Send + 'static> Stream for FlowStream<T> {
    type Item = Result<T, ScopeError>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let Self { port, state } = self.get_mut();
        *state = match mem::replace(state, StreamState::Ended) {
            StreamState::Unstarted(flow) => StreamState::Launched(Box::pin(launch(flow))),
            state => state,
        };
        let StreamState::Launched(launch) = state else {
            return Poll::Ready(None);
        };
        if let Ok(Some(item)) = ready!(port.poll_next(context)) {
            return Poll::Ready(Some(Ok(item)));
        }
        let outcome = ready!(launch.as_mut().poll(context));
        *state = StreamState::Ended;
        Poll::Ready(outcome.err().map(Err))
    }
}

fn launch<T: Send + 'static>(flow: BoxFlow<'static, T>) -> Launch<()> {
    let (site, port) = (flow.__site(), flow.__port().clone());
    let entry = async move {
        let source = Source::new(flow.__port(), running::tree());
        ChildScope::coordinate(site, (flow, source), run_source).await
    };
    let job = Job::new(entry, "into_stream", site, Fallible);
    Launch::new(job, |launched| {
        port.bind(launched.tree.handle.clone());
        Launched::drive_in_background(launched)
    })
}
