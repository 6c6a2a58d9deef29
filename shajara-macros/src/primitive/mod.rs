//! The function-like primitives. Each is a macro of its own, so that it works in the arguments of
//! other macros, and expands to one call into the runtime.
//!
//! Arguments stay arguments of that call. So they are evaluated in the order written, and their
//! temporaries last until the end of the user's statement, as with any function (rule 24).

mod arguments;
pub mod child;
pub mod flow;
mod job;
pub mod process;
pub mod scope;

use proc_macro2::{Ident, Span, TokenStream};
use syn::LitStr;
use syn::parse::{Parse, ParseStream, Parser};

use self::arguments::Arguments;
use crate::crate_path::Hidden;
use crate::editor;
use crate::lower::{borrowed, discard, frame};
use crate::site::{quotation, site};
use crate::tokens::Errors;

/// One use of a primitive.
pub struct Call<'a> {
    hidden: &'a Hidden,
    name: Ident,
    /// The form that works, for errors to show.
    usage: &'a str,
    input: TokenStream,
    /// The arguments that have not been taken yet.
    arguments: Arguments,
    /// Whether the surrounding code discards the primitive's value.
    is_discarded: bool,
    /// Whether it stands at a routine's top level, and may borrow from the routine.
    may_borrow: bool,
    errors: Errors,
}

pub fn expand(
    name: &str,
    usage: &'static str,
    input: TokenStream,
    expand: fn(&mut Call<'_>) -> TokenStream,
) -> TokenStream {
    let (is_discarded, input) = discard::take_mark(input);
    if let Some(input) = borrowed::take_mark(&input) {
        let (hidden, name) = (Hidden::find(), Ident::new(name, Span::call_site()));
        let input = if is_discarded {
            discard::marked(input)
        } else {
            input
        };
        return code!(#hidden::to_borrow_spawn_inside_a_branch!(#name #usage #input));
    }
    editor::keeping_brackets(input, |input| {
        expand_call(name, usage, input, is_discarded, false, expand)
    })
}

/// Expands the `spawn!` or `daemon!` that [`expand`] passed on, after its name and its usage.
pub fn expand_borrowing(input: TokenStream) -> TokenStream {
    let parser = |input: ParseStream<'_>| {
        Ok((
            input.parse::<Ident>()?,
            input.parse::<LitStr>()?,
            input.parse()?,
        ))
    };
    match parser.parse2(input) {
        Ok((name, usage, input)) => {
            let (is_discarded, input) = discard::take_mark(input);
            expand_call(
                &name.to_string(),
                &usage.value(),
                input,
                is_discarded,
                true,
                scope::spawn,
            )
        }
        Err(error) => error.into_compile_error(),
    }
}

fn expand_call(
    name: &str,
    usage: &str,
    input: TokenStream,
    is_discarded: bool,
    may_borrow: bool,
    expand: fn(&mut Call<'_>) -> TokenStream,
) -> TokenStream {
    let input = editor::mend(input, Arguments::parse);
    // Whatever is wrong with the arguments, an editor can still complete in them.
    let unfinished = editor::is_active().then(|| code!({ let _ = (#input); loop {} }));
    let arguments = match (syn::parse2(input.clone()), &unfinished) {
        (Ok(arguments), _) => arguments,
        (Err(_), Some(unfinished)) => return unfinished.clone(),
        (Err(error), None) => {
            let message = format!("{error}: write `{usage}`");
            return syn::Error::new(error.span(), message).into_compile_error();
        }
    };
    let mut call = Call {
        hidden: &Hidden::find(),
        name: Ident::new(name, Span::call_site()),
        usage,
        input,
        arguments,
        is_discarded,
        may_borrow,
        errors: Errors::default(),
    };
    let expansion = expand(&mut call);
    call.reject_the_rest();
    let errors = call.errors;
    if errors.is_empty() {
        expansion
    } else {
        unfinished.unwrap_or_else(|| code!({ #errors }))
    }
}

impl Call<'_> {
    /// The token of the frame that the primitive stands in.
    fn token(&self) -> TokenStream {
        frame::token(self.hidden, &self.name)
    }

    /// A call of the runtime's function that has the primitive's name.
    fn invoke(&self, arguments: &[TokenStream]) -> TokenStream {
        let (hidden, name, token) = (self.hidden, &self.name, self.token());
        code!(#hidden::#name(#token #(, #arguments)*))
    }

    /// The same with no token, for a primitive that never waits and so works in any code.
    fn invoke_anywhere(&self, arguments: &[TokenStream]) -> TokenStream {
        let (hidden, name) = (self.hidden, &self.name);
        code!(#hidden::#name(#(#arguments),*))
    }

    fn site(&self, what: &str) -> TokenStream {
        site(self.hidden, what, Span::call_site())
    }

    /// Awaits `future`, and has snapshots show the primitive as what the process waits for.
    fn wait(&self, future: &TokenStream) -> TokenStream {
        let hidden = self.hidden;
        let site = self.site(&format!(
            "{}!({})",
            self.name,
            quotation(self.input.clone())
        ));
        code!(#hidden::waiting(#site, #future).await)
    }

    /// An `Option<usize>` of `value`.
    fn count(&self, value: Option<TokenStream>) -> TokenStream {
        let hidden = self.hidden;
        value.map_or_else(
            || code!(#hidden::None),
            |value| code!(#hidden::count(#value)),
        )
    }

    /// An `Option` of `value`.
    fn optional(&self, value: Option<TokenStream>) -> TokenStream {
        let hidden = self.hidden;
        value.map_or_else(
            || code!(#hidden::None),
            |value| code!(#hidden::Some(#value)),
        )
    }
}
