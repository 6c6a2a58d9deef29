//! `#[tracing::instrument]` covers a routine's run, on either side of `#[routine]`.

use shajara::Runtime;
use shajara::prelude::*;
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
