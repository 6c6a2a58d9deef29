//! Small questions about the user's tokens.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::punctuated::Punctuated;
use syn::{Expr, Macro, Token};

/// Looks through the invisible group that `macro_rules!` puts around an `$expr`.
pub fn ungroup(expr: &mut Expr) {
    while let Expr::Group(group) = expr {
        let inner = std::mem::replace(&mut *group.expr, Expr::PLACEHOLDER);
        *expr = inner;
    }
}

/// The spans of the first and last token. Code that starts at one and ends at the other is
/// underlined as the whole of `tokens` would be.
pub fn ends(tokens: &TokenStream) -> (Span, Span) {
    let mut tokens = tokens.clone().into_iter();
    let first = tokens.next().map_or_else(Span::call_site, |it| it.span());
    (first, tokens.last().map_or(first, |it| it.span()))
}

/// Whether `test` holds for any identifier or keyword in `tokens`, at any depth.
pub fn mentions(tokens: &impl ToTokens, test: &impl Fn(&Ident) -> bool) -> bool {
    tokens
        .to_token_stream()
        .into_iter()
        .any(|token| match token {
            TokenTree::Ident(ident) => test(&ident),
            TokenTree::Group(group) => mentions(&group.stream(), test),
            TokenTree::Punct(_) | TokenTree::Literal(_) => false,
        })
}

/// Whether `tokens` invoke a macro with one of `names`, at any depth.
pub fn invokes(tokens: &impl ToTokens, names: &[&str]) -> bool {
    let mut previous = None;
    tokens.to_token_stream().into_iter().any(|token| {
        let found = match (&previous, &token) {
            (_, TokenTree::Group(group)) => invokes(&group.stream(), names),
            (Some(TokenTree::Ident(name)), TokenTree::Punct(bang)) if bang.as_char() == '!' => {
                names.contains(&name.to_string().as_str())
            }
            _ => false,
        };
        previous = Some(token);
        found
    })
}

/// Whether the last segment of the macro's path is one of `names`.
pub fn is_named(mac: &Macro, names: &[&str]) -> bool {
    let last = mac.path.segments.last();
    last.is_some_and(|segment| names.contains(&segment.ident.to_string().as_str()))
}

/// The arguments of `mac`, if they are expressions between commas.
pub fn arguments(mac: &Macro) -> syn::Result<Punctuated<Expr, Token![,]>> {
    mac.parse_body_with(Punctuated::parse_terminated)
}

pub fn is_punct(token: &TokenTree, wanted: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == wanted)
}

/// Gathers independent mistakes, so that they are reported together.
#[derive(Default)]
pub struct Errors(TokenStream);

impl Errors {
    pub fn add(&mut self, error: syn::Error) {
        self.0.extend(error.into_compile_error());
    }

    pub fn at(&mut self, tokens: impl ToTokens, message: impl std::fmt::Display) {
        self.add(syn::Error::new_spanned(tokens, message));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl ToTokens for Errors {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.0.to_tokens(tokens);
    }
}
