//! Prints how each primitive that needs a thread ends, for the test in which the system gives none.

use shajara::prelude::*;

#[routine]
fn try_each() {
    let nap = branch!(|| {
        defer!({
            sleep!(2ms);
            println!("cleaned up");
        });
        sleep!(60min);
    });
    let timeout = timeout!(60min, std::future::pending::<()>());
    for outcome in [nap, timeout, parallel!(|| ()), blocking!(|| ())] {
        let error = outcome.unwrap_err();
        let cause = error.failures()[0].error().to_string();
        println!("{}", cause.split(':').next().unwrap());
    }
}

fn main() -> Result<(), ScopeError> {
    shajara::run(work!(|| {
        // The tree of a run needs no thread for its timers, but that of a launch does.
        sleep!(2ms);
        shajara::launch(try_each()).await
    }))
}
