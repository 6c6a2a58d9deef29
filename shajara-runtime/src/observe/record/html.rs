//! Exports a recording as one web page: the files of `page/`, joined, around the recording as JSON.
//!
//! `page/model.js` declares the layout of the JSON. Users' text is only ever in that JSON, never in
//! markup.

use std::collections::HashMap;
use std::hash::Hash;
use std::mem;

use serde_json::{Value, json};

use super::Recording;
use super::entry::{Fate, Lifecycle, Moment, Place, ProcessRecord, ScopeRecord};
use crate::base::label::Site;

const BEFORE_DATA: &str = concat!(
    include_str!("page/page.html"),
    "<style>\n",
    include_str!("page/page.css"),
    "</style>\n<script id=\"data\" type=\"application/json\">",
);

const AFTER_DATA: &str = concat!(
    "</script>\n<script type=\"module\">\n",
    include_str!("page/model.js"),
    include_str!("page/text.js"),
    include_str!("page/outline.js"),
    include_str!("page/timeline.js"),
    include_str!("page/details.js"),
    include_str!("page/main.js"),
    "</script>\n",
);

/// Returns the whole page.
pub(super) fn page(recording: &Recording) -> String {
    let taken = recording.taken;
    let mut data = Data {
        taken,
        ..Data::default()
    };
    let mut page = format!(r#"{BEFORE_DATA}{{"scopes":["#);
    join(&mut page, &recording.scopes, |scope| data.scope(scope));
    page += r#"],"processes":["#;
    join(&mut page, &recording.processes, |one| data.process(one));
    let chains = mem::take(&mut data.chains.values);
    let chains = Vec::from_iter(chains.into_iter().map(|calls| data.chain(calls)));
    let rest = json!({
        "virtualClock": recording.virtual_clock,
        "wasStopped": recording.was_stopped,
        "taken": [taken.nanos, taken.step],
        "dropped": (!recording.dropped.is_empty()).then(|| recording.dropped.to_string()),
        "words": data.words.values,
        "sites": data.sites.values,
        "chains": chains,
    });
    // All text is in `rest`, where a `<` could end the `<script>`. Its `{` is already written.
    let rest = rest.to_string().replace('<', "\\u003c");
    page + "]," + &rest[1..] + AFTER_DATA
}

type Json = serde_json::Result<String>;

/// Appends the JSON of each entry to `page`, with commas between.
fn join<'a, T>(page: &mut String, entries: &'a [T], mut to_json: impl FnMut(&'a T) -> Json) {
    for (index, entry) in entries.iter().enumerate() {
        *page += if index == 0 { "" } else { "," };
        *page += &to_json(entry).expect("numbers and arrays always serialize");
    }
}

/// Converts entries to JSON, with each text and site replaced by its index in a table.
#[derive(Default)]
struct Data<'a> {
    taken: Moment,
    words: Table<&'a str>,
    sites: Table<(&'a str, &'a str, u32)>,
    /// The lists of calls that spans wait in.
    chains: Table<&'a [Place]>,
}

impl<'a> Data<'a> {
    fn scope(&mut self, scope: &'a ScopeRecord) -> Json {
        let life = self.life(&scope.life);
        let failures = Vec::from_iter(scope.failures.iter().map(|failure| {
            let (at, fate) = (failure.at, self.words.index(failure.fate.word()));
            let sources = failure.messages.iter().skip(1).map(|it| &**it);
            let messages = [failure.message()].into_iter().chain(sources);
            let messages = Vec::from_iter(messages.map(|it| self.words.index(it)));
            let lines = Vec::from_iter(failure.lines().map(|line| self.sites.index(line)));
            let ended = match failure.fate {
                Fate::Final(scope) => Some(scope),
                _ => None,
            };
            (
                at.nanos,
                at.step,
                messages,
                lines,
                failure.process,
                failure.panic,
                fate,
                ended,
                Vec::from_iter(failure.became.iter().map(|it| self.words.index(it))),
                failure.is_of_cleanup,
                failure.is_reported,
            )
        }));
        let (parent, caller, kind) = (
            scope.parent,
            scope.caller,
            self.words.index(scope.kind.word()),
        );
        serde_json::to_string(&(
            life,
            parent,
            caller,
            scope.tree_id,
            failures,
            scope.item,
            kind,
        ))
    }

    fn process(&mut self, process: &'a ProcessRecord) -> Json {
        let life = self.life(&process.life);
        let role = self.words.index(process.role.word());
        // Tuples, since one process may have half a million spans and a `Value` is far larger.
        let spans = Vec::from_iter(process.spans.iter().map(|span| {
            let (from, activity) = (span.from, self.words.index(span.activity.word()));
            let (site, cleaning) = (self.site(span.activity.site()), u8::from(span.cleaning));
            let calls = self.chains.index(&process.calls[span.calls.clone()]);
            (from.nanos, from.step, activity, site, cleaning, calls)
        }));
        serde_json::to_string(&(life, process.scope, role, u8::from(process.cut), spans))
    }

    fn life(&mut self, life: &'a Lifecycle) -> Value {
        let (name, site) = (
            self.words.index(&life.name),
            self.sites
                .index((life.site.what, life.site.file, life.site.line)),
        );
        let (from, to) = (life.began, life.until(self.taken));
        let outcome = self.words.index(life.outcome());
        let closings = Vec::from_iter(life.closings.iter().map(|closing| {
            let (at, cause) = (closing.at, self.words.index(closing.cause.sentence()));
            (at.nanos, at.step, cause, self.site(closing.site))
        }));
        json!([
            name, site, from.nanos, from.step, to.nanos, to.step, outcome, closings
        ])
    }

    fn chain(&mut self, calls: &[Place]) -> Vec<usize> {
        let index = |call: &Place| self.sites.index((call.what, call.file, call.line));
        calls.iter().map(index).collect()
    }

    fn site(&mut self, site: Option<&'static Site>) -> Option<usize> {
        site.map(|site| self.sites.index((site.what, site.file, site.line)))
    }
}

/// Interns values: gives each distinct value an index, in order of first use.
#[derive(Default)]
struct Table<T> {
    values: Vec<T>,
    indices: HashMap<T, usize>,
}

impl<T: Copy + Eq + Hash> Table<T> {
    fn index(&mut self, value: T) -> usize {
        *self.indices.entry(value).or_insert_with(|| {
            self.values.push(value);
            self.values.len() - 1
        })
    }
}
