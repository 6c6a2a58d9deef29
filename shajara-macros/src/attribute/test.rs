//! How `#[shajara::test]` shares a function with other test attributes.
//!
//! Above rstest or test-case, the function keeps its parameters, and those macros make the tests that
//! call it:
//!
//! ```text
//! #[rstest] fn f(#[case] a: A) { body }   =>  #[rstest] fn f(#[case] a: A) { test(.., routine of body) }
//! ```

use proc_macro2::{Span, TokenStream};
use syn::{Attribute, FnArg, PatType, Signature};

use super::contents::is_built_in;
use super::options::Options;

/// Adds `#[test]`, unless the function has one or takes arguments. It goes last, where the test
/// attributes that expand later look for it.
pub fn register(sig: &Signature, attrs: &mut Vec<Attribute>) {
    let is_test = |attr: &Attribute| {
        let words = Vec::from_iter(attr.path().segments.iter().map(|it| it.ident.to_string()));
        match &words[..] {
            [name] => name == "test",
            [root, _, _, name] => (root == "core" || root == "std") && name == "test",
            _ => false,
        }
    };
    if sig.inputs.is_empty() && !attrs.iter().any(is_test) {
        attrs.push(syn::parse_quote_spanned!(Span::mixed_site()=> #[::core::prelude::v1::test]));
    }
}

fn parameters(sig: &mut Signature) -> impl Iterator<Item = &mut PatType> {
    sig.inputs.iter_mut().filter_map(|it| match it {
        FnArg::Typed(typed) => Some(typed),
        FnArg::Receiver(_) => None,
    })
}

/// Takes from each parameter the attributes that are another macro's, such as `#[case]`.
pub fn take_markers(sig: &mut Signature) -> Vec<Vec<Attribute>> {
    let is_marker = |attr: &mut Attribute| !is_built_in(attr) && !attr.path().is_ident("cfg");
    parameters(sig)
        .map(|it| it.attrs.extract_if(.., is_marker).collect())
        .collect()
}

pub fn restore_markers(sig: &mut Signature, markers: Vec<Vec<Attribute>>) {
    for (parameter, markers) in parameters(sig).zip(markers) {
        parameter.attrs.extend(markers);
    }
}

/// The statements that run `routine` as a test. One that runs many times clones its arguments.
pub fn run(
    hidden: &TokenStream,
    options: &Options,
    sig: &Signature,
    routine: &TokenStream,
    span: Span,
) -> TokenStream {
    let settings = options.of_test(hidden, &sig.ident);
    if sig.inputs.is_empty() || options.explores() {
        let mut sig = sig.clone();
        let names = parameters(&mut sig).map(|it| &it.pat);
        let clones = names.map(|name| code!(let #name = #hidden::Clone::clone(&#name);));
        return code!(span=> #hidden::test(#settings, || { #(#clones)* #routine }););
    }
    code! {span=>
        let __routine = ::core::cell::Cell::new(#hidden::Some({ #routine }));
        #hidden::test(#settings, || __routine.take().expect("the test runs once"));
    }
}
