//! Finds a frame's opening `defer!`s, which run even if its process is cancelled before it starts
//! (rule 9), and marks where such a process stops.
//!
//! ```text
//! let file = open(); defer!(a); rest      =>  let file = open(); defer!(a); opened().await; rest
//! defer!(a); call!(f(x))?; rest           =>  defer!(a); /* a forwarding token */ call!(f(x))?; rest
//! ```
//!
//! A `defer!` is opening if it stands at the frame's top level, or in plain blocks there, before the
//! frame's first wait. A frame *forwards* if a `call!` with simple arguments is its first statement,
//! or the first after its last opening `defer!`, not counting `let`s with simple values. The callee
//! then decides where to stop.
//!
//! Soundness does not depend on this analysis. If it misses a wait, the process stops at that wait.

use std::ops::ControlFlow;
use std::slice;

use proc_macro2::TokenStream;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Item, Macro, Stmt, UnOp};

use super::frame::Frame;
use super::known::{SCOPED, WAITING_MACROS};
use super::{defer, instrument};
use crate::crate_path::Hidden;
use crate::editor;
use crate::tokens::{arguments, invokes, is_named, mentions, ungroup};

/// The macros that may suspend their process.
const SUSPENDING: [&[&str]; 3] = [
    SCOPED,
    &["call", "cancel", "cede", "emit", "sleep"],
    WAITING_MACROS,
];

/// The methods that only copy or convert their receiver.
const CONVERTING_METHODS: &[&str] = &[
    "as_ref",
    "as_str",
    "boxed",
    "boxed_local",
    "clone",
    "into",
    "to_owned",
    "to_path_buf",
    "to_string",
    "to_vec",
];

/// The functions that only copy, convert or wrap their argument.
const CONVERTING_FUNCTIONS: &[&str] = &["Some", "clone", "from", "from_millis", "from_secs"];

/// Marks the stop in a frame's statements, and says whether the frame has opening `defer!`s or
/// forwards. Call it before the statements are lowered.
pub fn mark(frame: &Frame<'_>, stmts: &mut Vec<Stmt>) -> bool {
    if editor::is_active() {
        return false;
    }
    let hidden = frame.hidden;
    let mut stmts = instrument::written_body(stmts);
    let mut last = None;
    if has_defer(hidden, stmts) {
        let _ = find_last(hidden, stmts, &mut Vec::new(), &mut last);
    }
    let Some((blocks, index)) = last else {
        return forward(frame, stmts, 0);
    };
    for block in blocks {
        stmts = plain_block(&mut stmts[block]).expect("`find_last` went into this block");
    }
    if !forward(frame, stmts, index + 1) {
        stmts.insert(index + 1, in_place(code!(#hidden::opened().await;)));
    }
    true
}

/// Generated statements that, unlike items, are not moved ahead of a `defer!`.
fn in_place(stmts: TokenStream) -> Stmt {
    Stmt::Expr(Expr::Verbatim(stmts), None)
}

fn plain_block(stmt: &mut Stmt) -> Option<&mut Vec<Stmt>> {
    let Stmt::Expr(expr, _) = stmt else {
        return None;
    };
    ungroup(expr);
    match expr {
        Expr::Block(block) if block.label.is_none() => Some(&mut block.block.stmts),
        _ => None,
    }
}

fn is_defer(hidden: &Hidden, stmt: &mut Stmt) -> bool {
    defer::position(hidden, slice::from_mut(stmt)).is_some()
}

fn has_defer(hidden: &Hidden, stmts: &mut [Stmt]) -> bool {
    stmts.iter_mut().any(|stmt| {
        is_defer(hidden, stmt) || plain_block(stmt).is_some_and(|inner| has_defer(hidden, inner))
    })
}

/// Walks `stmts` up to the first wait, and sets `last` to the path of each `defer!` found: the
/// indices of the blocks around it, then its own. `blocks` is the path to `stmts`.
fn find_last(
    hidden: &Hidden,
    stmts: &mut [Stmt],
    blocks: &mut Vec<usize>,
    last: &mut Option<(Vec<usize>, usize)>,
) -> ControlFlow<()> {
    for (index, stmt) in stmts.iter_mut().enumerate() {
        if is_defer(hidden, stmt) {
            *last = Some((blocks.clone(), index));
        } else if let Some(inner) = plain_block(stmt) {
            blocks.push(index);
            find_last(hidden, inner, blocks, last)?;
            blocks.pop();
        } else {
            let mut waits = Waits(false);
            waits.visit_stmt_mut(stmt);
            if waits.0 {
                return ControlFlow::Break(());
            }
        }
    }
    ControlFlow::Continue(())
}

/// Whether the visited code may suspend its frame.
struct Waits(bool);

impl VisitMut for Waits {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Await(_) => self.0 = true,
            Expr::Closure(_) | Expr::Async(_) => {}
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }

    fn visit_item_mut(&mut self, _: &mut Item) {}

    fn visit_macro_mut(&mut self, mac: &mut Macro) {
        if SUSPENDING.iter().any(|names| is_named(mac, names)) {
            self.0 = true;
            return;
        }
        let may_wait = |tokens| {
            mentions(tokens, &|word| word == "await")
                || SUSPENDING.iter().any(|names| invokes(tokens, names))
        };
        if is_named(mac, &["defer"]) || !may_wait(&mac.tokens) {
            return;
        }
        // The wait may be inside closure work, as in `spawn!(|| sleep!(1s))`.
        match arguments(mac) {
            Ok(mut arguments) => arguments.iter_mut().for_each(|it| self.visit_expr_mut(it)),
            Err(_) => self.0 = true,
        }
    }
}

/// If the first statement from `start` on is a forwarding `call!`, gives that statement a token that
/// says so. The call's own tokens stay as they are, since the macro may be the user's.
fn forward(frame: &Frame<'_>, stmts: &mut Vec<Stmt>, start: usize) -> bool {
    let Some(index) = (start..stmts.len()).find(|&it| !takes_nothing(&stmts[it])) else {
        return false;
    };
    if let Some(inner) = plain_block(&mut stmts[index]) {
        return forward(frame, inner, 0);
    }
    let forwards = match &stmts[index] {
        Stmt::Macro(stmt) => stmt.attrs.is_empty() && is_simple_call(&stmt.mac),
        Stmt::Expr(expr, _) => starts_with_a_simple_call(expr),
        Stmt::Local(local) => {
            let value = local.init.as_ref().filter(|_| local.attrs.is_empty());
            value.is_some_and(|value| starts_with_a_simple_call(&value.expr))
        }
        Stmt::Item(_) => false,
    };
    if forwards {
        if index + 1 < stmts.len() {
            stmts.insert(index + 1, in_place(frame.define_token()));
        }
        stmts.insert(index, in_place(frame.define_forwarding_token()));
    }
    forwards
}

/// An item, or a `let` that gives a name to a simple value.
fn takes_nothing(stmt: &Stmt) -> bool {
    match stmt {
        Stmt::Item(_) => true,
        Stmt::Local(local) => local
            .init
            .as_ref()
            .is_some_and(|init| init.diverge.is_none() && is_simple(&init.expr)),
        _ => false,
    }
}

/// A simple `call!`, bare or under `?`, `return` or `Ok(..)`.
fn starts_with_a_simple_call(expr: &Expr) -> bool {
    let inner = match expr {
        Expr::Macro(it) => return it.attrs.is_empty() && is_simple_call(&it.mac),
        Expr::Group(it) => Some(&*it.expr),
        Expr::Paren(it) => Some(&*it.expr),
        Expr::Try(it) => Some(&*it.expr),
        Expr::Return(it) => it.expr.as_deref(),
        Expr::Call(it) if ends_in(&it.func, "Ok") => it.args.first(),
        _ => None,
    };
    inner.is_some_and(starts_with_a_simple_call)
}

fn is_simple_call(mac: &Macro) -> bool {
    is_named(mac, &["call"]) && arguments(mac).is_ok_and(|it| it.iter().all(is_simple_routine))
}

/// A simple value, or a call of a function or method with simple arguments, boxed or not.
fn is_simple_routine(expr: &Expr) -> bool {
    match expr {
        Expr::Group(it) => is_simple_routine(&it.expr),
        Expr::MethodCall(it) if it.method == "boxed" || it.method == "boxed_local" => {
            is_simple_routine(&it.receiver)
        }
        Expr::MethodCall(it) => is_simple(&it.receiver) && it.args.iter().all(is_simple),
        Expr::Call(it) => is_simple(&it.func) && it.args.iter().all(is_simple),
        _ => is_simple(expr),
    }
}

/// Whether evaluating `expr` takes nothing that would be missed if the callee never ran.
fn is_simple(expr: &Expr) -> bool {
    match expr {
        Expr::Path(_) | Expr::Lit(_) => true,
        Expr::Group(it) => is_simple(&it.expr),
        Expr::Paren(it) => is_simple(&it.expr),
        Expr::Reference(it) => is_simple(&it.expr),
        Expr::Field(it) => is_simple(&it.base),
        Expr::Unary(it) => matches!(it.op, UnOp::Deref(_) | UnOp::Neg(_)) && is_simple(&it.expr),
        Expr::Call(it) => {
            let is_called = |name: &&str| ends_in(&it.func, name);
            CONVERTING_FUNCTIONS.iter().any(is_called) && it.args.iter().all(is_simple)
        }
        Expr::MethodCall(it) => {
            it.args.is_empty()
                && CONVERTING_METHODS.iter().any(|name| it.method == name)
                && is_simple(&it.receiver)
        }
        _ => false,
    }
}

/// Whether `expr` is a path whose last segment is `name`.
fn ends_in(expr: &Expr, name: &str) -> bool {
    matches!(expr, Expr::Path(it) if it.path.segments.last().is_some_and(|last| last.ident == name))
}
