//! The macros of [shajara](https://docs.rs/shajara), which re-exports and documents them.
//!
//! This file holds the entry points alone. `attribute` and `primitive` parse and check what the
//! user wrote, and `lower` turns bodies into frames.

// The docs stand on the re-exports, where their examples can run.
#![allow(missing_docs)]

use proc_macro::TokenStream;

/// Like `quote!`, but the locals and labels that it writes are invisible to the user's code.
/// After `span=>`, errors in the tokens are shown at `span`.
macro_rules! code {
    ($span:ident=> $($tokens:tt)*) => {
        quote::quote_spanned!(proc_macro2::Span::mixed_site().located_at($span)=> $($tokens)*)
    };
    ($($tokens:tt)*) => {
        quote::quote_spanned!(proc_macro2::Span::mixed_site()=> $($tokens)*)
    };
}

mod attribute;
mod crate_path;
mod duration;
mod lower;
mod manual;
mod misplaced;
mod primitive;
mod site;
mod tokens;

#[proc_macro_attribute]
pub fn routine(options: TokenStream, item: TokenStream) -> TokenStream {
    attribute::expand(attribute::Kind::Routine, options.into(), item.into()).into()
}

#[proc_macro_attribute]
pub fn main(options: TokenStream, item: TokenStream) -> TokenStream {
    attribute::expand(attribute::Kind::Main, options.into(), item.into()).into()
}

#[proc_macro_attribute]
pub fn test(options: TokenStream, item: TokenStream) -> TokenStream {
    attribute::expand(attribute::Kind::Test, options.into(), item.into()).into()
}

#[proc_macro]
pub fn defer(input: TokenStream) -> TokenStream {
    misplaced::defer(input.into()).into()
}

#[doc(hidden)]
#[proc_macro]
pub fn contents(input: TokenStream) -> TokenStream {
    attribute::contents(input.into()).into()
}

#[doc(hidden)]
#[proc_macro]
pub fn misplaced(input: TokenStream) -> TokenStream {
    misplaced::primitive(input.into()).into()
}

#[doc(hidden)]
#[proc_macro]
pub fn manual_page(input: TokenStream) -> TokenStream {
    manual::page(input.into()).into()
}

#[doc(hidden)]
#[proc_macro]
pub fn misplaced_emit(input: TokenStream) -> TokenStream {
    misplaced::emit(input.into()).into()
}

/// Declares each primitive: its name, the function that expands it, and the form that errors show.
macro_rules! primitives {
    ($($name:ident: $module:ident::$expand:ident, $usage:literal;)*) => {
        const PRIMITIVES: &[&str] = &[$(stringify!($name)),*];

        $(
            #[proc_macro]
            pub fn $name(input: TokenStream) -> TokenStream {
                let expand = primitive::$module::$expand;
                primitive::expand(stringify!($name), $usage, input.into(), expand).into()
            }
        )*
    };
}

primitives! {
    call: process::call, "call!(routine)";
    sleep: process::sleep, "sleep!(duration)";
    cede: process::cede, "cede!()";
    cancel: process::cancel, "cancel!()";
    now: process::query, "now!()";
    deadline: process::query, "deadline!()";
    here: process::query, "here!()";
    snapshot: process::query, "snapshot!()";
    timer: process::timer, "timer!(duration)";
    interval: process::timer, "interval!(period)";
    work: process::work, "work!(|| ..)";

    spawn: scope::spawn, "spawn!(work)";
    daemon: scope::spawn, "daemon!(work)";
    resource: scope::resource, "resource!(timeout = duration, |provider| ..)";
    channel: scope::channel, "channel!(capacity)";
    future: scope::future, "future!()";
    bind: scope::bind, "bind!(KEY, value)";
    unbind: scope::keyed, "unbind!(KEY)";
    lookup: scope::keyed, "lookup!(KEY)";
    cancel_signal: process::query, "cancel_signal!()";

    branch: child::branch, "branch!(work)";
    shield: child::branch, "shield!(work)";
    interruptible: child::plain, "interruptible!(work)";
    resumable: child::plain, "resumable!(work)";
    parallel: child::parallel, "parallel!(work)";
    timeout: child::timeout, "timeout!(duration, work)";
    autonomy: child::autonomy, "autonomy!(policy, work)";
    guard: child::guard, "guard!(|error| .., work)";
    blocking: child::blocking, "blocking!(|| ..)";
    all: child::all, "all!(work, work, ..)";
    race: child::race, "race!(work, work, ..)";
    each: child::each, "each!(items, limit = n, |item| ..)";
    serve: child::serve, "serve!(items, limit = n, |item| ..)";
    any: child::any, "any!(items, stagger = duration, |item| ..)";
    retry: child::retry, "retry!(delays, when = |error| .., work)";

    flow: flow::flow, "flow!(|| ..)";
    emit: flow::emit, "emit!(item)";
    consume: flow::consume, "consume!(flow, |items| ..)";
    map: flow::map, "map!(items, limit = n, |item| ..)";
}
