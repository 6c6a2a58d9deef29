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

use proc_macro2::{Ident, Span, TokenStream, TokenTree};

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

/// A reference to the nearest flow's emitter. If there is none, the error is shown at `user`.
pub fn nearest(user: &Ident) -> TokenStream {
    let name = name();
    code!(#name!(#user))
}

/// The first `emit!` in `code` that does not belong to a flow defined there.
pub fn first_use(code: &TokenStream) -> Option<Ident> {
    if mentions(code, &|word| word == "yields") {
        return None;
    }
    let tokens = Vec::from_iter(code.clone());
    (0..tokens.len()).find_map(|index| {
        let TokenTree::Group(group) = &tokens[index] else {
            return None;
        };
        match &tokens[..index] {
            [.., TokenTree::Ident(name), TokenTree::Punct(bang)] if bang.as_char() == '!' => {
                match name.to_string().as_str() {
                    "emit" => Some(name.clone()),
                    "flow" => None,
                    _ => first_use(&group.stream()),
                }
            }
            _ => first_use(&group.stream()),
        }
    })
}
