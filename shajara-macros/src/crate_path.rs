//! The path from the user's crate to shajara, which its manifest may have renamed.

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote_spanned};

/// The module that holds all that expansions name. As tokens, it is that module's path.
pub struct Hidden {
    krate: String,
}

impl Hidden {
    pub fn find() -> Self {
        let krate = match crate_name("shajara") {
            Ok(FoundCrate::Name(name)) => name,
            // shajara's own examples and doctests, and builds that have no manifest.
            Ok(FoundCrate::Itself) | Err(_) => "shajara".to_owned(),
        };
        Self { krate }
    }

    pub fn crate_name(&self) -> &str {
        &self.krate
    }

    /// The path of the crate's root.
    pub fn root(&self, span: Span) -> TokenStream {
        let krate = Ident::new(&self.krate, span);
        quote_spanned!(span=> ::#krate)
    }

    /// The module's path, shown in errors at `span`.
    pub fn at(&self, span: Span) -> TokenStream {
        let root = self.root(Span::mixed_site().located_at(span));
        code!(span=> #root::__private)
    }
}

impl ToTokens for Hidden {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let krate = Ident::new(&self.krate, Span::mixed_site());
        tokens.extend(code!(::#krate::__private));
    }
}
