//! The skeleton of a frame, and the token through which primitives find it.
//!
//! ```text
//! if false { return never(__ret); }       // fixes the output type, so that `return` coerces
//! return 'frame: {
//!     macro_rules! token { () => {{ if false { break 'frame loop {} } __cx }} }
//!     if false { break 'frame never(__ret); }         // no warning when the body diverges
//!     { body }
//! };
//! ```
//!
//! A label cannot be reached from a nested closure or `async` block. So a primitive compiles only
//! directly in a frame, and the user's code never holds a future that owns a child scope. Borrowing
//! is sound because of that.
//!
//! The code around a frame declares `__cx`, the scope's token, and `__ret`, which names the output.

use proc_macro2::{Ident, Span, TokenStream};
use quote::ToTokens;
use syn::{Lifetime, Stmt};

use super::body::Body;
use crate::crate_path::Hidden;

/// The statements of a frame whose value is that of `stmts`. Errors about the body as a whole are
/// shown at `braces`, and those about its type at `output`.
pub fn statements(
    hidden: &Hidden,
    mut stmts: Vec<Stmt>,
    braces: Span,
    output: Span,
) -> TokenStream {
    Body::of_frame(hidden).lower_block(&mut stmts, true);
    returning(hidden, &code!(braces=> { #(#stmts)* }), output)
}

/// The skeleton around a block that has been lowered already.
pub fn returning(hidden: &Hidden, block: &TokenStream, output: Span) -> TokenStream {
    let (label, token) = (label(), define_token());
    let hidden = hidden.at(output);
    code! {output=>
        if false { return #hidden::never(__ret); }
        return #label: {
            #token
            if false { break #label #hidden::never(__ret); }
            #block
        };
    }
}

/// The names of the label and the token's macro are what rustc shows when it cannot find them.
pub fn label() -> Lifetime {
    Lifetime::new(
        "'primitives_must_stand_directly_in_a_routine",
        Span::mixed_site(),
    )
}

fn token_macro() -> Ident {
    Ident::new("__shajara_primitive_outside_a_routine", Span::mixed_site())
}

/// The token of the nearest frame, as the primitive `name` asks for it.
pub fn token(name: &Ident) -> TokenStream {
    let token = token_macro();
    code!(#token!(#name))
}

pub fn define_token() -> TokenStream {
    let (token, label) = (token_macro(), label());
    // The `break` is checked and then found to be dead, so it adds no path to the frame.
    code! {
        macro_rules! #token {
            ($name:ident) => {{
                #[allow(unreachable_code)]
                if false { break #label (loop {}); }
                __cx
            }};
        }
    }
}

/// Hides the frame's token from nested code, for a better error than an unreachable label.
pub fn fence(hidden: &Hidden) -> Stmt {
    let token = token_macro();
    verbatim(code! {
        macro_rules! #token { ($name:ident) => { #hidden::misplaced!($name nested) }; }
    })
}

/// Any number of statements, which later passes leave alone.
pub fn verbatim(tokens: impl ToTokens) -> Stmt {
    Stmt::Item(syn::Item::Verbatim(tokens.into_token_stream()))
}
