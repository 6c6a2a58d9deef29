//! A subtree under a user's scheduler, well behaved or not (rule 14).

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use shajara::prelude::*;
use shajara::{Policy, Ready, Runtime, Scheduler};
use shajara_tests::{Bomb, Log, ending, linger, ms, reply};

/// Keeps the ready processes in order, and leaves the choice to a function.
struct Choosing<F>(VecDeque<Ready>, F);

impl<F: FnMut(&mut VecDeque<Ready>) -> Option<Ready> + Send + 'static> Scheduler for Choosing<F> {
    fn push(&mut self, process: Ready) {
        assert!(process.name() != "unwelcome", "in push");
        self.0.push_back(process);
    }

    fn pop(&mut self) -> Option<Ready> {
        (self.1)(&mut self.0)
    }
}

fn choosing(choose: impl FnMut(&mut VecDeque<Ready>) -> Option<Ready> + Send + 'static) -> Policy {
    Policy::new().scheduler(Choosing(VecDeque::new(), choose))
}

fn newest_first() -> Policy {
    choosing(VecDeque::pop_back)
}

#[routine]
fn spawn_three(log: Log, names: [&'static str; 3]) {
    for name in names {
        let log = log.clone();
        spawn!(name, move || log.push(name));
    }
}

#[shajara::test]
fn a_scheduler_orders_its_subtree_down_to_the_next_scheduler() -> Result<()> {
    let log = Log::default();
    autonomy!(newest_first(), || {
        branch!(spawn_three(log.clone(), ["a", "b", "c"]))?;
        autonomy!(
            Policy::new().grace(ms(1)),
            spawn_three(log.clone(), ["d", "e", "f"])
        )?;
        autonomy!(
            choosing(VecDeque::pop_front),
            spawn_three(log.clone(), ["g", "h", "i"])
        )
    })?;
    branch!(spawn_three(log.clone(), ["j", "k", "l"]))?;
    assert_eq!(log.take().concat(), "cbafedghijkl");
    Ok(())
}

#[test]
fn a_runtime_takes_a_scheduler_for_the_root() {
    let log = Log::default();
    let runtime = Runtime::new().policy(newest_first());
    runtime
        .run(spawn_three(log.clone(), ["a", "b", "c"]))
        .unwrap();
    assert_eq!(log.take(), ["c", "b", "a"]);
}

#[shajara::test]
fn a_scheduler_sees_each_processs_name_scope_and_id() -> Result<()> {
    let log = Log::default();
    let seen = log.clone();
    let policy = choosing(move |ready| {
        let next = ready.pop_front()?;
        seen.push(format!(
            "{} {} {}",
            next.name(),
            next.scope_name(),
            next.id()
        ));
        Some(next)
    });
    let id = autonomy!(policy, "jobs", || spawn!("job", || here!().process_id()))?.await?;
    assert_eq!(log.take(), [format!("job jobs {id}")]);
    Ok(())
}

// Rule 7.
#[shajara::test]
fn a_busy_subtree_does_not_starve_the_rest_of_the_tree() -> Result<()> {
    let winner = race!(
        || autonomy!(newest_first(), || -> &str {
            loop {
                cede!();
            }
        }),
        reply(0, "outside"),
    )?;
    assert_eq!(winner, "outside");
    Ok(())
}

// Rule 10.
#[shajara::test]
fn a_cancel_under_a_scheduler_unwinds_waiting_and_ready_processes_once() {
    let log = Log::default();
    let outcome = autonomy!(newest_first(), || -> Result<()> {
        spawn!(linger(&log, "waiting"));
        sleep!(1ms);
        spawn!(linger(&log, "never started"));
        defer!(log.push("entry"));
        cancel!()
    });
    assert_eq!(ending(&outcome), "cancel");
    assert_eq!(log.take(), ["entry", "never started", "waiting"]);
}

#[shajara::test]
fn a_scheduler_that_misbehaves_at_any_turn_fails_its_scope_and_loses_no_cleanup() {
    for (how, expected) in [
        ("panic", "failed: panicked: in pop"),
        (
            "withhold",
            "failed: the scheduler gave no process, though some are ready",
        ),
    ] {
        // The first three polls start the items, and the rest end their sleeps and cleanups.
        for good_turns in 0..9 {
            let (log, mut turns) = (Log::default(), 0..good_turns);
            let policy = choosing(move |ready| match (turns.next(), how) {
                (Some(_), _) => ready.pop_front(),
                (None, "panic") => panic!("in pop"),
                (None, _) => None,
            });
            let outcome = autonomy!(policy, || {
                each!(["a", "b", "c"], |name| {
                    defer!(log.push(call!(reply(5, name)).unwrap()));
                    sleep!(1ms);
                })
            });
            assert_eq!(ending(&outcome), expected, "after {good_turns} turns");
            assert_eq!(log.take(), ["a", "b", "c"][..good_turns.min(3)]);
        }
    }
}

#[shajara::test]
fn a_scheduler_that_panics_in_push_fails_its_scope() {
    let log = Log::default();
    let outcome = autonomy!(newest_first(), || {
        spawn!("unwelcome", || log.push("ran"));
        call!(linger(&log, "cleaned up"))
    });
    assert_eq!(ending(&outcome), "failed: panicked: in push");
    assert_eq!(log.take(), ["cleaned up"]);
}

#[shajara::test]
fn a_scheduler_that_gives_anothers_process_fails_its_scope() {
    let (log, stolen) = (Log::default(), Arc::new(Mutex::new(None)));
    let stash = stolen.clone();
    let thief = choosing(move |ready| {
        *stash.lock().unwrap() = ready.pop_front();
        None
    });
    assert!(autonomy!(thief, reply(0, "")).is_err());
    let fence = choosing(move |_| stolen.lock().unwrap().take());
    let outcome = autonomy!(fence, || {
        defer!(log.push("cleaned up"));
        cede!();
    });
    assert_eq!(
        ending(&outcome),
        "failed: the scheduler gave a process that is not one of its own"
    );
    assert_eq!(log.take(), ["cleaned up"]);
}

// Rule 15.
#[shajara::test]
fn a_scheduler_is_dropped_with_its_scope_which_a_panic_there_fails() {
    let bomb = Bomb("in drop");
    let policy = choosing(move |ready| {
        let _held = &bomb;
        ready.pop_front()
    });
    assert_eq!(
        ending(&autonomy!(policy, reply(1, ""))),
        "failed: panicked: in drop"
    );
}
