//! The primitives that act in the calling process.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::{Expr, ExprLit, ExprMatch, Lit};

use super::Call;
use crate::lower::frame::any_scope;
use crate::lower::work::{Closure, Parameter};
use crate::site::{call_key, line};
use crate::tokens::ends;

/// `match routine { mut __routine => cx.call(&mut __routine).await }`: the routine is pinned
/// where it lies, and the `match` keeps the temporaries of its arguments. It is a method because a
/// frame gives its forwarding `call!` a token of another type.
pub fn call(call: &mut Call<'_>) -> TokenStream {
    let routine = call.next("a routine");
    if let Expr::Closure(_) = routine {
        let message = "`call!` takes a routine: write `call!(work!(|| ..))`, or just a block";
        call.errors.at(&routine, message);
    }
    let routine = call.lower(routine);
    let (first, last) = ends(&routine.to_token_stream());
    let (borrow, place) = (code!(first=> &mut), code!(last=> __routine));
    let token = call.token();
    let here = proc_macro2::Span::call_site();
    let line = line(call.hidden, here, call_key(here));
    let run = code!(#token.call(#borrow #place, #line));
    // syn knows which scrutinees need parentheses.
    let mut expansion: ExprMatch = syn::parse_quote_spanned!(proc_macro2::Span::mixed_site()=> match () { mut __routine => () });
    *expansion.expr = routine;
    *expansion.arms[0].body = Expr::Verbatim(code!(#run.await));
    expansion.into_token_stream()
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

/// `now!`, `deadline!`, `here!`, `snapshot!` and `cancel_signal!`.
pub fn query(call: &mut Call<'_>) -> TokenStream {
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
            emitter,
        };
        work.lower(closure, "work", &[], "made")
    }
}
