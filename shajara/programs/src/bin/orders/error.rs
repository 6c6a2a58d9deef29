//! Why a request failed, and what its client is told.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use shajara::ScopeError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("another client holds this item")]
    Leased,
    #[error("the order took too long")]
    Late,
    #[error("a supplier failed")]
    Supplier(#[from] reqwest::Error),
    #[error("a supplier gave no price")]
    Price(#[from] std::num::ParseIntError),
    #[error("the database failed")]
    Database(#[from] sqlx::Error),
    #[error(transparent)]
    Scope(#[from] ScopeError),
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let status = match self {
            Self::Leased => StatusCode::CONFLICT,
            Self::Late => StatusCode::GATEWAY_TIMEOUT,
            _ => {
                // The details are not for the client.
                eprintln!("{self:?}");
                return (StatusCode::INTERNAL_SERVER_ERROR, "the order failed\n").into_response();
            }
        };
        (status, format!("{self}\n")).into_response()
    }
}
