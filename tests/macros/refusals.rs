//! What stands next to each compile error of rule 27 and of `defer!`: the fix that the error names,
//! and the programs that only look like the mistake.

use std::future::{pending, ready};
use std::marker::PhantomPinned;

use shajara::prelude::*;
use shajara_tests::{Log, fail, ms};
use tokio::time::error::Elapsed;

#[routine]
fn load(id: u32) -> Result<u32> {
    Ok(id)
}

async fn save() -> Result<()> {
    Ok(fail("disk")?)
}

#[shajara::test]
fn a_wrapped_routine_or_future_is_handed_out() -> Result<()> {
    let routine = branch!(|| Ok(Some(load(1))))?.unwrap();
    let future = branch!(async { Some(ready(2)) })?.unwrap();
    assert_eq!((call!(routine)?, future.await), (1, 2));
    Ok(())
}

#[shajara::test]
fn a_handle_may_be_the_value_of_work() -> Result<()> {
    let process = spawn!(|| Ok(spawn!(load(1)))).await?;
    assert_eq!(process.await?, 1);
    let (sender, receiver) = tokio::sync::oneshot::channel();
    let receiver = branch!(ready(receiver))?;
    sender.send(2).unwrap();
    assert_eq!(receiver.await?, 2);
    Ok(())
}

#[tokio::test]
async fn a_tokio_task_may_be_the_value_of_work() -> Result<()> {
    let work = work!(|| Ok(branch!(|| Ok(tokio::spawn(ready(3))))?));
    assert_eq!(shajara::launch(work).await?.await?, 3);
    Ok(())
}

#[shajara::test]
fn the_type_inside_ok_may_be_inferred_later() -> Result<()> {
    let collected: Vec<u32> = branch!(|| Ok((1..3).collect()))?;
    let default: u8 = branch!(|| Ok(Default::default()))?;
    let boxed: Box<u8> = branch!(|| Ok(Box::default()))?;
    let parsed: u8 = branch!(async { "7".parse::<_>().map_err(|_| "no number") })?;
    assert_eq!((collected, default, *boxed, parsed), (vec![1, 2], 0, 0, 7));

    // These types wait for the default type of an integer.
    let doubled = each!(&[1, 2], |number| Ok(number * 2))?;
    assert_eq!(format!("{doubled:?}"), "[2, 4]");
    let letters = ['a', 'b'];
    assert_eq!(each!(0..2, |index| Ok(&letters[index]))?, [&'a', &'b']);
    Ok(())
}

#[shajara::test]
fn work_that_never_ends_may_be_discarded() -> Result<()> {
    let log = Log::default();
    branch!(|| {
        daemon!(|| loop {
            log.push("tick");
            sleep!(10ms);
        });
        daemon!(pending::<()>());
        sleep!(15ms);
    })?;
    assert_eq!(log.take(), ["tick", "tick"]);
    Ok(())
}

#[shajara::test]
fn an_inner_error_is_passed_on_or_read_or_ignored() -> Result<()> {
    async fn within_a_limit() -> Result<Result<()>, Elapsed> {
        Ok(save().await)
    }

    let passed_on = branch!(|| {
        spawn!(|| within_a_limit().await?);
    });
    assert!(passed_on.unwrap_err().to_string().contains("disk"));

    let _kept = spawn!(within_a_limit());
    assert!(_kept.await?.is_err());

    branch!(|| {
        spawn!(|| {
            _ = within_a_limit().await;
        });
    })?;
    Ok(())
}

#[shajara::test]
fn a_generic_spawner_that_sees_the_error_fails_with_it() {
    #[routine]
    fn routine(work: impl Routine + 'static) {
        spawn!(work);
    }

    #[routine]
    fn future<T: 'static>(work: impl Future<Output = Result<T>> + 'static) {
        spawn!(work);
    }

    for outcome in [
        branch!(routine(work!(|| save().await))),
        branch!(future(save())),
    ] {
        assert!(outcome.unwrap_err().to_string().contains("disk"));
    }
}

#[shajara::test]
fn a_value_that_is_no_result_may_be_discarded() -> Result<()> {
    #[routine]
    fn start<F: Future<Output = ()>, T: Clone>(future: F, value: T) -> Result<()> {
        Ok(branch!(|| {
            spawn!(future);
            spawn!(ready(Some(value.clone())));
            spawn!(ready((value.clone(), 1)));
            spawn!(ready(vec![value.clone()]));
            spawn!(ready(PhantomPinned));
            spawn!(ready(ms(1)));
            spawn!(|| 1);
            spawn!(|| {
                _ = ready(value.clone()).await;
            });
        })?)
    }

    let log = Log::default();
    call!(start(async { log.push("ran") }, 1))?;
    assert_eq!(log.take(), ["ran"]);
    Ok(())
}

#[shajara::test]
fn a_discarded_spawn_runs_in_the_arm_of_another_macro() -> Result<()> {
    let log = Log::default();
    branch!(|| {
        tokio::select! {
            () = ready(()) => { spawn!(|| log.push("ran")); }
        }
    })?;
    assert_eq!(log.take(), ["ran"]);
    Ok(())
}

#[shajara::test]
fn conditional_cleanup_runs_at_the_end_of_its_block() {
    let log = Log::default();
    for is_locked in [true, false] {
        defer!(if is_locked {
            log.push("unlock");
        });
        log.push("work");
    }
    assert_eq!(log.take(), ["work", "unlock", "work"]);
}

struct Guard<'a>(&'a Log);

impl Drop for Guard<'_> {
    fn drop(&mut self) {
        self.0.push("drop");
    }
}

// Rule 9.
#[shajara::test]
fn a_local_that_is_taken_in_a_branch_otherwise_outlives_the_cleanup() {
    let log = Log::default();
    for (is_rare, order) in [(false, ["cleanup", "drop"]), (true, ["drop", "cleanup"])] {
        {
            let mut guard = Some(Guard(&log));
            defer!(log.push("cleanup"));
            if is_rare {
                drop(guard.take());
            }
        }
        assert_eq!(log.take(), order);
    }
}

#[shajara::test]
fn a_local_may_be_dropped_in_a_branch_if_its_order_stays_right() {
    let log = Log::default();
    for is_rare in [false, true] {
        {
            let earlier = Guard(&log);
            defer!(log.push("cleanup"));
            let later = Guard(&log);
            if is_rare {
                drop(later);
                drop(earlier);
            } else {
                let _moved = earlier;
            }
        }
        assert_eq!(log.take(), ["drop", "drop", "cleanup"]);
    }
}
