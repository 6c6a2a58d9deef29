//! The errors for primitives that stand where no frame can take them.

use proc_macro2::{Span, TokenStream};

use crate::tokens::take_mark;

/// What is left of a `defer!` that its frame has lowered. It keeps the user's import in use.
pub const LOWERED: &str = "__shajara_lowered";

/// `defer!` is lowered by the frame around it, so one that is expanded had no frame to see it.
pub fn defer(mut input: TokenStream) -> TokenStream {
    if take_mark(&mut input, LOWERED) {
        return TokenStream::new();
    }
    let message = "`defer!` must be a statement in a block of a `#[routine]` function or of \
        closure work: write `defer!(cleanup);` on a line of its own, and not in a plain closure, \
        an `async` block or another macro";
    syn::Error::new(Span::call_site(), message).into_compile_error()
}

/// Stands in for a frame's token. The input is the primitive's name, and then `nested` if it stands
/// somewhere inside a frame.
pub fn primitive(input: TokenStream) -> TokenStream {
    let mut words = input.into_iter();
    // The primitive that asks for the frame's output asks for its token too, and gives the error there.
    let Some(name) = words.next().filter(|word| word.to_string() != "output") else {
        return code!(loop {});
    };
    let is_nested = words
        .next()
        .is_some_and(|word| word.to_string() == "nested");
    let message = if is_nested && name.to_string() == "emit" {
        "`emit!` cannot be used in a plain closure, `async` block or function: move it out into \
         the flow, as with a `for` loop in place of `for_each`"
            .to_owned()
    } else if is_nested {
        format!(
            "`{name}!` cannot be used in a plain closure, `async` block or function: move it out \
             into the routine, or make this code a routine with `work!(|| ..)` or `#[routine]`"
        )
    } else {
        format!("`{name}!` works only in a routine: put `#[routine]` on the enclosing function")
    };
    syn::Error::new(name.span(), message).into_compile_error()
}

/// Stands in for a flow's emitter. The input is the word `emit`.
pub fn emit(input: TokenStream) -> TokenStream {
    let message = "`emit!` works only in a flow: put `#[routine(yields = Item)]` on the enclosing \
        function, or write this code in `flow!(|| ..)`";
    syn::Error::new_spanned(input, message).into_compile_error()
}
