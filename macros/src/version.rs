//! The device version of a function: one with the same parameters, whose return type leads to the function's tree.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::visit_mut::VisitMut;
use syn::{Attribute, FnArg, GenericParam, ReturnType, Signature, Type, WherePredicate};

use crate::bounds;
use crate::conditions::is_cfg;
use crate::names::{self, private};
use crate::std_traits::StdTrait;
use crate::syntax::{Node, Walk};

/// Silences every lint on a shadow. The user's own function gets them all.
pub fn no_lints() -> TokenStream {
    quote! {
        #[allow(warnings, unused, nonstandard_style, overflowing_literals, unconditional_panic, missing_docs)]
        #[allow(clippy::all, clippy::pedantic, clippy::nursery, clippy::restriction)]
    }
}

pub struct DeviceVersion {
    attributes: TokenStream,
    signature: Signature,
    /// What stands for each parameter, `self` included.
    arguments: Vec<TokenStream>,
    /// The function's result.
    declared: Type,
    /// That with `_` for each `impl Trait`, which the shadow has to know before it is checked if it is to coerce to it.
    result: Type,
}

impl DeviceVersion {
    pub fn of(attributes: &[Attribute], original: &Signature) -> Self {
        let mut signature = original.clone();
        bounds::add_to_signature(&mut signature);
        signature.constness = None;
        signature.asyncness = None;
        signature.safety = syn::Safety::Default;
        signature.abi = None;
        signature.ident = names::device_version(&original.ident);
        let arguments = name_parameters(&mut signature);
        let declared: Type = match &signature.output {
            ReturnType::Default => syn::parse_quote!(()),
            ReturnType::Type(_, ty) if matches!(**ty, Type::Never(_)) => syn::parse_quote!(::falx::__lang::Never),
            ReturnType::Type(_, ty) => (**ty).clone(),
        };
        signature.output = syn::parse_quote!(-> ::falx::__lang::Call<#declared, impl ::falx::__lang::Define>);
        let mut result = declared.clone();
        Walk(&mut infer_opaque).visit_type_mut(&mut result);
        let conditions = attributes.iter().filter(|attr| is_cfg(attr));
        let no_lints = no_lints();
        Self { attributes: quote!(#(#conditions)* #[doc(hidden)] #no_lints), signature, arguments, declared, result }
    }

    /// As the device version of a trait of `std` has it.
    pub fn in_trait(self, known: Option<&StdTrait>, method: &proc_macro2::Ident) -> Self {
        match known.and_then(|known| known.hidden_version(method)) {
            Some(name) => self.named(name),
            None => self,
        }
    }

    /// With [the bounds](bounds::of_methods) that it needs of its inherent `impl`'s parameters.
    pub fn in_inherent_impl(mut self, bounds: &[WherePredicate]) -> Self {
        self.signature.generics.make_where_clause().predicates.extend(bounds.iter().cloned());
        self
    }

    pub fn named(mut self, name: proc_macro2::Ident) -> Self {
        self.signature.ident = name;
        self
    }

    /// For a free function with a capital: a method of its hidden type, which takes the arguments as a tuple.
    pub fn as_method(&self, visibility: &syn::Visibility) -> TokenStream {
        let Self { attributes, signature, arguments, .. } = self;
        let Signature { ident, generics, inputs, output, .. } = signature;
        let types = inputs.iter().filter_map(|input| if let FnArg::Typed(it) = input { Some(&it.ty) } else { None });
        let generic_arguments = generic_arguments(signature);
        let bounds = &generics.where_clause;
        quote! {
            #attributes
            #[inline]
            #visibility fn __version #generics(self, (#(#arguments,)*): (#(#types,)*)) #output #bounds {
                Self::#ident::<#(#generic_arguments),*>(#(#arguments),*)
            }
        }
    }

    pub fn declare(&self) -> TokenStream {
        let Self { attributes, signature, .. } = self;
        quote!(#attributes #signature;)
    }

    /// An expression of the type that it returns.
    fn definition(&self, closure: &TokenStream) -> TokenStream {
        let Self { arguments, result, .. } = self;
        quote!(::falx::__lang::define::<_, #result, _>((#(#arguments,)*), #closure))
    }

    pub fn define(&self, visibility: &syn::Visibility, closure: &TokenStream) -> TokenStream {
        let Self { attributes, signature, .. } = self;
        let definition = self.definition(closure);
        // Nothing calls a device version, so rustc generates no code for one that is inline.
        quote!(#attributes #[inline] #visibility #signature { #definition })
    }

    /// For a method of another crate's trait. `wrap` adds the type `reach`, given the definition and the host's `function`.
    pub fn define_foreign(
        &self,
        closure: &TokenStream,
        function: &TokenStream,
        reach: &TokenStream,
        wrap: &TokenStream,
    ) -> TokenStream {
        let Self { attributes, signature, arguments, declared, .. } = self;
        let output = syn::parse_quote!(-> ::falx::__lang::Call<#declared, impl ::falx::__lang::Define, #reach>);
        let signature = Signature { output, ..signature.clone() };
        let definition = self.definition(closure);
        let name = private("__function");
        // The call infers any `impl Trait` parameters. Unreachable code is not borrow-checked.
        quote! {
            #attributes
            #[inline]
            pub #signature {
                let #name = #function;
                return #wrap(#definition, &#name);
                unsafe { #name(#(#arguments),*) };
            }
        }
    }
}

/// The type and const parameters of a function, as the arguments of a call.
pub fn generic_arguments(signature: &Signature) -> impl Iterator<Item = &proc_macro2::Ident> {
    signature.generics.params.iter().filter_map(|param| match param {
        GenericParam::Type(syn::TypeParam { ident, .. }) | GenericParam::Const(syn::ConstParam { ident, .. }) => {
            Some(ident)
        }
        GenericParam::Lifetime(_) => None,
    })
}

/// Replaces an `impl Trait` with `_`.
fn infer_opaque(node: Node<'_>) {
    if let Node::Type(ty @ Type::ImplTrait(_)) = node {
        *ty = syn::parse_quote!(_);
    }
}

/// Replaces each parameter's pattern with a plain name, and gives the names.
pub fn name_parameters(signature: &mut Signature) -> Vec<TokenStream> {
    let named = signature.inputs.iter_mut().enumerate().map(|(position, input)| match input {
        FnArg::Receiver(receiver) => {
            receiver.mutability = None;
            receiver.self_token.to_token_stream()
        }
        FnArg::Typed(typed) => {
            let name = private(&format!("__argument{position}"));
            typed.attrs = Vec::new();
            *typed.pat = syn::parse_quote!(#name);
            name.into_token_stream()
        }
    });
    named.collect()
}
