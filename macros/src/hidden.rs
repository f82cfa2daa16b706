//! Finds a trait's method that an inherent one hides.
//!
//! The host calls the inherent method. If that has no twin, the shadow would find the trait's instead, and the device
//! would run other code than the host.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{GenericParam, ImplItemFn, ItemImpl, Type};

use crate::kernel::ungrouped;
use crate::{names, twin};

/// A scalar's inherent methods have their twins in a trait, and rustc refuses a call that two traits could take.
fn is_exempt(block: &ItemImpl) -> bool {
    let is_scalar = |name: &syn::Ident| names::is_scalar(&name.to_string()) || name == "f16" || name == "bf16";
    names::in_library() || matches!(ungrouped(&block.self_ty), Type::Path(ty) if is_scalar(names::last(&ty.path)))
}

fn is_generic(generics: &syn::Generics) -> bool {
    generics.params.iter().any(|param| !matches!(param, GenericParam::Lifetime(_)))
}

/// For an `impl` with no type parameters, refuses such a method when the crate compiles.
///
/// In a module where no trait of the user's is in scope, `Type::name` is the inherent method, which has no size, or
/// else a constant that does.
pub fn at_compile_time<'a>(block: &ItemImpl, methods: impl Iterator<Item = &'a ImplItemFn>) -> Option<TokenStream> {
    if is_exempt(block) || is_generic(&block.generics) {
        return None;
    }
    let (methods, twins): (Vec<_>, Vec<_>) = methods.map(|f| (&f.sig.ident, names::twin(&f.sig.ident))).unzip();
    let checks = methods.iter().zip(&twins).map(|(name, twin)| {
        let message = format!("an inherent method `{name}` hides this one, so its `impl` needs `#[device]` too");
        quote_spanned! {name.span()=>
            const _: () = ::core::assert!(
                ::core::mem::size_of_val(&Subject::#name) >= ::core::mem::size_of_val(&Subject::#twin),
                #message
            );
        }
    });
    let (mut ty, no_lints) = ((*block.self_ty).clone(), twin::no_lints());
    syn::visit_mut::VisitMut::visit_type_mut(&mut crate::kernel::MakeStatic::default(), &mut ty);
    Some(quote! {
        #no_lints
        const _: () = {
            impl __probe::Names for () {
                type Subject = #ty;
            }
            #[no_implicit_prelude]
            mod __probe {
                pub(super) trait Names {
                    type Subject: ?::core::marker::Sized;
                }
                type Subject = <() as Names>::Subject;
                trait Absent {
                    #(const #methods: u8 = 0; const #twins: u8 = 0;)*
                }
                impl Absent for Subject {}
                #(#checks)*
            }
        };
    })
}

/// For a generic `impl`, which no such module can name, the arguments of a tap that refuses the method when a kernel reaches it.
pub fn at_first_launch(block: &ItemImpl, method: &ImplItemFn) -> Option<TokenStream> {
    let (path, name, twin) = (&block.trait_.as_ref()?.0, &method.sig.ident, names::twin(&method.sig.ident));
    let has_arguments = path.segments.iter().any(|segment| !segment.arguments.is_none());
    let has_impl_trait = quote::ToTokens::to_token_stream(&method.sig.inputs).to_string().contains("impl ");
    // rustc could not infer the instance of the others.
    let can_be_named = !has_arguments && !has_impl_trait && !is_generic(&method.sig.generics);
    (!is_exempt(block) && is_generic(&block.generics) && can_be_named && names::twin_trait(path).is_none())
        .then(|| quote!(Self::#name, <Self as #path>::#name, Self::#twin, <Self as #path>::#twin))
}
