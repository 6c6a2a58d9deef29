//! Refuses a `defer!` whose cleanup would not run when it seems to.
//!
//! ```text
//! if cond { defer!(cleanup); }                    // runs at once
//! defer!(cleanup); if cond { drop(earlier); }     // `earlier` drops first, whatever `cond` is
//! ```
//!
//! The second is so because the rest of the block is an `async` block, which owns whatever it may
//! move. Only `drop` is refused: any other use may be a copy, or move a value whose drop does nothing.
//!
//! Each error becomes a statement of the block, which is still lowered, so no other error follows.

use std::slice;

use proc_macro2::Ident;
use quote::ToTokens;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Block, Expr, Item, PatIdent, Stmt};

use super::discard::is_drop;
use crate::crate_path::Hidden;
use crate::lower::defer;
use crate::tokens::{mentions, ungroup};

const RUNS_AT_ONCE: &str = "this `defer!` ends its branch, so its cleanup would run at once: for \
    conditional cleanup, write `defer!(if cond { .. });` before the `if` or `match`";

/// Checks a block's own statements. Nested blocks are visited separately.
pub fn check(hidden: &Hidden, stmts: &mut Vec<Stmt>) {
    for stmt in &mut *stmts {
        Branches { hidden }.visit_stmt_mut(stmt);
    }
    let Some(position) = defer::position(hidden, stmts) else {
        return;
    };
    for name in conditional_drops(hidden, &mut stmts[position + 1..]) {
        let message = format!(
            "`{name}` would drop before the cleanup of the `defer!` above, even when this branch \
             is not taken: write `let mut {name} = Some({name});` before the `defer!`, and \
             `drop({name}.take())` here"
        );
        stmts.insert(position, error(&[], &name, &message));
    }
}

fn error(attrs: &[Attribute], at: impl ToTokens, message: &str) -> Stmt {
    let error = syn::Error::new_spanned(at, message).into_compile_error();
    syn::parse_quote!(#(#attrs)* #error)
}

/// Finds the branches that end in a `defer!`.
struct Branches<'a> {
    hidden: &'a Hidden,
}

impl Branches<'_> {
    fn is_defer(&self, stmt: &mut Stmt) -> bool {
        defer::position(self.hidden, slice::from_mut(stmt)).is_some()
    }

    fn check_block(&self, block: &mut Block) {
        let mut stmts = block.stmts.iter_mut();
        let Some(last) = stmts.rfind(|stmt| !matches!(stmt, Stmt::Item(_))) else {
            return;
        };
        let is_defer = self.is_defer(last);
        let error = match last {
            Stmt::Macro(it) if is_defer => error(&it.attrs, &it.mac, RUNS_AT_ONCE),
            Stmt::Expr(Expr::Macro(it), semicolon) if is_defer => {
                semicolon.get_or_insert_default();
                error(&it.attrs, &it.mac, RUNS_AT_ONCE)
            }
            Stmt::Expr(last, _) => return self.check_body(last),
            _ => return,
        };
        block.stmts.push(error);
    }

    fn check_body(&self, body: &mut Expr) {
        ungroup(body);
        match body {
            Expr::Block(it) => self.check_block(&mut it.block),
            Expr::Unsafe(it) => self.check_block(&mut it.block),
            Expr::Macro(_) if self.is_defer(&mut Stmt::Expr(body.clone(), None)) => {
                let error = syn::Error::new_spanned(&body, RUNS_AT_ONCE);
                *body = Expr::Verbatim(error.into_compile_error());
            }
            _ => {}
        }
    }
}

impl VisitMut for Branches<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Closure(_) => return,
            Expr::If(it) => {
                self.check_block(&mut it.then_branch);
                if let Some((_, otherwise)) = &mut it.else_branch {
                    self.check_body(otherwise);
                }
            }
            Expr::Match(it) => {
                for arm in &mut it.arms {
                    self.check_body(&mut arm.body);
                }
            }
            _ => {}
        }
        visit_mut::visit_expr_mut(self, expr);
    }

    fn visit_block_mut(&mut self, _: &mut Block) {}

    fn visit_item_mut(&mut self, _: &mut Item) {}
}

/// The earlier locals that `rest` drops in a branch, and evidently keeps on another path.
fn conditional_drops(hidden: &Hidden, rest: &mut [Stmt]) -> Vec<Ident> {
    let mut drops = Drops::default();
    // What follows another `defer!` is checked with that one.
    let next = defer::position(hidden, rest).unwrap_or(rest.len());
    let (own, later) = rest.split_at_mut(next);
    for stmt in own {
        drops.visit_stmt_mut(stmt);
    }
    let is_used_later = |name: &Ident| later.iter().any(|stmt| names(stmt, name));
    drops
        .found
        .retain(|name| !drops.declared.contains(name) && !is_used_later(name));
    drops.found
}

fn names(code: &impl ToTokens, name: &Ident) -> bool {
    mentions(code, &|word| word == name)
}

#[derive(Default)]
struct Drops {
    found: Vec<Ident>,
    declared: Vec<Ident>,
    /// The argument of each `drop` so far.
    dropped: Vec<Ident>,
}

impl VisitMut for Drops {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if matches!(expr, Expr::Closure(_) | Expr::Async(_)) {
            return;
        }
        let outside = self.dropped.len();
        visit_mut::visit_expr_mut(self, expr);
        if let Expr::Call(call) = expr
            && is_drop(call)
            && let Expr::Path(value) = &call.args[0]
        {
            self.dropped.extend(value.path.get_ident().cloned());
        }
        for name in &self.dropped[outside..] {
            let is_kept = match &*expr {
                Expr::If(it) => {
                    let otherwise = it.else_branch.as_ref().map(|(_, otherwise)| otherwise);
                    names(&it.then_branch, name) != names(&otherwise, name)
                }
                Expr::Match(it) => it.arms.iter().any(|arm| !names(&arm.body, name)),
                _ => false,
            };
            if is_kept && !self.found.contains(name) {
                self.found.push(name.clone());
            }
        }
    }

    fn visit_stmt_mut(&mut self, stmt: &mut Stmt) {
        // The path that kept the value may move it here.
        self.found.retain(|name| !names(stmt, name));
        visit_mut::visit_stmt_mut(self, stmt);
    }

    fn visit_pat_ident_mut(&mut self, binding: &mut PatIdent) {
        self.declared.push(binding.ident.clone());
    }

    fn visit_item_mut(&mut self, _: &mut Item) {}
}
