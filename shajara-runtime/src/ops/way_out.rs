//! Notes the line at which a frame, or a `blocking!` closure, is left with an `Err` (rule 43).

use std::cell::Cell;

use crate::base::label::Line;
use crate::kernel::{running, trace};

thread_local! {
    /// The way out that a `blocking!` closure has taken.
    static OF_THREAD: Cell<Option<&'static Line>> = const { Cell::new(None) };
}

/// Notes that the running frame, or a `blocking!` closure, is being left with an `Err` at `line`.
#[cold]
pub fn note_exit(line: &'static Line) {
    if running::is_in_tree() {
        trace::note_exit(line);
    } else {
        OF_THREAD.set(Some(line));
    }
}

/// Takes the way out that this thread, which polls no tree, has last taken.
pub(crate) fn take_exit_of_thread() -> Option<&'static Line> {
    OF_THREAD.take()
}
