//! Compiles the examples in the pages about the macros, and sees the faulty ones fail.

#![cfg(doctest)]

#[doc = include_str!("../docs/compile-errors.md")]
mod compile_errors {}

#[doc = include_str!("../docs/lowering.md")]
mod lowering {}
