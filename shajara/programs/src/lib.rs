//! The programs are in `src/bin/`. This library sets up their TLS, and compiles the examples of the
//! pages that need their dependencies.

/// A reqwest client whose TLS is rustls on ring, which builds quickly and needs no system library.
///
/// A program with reqwest's default features calls `Client::builder()` instead.
pub fn http_client() -> reqwest::ClientBuilder {
    #[allow(deprecated, reason = "ring has no post-quantum key exchange")]
    let provider = rustls::crypto::ring::default_provider();
    // This fails only if there is a provider already.
    let _ = provider.install_default();
    reqwest::Client::builder()
}

#[cfg(doctest)]
mod pages {
    #[doc = include_str!("../../../README.md")]
    struct Readme;

    #[doc = include_str!("../../../docs/recipes-services.md")]
    struct RecipesForServices;

    #[doc = include_str!("../../../docs/resources.md")]
    struct Resources;

    #[doc = include_str!("../../../docs/servers.md")]
    struct Servers;

    #[doc = include_str!("../../../docs/tokio.md")]
    struct Tokio;

    #[doc = include_str!("../../../docs/threads.md")]
    struct Threads;

    #[doc = include_str!("../../../docs/shutdown.md")]
    struct Shutdown;

    #[doc = include_str!("../README.md")]
    struct Programs;
}
