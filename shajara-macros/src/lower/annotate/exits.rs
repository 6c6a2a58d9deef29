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
//! runtime then continues the callee's trace. Any other starts a new one. The frame's other values are not
//! wrapped, since they may diverge: its site has their line instead.

use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use syn::Expr;

use super::sources::ADAPTERS;
use crate::crate_path::Hidden;
use crate::lower::frame::{self, for_types_only};
use crate::lower::known::opens_a_scope;
use crate::lower::wrap::in_call;
use crate::site::line;
use crate::tokens::{is_named, is_variant};

/// One way out. It is read off the code as written, and wraps that code once it has been lowered.
pub struct Exit {
    pub(super) wrapper: Wrapper,
    /// The token whose line is noted.
    pub(super) at: Span,
    /// The key of the call that the error may come from.
    pub(super) source: Option<u32>,
}

impl Exit {
    /// Makes `expr` the argument of the function that notes this way out.
    pub fn wrap(self, hidden: &Hidden, expr: &mut Expr) {
        let Self {
            wrapper,
            at,
            source,
        } = self;
        let line = line(hidden, at, source.unwrap_or(0));
        let name = match wrapper {
            Wrapper::Tried | Wrapper::Sent => "tried",
            Wrapper::Ensured => "ensured",
            Wrapper::Passed => "passed",
            Wrapper::Scoped(_) => "scoped",
            Wrapper::Variable(_) => "identity",
            Wrapper::Given => "given",
        };
        in_call(hidden, expr, name, |value, first| match wrapper {
            Wrapper::Tried | Wrapper::Ensured => code!(#value, #line),
            Wrapper::Passed | Wrapper::Given => code!(__ret, #value, #line),
            Wrapper::Scoped(output) => code!(#output, #value, #line),
            Wrapper::Variable(output) => {
                let hidden = hidden.at(first);
                let error = code!(first=> #hidden::error_of(&__result));
                let witness = code!(first=> #hidden::Inferred::witness(&#error));
                let pass =
                    code!(first=> #hidden::of_variable(#witness).pass(#output, __result, #line));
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

/// Whether `expr` may be a send on a channel. Its type decides.
fn is_send(expr: &Expr) -> bool {
    match expr {
        Expr::Await(it) => matches!(&*it.base, Expr::MethodCall(it) if it.method == "send"),
        Expr::MethodCall(it) => it.method == "try_send",
        _ => false,
    }
}
