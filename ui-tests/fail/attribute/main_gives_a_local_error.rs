//! The error of `main` must convert to `BoxError`.

#[shajara::main]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    Ok(())
}
