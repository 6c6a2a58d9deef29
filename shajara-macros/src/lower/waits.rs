//! Makes each wait record its site, for snapshots. The call also gives a better error for a routine.
//!
//! ```text
//! rx.recv().await     =>  wait(&SITE, rx.recv()).await
//! select! { .. }      =>  mark(&SITE); select! { .. }
//! ```

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::{Expr, ExprAwait, Macro};

use super::wrap::in_call;
use crate::crate_path::Hidden;
use crate::site::{quotation, site};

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
    in_call(hidden, future, "wait", |future, _| code!(#site, #future));
}

pub fn site_of_macro(hidden: &Hidden, mac: &Macro) -> TokenStream {
    site(
        hidden,
        &quotation(mac.to_token_stream()),
        mac.bang_token.span,
    )
}
