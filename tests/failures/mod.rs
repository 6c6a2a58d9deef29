//! Errors and panics: how they reach a scope, what they hold, and how to recover.

mod delivery;
mod error_crates;
mod found_by_model;
mod hook;
mod locations;
mod panics;
mod recovery;
mod retry;
mod scope_error;
