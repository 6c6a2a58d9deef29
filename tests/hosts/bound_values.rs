//! Values of a context that launches hold, that hold launches, or that use the runtime (rule 21).

use std::sync::{Arc, Mutex};

use futures_lite::future::poll_once;
use shajara::prelude::*;
use shajara_tests::{Bomb, Log, alone};

use crate::support::hosts::reports;

// Rule 17.
#[test]
fn panics_in_dropping_bindings_that_no_process_holds_are_reported() {
    static BOMBS: [ContextKey<Bomb>; 2] = [const { ContextKey::new("bomb") }; 2];

    alone(|| {
        let reports = reports();
        let unstarted = shajara::run(work!(|| {
            bind!(BOMBS[0], Bomb("first"));
            bind!(BOMBS[1], Bomb("second"));
            Ok([shajara::launch(work!(|| ()))])
        }));
        drop(unstarted);
        assert_eq!(reports.try_iter().count(), 2);
    });
}

// Rule 38.
#[shajara::test]
fn a_process_waits_for_a_launch_in_its_context_or_in_its_unclaimed_value() -> Result<()> {
    type Held = Arc<Mutex<Box<dyn Send>>>;
    static HELD: ContextKey<Held> = ContextKey::new("held");

    #[routine]
    fn started(log: Log) -> Held {
        let mut launch = shajara::launch(work!(move || {
            defer!({
                sleep!(1s);
                log.push("cleanup");
            });
            sleep!(60s);
        }));
        poll_once(&mut launch).await;
        Arc::new(Mutex::new(Box::new(launch)))
    }

    let log = Log::default();
    branch!(|| bind!(HELD, started(log.clone()).await))?;
    assert_eq!(log.take(), ["cleanup"]);
    branch!(|| drop(spawn!(started(log.clone()))))?;
    assert_eq!(log.take(), ["cleanup"]);
    Ok(())
}

#[test]
fn the_clone_of_a_value_may_use_the_context_and_the_tree() {
    struct Curious(u32);

    static CURIOUS: ContextKey<Curious> = ContextKey::new("curious");
    static NUMBER: ContextKey<u32> = ContextKey::new("number");

    impl Clone for Curious {
        fn clone(&self) -> Self {
            let _ = here!();
            Self(self.0 + lookup!(NUMBER).unwrap())
        }
    }

    let sums = shajara::run(work!(|| {
        bind!(NUMBER, 1);
        bind!(CURIOUS, Curious(10));
        let inherited = branch!(|| lookup!(CURIOUS).unwrap().0)?;
        Ok([inherited, lookup!(CURIOUS).unwrap().0])
    }));
    assert_eq!(sums.unwrap(), [11, 11]);
}
