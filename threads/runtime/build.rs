//! Has the runtime take `sync.rs` from this directory.

fn main() {
    println!("cargo::rustc-cfg=shajara_shuttle");
}
