//! The tree of a parallel scope moves between threads, with all that it has started (rule 25).

use shajara::prelude::*;

#[routine]
fn local() {
    daemon!(|| {
        let shared = std::rc::Rc::new(());
        cede!();
        drop(shared);
    });
}

#[routine]
fn example() -> Result<()> {
    parallel!(local())?;
    Ok(())
}

fn main() {}
