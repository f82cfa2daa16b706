//! `#[derive(Arg)]`: a struct of slices and values, and the host's struct of buffers that serves as it.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Data, DeriveInput, Error, Fields, GenericParam, Result};

use crate::syntax::make_static;
use crate::version;

pub fn expand(item: &DeriveInput) -> Result<TokenStream> {
    let device_type = super::expand(item)?;
    match (&item.data, item.generics.lifetimes().next()) {
        // With no reference in it, it serves as itself.
        (_, None) => Ok(device_type),
        (Data::Struct(data), Some(_)) => {
            let host = host_struct(item, &data.fields);
            Ok(quote!(#device_type #host))
        }
        _ => Err(Error::new_spanned(&item.ident, "only a struct can hold buffers; use a struct of `Option`s")),
    }
}

fn host_struct(item: &DeriveInput, fields: &Fields) -> TokenStream {
    let DeriveInput { vis, ident: name, generics, .. } = item;
    let host = format_ident!("{}Arg", name.unraw(), span = name.span());
    let arguments: Vec<_> = (0..fields.len()).map(|position| format_ident!("__A{position}")).collect();
    let declared = fields
        .iter()
        .zip(&arguments)
        .map(|(syn::Field { vis, ident, colon_token, .. }, argument)| quote!(#vis #ident #colon_token #argument));
    let body = if matches!(fields, Fields::Named(_)) { quote!({ #(#declared),* }) } else { quote!((#(#declared),*);) };

    let (_, own_arguments, _) = generics.split_for_impl();
    let as_static = |mut ty: syn::Type| {
        make_static(&mut ty);
        ty
    };
    let on_device = as_static(syn::parse_quote!(#name #own_arguments));
    let (members, types): (Vec<_>, Vec<_>) =
        fields.members().zip(fields.iter().map(|field| as_static(field.ty.clone()))).unzip();
    let params = generics.params.iter().filter(|param| !matches!(param, GenericParam::Lifetime(_)));
    let params = Vec::from_iter(params.map(super::without_default));
    let type_params = Vec::from_iter(generics.type_params().map(|param| &param.ident));
    let bounds = Vec::from_iter(generics.where_clause.iter().flat_map(|clause| &clause.predicates));
    let no_lints = version::no_lints();
    let doc = format!("What the host passes for a [`{}`]: the same fields, with buffers for slices.", name.unraw());
    quote! {
        #[doc = #doc]
        #no_lints
        #vis struct #host<#(#arguments),*> #body

        #no_lints
        impl<'__host, #(#params,)* #(#arguments),*> ::falx::__lang::Capture<#on_device> for #host<#(#arguments),*>
        where
            #(#type_params: 'static,)*
            #(#arguments: ::falx::Arg<'__host, #types>,)*
            #(#bounds,)*
        {}

        #no_lints
        unsafe impl<'__host, #(#params,)* #(#arguments),*> ::falx::Arg<'__host, #on_device> for #host<#(#arguments),*>
        where
            #(#type_params: 'static,)*
            #(#arguments: ::falx::Arg<'__host, #types>,)*
            #(#bounds,)*
        {
            #[inline]
            fn pack(self, packer: &mut ::falx::Packer<'__host>) {
                #(#arguments::pack(self.#members, packer);)*
            }

            fn pack_absent(packer: &mut ::falx::Packer<'__host>) {
                #(#arguments::pack_absent(packer);)*
            }
        }
    }
}
