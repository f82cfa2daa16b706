//! Gives `T::Word::zero()` its device version. rustc finds the functions of a type parameter by its bounds, but those of an
//! associated type only by the traits in scope.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ExprPath;

use super::methods::Method;
use super::{Owner, owner_of};
use crate::bounds::InScope;
use crate::names;

/// What a path may be, if it is to a function of a type parameter's associated type.
pub fn functions(function: &ExprPath, in_scope: &InScope) -> Vec<Method> {
    if owner_of(function, in_scope) != Owner::OfParameter || names::in_library() {
        return Vec::new();
    }
    Method::all(&names::last(&function.path).to_string()).filter(Method::is_constructor).collect()
}

/// The `path` of a device version, with those of some [`functions`] in scope.
pub fn with_functions(functions: &[Method], path: TokenStream) -> TokenStream {
    let declared = functions.iter().map(declare);
    if functions.is_empty() { path } else { quote!(({ #(#declared)* #path })) }
}

/// A trait with the version of one function. The host may find another trait's, so the launch compares the two.
fn declare(function: &Method) -> TokenStream {
    let lang = quote!(::falx::__lang);
    let name = format_ident!("{}", function.name);
    let version = names::device_version(&name);
    let on_host = format_ident!("{}", function.owner);
    let on_device = format_ident!("Device{on_host}");
    let declared = format_ident!("__{on_host}");
    let (param, argument, result) = match function.name.strip_prefix("from_").map(|ty| format_ident!("{ty}")) {
        Some(ty) => (quote!(_: ::core::primitive::#ty), quote!(loop {}), quote!(::core::option::Option<Self>)),
        None => (quote!(), quote!(), quote!(Self)),
    };
    quote! {
        trait #declared<__Question>: #lang::num_traits::#on_device {
            fn #version(#param)
                -> #lang::Call<#result, impl #lang::Define, #lang::reach::ForeignGeneric<impl ::core::marker::Sized>>
            {
                #lang::reach::foreign_generic(
                    <Self as #lang::num_traits::#on_device>::#version(#argument),
                    &<Self as #lang::num_traits::#on_host>::#name,
                )
            }
        }
        impl<__Type, __Question> #declared<__Question> for __Type
        where
            __Type: #lang::num_traits::#on_device + #lang::num_traits::opaque::Opaque<__Question>,
        {
        }
    }
}
