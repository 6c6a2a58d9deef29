//! The path from the user's crate to shajara, which may be renamed, or re-exported by another crate.
//!
//! A crate that does not depend on shajara reaches it as `__shajara`, a hidden name for the root that
//! both the root and the prelude export. That name is looked up under the option `crate = path`, or
//! else where the macro's own path leads, or else among the user's imports.

use std::env;
use std::sync::LazyLock;

use proc_macro_crate::{Error, FoundCrate, crate_name};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote_spanned};
use syn::Path;

use crate::editor::{self, shown_at};

/// The module that holds all that expansions name. As tokens, it is that module's path.
pub struct Hidden {
    route: Route,
    /// Kept, since an expansion writes it many times.
    path: TokenStream,
}

enum Route {
    /// The user's crate depends on shajara, under this name.
    Dependency(String),
    /// This module re-exports shajara.
    Under(Path),
    /// The prelude or the enclosing routine has imported `__shajara`.
    Imported,
}

impl Hidden {
    pub fn find() -> Self {
        Self::by(match dependency() {
            Some(name) => Route::Dependency(name),
            None => written_module().map_or(Route::Imported, Route::Under),
        })
    }

    /// Reaches shajara through `module`, which re-exports it.
    pub fn under(module: Path) -> Self {
        Self::by(Route::Under(module))
    }

    fn by(route: Route) -> Self {
        let path = TokenStream::new();
        let mut hidden = Self { route, path };
        hidden.path = hidden.at(Span::mixed_site());
        hidden
    }

    /// Whether `module`, the last word before a macro's name, evidently leads to shajara.
    pub fn is_named(&self, module: &Ident) -> bool {
        let is_own = match &self.route {
            Route::Dependency(name) => module == name,
            Route::Under(path) => path.segments.last().is_some_and(|it| it.ident == *module),
            Route::Imported => false,
        };
        is_own || module == "shajara" || module == "prelude"
    }

    /// The path of the crate's root.
    pub fn root(&self, span: Span) -> TokenStream {
        match &self.route {
            Route::Dependency(name) => {
                let name = Ident::new(name, span);
                quote_spanned!(span=> ::#name)
            }
            Route::Under(path) => {
                let path = path.to_token_stream().into_iter().map(|mut token| {
                    token.set_span(token.span().located_at(span));
                    token
                });
                quote_spanned!(span=> #(#path)*::__shajara)
            }
            Route::Imported => quote_spanned!(span=> __shajara),
        }
    }

    /// The module's path, shown in errors at `span`.
    pub fn at(&self, span: Span) -> TokenStream {
        let root = self.root(shown_at(span));
        code!(span=> #root::__private)
    }

    /// The import by which the primitives in a function find what its attribute found.
    pub fn import(&self) -> Option<TokenStream> {
        matches!(self.route, Route::Under(_)).then(|| {
            let root = self.root(Span::mixed_site());
            code!(use #root;)
        })
    }
}

impl ToTokens for Hidden {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.path.to_tokens(tokens);
    }
}

/// The name under which the user's crate depends on shajara, if it does.
fn dependency() -> Option<String> {
    // One rustc builds one crate, so its answer lasts. An editor's server expands them all.
    static IN_RUSTC: LazyLock<Option<String>> =
        LazyLock::new(|| in_arguments().unwrap_or_else(in_manifest));
    editor::rustc_only(|| IN_RUSTC.clone()).unwrap_or_else(in_manifest)
}

/// Reads rustc's `--extern` options, which every build system gives. `None` if they do not tell.
///
/// The manifest would not do for a crate that uses a re-export, and has shajara itself only as an optional
/// dependency or a dev-dependency.
fn in_arguments() -> Option<Option<String>> {
    let arguments = Vec::from_iter(env::args_os().map(|it| it.to_string_lossy().into_owned()));
    let externs = arguments.iter().zip(&arguments[1.min(arguments.len())..]);
    let externs = externs.filter_map(|(flag, value)| match flag.as_str() {
        "--extern" => Some(value.as_str()),
        _ => value.strip_prefix("--extern="),
    });
    let mut has_externs = false;
    for option in externs {
        let (name, path) = option.split_once('=').unwrap_or((option, ""));
        let name = name.rsplit(':').next()?;
        let stem = path.rsplit(['/', '\\']).next()?.split(['-', '.']).next()?;
        if name == "shajara" || stem == "libshajara" {
            return Some(Some(name.to_owned()));
        }
        has_externs = true;
    }
    (has_externs && !arguments.iter().any(|it| it.starts_with('@'))).then_some(None)
}

fn in_manifest() -> Option<String> {
    match crate_name("shajara") {
        Ok(FoundCrate::Name(name)) => Some(name),
        Err(Error::CrateNotFound { .. }) => None,
        // shajara's own examples and doctests, and builds that have no manifest.
        Ok(FoundCrate::Itself) | Err(_) => Some("shajara".to_owned()),
    }
}

/// The `a::b` of `#[a::b::routine]` or `a::b::spawn!(..)`.
fn written_module() -> Option<Path> {
    let call = Span::call_site().source_text()?;
    let path = call.trim_start_matches(['#', '[']);
    let (module, _) = path.split(['(', ']', '!']).next()?.rsplit_once("::")?;
    syn::parse_str(module).ok()
}
