//! Makes each wait record its site, for snapshots. The call also gives a better error for a routine.
//!
//! ```text
//! rx.recv().await     =>  wait(&SITE, rx.recv()).await
//! select! { .. }      =>  mark(&SITE); select! { .. }
//! ```

use proc_macro2::TokenStream;
use quote::{ToTokens, quote_spanned};
use syn::{Expr, ExprAwait, Macro};

use crate::crate_path::Hidden;
use crate::site::{quotation, site};
use crate::tokens::{as_argument, ends};

/// Macros of other crates that await, though the word may not be among their arguments.
pub const WAITING_MACROS: &[&str] = &["select", "select_biased", "join", "try_join"];

/// Lowers an `.await`. `lower_future` is called once the future's source has been quoted.
pub fn lower(hidden: &Hidden, wait: &mut ExprAwait, lower_future: impl FnOnce(&mut Expr)) {
    let what = quotation(wait.base.to_token_stream());
    lower_future(&mut wait.base);
    wrap(
        hidden,
        &mut wait.base,
        &site(hidden, &what, wait.await_token.span),
    );
}

pub fn wrap(hidden: &Hidden, future: &mut Expr, site: &TokenStream) {
    let (first, last) = ends(&future.to_token_stream());
    // The call takes the user's own spans, so that lints still see the `.await` as theirs.
    let (root, argument) = (hidden.root(first), as_argument(future));
    let arguments = quote_spanned!(last=> (#site, #argument));
    *future = Expr::Verbatim(quote_spanned!(first=> #root::__private::wait #arguments));
}

pub fn site_of_macro(hidden: &Hidden, mac: &Macro) -> TokenStream {
    site(
        hidden,
        &quotation(mac.to_token_stream()),
        mac.bang_token.span,
    )
}
