//! Trees that are very deep or very wide (rule 28). Tests run on threads with 2 MiB of stack.

use std::cell::Cell;
use std::rc::Rc;

use std::future::pending;

use shajara::prelude::*;
use shajara::{BoxRoutine, LocalBoxRoutine, Policy};
use shajara_tests::{Fault, botch, ending, fail, ms};

const MANY: usize = 100_000;

type Deep<'a> = LocalBoxRoutine<'a, Result<()>>;

/// Runs `bottom` under `levels` scopes.
#[routine]
fn nest(levels: usize, bottom: Deep<'_>) -> Result<()> {
    match levels {
        0 => call!(bottom),
        _ => Ok(branch!(nest(levels - 1, bottom).boxed_local())?),
    }
}

// Rule 28.
#[shajara::test(stall_limit = 10min)]
fn a_tree_a_hundred_thousand_scopes_deep_converges_and_cancels() -> Result<()> {
    fn descend(levels: u32) -> BoxRoutine<'static, Result<u32>> {
        level(levels).boxed()
    }

    #[routine]
    fn level(below: u32) -> Result<u32> {
        if below == 0 {
            sleep!(1s);
            return Ok(0);
        }
        Ok(branch!(descend(below - 1))? + 1)
    }

    let depth = branch!(descend(100_000))?;
    assert_eq!(depth, 100_000);
    let cut_short = timeout!(1ms, descend(100_000));
    assert!(cut_short.unwrap_err().is_timeout());
    Ok(())
}

#[shajara::test(stall_limit = 10min)]
fn the_bottom_of_a_deep_tree_sees_all_that_is_above_it() -> Result<()> {
    static KEY: ContextKey<u8> = ContextKey::new("key");

    bind!(KEY, 1);
    let mut kept = None;
    let bottom = work!(|| -> Result<()> {
        assert_eq!(lookup!(KEY), Some(1));
        assert_eq!(resumable!(|| fail("no").map(|()| 0_u8))?, 2);
        kept = Some((here!(), snapshot!()));
        Ok(())
    });
    guard!(|_| Ok(Some(2_u8)), nest(MANY, bottom.boxed_local()))?;
    let (here, snapshot) = kept.unwrap();
    assert_eq!(here.scope_path().split('/').count(), MANY + 2);
    assert_eq!(snapshot.scopes().len(), MANY + 2);
    Ok(())
}

#[shajara::test(stall_limit = 10min)]
fn a_deep_tree_is_dropped_by_force() {
    let bottom = work!(|| -> Result<()> {
        defer!(pending::<()>().await);
        pending().await
    });
    let policy = Policy::new().grace(ms(1));
    let outcome = autonomy!(policy, || timeout!(1ms, nest(MANY, bottom.boxed_local())));
    let error = outcome.unwrap_err();
    assert_eq!(error.failures().len(), 1);
    assert!(error.find::<shajara::GraceExpired>().is_some());
}

#[shajara::test(stall_limit = 10min)]
fn a_failure_comes_up_through_a_wrapper_at_every_level() {
    #[derive(Debug, thiserror::Error)]
    #[error("one level failed")]
    struct Wrapper(#[from] ScopeError);

    #[routine]
    fn wrap(levels: usize) -> Result<(), Wrapper> {
        match levels {
            0 => Ok(branch!("bottom", || fail("bottom"))?),
            _ => branch!(wrap(levels - 1).boxed_local()).map_err(Wrapper),
        }
    }

    let error = branch!(wrap(MANY)).unwrap_err();
    assert!(format!("{error:?}").len() < 10_000);
    assert_eq!(
        error.failures()[0].scope_path().split('/').count(),
        MANY + 2
    );
    assert_eq!(error.find::<std::fmt::Error>(), None);
    assert_eq!(error.downcast::<Fault>().unwrap(), Fault("bottom"));
}

// Rule 17.
#[shajara::test(stall_limit = 10min)]
fn a_hundred_thousand_nested_cleanups_fail_and_all_are_kept() {
    #[routine]
    fn level(below: usize) -> Result<()> {
        defer!(fail("cleanup")?);
        match below {
            0 => sleep!(1s),
            _ => branch!(level(below - 1).boxed_local())?,
        }
        Ok(())
    }

    for deadline in [1, 9999] {
        let error = timeout!(ms(deadline), level(MANY - 1)).unwrap_err();
        assert_eq!(error.failures().len(), MANY);
    }
}

// Rule 17.
#[shajara::test(stall_limit = 10min)]
fn a_hundred_thousand_cleanups_fail_side_by_side_and_all_are_kept() {
    let outcome = timeout!(1ms, || {
        for _ in 0..MANY / 2 {
            spawn!(botch(0, "spawned"));
        }
        each!(0..MANY / 2, |_| call!(botch(0, "item")))
    });
    assert_eq!(outcome.unwrap_err().failures().len(), MANY);
}

#[shajara::test(stall_limit = 10min)]
fn combinators_nest_deeply() {
    #[routine]
    fn level(below: usize) -> Result<()> {
        let Some(below) = below.checked_sub(1) else {
            sleep!(1s);
            return Ok(());
        };
        let next = || level(below).boxed_local();
        match below % 4 {
            0 => all!(next())?.0,
            1 => race!(next(), pending::<()>())?,
            2 => each!([next()], |next| call!(next))?[0],
            _ => any!([next()], |next| call!(next))?,
        }
        Ok(())
    }

    assert_eq!(ending(&timeout!(2s, level(MANY / 5))), "ok");
    assert_eq!(ending(&timeout!(1ms, level(MANY / 5))), "timeout");
}

#[shajara::test(stall_limit = 10min)]
fn a_million_processes_fit_in_one_scope() -> Result<()> {
    let ended = &Cell::new(0);
    branch!(|| {
        for _ in 0..1_000_000 {
            spawn!(|| ended.set(ended.get() + 1));
        }
    })?;
    assert_eq!(ended.get(), 1_000_000);
    Ok(())
}

// Rule 12.
#[shajara::test(stall_limit = 10min)]
fn a_hundred_thousand_daemons_are_released_newest_first() -> Result<()> {
    let left = &Cell::new(MANY);
    branch!(|| {
        for number in 1..=MANY {
            daemon!(move || {
                defer!(assert_eq!(left.replace(number - 1), number));
                pending::<()>().await;
            });
        }
        cede!();
    })?;
    assert_eq!(left.get(), 0);
    Ok(())
}

// Rule 12.
#[shajara::test(stall_limit = 10min)]
fn a_long_chain_of_daemons_that_start_daemons_is_released() -> Result<()> {
    #[routine]
    fn link(left: usize, done: shajara::Settle<()>) {
        match left {
            0 => drop(done.settle(())),
            _ => drop(daemon!(link(left - 1, done).boxed_local())),
        }
        pending::<()>().await;
    }

    branch!(|| {
        let (done, promise) = future!();
        daemon!(link(MANY, done));
        promise.await
    })?;
    Ok(())
}

// Rule 20.
#[shajara::test(stall_limit = 10min)]
fn a_hundred_thousand_waiters_leave_one_channel() -> Result<()> {
    let (sender, receiver) = channel!(0);
    let outcome = timeout!(1ms, || {
        for _ in 0..MANY {
            spawn!(receiver.recv());
        }
    });
    assert_eq!(ending(&outcome), "timeout");
    assert!(sender.try_send(()).is_err());
    Ok(())
}

// With a walk to the root in any of these, this test would take minutes.
#[shajara::test(stall_limit = 10min)]
fn context_signals_and_guards_cost_the_same_at_any_depth() -> Result<()> {
    static KEY: ContextKey<u8> = ContextKey::new("key");

    #[routine]
    fn descend(left: usize) -> Result<usize> {
        assert!(!cancel_signal!().is_set());
        let found = lookup!(KEY).unwrap() + resumable!(|| "bad".parse::<u8>())?;
        if left == 0 {
            return Ok(found.into());
        }
        let below = guard!(|_| Ok(None::<char>), descend(left - 1).boxed_local())?;
        Ok(below + usize::from(found))
    }

    bind!(KEY, 1);
    assert_eq!(guard!(|_| Ok(Some(1_u8)), descend(MANY - 1))?, 2 * MANY);
    Ok(())
}

#[shajara::test(stall_limit = 10min)]
fn keep_costs_the_same_at_any_depth() -> Result<()> {
    #[routine(boxed_local)]
    fn open(levels: usize, released: Rc<Cell<usize>>) -> Result<()> {
        if levels > 0 {
            branch!(keep, open(levels - 1, released.clone()))?;
            daemon!(move || {
                // Each finds its scope through all that have passed it on, and the newest goes first.
                defer!({
                    assert!(cancel_signal!().is_set());
                    assert_eq!(released.replace(levels), levels + 1);
                });
                sleep!(60min);
            });
        }
        Ok(())
    }
    let released = Rc::new(Cell::new(MANY + 1));
    branch!(open(MANY, released.clone()))?;
    assert_eq!(released.get(), 1);
    Ok(())
}
