//! What a task tells whoever runs it, which is the only way from this folder up to the tree.

use crate::base::label::Site;
use crate::error::{Panic, RawFailure};

/// Hears of the failures of the running task.
pub(in crate::kernel) trait OnFailure {
    /// Is called before each poll of a frame whose `Err` would be the task's value.
    fn may_keep_err(&self);

    /// The frame that is defined at `site` has returned an `Err`.
    fn returned_err(&self, site: &'static Site);

    /// That `Err` has become the task's value.
    fn kept_err(&self);

    /// The frame's output is a failure. The frame has not been dropped yet.
    fn failed(&self, failure: RawFailure);

    /// A poll or a destructor has panicked.
    fn panicked(&self, panic: Panic);
}
