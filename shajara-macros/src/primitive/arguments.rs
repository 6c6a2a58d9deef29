//! Takes a primitive's arguments one by one, and reports those that are missing or left over.

use std::collections::VecDeque;

use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use syn::parse::{Parse, ParseStream};
use syn::visit_mut::VisitMut;
use syn::{Expr, ExprAssign, Token};

use super::Call;
use crate::duration;
use crate::lower::body::{Body, Place};
use crate::tokens::{ends, ungroup};

pub struct Arguments {
    positional: VecDeque<Expr>,
    /// The arguments written as `name = value`.
    options: Vec<ExprAssign>,
}

impl Parse for Arguments {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let (mut positional, mut options) = (VecDeque::new(), Vec::new());
        for mut argument in input.parse_terminated(Expr::parse, Token![,])? {
            ungroup(&mut argument);
            match argument {
                Expr::Assign(option) => options.push(option),
                argument => positional.push_back(argument),
            }
        }
        Ok(Self {
            positional,
            options,
        })
    }
}

fn is_word(expr: &Expr, word: &str) -> bool {
    matches!(expr, Expr::Path(path) if path.path.is_ident(word))
}

impl Call<'_> {
    pub(super) fn remaining(&self) -> usize {
        self.arguments.positional.len()
    }

    /// Where the last argument starts and ends, for errors to underline.
    pub(super) fn last_argument_ends(&self) -> (Span, Span) {
        ends(&self.arguments.positional.back().to_token_stream())
    }

    pub(super) fn peek(&self) -> Option<&Expr> {
        self.arguments.positional.front()
    }

    /// Whether the next argument is a `move` closure.
    pub(super) fn next_moves(&self) -> bool {
        matches!(self.peek(), Some(Expr::Closure(it)) if it.capture.is_some())
    }

    /// The next argument as it was written. `what` names it if it is missing.
    pub(super) fn next(&mut self, what: &str) -> Expr {
        self.arguments.positional.pop_front().unwrap_or_else(|| {
            if self.errors.is_empty() {
                let message = format!("`{}!` needs {what}: write `{}`", self.name, self.usage);
                self.errors.add(syn::Error::new(Span::call_site(), message));
            }
            Expr::PLACEHOLDER
        })
    }

    /// Reports too few arguments up front, before one is mistaken for another.
    pub(super) fn require(&mut self, count: usize, what: &str) {
        if self.remaining() < count {
            self.skip_the_rest();
            self.next(what);
        }
    }

    pub(super) fn skip_the_rest(&mut self) {
        self.arguments.positional.clear();
    }

    /// Takes the next argument if it is just `word`, and is not the last.
    pub(super) fn flag(&mut self, word: &str) -> bool {
        let is_flag = self.remaining() > 1 && is_word(&self.arguments.positional[0], word);
        is_flag && self.arguments.positional.pop_front().is_some()
    }

    /// Takes an option that is just `word`, from between the first argument and the last.
    pub(super) fn word(&mut self, word: &str) -> Option<Expr> {
        let positional = &mut self.arguments.positional;
        let mut between = 1..positional.len().saturating_sub(1);
        positional.remove(between.find(|&index| is_word(&positional[index], word))?)
    }

    pub(super) fn limit(&mut self) -> Option<TokenStream> {
        let limit = self.option("limit")?;
        Some(self.lower(limit).into_token_stream())
    }

    /// Refuses a `keep` that the primitive has not taken as its option.
    pub(super) fn reject_keep(&mut self) {
        let word = self.arguments.positional.front().to_token_stream();
        if !self.flag("keep") {
            return;
        }
        let name = &self.name;
        let message = if matches!(name.to_string().as_str(), "spawn" | "daemon" | "resource") {
            format!(
                "`{name}!` needs no `keep`, since its work runs in the current scope: remove it"
            )
        } else {
            format!(
                "`{name}!` takes no `keep`: remove it, and open what you want to keep under \
                `branch!`, `timeout!`, `shield!`, `all!`, `each!`, `race!`, `any!` or `retry!`"
            )
        };
        self.errors.at(word, message);
    }

    /// Takes the option `keep`, if it is the next argument. It is an error further on.
    pub(super) fn keep(&mut self) -> bool {
        let keeps = self.flag("keep");
        let positional = &mut self.arguments.positional;
        let late = positional
            .iter()
            .rev()
            .skip(1)
            .position(|it| is_word(it, "keep"));
        if let Some(word) = late.and_then(|late| positional.remove(positional.len() - 2 - late)) {
            let message = "`keep` stands once, before the first piece of work and its name";
            self.errors.at(word, message);
        }
        keeps
    }

    pub(super) fn option(&mut self, name: &str) -> Option<Expr> {
        let options = &mut self.arguments.options;
        let mut given = options.extract_if(.., |option| is_word(&option.left, name));
        let mut value = *given.next()?.right;
        for repeated in given {
            self.errors
                .at(repeated, format!("`{name}` is given twice: remove one"));
        }
        ungroup(&mut value);
        Some(value)
    }

    /// An expression that is evaluated in the caller's frame.
    pub(super) fn lower(&self, mut expr: Expr) -> Expr {
        let place = if self.name == "map" || self.name == "lookup" {
            Place::Anywhere
        } else {
            Place::Arguments
        };
        Body::new(self.hidden, place).visit_expr_mut(&mut expr);
        expr
    }

    pub(super) fn value(&mut self, what: &str) -> TokenStream {
        let expr = self.next(what);
        self.lower(expr).into_token_stream()
    }

    pub(super) fn duration(&mut self) -> TokenStream {
        let expr = self.next("a duration");
        self.lower_duration(expr)
    }

    /// An `Option<Duration>`.
    pub(super) fn duration_option(&mut self, name: &str) -> TokenStream {
        let duration = self.option(name).map(|expr| self.lower_duration(expr));
        self.optional(duration)
    }

    fn lower_duration(&mut self, mut expr: Expr) -> TokenStream {
        duration::lower(&mut expr, &mut self.errors);
        self.lower(expr).into_token_stream()
    }

    pub(super) fn reject_the_rest(&mut self) {
        let (name, usage) = (&self.name, self.usage);
        for option in &self.arguments.options {
            let message = format!("`{name}!` has no such option: write `{usage}`");
            self.errors.at(&option.left, message);
        }
        if let Some(extra) = self.arguments.positional.front() {
            let message = format!("`{name}!` takes no more arguments: write `{usage}`");
            self.errors.at(extra, message);
        }
    }
}
