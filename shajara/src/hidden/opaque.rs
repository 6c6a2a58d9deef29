//! The return type of a routine whose parameters borrow.
//!
//! When a routine's borrow does not last long enough, rustc suggests adding `+ use<>` to its `impl Trait`.
//! That never helps, and in the user's signature it is not even Rust. So the `impl` is written here, and
//! rustc shows this line instead.

/// `impl` and the bounds that it is given.
#[doc(hidden)]
#[macro_export]
macro_rules! __borrowing_routine {
    ($bound:path $(, $send:path)?) => {
        impl $bound $(+ $send)? // Not a fix: a routine needs what it borrows. Lend it for longer, or move it in.
    };
}
