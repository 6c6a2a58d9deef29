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

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote_spanned};
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Item, Pat, Stmt};

use super::frame::for_types_only;
use super::instrument;
use crate::PRIMITIVES;
use crate::crate_path::Hidden;
use crate::editor;
use crate::site::{call_key, line};
use crate::tokens::{as_argument, ends, is_named, mentions};

/// The key of a way out that only passes on what the frame within it gave.
const PENDING: u32 = u32::MAX;

/// The primitives that give a `Result<_, ScopeError>`.
pub(super) const SCOPED: &[&str] = &[
    "all",
    "any",
    "autonomy",
    "blocking",
    "branch",
    "consume",
    "each",
    "guard",
    "interruptible",
    "parallel",
    "race",
    "resumable",
    "retry",
    "serve",
    "shield",
    "timeout",
];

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

/// Macros whose arguments are expressions that they evaluate in place, and do not quote.
pub const TRANSPARENT: &[&str] = &[
    "assert_eq",
    "assert_ne",
    "eprint",
    "eprintln",
    "format",
    "print",
    "println",
    "vec",
    "write",
    "writeln",
];

/// Other macros that are known not to return from the function.
pub const STAYING: &[&str] = &[
    "anyhow",
    "assert",
    "bail",
    "dbg",
    "debug",
    "defer",
    "error",
    "info",
    "json",
    "matches",
    "panic",
    "todo",
    "trace",
    "unreachable",
    "warn",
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
    let value = as_argument(expr);
    let ((first, last), line) = (
        ends(&expr.to_token_stream()),
        line(hidden, at, source.unwrap_or(0)),
    );
    let (name, arguments) = match function {
        Wrapper::Tried => ("tried", code!(#value, #line)),
        Wrapper::Ensured => ("ensured", code!(#value, #line)),
        Wrapper::Passed => ("passed", code!(__ret, #value, #line)),
        Wrapper::Given => ("given", code!(__ret, #value, #line)),
        Wrapper::Sent => {
            // The output is learnt from a `return`, since another macro may not see `__ret`.
            let learn = for_types_only(hidden, &code!(return #hidden::never(__output);));
            let pass = code!(first=> #hidden::sent(__output, &__sent).pass(__sent));
            let pass = code!({ let __output = #hidden::Ret::<_, ()>::NEW; #learn #pass });
            ("tried", code!(match (#value) { __sent => #pass }, #line))
        }
    };
    // The call takes the user's own spans, so that an error in a `?` is shown at the `?`.
    let (root, name) = (hidden.root(first), Ident::new(name, first));
    let arguments = quote_spanned!(last=> (#arguments));
    *expr = Expr::Verbatim(quote_spanned!(first=> #root::__private::#name #arguments));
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
pub fn is_send(expr: &Expr) -> bool {
    match expr {
        Expr::Await(it) => matches!(&*it.base, Expr::MethodCall(it) if it.method == "send"),
        Expr::MethodCall(it) => it.method == "try_send",
        _ => false,
    }
}

/// A check that says to write `Ok(..)`, if the frame has a `?` and its value is no `Result`.
pub fn check_ending(hidden: &Hidden, stmts: &mut [Stmt]) -> Option<TokenStream> {
    struct FirstTry(Option<Span>);

    impl VisitMut for FirstTry {
        fn visit_expr_mut(&mut self, expr: &mut Expr) {
            match expr {
                Expr::Try(it) => self.0 = self.0.or(Some(it.question_token.span)),
                Expr::Closure(_) | Expr::Async(_) | Expr::Const(_) => {}
                _ => visit_mut::visit_expr_mut(self, expr),
            }
        }

        fn visit_item_mut(&mut self, _: &mut Item) {}
    }

    let mut first = FirstTry(None);
    stmts.iter_mut().for_each(|it| first.visit_stmt_mut(it));
    let at = first.0.filter(|_| !editor::is_active())?;
    let path = hidden.at(at);
    Some(for_types_only(hidden, &code!(at=> #path::can_fail(__ret);)))
}

/// Whether a value that closure work gives may decide its error type, which otherwise is `BoxError`.
pub fn decides_error(stmts: &[Stmt]) -> bool {
    struct Returns(bool);

    impl Returns {
        fn add(&mut self, output: &Expr) {
            let mut found = Vec::new();
            values(output, &mut found);
            self.0 |= found.into_iter().any(|value| match value {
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
                _ => true,
            });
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

    let mut returns = Returns(false);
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
fn values<'a>(expr: &'a Expr, found: &mut Vec<&'a Expr>) {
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

/// The line that an `Err` of the frame came from, if no way out has said. It is 0 if some macro in the
/// frame may return too.
pub fn tail_line(stmts: &[Stmt]) -> usize {
    let Some(Stmt::Expr(tail, None)) = stmts.last().filter(|_| !editor::is_active()) else {
        return 0;
    };
    let mut unwrapped = Vec::new();
    values(tail, &mut unwrapped);
    unwrapped.retain(|value| !is_variant(value, "Ok") && !is_variant(value, "Err"));
    let value = match unwrapped[..] {
        [] => return 0,
        [only] => only,
        _ => tail,
    };
    match stmts
        .iter()
        .any(|stmt| has_unknown_macro(stmt.to_token_stream()))
    {
        true => 0,
        false => ends(&value.to_token_stream()).0.unwrap().line(),
    }
}

fn has_unknown_macro(tokens: TokenStream) -> bool {
    let is_known = |name: &str| {
        [PRIMITIVES, TRANSPARENT, STAYING]
            .iter()
            .any(|it| it.contains(&name))
    };
    let tokens = Vec::from_iter(tokens);
    tokens.iter().enumerate().any(|(index, token)| {
        let TokenTree::Group(group) = token else {
            return false;
        };
        let is_unknown = matches!(&tokens[..index], [.., TokenTree::Ident(name), TokenTree::Punct(bang)]
            if bang.as_char() == '!' && name != "if" && name != "while"
                && !is_known(&name.to_string()));
        is_unknown || has_unknown_macro(group.stream())
    })
}
