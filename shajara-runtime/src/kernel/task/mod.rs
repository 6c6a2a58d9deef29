//! Routines and the tasks that hold them, with all the `unsafe` code of the kernel, and why it is sound.
//!
//! Nothing here names the tree, which passes in what it wants called: [`OnFailure`], [`Open`], [`Lend`] and [`InTree`].
//!
//! A tree holds frames of many types and lifetimes behind one pointer type, [`Task`]. That erases
//! two facts which the compiler would otherwise check: what a frame borrows, and whether it is
//! `Send`. The invariants below put them back. `docs/soundness.md` gives the argument at length.
//!
//! 1. **Only the runtime drives a routine.** Resuming one takes a [`Cx`], which only an expansion
//!    can make, and a primitive's future is awaited where it is made, directly in a frame. So user
//!    code never holds a future that owns a live child scope, and cannot forget one.
//! 2. **A caller outlives its child scope.** While its child scope is open, a frame is never
//!    dropped, and gets no further than that scope's future. Nor is one dropped that a thread works for.
//! 3. **Work outlives its scope.** A primitive's future holds a [`BorrowGuard`] of the work that it
//!    starts and of that work's value, so all that they borrow stays borrowed until the scope has
//!    converged. Spawned work outlives the `'env` of its token, which the entry's type captures, and that is `'static`
//!    where the scope is unknown. Under [`Keep`], it is the `'env` of the caller's scope.
//! 4. **A tree is `Send` only if all its frames are.** The same guards make a frame `Send` only if
//!    all that it can start or give is. Only trees whose entry is `Send` leave their thread.
//!
//! Thin scopes keep the same invariants as a tree, and promotion moves their tasks, never their frames.
//!
//! # Who keeps them
//!
//! A function with a condition that the layers above could break is `unsafe`. They get a [`Job`], and can start
//! it only through a type that owns the obligation. Those outside this folder take it apart with
//! [`Job::into_parts`], in the five files that `tests/layers.rs` lists.
//!
//! | Type | Starts | If it is dropped too early |
//! |---|---|---|
//! | `Spawn` | A process or daemon | Nothing: the work outlives the scope by its bounds |
//! | [`ChildScope`] | A child scope, its arms, its flow and its guard's handler | The program aborts |
//! | `Root` | A tree | The program aborts |
//! | `ParallelRoots` | Trees on other threads | The program aborts |
//! | `LaunchedTree` | A tree that borrows nothing, on its own thread unless it is `Send` | Its frames are leaked |
//! | `ThinRoot` | The same, before it has a lock and an inbox | Its frames are leaked |
//! | [`ThreadJob`] | A closure on another thread | It waits for the closure to return |
//!
//! The rest of the kernel is safe code, but it is what keeps the second invariant, and these
//! checks catch it if it fails to. The layers on top may not call `mem::forget`.
//!
//! # Who may touch a task's fields
//!
//! A task's allocation has two owners: the [`Task`], which stays in the tree, and the [`Join`],
//! which may move to any thread.
//!
//! | Field | Access |
//! |---|---|
//! | `vtable`, `site`, `title` | Written once by `Task::new`. Either owner may read them, and whichever frees the allocation drops the title. |
//! | `context` | Only the `Task`, or the code that it is running. It empties the word before it gives up its share. |
//! | `contents`, as a frame | Only the `Task`, on the thread that polls its tree. It drops the frame in place. |
//! | `contents`, as a value | The `Task` writes it before it publishes `VALUE`, and drops it if it found `DETACHED`. After `VALUE`, only the `Join` reads it. |
//! | `join_state` | Either owner, atomically. The `Task` writes it once, at its end. The `Join` writes it to wait, and to detach. The second to give up its share frees the allocation. |
//! | `joiner` | Either owner, but only on the thread that polls the tree. |
//!
//! A plain store replaces the exchange of `join_state` only where no other thread touches the `Join`
//! before the task has ended.

#![allow(unsafe_code)]

mod allocation;
mod bindings;
mod child_scope;
mod context;
mod current;
mod handoff;
mod heap;
mod job;
mod join;
mod key;
mod lifecycle;
mod on_failure;
mod once;
mod paired;
pub(super) mod routine;
mod stack;
mod thread_job;
mod token;
mod waker;

pub(crate) use self::bindings::Bindings;
pub(crate) use self::child_scope::{AwaitedCall, Handler, Handling, ThinPort};
pub use self::child_scope::{ChildScope, Guarded, WithSource};
pub(in crate::kernel) use self::child_scope::{Open, Opened, SourceDaemon};
pub(crate) use self::context::{bind, bindings, read_bindings, unbind};
pub(in crate::kernel) use self::current::{Current, Lend, Lent};
pub(crate) use self::handoff::Handoff;
pub use self::job::Job;
pub(in crate::kernel) use self::join::{InTree, ProcessJoin};
pub(crate) use self::join::{Join, Joiner};
pub(crate) use self::key::{ProcessKey, ScopeKey};
pub(crate) use self::lifecycle::{ShelvedTask, StoppedTask, Task, TaskEnd};
pub(in crate::kernel) use self::on_failure::OnFailure;
pub(crate) use self::once::{OnceHeader, OnceReader, OnceWriter};
pub(crate) use self::paired::Paired;
pub(in crate::kernel) use self::stack::{as_caller, find_caller};
pub(crate) use self::stack::{is_task_running, running_label};
pub(crate) use self::thread_job::ThreadJob;
pub use self::token::{BorrowGuard, CallSite, Callee, Cx, Keep, any_scope};
pub(crate) use self::waker::{WakeInPlace, with_waker, with_waker_in_place};
