//! Puts a call of the runtime's around an expression of the user's.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote_spanned};
use syn::Expr;
use syn::token::Brace;

use crate::crate_path::Hidden;
use crate::editor::{as_written, shown_at};
use crate::tokens::ends;

/// Replaces `expr` with a call of `function`. `arguments` is given the expression, and where that starts.
///
/// The call takes the user's own spans, so that errors and lints still see a `?` or an `.await` as theirs.
pub fn in_call(
    hidden: &Hidden,
    expr: &mut Expr,
    function: &str,
    arguments: impl FnOnce(TokenStream, Span) -> TokenStream,
) {
    let (first, last) = ends(&expr.to_token_stream());
    let arguments = arguments(as_argument(expr), first);
    *expr = Expr::Verbatim(underlined(hidden, function, arguments, (first, last)));
}

/// A call of `function`, whose errors underline the user's tokens from `first` to `last`.
pub fn underlined(
    hidden: &Hidden,
    function: &str,
    arguments: TokenStream,
    (first, last): (Span, Span),
) -> TokenStream {
    let (first, last) = (as_written(first), as_written(last));
    let (root, function) = (hidden.root(first), Ident::new(function, last));
    let arguments = quote_spanned!(last=> (#arguments));
    quote_spanned!(first=> #root::__private::#function #arguments)
}

/// `expr` as the argument of a generated call, where its parentheses or braces would be linted as needless.
fn as_argument(expr: &Expr) -> TokenStream {
    match expr {
        Expr::Paren(it) => as_argument(&it.expr),
        Expr::Block(it) => {
            let mut it = it.clone();
            it.block.brace_token = Brace(shown_at(it.block.brace_token.span.join()));
            it.into_token_stream()
        }
        _ => expr.to_token_stream(),
    }
}
