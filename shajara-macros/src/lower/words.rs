//! What the words of a body say about it, at any depth, before it is lowered.

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::Stmt;

use super::known::TRANSPARENT;
use crate::PRIMITIVES;
use crate::editor;

#[derive(Default)]
pub struct Words {
    /// Whether it has a `defer!`, a `call!` or an `.await`. A frame with none cannot reach a `defer!`, and so
    /// is not polled if its process is cancelled before it starts (rule 9). Any other stops at its first wait.
    pub has_defer_or_call: bool,
    pub has_unknown_macro: bool,
}

impl Words {
    pub fn of(stmts: &[Stmt]) -> Self {
        let mut words = Self::default();
        if !editor::is_active() {
            stmts
                .iter()
                .for_each(|stmt| words.read(stmt.to_token_stream()));
        }
        words
    }

    fn read(&mut self, tokens: TokenStream) {
        // The last word, and whether a `!` has followed it.
        let (mut word, mut has_bang) = (None, false);
        for token in tokens {
            match token {
                TokenTree::Ident(ident) => {
                    let name = ident.to_string();
                    self.has_defer_or_call |= name == "await";
                    (word, has_bang) = (Some(name), false);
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

    fn read_macro(&mut self, name: &str) {
        match name {
            "call" | "defer" => self.has_defer_or_call = true,
            // The `!` negates.
            "if" | "match" | "return" | "while" => {}
            _ => {
                self.has_unknown_macro |=
                    !PRIMITIVES.contains(&name) && !TRANSPARENT.contains(&name)
            }
        }
    }
}
