//! Stand-ins for the test attributes, so that the files in `tests/` compile for wasm as they are.

use proc_macro::TokenStream;
use quote::quote;
use syn::{ItemFn, parse_macro_input};

/// A test that mentions one of these needs to unwind, or needs a thread, the native harness or its paths.
const NATIVE_ONLY: &[&str] = &[
    "panic",
    "crash",
    "Bomb",
    "end_by",
    "thread",
    "blocking",
    "parallel",
    "tokio",
    "explore_cancel",
    "tests/src/",
];

/// Replaces `#[shajara::test]`: gives the routine to `crate::check`, or drops a test that is native only.
#[proc_macro_attribute]
pub fn routine_test(options: TokenStream, item: TokenStream) -> TokenStream {
    let (text, options) = (format!("{options} {item}"), options.to_string());
    if NATIVE_ONLY.iter().any(|word| text.contains(word)) {
        return TokenStream::new();
    }
    let routine = parse_macro_input!(item as ItemFn);
    let name = &routine.sig.ident;
    let test = quote! {
        #[::wasm_bindgen_test::wasm_bindgen_test]
        async fn #name() {
            #[::shajara::routine]
            #routine
            crate::check(#options, #name).await;
        }
    };
    test.into()
}

/// Replaces `#[test]`, and drops the test. Such a test blocks on its trees.
#[proc_macro_attribute]
pub fn test(_: TokenStream, _: TokenStream) -> TokenStream {
    TokenStream::new()
}
