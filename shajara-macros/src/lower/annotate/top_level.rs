//! Marks each `spawn!` and `daemon!` at a routine's top level, where it may borrow nothing (rule 24).
//!
//! rustc refuses such a borrow, but knows nothing of `branch!`. A marked primitive puts that advice in
//! rustc's notes, as the name of a macro and as a comment on a bound:
//!
//! ```text
//! spawn!(work)    =>  spawn!(__shajara_top_level work)
//!                 =>  spawn(token, to_borrow_spawn_inside_a_branch!(owned(job)))
//! ```
//!
//! Soundness does not depend on the mark.

use proc_macro2::{Ident, TokenStream};
use syn::Macro;

use crate::crate_path::Hidden;
use crate::lower::frame::Frame;
use crate::lower::known::is_spawner_call;

pub const MARK: &str = "__shajara_top_level";

/// Marks `mac`, which stands directly in `frame`, if it spawns and the frame is a function's.
pub fn mark(frame: &Frame<'_>, mac: &mut Macro) {
    if frame.scope.is_none() && is_spawner_call(frame.hidden, mac) {
        let (mark, arguments) = (Ident::new(MARK, mac.bang_token.span), &mac.tokens);
        mac.tokens = code!(#mark #arguments);
    }
}

/// Gives `job`, and refuses it if it borrows.
pub fn owned(hidden: &Hidden, job: &TokenStream) -> TokenStream {
    // The parentheses keep the path's own spans, which it is resolved by.
    with_advice(hidden, &code!((#hidden::owned)(#job)))
}

/// Gives `expr`. An error about it as a whole has the advice in a note, and one inside its brackets does not.
pub fn with_advice(hidden: &Hidden, expr: &TokenStream) -> TokenStream {
    code!(#hidden::to_borrow_spawn_inside_a_branch!(#expr))
}
