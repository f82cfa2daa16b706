//! `#[device]` on an `extern "C"` block: functions that a launch links in from native code.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Error, FnArg, ForeignItem, Result, ReturnType, Safety};

use crate::conditions::is_cfg;
use crate::{device, version};

pub fn expand(block: syn::ItemForeignMod) -> Result<TokenStream> {
    if block.unsafety.is_none() || block.abi.name.as_ref().is_some_and(|name| name.value() != "C") {
        return Err(Error::new_spanned(&block.abi, "declare external device functions in `unsafe extern \"C\"`"));
    }
    let declare = |item| match item {
        ForeignItem::Fn(function) => declare(function),
        other => Err(Error::new_spanned(other, "device code can declare only external functions")),
    };
    block.items.into_iter().map(declare).collect()
}

/// An ordinary `#[device]` function, whose body is the call.
fn declare(function: syn::ForeignItemFn) -> Result<TokenStream> {
    let syn::ForeignItemFn { mut attrs, vis, mut sig, .. } = function;
    if sig.variadic.is_some() || sig.generics.type_params().next().is_some() || sig.receiver().is_some() {
        return Err(Error::new_spanned(&sig, "an external device function has a fixed list of plain parameters"));
    }
    let symbol = match attrs.extract_if(.., |attr| attr.path().is_ident("link_name")).last() {
        Some(attr) => {
            let value = &attr.meta.require_name_value()?.value;
            syn::parse2::<syn::LitStr>(quote!(#value))?.value()
        }
        None => sig.ident.unraw().to_string(),
    };
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    if !symbol.chars().all(is_word) || !symbol.starts_with(|c: char| !c.is_ascii_digit()) {
        return Err(Error::new_spanned(
            &sig.ident,
            format!("`{symbol}` is no name in C; give a `#[link_name]` that is"),
        ));
    }
    sig.safety =
        if matches!(sig.safety, Safety::Safe(_)) { Safety::Default } else { Safety::Unsafe(Default::default()) };

    let arguments = version::name_parameters(&mut sig);
    let parameters = sig.inputs.iter().filter_map(|input| match input {
        FnArg::Typed(syn::PatType { ty, .. }) => {
            Some(quote_spanned!(ty.span()=> ::falx::__lang::passes_to_c::<#ty>();))
        }
        FnArg::Receiver(_) => None,
    });
    let result = match &sig.output {
        ReturnType::Default => None,
        ReturnType::Type(_, ty) => Some(quote_spanned!(ty.span()=> ::falx::__lang::returns_from_c::<#ty>();)),
    };
    let conditions = attrs.iter().filter(|attr| is_cfg(attr));
    let lifetimes = &sig.generics;
    let function = quote! {
        #(#attrs)*
        #[allow(clippy::missing_safety_doc, clippy::too_many_arguments)]
        #vis #sig { ::falx::__lang::call_external(#symbol, (#(#arguments,)*)) }
    };
    let function = device::expand(TokenStream::new(), function)?;
    Ok(quote! {
        #function
        #(#conditions)*
        const _: () = {
            #[allow(dead_code)]
            fn check #lifetimes() { #(#parameters)* #result }
        };
    })
}
