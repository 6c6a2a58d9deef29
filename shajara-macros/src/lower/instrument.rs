//! Works with `#[tracing::instrument]`, which knows `async fn`s but not routines.
//!
//! It must expand first, while the function still looks plain, so that it never sees a frame. It
//! then enters its span once, at the top of the body, and other processes would run inside that
//! span. So the rest of the body becomes a nested frame, and the runtime enters the span for it:
//!
//! ```text
//! let span;                               let span;
//! let guard;                          =>  let mut guard = None;
//! if on { ..; guard = span.enter(); }     if on { ..; guard = Some(&span); }
//! rest                                    in_span(cx, guard, |span| span.enter(), frame of rest).await
//! ```
//!
//! Anyone can write these shapes, so nothing here trusts them: the span only gets `enter` called.

use std::mem;

use proc_macro2::{Ident, Span};
use syn::{Attribute, Block, Expr, Local, Pat, Stmt};

use super::frame::{Frame, as_argument, verbatim};
use crate::tokens::{mentions, ungroup};

/// How many statements `#[instrument]` uses to make and enter its span.
const PRELUDE: usize = 3;

/// The variable that holds the body of an `async fn`.
pub const FUTURE: &str = "__tracing_instrument_future";

/// Gives what `#[instrument]` has made of an `async fn` the shape that it makes of a plain one, so that
/// the body stays in the frame. Returns whether the statements had that shape.
///
/// ```text
/// let span = make;                            let span; let guard;
/// let future = async move { rest };       =>  if true { span = make; ..; guard = span.enter(); }
/// if on { ..; instrument(future).await }      rest
/// ```
pub fn unwrap_future(stmts: &mut Vec<Stmt>) -> bool {
    if let Some(Stmt::Expr(Expr::Block(inner), None)) = stmts.last_mut() {
        return unwrap_future(&mut inner.block.stmts);
    }
    let [
        ..,
        Stmt::Local(span),
        Stmt::Local(future),
        Stmt::Expr(Expr::If(run), None),
    ] = &mut stmts[..]
    else {
        return false;
    };
    let (Pat::Ident(span), Some(make)) = (&span.pat, &span.init) else {
        return false;
    };
    let is_future = matches!(&future.pat, Pat::Ident(name) if name.ident == FUTURE);
    let Some(Expr::Async(future)) = future
        .init
        .as_mut()
        .filter(|_| is_future)
        .map(|it| &mut *it.expr)
    else {
        return false;
    };
    let (span, make, mut rest) = (&span.ident, &make.expr, future.block.clone());
    let follows_from = run
        .then_branch
        .stmts
        .split_last()
        .map_or(&[][..], |it| it.1);
    let guard = Ident::new("__tracing_attr_guard", span.span());
    let prelude: Block = syn::parse_quote!({
        let #span;
        let #guard;
        if true { #span = #make; #(#follows_from)* #guard = #span.enter(); }
    });
    // Under `err` or `ret`, the block awaits another, and looks at its value.
    let value = match rest.stmts.first_mut() {
        Some(Stmt::Local(local)) => local.init.as_mut().map(|it| &mut *it.expr),
        Some(Stmt::Expr(Expr::Match(choice), None)) => Some(&mut *choice.expr),
        _ => None,
    };
    let rest = match value {
        Some(value) => {
            if let Expr::Await(wait) = value
                && let Expr::Async(inner) = &*wait.base
            {
                let body = &inner.block;
                *value = syn::parse_quote!((move || #body)());
            }
            rest.stmts
        }
        None => vec![Stmt::Expr(syn::parse_quote!(#rest), None)],
    };
    stmts.truncate(stmts.len() - PRELUDE);
    stmts.extend(prelude.stmts.into_iter().chain(rest));
    true
}

/// Takes the attribute from among those that would expand later, so that it can be put first.
pub fn take(attrs: &mut Vec<Attribute>) -> Option<Attribute> {
    let position = attrs.iter().position(|attr| {
        let last = attr.path().segments.last();
        last.is_some_and(|segment| segment.ident == "instrument")
    })?;
    Some(attrs.remove(position))
}

/// If the statements of a tail block enter the span, makes a nested frame of those that follow.
pub fn lower_span(frame: &Frame<'_>, stmts: &mut Vec<Stmt>) {
    let Some((start, guard)) = find_prelude(stmts) else {
        return;
    };
    let Some(entering) = entering(&mut stmts[start + PRELUDE - 1]) else {
        return;
    };
    let Expr::MethodCall(call) = &*entering else {
        return;
    };
    let (hidden, span, here) = (frame.hidden, &call.receiver, Span::call_site());
    *entering = Expr::Verbatim(code!(#hidden::Some(&#span)));
    stmts[start + 1] = verbatim(code!(let mut #guard = #hidden::None;));

    let rest = frame.statements(stmts.split_off(start + PRELUDE), here, here);
    let (cx, rest) = (frame.cx(here), as_argument(&code!(async move { #rest })));
    let rest = code!(#hidden::pin!(#hidden::Some(#rest)));
    let run = code!(#hidden::in_span(#cx, #guard, |__span| __span.enter(), #rest).await);
    // The `let` drops the frame before the span that it borrows, in any edition.
    stmts.push(verbatim(code!(let __out = #run; __out)));
}

/// The statements that the user wrote: those inside what `#[instrument]` has put around them, or else
/// `stmts` themselves.
pub fn written_body(mut stmts: &mut Vec<Stmt>) -> &mut Vec<Stmt> {
    while instrumented_body(stmts).is_some() {
        stmts = instrumented_body(stmts).expect("it was there just now");
    }
    stmts
}

fn instrumented_body(stmts: &mut [Stmt]) -> Option<&mut Vec<Stmt>> {
    fn last_block(stmts: &mut [Stmt]) -> Option<&mut Vec<Stmt>> {
        match stmts.last_mut()? {
            Stmt::Expr(Expr::Block(it), None) => Some(&mut it.block.stmts),
            _ => None,
        }
    }

    // Without `err` or `ret`, one more block stands around it all.
    let stmts = match find_prelude(stmts) {
        Some(_) => stmts,
        None => last_block(stmts)?,
    };
    let (start, _) = find_prelude(stmts)?;
    let body = match stmts.get_mut(start + PRELUDE)? {
        Stmt::Expr(Expr::Block(it), _) => &mut it.block,
        Stmt::Expr(Expr::Match(it), _) => wrapped_body(&mut it.expr)?,
        Stmt::Local(it) => wrapped_body(&mut it.init.as_mut()?.expr)?,
        _ => return None,
    };
    last_block(&mut body.stmts)
}

/// Where the statements that make and enter the span start, and the name of the guard.
fn find_prelude(stmts: &[Stmt]) -> Option<(usize, Ident)> {
    stmts.windows(PRELUDE).enumerate().find_map(|(start, it)| {
        declared(&it[0], "__tracing_attr_span")?;
        Some((start, declared(&it[1], "__tracing_attr_guard")?.clone()))
    })
}

/// The name in `let name;`, if it is `wanted`.
fn declared<'a>(stmt: &'a Stmt, wanted: &str) -> Option<&'a Ident> {
    match stmt {
        Stmt::Local(Local {
            pat: Pat::Ident(name),
            init: None,
            ..
        }) if name.ident == wanted => Some(&name.ident),
        _ => None,
    }
}

/// The value that is assigned in `if on { ..; guard = value; }`.
fn entering(stmt: &mut Stmt) -> Option<&mut Expr> {
    let Stmt::Expr(Expr::If(choice), _) = stmt else {
        return None;
    };
    match choice.then_branch.stmts.last_mut()? {
        Stmt::Expr(Expr::Assign(assign), _) => Some(&mut assign.right),
        _ => None,
    }
}

/// Under `err` or `ret` the body is wrapped as `(move || body)()`, to catch its `return`s. That
/// becomes an `async` block which is awaited on the spot, so that the body stays in the frame.
pub fn lower_wrapped_body(frame: &Frame<'_>, expr: &mut Expr) {
    if let Some(body) = wrapped_body(expr) {
        let (stmts, braces) = (mem::take(&mut body.stmts), body.brace_token.span.join());
        let cx = frame.cx(braces);
        let frame = frame.statements(stmts, braces, Span::call_site());
        *expr = Expr::Verbatim(code!({ let _ = #cx; async move { #frame }.await }));
    }
}

fn wrapped_body(expr: &mut Expr) -> Option<&mut Block> {
    let Expr::Call(call) = expr else { return None };
    let Expr::Paren(callee) = &mut *call.func else {
        return None;
    };
    let Expr::Closure(closure) = &mut *callee.expr else {
        return None;
    };
    ungroup(&mut closure.body);
    let Expr::Block(body) = &mut *closure.body else {
        return None;
    };
    let first = body.block.stmts.first()?;
    mentions(first, &|word| word == "__tracing_attr_fake_return").then_some(&mut body.block)
}

/// Whether `expr` is the body as `err` or `ret` wraps it.
pub fn is_wrapped_body(expr: &Expr) -> bool {
    matches!(expr, Expr::Call(call) if matches!(*call.func, Expr::Paren(_)))
        && wrapped_body(&mut expr.clone()).is_some()
}
