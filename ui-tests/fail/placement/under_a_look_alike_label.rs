//! The user cannot supply the label that a primitive looks for (rule 26).

use shajara::prelude::*;

#[routine]
fn example() -> Result<()> {
    let _ = vec![async {
        #[allow(unused_labels)]
        'primitives_must_stand_directly_in_a_routine: {
            let _ = branch!(|| ());
        }
    }];
    Ok(())
}

fn main() {}
