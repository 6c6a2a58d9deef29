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
use syn::parse::Parse;

use self::arguments::Arguments;
use crate::crate_path::Hidden;
use crate::editor;
use crate::lower::annotate::{discard, top_level};
use crate::lower::{frame, known};
use crate::site::{quotation, site};
use crate::tokens::{Errors, take_mark};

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
    /// Whether it spawns at a routine's top level, and so may borrow nothing.
    is_top_level: bool,
    errors: Errors,
}

pub fn expand(
    name: &str,
    usage: &'static str,
    input: TokenStream,
    expand: fn(&mut Call<'_>) -> TokenStream,
) -> TokenStream {
    editor::keeping_brackets(input, |input| expand_call(name, usage, input, expand))
}

fn expand_call(
    name: &str,
    usage: &str,
    mut input: TokenStream,
    expand: fn(&mut Call<'_>) -> TokenStream,
) -> TokenStream {
    let name = Ident::new(name, Span::call_site());
    debug_assert!(
        known::primitive(&name).is_some(),
        "list `{name}` in `lower::known`"
    );
    let is_top_level = take_mark(&mut input, top_level::MARK);
    let is_discarded = take_mark(&mut input, discard::MARK);
    let input = editor::mend(input, Arguments::parse);
    let arguments = match syn::parse2(input.clone()) {
        Ok(arguments) => arguments,
        Err(error) => {
            let error = syn::Error::new(error.span(), format!("{error}: write `{usage}`"));
            return editor::errors_or_stub(error.into_compile_error(), &input);
        }
    };
    let mut call = Call {
        hidden: &Hidden::find(),
        name,
        usage,
        input,
        arguments,
        is_discarded,
        is_top_level,
        errors: Errors::default(),
    };
    let expansion = expand(&mut call);
    call.reject_the_rest();
    let errors = call.errors;
    if errors.is_empty() {
        expansion
    } else {
        editor::errors_or_stub(code!({ #errors }), &call.input)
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
        let (hidden, site) = (self.hidden, self.site_of_wait());
        code!(#hidden::waiting(#site, #future).await)
    }

    /// The site that shows the primitive with its arguments.
    fn site_of_wait(&self) -> TokenStream {
        let arguments = quotation(self.input.clone());
        self.site(&format!("{}!({arguments})", self.name))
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
