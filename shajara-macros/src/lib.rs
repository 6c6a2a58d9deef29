//! The macros of [shajara](https://docs.rs/shajara), which re-exports them.
//!
//! This file and `entry` hold the entry points and their docs, which an editor finds only here. Their
//! links are relative to shajara's pages. `attribute` and `primitive` parse and check what the user
//! wrote, and `lower` turns bodies into frames.

use proc_macro::TokenStream;

/// Like `quote!`, but the locals and labels that it writes are invisible to the user's code.
/// After `span=>`, errors in the tokens are shown at `span`.
macro_rules! code {
    ($span:ident=> $($tokens:tt)*) => {
        quote::quote_spanned!(crate::editor::shown_at($span)=> $($tokens)*)
    };
    ($($tokens:tt)*) => {
        quote::quote_spanned!(proc_macro2::Span::mixed_site()=> $($tokens)*)
    };
}

mod attribute;
mod crate_path;
mod duration;
mod editor;
mod lower;
#[cfg(feature = "guide")]
mod manual;
mod misplaced;
mod primitive;
mod site;
mod tokens;

#[doc(hidden)]
#[proc_macro]
pub fn contents(input: TokenStream) -> TokenStream {
    attribute::contents(input.into()).into()
}

#[doc(hidden)]
#[proc_macro]
pub fn awaited(input: TokenStream) -> TokenStream {
    primitive::process::awaited(input.into()).into()
}

#[doc(hidden)]
#[proc_macro_attribute]
pub fn finish_async(_: TokenStream, item: TokenStream) -> TokenStream {
    attribute::finish_async(item.into()).into()
}

#[doc(hidden)]
#[proc_macro]
pub fn reach(input: TokenStream) -> TokenStream {
    lower::frame::reach(input.into()).into()
}

/// Gives its input, which is an expression that must not borrow. rustc's note names this macro.
#[doc(hidden)]
#[proc_macro]
pub fn to_borrow_spawn_inside_a_branch(input: TokenStream) -> TokenStream {
    let mut tokens = Vec::from_iter(input);
    tokens.iter_mut().for_each(claim);
    tokens.into_iter().collect()
}

/// Gives its input, which is the return type of a trait's method. rustc's note names this macro.
#[doc(hidden)]
#[proc_macro]
pub fn for_dyn_write_routine_boxed(input: TokenStream) -> TokenStream {
    let mut tokens = Vec::from_iter(input);
    // The type's span is made of those of its two ends.
    if let [first, .., last] = &mut tokens[..] {
        claim(first);
        claim(last);
    }
    tokens.into_iter().collect()
}

/// Makes `token` the running macro's own, so that rustc names that macro in an error there.
fn claim(token: &mut proc_macro::TokenTree) {
    token.set_span(proc_macro::Span::mixed_site().located_at(token.span()));
}

#[doc(hidden)]
#[proc_macro]
pub fn misplaced(input: TokenStream) -> TokenStream {
    misplaced::primitive(input.into()).into()
}

#[cfg(feature = "guide")]
#[doc(hidden)]
#[proc_macro]
pub fn manual_page(input: TokenStream) -> TokenStream {
    manual::page(input.into()).into()
}

#[doc(hidden)]
#[proc_macro]
pub fn misplaced_emit(input: TokenStream) -> TokenStream {
    misplaced::emit(input.into()).into()
}

/// Declares a primitive: its docs, its name, the function that expands it, and the form that errors show.
/// The name also goes in the list in `lower::known`.
macro_rules! primitive {
    ($(#[$doc:meta])* $name:ident: $module:ident::$expand:ident, $usage:literal;) => {
        $(#[$doc])*
        #[proc_macro]
        pub fn $name(input: TokenStream) -> TokenStream {
            let expand = primitive::$module::$expand;
            primitive::expand(stringify!($name), $usage, input.into(), expand).into()
        }
    };
}

// A macro must be defined at the crate's root, so these cannot be modules.
include!("entry/attributes.rs");
include!("entry/child_scope.rs");
include!("entry/context.rs");
include!("entry/current_scope.rs");
include!("entry/flows.rs");
include!("entry/process.rs");
include!("entry/threads.rs");
include!("entry/time.rs");
include!("entry/together.rs");
