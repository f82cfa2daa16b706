//! Finds a variable that a closure uses without listing it.
//!
//! A name from outside the closure is taken for a function's. Where no function could stand, the error can name the
//! variable. Elsewhere, as in the argument of a function, the shadow has rustc report it.

use proc_macro2::Ident;
use syn::visit_mut::VisitMut;
use syn::{Error, Expr, Result};

use super::bare;
use super::guess::SCALAR_METHODS;
use crate::syntax::{Node, Walk};

/// Fails at the first of `outer_names` that `block` uses as only a variable can be used.
pub fn refuse_variables(block: &syn::Block, outer_names: &[Ident]) -> Result<()> {
    if outer_names.is_empty() {
        return Ok(());
    }
    let position = |name: &Ident| (name.to_string(), name.span().unwrap().line(), name.span().unwrap().column());
    let mut variables = Vec::new();
    let mut search = |node: Node<'_>| {
        let Node::Expr(expr) = node else { return };
        for operand in data_operands(expr) {
            if let Expr::Path(path) = bare(operand) {
                variables.extend(path.path.get_ident().map(position));
            }
        }
    };
    Walk(&mut search).visit_block_mut(&mut block.clone());
    let Some(name) = outer_names.iter().find(|name| *name == "self" || variables.contains(&position(name))) else {
        return Ok(());
    };
    let message = match name == "self" {
        true => "device code cannot capture `self`; bind the fields that it needs to variables, and list those".into(),
        false => format!(
            "`{name}` is used in device code, but is not listed among the closure's parameters; list it there, as \
             `{name}` for a value, or as `&{name}` or `&mut {name}` for a buffer"
        ),
    };
    Err(Error::new(name.span(), message))
}

/// The operands of an expression that cannot be functions.
fn data_operands(expr: &Expr) -> Vec<&Expr> {
    match expr {
        Expr::Assign(assign) if matches!(*assign.left, Expr::Index(_)) => vec![&assign.right],
        Expr::MethodCall(call) if takes_numbers(&call.method.to_string()) => {
            std::iter::once(&*call.receiver).chain(&call.args).collect()
        }
        Expr::Assign(syn::ExprAssign { left: operand, .. })
        | Expr::Cast(syn::ExprCast { expr: operand, .. })
        | Expr::Field(syn::ExprField { base: operand, .. })
        | Expr::ForLoop(syn::ExprForLoop { expr: operand, .. })
        | Expr::If(syn::ExprIf { cond: operand, .. })
        | Expr::Let(syn::ExprLet { expr: operand, .. })
        | Expr::Match(syn::ExprMatch { expr: operand, .. })
        | Expr::MethodCall(syn::ExprMethodCall { receiver: operand, .. })
        | Expr::Unary(syn::ExprUnary { expr: operand, .. })
        | Expr::While(syn::ExprWhile { cond: operand, .. }) => vec![operand],
        Expr::Binary(syn::ExprBinary { left, right, .. })
        | Expr::Index(syn::ExprIndex { expr: left, index: right, .. }) => vec![left, right],
        Expr::Range(range) => range.start.iter().chain(&range.end).map(|bound| &**bound).collect(),
        _ => Vec::new(),
    }
}

fn takes_numbers(method: &str) -> bool {
    SCALAR_METHODS.contains(&method) || method.starts_with("fetch_")
}
