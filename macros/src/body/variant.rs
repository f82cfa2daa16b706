//! Asks rustc which variant a name means. Unless its enum is written before it, `use .. as` may have renamed it.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::Pat;
use syn::ext::IdentExt;
use syn::visit_mut::{self, VisitMut};

use super::Translator;
use crate::names::{self, Case, private};

/// The most fields that `falx_lang::resolve::Takes` is implemented for.
const MOST_FIELDS: usize = 16;

/// What follows the name of a struct or a variant.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Unit,
    Tuple(usize),
    Braces,
}

/// A name in a pattern whose tap has yet to learn the type of the value that is matched.
pub struct Unsettled {
    /// Which part of the pattern it is. The address is only compared.
    part: *const Pat,
    /// The slot and the constructor, for `__made_by`.
    arguments: TokenStream,
}

impl Translator {
    /// Appends the name of a struct or a variant. If that has a tap, gives the first two arguments of `__made_by`.
    pub(super) fn variant(&mut self, path: &syn::Path, form: Form, can_tap: bool) -> Option<TokenStream> {
        let (name, span) = (names::last(path).unraw(), names::last(path).span());
        let is_certain = match path.segments.iter().rev().nth(1) {
            Some(owner) => Case::of(&owner.ident) != Case::Lower,
            None => ["Some", "None", "Ok", "Err", "Self"].iter().any(|known| name == known),
        };
        let (kind, constructor) = match form {
            _ if is_certain || self.in_library => {
                self.tree.word(name);
                return None;
            }
            Form::Unit if can_tap => ("unit", quote_spanned!(span=> || #path)),
            Form::Tuple(..=MOST_FIELDS) if can_tap => ("name", path.to_token_stream()),
            _ => {
                self.tree.word(format_args!("{name}#fields"));
                return None;
            }
        };
        let super::Tap { index, slot } = self.declare(kind, span, TokenStream::new());
        self.tree.word(format_args!("{name}#{index}"));
        Some(quote!(#slot, #constructor))
    }

    /// Appends the name in a part of a pattern. Only a pattern that can fail has a choice of variants worth a tap.
    pub(super) fn variant_in(&mut self, part: &Pat, path: &syn::Path, form: Form, can_fail: bool) {
        if let Some(arguments) = self.variant(path, form, can_fail) {
            self.unsettled.push(Unsettled { part, arguments });
        }
    }

    /// Statements that settle the taps of the pattern that was just translated, for [`scrutinee`].
    pub(super) fn settle(&mut self, pattern: &Pat) -> TokenStream {
        let (value, found) = (private("__scrutinee"), private("__found_part"));
        let settle = |Unsettled { part, arguments }| {
            let mut narrowed = pattern.clone();
            let position = parts(pattern).iter().position(|each| *each == part);
            Narrow { before: position, is_done: false }.visit_pat_mut(&mut narrowed);
            quote!(if let #narrowed = *#value { __made_by(#arguments, #found.__behind()); })
        };
        self.unsettled.drain(..).map(settle).collect()
    }
}

/// The shadow of a value that is matched, with the statements that settle the taps of its patterns.
pub fn scrutinee(value: TokenStream, settling: &TokenStream) -> TokenStream {
    let name = private("__scrutinee");
    if settling.is_empty() { value } else { quote!((*{ let #name = &(#value); #settling #name })) }
}

/// Every part of a pattern, each before those within it.
fn parts(pattern: &Pat) -> Vec<*const Pat> {
    struct Parts(Vec<*const Pat>);
    impl syn::visit::Visit<'_> for Parts {
        fn visit_pat(&mut self, part: &Pat) {
            self.0.push(part);
            syn::visit::visit_pat(self, part);
        }
    }
    let mut parts = Parts(Vec::new());
    syn::visit::Visit::visit_pat(&mut parts, pattern);
    parts.0
}

/// Binds one part of a pattern, and drops the alternatives to it, which would have to bind it too.
struct Narrow {
    /// How many parts are still to come before it.
    before: Option<usize>,
    is_done: bool,
}

impl VisitMut for Narrow {
    fn visit_pat_mut(&mut self, part: &mut Pat) {
        let Some(before) = self.before else { return };
        self.before = before.checked_sub(1);
        if before == 0 {
            // rustc refuses some bindings inside others.
            if let Pat::TupleStruct(tuple) = part {
                tuple.elems = [Pat::Verbatim(quote!(..))].into_iter().collect();
            }
            let found = private("__found_part");
            (*part, self.is_done) = (Pat::Verbatim(quote!(#found @ #part)), true);
        } else if let Pat::Or(alternatives) = part {
            let holds_it = alternatives.cases.iter_mut().find_map(|case| {
                self.visit_pat_mut(case);
                self.is_done.then(|| case.clone())
            });
            if let Some(case) = holds_it {
                *part = case;
            }
        } else {
            visit_mut::visit_pat_mut(self, part);
            if let Pat::Ident(syn::PatIdent { subpat: Some((_, inner)), .. }) = part {
                *part = (**inner).clone();
            }
        }
    }
}
