//! Works with `#[tracing::instrument]`, which knows `async fn`s but not routines.
//!
//! It must expand first, while the function still looks plain. It then enters its span at the top
//! of the body, and the runtime exits and enters that span around each suspension.

use proc_macro2::Span;
use syn::{Attribute, Block, Expr};

use super::frame::Frame;
use crate::tokens::{mentions, ungroup};

/// Takes the attribute from among those that would expand later, so that it can be put first.
pub fn take(attrs: &mut Vec<Attribute>) -> Option<Attribute> {
    let position = attrs.iter().position(|attr| {
        let last = attr.path().segments.last();
        last.is_some_and(|segment| segment.ident == "instrument")
    })?;
    Some(attrs.remove(position))
}

/// Under `err` or `ret` the body is wrapped as `(move || body)()`, to catch its `return`s. That
/// becomes an `async` block which is awaited on the spot, so that the body stays in the frame.
pub fn lower_wrapped_body(frame: &Frame<'_>, expr: &mut Expr) {
    if let Some(body) = wrapped_body(expr) {
        let (stmts, braces) = (
            std::mem::take(&mut body.stmts),
            body.brace_token.span.join(),
        );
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
