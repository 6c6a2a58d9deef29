//! Names and source positions: what a scope, a process or a wait is called.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

/// A place in the user's source.
#[derive(Debug)]
pub struct Site {
    /// The text at this place: a routine's name, a primitive, or the source of a wait.
    pub what: &'static str,
    /// The file, as `file!()` gives it.
    pub file: &'static str,
    /// The line, counted from 1.
    pub line: u32,
    /// Whether the frame defined here may reach a `defer!`, of its own or in a routine that it runs.
    /// If not, it is never polled once it has been cancelled (rule 9).
    pub may_defer: bool,
    /// Whether a way out of that frame that notes no line may pass on the error of a call.
    pub may_pass_on: bool,
    /// The line of the frame's last expression, where an `Err` came from unless the frame has said
    /// otherwise. It is 0 if that is not known.
    pub tail: u32,
}

/// A call, or a way out of a routine with an `Err`: its file, its line, and a key. The key of a call
/// tells it from the others. That of a way out says where its error came from: see `kernel::trace`.
#[derive(Debug)]
pub struct Line(pub &'static str, pub u32, pub u32);

impl Site {
    /// For what has no place in the user's source.
    pub const NOWHERE: &'static Self = Label::OUTSIDE.site;
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// A name that is cheap to clone.
#[derive(Clone)]
pub enum Name {
    /// Written in the source.
    Static(&'static str),
    /// Made at run time.
    Shared(Arc<str>),
}

/// The name of a scope or a process, and the place that started it.
#[derive(Clone)]
pub(crate) struct Label {
    /// If `None`, the site's file and line serve as the name.
    pub(crate) name: Option<Name>,
    pub(crate) site: &'static Site,
}

impl Label {
    /// The label for failures of code that runs outside any scope, such as a foreign waker.
    pub(crate) const OUTSIDE: Self = Self {
        name: Some(Name::Static("shajara")),
        site: &Site {
            what: "",
            file: file!(),
            line: line!(),
            may_defer: false,
            may_pass_on: false,
            tail: 0,
        },
    };

    /// Whether the site is in the user's source.
    pub(crate) fn is_users(&self) -> bool {
        self.site.file != Self::OUTSIDE.site.file
    }

    pub(crate) fn name(&self) -> Cow<'_, str> {
        match &self.name {
            Some(Name::Static(name)) => Cow::Borrowed(name),
            Some(Name::Shared(name)) => Cow::Borrowed(name),
            None => Cow::Owned(self.site.to_string()),
        }
    }
}

/// Writes the name in backquotes, escaped for a terminal.
impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", Text(&self.name()))
    }
}

/// Displays a user's text on one line, escaping every character that a terminal would interpret.
pub(crate) struct Text<'a>(pub &'a str);

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The two ranges hold Unicode's line separators and bidirectional overrides.
        let is_special = |it: char| {
            it.is_control() || matches!(it, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        };
        let mut written = 0;
        for (at, special) in self.0.match_indices(is_special) {
            write!(f, "{}{}", &self.0[written..at], special.escape_default())?;
            written = at + special.len();
        }
        f.write_str(&self.0[written..])
    }
}

/// The most bytes that are kept of a name or a message.
pub(crate) const CLIP_BYTES: usize = 4096;

/// Returns the first [`CLIP_BYTES`] of `text`, with an ellipsis if there was more.
pub(crate) fn clip(text: &str) -> Box<str> {
    match head(text, CLIP_BYTES) {
        head if head.len() < text.len() => format!("{head}…").into(),
        whole => whole.into(),
    }
}

/// Returns the longest start of `text` that has at most `bytes`, and only whole characters.
pub(crate) fn head(text: &str, bytes: usize) -> &str {
    (0..=bytes.min(text.len()))
        .rev()
        .find_map(|end| text.get(..end))
        .unwrap_or_default()
}
