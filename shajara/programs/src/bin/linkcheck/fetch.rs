//! Requests, each under a timeout, and tried again if the trouble may pass.

use std::time::Duration;

use http_body_util::{BodyExt, LengthLimitError, Limited};
use mime::Mime;
use reqwest::header::{CONTENT_ENCODING, CONTENT_TYPE};
use reqwest::{Body, Client, Response, StatusCode, Url};
use shajara::prelude::*;

const LARGEST_PAGE_MIB: usize = 16;

pub struct Fetcher {
    client: Client,
    timeout: Duration,
    retries: u32,
}

pub struct Page {
    /// Where any redirects led.
    pub address: Url,
    pub content_type: Option<Mime>,
    pub body: Vec<u8>,
}

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("{0}")]
    Status(StatusCode),
    #[error("not an HTML page, but {0:?}")]
    NotHtml(String),
    #[error("compressed with {0:?}, which was not asked for")]
    Compressed(String),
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
        self.persist(|| self.get(url)).await.map(drop)
    }

    #[routine]
    pub fn page(&self, url: &Url) -> Result<Page, ScopeError> {
        self.persist(|| self.read(url)).await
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

    async fn read(&self, url: &Url) -> Result<Page> {
        let response = self.get(url).await?;
        let header = |name| {
            let value = response.headers().get(name)?;
            Some(String::from_utf8_lossy(value.as_bytes()).to_lowercase())
        };
        let content_type = match header(CONTENT_TYPE) {
            Some(kind) if !kind.contains("html") => return Err(Refusal::NotHtml(kind).into()),
            kind => kind.and_then(|kind| kind.parse().ok()),
        };
        // reqwest removes this header when it undoes gzip.
        if let Some(coding) = header(CONTENT_ENCODING).filter(|coding| coding != "identity") {
            return Err(Refusal::Compressed(coding).into());
        }
        let address = response.url().clone();
        let body = Limited::new(Body::from(response), LARGEST_PAGE_MIB << 20);
        match body.collect().await {
            Ok(body) => Ok(Page {
                address,
                content_type,
                body: body.to_bytes().into(),
            }),
            Err(error) if error.is::<LengthLimitError>() => Err(Refusal::TooLarge.into()),
            Err(error) => Err(error),
        }
    }
}

fn may_pass(error: &ScopeError) -> bool {
    if let Some(Refusal::Status(status)) = error.find() {
        return status.is_server_error() || *status == StatusCode::TOO_MANY_REQUESTS;
    }
    let is_network = |it: &reqwest::Error| it.is_request() || it.is_body() || it.is_decode();
    error.is_timeout() || error.find().is_some_and(is_network)
}
