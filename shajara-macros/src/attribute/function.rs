//! The function under an attribute: parsed leniently, then checked.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::{Parse, ParseStream, Parser};
use syn::{AttrStyle, Attribute, ReturnType, Signature, Token, Type, Visibility};

use super::Kind;
use super::contents::is_built_in;
use crate::tokens::Errors;

/// A free function, a method, or a trait's method with or without a body.
pub struct Function {
    pub attrs: Vec<Attribute>,
    pub vis: Visibility,
    pub sig: Signature,
    /// Not parsed yet, so that a half-typed body does not take the signature with it.
    pub body: Option<Group>,
}

impl Parse for Function {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let attrs = input.call(Attribute::parse_outer)?;
        let (vis, sig) = (input.parse()?, input.parse()?);
        let body = match input.parse::<Option<Token![;]>>()? {
            Some(_) => None,
            None => Some(braces(input.parse()?)?),
        };
        Ok(Self {
            attrs,
            vis,
            sig,
            body,
        })
    }
}

/// Looks through the invisible group around a `$body:block`.
fn braces(token: TokenTree) -> syn::Result<Group> {
    match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => Ok(group),
        TokenTree::Group(group) if group.delimiter() == Delimiter::None => {
            braces(syn::parse2(group.stream())?)
        }
        other => Err(syn::Error::new(other.span(), "expected a body")),
    }
}

impl ToTokens for Function {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self {
            attrs,
            vis,
            sig,
            body,
        } = self;
        let body = body
            .as_ref()
            .map_or_else(|| code!(;), Group::to_token_stream);
        tokens.extend(code!(#(#attrs)* #vis #sig #body));
    }
}

impl Function {
    /// Reports each mistake in the signature, and mends it.
    pub fn validate(&mut self, kind: Kind, errors: &mut Errors) {
        let attribute = kind.attribute();
        let sig = &mut self.sig;
        if kind != Kind::Routine {
            // Other attributes may need the word, and it changes nothing here.
            sig.asyncness = None;
        }
        if let Some(word) = sig.constness.take() {
            errors.at(word, "remove `const`: a routine cannot run at compile time");
        }
        if let ReturnType::Type(_, output) = &mut sig.output
            && matches!(**output, Type::Never(_))
        {
            errors.at(
                &output,
                "a routine cannot return `!`: write `std::convert::Infallible`",
            );
            **output = Type::Verbatim(code!(::core::convert::Infallible));
        }
        if kind == Kind::Routine {
            return;
        }
        // An attribute below, such as rstest's, may make the tests that pass a test its arguments.
        let is_called = kind == Kind::Test && !self.attrs.iter().all(is_built_in);
        if !sig.inputs.is_empty() && !is_called {
            let message = format!(
                "nothing can pass arguments to a `{attribute}` function: make these values in its body"
            );
            errors.at(&sig.inputs, message);
        }
        if !sig.generics.params.is_empty() {
            let message = format!(
                "a `{attribute}` function cannot be generic: await a generic routine in it"
            );
            errors.at(&sig.generics, message);
        }
        if self.body.is_none() {
            errors.at(&sig.ident, format!("a `{attribute}` function needs a body"));
        }
    }
}

/// Moves the body's inner attributes to `attrs`, where they mean the same, and gives the rest.
pub fn take_inner_attributes(body: &Group, attrs: &mut Vec<Attribute>) -> Group {
    let parser = |input: ParseStream<'_>| Ok((input.call(Attribute::parse_inner)?, input.parse()?));
    let unparsed = |_| (Vec::new(), body.stream());
    let (inner, stmts) = parser.parse2(body.stream()).unwrap_or_else(unparsed);
    let style = AttrStyle::Outer;
    attrs.extend(inner.into_iter().map(|attr| Attribute { style, ..attr }));
    let mut rest = Group::new(Delimiter::Brace, stmts);
    rest.set_span(body.span());
    rest
}
