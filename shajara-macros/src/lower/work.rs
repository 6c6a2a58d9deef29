//! Work as an argument: a routine, a future or closure work becomes a boxed job.
//!
//! ```text
//! load(id)    =>  job(name, &SITE, load(id), |__ret| __ret.used(&__ret))
//! || body     =>  {
//!                     let __ret = Ret::<_, _>::NEW;
//!                     let the_scope = Carrier(token, __ret, item);
//!                     entry(__ret, name, &SITE, async { frame of body }, |__ret| ..)
//!                 }
//! ```
//!
//! The last argument is never called. It is there to be type-checked after the work, when the
//! method that it names can pick the work's kind from its output.

use proc_macro2::{Ident, Span, TokenStream};
use quote::ToTokens;
use syn::{Expr, ExprClosure, Pat, Stmt};

use super::frame::{Frame, as_argument, for_types_only};
use super::signature::{Output, bind};
use super::{emitter, ending, opening};
use crate::crate_path::Hidden;
use crate::editor::shown_at;
use crate::site::frame_site;
use crate::tokens::ends;

/// How closure work is tied to the primitive that runs it.
pub struct Closure<'a> {
    pub hidden: &'a Hidden,
    /// The token of the scope that it will run in.
    pub token: TokenStream,
    pub parameter: Parameter,
    /// The frame's name, which may be empty.
    pub name: &'a str,
    /// Whether it may become a spawned process. Only those run their opening `defer!`s.
    pub may_be_spawned: bool,
    /// The emitter, if it is the body of a `flow!`.
    pub emitter: Option<TokenStream>,
}

/// What the closure's parameter is bound to. The primitive declares `__item`.
#[derive(Clone, Copy, PartialEq)]
pub enum Parameter {
    None,
    Item,
    BorrowedItem,
}

impl Closure<'_> {
    /// A block that calls `function(leading.., site, frame, check)`. `check` names the method that
    /// picks the kind.
    pub fn lower(
        self,
        closure: ExprClosure,
        function: &str,
        leading: &[&TokenStream],
        check: &str,
    ) -> TokenStream {
        let Self {
            hidden,
            token,
            parameter,
            name,
            may_be_spawned,
            emitter,
        } = self;
        let written = closure.to_token_stream();
        let (first, last) = ends(&written);
        let emitter = emitter.or_else(|| {
            let nearest = emitter::nearest(&may_be_spawned.then(|| emitter::first_use(&written))??);
            Some(code!(#hidden::Clone::clone(#nearest)))
        });
        let (mut stmts, braces) = match *closure.body {
            Expr::Block(body) if body.label.is_none() && body.attrs.is_empty() => {
                (body.block.stmts, body.block.brace_token.span.join())
            }
            body => (vec![Stmt::Expr(body, None)], last),
        };
        let value = stmts
            .last()
            .map_or((braces, braces), |stmt| ends(&stmt.to_token_stream()));
        let check = kind_check(hidden, check, value, true);

        let output = Output::new(closure.output, first);
        let ty = output
            .written()
            .map_or_else(|| code!(_), ToTokens::to_token_stream);
        let item = match parameter {
            Parameter::None => code!(()),
            Parameter::Item | Parameter::BorrowedItem => code!(__item),
        };
        let (item, place, emitter) = match emitter {
            None => (item, code!(the_scope.2), None),
            Some(emitter) => {
                let own = emitter::define(&code!((the_scope.2).1));
                (code!((#item, #emitter)), code!((the_scope.2).0), Some(own))
            }
        };
        let binding = closure
            .inputs
            .first()
            .map(|pattern| bind_item(pattern, parameter, &place));
        let scope = Some(code!(the_scope.0));
        let (gives_result, tail) = (output.is_result(), ending::tail_line(&stmts));
        let frame = Frame {
            hidden,
            scope,
            gives_result,
            infers_error: !gives_result && ending::decides_error(&stmts),
        };
        let opening_defers = may_be_spawned && opening::mark(&frame, &mut stmts);
        let site = frame_site(hidden, name, Span::call_site(), opening_defers, tail);
        let frame = frame.statements(stmts, braces, output.span);
        let capture = closure.capture;
        // This makes even a block without `move` take the carrier by value.
        let take_carrier = for_types_only(hidden, &code!(let _taken = the_scope;));
        let block = code!(last=> {
            #take_carrier
            let __ret = the_scope.1;
            #emitter
            #binding
            #frame
        });
        let function = Ident::new(function, shown_at(first));
        let work = as_argument(&code!(first=> async #capture #block));
        // Borrow errors name the carrier.
        let carrier = code!(first=> let the_scope = #hidden::Carrier(#token, __ret, #item););
        code!({
            let __ret = #hidden::Ret::<#ty, _>::NEW;
            #carrier
            #hidden::#function(__ret, #(#leading,)* #site, #work, #check)
        })
    }
}

fn bind_item(pattern: &Pat, parameter: Parameter, place: &TokenStream) -> TokenStream {
    let item = Ident::new("__item", Span::mixed_site());
    let borrow = (parameter == Parameter::BorrowedItem).then(|| code!(let #item = &#item;));
    let binding = bind(&[], pattern, &item);
    code!(let #item = #place; #borrow #binding)
}

/// The closure that picks a kind with `method`. Its errors underline the tokens between `ends`.
///
/// The value of work that never ends has no type of its own. `may_diverge` gives it the default.
pub fn kind_check(
    hidden: &Hidden,
    method: &str,
    ends: (Span, Span),
    may_diverge: bool,
) -> TokenStream {
    let (first, last) = ends;
    let method = Ident::new(method, shown_at(first));
    let (open, close) = (code!(first=> &), code!(last=> __ret));
    let default = may_diverge.then(|| {
        code!(let _ = match #hidden::value_of(__ret) { #hidden::Some(__value) => __value, _ => loop {} };)
    });
    let runs = super::value_check::runs(hidden, ends);
    let check = for_types_only(hidden, &code!(__ret.#method(#open #close); #runs #default));
    code!(|__ret| { #check })
}
