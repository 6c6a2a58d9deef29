//! What the ways out of a frame pass through, so that a report can say which one an `Err` took.

use std::ops::ControlFlow;
use std::task::Poll;

use shajara_runtime::hidden::{Kind, Line, note_exit};

use super::Ret;

/// Stands round the operand of `?`, and round a `Result` that is returned.
#[inline(always)]
pub fn tried<T: Tried>(value: T, line: &'static Line) -> T {
    if value.is_err() {
        note_exit(line);
    }
    value
}

/// Stands round an output that may be of any type.
#[inline(always)]
pub fn given<O, K: Kind<O>>(_: Ret<O, K>, output: O, line: &'static Line) -> O {
    if K::is_err(&output) {
        note_exit(line);
    }
    output
}

/// Stands round the condition of an `ensure!`.
#[inline(always)]
pub fn ensured(condition: bool, line: &'static Line) -> bool {
    if !condition {
        note_exit(line);
    }
    condition
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is neither a `Result` nor an `Option`",
    note = "if it is a routine, run it first, as in `call!(load(id))?`",
    note = "if it is a future, await it first"
)]
pub trait Tried {
    fn is_err(&self) -> bool {
        false
    }
}

#[diagnostic::do_not_recommend]
impl<T, E> Tried for Result<T, E> {
    #[inline(always)]
    fn is_err(&self) -> bool {
        Result::is_err(self)
    }
}

#[diagnostic::do_not_recommend]
impl<T> Tried for Option<T> {}

#[diagnostic::do_not_recommend]
impl<B, C> Tried for ControlFlow<B, C> {}

#[diagnostic::do_not_recommend]
impl<T> Tried for Poll<T> {}
