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

/// Whether `tokens` invoke a macro whose name passes `test`, at any depth.
pub fn invokes(tokens: &impl ToTokens, test: fn(&Ident) -> bool) -> bool {
    let mut previous = None;
    tokens.to_token_stream().into_iter().any(|token| {
        let found = match (&previous, &token) {
            (_, TokenTree::Group(group)) => invokes(&group.stream(), test),
            (Some(TokenTree::Ident(name)), TokenTree::Punct(bang)) if bang.as_char() == '!' => {
                test(name)
            }
            _ => false,
        };
        previous = Some(token);
        found
    })
}

/// The last segment of the macro's path.
pub fn name_of(mac: &Macro) -> &Ident {
    &mac.path.segments.last().expect("a path has a name").ident
}

pub fn is_named(mac: &Macro, names: &[&str]) -> bool {
    names.contains(&name_of(mac).to_string().as_str())
}

/// Whether `expr` calls the variant `name`, under any path.
pub fn is_variant(expr: &Expr, name: &str) -> bool {
    let Expr::Call(call) = expr else { return false };
    matches!(&*call.func, Expr::Path(it) if it.path.segments.last().is_some_and(|it| it.ident == name))
}

/// Takes `mark` off the front of a primitive's input, where its frame has put it. Returns whether it was there.
pub fn take_mark(input: &mut TokenStream, mark: &str) -> bool {
    let mut tokens = input.clone().into_iter();
    let is_marked = matches!(tokens.next(), Some(TokenTree::Ident(word)) if word == mark);
    if is_marked {
        *input = tokens.collect();
    }
    is_marked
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
