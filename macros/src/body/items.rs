//! Items in a body. They are only in the shadow.

use std::collections::BTreeSet;

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::visit_mut::VisitMut;
use syn::{Expr, Item, ItemFn, Result, StaticMutability, Stmt, UseTree};

use super::expr::bare;
use super::{Translator, refuse};
use crate::names::Case;
use crate::syntax::{Node, Walk, words};
use crate::{device, names, rules};

const NO_STATIC_MUT: &str = "device code cannot reach a `static mut`; pass a buffer, or its value as an argument";

/// A block that runs statements that borrow constants and statics. Only a lint can tell a `static mut` from those, and
/// it shows its reason.
pub fn reading_statics(statements: TokenStream) -> TokenStream {
    quote!(#[deny(static_mut_refs, reason = #NO_STATIC_MUT)] unsafe { #statements })
}

/// The names that the items of a block give to values.
#[derive(Default)]
struct ValueNames {
    names: Vec<Ident>,
    /// These may be only of modules, types or macros.
    imported: Vec<Ident>,
    /// Whether an import has a `*`, which may give any.
    has_glob: bool,
}

impl ValueNames {
    fn of(block: &[Stmt]) -> Self {
        let mut found = Self::default();
        for statement in block {
            match statement {
                Stmt::Item(Item::Const(item)) => found.names.push(item.ident.clone()),
                Stmt::Item(Item::Static(item)) => found.names.push(item.ident.clone()),
                Stmt::Item(Item::Fn(item)) => found.names.push(item.sig.ident.clone()),
                Stmt::Item(Item::Struct(item)) if !matches!(item.fields, syn::Fields::Named(_)) => {
                    found.names.push(item.ident.clone());
                }
                Stmt::Item(Item::Use(item)) => found.import(&item.tree),
                _ => {}
            }
        }
        found
    }

    fn import(&mut self, tree: &UseTree) {
        match tree {
            UseTree::Path(path) => self.import(&path.tree),
            UseTree::Group(group) => group.items.iter().for_each(|tree| self.import(tree)),
            UseTree::Name(syn::UseName { ident, .. }) | UseTree::Rename(syn::UseRename { rename: ident, .. }) => {
                self.imported.push(ident.clone());
            }
            UseTree::Glob(_) => self.has_glob = true,
        }
    }
}

/// The names that code may call when it runs, which leaves out what only computes a constant or a type.
fn names_run(code: &[Stmt]) -> BTreeSet<String> {
    let mut code = syn::Block { brace_token: Default::default(), stmts: code.to_vec() };
    let nothing = || Expr::Verbatim(TokenStream::new());
    let mut drop_constants = |node: Node<'_>| match node {
        Node::Expr(constant @ Expr::Const(_)) => *constant = nothing(),
        Node::Expr(Expr::Repeat(repeat)) => *repeat.len = nothing(),
        Node::Item(constant @ (Item::Const(_) | Item::Static(_))) => *constant = Item::Verbatim(TokenStream::new()),
        Node::Type(ty) => *ty = syn::Type::Verbatim(TokenStream::new()),
        _ => {}
    };
    Walk(&mut drop_constants).visit_block_mut(&mut code);
    let mut names = BTreeSet::new();
    let mut collect = |node: Node<'_>| match node {
        Node::Expr(Expr::Path(name)) if name.path.segments.len() == 1 => {
            names.insert(names::last(&name.path).unraw().to_string());
        }
        Node::Macro(call) => names.extend(words(&call.tokens)),
        _ => {}
    };
    Walk(&mut collect).visit_block_mut(&mut code);
    names
}

/// The functions that a block declares, and that its code may call, or that are `mentioned` outside it. Any other serves
/// only to compute a constant.
pub fn called_functions(block: &[Stmt], mut mentioned: BTreeSet<String>) -> BTreeSet<String> {
    let name = |function: &ItemFn| function.sig.ident.unraw().to_string();
    let mut waiting = Vec::from_iter(block.iter().filter_map(|statement| match statement {
        Stmt::Item(Item::Fn(function)) => Some(function),
        _ => None,
    }));
    let mut called = BTreeSet::new();
    if waiting.is_empty() {
        return called;
    }
    let code = block.iter().filter(|statement| !matches!(statement, Stmt::Item(Item::Fn(_))));
    mentioned.extend(names_run(&Vec::from_iter(code.cloned())));
    while let Some(position) = waiting.iter().position(|function| mentioned.contains(&name(function))) {
        let function = waiting.swap_remove(position);
        mentioned.extend(names_run(&function.block.stmts));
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

    /// Refuses an item that would hide a variable from around its block, and gives the names of the items.
    pub(super) fn check_items(&mut self, block: &[Stmt]) -> Result<Vec<Ident>> {
        let ValueNames { names, imported, has_glob } = ValueNames::of(block);
        if let Some(name) = names.iter().find(|name| self.scopes.is_surely_variable(name)) {
            return refuse(
                name,
                "in device code, an item cannot have the name of an outer variable; rename one of them",
            );
        }
        if has_glob || !imported.is_empty() {
            let mentioned = words(&quote!(#(#block)*));
            let may_be_imported = |name: &str| has_glob || imported.iter().any(|import| import.unraw() == name);
            let checks = self.scopes.check_not_hidden(|name| mentioned.contains(name) && may_be_imported(name));
            self.asides.push(checks);
        }
        Ok(names)
    }

    /// Refuses to assign to a name in capitals that is no variable.
    pub(super) fn check_assigned(&self, place: &Expr) -> Result<()> {
        match bare(place) {
            Expr::Path(path)
                if Case::of(names::last(&path.path)) == Case::Upper && self.as_variable(path).is_none() =>
            {
                refuse(path, NO_STATIC_MUT)
            }
            _ => Ok(()),
        }
    }

    pub(super) fn item(&mut self, item: &Item, called: &BTreeSet<String>) -> Result<TokenStream> {
        let is_marked = |function: &ItemFn| function.attrs.iter().any(|attr| names::last(attr.path()) == "device");
        match item {
            Item::Static(item) if matches!(item.mutability, StaticMutability::Mut(_)) => {
                refuse(item.static_token, NO_STATIC_MUT)
            }
            Item::Fn(function) if called.contains(&function.sig.ident.unraw().to_string()) && !is_marked(function) => {
                device::expand(TokenStream::new(), function.to_token_stream())
            }
            Item::Macro(definition) if rules::is_definition(definition) => self.define_macro(definition),
            _ => Ok(item.to_token_stream()),
        }
    }
}
