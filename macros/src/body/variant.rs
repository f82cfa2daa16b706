//! Asks rustc which variant a name means. Unless its enum is written before it, `use .. as` may have renamed it.

use falx_syntax::{Meaning, VariantName};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::Pat;
use syn::ext::IdentExt;

use super::Translator;
use crate::names::{self, Case, private};
use crate::syntax::subpatterns;

/// The most fields that `falx_lang::resolve::Takes` is implemented for.
pub const MOST_FIELDS: usize = 16;

/// What follows the name of a struct or a variant.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Unit,
    Tuple(usize),
    Braces,
}

/// A name in a pattern whose query has yet to learn the type of the value that is matched.
pub struct Unsettled {
    /// Which part of the pattern it is, counting each before those within it.
    position: usize,
    /// The slot and the constructor, for `__made_by`.
    arguments: TokenStream,
}

/// Whether a name means what it spells: it follows its type's, or is `Self` or a variant of the prelude.
pub fn is_certain(path: &syn::Path) -> bool {
    match path.segments.iter().rev().nth(1) {
        Some(owner) => Case::of(&owner.ident) != Case::Lower,
        None => ["Some", "None", "Ok", "Err", "Self"].iter().any(|known| names::last(path) == known),
    }
}

impl Translator {
    /// The name of a struct or a variant. If rustc is asked about it, also the first two arguments of `__made_by`.
    pub(super) fn variant(
        &mut self,
        path: &syn::Path,
        form: Form,
        can_ask: bool,
    ) -> (VariantName, Option<TokenStream>) {
        let name = names::last(path).unraw();
        let span = names::last(path).span();
        let meaning = |meaning| VariantName { spelling: name.to_string(), meaning };
        let (kind, constructor) = match form {
            _ if is_certain(path) || self.in_library => return (meaning(Meaning::Spelling), None),
            Form::Unit if can_ask => ("unit_variant", quote_spanned!(span=> || #path)),
            Form::Tuple(..=MOST_FIELDS) if can_ask => ("tuple_variant", path.to_token_stream()),
            _ => return (meaning(Meaning::Fields), None),
        };
        let first = self.first_mention(path);
        let (query, slot) = self.ask(kind, first);
        (meaning(Meaning::Asked(query)), Some(quote!(#slot, #constructor)))
    }

    /// The name in the part of a pattern that was just reached. Only one that can fail is worth a query.
    pub(super) fn variant_in(&mut self, path: &syn::Path, form: Form, can_fail: bool) -> VariantName {
        let (name, arguments) = self.variant(path, form, can_fail);
        let position = self.parts_reached - 1;
        self.unsettled.extend(arguments.map(|arguments| Unsettled { position, arguments }));
        name
    }

    /// Statements that settle the queries of the pattern that was just translated, for [`scrutinee`].
    pub(super) fn settle(&mut self, pattern: &Pat) -> Vec<TokenStream> {
        let value = private("__scrutinee");
        let found = private("__found_part");
        let settle = |Unsettled { position, arguments }| {
            let mut narrowed = pattern.clone();
            narrow(&mut narrowed, &mut { position });
            quote!(if let #narrowed = *#value { __made_by(#arguments, #found.__behind()); })
        };
        self.unsettled.drain(..).map(settle).collect()
    }
}

/// The shadow of a value that is matched, with the statements that settle the queries of its patterns.
pub fn scrutinee(value: TokenStream, settling: &[TokenStream]) -> TokenStream {
    let name = private("__scrutinee");
    if settling.is_empty() { value } else { quote!((*{ let #name = &(#value); #(#settling)* #name })) }
}

/// Binds the part of a pattern that has so many `before` it, and drops the alternatives to it, which would have to
/// bind it too. Says whether it was within this one.
fn narrow(part: &mut Pat, before: &mut usize) -> bool {
    if *before == 0 {
        // rustc refuses some bindings inside others.
        if let Pat::TupleStruct(tuple) = part {
            tuple.elems = [Pat::Verbatim(quote!(..))].into_iter().collect();
        }
        let found = private("__found_part");
        *part = Pat::Verbatim(quote!(#found @ #part));
        return true;
    }
    *before -= 1;
    let holder = subpatterns(part).into_iter().find_map(|inner| narrow(inner, before).then(|| inner.clone()));
    let is_within = holder.is_some();
    match (&*part, holder) {
        (Pat::Or(_) | Pat::Ident(_), Some(holder)) => *part = holder,
        (Pat::Ident(syn::PatIdent { subpat: Some((_, inner)), .. }), None) => *part = (**inner).clone(),
        _ => {}
    }
    is_within
}
