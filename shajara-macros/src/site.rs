//! Sites: the file, line and short text by which traces and snapshots name a place in the source.

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};

use crate::crate_path::Hidden;
use crate::editor;

/// The most characters of source that a site quotes.
const QUOTE_LIMIT: usize = 60;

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
    if editor::is_active() {
        return code!(#hidden::any_value());
    }
    // `line!()` would give the line of the outermost macro, which is the attribute's.
    let span = span.unwrap();
    let file = span.file();
    let line = proc_macro2::Literal::usize_unsuffixed(span.line());
    let Summary {
        may_defer,
        may_pass_on,
        tail,
    } = summary;
    let tail = proc_macro2::Literal::usize_unsuffixed(tail);
    code!(&#hidden::Site { what: #what, file: #file, line: #line, may_defer: #may_defer, may_pass_on: #may_pass_on, tail: #tail })
}

/// A `&'static Line` for the line on which `span` starts.
pub fn line(hidden: &Hidden, span: Span, key: u32) -> TokenStream {
    if editor::is_active() {
        return code!(#hidden::any_value());
    }
    let span = span.unwrap();
    let (file, line) = (
        span.file(),
        proc_macro2::Literal::usize_unsuffixed(span.line()),
    );
    code!(&#hidden::Line(#file, #line, #key))
}

/// Tells the call at `span` from the others of its file.
pub fn call_key(span: Span) -> u32 {
    if editor::is_active() {
        return 0;
    }
    let span = span.unwrap();
    ((span.line() << 10 | span.column() & 1023) & 0x7fff_ffff) as u32
}

/// The start of `tokens` as one line of source.
pub fn quotation(tokens: TokenStream) -> String {
    if editor::is_active() {
        return String::new();
    }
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
        let span = span.unwrap();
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
