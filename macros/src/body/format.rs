//! The arguments of `panic!` and `println!`. The original function has rustc check them.

use falx_syntax::{self as tree, Piece};
use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::{Expr, Lit, LitStr, Result, Token};

use super::expr::bare;
use super::{Both, Translator, refuse};

#[derive(Default)]
pub struct Format {
    arguments: Vec<Expr>,
    pieces: Vec<Piece>,
}

impl Format {
    pub fn text(text: String) -> Self {
        Self { arguments: Vec::new(), pieces: vec![Piece::Text(text)] }
    }

    pub fn parse(tokens: TokenStream) -> Result<Self> {
        let mut all = Punctuated::<Expr, Token![,]>::parse_terminated.parse2(tokens)?.into_iter();
        let Some(first) = all.next() else { return Ok(Self::default()) };
        let Expr::Lit(syn::ExprLit { lit: Lit::Str(template), .. }) = bare(&first) else {
            return refuse(first, "in device code, a format string must be a literal");
        };
        let (names, arguments) = all
            .map(|argument| match argument {
                Expr::Assign(named) => (quote::ToTokens::to_token_stream(&named.left).to_string(), *named.right),
                positional => (String::new(), positional),
            })
            .unzip();
        let mut format = Self { arguments, pieces: Vec::new() };
        format.read(template, names)?;
        Ok(format)
    }

    fn read(&mut self, template: &LitStr, mut names: Vec<String>) -> Result<()> {
        let whole = template.value();
        let mut next = 0..;
        let mut rest = whole.as_str();
        while let Some(brace) = rest.find(['{', '}']) {
            let (text, from_brace) = rest.split_at(brace);
            self.pieces.push(Piece::Text(text.into()));
            if from_brace.starts_with("{{") || from_brace.starts_with("}}") {
                self.pieces.push(Piece::Text(from_brace[..1].into()));
                rest = &from_brace[2..];
                continue;
            }
            let Some((inside, after)) = from_brace[1..].split_once('}') else {
                return refuse(template, "this format string has an unmatched brace");
            };
            let (name, spec) = inside.split_once(':').unwrap_or((inside, ""));
            if spec.contains('$') || spec.contains(".*") {
                return refuse(template, "in device code, a width or a precision must be written as a number");
            }
            let position = match name.trim() {
                "" => next.next(),
                name => name.parse().ok().or_else(|| names.iter().position(|known| known == name)),
            };
            let position = match position {
                Some(position) if position < self.arguments.len() => position,
                Some(_) => return refuse(template, "this format string needs more arguments"),
                None => {
                    let captured = captured(name, template.span())?;
                    self.arguments.push(syn::parse_quote!(#captured));
                    names.push(name.into());
                    self.arguments.len() - 1
                }
            };
            self.pieces.push(Piece::Argument { position, spec: spec.into() });
            rest = after;
        }
        self.pieces.push(Piece::Text(rest.into()));
        Ok(())
    }

    /// Puts `lead` first, with a colon if anything follows.
    pub fn after(mut self, lead: &str) -> Self {
        let colon = if self.pieces.is_empty() { "" } else { ": " };
        self.pieces.insert(0, Piece::Text(format!("{lead}{colon}")));
        self
    }

    pub fn then(mut self, text: &str) -> Self {
        self.pieces.push(Piece::Text(text.into()));
        self
    }

    pub fn then_debug(mut self, argument: Expr) -> Self {
        self.pieces.push(Piece::Argument { position: self.arguments.len(), spec: "?".into() });
        self.arguments.push(argument);
        self
    }
}

/// The variable that a format string names. There a keyword needs no `r#`.
fn captured(name: &str, span: Span) -> Result<Ident> {
    let mut variable = match name.trim() {
        "self" => Ident::new("self", span),
        name => syn::parse_str(name).or_else(|_| syn::parse_str(&format!("r#{name}")))?,
    };
    variable.set_span(span);
    Ok(variable)
}

impl Translator {
    /// Gives statements as its shadow.
    pub(super) fn format(&mut self, format: Format) -> Result<Both<tree::Format>> {
        let (args, shadows) = self.list(&format.arguments, Self::expr)?;
        Ok((tree::Format { args, pieces: format.pieces }, quote!(#(&(#shadows);)*)))
    }
}
