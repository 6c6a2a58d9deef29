//! Rule 9: the guard would drop before the cleanup even if `is_rare` is false.

use shajara::prelude::*;

#[routine]
fn example(lock: &std::sync::Mutex<()>, is_rare: bool) {
    let guard = lock.lock().unwrap();
    defer!(println!("under the lock"));
    if is_rare {
        drop(guard);
    }
}

fn main() {}
