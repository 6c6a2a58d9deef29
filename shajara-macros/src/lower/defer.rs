//! `defer!(cleanup); rest` becomes two `async` blocks, which the runtime runs one after the other.
//!
//! ```text
//! let mut __value = None;
//! let __exit = body(cx, ret, pin!(Some(async { __value = Some({ rest }); leave }))).await;
//! if let Some(__out) = cleanup(ret, __exit, pin!(Some(async { cleanup; leave }))).await {
//!     return __out;
//! }
//! taken(__value)
//! ```
//!
//! Both blocks have the routine's output type, so `return` and `?` work in them unchanged. The first
//! is dropped before the second is made, so both may borrow the same locals mutably. In a tail
//! block `rest` returns its value, by which the runtime knows that only cleanup is left (rule 13).

use std::mem;

use proc_macro2::{Ident, Span, TokenStream};
use syn::parse::Parser;
use syn::{Attribute, Block, Expr, Item, Macro, Stmt};

use super::body::Body;
use super::frame;
use super::jumps::Jumps;
use crate::crate_path::Hidden;
use crate::misplaced::LOWERED;
use crate::tokens::{is_named, mentions, ungroup};

/// A `defer!` and the statements that follow it in its block.
pub struct Deferred {
    attrs: Vec<Attribute>,
    mac: Macro,
    rest: Vec<Stmt>,
}

/// Takes the first `defer!` off `stmts`, with all that follows but the items, which the whole
/// block can see.
pub fn split(hidden: &Hidden, stmts: &mut Vec<Stmt>) -> Option<Deferred> {
    let index = position(hidden, stmts)?;
    let following = stmts.split_off(index + 1);
    let mut stmt = stmts.pop()?;
    let (attrs, mac) = as_macro(&mut stmt)?;
    let (attrs, mac) = (mem::take(attrs), mac.clone());

    let mut rest = Vec::new();
    let mut macros = Vec::new();
    for stmt in following {
        match &stmt {
            // A macro sees the locals before it, so it stays, and so do the items that use it.
            Stmt::Item(Item::Macro(definition)) => {
                macros.extend(definition.ident.clone());
                rest.push(stmt);
            }
            Stmt::Item(item) if !mentions(item, &|word| macros.contains(word)) => stmts.push(stmt),
            _ => rest.push(stmt),
        }
    }
    Some(Deferred { attrs, mac, rest })
}

/// Where the first `defer!` among `stmts` is.
pub fn position(hidden: &Hidden, stmts: &mut [Stmt]) -> Option<usize> {
    let is_one = |stmt| as_macro(stmt).is_some_and(|(_, mac)| is_defer(hidden, mac));
    stmts.iter_mut().position(is_one)
}

fn as_macro(stmt: &mut Stmt) -> Option<(&mut Vec<Attribute>, &Macro)> {
    match stmt {
        Stmt::Macro(stmt) => Some((&mut stmt.attrs, &stmt.mac)),
        Stmt::Expr(expr, _) => {
            ungroup(expr);
            let Expr::Macro(expr) = expr else { return None };
            Some((&mut expr.attrs, &expr.mac))
        }
        _ => None,
    }
}

/// Another crate's `defer!`, such as `scopeguard::defer!`, is left alone if its path says so.
fn is_defer(hidden: &Hidden, mac: &Macro) -> bool {
    let ours = [
        hidden.crate_name(),
        "prelude",
        "crate",
        "$crate",
        "self",
        "super",
    ];
    let module = mac.path.segments.iter().rev().nth(1);
    is_named(mac, &["defer"])
        && module.is_none_or(|module| ours.iter().any(|name| module.ident == name))
}

impl Deferred {
    /// The statements that end the block, and give its value.
    pub fn lower(mut self, body: &mut Body<'_>, is_tail: bool) -> TokenStream {
        let hidden = body.hidden;
        let span = self.mac.bang_token.span;
        let cleanup = self.cleanup(hidden);
        let run = |rest: TokenStream| {
            code! {
                let __exit = #hidden::body(__cx, __ret.0, ::core::pin::pin!(#hidden::Some(async { #rest }))).await;
                let __out = #hidden::cleanup(__ret.0, __exit, ::core::pin::pin!(#hidden::Some(async { #cleanup }))).await;
            }
        };

        if is_tail {
            body.lower_block(&mut self.rest, true);
            let rest = &self.rest;
            let run = run(frame::returning(hidden, &code!(span=> { #(#rest)* }), span));
            return code!(#run #hidden::taken(__out));
        }

        let diverges = self.rest.last_mut().is_some_and(diverges);
        let jumps = Jumps::find(&mut body.targets, &mut self.rest);
        body.lower_block(&mut self.rest, false);
        let rest = &self.rest;
        let run = run(leaving(
            hidden,
            &jumps.catch(
                hidden,
                code! {span=>
                    __value = #hidden::Some(if false { #hidden::type_of(&__value) } else { #(#rest)* });
                },
            ),
        ));
        let (declare, resume) = (jumps.declare(hidden), jumps.resume(hidden));
        let run = code! {
            #declare
            #run
            if let #hidden::Some(__out) = __out { return __out; }
            #resume
        };
        if diverges {
            // The block must still be seen to diverge, as after `let .. else`.
            code! {
                let mut __value = #hidden::None::<::core::convert::Infallible>;
                #run
                match #hidden::taken(__value) {}
            }
        } else {
            // The slot takes the type that is expected of the block first, so that `rest` coerces.
            code! {
                let mut __value = #hidden::None;
                if false { #hidden::type_of(&__value) } else { #run #hidden::taken(__value) }
            }
        }
    }

    /// The statements of the cleanup's `async` block.
    fn cleanup(&self, hidden: &Hidden) -> TokenStream {
        let stmts = match Block::parse_within.parse2(self.mac.tokens.clone()) {
            Ok(stmts) => cleanup_statements(hidden, stmts),
            // rustc's parser has the better message.
            Err(_) => self.mac.tokens.clone(),
        };
        let (attrs, path) = (&self.attrs, &self.mac.path);
        let lowered = Ident::new(LOWERED, Span::mixed_site());
        let span = self.mac.bang_token.span;
        let unit = code!(span=> ());
        leaving(
            hidden,
            &code! {
                #(#attrs)*
                let #unit = { #path!(#lowered); #stmts };
            },
        )
    }
}

fn cleanup_statements(hidden: &Hidden, mut stmts: Vec<Stmt>) -> TokenStream {
    if let [Stmt::Expr(wrapped @ (Expr::Closure(_) | Expr::Async(_)), None)] = &stmts[..] {
        let message = "this cleanup would never run: write the code itself, as in \
            `defer!(file.close().await?);` or `defer!({ .. });`";
        return syn::Error::new_spanned(wrapped, message).into_compile_error();
    }
    // Its own braces would be called unnecessary.
    if let [Stmt::Expr(Expr::Block(block), None)] = &mut stmts[..]
        && block.label.is_none()
        && block.attrs.is_empty()
    {
        stmts = mem::take(&mut block.block.stmts);
    }
    Body::of_frame(hidden).lower_block(&mut stmts, false);
    code!(#(#stmts)*)
}

/// The statements of an `async` block that runs `stmts`, and then ends with no output.
fn leaving(hidden: &Hidden, stmts: &TokenStream) -> TokenStream {
    let (label, token) = (frame::label(), frame::define_token());
    code! {
        if false { return #hidden::never(__ret); }
        #label: {
            #token
            if false { break #label; }
            #stmts
        }
        match #hidden::leave().await {}
    }
}

/// Whether the statement evidently never ends. If that is wrong, the type check says so.
fn diverges(stmt: &mut Stmt) -> bool {
    let never = ["panic", "unreachable", "todo", "unimplemented", "cancel"];
    match stmt {
        Stmt::Expr(Expr::Return(jump), _) => jump.attrs.is_empty(),
        Stmt::Expr(Expr::Break(jump), _) => jump.attrs.is_empty(),
        Stmt::Expr(Expr::Continue(jump), _) => jump.attrs.is_empty(),
        _ => as_macro(stmt).is_some_and(|(attrs, mac)| attrs.is_empty() && is_named(mac, &never)),
    }
}
