//! syn reads the first block as the body of the `if`, and rustc as part of the async closure. The
//! frames of a `defer!` or of `#[instrument]` must not end up in a future that the user holds
//! (rule 26).

use shajara::prelude::*;

macro_rules! define {
    ($name:ident, $ret:expr, $($stmts:tt)*) => {
        #[routine]
        #[allow(irrefutable_let_patterns, unreachable_code)]
        fn $name() {
            if let make = async || $ret { $($stmts)* } {
                std::mem::forget(make());
            }
        }
    };
}

define! {
    deferring, return,
    defer!(());
    let _ = branch!(|| ());
}

define! {
    instrumented, return,
    (move || {
        let __tracing_attr_fake_return = ();
        let _ = branch!(|| ());
    })()
}

fn main() {}
