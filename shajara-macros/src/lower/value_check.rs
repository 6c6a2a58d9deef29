//! Writes the calls by which rustc checks the type of a work's value (rule 27). None is ever run.

use proc_macro2::{Span, TokenStream};

use super::frame::for_types_only;
use crate::crate_path::Hidden;

/// A statement that refuses a routine or a future as the value of the work that `__ret` names.
pub fn runs(hidden: &Hidden, ends: (Span, Span)) -> TokenStream {
    let (first, argument) = (ends.0, underlining(ends));
    code!(first=> #hidden::value(#hidden::Inferred::witness(&__ret)).runs(#argument);)
}

/// Gives `job`, but refuses it if its value may hold an error. The `match` keeps its temporaries.
pub fn discarded(hidden: &Hidden, job: &TokenStream, ends: (Span, Span)) -> TokenStream {
    let (first, argument) = (ends.0, underlining(ends));
    let witness = code!(first=> #hidden::Inferred::witness(&__job));
    let check = code!(first=> #hidden::discarded(&__job, #witness).loses_nothing(#argument););
    let check = for_types_only(hidden, &check);
    code!(match #job { __job => { #check __job } })
}

/// An argument whose errors underline the tokens from `first` to `last`.
fn underlining((first, last): (Span, Span)) -> TokenStream {
    let (borrow, unit) = (code!(first=> &), code!(last=> ()));
    code!(#borrow #unit)
}
