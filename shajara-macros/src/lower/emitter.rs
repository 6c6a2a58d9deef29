//! How `emit!` finds its flow.
//!
//! A flow's frame owns an emitter, and defines a macro that names it:
//!
//! ```text
//! let __emitter = &__own;
//! macro_rules! emitter { ($name:ident) => { __emitter } }
//! ```
//!
//! Closure work inside the flow sees that macro, and captures the reference. Work that may be
//! spawned cannot borrow from the frame, so it takes a clone of the emitter and defines its own.

use std::mem;

use proc_macro2::{Delimiter, Ident, Span, TokenStream, TokenTree};

use crate::crate_path::Hidden;
use crate::tokens::mentions;

/// The prelude has a macro of this name too, which gives the error outside a flow.
fn name() -> Ident {
    Ident::new("__shajara_emit_outside_a_flow", Span::mixed_site())
}

/// The statements that give `emitter` to the code that follows them.
pub fn define(emitter: &TokenStream) -> TokenStream {
    let name = name();
    code! {
        let __own = #emitter;
        let __emitter = &__own;
        macro_rules! #name { ($name:ident) => { __emitter }; }
    }
}

/// Hides an outer flow's emitter from a routine's `body`, which could not capture it.
pub fn fence(hidden: &Hidden, body: &TokenStream) -> Option<TokenStream> {
    let name = name();
    first_use(body)?;
    Some(code!(macro_rules! #name { ($name:ident) => { #hidden::misplaced_emit!($name) }; }))
}

/// A reference to the nearest flow's emitter. If there is none, the error is shown at `user`.
pub fn nearest(user: &Ident) -> TokenStream {
    let name = name();
    code!(#name!(#user))
}

/// The first `emit!` in `code` that does not belong to a flow defined there.
pub fn first_use(code: &TokenStream) -> Option<Ident> {
    let tokens = Vec::from_iter(code.clone());
    // Set from the attribute of a function that makes a flow until that function's body.
    let mut in_flow_signature = false;
    (0..tokens.len()).find_map(|index| {
        let TokenTree::Group(group) = &tokens[index] else {
            return None;
        };
        let macro_name = match &tokens[..index] {
            [.., TokenTree::Punct(hash)] if hash.as_char() == '#' => {
                in_flow_signature |= mentions(group, &|word| word == "yields");
                return None;
            }
            [.., TokenTree::Ident(name), TokenTree::Punct(bang)] if bang.as_char() == '!' => {
                Some(name)
            }
            _ => None,
        };
        if group.delimiter() == Delimiter::Brace && mem::take(&mut in_flow_signature) {
            return None;
        }
        match macro_name {
            Some(name) if name == "emit" => Some(name.clone()),
            Some(name) if name == "flow" => None,
            _ => first_use(&group.stream()),
        }
    })
}
