//! Lets a user's trait for a scalar call the scalar's own method of the same name.

use proc_macro2::TokenStream;
use quote::quote;
use syn::visit_mut::VisitMut;
use syn::{Expr, Ident, ImplItemFn, ItemImpl, Type};

use crate::names;
use crate::std_traits::StdTrait;
use crate::syntax::{Node, Walk, ungrouped};

/// The body of a method of a user's trait for a scalar, with its calls of the inherent method of the same name, as in
/// `fn abs(self) -> f32 { self.abs() }`, sent to the library. Otherwise both traits would have a device version for them.
pub fn forwarded(block: &ItemImpl, method: &ImplItemFn) -> Option<syn::Block> {
    let Type::Path(ty) = ungrouped(&block.self_ty) else { return None };
    let scalar = names::last(&ty.path);
    let name = &method.sig.ident;
    if names::in_library()
        || !names::is_number(scalar)
        || block.trait_.is_none()
        || StdTrait::implemented_by(block).is_some()
    {
        return None;
    }
    let library = library_trait(&scalar.to_string(), &name.to_string());
    let by_value = method.sig.receiver().is_some_and(|receiver| matches!(receiver.kind, syn::ReceiverKind::Value));
    let mut body = method.block.clone();
    let forward = Forward { scalar, name, by_value, inherent: quote!(<Self as #library>::#name) };
    Walk(&mut |node| forward.rewrite(node)).visit_block_mut(&mut body);
    Some(body)
}

/// The trait that has the device version of a scalar's own method, for the methods that numeric traits forward.
fn library_trait(scalar: &str, method: &str) -> TokenStream {
    let hidden = match (scalar, method) {
        ("f16" | "bf16", _) => quote!(HalfMethods),
        ("char", _) => quote!(CharMethods),
        ("f32" | "f64", _) if method == "classify" || method.ends_with("e_bytes") => quote!(FloatMethods<_>),
        ("f32" | "f64", _) => return quote!(::falx::Float),
        _ if method.ends_with("e_bytes") => quote!(ByteMethods<_>),
        (_, "abs" | "signum" | "is_positive" | "is_negative" | "unsigned_abs" | "wrapping_abs" | "checked_abs") => {
            quote!(SignedMethods)
        }
        (_, "div_ceil" | "is_multiple_of" | "is_power_of_two" | "next_power_of_two" | "next_multiple_of") => {
            quote!(UnsignedMethods)
        }
        (_, "to_be" | "to_le" | "from_be" | "from_le" | "ilog" | "checked_ilog" | "saturating_div") => {
            quote!(IntegerMethods)
        }
        _ => return quote!(::falx::Integer),
    };
    quote!(::falx::__lang::shadow::#hidden)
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

    fn rewrite(&self, node: Node<'_>) {
        let Node::Expr(expr) = node else { return };
        let inherent = &self.inherent;
        match expr {
            Expr::Path(function) if self.is_own_function(function) => *expr = syn::parse_quote!(#inherent),
            Expr::MethodCall(call) if call.method == *self.name && self.is_own_value(&call.receiver) => {
                let receiver = &call.receiver;
                let args = &call.args;
                *expr = syn::parse_quote!(#inherent(#receiver, #args));
            }
            _ => {}
        }
    }
}
