//! Launches, scopes, async routines and streams, with JavaScript values in them.

use std::cell::RefCell;
use std::rc::Rc;

use futures_lite::StreamExt;
use futures_lite::future::poll_once;
use js_sys::{Array, Promise, Reflect};
use shajara::{Runtime, Scope, launch, launch_local, prelude::*};
use shajara_tests::{botch, ending, ms};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use wasm_bindgen_test::wasm_bindgen_test;

/// Waits to be cancelled, and then logs after a promise and a timer.
#[routine]
fn linger(log: Array) {
    defer!({
        let word = JsFuture::from(Promise::resolve(&JsValue::from("cleaned"))).await;
        sleep!(2ms);
        log.push(&word.unwrap());
    });
    sleep!(60min);
}

async fn until(condition: impl Fn() -> bool + 'static) {
    let wait = work!(move || timeout!(20s, || while !condition() {
        sleep!(1ms);
    }));
    launch_local(wait).await.unwrap();
}

#[wasm_bindgen_test]
async fn a_dropped_launch_cleans_up_on_the_event_loop() {
    let log = Array::new();
    assert!(poll_once(launch_local(linger(log.clone()))).await.is_none());
    assert_eq!(log.length(), 0);
    until(move || log.length() == 1).await;
}

#[wasm_bindgen_test]
async fn a_scope_cancels_held_and_spawned_launches_and_waits() {
    let (view, log) = (Scope::new(), Array::new());
    let mut held = view.launch_local(linger(log.clone()));
    assert!(poll_once(&mut held).await.is_none());
    view.spawn_local(linger(log.clone()));
    assert_eq!(view.snapshot().scopes().len(), 3);
    view.drain(ms(50)).await.unwrap();
    assert_eq!(log.length(), 2);
    assert_eq!(ending(&held.await), "cancel");
}

#[wasm_bindgen_test]
async fn a_parent_waits_for_the_launch_that_it_dropped() {
    let log = Array::new();
    let child = linger(log.clone());
    let parent = work!(move || {
        let _ = timeout!(5ms, launch_local(child));
    });
    launch_local(parent).await.unwrap();
    assert_eq!(log.length(), 1);
}

#[routine]
async fn twice(value: JsValue) -> Result<Array, JsValue> {
    let pair = Array::new();
    defer!(_ = pair.push(&value));
    sleep!(1ms);
    pair.push(&JsFuture::from(Promise::resolve(&value)).await?);
    Ok(pair.clone())
}

#[wasm_bindgen_test]
async fn an_async_routine_takes_and_gives_javascript_values() {
    assert_eq!(twice("a".into()).await.unwrap().join(""), "aa");
}

#[routine]
async fn reject(reason: JsValue) -> Result<JsValue, JsValue> {
    JsFuture::from(Promise::reject(&reason)).await
}

#[wasm_bindgen_test]
async fn an_async_routine_gives_a_javascript_error() {
    assert_eq!(reject("no".into()).await.unwrap_err(), "no");
}

#[wasm_bindgen_test]
async fn a_stream_gives_javascript_values_and_cleans_up_when_dropped() {
    let log = Array::new();
    let lingering = linger(log.clone());
    let mut stream = flow!(move || {
        spawn!(lingering);
        cede!();
        emit!(JsValue::from("first"));
    })
    .into_stream();
    assert_eq!(stream.next().await.unwrap().unwrap(), "first");
    drop(stream);
    until(move || log.length() == 1).await;
}

#[wasm_bindgen_test]
async fn a_snapshot_does_not_wait_for_a_tree_further_up_the_stack() {
    let view = Scope::new();
    let seen = view.clone();
    let inner = work!(move || assert!(!seen.snapshot().scopes().is_empty()));
    let outer = work!(move || launch(inner).await);
    view.launch(outer).await.unwrap();
}

#[wasm_bindgen_test]
async fn the_program_is_recorded() {
    shajara::start_recording(1 << 20);
    launch_local(work!("request", || sleep!(1ms)))
        .await
        .unwrap();
    assert_eq!(shajara::recording().tree().to_string(), "request scope");
    shajara::stop_recording();
}

#[wasm_bindgen_test]
async fn a_run_is_recorded() {
    let page = work!("page", || branch!("profile", || sleep!(1ms)));
    let (result, recording) = Runtime::new().record_async(page).await;
    result.unwrap();
    assert_eq!(recording.tree().to_string(), "page scope\n└─ profile scope");
    assert!(recording.html().contains("profile") && recording.chrome_trace().contains("profile"));
}

#[wasm_bindgen_test]
async fn the_default_hook_writes_to_the_console() {
    let console = Reflect::get(&js_sys::global(), &"console".into()).unwrap();
    let original = Reflect::get(&console, &"error".into()).unwrap();
    let text = Rc::new(RefCell::new(String::new()));
    let written = text.clone();
    let spy = Closure::<dyn Fn(String)>::new(move |line| _ = written.replace(line));
    Reflect::set(&console, &"error".into(), spy.as_ref()).unwrap();
    assert!(
        poll_once(launch(botch(1, "rollback failed")))
            .await
            .is_none()
    );
    until(move || text.borrow().contains("rollback failed")).await;
    Reflect::set(&console, &"error".into(), &original).unwrap();
}
