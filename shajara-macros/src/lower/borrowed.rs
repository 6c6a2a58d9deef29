//! Says what to write when a `spawn!` or `daemon!` at a routine's top level borrows (rule 24).
//!
//! rustc refuses every such borrow, but knows nothing of `branch!`. So where the borrow is evident,
//! this pass gives the error itself. Where there may be one, it marks the primitive, whose
//! expansion then puts the advice in rustc's notes:
//!
//! ```text
//! spawn!(|| println!("{local}"))      =>  spawn!(|| { compile_error!(..); println!("{local}") })
//! spawn!(load(&local))                =>  spawn!(__shajara_may_borrow load(&local))
//! ```
//!
//! Soundness does not depend on this pass.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::visit_mut::{self, VisitMut};
use syn::{Arm, Block, Expr, FnArg, Item, Lit, Local, Macro, Pat, PatIdent, Signature, Stmt};
use syn::{StmtMacro, Type};

use super::discard::{SPAWNERS, is_spawner_call};
use super::known::TRANSPARENT;
use crate::PRIMITIVES;
use crate::crate_path::Hidden;
use crate::tokens::{arguments, invokes, is_named, mentions};

const MARK: &str = "__shajara_may_borrow";

/// The input of a primitive without its mark, if it has one.
pub fn take_mark(input: &TokenStream) -> Option<TokenStream> {
    let mut tokens = input.clone().into_iter();
    matches!(tokens.next(), Some(TokenTree::Ident(word)) if word == MARK).then(|| tokens.collect())
}

/// The parameters that are references with an elided lifetime, which is never `'static`.
pub fn lent_parameters(sig: &Signature) -> Vec<Ident> {
    let lent = |parameter: &FnArg| match parameter {
        FnArg::Receiver(it) if matches!(it.kind, syn::ReceiverKind::Reference(_, None, _)) => {
            Some(Ident::new("self", it.self_token.span))
        }
        FnArg::Receiver(_) => None,
        FnArg::Typed(it) => match (&*it.pat, &*it.ty) {
            (Pat::Ident(name), Type::Reference(ty))
                if ty.lifetime.is_none()
                    && it.attrs.is_empty()
                    && !matches!(*ty.elem, Type::Reference(_)) =>
            {
                Some(name.ident.clone())
            }
            _ => None,
        },
    };
    sig.inputs.iter().filter_map(lent).collect()
}

/// Checks the body of a routine, whose parameters are bound by `bindings`.
pub fn check(hidden: &Hidden, bindings: &TokenStream, lent: &[Ident], stmts: &mut [Stmt]) {
    let mut variables = Vec::new();
    let parameters = syn::parse::Parser::parse2(Block::parse_within, bindings.clone());
    for mut stmt in parameters.unwrap_or_default() {
        let mut found = Uses::default();
        found.visit_stmt_mut(&mut stmt);
        variables.extend(found.bound.into_iter().map(|name| (name, Holds::Anything)));
    }
    variables.extend(lent.iter().map(|name| (name.clone(), Holds::Loan)));
    let mut walk = Walk { hidden, variables };
    stmts.iter_mut().for_each(|stmt| walk.visit_stmt_mut(stmt));
}

#[derive(Clone, Copy, PartialEq)]
enum Holds {
    /// A reference that the caller has lent.
    Loan,
    Anything,
}

struct Walk<'a> {
    hidden: &'a Hidden,
    /// The routine's variables that are in scope, innermost last.
    variables: Vec<(Ident, Holds)>,
}

impl Walk<'_> {
    fn scoped(&mut self, visit: impl FnOnce(&mut Self)) {
        let outside = self.variables.len();
        visit(self);
        self.variables.truncate(outside);
    }

    fn check_spawn(&self, mac: &mut Macro) {
        let Ok(mut arguments) = arguments(mac) else {
            return;
        };
        let Some(work) = arguments.last_mut() else {
            return;
        };
        let mut uses = Uses::default();
        uses.visit_expr_mut(work);
        let (is_closure, moves) = match work {
            Expr::Closure(it) => (true, it.capture.is_some()),
            Expr::Async(it) => (true, it.capture.is_some()),
            _ => (false, false),
        };
        let mut may_borrow = false;
        for (name, how) in &uses.found {
            let Some((_, holds)) = self.variables.iter().rfind(|it| it.0 == *name) else {
                continue;
            };
            let is_only_borrowed = || {
                let mut own = uses.found.iter().filter(|it| it.0 == *name);
                own.all(|it| it.1 == Use::Borrowed)
            };
            let is_certain = is_closure && !uses.is_unclear(name);
            let own = match holds {
                // Without `move`, a field may lead to a borrow that is `'static`.
                Holds::Loan if is_certain && (moves || *how != Use::Field) => {
                    "give the work an owned value"
                }
                Holds::Anything if is_certain && !moves && is_only_borrowed() => {
                    "write `move` to give it to the work"
                }
                _ => {
                    may_borrow |=
                        *holds == Holds::Loan || !moves && (is_closure || *how != Use::Whole);
                    continue;
                }
            };
            let primitive = &mac.path.segments.last().expect("a path has a name").ident;
            let message = format!(
                "this `{primitive}!` cannot borrow `{name}`, since its process may outlive the \
                 routine: put it in `branch!(|| {{ .. }})`, which waits for it, or {own}"
            );
            let error = syn::Error::new(name.span(), message).into_compile_error();
            match work {
                Expr::Closure(it) => {
                    let body = &it.body;
                    *it.body = Expr::Verbatim(code!({ #error #body }));
                }
                _ => *work = Expr::Verbatim(code!({ #error #work })),
            }
            mac.tokens = arguments.into_token_stream();
            return;
        }
        if may_borrow {
            let (mark, arguments) = (Ident::new(MARK, mac.bang_token.span), &mac.tokens);
            mac.tokens = code!(#mark #arguments);
        }
    }
}

impl VisitMut for Walk<'_> {
    fn visit_block_mut(&mut self, block: &mut Block) {
        self.scoped(|walk| visit_mut::visit_block_mut(walk, block));
    }

    fn visit_arm_mut(&mut self, arm: &mut Arm) {
        self.scoped(|walk| visit_mut::visit_arm_mut(walk, arm));
    }

    fn visit_local_mut(&mut self, local: &mut Local) {
        if let Some(init) = &mut local.init {
            self.visit_local_init_mut(init);
        }
        self.visit_pat_mut(&mut local.pat);
    }

    fn visit_pat_ident_mut(&mut self, binding: &mut PatIdent) {
        // A capital names a constant or a variant.
        if !binding.ident.to_string().starts_with(char::is_uppercase) {
            (self.variables).push((binding.ident.clone(), Holds::Anything));
        }
        visit_mut::visit_pat_ident_mut(self, binding);
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Closure(_) | Expr::Async(_) | Expr::Const(_) => {}
            Expr::If(_) | Expr::While(_) | Expr::ForLoop(_) => {
                self.scoped(|walk| visit_mut::visit_expr_mut(walk, expr));
            }
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }

    fn visit_item_mut(&mut self, _: &mut Item) {}

    fn visit_stmt_macro_mut(&mut self, stmt: &mut StmtMacro) {
        self.visit_macro_mut(&mut stmt.mac);
        // A macro such as `clone!(name)` may bind the name anew.
        if !takes_expressions(&stmt.mac) {
            let named = self.variables.iter_mut();
            let named = named.filter(|it| mentions(&stmt.mac.tokens, &|word| *word == it.0));
            named.for_each(|it| it.1 = Holds::Anything);
        }
    }

    fn visit_macro_mut(&mut self, mac: &mut Macro) {
        if is_spawner_call(self.hidden, mac) {
            self.check_spawn(mac);
        }
    }
}

/// Whether `body` has anything for [`check`] to look at.
pub fn applies_to(body: &TokenStream) -> bool {
    invokes(body, SPAWNERS)
}

fn takes_expressions(mac: &Macro) -> bool {
    [PRIMITIVES, TRANSPARENT, &["defer"]]
        .iter()
        .any(|names| is_named(mac, names))
}

#[derive(Clone, Copy, PartialEq)]
enum Use {
    /// `&name`, or an argument to be formatted.
    Borrowed,
    /// `name.field`.
    Field,
    /// `name.method()`.
    Receiver,
    Whole,
}

/// The names that some code uses, and those that it binds.
#[derive(Default)]
struct Uses {
    found: Vec<(Ident, Use)>,
    bound: Vec<Ident>,
    /// The arguments of macros that may do anything with them.
    opaque: TokenStream,
}

impl Uses {
    fn is_unclear(&self, name: &Ident) -> bool {
        self.bound.contains(name) || mentions(&self.opaque, &|word| word == name)
    }

    fn visit_as(&mut self, expr: &mut Expr, how: Use) {
        match expr {
            Expr::Path(it) => (self.found).extend(it.path.get_ident().map(|it| (it.clone(), how))),
            _ => self.visit_expr_mut(expr),
        }
    }

    /// Takes the arguments of `println!` or the like, from its format string on.
    fn visit_formatted<'a>(&mut self, arguments: impl Iterator<Item = &'a mut Expr>) {
        for (index, argument) in arguments.enumerate() {
            match argument {
                Expr::Lit(syn::ExprLit {
                    lit: Lit::Str(text),
                    ..
                }) if index == 0 => {
                    for field in text.value().replace("{{", "").split('{').skip(1) {
                        let name = field.split([':', '}']).next().unwrap_or_default();
                        if let Ok(mut name) = syn::parse_str::<Ident>(name) {
                            name.set_span(text.span());
                            self.found.push((name, Use::Borrowed));
                        }
                    }
                }
                Expr::Assign(named) => named.to_tokens(&mut self.opaque),
                _ => self.visit_as(argument, Use::Borrowed),
            }
        }
    }
}

impl VisitMut for Uses {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Path(_) => self.visit_as(expr, Use::Whole),
            Expr::Reference(it) => self.visit_as(&mut it.expr, Use::Borrowed),
            Expr::Field(it) => self.visit_as(&mut it.base, Use::Field),
            Expr::MethodCall(it) => {
                self.visit_as(&mut it.receiver, Use::Receiver);
                it.args.iter_mut().for_each(|it| self.visit_expr_mut(it));
            }
            // A nested `move` takes what it uses, however it uses it.
            Expr::Closure(syn::ExprClosure {
                capture: Some(_), ..
            })
            | Expr::Async(syn::ExprAsync {
                capture: Some(_), ..
            }) => {
                let outside = self.found.len();
                visit_mut::visit_expr_mut(self, expr);
                (self.found[outside..].iter_mut()).for_each(|it| it.1 = Use::Whole);
            }
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }

    fn visit_pat_ident_mut(&mut self, binding: &mut PatIdent) {
        self.bound.push(binding.ident.clone());
        visit_mut::visit_pat_ident_mut(self, binding);
    }

    fn visit_item_mut(&mut self, item: &mut Item) {
        item.to_tokens(&mut self.opaque);
    }

    fn visit_macro_mut(&mut self, mac: &mut Macro) {
        let formats = ["eprint", "eprintln", "format", "print", "println"];
        match arguments(mac) {
            Ok(mut arguments) if is_named(mac, &formats) => {
                self.visit_formatted(arguments.iter_mut());
            }
            Ok(mut arguments) => {
                for argument in &mut arguments {
                    // An option's name is no variable.
                    let is_option = matches!(argument, Expr::Assign(_) | Expr::Path(_));
                    if is_option || !is_named(mac, PRIMITIVES) {
                        argument.to_tokens(&mut self.opaque);
                    }
                    self.visit_expr_mut(argument);
                }
            }
            Err(_) => mac.tokens.to_tokens(&mut self.opaque),
        }
    }
}
