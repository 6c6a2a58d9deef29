//! How an output divides into a value and a failure.
//!
//! The macros pick a kind twice: where a routine is defined, and where work is started. Generic
//! code may hide the `Result` from either place, so a process asks both (rule 27).
//!
//! The kinds of a `Result` are in `ops/result_kinds.rs`.

use std::any::type_name;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::mem::discriminant;

use crate::base::label::{Label, Site};
use crate::error::RawFailure;

/// A way to read an output of type `O`.
pub trait Kind<O>: Copy + Default + Send + Sync + 'static {
    /// What work of this kind gives.
    type Value;

    /// Whether it knows the output to be a `Result`, so that an `Err` fails the process.
    const IS_RESULT: bool;

    /// Whether `check` keeps the type of an error. A kind that loses it is only the last resort.
    const KEEPS_TYPE: bool;

    /// Whether the output is an `Err`.
    fn is_err(output: &O) -> bool;

    /// Turns an `Err` into a raw failure.
    fn check(output: O) -> Result<O, RawFailure>;

    /// Returns the message of an `Err`, and those of its sources, as far as the kind can read them.
    fn messages(_: &O) -> Vec<String> {
        Vec::new()
    }

    /// Divides the output of a routine.
    fn split(output: O, routine: &Definition<O>) -> Result<Self::Value, RawFailure>;
}

/// What is known of a routine where it is defined: its site, and the kind of its output.
///
/// It does not name the routine's type, so code that takes one is shared by all routines that give an `O`.
pub struct Definition<O> {
    pub(crate) site: &'static Site,
    is_err: fn(&O) -> bool,
    check: fn(O) -> Result<O, RawFailure>,
    is_result: bool,
    keeps_type: bool,
}

impl<O> Definition<O> {
    #[inline]
    pub(super) fn new<K: Kind<O>>(site: &'static Site) -> Self {
        Self {
            site,
            is_err: K::is_err,
            check: K::check,
            is_result: K::IS_RESULT,
            keeps_type: K::KEEPS_TYPE,
        }
    }

    /// The definition of a plain future, which has no lines to add to a trace.
    #[inline]
    pub(in crate::kernel) fn of_future() -> Self {
        Self {
            is_err: |_| false,
            ..Self::new::<Plain>(Label::OUTSIDE.site)
        }
    }

    /// Whether work of kind `K` would give this routine's `Err` as its value, since generic code
    /// hides the `Result` from both.
    #[inline]
    pub(in crate::kernel) fn gives_err_as_value<K: Kind<O>>(&self) -> bool {
        !K::IS_RESULT && !self.is_result && is_result::<O>()
    }

    #[inline]
    pub(in crate::kernel) fn is_err(&self, output: &O) -> bool {
        (self.is_err)(output)
    }

    /// Turns an `Err` into a raw failure, unless that would lose the error's type.
    #[inline]
    pub(crate) fn check_keeping_type(&self, output: O) -> Result<O, RawFailure> {
        if self.keeps_type {
            (self.check)(output)
        } else {
            Ok(output)
        }
    }
}

/// Any output that is not known to be a `Result`.
#[derive(Clone, Copy, Default)]
pub struct Plain;

impl<O> Kind<O> for Plain {
    type Value = O;

    const IS_RESULT: bool = false;
    const KEEPS_TYPE: bool = true;

    /// Recognises an `Err` of any type, for generic code, which cannot tell by a bound.
    ///
    /// std promises neither the text of `type_name` nor how a `Discriminant` hashes. So both are compared
    /// with those of a known `Result`, and tests pin the answers.
    #[inline]
    fn is_err(output: &O) -> bool {
        is_result::<O>() && variant(output) == variant(&Err::<(), ()>(()))
    }

    #[inline]
    fn check(output: O) -> Result<O, RawFailure> {
        Ok(output)
    }

    #[inline]
    fn split(output: O, routine: &Definition<O>) -> Result<O, RawFailure> {
        (routine.check)(output)
    }
}

#[inline]
fn is_result<O>() -> bool {
    let known = type_name::<Result<(), ()>>().as_bytes();
    let path = &known[..known.len() - "(), ()>".len()];
    type_name::<O>().as_bytes().starts_with(path)
}

fn variant<O>(value: &O) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(discriminant(value))
}
