//! Only a frame can await a routine.

use shajara::prelude::*;

#[routine]
fn load(id: u32) -> u32 {
    id
}

#[routine]
fn example() {
    let _block = async { load(1).await };
    let _closure = async || load(2).await;
    5_u32.await;
}

fn main() {}
