//! Tells whether a frame may reach a `defer!`, and so must be polled even if its process is cancelled
//! before it starts (rule 9).
//!
//! The answer only spares a frame that cannot. Where such a process stops is decided at run time, by
//! its first wait.

use quote::ToTokens;
use syn::Stmt;

use super::ending::has_unknown_macro;
use super::instrument;
use crate::editor;
use crate::tokens::{invokes, mentions};

/// Call this before the statements are lowered. Another crate's macro may hide a `call!`.
pub fn may_defer(stmts: &mut Vec<Stmt>) -> bool {
    !editor::is_active()
        && instrument::written_body(stmts).iter().any(|stmt| {
            let tokens = stmt.to_token_stream();
            mentions(&tokens, &|word| word == "await")
                || invokes(&tokens, &["call", "defer"])
                || has_unknown_macro(tokens)
        })
}
