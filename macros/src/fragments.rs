//! Keeps the precedence of an expression that a `macro_rules!` has put into device code.
//!
//! rustc wraps a `$value:expr` in invisible brackets, but ignores those that a procedural macro writes. So once falx had
//! copied `$value * 2`, it would mean `1 + 1 * 2`.

use proc_macro2::Span;
use syn::Expr;

use crate::syntax::{Node, Walk};

/// Has `visit` walk some syntax, and makes the brackets visible wherever they matter. Says whether any did.
pub fn parenthesise(visit: impl FnOnce(&mut Walk<'_>)) -> bool {
    let mut changed = false;
    visit(&mut Walk(&mut |node| {
        if let Node::Expr(whole) = node
            && let Expr::Group(fragment) = whole
            && can_be_split(&fragment.expr)
        {
            // Lints pass over what a macro wrote.
            let paren_token = syn::token::Paren(Span::call_site().located_at(fragment.group_token.span));
            let expr = std::mem::replace(&mut *fragment.expr, Expr::PLACEHOLDER).into();
            *whole = Expr::Paren(syn::ExprParen { attrs: std::mem::take(&mut fragment.attrs), paren_token, expr });
            changed = true;
        }
    }));
    changed
}

/// Whether the tokens around an expression could take a part of it.
fn can_be_split(expr: &Expr) -> bool {
    match expr {
        Expr::Lit(literal) => quote::quote!(#literal).to_string().starts_with('-'),
        Expr::Assign(_) | Expr::Binary(_) | Expr::Cast(_) | Expr::Closure(_) | Expr::Range(_) => true,
        Expr::Break(_) | Expr::RawAddr(_) | Expr::Reference(_) | Expr::Return(_) | Expr::Struct(_) | Expr::Unary(_) => {
            true
        }
        _ => false,
    }
}
