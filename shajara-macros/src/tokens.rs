//! Small questions about the user's tokens.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::token::Brace;
use syn::{Expr, Macro};

use crate::editor::shown_at;

/// Looks through the invisible group that `macro_rules!` puts around an `$expr`.
pub fn ungroup(expr: &mut Expr) {
    while let Expr::Group(group) = expr {
        let inner = std::mem::replace(&mut *group.expr, Expr::PLACEHOLDER);
        *expr = inner;
    }
}

/// `expr` as the argument of a generated call, where its parentheses or braces would be linted as needless.
pub fn as_argument(expr: &Expr) -> TokenStream {
    match expr {
        Expr::Paren(it) => as_argument(&it.expr),
        Expr::Block(it) => {
            let mut it = it.clone();
            it.block.brace_token = Brace(shown_at(it.block.brace_token.span.join()));
            it.into_token_stream()
        }
        _ => expr.to_token_stream(),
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
