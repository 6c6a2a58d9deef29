//! Trees share the event loop with the page, and keep time by it.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use futures_lite::future::zip;
use js_sys::{Function, Promise, Reflect};
use shajara::{Instant, Scope, launch, launch_local, prelude::*};
use shajara_tests::ms;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use wasm_bindgen_test::wasm_bindgen_test;

/// Returns a flag that the page sets when it next paints, or Node.js when it next runs its timers.
fn next_frame() -> Rc<Cell<bool>> {
    let global = |name: &str| Reflect::get(&js_sys::global(), &name.into()).unwrap();
    let request = global("requestAnimationFrame").dyn_into::<Function>();
    let request = request.unwrap_or_else(|_| global("setTimeout").into());
    let has_come = Rc::new(Cell::new(false));
    let flag = has_come.clone();
    let callback = Closure::once_into_js(move || flag.set(true));
    request.call1(&JsValue::UNDEFINED, &callback).unwrap();
    has_come
}

/// Calls `step` until three frames have passed, and fails if the page is frozen instead.
#[routine]
fn until_painted<R: Routine<Output = ()>>(mut step: impl FnMut() -> R) {
    let start = Instant::now();
    for _ in 0..3 {
        let has_painted = next_frame();
        while !has_painted.get() {
            assert!(start.elapsed() < ms(20_000), "the page is frozen");
            call!(step());
        }
    }
}

#[routine]
fn cedes() {
    cede!();
}

#[routine]
fn awaits_a_resolved_promise() {
    JsFuture::from(Promise::resolve(&JsValue::NULL))
        .await
        .unwrap();
}

#[wasm_bindgen_test]
async fn a_busy_tree_lets_the_page_paint() {
    launch_local(until_painted(cedes)).await.unwrap();
}

#[wasm_bindgen_test]
async fn a_tree_that_waits_only_for_microtasks_lets_the_page_paint() {
    launch_local(until_painted(awaits_a_resolved_promise))
        .await
        .unwrap();
}

#[wasm_bindgen_test]
async fn a_busy_cleanup_lets_the_page_paint() {
    let view = Scope::new();
    view.spawn_local(work!(|| {
        defer!(call!(until_painted(cedes)));
        sleep!(60min);
    }));
    launch(work!(|| sleep!(5ms))).await.unwrap();
    view.cancel().await.unwrap();
}

#[wasm_bindgen_test]
async fn busy_trees_take_turns() {
    let (view, counts) = (Scope::new(), Rc::new([const { Cell::new(0) }; 3]));
    for index in 0..3 {
        let counts = counts.clone();
        view.spawn_local(work!(move || {
            while counts.iter().any(|count| count.get() < 20_000) {
                counts[index].set(counts[index].get() + 1);
                cede!();
            }
        }));
    }
    view.drain(ms(20_000)).await.unwrap();
    assert!(counts.iter().all(|count| count.get() >= 20_000));
}

#[wasm_bindgen_test]
async fn timers_are_never_early_and_an_earlier_one_overtakes() {
    let start = Instant::now();
    let nap = |millis| {
        launch(work!(move || -> Result<Duration> {
            sleep!(ms(millis));
            Ok(start.elapsed())
        }))
    };
    let (long, short) = zip(nap(300), nap(10)).await;
    let (long, short) = (long.unwrap(), short.unwrap());
    assert!(ms(10) <= short && short <= long && ms(300) <= long);
}

#[wasm_bindgen_test]
async fn a_delay_too_long_for_set_timeout_does_not_fire() {
    let year = Duration::from_secs(365 * 24 * 3600);
    let outcome = launch(work!(move || timeout!(20ms, || sleep!(year)))).await;
    assert!(outcome.unwrap_err().find::<shajara::TimedOut>().is_some());
}

#[wasm_bindgen_test]
async fn a_timeout_stops_a_busy_process() {
    let busy = work!(|| {
        let outcome = timeout!(20ms, || while Instant::now().elapsed() < ms(1000) {
            cede!();
        });
        assert!(outcome.unwrap_err().is_timeout());
    });
    launch(busy).await.unwrap();
}
