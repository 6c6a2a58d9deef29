//! Compiles the examples of the manual's page on browsers.

#[cfg(doctest)]
#[doc = include_str!("../../../docs/browser.md")]
mod browser {}
