//! `main` gives `()` or a `Result`.

#[shajara::main]
fn main() -> u32 {
    0
}
