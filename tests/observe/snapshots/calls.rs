//! A snapshot shows the `call!`s that a process waits in, and for how long.

use shajara::prelude::*;
use shajara_tests::ms;

#[shajara::test]
fn the_chain_and_the_age_are_those_of_the_current_wait() {
    const LINE: u32 = line!();
    #[routine]
    fn query() {
        sleep!(10s);
    }
    #[routine]
    fn load() {
        sleep!(1s);
        call!(query());
    }
    spawn!("worker", || {
        call!(load());
        let _ = branch!(|| sleep!(60min));
    });
    sleep!(5s);
    let worker = snapshot!().scopes()[0].processes()[1].clone();
    let (file, calls) = (file!(), Vec::from_iter(worker.calls()));
    assert_eq!(
        calls,
        [("query", (file, LINE + 8)), ("load", (file, LINE + 11))]
    );
    assert_eq!(worker.waited(), Some(ms(4000)));
    let end = format!("in `load` called at {file}:{} (for 4s)", LINE + 11);
    assert!(worker.to_string().ends_with(&end), "{worker}");

    sleep!(8s);
    let worker = snapshot!().scopes()[0].processes()[1].clone();
    assert_eq!(
        (worker.calls().count(), worker.waited()),
        (0, Some(ms(2000)))
    );
}
