//! The recording and the counters. They are not for clients, so they have a loopback port of their own.

use std::net::{Ipv4Addr, SocketAddr};

use axum::Router;
use axum::response::Html;
use axum::routing::get;
use shajara::prelude::*;
use tokio::net::TcpListener;

const RECORDING_BYTES: usize = 8 << 20;

/// Starts to record, and serves for as long as the current scope lasts.
#[routine]
pub fn serve(port: u16) -> Result<SocketAddr> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    let address = listener.local_addr()?;
    shajara::start_recording(RECORDING_BYTES);
    let app = Router::new()
        .route("/", get(page))
        .route("/metrics", get(metrics));
    daemon!("debug_server", axum::serve(listener, app));
    Ok(address)
}

#[routine]
async fn page() -> Html<String> {
    Html(blocking!(|| shajara::recording().html()).unwrap_or_else(|error| error.to_string()))
}

/// Gives the counters in Prometheus's text format.
async fn metrics() -> String {
    let counters = shajara::counters();
    let lines = [
        ("scopes_open", counters.open as f64),
        ("scopes_done_total", counters.done as f64),
        ("scopes_failed_total", counters.failed as f64),
        ("scopes_canceled_total", counters.canceled as f64),
        ("scopes_timed_out_total", counters.timed_out as f64),
        ("cleanups", counters.in_cleanup as f64),
        (
            "oldest_cleanup_seconds",
            counters.oldest_cleanup.as_secs_f64(),
        ),
    ];
    lines
        .map(|(name, value)| format!("shajara_{name} {value}\n"))
        .concat()
}
