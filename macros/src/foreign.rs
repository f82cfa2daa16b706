//! `#[device]` on an `impl` of another crate's trait, such as `Eq`, `Hasher` or `RngCore`.
//!
//! Such a trait has no device versions, so those of the `impl` become the type's own. Device code can then call the
//! methods on that type, though not through a bound. `falx_lang::reach` checks that the host calls the same ones.
//!
//! The `impl` has to write every method that the trait requires, often with that crate's helpers. So a call of a function
//! without `#[device]` is refused only if a kernel reaches it.

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::visit_mut::VisitMut;
use syn::{Error, ImplItem, ImplItemFn, ItemImpl, Path, Signature, Type, WherePredicate};

use crate::bounds::{self, SeenBy};
use crate::device::{functions, trait_of};
use crate::hidden::{self, of_users};
use crate::syntax::{Node, Walk, find_type, mentions, ungrouped, words};
use crate::version::{DeviceVersion, generic_arguments, no_lints};
use crate::{body, names, std_traits};

/// The traits whose names are taken by derives, each with the one method that it has.
const DERIVABLE: &[(&str, Option<&str>)] = &[
    ("AnyBitPattern", None),
    ("Clone", Some("clone")),
    ("Copy", None),
    ("Debug", Some("fmt")),
    ("Default", Some("default")),
    ("Eq", None),
    ("Hash", Some("hash")),
    ("NoUninit", None),
    ("Ord", Some("cmp")),
    ("PartialEq", Some("eq")),
    ("PartialOrd", Some("partial_cmp")),
    ("Pod", None),
    ("Zeroable", None),
];

pub fn is_derivable(name: &Ident) -> bool {
    DERIVABLE.iter().any(|(known, _)| name == known)
}

/// Whether an `impl` is of another crate's trait, if its spelling has to tell. rustc is asked about any other.
pub fn by_spelling(block: &ItemImpl) -> Option<bool> {
    let path = trait_of(block);
    let (_, method) = DERIVABLE.iter().find(|(known, _)| names::last(path) == known)?;
    let is_own = ["self", "super", "crate"].iter().any(|root| path.segments[0].ident == root);
    let has_parameter = |function: &ImplItemFn| function.sig.inputs.len() == 2;
    Some(match (method, &Vec::from_iter(functions(block))[..]) {
        (None, []) => !is_own,
        (Some(method), [only]) => !is_own && only.sig.ident == method && has_parameter(only),
        _ => false,
    })
}

/// Whether an `impl` is for one of its own type parameters.
fn is_blanket(block: &ItemImpl) -> bool {
    let Type::Path(ty) = ungrouped(&block.self_ty) else { return false };
    block.generics.type_params().any(|parameter| ty.path.is_ident(&parameter.ident))
}

pub fn expand(mut block: ItemImpl, tokens: TokenStream) -> TokenStream {
    let original = body::without_unroll(tokens);
    if is_blanket(&block) {
        // The trait is the crate's own, so it may have `#[device]` though it seems to rustdoc to lack it. Its supertraits
        // then include device versions, which the bounds here have to give.
        bounds::add_to_generics(&mut block.generics, SeenBy::Both);
        let documented = body::without_unroll(quote!(#block));
        return quote!(#[cfg(doc)] #documented #[cfg(not(doc))] #original);
    }
    if !can_be_inherent(&block) {
        return original;
    }
    // Only the trait's own crate can implement it for a number.
    if matches!(ungrouped(&block.self_ty), Type::Path(ty) if names::is_number(names::last(&ty.path))) {
        let refusal = Error::new_spanned(trait_of(&block), "put `#[device]` on this trait too").into_compile_error();
        // For rustdoc, a trait of the crate's own may seem to lack it.
        return quote!(#[cfg(doc)] #original #[cfg(not(doc))] #refusal);
    }
    qualify_associated_types(&mut block);
    let checked = of_users::Checked::of(&block);
    let methods = || functions(&block).filter(|method| !is_for_host(method));
    let added = bounds::of_methods(&block.generics);
    let versions = methods().map(|method| {
        let caveat = checked.as_ref().and_then(|checked| checked.caveat_by_type(&method.sig));
        let setting = body::Setting {
            waits_for_launch: true,
            outer: Some(&block.generics),
            ..body::Setting::new(&method.attrs, caveat)
        };
        let closure = body::translate(&method.sig, &method.block, setting);
        version(&block, &added, method, &closure)
    });
    let markers = methods().map(hidden::foreign_marker);
    let refusals = checked.as_ref().and_then(|checked| checked.refusals_of_foreign(methods()));
    let ty = &block.self_ty;
    let (generics, _, bounds) = block.generics.split_for_impl();
    let import = names::without_arguments(trait_of(&block));
    let no_lints = no_lints();
    quote! {
        #original
        #[cfg(not(doc))]
        #no_lints
        const _: () = {
            #refusals
            use #import as _;
            #[allow(private_interfaces, private_bounds)]
            impl #generics #ty #bounds { #(#versions)* #(#markers)* }
        };
    }
}

/// The device version of a method, whose type tells a call which trait it is of.
fn version(block: &ItemImpl, bounds: &[WherePredicate], method: &ImplItemFn, closure: &TokenStream) -> TokenStream {
    let owner = trait_of(block);
    let signature = &method.sig;
    let name = &signature.ident;
    let arguments = generic_arguments(signature);
    let function = quote!(<Self as #owner>::#name::<#(#arguments),*>);
    let module = quote!(::falx::__lang::reach);
    let opaque = quote!(impl ::core::marker::Sized);
    let (reach, wrap) = if of_users::has_generic_arguments(signature) {
        (quote!(#module::ForeignGeneric<#opaque>), quote!(#module::foreign_generic))
    } else {
        // With no size, a stand-in lacks most traits that are implemented for all that have this one.
        let size = (!may_need_size(signature)).then(|| quote!(?::core::marker::Sized+));
        (quote!(#module::Foreign<impl #size #owner, #opaque>), quote!(#module::foreign::<Self, _, _, _>))
    };
    DeviceVersion::of(&method.attrs, signature)
        .in_inherent_impl(bounds)
        .define_foreign(closure, &function, &reach, &wrap)
}

/// Whether a method has `Self` anywhere but behind the reference that it is called on.
fn may_need_size(signature: &Signature) -> bool {
    let is_borrowed = signature.receiver().is_some_and(|it| matches!(it.kind, syn::ReceiverKind::Reference(..)));
    !is_borrowed || words(signature).contains("Self")
}

/// A type can implement a trait with parameters many times over, but have only one method of each name.
fn can_be_inherent(block: &ItemImpl) -> bool {
    let is_used = |name: &Ident| mentions(&block.self_ty, |used| used == name);
    functions(block).any(|method| !is_for_host(method))
        && matches!(ungrouped(&block.self_ty), Type::Path(_))
        && std_traits::type_arguments(trait_of(block)).is_empty()
        && block.generics.type_params().all(|param| is_used(&param.ident))
}

/// Whether a method takes what no device has: a `Formatter`, or the `Hasher` of `Hash::hash`.
fn is_for_host(method: &ImplItemFn) -> bool {
    method.sig.ident == "hash" && !method.sig.generics.params.is_empty()
        || find_type(method.sig.clone(), |ty| mentions(ty, |name| name == "Formatter")).is_some()
}

/// Outside the trait's `impl`, `Self::Seed` has to be `<Self as SeedableRng>::Seed`.
fn qualify_associated_types(block: &mut ItemImpl) {
    let owner: Path = trait_of(block).clone();
    let declared = Vec::from_iter(block.items.iter().filter_map(|item| match item {
        ImplItem::Type(associated) => Some(associated.ident.clone()),
        _ => None,
    }));
    let mut qualify = |node: Node<'_>| {
        if let Node::Type(Type::Path(ty)) = node
            && let (None, [first, last]) = (&ty.qself, &Vec::from_iter(&ty.path.segments)[..])
            && first.ident == "Self"
            && declared.contains(&last.ident)
        {
            *ty = syn::parse_quote!(<Self as #owner>::#last);
        }
    };
    Walk(&mut qualify).visit_item_impl_mut(block);
}
