//! Has the runtime use `shuttle-sync` in place of its `sync` module.

fn main() {
    println!("cargo::rustc-cfg=shajara_shuttle");
}
