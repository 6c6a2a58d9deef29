//! All the `unsafe` code of shajara, and why it is sound.
//!
//! A tree holds frames of many types and lifetimes behind one pointer type, [`Task`]. That erases
//! two facts which the compiler would otherwise check: what a frame borrows, and whether it is
//! `Send`. The invariants below put them back. `docs/soundness.md` gives the argument at length.
//!
//! 1. **Only the runtime drives a routine.** Resuming one takes a [`Cx`], which only an expansion
//!    can make, and a primitive's future is awaited where it is made, directly in a frame. So user
//!    code never holds a future that owns a live child scope, and cannot forget one.
//! 2. **A caller outlives its child scope.** The tree neither resumes nor drops a process while its
//!    child scope is alive, nor drops one that a thread is working for. A tree that is dropped
//!    early leaks its frames, and `run`, whose frames may borrow from its caller, aborts instead.
//! 3. **Work outlives its scope.** A primitive's future holds a [`Witness`] of the work that it
//!    starts, so all that the work borrows stays borrowed until the scope has converged. Spawned
//!    work outlives the `'env` of its token, which the entry's type captures, and that is `'static`
//!    where the scope is unknown.
//! 4. **A tree is `Send` only if all its frames are.** The same witnesses make a frame `Send` only
//!    if all that it can start is. Only trees whose entry is `Send` leave their thread.
//!
//! The rest of the crate is safe code, but it is what keeps the second invariant.

#![allow(unsafe_code)]

mod current;
mod erase;
mod heap;
mod join;
mod key;
pub(crate) mod os;
mod paired;
mod task;
mod token;
mod waker;

pub(crate) use current::{enter, running_label, with_tree};
pub(crate) use erase::{Handler, Loan, erase_handler, erase_job};
pub(crate) use heap::Spares;
pub(crate) use join::{Join, Joiner};
pub(crate) use key::{ProcessKey, ScopeKey};
pub(crate) use paired::Paired;
pub(crate) use task::{Ended, Ending, Task};
pub(crate) use token::Witness;
pub use token::{Call, Cx};
pub(crate) use waker::with_waker;
