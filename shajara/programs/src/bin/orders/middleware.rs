//! What every request passes through.

use std::time::Duration;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use shajara::prelude::*;

use crate::error::Error;

pub static REQUEST_ID: ContextKey<String> = ContextKey::new("request id");

/// The handler is first polled inside this routine, so it inherits the binding.
#[routine]
pub async fn request_id(request: Request, next: Next) -> Response {
    let id = format!("{:016x}", fastrand::u64(..));
    bind!(REQUEST_ID, id.clone());
    ([("x-request-id", id)], next.run(request).await).into_response()
}

/// Answers on time, and leaves the handler's cleanup to the `Scope` of the requests.
///
/// A routine would wait for that cleanup. So this is plain async code, outside every routine.
pub async fn deadline(State(limit): State<Duration>, request: Request, next: Next) -> Response {
    let response = tokio::time::timeout(limit, next.run(request)).await;
    response.map_err(|_| Error::Late).into_response()
}
