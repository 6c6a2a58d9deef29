//! A trait needs `boxed` methods to be `dyn`.

use shajara::prelude::*;

trait Store {
    #[routine]
    fn load(&self) -> u32;
}

fn example(_: &dyn Store) {}

fn main() {}
