//! The device versions of what `std` derives. Only an attribute above a `#[derive]` can see that a trait is derived.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use syn::punctuated::Punctuated;
use syn::{Data, DeriveInput, Error, Result, Token};

use super::{Variant, find_repr, is_fieldless_enum, variants};
use crate::bounds::{self, SeenBy};
use crate::hidden::of_std;
use crate::std_traits::StdTrait;
use crate::version::{DeviceVersion, no_lints};
use crate::{body, names};

/// `#[device]` on a struct or an enum: all that goes beside the item.
pub fn expand(item: &DeriveInput) -> Result<TokenStream> {
    // Such a type only chooses among `impl`s, and has no value to describe.
    if matches!(&item.data, Data::Enum(data) if data.variants.is_empty()) {
        return Ok(TokenStream::new());
    }
    let mut derived: Vec<Ident> = Vec::new();
    for list in item.attrs.iter().filter(|attribute| attribute.path().is_ident("derive")) {
        let paths = list.parse_args_with(Punctuated::<syn::Path, Token![,]>::parse_terminated)?;
        derived.extend(paths.iter().map(|path| names::last(path).clone()));
    }
    let derives = |name: &str| derived.iter().any(|derived| derived == name);
    let mut tokens = if derives("DeviceType") || derives("Arg") { TokenStream::new() } else { super::expand(item)? };
    let variants = variants(item)?;
    for name in &derived {
        let method = match name.to_string().as_str() {
            "Clone" if !derives("Copy") => Some(clone(&variants)),
            "Default" => Some(default(&variants)),
            "PartialEq" if !is_fieldless_enum(item) => Some(eq(&variants)),
            "PartialOrd" => Some(partial_cmp(item, &variants)?),
            // Its device version's defaults follow `partial_cmp`.
            "Ord" if derives("PartialOrd") => None,
            _ => continue,
        };
        tokens.extend(implement(item, name, method, None)?);
    }
    Ok(tokens)
}

/// `==` on an enum with no fields, if the host has it. A derive cannot see that, so the `impl` has it as a bound.
pub fn compare_fieldless(item: &DeriveInput) -> Result<TokenStream> {
    let name = &item.ident;
    let condition = syn::parse_quote!(for<'__unless_it_has_none> #name: ::core::cmp::PartialEq);
    let method = syn::parse_quote!(
        fn eq(&self, other: &Self) -> bool {
            ::falx::__lang::compare_fieldless(self, other)
        }
    );
    implement(item, &Ident::new("PartialEq", name.span()), Some(method), Some(condition))
}

fn implement(
    item: &DeriveInput,
    name: &Ident,
    method: Option<syn::ItemFn>,
    condition: Option<syn::WherePredicate>,
) -> Result<TokenStream> {
    let known = StdTrait::called(&name.to_string()).expect("only traits of `std` are derived");
    let mut host = known.path();
    host.segments.last_mut().expect("a path has a segment").ident.set_span(name.span());
    let path = known.device_version(&host);
    let mut generics = item.generics.clone();
    generics.type_params_mut().for_each(|param| param.bounds.push(syn::parse_quote!(#host)));
    bounds::add_to_generics(&mut generics, SeenBy::Device);
    generics.make_where_clause().predicates.extend(condition);
    let (_, arguments, _) = item.generics.split_for_impl();
    let ident = &item.ident;
    let ty = syn::parse_quote!(#ident #arguments);
    let of_std::Checks { hook, refusals } = of_std::checks(known, &host, &ty, &generics);
    let version = method.map(|syn::ItemFn { vis, sig, block, .. }| -> Result<_> {
        let caveat = hook.as_ref().map(|_| of_std::caveat(&path, &sig.ident));
        Ok(DeviceVersion::of(&[], &sig).define(&vis, &body::translate(&sig, &block, body::Setting::new(&[], caveat))))
    });
    let version = version.transpose()?;
    let (generics, _, bounds) = generics.split_for_impl();
    let no_lints = no_lints();
    Ok(quote!(#refusals #no_lints impl #generics #path for #ty #bounds { #hook #version }))
}

fn clone(variants: &[Variant]) -> syn::ItemFn {
    let arms = variants.iter().map(|variant| {
        let Variant { path, members, .. } = variant;
        let (pattern, fields) = variant.pattern("field");
        quote!(#pattern => #path { #(#members: ::falx::__lang::clone_field(#fields)),* })
    });
    syn::parse_quote!(fn clone(&self) -> Self { match self { #(#arms),* } })
}

fn default(variants: &[Variant]) -> syn::ItemFn {
    // With no `#[default]`, rustc's own derive reports the mistake.
    let Variant { path, members, .. } = variants.iter().find(|variant| variant.is_default).unwrap_or(&variants[0]);
    syn::parse_quote!(fn default() -> Self { #path { #(#members: ::core::default::Default::default()),* } })
}

/// For each variant, an arm for when both values are of it.
fn same_variant(variants: &[Variant], compare: impl Fn(&[Ident], &[Ident]) -> TokenStream) -> TokenStream {
    let arm = |variant: &Variant| {
        let (left, left_fields) = variant.pattern("left");
        let (right, right_fields) = variant.pattern("right");
        let body = compare(&left_fields, &right_fields);
        quote!((#left, #right) => #body,)
    };
    variants.iter().map(arm).collect()
}

fn eq(variants: &[Variant]) -> syn::ItemFn {
    let arms = same_variant(variants, |left, right| quote!(#(#left == #right &&)* true));
    syn::parse_quote!(fn eq(&self, other: &Self) -> bool { match (self, other) { #arms _ => false } })
}

fn partial_cmp(item: &DeriveInput, variants: &[Variant]) -> Result<syn::ItemFn> {
    let compare = quote!(::core::cmp::PartialOrd::partial_cmp);
    let equal = quote!(Some(::core::cmp::Ordering::Equal));
    let arms = same_variant(
        variants,
        |left, right| quote!({ #(match #compare(#left, #right) { #equal => {} decided => return decided })* #equal }),
    );
    let explicit = match &item.data {
        Data::Enum(data) => data.variants.iter().find_map(|variant| variant.discriminant.as_ref()),
        _ => None,
    };
    // An `i64` holds the discriminants of any other `repr`.
    let wide = find_repr(item, |name| ["u64", "usize", "u128", "i128"].iter().any(|wide| name == wide));
    let rank = wide.map_or_else(|| format_ident!("i64"), |(_, name)| name);
    let is_fieldless = is_fieldless_enum(item);
    let ranks = variants.iter().enumerate().map(|(position, Variant { path, .. })| match is_fieldless {
        true => quote!(#path { .. } => #path as #rank),
        false => quote!(#path { .. } => #position),
    });
    if let Some((_, discriminant)) = explicit.filter(|_| !is_fieldless) {
        return Err(Error::new_spanned(discriminant, "device code cannot order variants with fields by discriminant"));
    }
    let ranks = quote!(#(#ranks),*);
    let [left, right] = ["left", "right"].map(|side| format_ident!("__{side}"));
    Ok(syn::parse_quote! {
        fn partial_cmp(&self, other: &Self) -> ::core::option::Option<::core::cmp::Ordering> {
            match (self, other) {
                #arms
                (#left, #right) => #compare(&match #left { #ranks }, &match #right { #ranks }),
            }
        }
    })
}
