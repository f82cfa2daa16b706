//! Gives `a.add(b)` the operator's device version where the host has the operator.
//! See `falx_lang::library::operator_methods`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use crate::names;
use crate::std_traits::StdTrait;

/// The `shadow` of a method call, in a block with the device version of the operator that has its name, if one has.
pub fn with_operator(call: &syn::ExprMethodCall, shadow: TokenStream) -> TokenStream {
    let Some(operator) = StdTrait::operator(&call.method, call.args.len()).filter(|_| !names::in_library()) else {
        return shadow;
    };
    let library = quote!(::falx::__lang::operator_methods);
    let defined = format_ident!("By{}", operator.name);
    let method = format_ident!("{}", call.method.to_string());
    let version = names::device_version(&method);
    let right = Vec::from_iter(call.args.iter().map(|_| quote!(__Right)));
    let defined = quote!(#library::#defined<Self #(, #right)*>);
    let host = operator.path();
    let host = quote!(#host<#(#right)*>);
    // It has any type, since a user's trait may give every type a method of this name.
    let operand = call.args.first().map(|_| quote!(loop {}));
    quote!(({
        // A call that this one is nested in may have declared the version already.
        const __IS_NEEDED: ::core::primitive::bool = #library::finds_trait(&|| #library::Probe.#method(#operand))
            && !#library::finds_trait(&|| #library::Probe.#version(#operand));
        {
            trait __Operator<#(#right)*>: ::core::marker::Sized {
                fn #version(self #(, _: #right)*) -> ::falx::__lang::Call<<Self as #host>::Output, #defined>
                where
                    Self: #host,
                {
                    loop {}
                }
            }
            impl<__Left #(, #right)*> __Operator<#(#right)*> for __Left
            where
                #library::Needed<__IS_NEEDED, #defined>: ::falx::__lang::HasDeviceMethod,
            {
            }
            #shadow
        }
    }))
}
