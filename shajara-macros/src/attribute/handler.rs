//! Warns of a routine that is evidently meant for a web framework, and lacks `async`.
//!
//! The framework refuses it where the route is made, in words that say nothing of `async`. It is only
//! a warning, since the function may be meant for `call!`.

use proc_macro2::TokenStream;
use quote::quote_spanned;
use syn::{FnArg, Pat, Signature, Type};

use crate::crate_path::Hidden;
use crate::editor::as_written;

/// The extractors of axum and actix-web that handlers take apart, as in `Path(id): Path<u32>`.
const EXTRACTORS: &[&str] = &["Extension", "Form", "Json", "Path", "Query", "State"];

/// A statement that gives the warning at the function's name, if it takes an extractor.
pub fn warning(hidden: &Hidden, sig: &Signature) -> Option<TokenStream> {
    let is_handler = sig.inputs.iter().any(is_extractor);
    let name = as_written(sig.ident.span());
    let root = hidden.root(name);
    is_handler.then(|| quote_spanned!(name=> #root::__private::handler_without_async();))
}

fn is_extractor(parameter: &FnArg) -> bool {
    let FnArg::Typed(parameter) = parameter else {
        return false;
    };
    let (Pat::TupleStruct(_), Type::Path(ty)) = (&*parameter.pat, &*parameter.ty) else {
        return false;
    };
    (ty.path.segments.last())
        .is_some_and(|it| !it.arguments.is_none() && EXTRACTORS.iter().any(|name| it.ident == name))
}
