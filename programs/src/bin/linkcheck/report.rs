//! What is known of each URL: as a progress bar while the check runs, and as text at its end.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::io::{self, Write};
use std::iter;

use indicatif::ProgressBar;
use shajara::ScopeError;
use url::{ParseError, Url};

use crate::html::is_web;

/// A tree runs on one thread, so its processes share this with no lock.
pub struct Report {
    /// By URL, or by its quoted text where that is no URL.
    entries: RefCell<BTreeMap<String, Entry>>,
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
        let (entries, progress) = (RefCell::default(), ProgressBar::new(0));
        Self { entries, progress }
    }

    /// Adds a target that was written as `text`, on `page` or else on the command line.
    pub fn add(&self, text: &str, target: Result<Url, ParseError>, page: Option<&Url>) {
        let bad = |why: String| (format!("{text:?}"), Verdict::Broken(why));
        let (key, verdict) = match target {
            Ok(mut url) if is_web(&url) => {
                url.set_fragment(None);
                (url.to_string(), Verdict::Unchecked(url))
            }
            Ok(_) => bad("not an http or https URL".into()),
            Err(error) => bad(format!("not a URL: {error}")),
        };
        let mut entries = self.entries.borrow_mut();
        let entry = entries.entry(key).or_insert_with(|| {
            if let Verdict::Unchecked(_) = verdict {
                self.progress.inc_length(1);
            }
            Entry {
                verdict,
                pages: BTreeSet::new(),
            }
        });
        entry.pages.extend(page.map(Url::to_string));
    }

    pub fn unchecked(&self) -> Vec<Url> {
        let url = |entry: &Entry| match &entry.verdict {
            Verdict::Unchecked(url) => Some(url.clone()),
            _ => None,
        };
        self.entries.borrow().values().filter_map(url).collect()
    }

    pub fn settle(&self, url: &Url, outcome: Result<(), ScopeError>) {
        if let Some(entry) = self.entries.borrow_mut().get_mut(url.as_str()) {
            entry.verdict = match outcome {
                Ok(()) => Verdict::Good,
                Err(error) => Verdict::Broken(root_cause(&error)),
            };
        }
        self.progress.inc(1);
    }

    pub fn has_broken(&self) -> bool {
        let is_broken = |entry: &Entry| matches!(entry.verdict, Verdict::Broken(_));
        self.entries.borrow().values().any(is_broken)
    }

    pub fn print(&self, out: &mut impl Write) -> io::Result<()> {
        self.progress.finish_and_clear();
        let (mut good, mut broken, mut unchecked) = (0, 0, 0);
        for (target, entry) in self.entries.borrow().iter() {
            match &entry.verdict {
                Verdict::Unchecked(_) => unchecked += 1,
                Verdict::Good => good += 1,
                Verdict::Broken(why) => {
                    broken += 1;
                    writeln!(out, "{target}: {why}")?;
                    for page in &entry.pages {
                        writeln!(out, "    on {page}")?;
                    }
                }
            }
        }
        match unchecked {
            0 => writeln!(out, "{good} good, {broken} broken"),
            _ => writeln!(
                out,
                "interrupted: {good} good, {broken} broken, {unchecked} not checked"
            ),
        }
    }
}

/// The innermost error says it best: "Connection refused", and not "error sending request".
fn root_cause(error: &(dyn Error + 'static)) -> String {
    let chain = iter::successors(Some(error), |&error| error.source());
    let cause = chain.last().unwrap_or(error);
    cause.to_string().replace(char::is_control, " ")
}
