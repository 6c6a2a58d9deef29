//! Sites: the file, line and short text by which traces and snapshots name a place in the source.

use proc_macro2::{Delimiter, Literal, Span, TokenStream, TokenTree};

use crate::crate_path::Hidden;
use crate::editor;

/// The most characters of source that a site quotes.
const QUOTE_LIMIT: usize = 60;

/// The key of a way out that only passes on what the frame within it gave, and of a call whose
/// value is the frame's.
pub const PENDING: u32 = u32::MAX;
/// The key of a way out whose error may have been made from that of any call.
pub const ANY_CALL: u32 = u32::MAX - 1;

/// What the site of a frame says of its body.
#[derive(Clone, Copy, Default)]
pub struct Summary {
    /// Whether it may reach a `defer!`.
    pub may_defer: bool,
    /// Whether a way out that notes no line may pass on the error of a call.
    pub may_pass_on: bool,
    /// The line of its tail, or 0.
    pub tail: usize,
}

/// A `&'static Site` for the line on which `span` starts.
pub fn site(hidden: &Hidden, what: &str, span: Span) -> TokenStream {
    frame_site(hidden, what, span, Summary::default())
}

pub fn frame_site(hidden: &Hidden, what: &str, span: Span, summary: Summary) -> TokenStream {
    let Some(span) = in_source(span) else {
        return code!(#hidden::any_value());
    };
    let (file, line) = (span.file(), Literal::usize_unsuffixed(span.line()));
    let Summary {
        may_defer,
        may_pass_on,
        tail,
    } = summary;
    let tail = Literal::usize_unsuffixed(tail);
    code!(&#hidden::Site { what: #what, file: #file, line: #line, may_defer: #may_defer, may_pass_on: #may_pass_on, tail: #tail })
}

/// A `&'static Line` for the line on which `span` starts.
pub fn line(hidden: &Hidden, span: Span, key: u32) -> TokenStream {
    let Some(span) = in_source(span) else {
        return code!(#hidden::any_value());
    };
    let (file, line) = (span.file(), Literal::usize_unsuffixed(span.line()));
    code!(&#hidden::Line(#file, #line, #key))
}

/// Tells the call at `span` from the others of its file.
pub fn call_key(span: Span) -> u32 {
    in_source(span).map_or(0, |span| {
        ((span.line() << 10 | span.column() & 1023) & 0x7fff_ffff) as u32
    })
}

/// The span with its file, line and column, which an editor's expansion must not depend on.
/// `line!()` would give the line of the outermost macro, which is the attribute's.
pub fn in_source(span: Span) -> Option<proc_macro::Span> {
    editor::rustc_only(|| span.unwrap())
}

/// The start of `tokens` as one line of source.
pub fn quotation(tokens: TokenStream) -> String {
    let mut line = Line::default();
    line.write_all(tokens);
    match line.text.char_indices().nth(QUOTE_LIMIT) {
        Some((cut, _)) => format!("{}..", &line.text[..cut]),
        None => line.text,
    }
}

#[derive(Default)]
struct Line {
    text: String,
    /// The column at which the last token ended.
    column: usize,
}

impl Line {
    fn write_all(&mut self, tokens: TokenStream) {
        for token in tokens {
            if self.text.len() > QUOTE_LIMIT && self.text.chars().count() > QUOTE_LIMIT {
                return;
            }
            let TokenTree::Group(group) = token else {
                self.write(&token.to_string(), token.span());
                continue;
            };
            let (open, close) = match group.delimiter() {
                Delimiter::Parenthesis => ("(", ")"),
                Delimiter::Bracket => ("[", "]"),
                Delimiter::Brace => ("{", "}"),
                Delimiter::None => {
                    self.write_all(group.stream());
                    continue;
                }
            };
            self.write(open, group.span_open());
            self.write_all(group.stream());
            self.write(close, group.span_close());
        }
    }

    /// Keeps the user's spaces, but for those that only come of breaking a line.
    fn write(&mut self, token: &str, span: Span) {
        let Some(span) = in_source(span) else { return };
        let joins = matches!(token, "." | "?" | "," | ")" | "]")
            || self.text.is_empty()
            || self.text.ends_with(['(', '[']);
        if !joins && span.column() != self.column {
            self.text.push(' ');
        }
        self.text.push_str(token);
        self.column = span.end().column();
    }
}
