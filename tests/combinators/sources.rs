//! A stream as the items of a combinator that is cancelled, fails or has its winner (rule 5).

use futures_lite::{Stream, StreamExt, stream};
use shajara::prelude::*;
use shajara_tests::{Log, ending, fail, linger};

/// Gives one item and then none, and calls `on_drop` when it is dropped.
fn one_item(on_drop: impl Fn()) -> impl Stream<Item = ()> {
    struct OnDrop<F: Fn()>(F);

    impl<F: Fn()> Drop for OnDrop<F> {
        fn drop(&mut self) {
            self.0();
        }
    }

    let guard = OnDrop(on_drop);
    let items = stream::once(()).chain(stream::pending());
    items.inspect(move |()| _ = &guard)
}

#[shajara::test(explore = 10)]
fn a_cancelled_combinator_drops_its_stream_before_its_items_have_cleaned_up() {
    for reader in ["each", "serve", "any", "map"] {
        let log = Log::default();
        let (items, item) = (one_item(|| log.push("stream")), || linger(&log, "item"));
        let outcome = timeout!(1s, || match reader {
            "each" => each!(items, limit = 1, |()| call!(item())).map(drop),
            "serve" => serve!(items, |()| call!(item())),
            "any" => any!(items, |()| call!(item())).map(drop),
            _ => serve!(map!(items, limit = 2, |()| call!(item())), |_| ()),
        });
        assert_eq!(ending(&outcome), "timeout", "{reader}");
        assert_eq!(log.take(), ["stream", "item"], "{reader}");
    }
}

#[shajara::test]
fn a_failure_or_a_winner_drops_the_stream_too() -> Result<()> {
    let log = Log::default();
    let failed = each!(one_item(|| log.push("stream")), |()| {
        daemon!(linger(&log, "item"));
        sleep!(1s);
        fail("no")
    });
    assert_eq!(ending(&failed), "failed: no");
    assert_eq!(log.take(), ["stream", "item"]);

    any!(one_item(|| log.push("stream")), |()| {
        daemon!(linger(&log, "item"));
        sleep!(1s);
    })?;
    assert_eq!(log.take(), ["stream", "item"]);
    Ok(())
}

#[shajara::test]
fn a_panic_in_the_streams_destructor_is_a_failure_and_the_items_still_clean_up() {
    let log = Log::default();
    let items = || one_item(|| panic!("in drop"));
    let outcome = timeout!(1s, || each!(items(), parallel, |()| {
        call!(linger(&log, "item"))
    }));
    assert_eq!(ending(&outcome), "failed: panicked: in drop");
    let outcome = any!(items(), |()| _ = daemon!(linger(&log, "daemon")));
    assert_eq!(ending(&outcome), "failed: panicked: in drop");
    assert_eq!(log.take(), ["item", "daemon"]);
}

#[shajara::test]
fn an_item_starts_although_its_stream_cancelled_the_combinator_while_producing_it() -> Result<()> {
    let (log, (settle, reader)) = (Log::default(), future!());
    let items = stream::once_future(async {
        let reader: std::sync::Arc<shajara::Process<_>> = reader.await.unwrap();
        reader.cancel();
    });
    let own = log.clone();
    let reader = spawn!(move || serve!(items, |()| call!(linger(&own, "item"))));
    settle.settle(reader.into());
    sleep!(1s);
    assert_eq!(log.take(), ["item"]);
    Ok(())
}
