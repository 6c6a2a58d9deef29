//! Runs the examples of the manual, and checks its links and its lists of pages.

#[cfg(all(test, not(target_family = "wasm")))]
mod checks;

#[doc = include_str!("../../docs/why.md")]
mod why {}

#[doc = include_str!("../../docs/tutorial.md")]
mod tutorial {}

#[doc = include_str!("../../docs/scope-tree.md")]
mod scope_tree {}

#[doc = include_str!("../../docs/cancellation.md")]
mod cancellation {}

#[doc = include_str!("../../docs/failures.md")]
mod failures {}

#[doc = include_str!("../../docs/combinators.md")]
mod combinators {}

#[doc = include_str!("../../docs/channels.md")]
mod channels {}

#[doc = include_str!("../../docs/flows.md")]
mod flows {}

#[doc = include_str!("../../docs/time.md")]
mod time {}

#[doc = include_str!("../../docs/context.md")]
mod context {}

#[doc = include_str!("../../docs/recovery.md")]
mod recovery {}

#[doc = include_str!("../../docs/policies.md")]
mod policies {}

#[doc = include_str!("../../docs/recipes.md")]
mod recipes {}

#[doc = include_str!("../../docs/debugging.md")]
mod debugging {}

#[doc = include_str!("../../docs/testing.md")]
mod testing {}
