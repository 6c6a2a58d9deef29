//! The arguments that are work: checks their form, and makes jobs of them.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::{Block, Expr, ExprClosure, Lit, Stmt};

use super::Call;
use crate::lower::annotate;
use crate::lower::body::{BlockKind, Body, Place};
use crate::lower::work::{Closure, Parameter, ValueType, kind_check};
use crate::tokens::ends;

/// The scope that a job will run in, which decides what the `spawn!`s inside it may borrow.
#[derive(Clone, Copy)]
pub enum Placement {
    CurrentScope,
    ChildScope,
    /// A child scope under `keep`, whose daemons may go on in the current one. The primitive declares
    /// `__cx`, the current scope's token.
    Keeping,
}

impl Call<'_> {
    /// The job of the last arguments: a name, if there is one, and work.
    pub(super) fn named_job(&mut self, placement: Placement) -> TokenStream {
        let name = self.job_name();
        self.job(&name, placement)
    }

    /// Takes the name that may stand before the last argument.
    pub(super) fn job_name(&mut self) -> TokenStream {
        self.reject_keep();
        if self.remaining() < 2 {
            return self.unnamed();
        }
        let name = self.next("a name");
        let is_no_name = match &name {
            Expr::Lit(literal) => !matches!(literal.lit, Lit::Str(_)),
            Expr::Closure(_) | Expr::Async(_) => true,
            _ => false,
        };
        if is_no_name {
            let message = format!(
                "only a name, such as \"fetch\", may stand before the work: write `{}`",
                self.usage
            );
            self.errors.at(&name, message);
        }
        self.lower(name).into_token_stream()
    }

    pub(super) fn unnamed(&self) -> TokenStream {
        let hidden = self.hidden;
        code!(#hidden::Unnamed)
    }

    /// The job of the next argument.
    pub(super) fn job(&mut self, name: &TokenStream, placement: Placement) -> TokenStream {
        match self.next("work") {
            Expr::Closure(closure) => self.closure_job(name, closure, placement, Parameter::None),
            Expr::Block(block) if ends_in_a_closure(&block.block) => {
                self.job_with_setup(name, block.block, placement)
            }
            mut work => {
                let value_type = match work {
                    Expr::Async(_) => ValueType::Inferred,
                    _ => ValueType::Declared,
                };
                if let Expr::Async(it) = &mut work {
                    annotate::async_work(self.hidden, &mut it.block);
                }
                let work = self.lower(work).into_token_stream();
                let (hidden, site) = (self.hidden, self.job_site());
                let check = kind_check(hidden, "used", ends(&work), value_type);
                code!(#hidden::job(#name, #site, #work, #check))
            }
        }
    }

    /// The job of `{ let db = db.clone(); move || .. }`.
    fn job_with_setup(
        &mut self,
        name: &TokenStream,
        block: Block,
        placement: Placement,
    ) -> TokenStream {
        let mut setup = block.stmts;
        let Some(Stmt::Expr(Expr::Closure(closure), None)) = setup.pop() else {
            unreachable!("the caller has seen the closure");
        };
        Body::new(self.hidden, Place::Arguments).lower_block(&mut setup, BlockKind::Inner);
        let job = self.closure_job(&code!(__name), closure, placement, Parameter::None);
        code!({ let __name = #name; #(#setup)* #job })
    }

    pub(super) fn closure_job(
        &mut self,
        name: &TokenStream,
        closure: ExprClosure,
        placement: Placement,
        parameter: Parameter,
    ) -> TokenStream {
        self.check_closure(&closure, parameter);
        let hidden = self.hidden;
        let token = match placement {
            Placement::CurrentScope => self.token(),
            Placement::Keeping => code!(__cx),
            // The job holds this token, and the caller holds the job's type until the scope has
            // converged. So the lifetime that is inferred for it lasts that long.
            Placement::ChildScope => code!(unsafe { #hidden::Cx::new() }),
        };
        Closure {
            hidden,
            token,
            parameter,
            name: "",
            may_be_spawned: matches!(placement, Placement::CurrentScope)
                || parameter == Parameter::Item,
            is_top_level: self.is_top_level,
            emitter: None,
        }
        .lower(closure, "entry", &[name, &self.job_site()], "closure")
    }

    /// A real closure that makes a job of each value, from closure work with one parameter.
    pub(super) fn job_maker(&mut self, placement: Placement, parameter: Parameter) -> TokenStream {
        let Some(closure) = self.closure() else {
            return TokenStream::new();
        };
        let (capture, (first, last)) = (closure.capture, ends(&closure.to_token_stream()));
        let capture = capture.map(|_| code!(first=> move));
        let job = self.closure_job(&self.unnamed(), closure, placement, parameter);
        let job = code!(last=> { #job });
        code!(first=> #capture |__item| #job)
    }

    /// Calls `primitive` with `items` and the job maker of the next argument. A `move` closure is
    /// checked first, since rustc would only say that it cannot move out of a capture.
    pub(super) fn with_items(
        &mut self,
        items: TokenStream,
        placement: Placement,
        primitive: impl FnOnce(&Self, TokenStream, TokenStream) -> TokenStream,
    ) -> TokenStream {
        let moves = self.next_moves();
        let maker = self.job_maker(placement, Parameter::Item);
        if !moves {
            return primitive(self, items, maker);
        }
        let (hidden, call) = (self.hidden, primitive(self, code!(__items), code!(__maker)));
        code!(match #hidden::for_items(#items, #maker) { (__items, __maker) => #call })
    }

    /// The next argument, which must be closure work.
    pub(super) fn closure(&mut self) -> Option<ExprClosure> {
        self.reject_keep();
        match self.next("a closure") {
            Expr::Closure(closure) => return Some(closure),
            other if self.errors.is_empty() => {
                let message = format!("expected closure work here: write `{}`", self.usage);
                self.errors.at(other, message);
                self.skip_the_rest();
            }
            _ => {}
        }
        None
    }

    pub(super) fn check_closure(&mut self, closure: &ExprClosure, parameter: Parameter) {
        if let Some(word) = closure.asyncness {
            self.errors
                .at(word, "remove `async`: closure work can `.await` as it is");
        }
        let (count, wanted) = match parameter {
            Parameter::None if self.name == "parallel" => {
                let each = "`each!(items, parallel, |item| ..)`";
                (
                    0,
                    format!("no parameters: write `|| ..`, or for many items {each}"),
                )
            }
            Parameter::None => (0, "no parameters: write `|| ..`".to_owned()),
            _ => (1, format!("one parameter: write `{}`", self.usage)),
        };
        if closure.inputs.len() != count {
            let ExprClosure {
                inputs_begin,
                inputs,
                inputs_end,
                ..
            } = closure;
            let message = format!("the closure of `{}!` takes {wanted}", self.name);
            self.errors
                .at(code!(#inputs_begin #inputs #inputs_end), message);
        }
    }

    pub(super) fn job_site(&self) -> TokenStream {
        self.site(&format!("{}!", self.name))
    }
}

fn ends_in_a_closure(block: &Block) -> bool {
    matches!(block.stmts.last(), Some(Stmt::Expr(Expr::Closure(_), None)))
}
