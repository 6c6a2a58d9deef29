//! What the site of a frame says of its body, which is read before the body is lowered.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::Stmt;

use crate::lower::ending::values;
use crate::lower::instrument;
use crate::lower::known::has_lowered_arguments;
use crate::site::Summary;
use crate::tokens::{ends, is_variant};

pub fn of(stmts: &mut Vec<Stmt>) -> Summary {
    let mut words = Words::default();
    for stmt in instrument::written_body(stmts) {
        words.read(stmt.to_token_stream());
    }
    // Another crate's macro may hide a `call!`, or return and note nothing.
    if words.has_unknown_macro {
        return Summary {
            may_defer: true,
            may_pass_on: true,
            tail: 0,
        };
    }
    Summary {
        may_defer: words.has_defer_or_call,
        may_pass_on: false,
        tail: tail_line(stmts),
    }
}

/// What the words of a body say about it, at any depth.
#[derive(Default)]
struct Words {
    /// Whether it has a `defer!`, a `call!` or an `.await`. A frame with none cannot reach a `defer!`, and so
    /// is not polled if its process is cancelled before it starts (rule 9). Any other stops at its first wait.
    has_defer_or_call: bool,
    has_unknown_macro: bool,
}

impl Words {
    fn read(&mut self, tokens: TokenStream) {
        // The last word, and whether a `!` has followed it.
        let (mut word, mut has_bang) = (None, false);
        for token in tokens {
            match token {
                TokenTree::Ident(ident) => {
                    self.has_defer_or_call |= ident == "await";
                    (word, has_bang) = (Some(ident), false);
                }
                TokenTree::Punct(bang) if bang.as_char() == '!' => has_bang = true,
                TokenTree::Group(group) => {
                    if let Some(name) = word.take().filter(|_| has_bang) {
                        self.read_macro(&name);
                    }
                    self.read(group.stream());
                }
                _ => word = None,
            }
        }
    }

    fn read_macro(&mut self, name: &Ident) {
        match name.to_string().as_str() {
            "call" | "defer" => self.has_defer_or_call = true,
            // The `!` negates.
            "if" | "match" | "return" | "while" => {}
            _ => self.has_unknown_macro |= !has_lowered_arguments(name),
        }
    }
}

/// The line that an `Err` of the frame came from, if no way out has said.
fn tail_line(stmts: &[Stmt]) -> usize {
    let Some(Stmt::Expr(tail, None)) = stmts.last() else {
        return 0;
    };
    let mut unwrapped = Vec::new();
    values(tail, &mut unwrapped);
    unwrapped.retain(|value| !is_variant(value, "Ok") && !is_variant(value, "Err"));
    let value = match unwrapped[..] {
        [] => return 0,
        [only] => only,
        _ => tail,
    };
    ends(&value.to_token_stream()).0.unwrap().line()
}
