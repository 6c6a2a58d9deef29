//! `#[tracing::instrument]` covers a routine's run, on either side of `#[routine]`.

use shajara::Runtime;
use shajara::prelude::*;
use shajara_tests::{Bomb, alone};
use tracing::{Span, instrument};

fn current() -> Option<&'static str> {
    Span::current().metadata().map(|span| span.name())
}

#[instrument]
#[routine(Send)]
fn above(id: u8) -> Option<&'static str> {
    sleep!(1ms);
    current()
}

#[routine]
#[instrument]
fn below(id: u8) -> Option<&'static str> {
    sleep!(1ms);
    current()
}

#[routine]
#[instrument(err, ret, skip(seen))]
fn logged(seen: &mut Option<&'static str>) -> Result<u8> {
    defer!(*seen = current());
    sleep!(1ms);
    Ok("256".parse()?)
}

/// The shape that `#[instrument]` generates can be written by hand, with any type as the span.
#[test]
fn a_span_that_panics_cannot_unwind_a_frame_that_has_a_child_scope() {
    struct Hostile;

    impl Hostile {
        fn enter(&self) -> Bomb {
            Bomb("exit")
        }
    }

    #[routine]
    fn forged() -> Result<usize> {
        let __tracing_attr_span;
        let __tracing_attr_guard;
        if std::hint::black_box(true) {
            __tracing_attr_span = Hostile;
            __tracing_attr_guard = __tracing_attr_span.enter();
        }
        let text = String::from("lent");
        Ok(branch!(|| {
            cede!();
            text.len()
        })?)
    }

    alone(|| {
        let (sender, reports) = std::sync::mpsc::channel();
        shajara::set_report_hook(move |error| sender.send(error.to_string()).unwrap());
        assert_eq!(shajara::run(forged()).unwrap(), 4);
        // One for the suspension, and one for the return.
        assert_eq!(reports.try_iter().count(), 2);
    });
}

#[test]
fn the_span_is_current_after_a_suspension_and_in_cleanup() {
    #[routine]
    fn spans() -> Result<[Option<&'static str>; 3]> {
        let mut seen = None;
        assert!(call!(logged(&mut seen)).is_err());
        Ok([call!(above(1)), call!(below(2)), seen])
    }

    let run = || Runtime::new().virtual_clock().run(spans());
    let spans = tracing::subscriber::with_default(tracing_subscriber::registry(), run);
    assert_eq!(spans.unwrap(), ["above", "below", "logged"].map(Some));
}
