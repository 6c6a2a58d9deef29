//! Names and source positions: what a scope, a process or a wait is called.

use std::borrow::Cow;
use std::fmt::{self, Write};
use std::sync::Arc;

/// A place in the user's source.
#[derive(Debug)]
pub struct Site {
    /// What stands there: a routine's name, a primitive, or the text of a wait.
    pub what: &'static str,
    /// The file, as `file!()` gives it.
    pub file: &'static str,
    /// The line, counted from 1.
    pub line: u32,
    /// Whether this defines a frame that has opening `defer!`s, or starts by calling a routine that
    /// may have them (rule 9).
    pub opening_defers: bool,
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
    /// Without one, the place is the name.
    pub(crate) name: Option<Name>,
    pub(crate) site: &'static Site,
}

impl Label {
    /// Stands for the scope of code that runs in none, such as a foreign waker's.
    pub(crate) const OUTSIDE: Self = Self {
        name: Some(Name::Static("shajara")),
        site: &Site {
            what: "",
            file: file!(),
            line: line!(),
            opening_defers: false,
        },
    };

    pub(crate) fn name(&self) -> Cow<'_, str> {
        match &self.name {
            Some(Name::Static(name)) => Cow::Borrowed(name),
            Some(Name::Shared(name)) => Cow::Borrowed(name),
            None => Cow::Owned(self.site.to_string()),
        }
    }
}

/// The name in backquotes, safe for a terminal.
impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", Text(&self.name()))
    }
}

/// Shows users' text on one line, with nothing in it that a terminal would obey.
pub(crate) struct Text<'a>(pub &'a str);

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for character in self.0.chars() {
            // The two ranges hold the separators of lines and the overrides of direction.
            let layout = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
            if character.is_control() || layout {
                write!(f, "{}", character.escape_default())?;
            } else {
                f.write_char(character)?;
            }
        }
        Ok(())
    }
}
