//! The arguments of `format!` are rewritten, to note their `?`s. A macro of that name must still find no frame.

#![recursion_limit = "1024"]

use shajara::prelude::*;

macro_rules! format {
    (async $($rest:tt)*) => { compile_error!("UNSOUND: here is a frame") };
    (($($inner:tt)*) $($rest:tt)*) => { format!($($inner)* $($rest)*) };
    ({$($inner:tt)*} $($rest:tt)*) => { format!($($inner)* $($rest)*) };
    ($a:ident :: $b:ident :: $($rest:tt)*) => { format!($($rest)*) };
    ($other:tt $($rest:tt)*) => { format!($($rest)*) };
    () => { compile_error!("there is no frame") };
}

#[routine]
fn example() -> Result<()> {
    format!({
        defer!(());
        branch!(|| ())?;
    });
    Ok(())
}

fn main() {}
