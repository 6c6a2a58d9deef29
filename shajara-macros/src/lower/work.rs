//! Work as an argument: a routine, a future or closure work becomes a boxed job.
//!
//! ```text
//! load(id)    =>  job(name, &SITE, load(id), |__ret| __ret.used(&__ret))
//! || body     =>  {
//!                     let __ret = Ret::<_, _>::NEW;
//!                     let the_scope = Carrier(token, __ret, item, tails);
//!                     entry(__ret, name, &SITE, async { frame of body }, |__ret| ..)
//!                 }
//! ```
//!
//! The last argument is never called. It is there to be type-checked after the work, when the
//! method that it names can pick the work's kind from its output.

use std::cell::Cell;

use proc_macro2::{Ident, Span, TokenStream};
use quote::ToTokens;
use syn::{Expr, ExprClosure, Pat, Stmt};

use super::annotate::top_level;
use super::frame::{Frame, as_argument, for_types_only};
use super::signature::{Output, bind};
use super::{emitter, ending};
use crate::crate_path::Hidden;
use crate::editor::shown_at;
use crate::site::{Summary, frame_site};
use crate::tokens::ends;

/// How closure work is tied to the primitive that runs it.
pub struct Closure<'a> {
    pub hidden: &'a Hidden,
    /// The token of the scope that it will run in.
    pub token: TokenStream,
    pub parameter: Parameter,
    /// The frame's name, which may be empty.
    pub name: &'a str,
    /// Whether it may become a spawned process, which may outlive the frame around it.
    pub may_be_spawned: bool,
    /// Whether it is spawned at a routine's top level.
    pub is_top_level: bool,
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
            is_top_level,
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
        let check = kind_check(hidden, check, value, ValueType::Inferred);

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
        let declared = Frame::of_function(hidden, &output);
        let converts_scopes = declared.converts_scopes
            || output.written().is_none() && ending::tries_other_errors(&mut stmts);
        let frame = Frame {
            scope: Some(code!(the_scope.0)),
            infers_error: !declared.gives_result && ending::decides_error(&stmts, converts_scopes),
            converts_scopes,
            tails: Some(Cell::new(0)),
            ..declared
        };
        // Only a spawned process or an item is polled if it is cancelled before it starts.
        let may_start_canceled = may_be_spawned || parameter == Parameter::Item;
        let (lowered, summary) = frame.lower(stmts, braces, output.span);
        let count = frame.tails.map_or(0, Cell::into_inner);
        let tails = (0..count).fold(code!(()), |rest, _| code!((#hidden::Tail::NEW, #rest)));
        let mut site = frame_site(hidden, name, Span::call_site(), summary);
        if may_start_canceled && count > 0 && !summary.may_defer {
            let may_defer = true;
            let other = frame_site(
                hidden,
                name,
                Span::call_site(),
                Summary {
                    may_defer,
                    ..summary
                },
            );
            site = code!(#hidden::pick_site(the_scope.3, #other, #site));
        }
        let take_tails = (count > 0).then(|| code!(let __tails = the_scope.3;));
        let capture = closure.capture;
        // This makes even a block without `move` take the carrier by value.
        let take_carrier = for_types_only(hidden, &code!(let _taken = the_scope;));
        let block = code!(last=> {
            #take_carrier
            let __ret = the_scope.1;
            #take_tails
            #emitter
            #binding
            #lowered
        });
        let function = Ident::new(function, shown_at(first));
        let mut work = as_argument(&code!(first=> async #capture #block));
        if is_top_level && capture.is_none() {
            work = top_level::with_advice(hidden, &work);
        }
        // Borrow errors name the carrier.
        let carrier =
            code!(first=> let the_scope = #hidden::Carrier(#token, __ret, #item, #tails););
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

/// Where the type of a value comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum ValueType {
    Declared,
    /// From a body. If that never ends, it has no type of its own, and gets the default.
    Inferred,
}

/// The closure that picks a kind with `method`. Its errors underline the tokens between `ends`.
pub fn kind_check(
    hidden: &Hidden,
    method: &str,
    ends: (Span, Span),
    value_type: ValueType,
) -> TokenStream {
    let (first, last) = ends;
    let method = Ident::new(method, shown_at(first));
    let (open, close) = (code!(first=> &), code!(last=> __ret));
    let default = (value_type == ValueType::Inferred).then(|| {
        code!(let _ = match #hidden::value_of(__ret) { #hidden::Some(__value) => __value, _ => loop {} };)
    });
    let runs = super::value_check::runs(hidden, ends);
    let check = for_types_only(hidden, &code!(__ret.#method(#open #close); #runs #default));
    code!(|__ret| { #check })
}
