//! Methods of `num-traits` that the host finds because their trait is imported: those of an associated type, and of a number
//! whose type is known. `falx_lang::library::numeric::imported` explains the traits that are declared here.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};
use syn::ExprPath;

use super::signatures::{Method, Receiver};
use super::{NOT_NUMERIC, Owner, is_among, is_trait, owner_of};
use crate::bounds::InScope;
use crate::names;

fn ident(name: &str) -> Ident {
    Ident::new(name, Span::call_site())
}

fn library() -> TokenStream {
    quote!(::falx::__lang::num_traits)
}

/// Whether a function may have values of an associated type. Saying no spares rustc some milliseconds.
pub fn has_aliases(in_scope: &InScope) -> bool {
    const WITHOUT: &[&str] = &["Clone", "Default", "Integer", "Number", "Ord", "PartialEq", "PartialOrd"];
    let has_none = |name| is_trait(name) || is_among(name, NOT_NUMERIC) || is_among(name, WITHOUT);
    !in_scope.traits.iter().map(names::last).all(has_none)
}

/// What `value.name(..)` may be. Where all types are known, a number's inherent method leaves a trait's nothing to do.
pub fn methods(name: &str, arity: usize, has_aliases: bool) -> impl Iterator<Item = Method> {
    Method::all(name).filter(move |method| {
        let row = method.row;
        row.receiver != Receiver::Missing && (has_aliases || !row.is_inherent) && method.params().len() == arity
    })
}

/// A `bool` that says whether a method's trait is in scope.
fn is_in_scope(method: Method) -> TokenStream {
    let Some(probe) = method.probe.map(ident) else { return quote!(true) };
    let library = library();
    let owner = ident(method.owner);
    let arguments = (0..method.probe_arity()).map(|_| quote!(loop {}));
    quote!(({
        use #library::imported::probe::*;
        __finds(&|| #library::imported::samples::#owner().#probe(#(#arguments),*))
    }))
}

/// A trait with one device version, which applies to the numbers that have `method` if the `bool` `applies` is true.
fn declare(method: Method, applies: &TokenStream, version: &TokenStream) -> TokenStream {
    let library = library();
    let owner = ident(method.owner);
    // rustc suggests traits in the order of their names, and these should come after the ones that are cures.
    let name = format_ident!("num_traits_{}_{}", method.owner, method.name);
    quote! {
        trait #name: ::core::marker::Sized { #version }
        impl<__Type> #name for __Type
        where
            #library::imported::Imported<{ #applies }, #library::guessed::tags::#owner, __Type>:
                ::falx::__lang::HasDeviceMethod,
        {
        }
    }
}

/// A device version that takes `receiver`, and gives the library's with another `reach`. `wrap` makes the change.
fn version(
    method: Method,
    receiver: &TokenStream,
    reach: &TokenStream,
    wrap: impl FnOnce(TokenStream) -> TokenStream,
) -> TokenStream {
    let library = library();
    let name = names::device_version(&ident(method.name));
    let of_trait = format_ident!("Device{}", method.owner);
    let params = method.params();
    let result = method.result();
    let arguments = (0..params.len() + usize::from(method.row.receiver != Receiver::Missing)).map(|_| quote!(loop {}));
    let body = wrap(quote!(<Self as #library::#of_trait>::#name(#(#arguments),*)));
    quote! {
        fn #name(#receiver #(_: #params),*) -> ::falx::__lang::Call<#result, impl ::falx::__lang::Define, #reach>
        where
            Self: #library::#of_trait,
        {
            #body
        }
    }
}

/// The traits that give calls their device versions when nothing else does. Of those with one name, at most one applies.
pub fn last_resorts(methods: &[Method]) -> TokenStream {
    let library = library();
    let constant = |method: &Method| format_ident!("__IS_IN_SCOPE_{}", method.owner);
    let constants = BTreeMap::from_iter(methods.iter().map(|method| (constant(method), is_in_scope(*method))));
    let constants = constants.iter().map(|(name, value)| quote!(const #name: ::core::primitive::bool = #value;));
    let declared = methods.iter().enumerate().map(|(position, method)| {
        let own = constant(method);
        let earlier = methods[..position].iter().filter(|other| other.name == method.name).map(constant);
        let reach = match method.row.receiver {
            Receiver::Borrowed => quote!(#library::imported::ByReference<Self>),
            _ => quote!(#library::imported::ByValue),
        };
        let wrap = |call| quote!(#library::imported::last_resort(#call));
        declare(*method, &quote!(#own #(&& !#earlier)*), &version(*method, &quote!(&self,), &reach, wrap))
    });
    constants.chain(declared).collect()
}

/// A trait that no type has, with the versions of those `names` that are the crate's.
///
/// When a type parameter lacks a method, rustc drops every message of ours, and only lists the traits that have it. So this
/// one's name is the cure.
pub fn cure<'a>(names: impl Iterator<Item = &'a String>, is_in_closure: bool) -> Option<TokenStream> {
    let known = names.filter(|name| Method::all(name).next().is_some());
    let versions = BTreeSet::from_iter(known.map(|name| names::device_version(&ident(name))));
    let cure = ident(match is_in_closure {
        true => "__for_a_bound_of_num_traits_write_a_kernel_or_device_function_in_place_of_the_closure",
        false => "__for_a_bound_of_num_traits_use_its_own_name_or_put_the_device_attribute_on_your_subtrait",
    });
    (!versions.is_empty()).then(|| {
        quote! {
            trait #cure { #(fn #versions(&self) {})* }
            impl<__Type: ?::core::marker::Sized + ::falx::__lang::HasDeviceMethod> #cure for __Type {}
        }
    })
}

/// The `calls` on stand-ins, made ambiguous if the host would give a number's method to a trait that takes it by value.
pub fn with_rival(mut methods: impl Iterator<Item = Method>, calls: TokenStream) -> TokenStream {
    let Some(method) = methods.find(|method| method.row.receiver == Receiver::Borrowed) else { return calls };
    let library = library();
    let name = ident(method.name);
    let of_trait = format_ident!("Device{}", method.owner);
    let params = method.params().into_iter().map(|_| quote!(_: ()));
    let rival = ident("__the_host_calls_the_other_trait_so_put_the_device_attribute_on_it");
    quote!(({
        trait #rival: ::core::marker::Sized { fn #name(self, #(#params),*) {} }
        impl<__Type: #library::#of_trait> #rival for __Type {}
        #calls
    }))
}

/// What `Type::name` may be.
///
/// The library, or a user's trait, may have given a known number a version of that name already. So one is added only where
/// the host has no other.
pub fn functions(function: &ExprPath, in_scope: &InScope) -> Vec<Method> {
    let owner = owner_of(function, in_scope);
    if owner == Owner::Other || names::in_library() {
        return Vec::new();
    }
    let applies = |method: &Method| owner == Owner::OfParameter || method.probe.is_some() && !method.row.is_inherent;
    Method::all(&names::last(&function.path).to_string()).filter(applies).collect()
}

/// The `path` of a device version, with those of some [`functions`] in scope. Each knows its host's function, which is
/// compared with the one that the host calls.
pub fn with_functions(functions: &[Method], path: TokenStream) -> TokenStream {
    let library = library();
    let declared = functions.iter().map(|&method| {
        let owner = ident(method.owner);
        let name = ident(method.name);
        let receiver = match method.row.receiver {
            Receiver::Owned => quote!(self,),
            Receiver::Borrowed if method.name.starts_with("set_") => quote!(&mut self,),
            Receiver::Borrowed => quote!(&self,),
            Receiver::Missing => quote!(),
        };
        let reach = quote!(::falx::__lang::reach::ForeignGeneric<impl ::core::marker::Sized>);
        let wrap = |call| quote!(::falx::__lang::reach::foreign_generic(#call, &<Self as #library::#owner>::#name));
        declare(method, &is_in_scope(method), &version(method, &receiver, &reach, wrap))
    });
    if functions.is_empty() { path } else { quote!(({ #(#declared)* #path })) }
}
