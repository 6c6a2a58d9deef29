//! A link checker, with bounded concurrency, timeouts, retries, and a report even on Ctrl-C.

mod fetch;
mod html;
mod report;

use std::io::stdout;
use std::num::NonZero;
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use reqwest::Url;
use shajara::prelude::*;

use crate::fetch::Fetcher;
use crate::report::Report;

/// Checks the links on web pages. Exits with 1 if one is broken.
#[derive(Parser)]
struct Options {
    /// How many URLs are checked at a time.
    #[arg(long, default_value = "8")]
    jobs: NonZero<usize>,
    /// How long one attempt may take.
    #[arg(long, default_value = "10s", value_parser = humantime::parse_duration)]
    timeout: Duration,
    /// How often to try again after a timeout, a network error, a 429 or a 5xx.
    #[arg(long, default_value_t = 2)]
    retries: u32,
    /// The URLs of the pages.
    #[arg(required = true)]
    pages: Vec<String>,
}

#[shajara::main]
fn main() -> Result<ExitCode> {
    let options = Options::parse();
    let fetcher = Fetcher::new(options.timeout, options.retries)?;
    let report = Report::new();
    // Ctrl-C cancels `main`, and this prints what is known by then.
    defer!(report.print(&mut stdout().lock())?);

    for page in &options.pages {
        report.add(page, Url::parse(page), None);
    }
    // The work borrows the fetcher and the report. A broken URL is a finding and not a failure, so
    // it cancels nothing.
    each!(report.unchecked(), limit = options.jobs.get(), |page| {
        report.settle(&page, call!(read_page(&page, &fetcher, &report)));
    })?;
    each!(report.unchecked(), limit = options.jobs.get(), |link| {
        report.settle(&link, call!(fetcher.check(&link)));
    })?;
    Ok(ExitCode::from(u8::from(report.has_broken())))
}

/// Adds the page's links to the report.
#[routine]
fn read_page(page: &Url, fetcher: &Fetcher, report: &Report) -> Result<(), ScopeError> {
    let (address, text) = call!(fetcher.page(page))?;
    // Parsing a large page would hold up the other requests, and Ctrl-C need not wait for it.
    let links = blocking!(abandon, move || html::links(&text, &address))?;
    for (href, target) in links {
        report.add(&href, target, Some(page));
    }
    Ok(())
}
