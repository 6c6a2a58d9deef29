//! The manual.
//!
//! Read the [tutorial], and then five short pages: [the scope tree](scope_tree),
//! [cancellation and cleanup](cancellation), [failures], [combinators] and
//! [adopting shajara in a tokio program](tokio). The rest is for looking things up.
//!
//! | Reference | Pages |
//! |---|---|
//! | Overview | [Why, and when not](why), [coming from tokio or TypeScript](coming_from), [primitives], [glossary] |
//! | In a routine | [Channels and promises](channels), [flows], [time], [daemons and resources](resources), [context], [retries and recovery](recovery), [policies], [threads] |
//! | In a program | [Servers](servers), [shutdown], [in a browser](browser) |
//! | Finding mistakes | [Compile errors](compile_errors), [testing], [debugging] |
//! | Examples | [Recipes](recipes), [recipes for services](recipes_services) |
//!
//! The internals are for contributors: [the rules](rules), [architecture], [what the macros write](lowering),
//! [soundness] and [performance].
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
    primitives,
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
