//! The manual: a tutorial, a page for each topic, and the rules.
//!
//! | Topic | Pages |
//! |---|---|
//! | Start | [Why, and when not](why), [tutorial], [glossary], [coming from tokio or TypeScript](coming_from) |
//! | Use | [The scope tree](scope_tree), [adopting it in a tokio program](tokio), [servers], [in a browser](browser), [recipes], [recipes for services](recipes_services) |
//! | Control | [Cancellation and cleanup](cancellation), [failures], [combinators], [flows], [time], [retries and recovery](recovery), [policies] |
//! | Sharing | [Channels and promises](channels), [daemons and resources](resources), [context], [threads] |
//! | Running | [Shutdown](shutdown), [debugging], [testing], [performance] |
//! | Reference | [The rules](rules), [compile errors](compile_errors), and [each primitive](crate#primitives) |
//! | Inside | [Architecture](architecture), [what the macros write](lowering), [soundness] |
//!
//! These modules exist only in the documentation.

/// Declares a module for each file in `docs`. `scope_tree` is `scope-tree.md`.
macro_rules! pages {
    ($($page:ident,)*) => {$(
        #[doc = shajara_macros::manual_page!($page)]
        pub mod $page {}
    )*};
}

pages! {
    architecture,
    browser,
    cancellation,
    channels,
    combinators,
    coming_from,
    compile_errors,
    context,
    debugging,
    failures,
    flows,
    glossary,
    lowering,
    performance,
    policies,
    recipes,
    recipes_services,
    recovery,
    resources,
    rules,
    scope_tree,
    servers,
    shutdown,
    soundness,
    testing,
    threads,
    time,
    tokio,
    tutorial,
    why,
}
