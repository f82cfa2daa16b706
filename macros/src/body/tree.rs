//! Writes a syntax tree as text, which costs rustc far less than any Rust expression for it would.
//!
//! The text is in prefix form: words with a space after each. `falx_lang::tree::read` is its grammar.

use std::fmt::{Display, Write};

use proc_macro2::Span;

pub struct Tree {
    text: String,
    files: Vec<String>,
    with_locations: bool,
}

impl Tree {
    pub fn new(with_locations: bool) -> Self {
        Self { text: String::new(), files: Vec::new(), with_locations }
    }

    pub fn word(&mut self, word: impl Display) -> &mut Self {
        write!(self.text, "{word} ").expect("a string takes any text");
        self
    }

    /// Appends text that may hold spaces.
    pub fn text(&mut self, text: &str) -> &mut Self {
        self.word(text.len()).word(text)
    }

    /// Ends a list, or stands for something optional that is absent.
    pub fn end(&mut self) -> &mut Self {
        self.word(';')
    }

    /// Says where in the source the next expression is.
    pub fn at(&mut self, span: Span) -> &mut Self {
        if !self.with_locations {
            return self;
        }
        let span = span.unwrap();
        let file = span.file();
        let index = self.files.iter().position(|known| *known == file).unwrap_or_else(|| {
            self.files.push(file);
            self.files.len() - 1
        });
        self.word("at").word(index).word(span.line()).word(span.column())
    }

    /// The files, and then the tree.
    pub fn finish(self) -> String {
        let mut head = Self::new(false);
        for file in &self.files {
            head.text(file);
        }
        head.end();
        head.text + &self.text
    }
}
