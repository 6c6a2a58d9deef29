//! Helpers that need the dev-dependencies. The others are in the library, in `src`.

pub mod child;
pub mod hosts;
