//! What the `?`s of a frame, and the values that it ends with, say about its error type.

use proc_macro2::Span;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Item, Macro, Stmt};

use super::known::{has_lowered_arguments, opens_a_scope};
use crate::tokens::{arguments, is_variant, mentions, name_of};

/// Whether the frame has a `?` whose error may not be a `ScopeError`.
pub fn tries_other_errors(stmts: &mut [Stmt]) -> bool {
    first_try(stmts, |operand| !opens_a_scope(operand)).is_some()
}

/// The frame's first `?` whose operand passes `test`.
pub fn first_try(stmts: &mut [Stmt], test: fn(&Expr) -> bool) -> Option<Span> {
    struct FirstTry(Option<Span>, fn(&Expr) -> bool);

    impl VisitMut for FirstTry {
        fn visit_expr_mut(&mut self, expr: &mut Expr) {
            match expr {
                Expr::Try(it) if self.1(&it.expr) => {
                    self.0 = self.0.or(Some(it.question_token.span))
                }
                Expr::Closure(_) | Expr::Async(_) | Expr::Const(_) => {}
                _ => visit_mut::visit_expr_mut(self, expr),
            }
        }

        fn visit_item_mut(&mut self, _: &mut Item) {}

        fn visit_macro_mut(&mut self, mac: &mut Macro) {
            if has_lowered_arguments(name_of(mac)) {
                (arguments(mac).iter_mut().flatten()).for_each(|it| self.visit_expr_mut(it));
            }
        }
    }

    let mut first = FirstTry(None, test);
    stmts.iter_mut().for_each(|it| first.visit_stmt_mut(it));
    first.0
}

/// Whether a value that closure work gives may decide its error type, which otherwise is `BoxError`.
/// That of a child scope does not if the frame `converts_scopes`.
pub fn decides_error(stmts: &[Stmt], converts_scopes: bool) -> bool {
    struct Returns(bool, bool);

    impl Returns {
        fn add(&mut self, output: &Expr) {
            let mut found = Vec::new();
            values(output, &mut found);
            let decides = found.into_iter().any(|value| match value {
                Expr::Call(it) if is_variant(value, "Ok") => {
                    let is_boxed =
                        mentions(&it.func, &|word| word == "BoxError" || word == "anyhow");
                    !is_boxed && mentions(&it.func, &|word| word != "Ok")
                }
                Expr::Call(it) if is_variant(value, "Err") => {
                    !matches!(it.args.first(), Some(Expr::MethodCall(it)) if it.method == "into")
                }
                Expr::Loop(it) => mentions(&it.body, &|word| word == "break"),
                Expr::Return(_) => false,
                _ => !(self.1 && opens_a_scope(value)),
            });
            self.0 |= decides;
        }
    }

    impl VisitMut for Returns {
        fn visit_expr_mut(&mut self, expr: &mut Expr) {
            if let Expr::Return(syn::ExprReturn { expr: Some(it), .. }) = expr {
                self.add(it);
            }
            visit_mut::visit_expr_mut(self, expr);
        }
    }

    let mut returns = Returns(false, converts_scopes);
    match stmts.last() {
        Some(Stmt::Expr(tail, None)) => returns.add(tail),
        Some(Stmt::Macro(tail)) => returns.0 = tail.semi_token.is_none(),
        _ => {}
    }
    stmts
        .to_vec()
        .iter_mut()
        .for_each(|stmt| returns.visit_stmt_mut(stmt));
    returns.0
}

/// Adds the expressions that may give `expr` its value.
pub fn values<'a>(expr: &'a Expr, found: &mut Vec<&'a Expr>) {
    let of_block = |block: &'a Block, found: &mut Vec<&'a Expr>| {
        if let Some(Stmt::Expr(value, None)) = block.stmts.last() {
            values(value, found);
        }
    };
    match expr {
        Expr::Block(it) => of_block(&it.block, found),
        Expr::If(it) => {
            of_block(&it.then_branch, found);
            it.else_branch.iter().for_each(|(_, it)| values(it, found));
        }
        Expr::Match(it) => it.arms.iter().for_each(|arm| values(&arm.body, found)),
        _ => found.push(expr),
    }
}
