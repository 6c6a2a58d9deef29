//! Follows an `Err` or a panic out of the routines of a process, so that its report says where it
//! happened (rule 43). Only a failure runs any of this.
//!
//! The macros tell of each way out of a frame. From there until a caller or the process takes it, the
//! failure's trail is *pending* in the tree. A `call!` puts the trail away under its own key, and the trail
//! goes on only if a way out names that key. So an error that is handled leaves nothing in a later report.

use std::cell::Cell;

use super::raw::with_tree;
use super::tree::{current, with_running};
use crate::base::label::{Line, Site};
use crate::error::Trail;

/// The key of a way out that only passes on what is pending, as `#[instrument]`'s do.
const PENDING: u32 = u32::MAX;

thread_local! {
    /// The way out that a `blocking!` closure has taken.
    static OF_THREAD: Cell<Option<&'static Line>> = const { Cell::new(None) };
}

/// Notes that the running frame, or a `blocking!` closure, is being left with an `Err` at `line`.
#[cold]
pub fn note_exit(line: &'static Line) {
    with_tree(|tree| {
        let Some(tree) = tree else {
            return OF_THREAD.set(Some(line));
        };
        if line.2 == PENDING {
            return;
        }
        let of_call = tree
            .state
            .borrow_mut()
            .take_trail(tree.running.get(), line.2);
        tree.trail.set(of_call.or_else(|| Some(Trail::at(line))));
    });
}

/// Takes the way out that this thread, which polls no tree, has last taken.
pub(crate) fn take_exit_of_thread() -> Option<&'static Line> {
    OF_THREAD.take()
}

/// Notes that the frame defined at `site` has given an `Err`.
#[cold]
pub(crate) fn leave_frame(site: &'static Site) {
    let trail = take().unwrap_or_default();
    trail.leave(site, false);
    restore(Some(trail));
}

/// Notes that the `call!` at `line` has given an `Err`.
#[cold]
pub(super) fn return_to(line: &'static Line) {
    let trail = take().unwrap_or_default();
    trail.push(line);
    with_running(|state, key| state.put_trail(key, line.2, trail));
}

/// Notes that a panic is unwinding through the `call!` at `line`, whose callee is defined at `site`.
#[cold]
pub(super) fn unwind_to(site: &'static Site, line: &'static Line) {
    let trail = take().unwrap_or_default();
    trail.leave(site, true);
    trail.push(line);
    restore(Some(trail));
}

/// Takes the pending trail.
pub(crate) fn take() -> Option<Trail> {
    current(|tree| tree.trail.take())
}

/// Makes `trail` the pending one.
pub(crate) fn restore(trail: Option<Trail>) {
    current(|tree| tree.trail.set(trail));
}
