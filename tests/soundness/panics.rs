//! Panics in the places where the runtime calls user code, while something is lent.

use std::panic::panic_any;

use shajara::prelude::*;
use shajara::{Policy, Ready, Scheduler};
use shajara_tests::Log;

use super::{OnDrop, Treasure, messages, read_at_the_last, run};

type Bomb = OnDrop<fn()>;

fn bomb() -> Bomb {
    OnDrop(|| panic!("bomb"))
}

/// Runs the work beside a process that borrows, and sees its panic cancel that process in time.
macro_rules! beside_a_borrower {
    ($message:literal, $($work:tt)*) => {
        let log = Log::default();
        let ran = run(work!(|| {
            let treasure = Treasure::new(&log, "gold");
            branch!(|| {
                spawn!(read_at_the_last(&treasure));
                cede!();
                $($work)*
                Ok(())
            })
        }));
        assert_eq!(messages(&ran.unwrap_err()), [$message]);
        assert_eq!(log.take(), ["read gold", "free gold"]);
    };
}

#[test]
fn the_entry_panics_while_a_sibling_borrows() {
    beside_a_borrower!("panicked: bomb", drop(bomb()););
}

#[test]
fn a_local_panics_as_its_process_is_cancelled() {
    beside_a_borrower! {
        "panicked: bomb",
        let process = spawn!(|| {
            let _bomb = bomb();
            sleep!(1min);
        });
        cede!();
        process.cancel();
    }
}

#[test]
fn a_capture_panics_in_work_that_never_started() {
    beside_a_borrower! {
        "panicked: bomb",
        let bomb = bomb();
        spawn!(move || drop(bomb)).cancel();
    }
}

#[test]
fn a_value_that_nobody_claimed_panics() {
    beside_a_borrower!("panicked: bomb", spawn!(|| bomb()););
}

#[test]
fn an_argument_panics_after_an_earlier_arm_was_made() {
    beside_a_borrower! {
        "panicked: bomb",
        let explode = || std::future::ready(size_of_val(&bomb()));
        let _ = all!(|| unreachable!("it never starts"), explode());
    }
}

#[test]
fn a_binding_panics_as_its_scope_lets_go_of_it() {
    static KEY: ContextKey<std::sync::Arc<Bomb>> = ContextKey::new("key");
    beside_a_borrower!("panicked: bomb", branch!(|| bind!(KEY, bomb().into()))?;);
}

#[test]
fn a_payload_panics_as_it_is_dropped() {
    beside_a_borrower! {
        "panicked: a payload that is not text",
        spawn!(|| panic_any(bomb()));
    }
}

#[test]
fn an_error_panics_as_it_is_boxed() {
    struct Unboxable;

    impl From<Unboxable> for BoxError {
        fn from(_: Unboxable) -> Self {
            panic!("bomb")
        }
    }

    beside_a_borrower!("panicked: bomb", spawn!(|| Err::<(), _>(Unboxable)););
}

#[test]
fn a_future_panics_as_it_is_dropped_with_its_value_made() {
    let log = Log::default();
    let ran = run(work!(|| {
        let (bomb, log) = (bomb(), &log);
        let future = std::future::poll_fn(move |_| {
            let _held = &bomb;
            std::task::Poll::Ready(Treasure::new(log, "gold"))
        });
        branch!(future).map(drop)
    }));
    assert_eq!(messages(&ran.unwrap_err()), ["panicked: bomb"]);
    assert_eq!(log.take(), ["free gold"]);
}

/// The entry of `each!` ends at once, and its items are left to clean up without it.
#[test]
fn the_iterator_of_each_panics_while_items_borrow() {
    let log = Log::default();
    let ran = run(work!(|| {
        let treasure = Treasure::new(&log, "gold");
        let items = (0..).inspect(|&number| assert!(number < 2, "bomb"));
        each!(items, limit = 2, |number| if number == 0 {
            call!(read_at_the_last(&treasure));
        })
    }));
    assert_eq!(messages(&ran.unwrap_err()), ["panicked: bomb"]);
    assert_eq!(log.take(), ["read gold", "free gold"]);
}

#[test]
fn a_scheduler_panics_while_its_processes_borrow() {
    struct Brittle(Vec<Ready>, u32);

    impl Scheduler for Brittle {
        fn push(&mut self, process: Ready) {
            self.0.push(process);
        }

        fn pop(&mut self) -> Option<Ready> {
            self.1 += 1;
            assert!(self.1 != 2, "bomb");
            self.0.pop()
        }
    }

    let log = Log::default();
    let ran = run(work!(|| {
        let treasure = Treasure::new(&log, "gold");
        let policy = Policy::new().scheduler(Brittle(Vec::new(), 0));
        autonomy!(policy, || {
            spawn!(read_at_the_last(&treasure));
            sleep!(1ms);
        })
    }));
    assert_eq!(messages(&ran.unwrap_err()), ["panicked: bomb"]);
    assert_eq!(log.take(), ["read gold", "free gold"]);
}

#[test]
fn a_thread_panics_while_it_borrows() {
    let log = Log::default();
    let ran = run(work!(|| {
        let treasure = Treasure::new(&log, "gold");
        let blocked = blocking!(|| {
            let _last = OnDrop(|| treasure.read());
            panic!("bomb")
        });
        assert!(blocked.is_err_and(|error| error.is_panic()));
        parallel!(|| {
            spawn!(read_at_the_last(&treasure));
            cede!();
            drop(bomb());
        })
    }));
    assert_eq!(messages(&ran.unwrap_err()), ["panicked: bomb"]);
    assert_eq!(log.take(), ["read gold", "read gold", "free gold"]);
}

#[test]
fn the_temporary_of_an_option_panics_as_it_is_dropped() {
    struct Config {
        _bomb: Bomb,
    }

    impl Config {
        fn limit(&self) -> usize {
            1
        }
    }

    let log = Log::default();
    let ran = run(work!(|| {
        let treasure = Treasure::new(&log, "gold");
        let reader = OnDrop(|| treasure.read());
        _ = each!(
            [reader],
            limit = (Config { _bomb: bomb() }).limit(),
            move |it| drop(it)
        );
    }));
    assert_eq!(messages(&ran.unwrap_err()), ["panicked: bomb"]);
    assert_eq!(log.take().last().unwrap(), "free gold");
}
