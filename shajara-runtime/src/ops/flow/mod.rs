//! Flows: generators that borrow, and whose cleanup awaits (rules 30 to 33).
//!
//! A flow runs in a scope of its own, so its timeouts and failures never touch its consumer's code.
//! That scope's caller is a daemon of the consuming scope, the flow's *source daemon*. So the flow is
//! cancelled when the consumer has ended, and its failure cancels the consumer. Items pass through
//! a [`Port`].

mod consume;
mod emit;
mod feed;
mod map;
mod port;

use std::fmt;
use std::pin::Pin;

use crate::base::label::Site;
use crate::base::sync::Arc;
use crate::error::Outcome;
use crate::kernel::{ChildScope, Job, Plain, Routine, Unnamed};
use crate::sys::SendIfThreaded;

pub use self::consume::{FlowItems, connect, consume};
pub(crate) use self::consume::{Source, run_source};
pub use self::emit::{Emitter, emit};
pub use self::feed::IsFlow;
pub use self::map::map;
pub(crate) use self::port::Port;

/// A lazy sequence of items, made by a routine that may borrow and whose cleanup may await.
///
/// `#[routine(yields = T)]`, `flow!` and `map!` make one. Read it with `consume!`, give it to
/// `each!`, `any!` or `map!` as their items, or hand it to async code with
/// [`into_stream`](Self::into_stream). The trait is sealed.
///
/// ```
/// # use shajara::prelude::*;
/// #[routine(yields = &'a str)]
/// fn words<'a>(text: &'a str) {
///     for word in text.split(' ') {
///         emit!(word);
///     }
/// }
///
/// #[routine]
/// fn lengths<'a>(words: impl Flow<Item = &'a str>) -> Result<Vec<usize>> {
///     Ok(each!(words, |word| word.len())?)
/// }
///
/// assert_eq!(shajara::run(lengths(words("a flow"))).unwrap(), [1, 4]);
/// ```
#[must_use = "a flow does nothing until `consume!`, `each!`, `any!` or `into_stream` reads it"]
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a flow",
    label = "expected the result of a `#[routine(yields = ..)]` function, of `flow!` or of `map!`",
    note = "an iterator or a stream can be read as it is, with no `consume!`"
)]
pub trait Flow: Sealed + Sized {
    /// What the flow emits.
    type Item;

    /// Makes a `Stream` for async code, such as a response body.
    ///
    /// At the stream's first poll, the flow starts in a tree of its own, as under
    /// [`launch`](crate::launch). A background task drives that tree, so the flow's timers run while
    /// nobody polls the stream. If the flow fails, the error is the stream's last item. Dropping the
    /// stream cancels the flow, and its cleanup finishes as that of a dropped launch does.
    ///
    /// The flow and its items must be `Send`, except in a browser.
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// use futures_lite::{StreamExt, future::block_on};
    ///
    /// let mut ticks = flow!(|| {
    ///     emit!("tick");
    ///     Err::<(), _>("the spring broke")
    /// })
    /// .into_stream();
    /// assert_eq!(block_on(ticks.next()).unwrap().unwrap(), "tick");
    /// assert!(block_on(ticks.next()).unwrap().is_err());
    /// assert!(block_on(ticks.next()).is_none());
    /// ```
    fn into_stream(self) -> FlowStream<Self::Item>
    where
        Self: SendIfThreaded + 'static,
        Self::Item: SendIfThreaded + 'static,
    {
        let port = self.__port().clone();
        let state = StreamState::Unstarted(box_for_stream(self));
        FlowStream { port, state }
    }

    /// Erases the flow's type, for a choice between flows or a method of a `dyn` trait.
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// # shajara::run(work!(|| {
    /// let flows = [flow!(|| emit!(1)).boxed(), map!([2], limit = 1, |n| n).boxed()];
    /// assert_eq!(each!(flows, |flow| each!(flow, |n| n))?, [[1], [2]]);
    /// # Ok(())
    /// # })).unwrap();
    /// ```
    fn boxed<'a>(self) -> BoxFlow<'a, Self::Item>
    where
        Self: Send + 'a,
    {
        BoxFlow(Box::new(self))
    }

    /// Like [`boxed`](Self::boxed), for a flow that need not be `Send`.
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// # shajara::run(work!(|| {
    /// let shared = std::rc::Rc::new(7);
    /// let flow: shajara::LocalBoxFlow<u32> = flow!(move || emit!(*shared)).boxed_local();
    /// assert_eq!(each!(flow, |n| n)?, [7]);
    /// # Ok(())
    /// # })).unwrap();
    /// ```
    fn boxed_local<'a>(self) -> LocalBoxFlow<'a, Self::Item>
    where
        Self: 'a,
    {
        LocalBoxFlow(Box::new(self))
    }

    /// Where the flow's items come out.
    #[doc(hidden)]
    fn __port(&self) -> &Arc<Port<Self::Item>>;

    /// Where the flow is defined.
    #[doc(hidden)]
    fn __site(&self) -> &'static Site;

    /// Runs the flow in a child scope. Only its source daemon can call this.
    #[doc(hidden)]
    fn __run(self, source: &Source) -> impl Future<Output = Outcome>;
}

pub trait Sealed {}

/// What the body of a flow may return.
#[diagnostic::on_unimplemented(
    message = "the body of a flow cannot return `{Self}`",
    label = "expected `()` or a `Result` of it",
    note = "hand items over with `emit!(item)`"
)]
pub trait FlowOutput {}

#[diagnostic::do_not_recommend]
impl FlowOutput for () {}

#[diagnostic::do_not_recommend]
impl<E> FlowOutput for Result<(), E> {}

/// Makes a flow of a routine that has a clone of `emitter`.
pub fn flow<T, R: Routine<Output: FlowOutput>>(
    emitter: Emitter<T>,
    routine: R,
) -> impl Flow<Item = T> {
    Generator(emitter, routine)
}

struct Generator<T, R>(Emitter<T>, R);

impl<T, R> Sealed for Generator<T, R> {}

#[diagnostic::do_not_recommend]
impl<T, R: Routine> Flow for Generator<T, R> {
    type Item = T;

    fn __port(&self) -> &Arc<Port<T>> {
        &self.0.0
    }

    fn __site(&self) -> &'static Site {
        self.1.__definition().site
    }

    // The future of an `async fn` would have room for the routine twice.
    fn __run(self, _: &Source) -> impl Future<Output = Outcome> {
        let site = self.1.__definition().site;
        let scope = ChildScope::open(Job::new(self.1, Unnamed, site, Plain), ());
        async { scope.await.map(drop) }
    }
}

type Running<'a> = Pin<Box<dyn Future<Output = Outcome> + 'a>>;

/// The `dyn`-compatible form of [`Flow`].
trait Erased<T> {
    fn port(&self) -> &Arc<Port<T>>;

    fn site(&self) -> &'static Site;

    fn run<'a>(self: Box<Self>, source: &'a Source) -> Running<'a>
    where
        Self: 'a;
}

impl<F: Flow> Erased<F::Item> for F {
    fn port(&self) -> &Arc<Port<F::Item>> {
        self.__port()
    }

    fn site(&self) -> &'static Site {
        self.__site()
    }

    fn run<'a>(self: Box<Self>, source: &'a Source) -> Running<'a>
    where
        Self: 'a,
    {
        Box::pin(self.__run(source))
    }
}

macro_rules! boxed_flow {
    ($(#[$doc:meta])* $name:ident $(+ $bound:ident)?) => {
        $(#[$doc])*
        #[must_use = "a flow does nothing until `consume!`, `each!`, `any!` or `into_stream` reads it"]
        pub struct $name<'a, T>(Box<dyn Erased<T> $(+ $bound)? + 'a>);

        impl<T> Sealed for $name<'_, T> {}

        #[diagnostic::do_not_recommend]
        impl<T> Flow for $name<'_, T> {
            type Item = T;

            fn __port(&self) -> &Arc<Port<T>> {
                (*self.0).port()
            }

            fn __site(&self) -> &'static Site {
                (*self.0).site()
            }

            async fn __run(self, source: &Source) -> Outcome {
                self.0.run(source).await
            }
        }

        impl<T> fmt::Debug for $name<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_tuple(stringify!($name)).field(&self.__site().what).finish()
            }
        }
    };
}

boxed_flow! {
    /// A `Send` flow of any type, made by [`Flow::boxed`].
    BoxFlow + Send
}

boxed_flow! {
    /// A flow of any type, made by [`Flow::boxed_local`].
    LocalBoxFlow
}

/// The `Stream` of [`Flow::into_stream`]. The `host` layer implements `Stream` for it.
#[must_use = "a stream does nothing unless it is polled, and dropping it cancels its flow"]
pub struct FlowStream<T> {
    pub(crate) port: Arc<Port<T>>,
    pub(crate) state: StreamState<T>,
}

pub(crate) enum StreamState<T> {
    Unstarted(StreamedFlow<T>),
    Launched(Box<dyn LaunchedFlow>),
    Ended,
}

#[cfg(not(target_os = "unknown"))]
pub(crate) type StreamedFlow<T> = BoxFlow<'static, T>;
#[cfg(target_os = "unknown")]
pub(crate) type StreamedFlow<T> = LocalBoxFlow<'static, T>;

fn box_for_stream<F: Flow + SendIfThreaded + 'static>(flow: F) -> StreamedFlow<F::Item> {
    #[cfg(not(target_os = "unknown"))]
    return flow.boxed();
    #[cfg(target_os = "unknown")]
    flow.boxed_local()
}

/// The launch that runs the flow of a stream.
pub(crate) trait LaunchedFlow: Future<Output = Outcome> + Send + Unpin {
    /// Tells the launch that the stream is being polled, here.
    fn visit(&mut self, reader: &std::task::Waker);
}

opaque_debug!(FlowStream<T>);
