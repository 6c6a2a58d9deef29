//! Without the prelude the message is rustc's, and the name in it has to say what is wrong.

fn main() {
    shajara::sleep!(1s);
}
