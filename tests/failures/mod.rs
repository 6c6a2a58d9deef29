//! Errors and panics: how they reach a scope, what they hold, and how to recover.

mod cleanups;
mod delivery;
mod entries;
mod error_crates;
mod found_by_model;
mod hook;
mod locations;
mod own_errors;
mod panics;
mod recovery;
mod retry;
mod scope_error;
