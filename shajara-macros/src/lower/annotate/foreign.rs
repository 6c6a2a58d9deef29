//! Notes the waits and ways out of code that is in no frame of ours: the arguments of a well-known macro,
//! an `async` block that is given as work, and the closure of `blocking!`.
//!
//! ```text
//! println!("{}", fetch().await?)  =>  println!("{}", tried(awaited!(fetch().await), &LINE)?)
//! select! { a = f => save(a)? }   =>  select! { a = f => tried(save(a), &LINE)? }
//! tokio::join!(a, b)              =>  tokio::join!(wait(&SITE, a), wait(&SITE, b))
//! ```
//!
//! A macro is known only by its name, so it may be anyone's. It must therefore be handed no frame, and
//! no future that runs a routine. This pass only wraps expressions in calls, and in `awaited!`, which holds
//! its own `.await` as a primitive does.

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::discouraged::Speculative;
use syn::parse::{ParseStream, Parser};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, ExprReturn, Item, Macro, Token};

use super::exits::{Exit, Output, Wrapper};
use super::sources::Sources;
use crate::crate_path::Hidden;
use crate::lower::known::{SELECTS, TRANSPARENT};
use crate::lower::waits;
use crate::tokens::{arguments, is_named, is_punct, is_variant, mentions, ungroup};

pub struct Foreign<'a> {
    pub hidden: &'a Hidden,
    /// `None` if the ways out are not to be noted.
    pub sources: Option<&'a Sources>,
    /// Whether the error type is known at each `?`, so that the error of a send can drop its value.
    pub knows_error: bool,
    /// Whether the code ends up directly in a frame, and so may await a routine.
    pub is_in_frame: bool,
}

impl<'a> Foreign<'a> {
    pub fn new(hidden: &'a Hidden, sources: Option<&'a Sources>) -> Self {
        Self {
            hidden,
            sources,
            knows_error: false,
            is_in_frame: false,
        }
    }

    /// Visits each expression that ends at a comma or a semicolon, and leaves the other tokens as they are.
    /// So it takes the fields of a log macro, and the pattern of `matches!`.
    fn visit_arguments(&mut self, input: ParseStream<'_>) -> syn::Result<TokenStream> {
        let mut tokens = TokenStream::new();
        while !input.is_empty() {
            let ahead = input.fork();
            if let Ok(mut argument) = ahead.parse::<Expr>()
                && (ahead.is_empty() || ahead.peek(Token![,]) || ahead.peek(Token![;]))
                && needs_lowering(&argument.to_token_stream())
            {
                input.advance_to(&ahead);
                self.visit_expr_mut(&mut argument);
                argument.to_tokens(&mut tokens);
                continue;
            }
            match input.parse()? {
                // The objects of `json!`.
                TokenTree::Group(group) if is_object(&group) => {
                    let visit = |input: ParseStream<'_>| self.visit_arguments(input);
                    let mut visited = Group::new(group.delimiter(), visit.parse2(group.stream())?);
                    visited.set_span(group.span());
                    visited.to_tokens(&mut tokens);
                }
                token => token.to_tokens(&mut tokens),
            }
        }
        Ok(tokens)
    }

    /// Visits what follows each `=>` of a `select!`, and leaves the other tokens as they are.
    fn visit_handlers(&mut self, input: ParseStream<'_>) -> syn::Result<TokenStream> {
        let mut tokens = TokenStream::new();
        while !input.is_empty() {
            let Some(arrow) = input.parse::<Option<Token![=>]>>()? else {
                tokens.extend([input.parse::<TokenTree>()?]);
                continue;
            };
            let mut handler = Expr::parse_with_earlier_boundary_rule(input)?;
            self.visit_expr_mut(&mut handler);
            arrow.to_tokens(&mut tokens);
            handler.to_tokens(&mut tokens);
        }
        Ok(tokens)
    }

    /// Visits the value of a way out, and notes that way.
    fn visit_exit(&mut self, value: &mut Expr, wrapper: Wrapper, at: Span) {
        let source = self.sources.map(|sources| sources.key_of(value));
        self.visit_expr_mut(value);
        if let Some(source) = source {
            Exit {
                wrapper,
                at,
                source,
            }
            .wrap(self.hidden, value);
        }
    }
}

impl VisitMut for Foreign<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        ungroup(expr);
        match expr {
            Expr::Closure(_) | Expr::Async(_) | Expr::Const(_) => {}
            Expr::Await(wait) if self.is_in_frame => {
                let hidden = self.hidden;
                *expr = Expr::Verbatim(code!(#hidden::awaited!(#wait)));
            }
            Expr::Await(wait) => {
                let written = wait.base.to_token_stream();
                self.visit_expr_mut(&mut wait.base);
                waits::lower_plain(self.hidden, wait, written);
            }
            Expr::Try(it) => {
                let output = self.is_in_frame.then_some(Output::OfToken);
                let wrapper = Wrapper::of_try(&it.expr, output, self.knows_error);
                self.visit_exit(&mut it.expr, wrapper, it.question_token.span);
            }
            Expr::Return(ExprReturn {
                expr: Some(value),
                return_token,
                ..
            }) if is_variant(value, "Err") => {
                self.visit_exit(value, Wrapper::Tried, return_token.span);
            }
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }

    fn visit_item_mut(&mut self, _: &mut Item) {}

    fn visit_macro_mut(&mut self, mac: &mut Macro) {
        let visited = if is_join(mac) {
            let site = waits::site_of_macro(self.hidden, mac);
            arguments(mac).map(|mut futures| {
                (futures.iter_mut()).for_each(|it| waits::wrap(self.hidden, it, &site));
                futures.into_token_stream()
            })
        } else if is_named(mac, &["ensure"]) {
            keep_message(mac, "Condition failed: `{}`");
            arguments(mac).map(|mut arguments| {
                // Without a message, `ensure!` quotes its condition.
                let has_message = arguments.len() > 1;
                if let Some(condition) = arguments.first_mut().filter(|_| has_message) {
                    self.visit_exit(condition, Wrapper::Ensured, mac.bang_token.span);
                }
                (arguments.iter_mut().skip(1)).for_each(|it| self.visit_expr_mut(it));
                arguments.into_token_stream()
            })
        } else if !needs_lowering(&mac.tokens) {
            return;
        } else if is_named(mac, SELECTS) {
            mac.parse_body_with(|input: ParseStream<'_>| self.visit_handlers(input))
        } else if is_named(mac, &["dbg"]) && !mentions(&mac.tokens, &|word| word == "await") {
            return;
        } else if is_named(mac, TRANSPARENT) {
            if is_named(mac, &["assert", "debug_assert"]) {
                keep_message(mac, "assertion failed: {}");
            }
            mac.parse_body_with(|input: ParseStream<'_>| self.visit_arguments(input))
        } else {
            return;
        };
        if let Ok(tokens) = visited {
            mac.tokens = tokens;
        }
    }
}

/// Whether `tokens` hold an `.await` or a `?`.
fn needs_lowering(tokens: &TokenStream) -> bool {
    tokens.clone().into_iter().any(|token| match token {
        TokenTree::Ident(word) => word == "await",
        TokenTree::Group(group) => needs_lowering(&group.stream()),
        token => is_punct(&token, '?'),
    })
}

/// Whether `group` is a list or an object that starts with a literal key, neither of which is a closure's body.
fn is_object(group: &Group) -> bool {
    let mut tokens = group.stream().into_iter();
    let has_key = matches!(tokens.next(), Some(TokenTree::Literal(_)))
        && tokens.next().is_some_and(|token| is_punct(&token, ':'));
    has_key || group.delimiter() == Delimiter::Bracket
}

/// Gives an assertion that has no message the one that it would make, which would otherwise quote
/// the lowered condition.
fn keep_message(mac: &mut Macro, format: &str) {
    if let Ok(arguments) = arguments(mac)
        && let [condition] = Vec::from_iter(&arguments)[..]
        && needs_lowering(&mac.tokens)
    {
        mac.tokens = code!(#condition, #format, ::core::stringify!(#condition));
    }
}

/// Whether `mac` evidently takes futures. A bare `join!` may join strings.
fn is_join(mac: &Macro) -> bool {
    let from = &mac.path.segments[0].ident;
    is_named(mac, &["join", "try_join"]) && (from == "tokio" || from == "futures")
}

/// Refuses `_ = sleep!(..) =>` in a `select!`, and makes it a `timer!` so that no other error follows.
pub fn refuse_sleep_as_a_branch(select: &mut Macro) -> Option<TokenStream> {
    const MESSAGE: &str = "`sleep!` waits in place, and a branch needs a future: write `timer!`";
    let mut tokens = Vec::from_iter(select.tokens.clone());
    let mut errors = None;
    for index in 1..tokens.len() {
        if let [equals, TokenTree::Ident(name), bang, ..] = &mut tokens[index - 1..]
            && is_punct(equals, '=')
            && name == "sleep"
            && is_punct(bang, '!')
        {
            let error = syn::Error::new(name.span(), MESSAGE).into_compile_error();
            errors.get_or_insert_with(TokenStream::new).extend(error);
            *name = Ident::new("timer", name.span());
        }
    }
    select.tokens = tokens.into_iter().collect();
    errors
}
