//! Adds its device version beside each bound that names a trait of `std` or of `num-traits`, so that generic device code
//! can call it.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::punctuated::Punctuated;
use syn::visit_mut::VisitMut;
use syn::{Generics, Ident, Path, Signature, Token, TraitBound, Type, TypeParamBound, WherePredicate};

use crate::conditions::is_cfg;
use crate::std_traits::StdTrait;
use crate::syntax::{Node, Walk};
use crate::{names, numeric};

pub type Bounds = Punctuated<TypeParamBound, Token![+]>;

/// Whose code has the bounds that are added. `falx_lang::narrowing` says why that matters.
#[derive(Clone, Copy)]
pub enum SeenBy {
    Device,
    /// The item is a `#[device]` trait or an `impl` of one, which holds the host's methods too.
    Both,
}

/// What a list of bounds is on.
#[derive(Clone, Copy, PartialEq)]
pub enum Subject {
    /// A type parameter, or a type in a `where` clause.
    Parameter,
    /// The `Self` of a trait.
    Implementor,
    /// An associated type, or a result that is an `impl Trait`.
    Alias,
}

/// The traits whose device versions the host's code may have by a blanket `impl`, with no bound that says so.
const IMPLIED: &[&str] = &["Clone", "Into", "TryInto"];

fn traits(bounds: &Bounds) -> impl Iterator<Item = &TraitBound> {
    bounds.iter().filter_map(|bound| if let TypeParamBound::Trait(bound) = bound { Some(bound) } else { None })
}

pub fn add(bounds: &mut Bounds, subject: Subject, seen_by: SeenBy) {
    let doubt = numeric::Doubt::among(traits(bounds).map(|bound| &bound.path), subject);
    let mut versions = Vec::new();
    let mut narrows = false;
    for bound in traits(bounds) {
        let written = &bound.path;
        // That is how the library asks for the host's trait alone.
        if written.leading_colon.is_some() && names::in_library() {
            continue;
        }
        let of_std = StdTrait::named(written).map(|known| known.device_version(written));
        let Some(path) = of_std.or_else(|| numeric::device_bound(written, doubt)) else { continue };
        narrows |= !IMPLIED.iter().any(|implied| names::last(written) == implied);
        versions.push(TypeParamBound::Trait(TraitBound { path, ..bound.clone() }));
    }
    bounds.extend(versions);
    match seen_by {
        SeenBy::Both if narrows => bounds.push(syn::parse_quote!(::falx::__lang::Narrowing<__OnHost = ()>)),
        SeenBy::Device if narrows && !names::in_library() => bounds.push(syn::parse_quote!(::falx::__lang::Narrowing)),
        SeenBy::Both | SeenBy::Device => {}
    }
}

pub fn add_to_generics(generics: &mut Generics, seen_by: SeenBy) {
    each_in_generics(generics, &mut |bounds| add(bounds, Subject::Parameter, seen_by));
}

/// What the device versions in an inherent `impl` need beyond its own bounds.
///
/// It goes on each of them. On the `impl`, rustc would pass over a type that lacks it, and the shadow would go on to a
/// trait's method that the host does not call.
pub fn of_methods(generics: &Generics) -> Vec<WherePredicate> {
    let added = |written: &Bounds| {
        let mut all = written.clone();
        add(&mut all, Subject::Parameter, SeenBy::Device);
        Some(all.into_iter().skip(written.len()).collect::<Bounds>()).filter(|added| !added.is_empty())
    };
    let of_params = generics.type_params().filter_map(|syn::TypeParam { ident, bounds, .. }| {
        added(bounds).map(|added| syn::parse_quote!(#ident: #added))
    });
    let of_clause = generics.where_clause.iter().flat_map(|clause| &clause.predicates).filter_map(|predicate| {
        let WherePredicate::Type(written) = predicate else { return None };
        added(&written.bounds).map(|bounds| WherePredicate::Type(syn::PredicateType { bounds, ..written.clone() }))
    });
    of_params.chain(of_clause).map(|predicate| with_fresh_binders(predicate, generics)).collect()
}

/// Renames each lifetime that a `for` declares, since a method may have one of that name and lifetimes have no hygiene.
fn with_fresh_binders(mut predicate: WherePredicate, outer: &Generics) -> WherePredicate {
    let is_free =
        |name: &Ident| name == "static" || name == "_" || outer.lifetimes().any(|it| it.lifetime.ident == *name);
    let mut rename = |node: Node<'_>| match node {
        Node::Lifetime(lifetime) if !is_free(&lifetime.ident) => lifetime.ident = format_ident!("__{}", lifetime.ident),
        _ => {}
    };
    Walk(&mut rename).visit_where_predicate_mut(&mut predicate);
    predicate
}

/// Items that compile only if each bound that is taken for a trait of `std` is one. Otherwise the host would call a user's
/// trait, and a device the version that is added beside it.
fn confirm(bounds: &Bounds) -> TokenStream {
    let guesses = traits(bounds).filter(|_| !names::in_library());
    guesses.filter_map(|bound| StdTrait::named(&bound.path)?.confirm(&bound.path)).collect()
}

/// Less the bounds of any parameter with a `#[cfg]`, whose traits may not be there.
fn unconditional(generics: &Generics) -> Generics {
    let mut generics = generics.clone();
    let conditional = generics.type_params_mut().filter(|param| param.attrs.iter().any(is_cfg));
    conditional.for_each(|param| param.bounds.clear());
    generics
}

/// Those for a function.
pub fn confirm_signature(signature: &Signature) -> TokenStream {
    let mut items = TokenStream::new();
    let mut signature = Signature { generics: unconditional(&signature.generics), ..signature.clone() };
    each_in_signature(&mut signature, &mut |bounds, _| items.extend(confirm(bounds)));
    items
}

/// Those for an `impl` or a trait, but for its methods.
pub fn confirm_item(item: &syn::Item) -> TokenStream {
    let mut items = TokenStream::new();
    let generics = match item {
        syn::Item::Impl(block) => &block.generics,
        syn::Item::Trait(declaration) => {
            items.extend(confirm(&declaration.supertraits));
            for member in &declaration.items {
                let syn::TraitItem::Type(syn::TraitItemType { attrs, bounds, .. }) = member else { continue };
                let conditions = attrs.iter().filter(|attr| is_cfg(attr));
                let confirmed = confirm(bounds);
                items.extend(quote!(#(#conditions)* const _: () = { #confirmed };));
            }
            &declaration.generics
        }
        _ => return items,
    };
    each_in_generics(&mut unconditional(generics), &mut |bounds| items.extend(confirm(bounds)));
    items
}

/// For the device version of a function.
pub fn add_to_signature(signature: &mut Signature) {
    each_in_signature(signature, &mut |bounds, subject| add(bounds, subject, SeenBy::Device));
}

/// The generics of a function, with those of its `impl` or trait.
#[derive(Default)]
pub struct InScope {
    /// The bounds, less their arguments.
    pub traits: Vec<Path>,
    pub type_params: Vec<Ident>,
}

impl InScope {
    pub fn of(outer: Option<&Generics>, signature: &Signature) -> Self {
        let mut found = Vec::new();
        let mut collect = |bounds: &Bounds| found.extend(traits(bounds).map(|it| names::without_arguments(&it.path)));
        each_in_generics(&mut outer.cloned().unwrap_or_default(), &mut |bounds| collect(bounds));
        each_in_signature(&mut signature.clone(), &mut |bounds, _| collect(bounds));
        let params = outer.into_iter().chain([&signature.generics]).flat_map(Generics::type_params);
        Self { traits: found, type_params: params.map(|param| param.ident.clone()).collect() }
    }

    /// Whether a bound is spelled so, which shows that the path is a trait's.
    pub fn has_trait(&self, path: &Path) -> bool {
        fn spelling(path: &Path) -> impl Iterator<Item = &Ident> {
            path.segments.iter().map(|segment| &segment.ident)
        }
        self.traits.iter().any(|bound| spelling(bound).eq(spelling(path)))
    }
}

/// Visits the bounds of each type parameter, and those in the `where` clause.
fn each_in_generics(generics: &mut Generics, visit: &mut dyn FnMut(&mut Bounds)) {
    for param in generics.type_params_mut() {
        visit(&mut param.bounds);
    }
    for predicate in generics.where_clause.iter_mut().flat_map(|clause| &mut clause.predicates) {
        if let WherePredicate::Type(predicate) = predicate {
            visit(&mut predicate.bounds);
        }
    }
}

/// Does so for a function's generics, and for each `impl Trait` in its signature.
fn each_in_signature(signature: &mut Signature, visit: &mut dyn FnMut(&mut Bounds, Subject)) {
    let mut each_opaque = |ty: &mut Type, subject| {
        let mut of_opaque = |node: Node<'_>| {
            if let Node::Type(Type::ImplTrait(opaque)) = node {
                visit(&mut opaque.bounds, subject);
            }
        };
        Walk(&mut of_opaque).visit_type_mut(ty);
    };
    for input in &mut signature.inputs {
        if let syn::FnArg::Typed(typed) = input {
            each_opaque(&mut typed.ty, Subject::Parameter);
        }
    }
    if let syn::ReturnType::Type(_, result) = &mut signature.output {
        each_opaque(result, Subject::Alias);
    }
    each_in_generics(&mut signature.generics, &mut |bounds| visit(bounds, Subject::Parameter));
}
