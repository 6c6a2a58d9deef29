//! Names and source lines.

use std::borrow::Cow;
use std::fmt::{self, Write};

/// A place in the user's source.
#[derive(Debug)]
pub struct Site {
    /// What stands there.
    pub what: &'static str,
    /// Its file.
    pub file: &'static str,
    /// Its line.
    pub line: u32,
}

#[derive(Clone)]
pub(crate) struct Label {
    pub(crate) site: &'static Site,
    pub(crate) name: Cow<'static, str>,
}

impl Label {
    pub(crate) fn name(&self) -> Cow<'_, str> {
        Cow::Borrowed(&self.name)
    }
}

/// Displays text on one line, with control characters escaped.
pub(crate) struct Text<'a>(pub &'a str);

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c.is_control() {
            true => write!(f, "{}", c.escape_default()),
            false => f.write_char(c),
        })
    }
}
