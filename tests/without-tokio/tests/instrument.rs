//! `#[tracing::instrument]` without shajara's `tracing` feature: a routine's span is entered only
//! while that routine runs.

use std::cell::{Cell, RefCell};

use shajara::Runtime;
use shajara::prelude::*;
use shajara_time_limit as _;
use tracing::{Span, instrument};
use tracing_subscriber::Registry;
use tracing_subscriber::registry::LookupSpan;

type Seen = RefCell<Vec<String>>;

/// Records `what` behind the names of the current span and its parents.
fn note(seen: &Seen, what: &str) {
    let path = Span::current().with_subscriber(|(id, dispatch)| {
        let span = dispatch.downcast_ref::<Registry>().unwrap().span(id);
        Vec::from_iter(span.unwrap().scope().from_root().map(|span| span.name())).join("/")
    });
    let path = path.unwrap_or_default();
    seen.borrow_mut().push(format!("{path}: {what}"));
}

fn run(routine: impl Routine<Output = Result<()>>) {
    let _subscriber = tracing::subscriber::set_default(Registry::default());
    Runtime::new().virtual_clock().run(routine).unwrap();
    assert!(Span::current().is_none());
}

#[instrument(skip_all)]
#[routine]
fn above(seen: &Seen) {
    sleep!(1s);
    note(seen, "woke");
}

#[routine]
#[instrument(skip_all)]
fn below(seen: &Seen) {
    sleep!(2s);
    call!(above(seen));
    note(seen, "called");
}

#[test]
fn routines_that_interleave_do_not_enter_each_others_spans() {
    let seen = &Seen::default();
    run(work!(|| {
        all!(above(seen), below(seen), || {
            sleep!(1.5s);
            note(seen, "between");
        })?;
        Ok(())
    }));
    let expected = [
        "above: woke",
        ": between",
        "below/above: woke",
        "below: called",
    ];
    assert_eq!(seen.take(), expected);
}

#[test]
fn err_and_ret_keep_the_span_to_their_routine() {
    #[routine]
    #[instrument(skip_all, err)]
    fn err(seen: &Seen) -> Result<u8> {
        defer!(note(seen, "cleanup"));
        sleep!(1s);
        Ok("256".parse()?)
    }
    #[instrument(skip_all, ret)]
    #[routine]
    fn ret(seen: &Seen) -> u8 {
        sleep!(2s);
        note(seen, "woke");
        2
    }
    #[routine]
    #[instrument(skip_all, err, ret)]
    fn both(seen: &Seen) -> Result<u8> {
        sleep!(3s);
        note(seen, "woke");
        Ok(3)
    }
    let seen = &Seen::default();
    run(work!(|| {
        let values = all!(|| call!(err(seen)).is_err(), ret(seen), both(seen))?;
        assert_eq!(values, (true, 2, 3));
        Ok(())
    }));
    assert_eq!(seen.take(), ["err: cleanup", "ret: woke", "both: woke"]);
}

#[test]
fn a_cancelled_routine_cleans_up_and_drops_its_locals_in_its_span() {
    struct Local<'a>(&'a Seen);

    impl Drop for Local<'_> {
        fn drop(&mut self) {
            note(self.0, "dropped");
        }
    }

    #[routine]
    #[instrument(skip_all)]
    fn stuck(seen: &Seen) {
        let _local = Local(seen);
        defer!({
            sleep!(2s);
            note(seen, "cleanup");
        });
        sleep!(60min);
    }
    let seen = &Seen::default();
    run(work!(|| {
        let (timed_out, ()) = all!(|| timeout!(1s, stuck(seen)).is_err(), || {
            sleep!(2s);
            note(seen, "between");
        })?;
        assert!(timed_out);
        Ok(())
    }));
    assert_eq!(
        seen.take(),
        [": between", "stuck: cleanup", "stuck: dropped"]
    );
}

#[test]
fn a_child_scope_is_outside_the_span_from_its_first_poll() {
    #[routine]
    #[instrument(skip_all)]
    fn caller(seen: &Seen) -> Result<()> {
        Ok(timeout!(60s, || {
            note(seen, "began");
            sleep!(1s);
            note(seen, "woke");
        })?)
    }
    let seen = &Seen::default();
    run(caller(seen));
    assert_eq!(seen.take(), [": began", ": woke"]);
}

#[test]
fn a_panic_leaves_the_span() {
    #[routine]
    #[instrument]
    fn broken() {
        cede!();
        panic!("broken");
    }
    let seen = &Seen::default();
    run(work!(|| {
        assert!(branch!(broken()).is_err());
        note(seen, "after");
        Ok(())
    }));
    assert_eq!(seen.take(), [": after"]);
}

#[test]
fn an_instrumented_routine_is_send_if_its_arguments_are() {
    #[routine(Send)]
    #[instrument(skip_all)]
    fn first(count: Cell<usize>, words: &mut [String]) -> &mut String {
        cede!();
        &mut words[count.get()]
    }
    let mut words = ["one".to_owned()];
    run(work!(|| {
        call!(first(Cell::new(0), &mut words)).push('!');
        Ok(())
    }));
    assert_eq!(words, ["one!"]);
}
