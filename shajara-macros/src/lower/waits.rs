//! Lowers each `.await`, so that the operand's type decides how it is run, and its site is recorded.
//!
//! ```text
//! x.await     =>  match operand(&SITE, x) { mut __callee => Cx::call(cx, &mut __callee, &LINE).await }
//! ```
//!
//! `cx` compiles only directly in a frame, and the `.await` comes with it. So no other code gets a
//! routine as a future. Where that cannot be promised, `wait` takes only a future:
//!
//! ```text
//! x.await     =>  wait(&SITE, x).await
//! ```

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote_spanned};
use syn::{Expr, ExprAwait, ExprMatch, Macro, Token};

use super::wrap::in_call;
use crate::crate_path::Hidden;
use crate::editor::as_written;
use crate::site::{line, quotation, site};
use crate::tokens::ends;

/// Where a call stands in its frame.
#[derive(Clone, Copy, PartialEq)]
pub enum Position {
    Inner,
    /// Its value is that of closure work.
    Tail,
}

/// The code that polls a callee where it lies. The `match` keeps the temporaries of the callee's arguments.
pub struct Call<'a> {
    pub hidden: &'a Hidden,
    /// The frame's token.
    pub cx: TokenStream,
    pub line: TokenStream,
    pub position: Position,
    /// The first and last token that errors about its value underline.
    pub ends: (Span, Span),
}

impl Call<'_> {
    pub fn of(self, callee: Expr) -> Expr {
        let (first, last) = self.ends;
        let (cx, line, place) = (self.cx, self.line, code!(__callee));
        let function = match self.position {
            Position::Inner => "call",
            Position::Tail => "tail_call",
        };
        // With the user's spans, errors and lints take this for the `.await` that was written.
        let (first, last) = (as_written(first), as_written(last));
        let (root, function) = (self.hidden.root(first), Ident::new(function, last));
        let (arguments, wait) = (code!((#cx, &mut #place, #line)), Token![await](last));
        let run = quote_spanned!(last=> #root::__private::Cx::#function #arguments.#wait);
        // As a tree, and not as tokens, it gets the parentheses that its place needs.
        let arms = quote_spanned!(last=> { mut #place => () });
        let mut choice: ExprMatch = syn::parse_quote_spanned!(first=> match () #arms);
        *choice.expr = callee;
        *choice.arms[0].body = Expr::Verbatim(run);
        Expr::Match(choice)
    }
}

/// Lowers an `.await` that stands directly in a frame. `written` is its operand before that was lowered.
pub fn lower(
    hidden: &Hidden,
    mut wait: ExprAwait,
    written: TokenStream,
    cx: TokenStream,
    position: Position,
    key: u32,
) -> Expr {
    let at = wait.await_token.span;
    let ends = (ends(&written).0, at);
    let site = site(hidden, &quotation(written), at);
    in_call(
        hidden,
        &mut wait.base,
        "operand",
        |base, _| code!(#site, #base),
    );
    let line = line(hidden, at, key);
    let mut call = Call {
        hidden,
        cx,
        line,
        position,
        ends,
    }
    .of(*wait.base);
    if let Expr::Match(call) = &mut call {
        call.attrs = wait.attrs;
    }
    call
}

/// Lowers an `.await` that may not be in a frame. `written` is its operand before that was lowered.
pub fn lower_plain(hidden: &Hidden, wait: &mut ExprAwait, written: TokenStream) {
    let site = site(hidden, &quotation(written), wait.await_token.span);
    wrap(hidden, &mut wait.base, &site);
}

pub fn wrap(hidden: &Hidden, future: &mut Expr, site: &TokenStream) {
    in_call(hidden, future, "wait", |future, _| code!(#site, #future));
}

pub fn site_of_macro(hidden: &Hidden, mac: &Macro) -> TokenStream {
    site(
        hidden,
        &quotation(mac.to_token_stream()),
        mac.bang_token.span,
    )
}
