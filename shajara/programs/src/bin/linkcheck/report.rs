//! What is known of each URL: a progress bar, a line for each broken one as it is found, and totals.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::io::{self, Write};
use std::{iter, mem};

use indicatif::ProgressBar;
use shajara::prelude::*;
use url::{ParseError, Url};

use crate::html::is_web;

pub struct Report {
    /// By URL, or by its quoted text where that is no URL.
    entries: BTreeMap<String, Entry>,
    /// The broken entries that are yet to be printed, each with the pages to name under it.
    findings: BTreeMap<String, BTreeSet<String>>,
    progress: ProgressBar,
}

struct Entry {
    verdict: Verdict,
    pages: BTreeSet<String>,
}

enum Verdict {
    Unchecked(Url),
    Good,
    Broken(String),
}

impl Report {
    pub fn new() -> Self {
        Self {
            entries: BTreeMap::new(),
            findings: BTreeMap::new(),
            progress: ProgressBar::new(0),
        }
    }

    /// Adds a target that was written as `text`, on `page` or else on the command line.
    pub fn add(&mut self, text: &str, target: Result<Url, ParseError>, page: Option<&Url>) {
        let bad = |why: String| (format!("{text:?}"), Verdict::Broken(why));
        let (key, verdict) = match target {
            Ok(mut url) if is_web(&url) => {
                url.set_fragment(None);
                (url.to_string(), Verdict::Unchecked(url))
            }
            Ok(_) => bad("not an http or https URL".into()),
            Err(error) => bad(format!("not a URL: {error}")),
        };
        let is_new = !self.entries.contains_key(&key);
        let entry = self.entries.entry(key.clone()).or_insert_with(|| {
            if let Verdict::Unchecked(_) = verdict {
                self.progress.inc_length(1);
            }
            Entry {
                verdict,
                pages: BTreeSet::new(),
            }
        });
        let new_page = page
            .map(Url::to_string)
            .filter(|page| entry.pages.insert(page.clone()));
        if matches!(entry.verdict, Verdict::Broken(_)) && (is_new || new_page.is_some()) {
            self.findings.entry(key).or_default().extend(new_page);
        }
    }

    pub fn unchecked(&self) -> Vec<Url> {
        let url = |entry: &Entry| match &entry.verdict {
            Verdict::Unchecked(url) => Some(url.clone()),
            _ => None,
        };
        self.entries.values().filter_map(url).collect()
    }

    pub fn settle(&mut self, url: &Url, outcome: Result<(), ScopeError>) {
        if let Some(entry) = self.entries.get_mut(url.as_str()) {
            entry.verdict = match outcome {
                Ok(()) => Verdict::Good,
                Err(error) => {
                    self.findings.insert(url.to_string(), entry.pages.clone());
                    Verdict::Broken(root_cause(&error))
                }
            };
        }
        self.progress.inc(1);
    }

    pub fn has_broken(&self) -> bool {
        let is_broken = |entry: &Entry| matches!(entry.verdict, Verdict::Broken(_));
        self.entries.values().any(is_broken)
    }

    /// Prints what has been found broken since the last call.
    #[routine]
    pub fn print_findings(&mut self) -> Result<(), ScopeError> {
        if self.findings.is_empty() {
            return Ok(());
        }
        // A full pipe must not stall the requests under way until they time out, so another thread
        // writes. The shield keeps Ctrl-C from losing findings that have been taken.
        shield!(|| {
            let (text, progress) = (self.take_findings(), self.progress.clone());
            blocking!(move || progress.suspend(|| io::stdout().write_all(text.as_bytes())))
        })
    }

    /// Prints any findings that are left, and the totals.
    pub fn finish(&mut self) -> io::Result<()> {
        self.progress.finish_and_clear();
        let (mut good, mut broken, mut unchecked) = (0, 0, 0);
        for entry in self.entries.values() {
            match entry.verdict {
                Verdict::Unchecked(_) => unchecked += 1,
                Verdict::Good => good += 1,
                Verdict::Broken(_) => broken += 1,
            }
        }
        let mut out = io::stdout().lock();
        out.write_all(self.take_findings().as_bytes())?;
        match unchecked {
            0 => writeln!(out, "{good} good, {broken} broken"),
            _ => writeln!(
                out,
                "interrupted: {good} good, {broken} broken, {unchecked} not checked"
            ),
        }
    }

    fn take_findings(&mut self) -> String {
        let mut text = String::new();
        for (target, pages) in mem::take(&mut self.findings) {
            if let Verdict::Broken(why) = &self.entries[&target].verdict {
                text += &format!("{target}: {why}\n");
                text.extend(pages.iter().map(|page| format!("    on {page}\n")));
            }
        }
        text
    }
}

/// The innermost error says it best: "Connection refused", and not "error sending request".
fn root_cause(error: &(dyn Error + 'static)) -> String {
    let chain = iter::successors(Some(error), |&error| error.source());
    let cause = chain.last().unwrap_or(error);
    cause.to_string().replace(char::is_control, " ")
}
