//! Structured concurrency: children that borrow, cleanup that awaits, and no leaked task.
//!
//! ```
//! use shajara::prelude::*;
//!
//! #[routine]
//! fn fetch(base: &str, page: u32) -> Result<String> {
//!     defer!(sleep!(1ms)); // Cleanup may wait. It runs on return, error, panic and cancel.
//!     sleep!(2ms);
//!     Ok(format!("{base}/{page}"))
//! }
//!
//! #[shajara::main]
//! fn main() -> Result<()> {
//!     let base = String::from("example.org");
//!     // The children borrow `base`. One failure cancels the rest, and waits for their cleanup.
//!     let pages = each!(1..=3, limit = 2, |page| timeout!(1min, fetch(&base, page)))?;
//!     assert_eq!(pages, ["example.org/1", "example.org/2", "example.org/3"]);
//!     Ok(())
//! }
//! ```
//!
//! The manual is in the repository's `docs` folder, and starts with a tutorial.
#![cfg_attr(feature = "guide", doc = "It is here too, as the module [`guide`].")]
//!
//! # Routines, processes and scopes
//! A [`#[routine]`](routine) is like an `async fn`, and can `.await` any routine or future. But what it
//! returns is not a future: only the runtime can drive it, so no code can forget it or drop it halfway.
//!
//! A *process* runs a routine, and belongs to one *scope*. Scopes form a tree. A scope *converges* (ends)
//! when everything it owns has ended, including cleanup. Only then does its caller continue. A process that
//! returns `Err` or panics fails its scope, which cancels the rest of that scope. The caller receives a
//! [`ScopeError`] with every failure, and can handle it or pass it up.
//!
//! # Primitives
//! | To | Use |
//! |---|---|
//! | Act in the calling process | [`defer!`], [`cancel!`], [`cede!`], [`work!`] |
//! | Use the clock | [`sleep!`], [`now!`], [`deadline!`], [`timer!`], [`interval!`] |
//! | Add to the current scope | [`spawn!`], [`daemon!`], [`resource!`] |
//! | Pass messages and signals | [`channel!`], [`future!`], [`cancel_signal!`] |
//! | Pass values down the tree | [`bind!`], [`unbind!`], [`lookup!`] |
//! | Open a child scope | [`branch!`], [`timeout!`], [`shield!`], [`autonomy!`] |
//! | Run several at once | [`all!`], [`race!`], [`each!`], [`any!`], [`serve!`] |
//! | Make and read a [`Flow`] | [`flow!`], [`emit!`], [`map!`], [`consume!`] |
//! | Recover from a failure | [`retry!`], [`guard!`], [`resumable!`] |
//! | Use other threads | [`parallel!`], [`blocking!`] |
//! | Inspect and test | [`here!`], [`snapshot!`], [`interruptible!`] |
//!
//! Every primitive except `defer!` also works in other macros' arguments. To await a routine inside a macro
//! that shajara cannot see into, write [`call!`].
//!
//! # Plain code
//! Await routines and write primitives directly in a routine or in closure work, not in a plain closure or an
//! `async` block. But [`now!`], [`deadline!`], [`lookup!`], [`here!`] and [`cancel_signal!`] never wait, and
//! work in any function, closure or `async` code that a process runs.
//!
//! # Work
//! Where a primitive takes *work*, give it one of these:
//!
//! - a routine: `load(id)`;
//! - a future: `client.get(url).send()`;
//! - closure work, whose body may use every primitive: `|| ..`, `move || ..` or
//!   `|| -> io::Result<T> { .. }`. To prepare its captures, put it at the end of a block:
//!   `{ let db = db.clone(); move || .. }`. If it ends with a routine or a future, it runs it:
//!   `each!(ids, |id| load(id))`.
//!
//! If work returns `Result<T, E>`, its value is the `T`, and an `Err` fails its scope. `E` must be
//! `Into<`[`BoxError`]`>`. The value of any other work is whatever it returns. A closure's error type is the
//! one you declare, or else that of its last expression, or else `BoxError`.
//!
//! To name a single piece of work, write a `&'static str` or a `String` before it:
//! `timeout!(2s, "fetch", || ..)`. By default, a routine is named after its function, and other work after
//! its `file:line`.
//!
//! The option `keep` is written before the work and its name, as in `timeout!(1s, keep, connect())`. The
//! daemons, resources, channels and promises of successful work then pass to the caller's scope, instead of
//! ending with the child scope. [`branch!`], [`timeout!`], [`shield!`], [`all!`], [`race!`], [`each!`],
//! [`any!`] and [`retry!`] accept `keep`.
//!
//! # Starting a tree
//! | From | Use |
//! |---|---|
//! | `main`, or a test | [`#[shajara::main]`](macro@main), [`#[shajara::test]`](macro@test) |
//! | Blocking code | [`run`], or a [`Runtime`] to set options |
//! | tokio or any other executor | [`#[routine] async fn`](routine#async-routines), [`launch`], or a [`Scope`] that owns the launches |
//! | A constructor, for work that a value owns | [`start`], with [`channel`](fn@channel) and [`promise`] |
//! | A browser, a `LocalSet` or a GUI | [`launch_local`], whose routine need not be `Send` |
//!
//! # Launches
//! A launch never gets a second parent, and the end of its parent does not cancel it. A process that is
//! stopped at an `.await` first drops that future alone, and keeps its locals until the launches under it have
//! cleaned up. Their failures are then that process's own. A launch that is awaited after its run has ended
//! gives an error that says so.
//!
//! The cleanup of a dropped launch runs on the tokio runtime that last polled it, if that is multi-thread,
//! belongs to a run or has a paused clock. Otherwise it runs on the thread `shajara-cleanup`, or without the
//! feature `tokio` on the pool of `parallel!`. If the system cannot start that thread, the cleanup runs on
//! whichever thread waits for it. Sockets, timers and tasks that the cleanup creates belong to the runtime of
//! `shajara-cleanup`, which never stops, unless the launch's own runtime is a run's or is paused.
//!
//! tokio reports a missing `LocalSet` only by panicking. So dropping a local launch on a thread with no local
//! executor shows that panic's message, although the panic is caught. A drop does not look for a `LocalSet` on
//! the other threads of a run, or with `panic = "abort"`. There, call [`set_local_spawner`]. A thread's
//! thread-locals may be gone by the time it cancels its local launches, so cancel their [`Scope`] first.
//!
//! # Features
//! - `tokio` (default): crates built on tokio work inside any tree, with no set-up. shajara needs only
//!   tokio's `rt` and `time`, and starts whichever drivers your other crates enable.
//! - `record` (default): recordings of a run, as a page or a trace.
//! - `tower`: `Scope::layer`, which owns the launches of each request.
//! - `tracing`: a span for each scope.
//! - `guide`: the manual, as a module of this documentation.
//!
//! # tracing
//! With the feature `tracing`, each scope gets an `INFO` span called `scope`, with the target `shajara` and a
//! `name` field. A tree's root span is a child of the span that was current at `launch` or `run`, even during
//! cleanup after a drop. Child scopes inherit your own span, even if a filter hides the `scope` spans, and
//! spans follow work into `parallel!` and `blocking!`. Install the subscriber before the tree starts, or
//! anywhere in `#[shajara::main]`.
//!
//! `#[tracing::instrument]` works with or without the feature. Its span is entered only while the routine or
//! its cleanup runs. A routine may also hold an entered guard across a suspension point.

#[doc(hidden)]
#[path = "hidden/mod.rs"]
pub mod __private;
// The manual's examples need other crates, so they are compiled by the packages that have those.
#[cfg(all(feature = "guide", doc, not(doctest)))]
pub mod guide;
mod macros;
pub mod prelude;

#[doc(inline)]
pub use shajara_runtime::{
    AsyncRoutine, BoxError, BoxFlow, BoxRoutine, CancelSignal, Canceled, ContextKey, Counters,
    CtrlC, Deadline, Exit, Failure, Flow, FlowItems, FlowStream, GraceExpired, Here, Interval,
    IntoRoutine, Launch, LocalBoxFlow, LocalBoxRoutine, LocalLaunch, Panicked, Policy, Process,
    ProcessId, ProcessSnapshot, Promise, PromiseError, Provider, Ready, Receiver, Receiving,
    RecvError, Resource, Result, RootOutput, Routine, Runtime, Scheduler, Scope, ScopeError,
    ScopeId, ScopeSnapshot, SendError, Sender, Sending, Settle, ShutdownSignal, Snapshot, Stalled,
    TimedOut, Timer, TryRecvError, TrySendError, channel, choose, counters, ctrl_c, exit, launch,
    launch_local, promise, run, set_local_spawner, set_report_hook, shutdown_signal, start,
    unbounded,
};
#[cfg(feature = "record")]
#[doc(inline)]
pub use shajara_runtime::{
    Dropped, RecordedTree, Recording, recording, start_recording, stop_recording,
};
#[cfg(feature = "tower")]
#[doc(inline)]
pub use shajara_runtime::{ScopeLayer, Scoped, ScopedBody, ScopedFuture};

/// The instant of [`now!`] and of deadlines: `std::time::Instant`, or in a browser `web_time::Instant`.
pub type Instant = shajara_runtime::Instant;

pub use self::macros::*;
