//! `#[routine]`, `#[shajara::main]` and `#[shajara::test]`: parse, validate, generate.
//!
//! A function with a mistake in it is still generated, beside the error, so that its callers stay
//! quiet and an editor can still complete in its body.

mod asynchronous;
mod borrows;
mod boxed;
mod build;
mod contents;
mod error_type;
mod function;
mod handler;
mod options;
mod test;

use proc_macro2::{Ident, Span, TokenStream};
use quote::ToTokens;
use syn::{ReturnType, Signature, Type};

pub use self::asynchronous::finish_async;
use self::contents::Contents;
use self::function::{Function, take_inner_attributes};
use self::options::Options;
use crate::crate_path::Hidden;
use crate::editor::{self, as_written, shown_at};
use crate::lower::instrument;
use crate::lower::signature::{Output, move_parameters};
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
    editor::keeping_brackets(item, |item| expand_item(kind, options, item))
}

fn expand_item(kind: Kind, options: TokenStream, item: TokenStream) -> TokenStream {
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
    let (written, options) = (options.clone(), Options::parse(kind, options, &mut errors));
    let hidden = options
        .krate
        .clone()
        .map_or_else(Hidden::find, Hidden::under);
    if let Some(instrument) = instrument::take(&mut function.attrs) {
        let (root, name) = (hidden.root(Span::call_site()), kind.name());
        return quote::quote!(#instrument #[#root::#name(#written)] #function);
    }

    function.validate(kind, &mut errors);
    let function = match asynchronous::applies_to(&function.sig) {
        true => asynchronous::generate(&hidden, &options, function, &mut errors),
        false => generate(&hidden, kind, &options, function),
    };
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
    let mut output = Output::new(output, sig.ident.span());
    let borrows = output
        .written()
        .is_some_and(|ty| error_type::may_borrow(ty, &sig.generics));
    if options.boxed || options.boxed_local {
        let gives = Vec::from_iter(output.written().into_iter().chain(&options.yields));
        boxed::bound(&mut sig, &gives, options.boxed && body.is_some());
    }
    if kind == Kind::Routine {
        sig.output = return_type(hidden, options, &sig, &output, body.is_some());
    }
    let Some(body) = body else {
        return code!(#(#attrs)* #vis #sig;);
    };
    let body = take_inner_attributes(&body, &mut attrs);
    let mut markers = Vec::new();
    if kind == Kind::Test {
        test::register(&sig, &mut attrs);
        markers = test::take_markers(&mut sig);
    }
    let returns_it = !options.boxed && !options.boxed_local && options.yields.is_none();
    if kind == Kind::Routine && returns_it {
        editor::rustc_only(|| output.erase_macros());
    }
    let warning = handler::warning(hidden, &sig).filter(|_| kind == Kind::Routine && returns_it);
    let (braces, span) = (body.span(), output.span);
    let check = if borrows { "borrowing" } else { "defined" };
    let contents = Contents {
        name: sig.ident.clone(),
        check: Ident::new(check, Span::mixed_site()),
        bindings: move_parameters(&mut sig),
        output,
        yields: options.yields.clone(),
        body,
    };
    let (routine, import) = (contents.under(&attrs, hidden), hidden.import());

    let root = hidden.root(shown_at(span));
    let hidden = hidden.at(span);
    let stmts = match kind {
        Kind::Routine if options.boxed || options.boxed_local => {
            let r#trait = if options.yields.is_some() {
                code!(Flow)
            } else {
                code!(Routine)
            };
            let method = if options.boxed {
                code!(span=> boxed)
            } else {
                code!(span=> boxed_local)
            };
            code!(span=> #root::#r#trait::#method({ #routine }))
        }
        Kind::Routine => routine,
        Kind::Main => {
            sig.output = syn::parse_quote!(-> ::std::process::ExitCode);
            let settings = options.of_main(&hidden);
            code!(span=> #hidden::main(#settings, { #routine }))
        }
        Kind::Test => {
            test::restore_markers(&mut sig, markers);
            test::run(&hidden, options, &sig, &routine, span)
        }
    };
    // With the user's braces the function is theirs, for `dead_code` and its like.
    let block = quote::quote_spanned!(braces=> { #import #warning #stmts });
    code!(#(#attrs)* #vis #sig #block)
}

/// `-> impl Routine<Output = T>`, or what the options make of it. The macro's edition makes an
/// `impl` capture every lifetime.
fn return_type(
    hidden: &Hidden,
    options: &Options,
    sig: &Signature,
    output: &Output,
    has_body: bool,
) -> ReturnType {
    let (span, lifetime) = (output.span, boxed::lifetime());
    let root = hidden.root(shown_at(span));
    let is_flow = options.yields.is_some();
    let gives = match options.yields.as_ref().or(output.written()) {
        Some(ty) if options.boxed || options.boxed_local => {
            boxed::name_elided(sig, ty).into_token_stream()
        }
        Some(ty) => ty.to_token_stream(),
        None => code!(span=> ()),
    };
    let opaque = |bound: TokenStream| {
        let send = Vec::from_iter(options.is_send.then(|| code!(span=> ::core::marker::Send)));
        let ty = code!(span=> impl #bound #(+ #send)*);
        // rustc's notes name these macros, and so say what to write.
        let with_advice = || {
            if !has_body {
                Some(code!(#hidden::for_dyn_write_routine_boxed!(#ty)))
            } else if sig.inputs.iter().any(borrows::is_borrowed) {
                let hidden = hidden.at(span);
                Some(code!(span=> #hidden::borrowing_routine!(#bound #(, #send)*)))
            } else {
                None
            }
        };
        editor::rustc_only(with_advice).flatten().unwrap_or(ty)
    };
    let ty = match (is_flow, options.boxed, options.boxed_local) {
        (false, true, _) => code!(span=> #root::BoxRoutine<#lifetime, #gives>),
        (false, _, true) => code!(span=> #root::LocalBoxRoutine<#lifetime, #gives>),
        (false, ..) => opaque(code!(span=> #root::Routine<Output = #gives>)),
        (true, true, _) => code!(span=> #root::BoxFlow<#lifetime, #gives>),
        (true, _, true) => code!(span=> #root::LocalBoxFlow<#lifetime, #gives>),
        (true, ..) => opaque(code!(span=> #root::Flow<Item = #gives>)),
    };
    ReturnType::Type(
        syn::Token![->](as_written(span)),
        Box::new(Type::Verbatim(ty)),
    )
}

/// Expands the call that [`Contents::under`] left in a function.
pub fn contents(input: TokenStream) -> TokenStream {
    editor::keeping_brackets(input, |input| match syn::parse2::<Contents>(input) {
        Ok(contents) => contents.lower(&Hidden::find()),
        Err(error) => error.into_compile_error(),
    })
}
