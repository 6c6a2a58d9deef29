//! A recording as one web page: the files of `page/`, joined, around the recording as JSON.
//!
//! `page/model.js` declares the layout of the JSON. Users' text is only ever in that JSON, never in
//! markup.

use std::collections::HashMap;
use std::fmt::{self, Display, Formatter};
use std::hash::Hash;

use super::Recording;
use super::entry::{Life, Moment, Process, Scope};
use super::json::{OrNull, Quoted, array};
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

pub(super) struct Page<'a>(pub(super) &'a Recording);

impl Display for Page<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let recording = self.0;
        let dropped = (!recording.dropped.is_empty()).then_some(Quoted(recording.dropped));
        let mut data = Data {
            taken: recording.taken,
            words: Table::default(),
            sites: Table::default(),
        };
        write!(
            f,
            r#"{BEFORE_DATA}{{"virtualClock":{},"taken":[{}],"dropped":{},"scopes":"#,
            recording.virtual_clock,
            Pair(recording.taken),
            OrNull(dropped),
        )?;
        array(f, &recording.scopes, |f, scope| data.scope(f, scope))?;
        f.write_str(r#","processes":"#)?;
        array(f, &recording.processes, |f, process| {
            data.process(f, process)
        })?;
        f.write_str(r#","words":"#)?;
        array(f, data.words.values, |f, word| Quoted(word).fmt(f))?;
        f.write_str(r#","sites":"#)?;
        array(f, data.sites.values, |f, (what, file, line)| {
            write!(f, "[{},{},{line}]", Quoted(what), Quoted(file))
        })?;
        write!(f, "}}{AFTER_DATA}")
    }
}

/// Writes entries, with each text and site replaced by its index in a table.
struct Data<'a> {
    taken: Moment,
    words: Table<&'a str>,
    sites: Table<(&'static str, &'static str, u32)>,
}

impl<'a> Data<'a> {
    fn scope(&mut self, f: &mut Formatter<'_>, scope: &'a Scope) -> fmt::Result {
        f.write_str("[")?;
        self.life(f, &scope.life)?;
        let (parent, caller) = (OrNull(scope.parent), OrNull(scope.caller));
        write!(f, ",{parent},{caller},{},", scope.lane)?;
        array(f, &scope.failures, |f, failure| {
            write!(
                f,
                "[{},{},{},{},{}]",
                Pair(failure.at),
                self.words.index(&failure.message),
                self.site(Some(failure.site)),
                OrNull(failure.process),
                failure.panic,
            )
        })?;
        f.write_str("]")
    }

    fn process(&mut self, f: &mut Formatter<'_>, process: &'a Process) -> fmt::Result {
        f.write_str("[")?;
        self.life(f, &process.life)?;
        let role = self.words.index(process.role.word());
        write!(f, ",{},{role},{},", process.scope, u8::from(process.cut))?;
        array(f, &process.spans, |f, span| {
            write!(
                f,
                "[{},{},{},{}]",
                Pair(span.from),
                self.words.index(span.activity.word()),
                self.site(span.activity.site()),
                u8::from(span.cleaning),
            )
        })?;
        f.write_str("]")
    }

    fn life(&mut self, f: &mut Formatter<'_>, life: &'a Life) -> fmt::Result {
        write!(
            f,
            "[{},{},{},{},{},",
            self.words.index(&life.name),
            self.site(Some(life.site)),
            Pair(life.began),
            Pair(life.until(self.taken)),
            self.words.index(life.outcome()),
        )?;
        array(f, &life.closings, |f, closing| {
            let cause = self.words.index(closing.cause.sentence());
            let site = self.site(closing.site);
            write!(f, "[{},{cause},{site}]", Pair(closing.at))
        })?;
        f.write_str("]")
    }

    fn site(&mut self, site: Option<&Site>) -> OrNull<usize> {
        OrNull(site.map(|site| self.sites.index((site.what, site.file, site.line))))
    }
}

/// A moment as two elements of an array.
struct Pair(Moment);

impl Display for Pair {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{},{}", self.0.nanos, self.0.step)
    }
}

/// Numbers distinct values in the order it meets them.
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
