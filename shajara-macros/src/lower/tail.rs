//! Runs the routine or future that closure work ends with, before the work's locals drop.
//!
//! ```text
//! load(id)    =>  if true && let __value = (load(id)) {
//!                     if is_work(mark) { /* a tail call of !ToRun(mark, &SITE, __value) */ }
//!                     else { into_value(mark, __value) }
//!                 } else { any_value() }
//! ```
//!
//! The value's type fixes the mark, and so which branch is live. The `let` keeps the expression's
//! temporaries, and the `&&` hides from lints that it may diverge.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::{Expr, Macro};

use super::annotate::Exit;
use super::frame::{Frame, for_types_only};
use super::known::{has_lowered_arguments, may_be_ours};
use super::waits::{Call, Position};
use super::wrap::underlined;
use crate::crate_path::Hidden;
use crate::editor::shown_at;
use crate::site::{PENDING, line, quotation, site};
use crate::tokens::{ends, is_named, is_variant, name_of};

/// The option by which a frame tells a `call!` that it is a tail.
pub const TAIL_OPTION: &str = "__shajara_tail";

/// Marks `mac` as a tail, if it is a `call!`.
pub fn mark_call(hidden: &Hidden, mac: &mut Macro) {
    if is_named(mac, &["call"]) && may_be_ours(hidden, mac) {
        let (option, arguments) = (quote::format_ident!("{TAIL_OPTION}"), &mac.tokens);
        mac.tokens = code!(#option = (), #arguments);
    }
}

/// Whether `expr` is of a form that can give a routine or a future. Other forms keep the type that
/// is expected of them, which guides their inference.
pub fn may_be_work(expr: &Expr) -> bool {
    match expr {
        Expr::Paren(it) => may_be_work(&it.expr),
        Expr::Group(it) => may_be_work(&it.expr),
        Expr::Call(it) => {
            !["Ok", "Err", "Some"]
                .iter()
                .any(|name| is_variant(expr, name))
                && !makes_a_pointer(&it.func)
        }
        Expr::Macro(it) => !has_lowered_arguments(name_of(&it.mac)) || is_named(&it.mac, &["work"]),
        Expr::Path(it) => !it.path.is_ident("None"),
        Expr::MethodCall(_) | Expr::Field(_) | Expr::Async(_) | Expr::Try(_) | Expr::Struct(_) => {
            true
        }
        _ => false,
    }
}

fn makes_a_pointer(function: &Expr) -> bool {
    let Expr::Path(function) = function else {
        return false;
    };
    let mut names = function.path.segments.iter().rev().map(|it| &it.ident);
    names.next().is_some_and(|name| name == "new")
        && names
            .next()
            .is_some_and(|ty| ty == "Box" || ty == "Rc" || ty == "Arc")
}

/// Makes `expr` run its value, if that is work. `written` is the expression before it was lowered, and
/// `exit` notes a value that is not work.
pub fn run(frame: &Frame<'_>, expr: &mut Expr, written: TokenStream, exit: Option<Exit>) {
    let (hidden, ends) = (frame.hidden, ends(&written));
    let (first, last) = ends;
    let mark = frame.next_tail();
    let site = site(hidden, &quotation(written), first);
    let callee = Expr::Verbatim(code!(!#hidden::ToRun(#mark, #site, __value)));
    let (cx, line, position) = (
        frame.cx(first),
        line(hidden, first, PENDING),
        Position::Tail,
    );
    let call = Call {
        hidden,
        cx,
        line,
        position,
        ends: (shown_at(first), shown_at(last)),
    }
    .of(callee);
    let mut value = Expr::Verbatim(underlined(
        hidden,
        "into_value",
        code!(#mark, __value),
        ends,
    ));
    if let Some(exit) = exit {
        exit.wrap(hidden, &mut value);
    }
    let witness = code!(#hidden::Inferred::witness(&#hidden::type_named(&__value)));
    let sort = for_types_only(hidden, &code!(#hidden::tail(#witness).sort(#mark);));
    let expr_tokens = expr.to_token_stream();
    *expr = Expr::Verbatim(code! {
        if true && let __value = (#expr_tokens) {
            #sort
            if #hidden::is_work(#mark) { #call } else { #value }
        } else {
            #hidden::any_value()
        }
    });
}
