//! Items in a body. They are only in the shadow.

use std::collections::BTreeSet;

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::{Expr, Item, ItemFn, Result, StaticMutability, Stmt};

use super::{Translator, refuse};
use crate::syntax::words;
use crate::{device, names, rules};

pub const NO_STATIC_MUT: &str = "device code cannot reach a `static mut`; pass a buffer";

/// The functions that a block declares, and that its code may call. Any other serves only to compute a constant.
pub fn called_functions(block: &[Stmt]) -> BTreeSet<String> {
    let name = |function: &ItemFn| function.sig.ident.unraw().to_string();
    let mut waiting = Vec::from_iter(block.iter().filter_map(|statement| match statement {
        Stmt::Item(Item::Fn(function)) => Some(function),
        _ => None,
    }));
    let mut called = BTreeSet::new();
    if waiting.is_empty() {
        return called;
    }
    let is_code = |statement: &&Stmt| !matches!(statement, Stmt::Item(Item::Fn(_) | Item::Const(_) | Item::Static(_)));
    let mut mentioned: BTreeSet<_> = block.iter().filter(is_code).flat_map(words).collect();
    while let Some(position) = waiting.iter().position(|function| mentioned.contains(&name(function))) {
        let function = waiting.swap_remove(position);
        mentioned.extend(words(&function.block));
        called.insert(name(function));
    }
    called
}

impl Translator {
    /// Whether statements declare items, or call a macro that may.
    pub(super) fn may_declare_items(&self, block: &[Stmt]) -> bool {
        block.iter().any(|statement| match statement {
            Stmt::Item(_) => true,
            Stmt::Macro(syn::StmtMacro { mac, .. }) | Stmt::Expr(Expr::Macro(syn::ExprMacro { mac, .. }), _) => {
                self.is_own_macro(mac)
            }
            Stmt::Local(_) | Stmt::Expr(..) => false,
        })
    }

    pub(super) fn item(&mut self, item: &Item, called: &BTreeSet<String>) -> Result<TokenStream> {
        let is_marked = |function: &ItemFn| function.attrs.iter().any(|attr| names::last(attr.path()) == "device");
        match item {
            Item::Static(item) if matches!(item.mutability, StaticMutability::Mut(_)) => {
                refuse(item.static_token, NO_STATIC_MUT)
            }
            Item::Fn(function) if called.contains(&function.sig.ident.unraw().to_string()) && !is_marked(function) => {
                Ok(device::free_function(function, Some(function.to_token_stream())))
            }
            Item::Macro(definition) if rules::is_definition(definition) => self.define_macro(definition),
            _ => Ok(item.to_token_stream()),
        }
    }
}
