//! Finds a trait's method that an inherent one hides.
//!
//! The host calls the inherent method. If that has no twin, the shadow would find the trait's instead, and the device
//! would run other code than the host.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, GenericParam, Ident, ImplItemFn, ItemImpl, Type};

use crate::kernel::{MakeStatic, ungrouped};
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
    MakeStatic::default().visit_type_mut(&mut ty);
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

/// The body of a method of a user's trait for a scalar, with its calls of the inherent method of the same name, as in
/// `fn abs(self) -> f32 { self.abs() }`, sent to the library. Otherwise both traits would have a twin for them.
pub fn forwarded(block: &ItemImpl, method: &ImplItemFn) -> Option<syn::Block> {
    let Type::Path(ty) = ungrouped(&block.self_ty) else { return None };
    let (scalar, name) = (names::last(&ty.path), &method.sig.ident);
    if names::in_library()
        || !names::is_scalar(&scalar.to_string())
        || names::twin_trait(&block.trait_.as_ref()?.0).is_some()
    {
        return None;
    }
    let library = match (scalar.to_string().starts_with('f'), name.to_string().as_str()) {
        (true, _) => quote!(::falx::Float),
        (false, "abs" | "signum") => quote!(::falx::__lang::shadow::SignedMethods),
        (false, _) => quote!(::falx::Integer),
    };
    let by_value = method.sig.receiver().is_some_and(|receiver| matches!(receiver.kind, syn::ReceiverKind::Value));
    let mut body = method.block.clone();
    Forward { scalar, name, by_value, inherent: quote!(<Self as #library>::#name) }.visit_block_mut(&mut body);
    Some(body)
}

struct Forward<'a> {
    scalar: &'a Ident,
    name: &'a Ident,
    /// Whether `self` is the scalar, and not a reference to it.
    by_value: bool,
    inherent: TokenStream,
}

impl Forward<'_> {
    fn is_own_value(&self, expr: &Expr) -> bool {
        match crate::body::bare(expr) {
            Expr::Path(path) => self.by_value && path.path.is_ident("self"),
            Expr::Unary(unary) => matches!(&*unary.expr, Expr::Path(path) if path.path.is_ident("self")),
            _ => false,
        }
    }

    fn is_own_function(&self, function: &syn::ExprPath) -> bool {
        let is_own = |ty: &Ident| ty == self.scalar || ty == "Self";
        match (&function.qself, &Vec::from_iter(&function.path.segments)[..]) {
            (None, [ty, last]) => is_own(&ty.ident) && last.ident == *self.name,
            (Some(qualified), [last]) => {
                last.ident == *self.name
                    && matches!(ungrouped(&qualified.ty), Type::Path(ty) if is_own(names::last(&ty.path)))
            }
            _ => false,
        }
    }
}

impl VisitMut for Forward<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        let inherent = &self.inherent;
        match expr {
            Expr::Path(function) if self.is_own_function(function) => *expr = syn::parse_quote!(#inherent),
            Expr::MethodCall(call) if call.method == *self.name && self.is_own_value(&call.receiver) => {
                let (receiver, args) = (&call.receiver, &call.args);
                *expr = syn::parse_quote!(#inherent(#receiver, #args));
            }
            _ => {}
        }
    }
}
