//! A panic anywhere becomes a failure, and every other cleanup still runs (rule 15).

use std::panic::panic_any;
use std::sync::Mutex;

use shajara::Panicked;
use shajara::prelude::*;
use shajara_tests::{
    Bomb, Local, Log, Timeline, botch, crash, ending, fail, linger, refuse, reply,
};

#[shajara::test]
fn a_panic_keeps_its_message() {
    let error = branch!(crash(1, "out of range")).unwrap_err();
    assert!(error.is_panic() && error.failures()[0].is_panic());
    assert_eq!(error.find::<Panicked>().unwrap().message(), "out of range");
}

#[shajara::test]
fn a_panic_that_follows_an_error_is_still_a_panic() {
    let outcome = branch!(|| {
        defer!(drop(Bomb("cleanup")));
        fail("cause")
    });
    assert_eq!(ending(&outcome), "failed: cause, panicked: cleanup");
    assert!(outcome.unwrap_err().is_panic());
}

#[shajara::test]
fn a_panic_cancels_the_scope_before_its_own_cleanup_has_run() {
    let events = Timeline::new(now!());
    let outcome = branch!(|| {
        spawn!(|| {
            defer!({
                sleep!(10ms);
                events.push(now!(), "own cleanup");
            });
            call!(crash(1, "boom"))
        });
        defer!(events.push(now!(), "sibling"));
        sleep!(60min);
    });
    assert_eq!(ending(&outcome), "failed: panicked: boom");
    assert_eq!(events.take(), ["1ms sibling", "11ms own cleanup"]);
}

#[shajara::test]
#[expect(
    clippy::await_holding_lock,
    reason = "no other process takes the locks"
)]
fn a_panic_poisons_the_locks_on_both_sides_of_a_defer() {
    let (outer, inner, cleanup) = (Mutex::new(()), Mutex::new(()), Mutex::new(()));
    let outcome = branch!(|| {
        let _outer = outer.lock().unwrap();
        defer!({
            cede!();
            drop(cleanup.lock().unwrap());
        });
        let _inner = inner.lock().unwrap();
        call!(crash(1, "boom"))
    });
    assert_eq!(ending(&outcome), "failed: panicked: boom");
    assert_eq!(
        [outer, inner, cleanup].map(|lock| lock.is_poisoned()),
        [true, true, false]
    );
}

#[shajara::test]
fn a_panic_in_a_drop_or_a_cleanup_spares_the_other_cleanups_on_every_path() {
    #[routine]
    fn leave(log: &Log, how: &str) -> Result<()> {
        let _outermost = Local(log, "outer local");
        defer!(log.push(call!(reply(1, "outer cleanup"))?));
        defer!({
            call!(crash(1, "in cleanup"));
        });
        let _sibling = Local(log, "inner local");
        let _bomb = Bomb("in drop");
        match how {
            "cancel" => cancel!(),
            "timeout" => sleep!(60min),
            _ => {}
        }
        Ok(())
    }

    let log = Log::default();
    for how in ["return", "cancel", "timeout"] {
        let outcome = timeout!(1s, leave(&log, how));
        assert_eq!(
            ending(&outcome),
            "failed: panicked: in drop, panicked: in cleanup"
        );
        assert_eq!(
            log.take(),
            ["inner local", "outer cleanup", "outer local"],
            "on {how}"
        );
    }
}

#[shajara::test]
fn a_panic_in_dropping_a_cancelled_or_unstarted_frame_is_a_failure() {
    let log = Log::default();
    let outcome = branch!(|| -> Result<()> {
        spawn!(|| {
            let _bomb = Bomb("suspended");
            sleep!(60min);
        });
        spawn!(linger(&log, "sibling"));
        cede!();
        let bomb = Bomb("unstarted");
        spawn!(move || drop(bomb));
        cancel!()
    });
    assert_eq!(
        ending(&outcome),
        "failed: panicked: suspended, panicked: unstarted"
    );
    assert_eq!(log.take(), ["sibling"]);
}

#[shajara::test]
fn a_panic_in_dropping_an_unclaimed_value_fails_the_scope_that_owns_it() {
    let detached = branch!(|| drop(spawn!(|| Bomb("unclaimed"))));
    assert_eq!(ending(&detached), "failed: panicked: unclaimed");

    let held = branch!(|| {
        let _handle = spawn!(|| Bomb("unclaimed"));
        sleep!(1ms);
    });
    assert_eq!(ending(&held), "failed: panicked: unclaimed");

    let entry = branch!(|| {
        spawn!(refuse(1, "cause"));
        Bomb("unclaimed")
    });
    assert_eq!(ending(&entry), "failed: cause, panicked: unclaimed");
}

#[shajara::test]
fn a_panic_in_dropping_the_value_of_a_cancelled_callers_child_is_kept() {
    let outcome = timeout!(1ms, || {
        drop(branch!(|| {
            spawn!(botch(1, "cause"));
            Bomb("unclaimed")
        }));
    });
    assert_eq!(ending(&outcome), "failed: cause, panicked: unclaimed");
}

#[shajara::test]
fn each_unclaimed_value_of_a_combinator_may_panic_in_its_drop() {
    let all = all!(|| Bomb("a"), || Bomb("b"), refuse(1, "cause"));
    assert_eq!(ending(&all), "failed: cause, panicked: a, panicked: b");

    let each = each!([("a", 0), ("b", 0), ("", 1), ("c", 0)], |(name, delay)| {
        if delay > 0 {
            call!(refuse(delay, "cause"))?;
        }
        Ok(Bomb(name))
    });
    assert_eq!(
        ending(&each),
        "failed: cause, panicked: a, panicked: b, panicked: c"
    );
}

#[shajara::test]
fn the_values_of_a_winner_and_a_loser_may_both_panic_in_their_drops() {
    #[routine]
    fn deliver(name: &'static str, delay: u64) -> Result<Bomb> {
        shield!(reply(delay, ""))?;
        Ok(Bomb(name))
    }

    let expected = "failed: panicked: loser, panicked: winner";
    let race = race!(deliver("winner", 1), deliver("loser", 2));
    assert_eq!(ending(&race), expected);
    let any = any!([("winner", 1), ("loser", 2)], |(name, delay)| call!(
        deliver(name, delay)
    ));
    assert_eq!(ending(&any), expected);
}

#[shajara::test]
fn a_payload_that_panics_in_its_drop_is_one_failure() {
    struct Endless;

    impl Drop for Endless {
        fn drop(&mut self) {
            panic_any(Endless);
        }
    }

    let log = Log::default();
    for endless in [false, true] {
        let outcome = branch!(|| {
            defer!(log.push("cleanup"));
            match endless {
                true => panic_any(Endless),
                false => panic_any(Bomb("payload")),
            }
        });
        assert_eq!(
            ending::<()>(&outcome),
            "failed: panicked: a payload that is not text"
        );
        assert_eq!(log.take(), ["cleanup"]);
    }
}

#[shajara::test]
fn a_panic_in_converting_an_error_is_a_failure() {
    struct Inconvertible;

    impl From<Inconvertible> for BoxError {
        fn from(_: Inconvertible) -> Self {
            panic!("in from");
        }
    }

    let returned = branch!(|| Err::<(), _>(Inconvertible));
    assert_eq!(ending(&returned), "failed: panicked: in from");

    let log = Log::default();
    let in_cleanup = timeout!(1ms, || -> Result<(), Inconvertible> {
        defer!(log.push("outer cleanup"));
        defer!(Err(Inconvertible)?);
        sleep!(1s);
        Ok(())
    });
    assert_eq!(ending(&in_cleanup), "failed: panicked: in from");
    assert_eq!(log.take(), ["outer cleanup"]);
}

#[shajara::test]
fn a_panic_in_the_items_of_a_combinator_waits_for_the_arms_that_started() {
    let log = Log::default();
    let items = || {
        (0..).map(|number| {
            if number < 3 {
                number
            } else {
                panic!("in next")
            }
        })
    };
    let each = each!(items(), limit = 2, |number| match number {
        0 => call!(linger(&log, "each")),
        _ => call!(reply(1, "")).unwrap(),
    });
    assert_eq!(ending(&each), "failed: panicked: in next");

    let any = any!(items(), stagger = 1ms, |number| match number {
        0 => Ok(call!(linger(&log, "any"))),
        1 => call!(botch(1, "in cleanup")),
        _ => call!(reply(99, "")),
    });
    assert_eq!(ending(&any), "failed: panicked: in next, in cleanup");
    assert_eq!(log.take(), ["each", "any"]);
}

#[test]
fn run_gives_the_roots_panic_as_an_error() {
    #[routine]
    fn root() -> Result<Bomb> {
        spawn!(crash(0, "spawned"));
        Ok(Bomb("value"))
    }

    let outcome = shajara::run(root());
    assert_eq!(
        ending(&outcome),
        "failed: panicked: spawned, panicked: value"
    );
}
