//! `#[device]` on a `macro_rules!`: gives each rule a twin for device code.
//!
//! A shadow calls the macro with a mark and a context before its arguments, which only a twin matches. The twin hands
//! what the rule would have expanded to, and the context, to [`expansion`](crate::body::expansion).

use proc_macro2::{Group, Span, TokenStream};
use quote::quote;
use syn::parse::ParseStream;
use syn::{Error, ItemMacro, LitStr, Result, Token};

use crate::body::without_unroll;

/// What starts a call from a shadow. A macro with no twins fails to match one of the two, which rustc then quotes.
pub fn mark(span: Span) -> TokenStream {
    let cure = LitStr::new("device code can call this macro once #[device] is above its macro_rules!", span);
    quote!(#cure #cure)
}

pub fn is_definition(item: &ItemMacro) -> bool {
    item.ident.is_some() && item.mac.path.is_ident("macro_rules")
}

pub fn expand(definition: &ItemMacro) -> Result<TokenStream> {
    if !is_definition(definition) {
        let message = "`#[device]` cannot see into a macro's call; have the macro write it on each item";
        return Err(Error::new_spanned(&definition.mac.path, message));
    }
    let ItemMacro { attrs, ident, mac, .. } = definition;
    let keyword = &mac.path;
    let twins = mac.parse_body_with(twins)?;
    let rules = without_unroll(mac.tokens.clone());
    let defined = quote!(#(#attrs)* #[allow(unused_macro_rules)] #keyword! #ident { #twins #rules });
    if !attrs.iter().any(|attribute| attribute.path().is_ident("macro_export")) {
        return Ok(defined);
    }
    // rustc refuses a path from `crate` to a macro that another has exported, and names that other when it does.
    Ok(quote!(::falx::__lang::in_its_own_crate_call_this_macro_with_no_path! { #defined }))
}

fn twins(rules: ParseStream) -> Result<TokenStream> {
    let mark = mark(Span::call_site());
    let mut twins = TokenStream::new();
    while !rules.is_empty() {
        let matcher = rules.parse::<Group>()?.stream();
        rules.parse::<Token![=>]>()?;
        let body = rules.parse::<Group>()?.stream();
        rules.parse::<Option<Token![;]>>()?;
        twins.extend(quote! {
            (#mark $__context:tt (#matcher)) => { ::falx::__lang::expansion! { $__context #body } };
        });
    }
    Ok(twins)
}
