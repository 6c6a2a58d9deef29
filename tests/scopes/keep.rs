//! The option `keep` (rule 36).

use std::iter;

use shajara::{Runtime, prelude::*};
use shajara_tests::{Log, ending, fail, ms};

/// Opens a resource that logs its release, and gives `name` after `delay` milliseconds.
#[routine]
fn connect(log: Log, name: &'static str, delay: u64) -> Result<&'static str> {
    let opened = resource!(name, move |provider| {
        defer!(log.push(format!("closed {name}")));
        provider.provide(name).await
    });
    let name = opened.await?;
    sleep!(ms(delay));
    Ok(name)
}

/// Checks what had closed when `open` returned, and what closed with the scope around it.
macro_rules! assert_closes {
    (|$log:ident| $open:expr, $at_once:expr, $later:expr) => {{
        let $log = Log::default();
        let closed = |names: &[&str]| Vec::from_iter(names.iter().map(|it| format!("closed {it}")));
        branch!(|| {
            let _ = $open;
            sleep!(1min);
            assert_eq!($log.take(), closed(&$at_once));
            Ok(())
        })?;
        assert_eq!($log.take(), closed(&$later));
    }};
}

#[shajara::test]
fn each_primitive_keeps_what_its_winners_opened() -> Result<()> {
    let items = [("slow", 9), ("fast", 1)];
    assert_closes!(
        |log| timeout!(1s, keep, connect(log.clone(), "a", 1)),
        [],
        ["a"]
    );
    assert_closes!(|log| shield!(keep, connect(log.clone(), "a", 1)), [], ["a"]);
    assert_closes!(
        |log| branch!(keep, "named", connect(log.clone(), "a", 1)),
        [],
        ["a"]
    );
    assert_closes!(
        |log| all!(
            keep,
            connect(log.clone(), "a", 2),
            connect(log.clone(), "b", 1)
        ),
        [],
        ["a", "b"]
    );
    assert_closes!(
        |log| race!(
            keep,
            connect(log.clone(), "a", 2),
            connect(log.clone(), "b", 1)
        ),
        ["a"],
        ["b"]
    );
    assert_closes!(
        |log| each!(items, keep, |(name, delay)| call!(connect(
            log.clone(),
            name,
            delay
        ))),
        [],
        ["slow", "fast"]
    );
    assert_closes!(
        |log| any!(items, keep, |(name, delay)| call!(connect(
            log.clone(),
            name,
            delay
        ))),
        ["slow"],
        ["fast"]
    );
    Ok(())
}

#[shajara::test]
fn work_that_gives_no_value_keeps_nothing() -> Result<()> {
    assert_closes!(
        |log| timeout!(1s, keep, connect(log.clone(), "a", 2000)),
        ["a"],
        []
    );
    assert_closes!(
        |log| all!(keep, connect(log.clone(), "a", 1), || {
            sleep!(1s);
            fail("late")
        }),
        ["a"],
        []
    );
    let mut names = ["failed", "kept"].into_iter();
    assert_closes!(
        |log| retry!(iter::repeat(1s), keep, || {
            let name = call!(connect(log.clone(), names.next().unwrap(), 1))?;
            if name == "kept" {
                Ok(())
            } else {
                Err("busy".into())
            }
        }),
        ["failed"],
        ["kept"]
    );
    Ok(())
}

#[shajara::test]
fn keep_goes_up_one_scope_for_each_time_that_it_is_written() -> Result<()> {
    assert_closes!(
        |log| timeout!(1s, keep, || shield!(keep, connect(log.clone(), "a", 1))),
        [],
        ["a"]
    );
    assert_closes!(
        |log| timeout!(1s, || shield!(keep, connect(log.clone(), "a", 1))),
        ["a"],
        []
    );
    assert_closes!(
        |log| timeout!(1s, keep, || shield!(connect(log.clone(), "a", 1))),
        ["a"],
        []
    );
    // The expiry waits for the shield, and then the value stands, and so must its resource.
    assert_closes!(
        |log| timeout!(1s, keep, || shield!(keep, connect(log.clone(), "a", 2000))),
        [],
        ["a"]
    );
    Ok(())
}

#[shajara::test]
fn only_the_first_arm_to_finish_a_cancelled_race_keeps() -> Result<()> {
    #[routine]
    fn shielded(log: Log, name: &'static str, delay: u64) -> Result<&'static str> {
        Ok(shield!(keep, connect(log, name, delay))?)
    }
    assert_closes!(
        |log| timeout!(1s, keep, || race!(
            keep,
            shielded(log.clone(), "a", 3000),
            shielded(log.clone(), "b", 2000)
        )),
        ["a"],
        ["b"]
    );
    Ok(())
}

#[shajara::test]
fn kept_daemons_take_their_place_in_the_order_of_release() -> Result<()> {
    assert_closes!(
        |log| {
            call!(connect(log.clone(), "before", 0))?;
            branch!(keep, || {
                call!(connect(log.clone(), "first", 0))?;
                call!(connect(log.clone(), "second", 0))
            })?;
            call!(connect(log.clone(), "after", 0))?
        },
        [],
        ["after", "second", "first", "before"]
    );
    Ok(())
}

#[shajara::test]
fn a_kept_daemon_belongs_to_the_callers_scope_and_fails_it() {
    let outcome = branch!(|| {
        let outer = here!().scope_id();
        timeout!(1s, keep, || {
            daemon!(move || {
                daemon!(move || {
                    sleep!(5s);
                    assert_eq!(here!().scope_id(), outer);
                    fail("heartbeat")
                });
                sleep!(60min);
            });
            cede!();
        })?;
        sleep!(60min);
        Ok(())
    });
    assert_eq!(ending(&outcome), "failed: heartbeat");
}

#[shajara::test]
fn kept_handles_are_revoked_by_their_new_owner() -> Result<()> {
    let ((_sender, receiver), (_settle, promise)) = branch!("outer", || {
        let kept = branch!(keep, || branch!(keep, || (channel!(), future!())))?;
        kept.0.0.send(1).await?;
        Ok(kept)
    })?;
    assert_eq!(receiver.recv().await?, 1);
    assert!(
        receiver
            .recv()
            .await
            .unwrap_err()
            .to_string()
            .contains("`outer`")
    );
    let unfulfilled: Result<(), _> = promise.await;
    assert!(unfulfilled.unwrap_err().is_unfulfilled());
    Ok(())
}

#[shajara::test]
fn a_kept_daemons_signal_waits_for_its_release() -> Result<()> {
    let signal = branch!(|| {
        let signal = branch!(keep, || {
            let signal = resource!(|provider| provider.provide(cancel_signal!()).await);
            signal.await
        })?;
        assert!(!signal.is_set());
        Ok(signal)
    })?;
    assert!(signal.is_set());
    Ok(())
}

#[shajara::test]
fn a_flow_of_items_is_never_kept() -> Result<()> {
    let log = Log::default();
    branch!(|| {
        let borrowed = String::from("closed flow");
        let names = flow!(|| {
            defer!(log.push(&borrowed));
            emit!("a");
            sleep!(60min);
        });
        any!(names, keep, |name| call!(connect(log.clone(), name, 1)))?;
        assert_eq!(log.take(), ["closed flow"]);
        Ok(())
    })?;
    assert_eq!(log.take(), ["closed a"]);
    Ok(())
}

#[shajara::test]
fn handles_pass_up_any_depth_without_recursion() -> Result<()> {
    #[routine(boxed)]
    fn nest(depth: u32) -> Result<shajara::Sender<()>> {
        let (own, _) = channel!();
        Ok(if depth == 0 {
            own
        } else {
            branch!(keep, nest(depth - 1))?
        })
    }
    assert!(branch!(nest(50_000))?.is_closed());
    Ok(())
}

#[test]
fn a_recording_shows_a_kept_daemon_in_its_new_scope() {
    let open = work!("root", || timeout!(
        1s,
        keep,
        connect(Log::default(), "pool", 1)
    ));
    let (_, recording) = Runtime::new().virtual_clock().record(open);
    let tree = recording.tree().with_processes().to_string();
    let line = |name| tree.lines().find(|line| line.contains(name)).unwrap();
    assert_eq!(line("pool"), line("root"), "{tree}");
}
