//! Makes each way out of a frame say where it is, if it is taken with an `Err` (rule 43).
//!
//! ```text
//! value?              =>  tried(value, &LINE)?
//! return Err(error)   =>  return tried(Err(error), &LINE)
//! timeout!(..)?       =>  scoped(__ret, timeout!(..), &LINE)?         // also as the frame's value
//! call!(load(id))     =>  given(__ret, call!(load(id)), &LINE)        // as the frame's value
//! ```
//!
//! A way out that evidently passes on the error of a call has that call's key in its `LINE`, and the
//! runtime then continues the callee's trail. Any other starts a new one. The frame's other values are not
//! wrapped, since they may diverge: its site has their line instead.

use proc_macro2::{Ident, Span, TokenStream};
use quote::ToTokens;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Local, Pat};

use super::frame::{self, for_types_only};
use super::instrument;
use super::known::SCOPED;
use super::wrap::in_call;
use crate::crate_path::Hidden;
use crate::editor;
use crate::site::{call_key, line};
use crate::tokens::{ends, is_named, mentions};

/// The key of a way out that only passes on what the frame within it gave, and of a call whose
/// value is the frame's.
pub const PENDING: u32 = u32::MAX;
/// The key of a way out whose error may have been made from that of any call.
const ANY_CALL: u32 = u32::MAX - 1;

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

/// The variables in scope, innermost last, each with the key of the call whose result or error it holds.
#[derive(Default)]
pub struct Sources(pub Vec<(Ident, Option<u32>)>);

impl Sources {
    /// The key for a way out with `expr`, if its error may come from a call.
    pub fn key_of(&self, expr: &Expr) -> Option<u32> {
        match expr {
            // Its error has left the frame.
            Expr::Try(_) => None,
            _ => self.of(expr).or_else(|| self.key_of_mention(expr)),
        }
    }

    /// The same, for code of which only the words are known.
    pub fn key_of_mention(&self, code: &impl ToTokens) -> Option<u32> {
        let may_hold_one =
            |word: &Ident| word == "await" || word == "call" || self.of_variable(word).is_some();
        mentions(code, &may_hold_one).then_some(ANY_CALL)
    }

    /// The key of the call whose error `expr` evidently gives, if it gives an `Err`.
    pub fn of(&self, expr: &Expr) -> Option<u32> {
        match expr {
            Expr::Group(it) => self.of(&it.expr),
            Expr::Paren(it) => self.of(&it.expr),
            Expr::Await(it) => Some(call_key(it.await_token.span)),
            Expr::Macro(it) if is_named(&it.mac, &["call"]) => {
                Some(call_key(ends(&it.mac.to_token_stream()).0))
            }
            Expr::MethodCall(it) if ADAPTERS.iter().any(|name| it.method == name) => {
                self.of(&it.receiver)
            }
            Expr::Path(it) => self.call_in(it.path.get_ident()?),
            _ if instrument::is_wrapped_body(expr) => Some(PENDING),
            Expr::Call(it) if is_variant(expr, "Err") => {
                let holds = |name: &&Ident| mentions(&it.args, &|word| word == *name);
                let names = self.0.iter().rev().map(|variable| &variable.0);
                names.filter(holds).find_map(|name| self.call_in(name))
            }
            _ => None,
        }
    }

    fn call_in(&self, name: &Ident) -> Option<u32> {
        self.of_variable(name).filter(|&key| key != ANY_CALL)
    }

    fn of_variable(&self, name: &Ident) -> Option<u32> {
        self.0.iter().rfind(|variable| variable.0 == *name)?.1
    }

    /// Declares the variables of a `let`.
    pub fn bind_local(&mut self, local: &mut Local, source: Option<u32>) {
        let is_assigned_later = local.init.is_none();
        self.bind(
            &mut local.pat,
            source.or(is_assigned_later.then_some(ANY_CALL)),
        );
    }

    /// Declares the variables of `pattern`, which is matched against a value from `source`.
    pub fn bind(&mut self, pattern: &mut Pat, source: Option<u32>) {
        struct Binder<'a>(&'a mut Sources, Option<u32>);

        impl VisitMut for Binder<'_> {
            fn visit_pat_mut(&mut self, pattern: &mut Pat) {
                let source = self.1;
                match pattern {
                    // Anything may be assigned to it.
                    Pat::Ident(it) if it.mutability.is_some() => {
                        self.0.0.push((it.ident.clone(), Some(ANY_CALL)));
                    }
                    Pat::Ident(it) => self.0.0.push((it.ident.clone(), source)),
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
        Wrapper::Scoped(_) => "scoped",
        Wrapper::Variable(_) => "identity",
        Wrapper::Given => "given",
    };
    in_call(hidden, expr, name, |value, first| match function {
        Wrapper::Tried | Wrapper::Ensured => code!(#value, #line),
        Wrapper::Passed | Wrapper::Given => code!(__ret, #value, #line),
        Wrapper::Scoped(output) => code!(#output, #value, #line),
        Wrapper::Variable(output) => {
            let hidden = hidden.at(first);
            let error = code!(first=> #hidden::error_of(&__result));
            let witness = code!(first=> #hidden::Inferred::witness(&#error));
            let pass = code!(first=> #hidden::of_variable(#witness).pass(#output, __result, #line));
            code!(match (#value) { __result => #pass })
        }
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
    /// `Passed`, for the result of a child scope.
    Scoped(Output),
    /// `Scoped` if the value's type says that it is such a result, and otherwise `Tried`.
    Variable(Output),
    /// `Tried`, after the error of a send has dropped its value, which may borrow.
    Sent,
    Given,
    Ensured,
}

/// How code names the `__ret` of the frame that it stands in.
#[derive(Clone, Copy)]
pub enum Output {
    /// This expansion wrote the frame.
    Local,
    /// Another did.
    OfToken,
}

impl ToTokens for Output {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(match self {
            Self::Local => code!(__ret),
            Self::OfToken => frame::output(),
        });
    }
}

impl Wrapper {
    /// The wrapper for the operand of a `?`. `output` is `None` outside a frame. A send can drop its value
    /// only where the error type is known.
    pub fn of_try(operand: &Expr, output: Option<Output>, knows_error: bool) -> Self {
        match output {
            Some(output) if opens_a_scope(operand) => Self::Scoped(output),
            Some(output) if may_be_a_scope(operand) => Self::Variable(output),
            _ if knows_error && is_send(operand) => Self::Sent,
            _ => Self::Tried,
        }
    }
}

/// Whether `expr` may only be handing on the result of a child scope. What a function or an `.await`
/// gives is not asked: that would add a twelfth to the time of `cargo check`.
fn may_be_a_scope(expr: &Expr) -> bool {
    const KEEP_THE_ERROR: &[&str] = &["and_then", "inspect", "inspect_err", "map", "or_else"];
    match expr {
        Expr::Group(it) => may_be_a_scope(&it.expr),
        Expr::Paren(it) => may_be_a_scope(&it.expr),
        Expr::MethodCall(it) => {
            KEEP_THE_ERROR.iter().any(|name| it.method == name) && may_be_a_scope(&it.receiver)
        }
        Expr::Call(_) => is_variant(expr, "Err"),
        Expr::Await(_) | Expr::Try(_) => false,
        Expr::Macro(_) => opens_a_scope(expr),
        _ => true,
    }
}

/// Whether `expr` is a `call!`, or what an adapter makes of one.
pub fn is_call(expr: &Expr) -> bool {
    match expr {
        Expr::Group(it) => is_call(&it.expr),
        Expr::Paren(it) => is_call(&it.expr),
        Expr::MethodCall(it) => {
            ADAPTERS.iter().any(|name| it.method == name) && is_call(&it.receiver)
        }
        Expr::Macro(it) => is_named(&it.mac, &["call"]),
        _ => false,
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
        false => wrap(hidden, expr, Wrapper::Scoped(Output::Local), at, None),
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
