//! Each error is shown at the user's argument.

use shajara::prelude::*;

static DEPTH: ContextKey<u32> = ContextKey::new("depth");

#[routine]
fn example(limit: u32) -> Result<()> {
    let (_sender, _receiver): (shajara::Sender<u8>, _) = channel!(limit);
    each!(0..3, limit = limit, |id| id)?;
    bind!(DEPTH, "deep");
    autonomy!(limit, || ())?;
    lookup!(limit);
    Ok(())
}

fn main() {}
