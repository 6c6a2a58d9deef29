//! The item is still defined.

use shajara::prelude::*;

#[routine]
struct Order;

fn main() {
    let _ = Order;
}
