//! What a macro's expansion is told of its call. It travels as one token tree, in which names keep their hygiene.

use falx_syntax::Variable;
use proc_macro2::{Group, Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream, Parser};
use syn::{LitBool, LitInt, LitStr, Result, Token};

use super::LocalMacros;
use crate::body::Guess;
use crate::body::scope::{Construct, Declared};

#[derive(Clone)]
pub struct Context {
    /// The slot of the caller's query.
    pub slot: Ident,
    /// The shadow's variable for the function's signature.
    pub signature: Ident,
    /// The name in the outermost call. As on the host, that is where a fault in a macro's own code is reported.
    pub origin: Ident,
    pub first_own: Variable,
    pub variables: Vec<Declared>,
    pub targets: Vec<Construct>,
    pub local_macros: LocalMacros,
    pub position: Position,
}

/// Where a call stands.
#[derive(Clone)]
pub enum Position {
    /// It gives a value.
    Value {
        /// Calls that come first in its block, and have waited to see whether it expands to nothing.
        earlier: TokenStream,
        /// Under an `as`, a slot of the target type.
        cast: Option<TokenStream>,
    },
    Statement {
        exports: Vec<Declared>,
    },
}

/// Parses what is in the next brackets.
fn inside<T>(input: ParseStream, parse: impl FnOnce(ParseStream) -> Result<T>) -> Result<T> {
    parse.parse2(input.parse::<Group>()?.stream())
}

fn list<T: Parse>(input: ParseStream) -> Result<Vec<T>> {
    inside(input, |items| std::iter::from_fn(|| (!items.is_empty()).then(|| items.parse())).collect())
}

impl ToTokens for Context {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self { slot, signature, origin, first_own: Variable(first_own), variables, targets, position, .. } = self;
        let LocalMacros { names, words } = &self.local_macros;
        tokens.extend(quote! {
            { #slot #signature #origin #first_own [#(#variables)*] [#(#targets)*] [#(#names)*] [#(#words)*] #position }
        });
    }
}

impl Parse for Context {
    fn parse(input: ParseStream) -> Result<Self> {
        let strings = |input: ParseStream| list::<LitStr>(input).map(|all| all.iter().map(LitStr::value).collect());
        inside(input, |input| {
            Ok(Self {
                slot: input.parse()?,
                signature: input.parse()?,
                origin: input.parse()?,
                first_own: Variable(input.parse::<LitInt>()?.base10_parse()?),
                variables: list(input)?,
                targets: list(input)?,
                local_macros: LocalMacros { names: strings(input)?, words: strings(input)? },
                position: input.parse()?,
            })
        })
    }
}

impl ToTokens for Position {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(match self {
            Self::Value { earlier, cast } => quote!(as { #earlier } #cast),
            Self::Statement { exports } => quote!([#(#exports)*]),
        });
    }
}

impl Parse for Position {
    fn parse(input: ParseStream) -> Result<Self> {
        Ok(match input.parse::<Option<Token![as]>>()? {
            Some(_) => Self::Value {
                earlier: input.parse::<Group>()?.stream(),
                cast: (!input.is_empty()).then(|| input.parse()).transpose()?,
            },
            None => Self::Statement { exports: list(input)? },
        })
    }
}

impl ToTokens for Declared {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self { ident, id: Variable(id), mutable, pinned, proof, .. } = self;
        tokens.extend(quote!((#ident #id #mutable #pinned #proof)));
    }
}

impl Parse for Declared {
    fn parse(input: ParseStream) -> Result<Self> {
        inside(input, |input| {
            let ident = Ident::parse_any(input)?;
            let id = Variable(input.parse::<LitInt>()?.base10_parse()?);
            let variable = Self::new(&ident, id, input.parse::<LitBool>()?.value, Guess::Unknown);
            Ok(Self { pinned: input.parse::<LitBool>()?.value, proof: input.parse()?, ..variable })
        })
    }
}

impl ToTokens for Construct {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(match self {
            Self::Function => quote!(fn),
            Self::Loop(label) => quote!(loop (#label)),
            Self::Block(label) => quote!(#label),
        });
    }
}

impl Parse for Construct {
    fn parse(input: ParseStream) -> Result<Self> {
        if input.parse::<Option<Token![fn]>>()?.is_some() {
            Ok(Self::Function)
        } else if input.parse::<Option<Token![loop]>>()?.is_some() {
            inside(input, |label| label.parse()).map(Self::Loop)
        } else {
            input.parse().map(Self::Block)
        }
    }
}
