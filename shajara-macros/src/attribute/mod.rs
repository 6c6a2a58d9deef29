//! `#[routine]`, `#[shajara::main]` and `#[shajara::test]`: parse, validate, generate.
//!
//! A function with a mistake in it is still generated, beside the error, so that its callers stay
//! quiet and an editor can still complete in its body.

mod error_type;
mod function;
mod options;

use proc_macro2::{Ident, Span, TokenStream};
use syn::ReturnType;
use syn::ext::IdentExt;

use self::function::{Body, Function};
use self::options::Options;
use crate::crate_path::Hidden;
use crate::lower::frame::{Frame, as_argument, for_types_only};
use crate::lower::signature::{Output, move_parameters};
use crate::lower::{instrument, work};
use crate::site::site;
use crate::tokens::Errors;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Routine,
    Main,
    Test,
}

impl Kind {
    fn name(self) -> Ident {
        let name = match self {
            Self::Routine => "routine",
            Self::Main => "main",
            Self::Test => "test",
        };
        Ident::new(name, Span::call_site())
    }

    /// The attribute as users write it.
    fn attribute(self) -> &'static str {
        match self {
            Self::Routine => "#[routine]",
            Self::Main => "#[shajara::main]",
            Self::Test => "#[shajara::test]",
        }
    }
}

pub fn expand(kind: Kind, options: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let mut function = match syn::parse2::<Function>(item.clone()) {
        Ok(function) => function,
        Err(error) => {
            let message = format!(
                "`{}` goes on a function: put it before a `fn`",
                kind.attribute()
            );
            errors.add(syn::Error::new(error.span(), message));
            return code!(#errors #item);
        }
    };
    let hidden = Hidden::find();
    if let Some(instrument) = instrument::take(&mut function.attrs) {
        let (root, name) = (hidden.root(Span::call_site()), kind.name());
        return quote::quote!(#instrument #[#root::#name(#options)] #function);
    }
    let options = Options::parse(kind, options, &mut errors);
    function.validate(kind, &mut errors);
    let function = generate(&hidden, kind, &options, function);
    code!(#errors #function)
}

fn generate(hidden: &Hidden, kind: Kind, options: &Options, function: Function) -> TokenStream {
    let Function {
        mut attrs,
        vis,
        mut sig,
        body,
    } = function;
    let output = std::mem::replace(&mut sig.output, ReturnType::Default);
    let output = Output::new(output, sig.ident.span());
    if kind == Kind::Routine {
        sig.output = output.of_routine(hidden, options.is_send);
    }
    let Some(body) = body else {
        return code!(#(#attrs)* #vis #sig;);
    };
    let body = Body::parse(&body, &mut attrs);
    let braces = body.braces;
    let name = sig.ident.unraw().to_string();
    let bindings = move_parameters(&mut sig);
    let site = site(hidden, &name, sig.ident.span());
    let borrows = output
        .written()
        .is_some_and(|ty| error_type::may_borrow(ty, &sig.generics));
    let check = if borrows { "borrowing" } else { "defined" };
    let routine = routine(hidden, &site, &bindings, &output, check, body);

    let span = output.span;
    let hidden = hidden.at(span);
    let (test, stmts) = match kind {
        Kind::Routine => (None, routine),
        Kind::Main => {
            sig.output = syn::parse_quote!(-> ::std::process::ExitCode);
            (None, code!(span=> #hidden::main({ #routine })))
        }
        Kind::Test => {
            let options = options.of_test(&hidden, &sig.ident);
            let run = code!(span=> #hidden::test(#options, || { #routine }););
            (Some(code!(#[::core::prelude::v1::test])), run)
        }
    };
    // With the user's braces the function is theirs, for `dead_code` and its like.
    let block = quote::quote_spanned!(braces=> { #stmts });
    code!(#test #(#attrs)* #vis #sig #block)
}

/// The statements that make the routine's value. `check` names the method that picks its kind.
fn routine(
    hidden: &Hidden,
    site: &TokenStream,
    bindings: &TokenStream,
    output: &Output,
    check: &str,
    body: Body,
) -> TokenStream {
    let (span, braces) = (output.span, body.braces);
    let frame = Frame::in_any_scope(hidden).statements(body.stmts, braces, span);
    let frame = as_argument(&code!(braces=> async move { #bindings #frame }));
    let at_output = hidden.at(span);
    match output.nameable() {
        None => code! {span=>
            let __ret = #hidden::Ret::<(), #hidden::Plain>::NEW;
            #at_output::routine(__ret, #site, #frame)
        },
        Some((ty, false)) => {
            let check = Ident::new(check, Span::mixed_site());
            let check = for_types_only(&code!(span=> __ret.#check(&__ret);));
            code! {span=>
                let __ret = #hidden::Ret::<#ty, _>::NEW;
                #check
                #at_output::routine(__ret, #site, #frame)
            }
        }
        // The kind of an `impl Trait` is known only once the body has been checked.
        Some((ty, true)) => {
            let check = work::kind_check(hidden, check, (span, span), false);
            code! {span=>
                let __ret = #hidden::Ret::<#ty, _>::NEW;
                #at_output::work(__ret, #site, #frame, #check)
            }
        }
    }
}
