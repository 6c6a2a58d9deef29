//! `defer!(cleanup); rest` becomes two `async` blocks, which the runtime runs one after the other.
//!
//! ```text
//! let mut __value = None;
//! let __exit = body(cx, ret, pin!(Some(async { __value = Some({ rest }); leave }))).await;
//! let __out = cleanup(ret, &SITE, __exit, pin!(Some(async { cleanup; leave }))).await;
//! if let Some(__out) = __out { return __out; }
//! taken(__value)
//! ```
//!
//! Both blocks have the routine's output type, so `return` and `?` work in them unchanged. The
//! first is dropped before the second is made, so both may borrow the same locals mutably. In a
//! tail block `rest` returns its value, by which the runtime knows that only cleanup is left (rule
//! 13).

use std::mem;

use proc_macro2::{Ident, Span, TokenStream};
use quote::ToTokens;
use syn::parse::Parser;
use syn::{Attribute, Block, Expr, ExprClosure, Item, Macro, Pat, ReturnType, Stmt};

use super::body::{BlockKind, Body};
use super::frame::Frame;
use super::jumps::Jumps;
use crate::crate_path::Hidden;
use crate::editor::{self, as_written};
use crate::misplaced::LOWERED;
use crate::site::{quotation, site};
use crate::tokens::{ends, is_named, mentions, name_of, ungroup};

/// A `defer!` and the statements that follow it in its block.
pub struct Deferred<'a> {
    frame: &'a Frame<'a>,
    attrs: Vec<Attribute>,
    mac: Macro,
    rest: Vec<Stmt>,
}

/// Takes the first `defer!` off `stmts`, with all that follows but the items, which the whole
/// block can see.
pub fn split<'a>(frame: &'a Frame<'a>, stmts: &mut Vec<Stmt>) -> Option<Deferred<'a>> {
    let index = position(frame.hidden, stmts)?;
    let following = stmts.split_off(index + 1);
    let mut stmt = stmts.pop()?;
    let (attrs, mac) = as_macro(&mut stmt)?;
    let (attrs, mut mac) = (mem::take(attrs), mac.clone());
    mac.tokens = editor::mend(mac.tokens, Block::parse_within);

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
    Some(Deferred {
        frame,
        attrs,
        mac,
        rest,
    })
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
    let ours = ["crate", "$crate", "self", "super"];
    let module = mac.path.segments.iter().rev().nth(1);
    is_named(mac, &["defer"])
        && module.is_none_or(|module| {
            hidden.is_named(&module.ident) || ours.iter().any(|name| module.ident == name)
        })
}

impl Deferred<'_> {
    /// The statements that end the block, and give its value.
    pub fn lower(mut self, body: &mut Body<'_>, kind: BlockKind) -> TokenStream {
        let span = self.span();
        let hidden = &self.frame.hidden.at(span);
        if kind == BlockKind::Tail {
            body.lower_block(&mut self.rest, BlockKind::Tail);
            let rest = &self.rest;
            let run = self.run(
                &self.frame.returning(&code!(span=> { #(#rest)* }), span),
                &code!(false),
            );
            return code!(span=> #run #hidden::taken(__out));
        }

        let diverges = self.rest.last_mut().is_some_and(diverges);
        let jumps = Jumps::find(&mut body.targets, &mut self.rest);
        body.lower_block(&mut self.rest, BlockKind::Inner);
        let rest = &self.rest;
        let rest = code! {span=>
            __value = #hidden::Some(if false { #hidden::type_of(&__value) } else { #(#rest)* });
        };
        let gave_err = code!(#hidden::holds_err(&__value));
        let run = self.run(
            &self.frame.leaving(&jumps.catch(hidden, rest), span),
            &gave_err,
        );
        let (declare, resume) = (jumps.declare(hidden), jumps.resume(hidden));
        let run = code! {span=>
            #declare
            #run
            if let #hidden::Some(__out) = __out { return __out; }
            #resume
        };
        if diverges {
            // The block must still be seen to diverge, as after `let .. else`.
            code! {span=>
                let mut __value = #hidden::None::<::core::convert::Infallible>;
                #run
                match #hidden::taken(__value) {}
            }
        } else {
            // The slot takes the type that is expected of the block first, so that `rest` coerces.
            code! {span=>
                let mut __value = #hidden::None;
                if false { #hidden::type_of(&__value) } else { #run #hidden::taken(__value) }
            }
        }
    }

    /// Where errors in the generated code are shown.
    fn span(&self) -> Span {
        name_of(&self.mac).span()
    }

    /// Runs the frame `rest` and then the cleanup. `__out` is then what to return, if anything.
    /// `gave_err` tells whether the block's own value is an `Err`.
    fn run(&self, rest: &TokenStream, gave_err: &TokenStream) -> TokenStream {
        let span = self.span();
        let (hidden, cx) = (self.frame.hidden.at(span), self.frame.cx(span));
        let pinned = |frame| code!(span=> #hidden::pin!(#hidden::Some(async { #frame })));
        let (pattern, cleanup) = self.parts();
        let exit = pattern
            .as_ref()
            .map(|_| code!(span=> let __how = #hidden::exit_of(__ret.0, &mut __exit, #gave_err);));
        let binding = exit.as_ref().map(|_| code!(span=> mut));
        let cleanup = self.frame.leaving(&self.cleanup(pattern, &cleanup), span);
        let (rest, cleanup) = (pinned(rest), pinned(&cleanup));
        let what = format!("defer!({})", quotation(self.mac.tokens.clone()));
        let site = site(self.frame.hidden, &what, span);
        code! {span=>
            let #binding __exit = #hidden::body(#cx, __ret.0, #site, #rest).await;
            #exit
            let __out = #hidden::cleanup(__ret.0, #site, __exit, #cleanup).await;
        }
    }

    /// The pattern of `defer!(|exit| ..)`, if it has that form, and the cleanup's code.
    fn parts(&self) -> (Option<Pat>, TokenStream) {
        match self.mac.parse_body::<ExprClosure>() {
            Ok(closure)
                if closure.inputs.len() == 1
                    && closure.asyncness.is_none()
                    && matches!(closure.output, ReturnType::Default) =>
            {
                (
                    closure.inputs.into_iter().next(),
                    closure.body.into_token_stream(),
                )
            }
            _ => (None, self.mac.tokens.clone()),
        }
    }

    /// The cleanup as a statement. It must give `()`, so that no error or routine is dropped
    /// unseen.
    fn cleanup(&self, pattern: Option<Pat>, tokens: &TokenStream) -> TokenStream {
        let parse = |tokens| Block::parse_within.parse2(tokens);
        // A last `let` needs no semicolon, as in `defer!(let _ = file.close().await);`.
        let stmts = match parse(tokens.clone()).or_else(|_| parse(code!(#tokens;))) {
            Ok(stmts) => self.lower_cleanup(stmts),
            // rustc's parser has the better message.
            Err(_) => tokens.clone(),
        };
        let (attrs, path, span) = (&self.attrs, &self.mac.path, self.span());
        // The macro may be the user's own, which could forge the frame's label from a span of ours.
        let lowered = Ident::new(LOWERED, as_written(span));
        let (first, last) = ends(tokens);
        let (hidden, arguments) = (self.frame.hidden.at(first), code!(last=> ()));
        let nothing = code!(first=> #hidden::nothing #arguments);
        let exit = pattern.map(|pattern| code!(span=> let #pattern = __how;));
        code!(span=> #(#attrs)* let _ = if false { #nothing } else { #path!(#lowered); #exit #stmts };)
    }

    fn lower_cleanup(&self, mut stmts: Vec<Stmt>) -> TokenStream {
        if let [Stmt::Expr(wrapped @ (Expr::Closure(_) | Expr::Async(_)), None)] = &stmts[..] {
            let message = "this cleanup would never run: write the code itself, as in \
                `defer!(file.close().await?);`, `defer!({ .. });` or `defer!(|exit| ..);`";
            return syn::Error::new_spanned(wrapped, message).into_compile_error();
        }
        // Its own braces would be called unnecessary.
        if let [Stmt::Expr(Expr::Block(block), None)] = &mut stmts[..]
            && block.label.is_none()
            && block.attrs.is_empty()
        {
            stmts = mem::take(&mut block.block.stmts);
        }
        Body::of_frame(self.frame).lower_block(&mut stmts, BlockKind::Inner);
        code!(#(#stmts)*)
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
