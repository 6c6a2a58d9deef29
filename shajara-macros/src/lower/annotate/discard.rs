//! Finds each `spawn!` and `daemon!` whose handle is discarded.
//!
//! A macro cannot see the code around it. So the walk over a frame puts a mark before the arguments,
//! and the primitive takes it off and checks the work's value (rule 27):
//!
//! ```text
//! spawn!(work);       =>  spawn!(__shajara_discarded work);
//! ```

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, ExprCall, Item, Macro, Pat, Stmt};

use crate::crate_path::Hidden;
use crate::lower::known::{is_spawner, is_spawner_call, primitive};
use crate::tokens::{is_punct, mentions, name_of, take_mark};

pub const MARK: &str = "__shajara_discarded";

/// Marks the handles that a block's own statements discard. Nested blocks are visited separately.
pub fn mark_statements(hidden: &Hidden, stmts: &mut [Stmt]) {
    let mut marker = Marker { hidden };
    let mut remaining = stmts;
    while let [stmt, following @ ..] = remaining {
        match stmt {
            Stmt::Macro(stmt) if stmt.semi_token.is_some() => marker.mark(&mut stmt.mac),
            Stmt::Expr(expr, Some(_)) => marker.discard(expr),
            Stmt::Local(local) => {
                if let Some(init) = &mut local.init
                    && is_unused(&local.pat, following)
                {
                    marker.discard(&mut init.expr);
                }
            }
            _ => {}
        }
        marker.visit_stmt_mut(stmt);
        remaining = following;
    }
}

/// Marks the handles that are discarded in the blocks among another macro's arguments, such as the
/// arms of `select!`. A primitive walks its arguments itself.
pub fn mark_in_arguments(hidden: &Hidden, mac: &mut Macro) {
    if primitive(name_of(mac)).is_none() && mentions(&mac.tokens, &is_spawner) {
        // Whatever its delimiter, the macro may take its arguments as statements.
        mac.tokens = mark_in_tokens(hidden, mac.tokens.clone(), Delimiter::Brace);
    }
}

/// Leaves every token as it is, but for the marks: the macro may have a syntax of its own.
fn mark_in_tokens(hidden: &Hidden, tokens: TokenStream, around: Delimiter) -> TokenStream {
    let is_block = around == Delimiter::Brace;
    let mut tokens = Vec::from_iter(tokens);
    for index in 0..tokens.len() {
        let TokenTree::Group(group) = &tokens[index] else {
            continue;
        };
        let ends_a_statement = tokens.get(index + 1).is_some_and(|it| is_punct(it, ';'));
        let inner = if is_block && ends_a_statement && discards(hidden, &tokens[..index]) {
            marked(group.stream())
        } else if mentions(group, &is_spawner) {
            mark_in_tokens(hidden, group.stream(), group.delimiter())
        } else {
            continue;
        };
        let mut changed = Group::new(group.delimiter(), inner);
        changed.set_span(group.span());
        tokens[index] = changed.into();
    }
    tokens.into_iter().collect()
}

/// Whether `tokens` end in `spawn!` or `daemon!`, at the start of a statement or after `_ =`.
fn discards(hidden: &Hidden, tokens: &[TokenTree]) -> bool {
    let [before @ .., TokenTree::Ident(name), bang] = tokens else {
        return false;
    };
    let before = match before {
        [before @ .., TokenTree::Ident(root), _, colon]
            if hidden.is_named(root) && is_punct(colon, ':') =>
        {
            before
        }
        _ => before,
    };
    let is_discarded = match before {
        [] => true,
        [.., TokenTree::Ident(place), equals] if is_punct(equals, '=') => place == "_",
        [.., TokenTree::Group(group)] => group.delimiter() == Delimiter::Brace,
        [.., last] => is_punct(last, ';'),
    };
    is_discarded && is_punct(bang, '!') && is_spawner(name)
}

fn marked(mut arguments: TokenStream) -> TokenStream {
    take_mark(&mut arguments, MARK);
    let mark = Ident::new(MARK, Span::mixed_site());
    code!(#mark #arguments)
}

/// Whether the pattern is `_`, or a name such as `_handle` that is not used. rustc warns of any
/// other unused name.
fn is_unused(pattern: &Pat, following: &[Stmt]) -> bool {
    match pattern {
        Pat::Wild(_) => true,
        Pat::Type(typed) => is_unused(&typed.pat, following),
        Pat::Ident(binding) => {
            let uses_it = |stmt| mentions(stmt, &|word| *word == binding.ident);
            binding.ident.to_string().starts_with('_') && !following.iter().any(uses_it)
        }
        _ => false,
    }
}

/// Whether the call is `drop(value)`, under any path that ends in `mem`.
pub(super) fn is_drop(call: &ExprCall) -> bool {
    let Expr::Path(function) = &*call.func else {
        return false;
    };
    let mut names = function.path.segments.iter().rev().map(|it| &it.ident);
    call.args.len() == 1
        && names.next().is_some_and(|name| name == "drop")
        && names.next().is_none_or(|module| module == "mem")
}

struct Marker<'a> {
    hidden: &'a Hidden,
}

impl Marker<'_> {
    /// Marks each primitive that can give `expr` its value.
    fn discard(&self, expr: &mut Expr) {
        match expr {
            Expr::Macro(it) => self.mark(&mut it.mac),
            Expr::Group(it) => self.discard(&mut it.expr),
            Expr::Paren(it) => self.discard(&mut it.expr),
            Expr::Block(it) => self.discard_block(&mut it.block),
            Expr::Unsafe(it) => self.discard_block(&mut it.block),
            Expr::Tuple(it) => it.elems.iter_mut().for_each(|part| self.discard(part)),
            Expr::Array(it) => it.elems.iter_mut().for_each(|part| self.discard(part)),
            Expr::Match(it) => {
                for arm in &mut it.arms {
                    self.discard(&mut arm.body);
                }
            }
            Expr::If(it) => {
                self.discard_block(&mut it.then_branch);
                if let Some((_, otherwise)) = &mut it.else_branch {
                    self.discard(otherwise);
                }
            }
            _ => {}
        }
    }

    fn discard_block(&self, block: &mut Block) {
        match block.stmts.last_mut() {
            Some(Stmt::Expr(value, None)) => self.discard(value),
            Some(Stmt::Macro(value)) => self.mark(&mut value.mac),
            _ => {}
        }
    }

    fn mark(&self, mac: &mut Macro) {
        if is_spawner_call(self.hidden, mac) {
            mac.tokens = marked(mac.tokens.clone());
        }
    }
}

impl VisitMut for Marker<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Closure(_) => return,
            Expr::Assign(it) if matches!(*it.left, Expr::Infer(_)) => self.discard(&mut it.right),
            Expr::Call(it) if is_drop(it) => self.discard(&mut it.args[0]),
            _ => {}
        }
        visit_mut::visit_expr_mut(self, expr);
    }

    fn visit_block_mut(&mut self, _: &mut Block) {}

    fn visit_item_mut(&mut self, item: &mut Item) {
        if let Item::Macro(definition) = item {
            mark_in_arguments(self.hidden, &mut definition.mac);
        }
    }
}
