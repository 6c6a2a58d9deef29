//! Search as you type. Each key cancels the request before it, and the scope tree is drawn as it changes.

use std::future::pending;

use shajara::{Receiver, prelude::*};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::{JsFuture, js_sys, spawn_local};
use web_sys::{AbortController, AbortSignal, Element, HtmlInputElement, RequestInit, Response};

#[wasm_bindgen(start)]
async fn start() -> Result<(), JsError> {
    Ok(shajara::launch_local(page()).await?)
}

#[routine]
fn page() -> Result<()> {
    let input: HtmlInputElement = element("query").unchecked_into();
    let (keys, queries) = channel!();
    let typed = input.clone();
    let on_input = Closure::<dyn Fn()>::new(move || _ = keys.try_send(typed.value()));
    input.set_oninput(Some(on_input.as_ref().unchecked_ref()));
    defer!(input.set_oninput(None));

    daemon!(draw_tree());
    let mut query = input.value();
    loop {
        // The next key wins the race, which cancels the search and waits for its cleanup.
        query = race!(next_key(&queries), search(&query))?;
    }
}

#[routine]
fn next_key(queries: &Receiver<String>) -> Result<String> {
    Ok(queries.recv().await?)
}

/// Shows the results for `query`, and never returns.
#[routine]
fn search(query: &str) -> String {
    if query.is_empty() {
        show("status", "");
        show("results", "");
    } else {
        show("status", "Searching…");
        let url = format!("search?q={}", js_sys::encode_uri_component(query));
        match timeout!(3s, format!("GET {url}"), fetch(&url)) {
            Ok(lines) => {
                show("status", &format!("{} found", lines.lines().count()));
                show("results", &lines);
            }
            Err(error) => {
                show("status", &error.to_string());
                show("results", "");
            }
        }
    }
    pending().await
}

#[routine]
fn fetch(url: &str) -> Result<String> {
    let options = RequestInit::new();
    options.set_signal(Some(&abort_signal().await?));
    let reply = JsFuture::from(window().fetch_with_str_and_init(url, &options));
    let response: Response = reply.await.map_err(describe)?.unchecked_into();
    if !response.ok() {
        return Err(format!("the server answered {}", response.status()).into());
    }
    let text = JsFuture::from(response.text().map_err(describe)?);
    Ok(text
        .await
        .map_err(describe)?
        .as_string()
        .unwrap_or_default())
}

/// Returns a signal that aborts when the current scope begins to close.
#[routine]
fn abort_signal() -> Result<AbortSignal> {
    let (controller, closing) = (AbortController::new().map_err(describe)?, cancel_signal!());
    let signal = controller.signal();
    spawn_local(async move {
        closing.await;
        controller.abort();
    });
    Ok(signal)
}

/// A failure must be `Send`, which a `JsValue` is not.
fn describe(error: JsValue) -> BoxError {
    match error.dyn_ref::<js_sys::Error>() {
        Some(error) => String::from(error.message()).into(),
        None => format!("{error:?}").into(),
    }
}

#[routine]
fn draw_tree() {
    loop {
        show("tree", &snapshot!().to_string());
        sleep!(50ms);
    }
}

fn show(id: &str, text: &str) {
    element(id).set_text_content(Some(text));
}

fn element(id: &str) -> Element {
    let document = window().document().expect("a window has a document");
    document.get_element_by_id(id).expect("the page has it")
}

fn window() -> web_sys::Window {
    web_sys::window().expect("this runs in a page")
}
