//! The contents of a routine's function: the statements that make its frame and give the routine.
//!
//! An attribute macro that expands after `#[routine]` is handed the function. It must not find a
//! frame there, which it could return as a plain future. So where one may follow, the contents stay
//! one macro call, which rustc expands after every attribute:
//!
//! ```text
//! fn f(a: A) -> impl Routine<Output = T> { contents! { f defined { let a = a; } (-> T) [] { body } } }
//! ```
//!
//! The attribute may rewrite that input. Whatever it writes, the call gives a routine or an error.

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream, Parser};
use syn::{Attribute, Block, Stmt, Type};

use crate::crate_path::Hidden;
use crate::editor;
use crate::lower::frame::{Frame, as_argument, for_types_only, verbatim};
use crate::lower::signature::{Output, nameable};
use crate::lower::{emitter, work};
use crate::site::frame_site;

/// Attributes that rustc handles itself, and that no import can turn into a macro.
const BUILT_IN: &[&str] = &[
    "allow",
    "cold",
    "deny",
    "deprecated",
    "doc",
    "expect",
    "forbid",
    "inline",
    "must_use",
    "warn",
];

pub fn is_built_in(attr: &Attribute) -> bool {
    BUILT_IN.iter().any(|name| attr.path().is_ident(name))
}

pub struct Contents {
    /// The function's name.
    pub name: Ident,
    /// The method that picks the routine's kind.
    pub check: Ident,
    /// The `let` statements that move the arguments into the frame.
    pub bindings: TokenStream,
    pub output: Output,
    /// The type of the items, if the function makes a flow.
    pub yields: Option<Type>,
    pub body: Group,
}

impl Contents {
    /// The statements of a function that has the attributes `attrs`.
    pub fn under(self, attrs: &[Attribute], hidden: &Hidden) -> TokenStream {
        if attrs.iter().all(is_built_in) {
            return self.lower(hidden);
        }
        let Self {
            name,
            check,
            bindings,
            output,
            yields,
            body,
        } = self;
        let output = output.written().map(|ty| code!(-> #ty));
        code!(#hidden::contents! { #name #check { #bindings } (#output) [#yields] #body })
    }

    pub fn lower(self, hidden: &Hidden) -> TokenStream {
        let Self {
            name,
            check,
            bindings,
            output,
            yields,
            body,
        } = self;
        // What does not parse is passed on as it is: rustc has the better message.
        let stmts = Block::parse_within
            .parse2(editor::mend(body.stream(), Block::parse_within))
            .unwrap_or_else(|_| vec![verbatim(body.stream())]);
        let (span, braces) = (output.span, body.span());
        let (frame, summary) = Frame::of_function(hidden, &output).lower(stmts, braces, span);
        let site = frame_site(hidden, &name.unraw().to_string(), name.span(), summary);
        let emitter = match yields {
            Some(_) => Some(emitter::define(&code!(the_flow))),
            None => emitter::fence(hidden, &body.stream()),
        };
        let frame = as_argument(&code!(braces=> async move { #bindings #emitter #frame }));
        let (at_output, check) = (hidden.at(span), check.to_string());
        let routine = match output.nameable() {
            None => code! {span=>
                let __ret = #hidden::Ret::<(), #hidden::Plain>::NEW;
                #at_output::routine(__ret, #site, #frame)
            },
            Some((ty, false)) if !output.is_erased() => {
                let check = Ident::new(&check, Span::mixed_site());
                let check = for_types_only(hidden, &code!(span=> __ret.#check(&__ret);));
                code! {span=>
                    let __ret = #hidden::Ret::<#ty, _>::NEW;
                    #check
                    #at_output::routine(__ret, #site, #frame)
                }
            }
            // The kind of an `impl Trait` is known only once the body has been checked.
            Some((ty, _)) => {
                // This tells the body its output, from the function's own return type.
                let any = code!(#hidden::any_value());
                let infer = code!(return #hidden::work(__ret, #any, #any, #any););
                let infer = output.is_erased().then(|| for_types_only(hidden, &infer));
                let check =
                    work::kind_check(hidden, &check, (span, span), work::ValueType::Declared);
                code! {span=>
                    let __ret = #hidden::Ret::<#ty, _>::NEW;
                    #infer
                    #at_output::work(__ret, #site, #frame, #check)
                }
            }
        };
        let Some((item, _)) = yields.map(nameable) else {
            return routine;
        };
        code! {span=>
            let (__port, the_flow) = #hidden::emitters::<#item>();
            #at_output::flow(__port, { #routine })
        }
    }
}

impl Parse for Contents {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let (name, check): (Ident, Ident) = (input.parse()?, input.parse()?);
        let (bindings, output, yields);
        syn::braced!(bindings in input);
        syn::parenthesized!(output in input);
        syn::bracketed!(yields in input);
        let (bindings, body): (_, Group) = (bindings.call(Block::parse_within)?, input.parse()?);
        // A `let` ends in its semicolon, so it cannot take in the frame that follows it.
        let are_lets = bindings.iter().all(|stmt| matches!(stmt, Stmt::Local(_)));
        if !are_lets || body.delimiter() != Delimiter::Brace {
            let message = "another attribute has changed this routine: put it above `#[routine]`";
            return Err(syn::Error::new(name.span(), message));
        }
        Ok(Self {
            output: Output::new(output.parse()?, name.span()),
            yields: (!yields.is_empty()).then(|| yields.parse()).transpose()?,
            bindings: code!(#(#bindings)*),
            name,
            check,
            body,
        })
    }
}
