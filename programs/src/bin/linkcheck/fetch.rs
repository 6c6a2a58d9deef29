//! Requests, each under a timeout, and tried again if the trouble may pass.

use std::time::Duration;

use http_body_util::{BodyExt, LengthLimitError, Limited};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Body, Client, Response, StatusCode, Url};
use shajara::prelude::*;

const LARGEST_PAGE_MIB: usize = 16;

pub struct Fetcher {
    client: Client,
    timeout: Duration,
    retries: u32,
}

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("{0}")]
    Status(StatusCode),
    #[error("not an HTML page, but {0:?}")]
    NotHtml(String),
    #[error("larger than {LARGEST_PAGE_MIB} MiB")]
    TooLarge,
}

impl Fetcher {
    pub fn new(timeout: Duration, retries: u32) -> reqwest::Result<Self> {
        let client = shajara_programs::http_client()
            .user_agent("linkcheck")
            .build()?;
        Ok(Self {
            client,
            timeout,
            retries,
        })
    }

    /// Succeeds if the URL answers with a success. Its body is not read.
    #[routine]
    pub fn check(&self, url: &Url) -> Result<(), ScopeError> {
        call!(self.persist(|| self.get(url))).map(drop)
    }

    /// Gives the page's address after any redirects, and its text.
    #[routine]
    pub fn page(&self, url: &Url) -> Result<(Url, String), ScopeError> {
        call!(self.persist(|| self.read(url)))
    }

    #[routine]
    fn persist<T, F: Future<Output = Result<T>>>(
        &self,
        attempt: impl Fn() -> F,
    ) -> Result<T, ScopeError> {
        let mut retries = 0;
        loop {
            match timeout!(self.timeout, attempt()) {
                Err(error) if retries < self.retries && may_pass(&error) => {}
                outcome => return outcome,
            }
            sleep!(100ms * 2_u32.pow(retries.min(6)));
            retries += 1;
        }
    }

    async fn get(&self, url: &Url) -> Result<Response> {
        let response = self.client.get(url.clone()).send().await?;
        match response.status() {
            status if status.is_success() => Ok(response),
            status => Err(Refusal::Status(status).into()),
        }
    }

    async fn read(&self, url: &Url) -> Result<(Url, String)> {
        let response = self.get(url).await?;
        if let Some(kind) = response.headers().get(CONTENT_TYPE) {
            let kind = String::from_utf8_lossy(kind.as_bytes()).to_lowercase();
            if !kind.contains("html") {
                return Err(Refusal::NotHtml(kind).into());
            }
        }
        let address = response.url().clone();
        let response = Response::from(http::Response::from(response).map(bounded));
        Ok((address, response.text().await?))
    }
}

fn bounded(body: Body) -> Body {
    let explain = |error: BoxError| match error.is::<LengthLimitError>() {
        true => Refusal::TooLarge.into(),
        false => error,
    };
    Body::wrap(Limited::new(body, LARGEST_PAGE_MIB << 20).map_err(explain))
}

fn may_pass(error: &ScopeError) -> bool {
    if let Some(Refusal::Status(status)) = error.find() {
        return status.is_server_error() || *status == StatusCode::TOO_MANY_REQUESTS;
    }
    error.is_timeout() || error.find().is_some_and(reqwest::Error::is_request)
}
