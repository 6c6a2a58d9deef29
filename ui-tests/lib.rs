//! Compiles the examples in the pages about the macros, and sees the faulty ones fail.

#![cfg(doctest)]

#[doc = include_str!("../docs/compile-errors.md")]
mod compile_errors {}

#[doc = include_str!("../docs/lowering.md")]
mod lowering {}

/// A channel's end is `Send` only if its values are (rule 25). This is no case in `fail`, since the
/// error quotes the standard library's source wherever that is installed.
///
/// ```compile_fail,E0277
/// fn send_to_a_thread(sender: shajara::Sender<std::rc::Rc<u32>>) {
///     std::thread::spawn(move || drop(sender));
/// }
/// ```
mod channel_ends {}
