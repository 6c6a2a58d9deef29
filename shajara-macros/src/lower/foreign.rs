//! Notes the waits and ways out of code that is in no frame of ours: the arguments of a well-known macro,
//! an `async` block that is given as work, and the closure of `blocking!`.
//!
//! ```text
//! println!("{}", fetch().await?)  =>  println!("{}", tried(wait(&SITE, fetch()).await, &LINE)?)
//! select! { a = f => save(a)? }   =>  select! { a = f => tried(save(a), &LINE)? }
//! tokio::join!(a, b)              =>  tokio::join!(wait(&SITE, a), wait(&SITE, b))
//! ```
//!
//! A macro is known only by its name, so it may be anyone's. It must therefore be handed no frame, and
//! none of the names by which primitives find one. This pass only wraps expressions in calls.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::ParseStream;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, ExprReturn, Item, Macro, Token};

use super::exits::{self, Sources, Wrapper, is_variant};
use super::known::{SELECTS, TRANSPARENT};
use super::waits;
use crate::crate_path::Hidden;
use crate::editor;
use crate::tokens::{arguments, is_named, is_punct, mentions, ungroup};

pub struct Foreign<'a> {
    pub hidden: &'a Hidden,
    /// `None` if the ways out are not to be noted.
    pub sources: Option<&'a Sources>,
    /// Whether the error type is known at each `?`, so that the error of a send can drop its value.
    pub knows_error: bool,
}

impl<'a> Foreign<'a> {
    pub fn new(hidden: &'a Hidden, sources: Option<&'a Sources>) -> Self {
        let knows_error = false;
        Self {
            hidden,
            sources,
            knows_error,
        }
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

    fn note_exit(&self, value: &mut Expr, wrapper: Wrapper, at: Span) {
        if let Some(sources) = self.sources {
            exits::wrap(self.hidden, value, wrapper, at, sources.of(value));
        }
    }
}

impl VisitMut for Foreign<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if editor::is_active() {
            return;
        }
        ungroup(expr);
        match expr {
            Expr::Closure(_) | Expr::Async(_) | Expr::Const(_) => {}
            Expr::Await(wait) => waits::lower(self.hidden, wait, |it| self.visit_expr_mut(it)),
            Expr::Try(it) => {
                let wrapper = Wrapper::of_try(&it.expr, self.knows_error);
                self.visit_expr_mut(&mut it.expr);
                self.note_exit(&mut it.expr, wrapper, it.question_token.span);
            }
            Expr::Return(ExprReturn {
                expr: Some(value),
                return_token,
                ..
            }) if is_variant(value, "Err") => {
                self.visit_expr_mut(value);
                self.note_exit(value, Wrapper::Tried, return_token.span);
            }
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }

    fn visit_item_mut(&mut self, _: &mut Item) {}

    fn visit_macro_mut(&mut self, mac: &mut Macro) {
        let has_any = || {
            mac.tokens.to_string().contains('?') || mentions(&mac.tokens, &|word| word == "await")
        };
        if is_named(mac, SELECTS) && has_any() {
            let visited = mac.parse_body_with(|input: ParseStream<'_>| self.visit_handlers(input));
            return visited.into_iter().for_each(|tokens| mac.tokens = tokens);
        }
        let (is_ensure, is_join) = (is_named(mac, &["ensure"]), is_join(mac));
        if !(is_ensure || is_join || is_named(mac, TRANSPARENT) && has_any()) {
            return;
        }
        let Ok(mut arguments) = arguments(mac) else {
            return;
        };
        if is_join {
            let site = waits::site_of_macro(self.hidden, mac);
            (arguments.iter_mut()).for_each(|it| waits::wrap(self.hidden, it, &site));
        } else if !is_ensure {
            arguments.iter_mut().for_each(|it| self.visit_expr_mut(it));
        } else if arguments.len() > 1 {
            // Without a message, `ensure!` quotes its condition.
            self.note_exit(&mut arguments[0], Wrapper::Ensured, mac.bang_token.span);
        }
        mac.tokens = arguments.into_token_stream();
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
