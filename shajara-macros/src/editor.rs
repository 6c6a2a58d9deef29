//! What changes when rust-analyzer, and not rustc, expands the macros.
//!
//! An editor needs the types of the user's code, and nothing that serves rustc's errors or the
//! runtime's reports. Two things about it shape the expansion:
//!
//! - It takes every token that has the cursor's span to be the user's. So generated tokens get none
//!   of the user's spans, and the user's expressions are not wrapped in calls.
//! - To complete, it expands the code twice, with and without a word at the cursor, and expects the
//!   cursor at the same offset in both. So no source is quoted, and half-typed code is mended.
//!
//! rustc never sees this form, so soundness does not depend on it. Only this module knows which of the
//! two is running.

use std::collections::HashMap;
use std::env;
use std::sync::LazyLock;

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::{ParseStream, Parser};
use syn::{Expr, ExprAwait};

/// Whether this process is rust-analyzer's macro server.
fn is_active() -> bool {
    static IS_ACTIVE: LazyLock<bool> = LazyLock::new(|| {
        let program = env::current_exe().unwrap_or_default();
        (program.file_name()).is_some_and(|it| it.to_string_lossy().starts_with("rust-analyzer"))
    });
    *IS_ACTIVE
}

/// Runs a step that only rustc needs. An editor skips it, and gets `None`.
pub fn rustc_only<T>(step: impl FnOnce() -> T) -> Option<T> {
    if is_active() { None } else { Some(step()) }
}

/// The span of a generated token whose errors rustc should show at `span`.
pub fn shown_at(span: Span) -> Span {
    match is_active() {
        true => Span::mixed_site(),
        false => Span::mixed_site().located_at(span),
    }
}

/// The span of a generated token that rustc should take for the user's own, at `span`.
pub fn as_written(span: Span) -> Span {
    match is_active() {
        true => Span::mixed_site(),
        false => span,
    }
}

/// Gives an `.await` the type that it has once it is lowered, with nothing put before its operand.
pub fn typed_await(mut wait: ExprAwait) -> Expr {
    let base = &wait.base;
    *wait.base = Expr::Verbatim(code!(#base.__awaited()));
    Expr::Await(wait)
}

/// The import that [`typed_await`] needs in each frame. `hidden` is the path of `shajara::__private`.
pub fn import(hidden: &impl ToTokens) -> Option<TokenStream> {
    is_active().then(|| code!(use #hidden::AwaitedInEditor as _;))
}

/// Gives the result of a child scope the type that it has as a frame's value.
pub fn typed_scope(scope: &Expr) -> Expr {
    Expr::Verbatim(code!(#scope.map_err(::core::convert::From::from)))
}

/// The expansion of a primitive with wrong arguments: the `errors`, or in an editor, code in which it
/// can still complete.
pub fn errors_or_stub(errors: TokenStream, arguments: &TokenStream) -> TokenStream {
    if is_active() {
        code!({ let _ = (#arguments); loop {} })
    } else {
        errors
    }
}

/// Runs `expand` on `input`. In an editor, it then gives the user's brackets their own spans back.
///
/// syn gives both brackets of a pair the span of all that is between them. An editor would take them
/// for every bracket inside, and so show the wrong call's signature.
pub fn keeping_brackets(
    input: TokenStream,
    expand: impl FnOnce(TokenStream) -> TokenStream,
) -> TokenStream {
    if !is_active() {
        return expand(input);
    }
    let mut written = Brackets::default();
    written.add(input.clone());
    written.restore(expand(input))
}

/// The user's groups, by their spans. Spans can be compared only as text.
#[derive(Default)]
struct Brackets(HashMap<String, Group>);

impl Brackets {
    fn add(&mut self, tokens: TokenStream) {
        for token in tokens {
            if let TokenTree::Group(group) = token {
                self.add(group.stream());
                self.0.insert(format!("{:?}", group.span()), group);
            }
        }
    }

    fn restore(&self, tokens: TokenStream) -> TokenStream {
        let restored = tokens.into_iter().map(|token| {
            let TokenTree::Group(group) = token else {
                return token;
            };
            let span = match self.0.get(&format!("{:?}", group.span())) {
                Some(written) if is_same(written, &group) => return written.clone().into(),
                Some(written) => written.span_open(),
                None => group.span(),
            };
            let mut changed = Group::new(group.delimiter(), self.restore(group.stream()));
            changed.set_span(span);
            changed.into()
        });
        restored.collect()
    }
}

/// Whether the groups hold the same tokens, with the same spans on their names.
fn is_same(left: &Group, right: &Group) -> bool {
    let [lefts, rights] = [left, right].map(|it| Vec::from_iter(it.stream()));
    let is_same_token = |pair| match pair {
        (TokenTree::Group(left), TokenTree::Group(right)) => is_same(&left, &right),
        (TokenTree::Ident(left), TokenTree::Ident(right)) => {
            format!("{left:?}") == format!("{right:?}")
        }
        (left, right) => left.to_string() == right.to_string(),
    };
    left.delimiter() == right.delimiter()
        && lefts.len() == rights.len()
        && lefts.into_iter().zip(rights).all(is_same_token)
}

/// In an editor, adds the one name, `;` or block that `tokens` lack for `parser`, if there is one.
pub fn mend<T>(tokens: TokenStream, parser: fn(ParseStream<'_>) -> syn::Result<T>) -> TokenStream {
    let parses = |tokens: &TokenStream| parser.parse2(tokens.clone()).is_ok();
    if !is_active() || parses(&tokens) {
        return tokens;
    }
    find_mended(tokens.clone(), &parses).unwrap_or(tokens)
}

/// Tries each likely insertion, at any depth, until `parses` takes the result.
fn find_mended(tokens: TokenStream, parses: &dyn Fn(&TokenStream) -> bool) -> Option<TokenStream> {
    let tokens = Vec::from_iter(tokens);
    (0..tokens.len()).find_map(|index| {
        let (before, token, after) = (&tokens[..index], &tokens[index], &tokens[index + 1..]);
        let spliced = |middle: TokenStream| code!(#(#before)* #middle #(#after)*);
        if let TokenTree::Group(group) = token {
            let with_contents = |contents: &TokenStream| {
                let mut changed = Group::new(group.delimiter(), contents.clone());
                changed.set_span(group.span());
                spliced(code!(#changed))
            };
            if let Some(contents) = find_mended(group.stream(), &|it| parses(&with_contents(it))) {
                return Some(with_contents(&contents));
            }
        }
        let endings = likely_endings(token, after).into_iter();
        (endings.map(|ending| spliced(code!(#token #ending)))).find(parses)
    })
}

/// What may be missing between `token` and those `after` it.
fn likely_endings(token: &TokenTree, after: &[TokenTree]) -> Vec<TokenStream> {
    let is_name = |word: &Ident| syn::parse2::<Ident>(code!(#word)).is_ok();
    let (is_last, starts_a_statement) = match after {
        [] => (true, false),
        [TokenTree::Punct(next), ..] => (matches!(next.as_char(), ';' | ','), false),
        [TokenTree::Ident(_), TokenTree::Punct(bang), ..] if bang.as_char() == '!' => (false, true),
        [TokenTree::Ident(next), ..] => (false, !is_name(next)),
        [TokenTree::Group(next), ..] => (false, next.delimiter() == Delimiter::Brace),
        _ => (false, false),
    };
    let ends_a_value = match token {
        TokenTree::Punct(it) if it.as_char() != '?' => {
            let lacks_a_name =
                !matches!(it.as_char(), ';' | ',') && (is_last || starts_a_statement);
            let name = code!(__unfinished);
            return match lacks_a_name {
                true => vec![name.clone(), code!(#name;), code!(#name {})],
                false => Vec::new(),
            };
        }
        TokenTree::Ident(word) => is_name(word) || word == "await" || word == "self",
        TokenTree::Group(group) => group.delimiter() != Delimiter::Brace,
        _ => true,
    };
    match ends_a_value && matches!(after, [] | [TokenTree::Ident(_), ..]) {
        true => vec![code!(;), code!({})],
        false => Vec::new(),
    }
}
