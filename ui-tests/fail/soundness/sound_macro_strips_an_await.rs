//! A macro with a known name is never handed a routine as a future, which it could forget.

use shajara::prelude::*;

#[routine]
fn lend(text: &String) {
    _ = branch!(|| println!("{text}"));
}

macro_rules! format {
    (::$($path:ident)::*!($routine:ident($text:expr).await)) => {
        needs_a_future(::$($path)::*!($routine($text)))
    };
}

fn needs_a_future(_: impl Future) {}

macro_rules! vec {
    ($wait:expr) => {
        async { $wait }
    };
}

mod tokio {
    macro_rules! join {
        ($future:expr) => {
            Box::pin($future)
        };
    }
    pub(crate) use join;
}

#[routine]
fn stripped(text: String) {
    format!(lend(&text).await);
}

#[routine]
fn moved_into_a_block(text: String) {
    std::mem::forget(vec!(lend(&text).await));
}

#[routine]
fn joined(text: String) {
    std::mem::forget(tokio::join!(lend(&text)));
}

fn main() {}
