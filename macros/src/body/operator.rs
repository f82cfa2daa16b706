//! Operators, casts and assignment.
//!
//! An operator stays an operator in the shadow, or literals would be inferred differently. The types of its operands
//! lead to the implementation.

use falx_syntax::{self as tree, BinaryOperator, UnaryOperator};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{BinOp, Expr, Result, Type, UnOp};

use super::expr::{CastTo, bare, member_name, start, untyped_number};
use super::guess::gives_bool;
use super::{Both, NO_DYN, Translator, refuse};
use crate::{names, profile};

/// A binary operator that a trait defines: any but `&&` and `||`.
#[derive(Clone, Copy)]
struct Overloadable {
    op: BinaryOperator,
    /// The trait's method, less any `_assign`.
    method: &'static str,
    assigns: bool,
}

impl Overloadable {
    fn of(op: &BinOp) -> Option<Self> {
        macro_rules! methods {
            ($($plain:ident $(/ $assigning:ident)? => $method:literal,)*) => {
                match op {
                    $(
                        BinOp::$plain(_) $(| BinOp::$assigning(_))? => {
                            let assigns = !matches!(op, BinOp::$plain(_));
                            Some(Self { op: BinaryOperator::$plain, method: $method, assigns })
                        }
                    )*
                    _ => None,
                }
            };
        }
        methods! {
            Add / AddAssign => "add", Sub / SubAssign => "sub", Mul / MulAssign => "mul", Div / DivAssign => "div",
            Rem / RemAssign => "rem", Shl / ShlAssign => "shl", Shr / ShrAssign => "shr",
            BitAnd / BitAndAssign => "bitand", BitOr / BitOrAssign => "bitor", BitXor / BitXorAssign => "bitxor",
            Eq => "eq", Ne => "ne", Lt => "lt", Le => "le", Gt => "gt", Ge => "ge",
        }
    }

    fn node(self, overload: Option<tree::Query>, left: tree::Expr, right: tree::Expr) -> tree::Expr {
        let binary = tree::Binary { op: self.op, overload, left, right }.into();
        if self.assigns { tree::Expr::Update(binary) } else { tree::Expr::Binary(binary) }
    }
}

impl Translator {
    pub(super) fn overflow(&self) -> tree::Overflow {
        match (self.in_library, profile::checks_overflow()) {
            (true, _) => tree::Overflow::InLibrary,
            (false, true) => tree::Overflow::Faults,
            (false, false) => tree::Overflow::Wraps,
        }
    }

    pub(super) fn unary(&mut self, unary: &syn::ExprUnary, cast: CastTo) -> Result<Both> {
        let token = &unary.op;
        let (op, method, span) = match token {
            UnOp::Neg(minus) => (UnaryOperator::Neg, "neg", minus.span),
            UnOp::Not(bang) => (UnaryOperator::Not, "not", bang.span),
            _ => {
                let (reference, shadow) = self.expr(&unary.expr)?;
                return Ok((tree::Expr::Deref(reference.into()), quote!(#token #shadow)));
            }
        };
        // A query would cut a literal at the end of a block off from its cast.
        if self.is_scalar(&unary.expr) || cast.is_some() && matches!(bare(&unary.expr), Expr::Block(_)) {
            let (operand, shadow) = self.expr_under(&unary.expr, cast)?;
            let node = tree::Expr::Unary { op, overload: None, operand: operand.into() };
            return Ok((self.at(span, node), quote!(#token #shadow)));
        }
        let (query, slot) = self.ask(method, span);
        // A macro may give a literal.
        let cast = cast.filter(|_| matches!(bare(&unary.expr), Expr::Macro(_)));
        let (operand, shadow) = self.expr_under(&unary.expr, cast)?;
        let node = tree::Expr::Unary { op, overload: Some(query), operand: operand.into() };
        Ok((self.at(span, node), quote_spanned!(span=> #token __operand(#slot, #shadow).0)))
    }

    /// Works outwards from the leftmost operand, since `a + b + c` nests once for each term.
    pub(super) fn binary(&mut self, outermost: &syn::ExprBinary) -> Result<Both> {
        let mut links = Vec::new();
        let mut next = Some(outermost);
        while let Some(link) = next
            && let Some(operator) = Overloadable::of(&link.op)
        {
            links.push((link, operator));
            next = if let Expr::Binary(left) = &*link.left { Some(left) } else { None };
        }
        let Some(&(innermost, operator)) = links.last() else { return self.logic(outermost) };

        if operator.assigns {
            self.check_assigned(&innermost.left)?;
        }
        let span = start(&innermost.left);
        let mut is_scalar = self.is_scalar(&innermost.left);
        let follows = is_scalar
            && self.is_scalar(&innermost.right)
            && untyped_number(&innermost.right).is_none()
            && !matches!(operator.op, BinaryOperator::Shl | BinaryOperator::Shr);
        let (mut node, mut shadow) = self.operand(&innermost.left, follows)?;
        for (link, operator) in links.into_iter().rev() {
            is_scalar &= self.is_scalar(&link.right);
            (node, shadow) = match is_scalar {
                true => self.on_scalars((node, shadow), link, operator)?,
                false => self.overloaded((node, shadow), link, operator)?,
            };
            is_scalar |= gives_bool(&link.op);
        }
        // Every link starts where the first does.
        Ok((self.at(span, node), shadow))
    }

    fn on_scalars(
        &mut self,
        (left, left_shadow): Both,
        link: &syn::ExprBinary,
        operator: Overloadable,
    ) -> Result<Both> {
        let op = &link.op;
        let (right, right_shadow) = self.operand(&link.right, true)?;
        Ok((operator.node(None, left, right), quote!(#left_shadow #op #right_shadow)))
    }

    fn overloaded(
        &mut self,
        (left, left_shadow): Both,
        link: &syn::ExprBinary,
        operator: Overloadable,
    ) -> Result<Both> {
        let op = &link.op;
        let span = op.span();
        let suffix = if operator.assigns { "_assign" } else { "" };
        let (query, slot) = self.ask(&format!("{}{suffix}", operator.method), span);
        let (right, right_shadow) = self.expr(&link.right)?;
        let shadow = if operator.assigns {
            quote_spanned!(span=> *__left_place(#slot, &#left_shadow) #op __right(#slot, #right_shadow))
        } else if gives_bool(op) {
            quote_spanned!(span=> *__left_compared(#slot, &(#left_shadow)) #op *__right_compared(#slot, &(#right_shadow)))
        } else {
            quote_spanned!(span=> __left(#slot, #left_shadow) #op __right(#slot, #right_shadow))
        };
        Ok((operator.node(Some(query), left, right), shadow))
    }

    /// An operand. If it `follows`, a bare number takes the type of the other operand.
    fn operand(&mut self, operand: &Expr, follows: bool) -> Result<Both> {
        match untyped_number(operand).filter(|_| follows) {
            Some(digits) => Ok((tree::Expr::Number(digits, tree::NumberType::Peer), operand.to_token_stream())),
            None => self.expr(operand),
        }
    }

    pub(super) fn cast(&mut self, cast: &syn::ExprCast) -> Result<Both> {
        let (node, shadow) = self.conversion(cast)?;
        // That of a pointer may be refused.
        Ok((if self.is_scalar(&cast.expr) { node } else { self.at(cast.as_token.span, node) }, shadow))
    }

    fn conversion(&mut self, cast: &syn::ExprCast) -> Result<Both> {
        let syn::ExprCast { expr, as_token, ty, .. } = cast;
        // The cast decides the type of a literal in the block.
        if let Expr::Const(block) = bare(expr) {
            return Ok(self.thunk(quote!((#cast)), block.const_token.span));
        }
        let name = match &**ty {
            Type::Path(ty) => ty.path.get_ident().map(ToString::to_string).unwrap_or_default(),
            Type::Ptr(_) => return self.pointer_cast(cast),
            Type::Reference(to) if super::needs_dispatch(&to.elem) => return refuse(ty, NO_DYN),
            Type::Reference(to) if matches!(*to.elem, Type::TraitObject(_)) => {
                return refuse(ty, "device code cannot cast to a `dyn`; give a `let` this type");
            }
            _ => String::new(),
        };
        let Some(primitive) = names::primitive(&name) else {
            let (query, slot) = self.ask("scalar", ty.span());
            let to = tree::ScalarType::Asked(query);
            let (operand, shadow) = self.expr_under(expr, Some(to))?;
            let shadow = quote_spanned!(as_token.span=> __infer(#slot, #shadow #as_token #ty));
            return Ok((tree::Expr::Cast(operand.into(), to), shadow));
        };
        let to = tree::ScalarType::Spelled(primitive);
        let (operand, shadow) = self.expr_under(expr, Some(to))?;
        // The name could be an alias, so the shadow has rustc check that it is the primitive.
        if !self.checked_casts.contains(&name) {
            let primitive = syn::Ident::new(&name, as_token.span);
            self.asides.push(quote!(let _: #ty = __any::<(), ::core::primitive::#primitive>(());));
            self.checked_casts.push(name);
        }
        Ok((tree::Expr::Cast(operand.into(), to), quote!(#shadow #as_token #ty)))
    }

    fn pointer_cast(&mut self, syn::ExprCast { expr, as_token, ty, .. }: &syn::ExprCast) -> Result<Both> {
        let (version, slot) = self.ask("pointer_cast", start(expr));
        let (operand, shadow) = self.expr(expr)?;
        let node = tree::Expr::Call(tree::Callee { version, lookup: tree::Lookup::Exact }, vec![operand]);
        Ok((node, quote_spanned!(as_token.span=> __right(#slot, __left(#slot, #shadow) #as_token #ty))))
    }

    pub(super) fn assign(&mut self, assign: &syn::ExprAssign) -> Result<Both> {
        let (target, target_shadow) = self.assignee(&assign.left)?;
        let equals = assign.eq_token;
        let (value, value_shadow) = self.coercible(&assign.right)?;
        let node = tree::Expr::Assign(target.into(), value.into());
        Ok((self.at(start(&assign.left), node), quote!(#target_shadow #equals #value_shadow)))
    }

    /// The left side of an assignment, which the tree has as a pattern.
    fn assignee(&mut self, target: &Expr) -> Result<Both<tree::Pat>> {
        Ok(match bare(target) {
            Expr::Infer(_) => (tree::Pat::Wild, target.to_token_stream()),
            Expr::Range(syn::ExprRange { start: None, end: None, .. }) => (tree::Pat::Rest, target.to_token_stream()),
            Expr::Tuple(tuple) => {
                let (fields, shadows) = self.list(&tuple.elems, Self::assignee)?;
                (tree::Pat::Positional(None, fields), quote!((#(#shadows,)*)))
            }
            Expr::Array(array) => {
                let (elements, shadows) = self.list(&array.elems, Self::assignee)?;
                (tree::Pat::Slice(elements), quote!([#(#shadows),*]))
            }
            Expr::Call(syn::ExprCall { func, args, .. }) => {
                let (fields, shadows) = self.list(args, Self::assignee)?;
                (tree::Pat::Positional(None, fields), quote!(#func(#(#shadows),*)))
            }
            Expr::Struct(syn::ExprStruct { path, fields, dot2_token, .. }) => {
                let (fields, shadows) = self.list(fields, |this, syn::FieldValue { member, expr, .. }| {
                    let (field, shadow) = this.assignee(expr)?;
                    Ok(((member_name(member), field), quote!(#member: #shadow,)))
                })?;
                let name =
                    tree::VariantName { spelling: names::last(path).to_string(), meaning: tree::Meaning::Spelling };
                (tree::Pat::Named(name, fields), quote!(#path { #(#shadows)* #dot2_token }))
            }
            _ => {
                self.check_assigned(target)?;
                let (place, shadow) = self.expr(target)?;
                (tree::Pat::Place(place), shadow)
            }
        })
    }
}
