//! Tells from a signature whether a routine's error type may borrow.
//!
//! Such an error cannot become a `BoxError`, but trait selection ignores lifetimes and would try.
//! Then a routine that is only ever run by `call!` would not compile.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{GenericArgument, Generics, PathArguments, Type, WherePredicate};

use crate::tokens::{is_punct, mentions};

pub fn may_borrow(output: &Type, generics: &Generics) -> bool {
    let last = match output {
        Type::Group(group) => return may_borrow(&group.elem, generics),
        Type::Path(path) => path.path.segments.last(),
        _ => None,
    };
    let Some(last) = last else { return false };
    let PathArguments::AngleBracketed(arguments) = &last.arguments else {
        return false;
    };
    match Vec::from_iter(&arguments.args)[..] {
        // An alias, such as `Parsed<'a, T>`.
        [GenericArgument::Lifetime(lifetime), ..] => lifetime.ident != "static",
        [_, error] if last.ident == "Result" => {
            has_short_lifetime(error.to_token_stream())
                || mentions(error, &|name| is_unbounded_parameter(name, generics))
        }
        _ => false,
    }
}

fn has_short_lifetime(tokens: TokenStream) -> bool {
    let tokens = Vec::from_iter(tokens);
    let is_tick = |token: &TokenTree| is_punct(token, '\'');
    tokens.iter().enumerate().any(|(index, token)| {
        let next = tokens.get(index + 1);
        match token {
            TokenTree::Group(group) => has_short_lifetime(group.stream()),
            TokenTree::Punct(it) if it.as_char() == '&' => !next.is_some_and(is_tick),
            _ => {
                is_tick(token) && !matches!(next, Some(TokenTree::Ident(name)) if name == "static")
            }
        }
    })
}

/// Whether `name` is a type parameter with neither `'static` nor `Into` among its bounds.
fn is_unbounded_parameter(name: &Ident, generics: &Generics) -> bool {
    let Some(parameter) = generics.type_params().find(|it| it.ident == *name) else {
        return false;
    };
    let settles = |word: &Ident| word == "static" || word == "Into" || word == "From";
    let is_about_it = |it: &&WherePredicate| mentions(it, &|word| word == name);
    let clause = generics.where_clause.iter();
    let mut predicates = clause.flat_map(|it| &it.predicates).filter(is_about_it);
    !mentions(&parameter.bounds, &settles) && !predicates.any(|it| mentions(it, &settles))
}
