//! Calls each method again on stand-ins, which shows whether the host finds the same trait. See `falx_lang::reach`.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;

use super::Translator;
use crate::numeric;

/// The names of the methods that are so called, by their number of arguments.
pub type Repeated = BTreeMap<usize, BTreeSet<String>>;

impl Translator {
    /// Several expansions may declare theirs in one block.
    fn own_trait(&self, arity: usize) -> Ident {
        format_ident!("__Methods{arity}_{}", self.scopes.first_own())
    }

    /// The calls for a method whose query has this slot.
    pub(super) fn on_stand_ins(&mut self, slot: &Ident, method: &Ident, arity: usize) -> TokenStream {
        self.repeated.entry(arity).or_default().insert(method.unraw().to_string());
        let span = method.span();
        let own = self.own_trait(arity);
        let arguments = Vec::from_iter((0..arity).map(|_| quote_spanned!(span=> __any(()))));
        let first = quote_spanned!(span=> __bare::<&dyn #own, _, _>(#slot).#method(#(#arguments),*));
        quote_spanned!(span=> __with_trait::<&dyn #own, _, _, _>(#slot, #first).#method(#(#arguments),*))
    }

    /// The traits that have all of those methods. On a `dyn`, they come before any other trait's.
    pub(super) fn own_methods(&self) -> TokenStream {
        let declare = |(&arity, names): (&usize, &BTreeSet<String>)| {
            let own = self.own_trait(arity);
            let names = names.iter().map(|name| Ident::new_raw(name, Span::call_site()));
            let params = TokenStream::from_iter((0..arity).map(|_| quote!(_: (),)));
            quote! {
                trait #own { #(fn #names(&self, #params) -> ::falx::__lang::reach::OwnMethod { loop {} })* }
                impl<__Type: ?::core::marker::Sized + ::falx::__lang::reach::InScope> #own for __Type {}
            }
        };
        let cure =
            numeric::cure_for_bound(self.repeated.values().flatten(), &self.in_scope, self.outer_names.is_some());
        // An expansion's would clash with its caller's.
        self.repeated.iter().map(declare).chain(cure.filter(|_| self.origin.is_none())).collect()
    }
}
