//! Rule 27: each way to discard a handle.

use shajara::prelude::*;

async fn save() -> Result<Result<()>> {
    Ok(Ok(()))
}

macro_rules! block {
    ($($stmts:tt)*) => {{ $($stmts)* }};
}

#[routine]
fn example(is_urgent: bool) {
    spawn!(save());
    let _ = daemon!("saver", || Ok(branch!(|| ())));
    _ = spawn!(save());
    drop(shajara::spawn!(save()));
    let _unused = spawn!(save());
    match is_urgent {
        true => spawn!(save()),
        false => return,
    };
    block! { spawn!(save()); }
    macro_rules! start {
        () => {
            spawn!(save());
        };
    }
    start!();
}

fn main() {}
