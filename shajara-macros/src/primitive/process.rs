//! The primitives that act in the calling process.

use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use syn::visit_mut::VisitMut;
use syn::{Expr, ExprLit, Lit};

use super::Call;
use crate::crate_path::Hidden;
use crate::lower::body::{Body, Place};
use crate::lower::frame::any_scope;
use crate::lower::tail::TAIL_OPTION;
use crate::lower::waits::{self, Position};
use crate::lower::work::{Closure, Parameter};
use crate::lower::wrap::in_call;
use crate::site::{call_key, line};

pub fn call(call: &mut Call<'_>) -> TokenStream {
    let position = call
        .option(TAIL_OPTION)
        .map_or(Position::Inner, |_| Position::Tail);
    let routine = call.next("a routine");
    if let Expr::Closure(_) = routine {
        let message = "`call!` takes a routine: write `call!(work!(|| ..))`, or just a block";
        call.errors.at(&routine, message);
    }
    let (hidden, here) = (call.hidden, Span::call_site());
    let mut routine = call.lower(routine);
    in_call(hidden, &mut routine, "called", |routine, _| routine);
    let (cx, line) = (call.token(), line(hidden, here, call_key(here)));
    let ends = (Span::mixed_site(), Span::mixed_site());
    let call = waits::Call {
        hidden,
        cx,
        line,
        position,
        ends,
    };
    call.of(routine).into_token_stream()
}

/// Expands `awaited!(operand.await)`, which a frame writes among the arguments of another macro.
pub fn awaited(input: TokenStream) -> TokenStream {
    match syn::parse2(input) {
        Ok(mut wait) => {
            Body::new(&Hidden::find(), Place::Arguments).visit_expr_mut(&mut wait);
            wait.into_token_stream()
        }
        Err(error) => error.into_compile_error(),
    }
}

pub fn sleep(call: &mut Call<'_>) -> TokenStream {
    let when = call.duration();
    call.wait(&call.invoke(&[when]))
}

pub fn cede(call: &mut Call<'_>) -> TokenStream {
    call.wait(&call.invoke(&[]))
}

pub fn cancel(call: &mut Call<'_>) -> TokenStream {
    let never = call.wait(&call.invoke(&[]));
    code!(match #never {})
}

/// `now!`, `deadline!`, `here!` and `cancel_signal!`.
pub fn query(call: &mut Call<'_>) -> TokenStream {
    call.invoke_anywhere(&[])
}

pub fn snapshot(call: &mut Call<'_>) -> TokenStream {
    call.invoke(&[])
}

/// `timer!` and `interval!`.
pub fn timer(call: &mut Call<'_>) -> TokenStream {
    let when = call.duration();
    call.invoke(&[when])
}

pub fn work(call: &mut Call<'_>) -> TokenStream {
    call.routine(None)
}

impl Call<'_> {
    /// The routine of `work!`, or that of `flow!` with its emitter.
    pub(super) fn routine(&mut self, emitter: Option<TokenStream>) -> TokenStream {
        let name = match (self.remaining() > 1).then(|| self.next("a name")) {
            None => String::new(),
            Some(Expr::Lit(ExprLit {
                lit: Lit::Str(name),
                ..
            })) => name.value(),
            Some(other) => {
                let message = format!(
                    "the name of `{}!` is a string literal: give any other name to the \
                primitive that runs it, as in `branch!(name, work)`",
                    self.name
                );
                self.errors.at(other, message);
                String::new()
            }
        };
        let Some(closure) = self.closure() else {
            return TokenStream::new();
        };
        self.check_closure(&closure, Parameter::None);
        let hidden = self.hidden;
        let token = any_scope(hidden);
        let work = Closure {
            hidden,
            token,
            parameter: Parameter::None,
            name: &name,
            may_be_spawned: emitter.is_none(),
            is_top_level: false,
            emitter,
        };
        work.lower(closure, "work", &[], "made")
    }
}
