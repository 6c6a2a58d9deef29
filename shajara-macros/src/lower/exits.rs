//! Makes each way out of a frame say where it is, if it is taken with an `Err` (rule 43).
//!
//! ```text
//! value?              =>  tried(value, &LINE)?
//! return Err(error)   =>  return tried(Err(error), &LINE)
//! timeout!(..)?       =>  passed(__ret, timeout!(..), &LINE)?         // also as the frame's value
//! call!(load(id))     =>  given(__ret, call!(load(id)), &LINE)        // as the frame's value
//! ```
//!
//! A way out that evidently passes on the error of a `call!` has that call's key in its `LINE`, and the
//! runtime then continues the callee's trail. Any other starts a new one. The frame's other values are not
//! wrapped, since they may diverge: its site has their line instead.

use proc_macro2::{Ident, Span};
use quote::ToTokens;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Pat};

use super::frame::for_types_only;
use super::instrument;
use super::known::SCOPED;
use super::wrap::in_call;
use crate::crate_path::Hidden;
use crate::editor;
use crate::site::{call_key, line};
use crate::tokens::{ends, is_named, mentions};

/// The key of a way out that only passes on what the frame within it gave.
const PENDING: u32 = u32::MAX;

/// Methods of a `Result` that give an `Err` only if they were called on one.
const ADAPTERS: &[&str] = &[
    "context",
    "inspect",
    "inspect_err",
    "into",
    "map",
    "map_err",
    "with_context",
    "wrap_err",
    "wrap_err_with",
];

/// The variables in scope, innermost last, each with the key of the `call!` whose result or error it holds.
#[derive(Default)]
pub struct Sources(pub Vec<(Ident, Option<u32>)>);

impl Sources {
    /// The key of the `call!` whose error `expr` gives, if it gives an `Err`.
    pub fn of(&self, expr: &Expr) -> Option<u32> {
        match expr {
            Expr::Group(it) => self.of(&it.expr),
            Expr::Paren(it) => self.of(&it.expr),
            Expr::Macro(it) if is_named(&it.mac, &["call"]) => {
                Some(call_key(ends(&it.mac.to_token_stream()).0))
            }
            Expr::MethodCall(it) if ADAPTERS.iter().any(|name| it.method == name) => {
                self.of(&it.receiver)
            }
            Expr::Path(it) => self.of_variable(it.path.get_ident()?),
            _ if instrument::is_wrapped_body(expr) => Some(PENDING),
            Expr::Call(it) if is_variant(expr, "Err") => {
                let holds = |name: &&Ident| mentions(&it.args, &|word| word == *name);
                let names = self.0.iter().rev().map(|variable| &variable.0);
                names.filter(holds).find_map(|name| self.of_variable(name))
            }
            _ => None,
        }
    }

    fn of_variable(&self, name: &Ident) -> Option<u32> {
        self.0.iter().rfind(|variable| variable.0 == *name)?.1
    }

    /// Declares the variables of `pattern`, which is matched against a value from `source`.
    pub fn bind(&mut self, pattern: &mut Pat, source: Option<u32>) {
        struct Binder<'a>(&'a mut Sources, Option<u32>);

        impl VisitMut for Binder<'_> {
            fn visit_pat_mut(&mut self, pattern: &mut Pat) {
                let source = self.1;
                match pattern {
                    Pat::Ident(it) => self
                        .0
                        .0
                        .push((it.ident.clone(), source.filter(|_| it.mutability.is_none()))),
                    Pat::TupleStruct(it) if it.path.is_ident("Ok") => self.1 = None,
                    _ => {}
                }
                visit_mut::visit_pat_mut(self, pattern);
                self.1 = source;
            }

            fn visit_expr_mut(&mut self, _: &mut Expr) {}
        }

        Binder(self, source).visit_pat_mut(pattern);
    }
}

pub fn is_variant(expr: &Expr, name: &str) -> bool {
    let Expr::Call(call) = expr else { return false };
    matches!(&*call.func, Expr::Path(it) if it.path.segments.last().is_some_and(|it| it.ident == name))
}

/// Makes `expr` the argument of `function`, with the line of `at` and the key of its source.
pub fn wrap(hidden: &Hidden, expr: &mut Expr, function: Wrapper, at: Span, source: Option<u32>) {
    if editor::is_active() {
        return;
    }
    let line = line(hidden, at, source.unwrap_or(0));
    let name = match function {
        Wrapper::Tried | Wrapper::Sent => "tried",
        Wrapper::Ensured => "ensured",
        Wrapper::Passed => "passed",
        Wrapper::Given => "given",
    };
    in_call(hidden, expr, name, |value, first| match function {
        Wrapper::Tried | Wrapper::Ensured => code!(#value, #line),
        Wrapper::Passed | Wrapper::Given => code!(__ret, #value, #line),
        Wrapper::Sent => {
            // The output is learnt from a `return`, since another macro may not see `__ret`.
            let learn = for_types_only(hidden, &code!(return #hidden::never(__output);));
            let pass = code!(first=> #hidden::sent(__output, &__sent).pass(__sent));
            let pass = code!({ let __output = #hidden::Ret::<_, ()>::NEW; #learn #pass });
            code!(match (#value) { __sent => #pass }, #line)
        }
    });
}

#[derive(Clone, Copy)]
pub enum Wrapper {
    Tried,
    /// `Tried`, and a conversion to the frame's own error.
    Passed,
    /// `Tried`, after the error of a send has dropped its value, which may borrow.
    Sent,
    Given,
    Ensured,
}

impl Wrapper {
    /// The wrapper for the operand of a `?`. A send can drop its value only where the error type is known.
    pub fn of_try(operand: &Expr, knows_error: bool) -> Self {
        match knows_error && is_send(operand) {
            true => Self::Sent,
            false => Self::Tried,
        }
    }
}

/// Whether `expr` is a primitive that gives a `Result<_, ScopeError>`.
pub fn opens_a_scope(expr: &Expr) -> bool {
    match expr {
        Expr::Group(it) => opens_a_scope(&it.expr),
        Expr::Paren(it) => opens_a_scope(&it.expr),
        Expr::Macro(it) => is_named(&it.mac, SCOPED),
        _ => false,
    }
}

/// Converts the error of such a primitive, which is the frame's value, to the frame's own.
pub fn convert(hidden: &Hidden, expr: &mut Expr, at: Span) {
    match editor::is_active() {
        true => *expr = Expr::Verbatim(code!(#expr.map_err(::core::convert::From::from))),
        false => wrap(hidden, expr, Wrapper::Passed, at, None),
    }
}

/// Whether `expr` may be a send on a channel. Its type decides.
fn is_send(expr: &Expr) -> bool {
    match expr {
        Expr::Await(it) => matches!(&*it.base, Expr::MethodCall(it) if it.method == "send"),
        Expr::MethodCall(it) => it.method == "try_send",
        _ => false,
    }
}
