//! Finds the call whose error a way out passes on, so that a report continues that call's trace (rule 43).

use proc_macro2::Ident;
use quote::ToTokens;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Pat};

use crate::lower::instrument;
use crate::site::{ANY_CALL, PENDING, call_key};
use crate::tokens::{ends, is_named, is_variant, mentions};

/// Methods of a `Result` that give an `Err` only if they were called on one.
pub const ADAPTERS: &[&str] = &[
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
