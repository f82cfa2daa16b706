//! `if`, `match`, `&&` and `||`. Each may be thousands long, so none of these recurses along its length.

use falx_syntax as tree;
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{BinOp, Expr, Pat, Result, Stmt};

use super::control::check_attributes;
use super::variant::scrutinee;
use super::{Both, Guess, Site, Translator};

/// The first operand of `a && b && c`, or of such a chain of `||`, and then each other with the operator before it.
fn operands(chain: &syn::ExprBinary) -> (&Expr, Vec<(&BinOp, &Expr)>) {
    let mut rest = Vec::new();
    let mut link = chain;
    loop {
        rest.push((&link.op, &*link.right));
        match &*link.left {
            Expr::Binary(before) if same_operator(&before.op, &chain.op) => link = before,
            first => {
                rest.reverse();
                return (first, rest);
            }
        }
    }
}

fn same_operator(a: &BinOp, b: &BinOp) -> bool {
    std::mem::discriminant(a) == std::mem::discriminant(b)
}

/// Whether a condition has a `let`.
pub fn binds(mut condition: &Expr) -> bool {
    while let Expr::Binary(syn::ExprBinary { left, op: BinOp::And(_), right, .. }) = condition {
        if matches!(**right, Expr::Let(_)) {
            return true;
        }
        condition = left;
    }
    matches!(condition, Expr::Let(_))
}

/// The `if` that is all of what follows an `else`, with or without braces.
fn next_clause(otherwise: &Expr) -> Option<&syn::ExprIf> {
    match otherwise {
        Expr::If(next) => Some(next),
        Expr::Block(block) => match &block.block.stmts[..] {
            [Stmt::Expr(Expr::If(next), None)] if next.attrs.is_empty() => Some(next),
            _ => None,
        },
        _ => None,
    }
}

impl Translator {
    /// An `if`, with each `else if` after it.
    pub(super) fn branch(&mut self, mut branch: &syn::ExprIf) -> Result<Both> {
        let mut clauses = Vec::new();
        let mut shadows = Vec::new();
        let otherwise = loop {
            let (clause, shadow) = self.clause(&branch.cond, &branch.then_branch)?;
            // The keyword keeps its span, since its edition decides whether `let` chains are allowed.
            let keyword = branch.if_token;
            clauses.push(clause);
            shadows.push(quote!(#keyword #shadow));
            let otherwise = branch.else_branch.as_ref().map(|(_, otherwise)| &**otherwise);
            match otherwise.and_then(next_clause) {
                Some(next) => branch = next,
                None => break otherwise,
            }
        };
        let (otherwise, shadow) = self.otherwise(otherwise)?;
        shadows.extend(shadow);
        Ok((tree::Expr::If(clauses, otherwise), quote!(#(#shadows)else*)))
    }

    /// What follows an `else`, whose shadow has to be a block too.
    pub(super) fn otherwise(&mut self, block: Option<&Expr>) -> Result<(Option<Box<tree::Expr>>, Option<TokenStream>)> {
        let (node, shadow) = block.map(|block| self.expr_under(block, None)).transpose()?.unzip();
        Ok((node.map(Box::new), shadow))
    }

    /// A condition, and the block that sees what it binds.
    pub(super) fn clause(&mut self, condition: &Expr, then: &syn::Block) -> Result<Both<tree::Clause>> {
        self.scoped(|this| {
            let (node, condition_shadow) = this.expr(condition)?;
            let (then, then_shadow) = this.block(then, None)?;
            Ok((tree::Clause { condition: node, then }, quote!(#condition_shadow #then_shadow)))
        })
    }

    /// A chain of `&&`, or of `||`.
    pub(super) fn logic(&mut self, chain: &syn::ExprBinary) -> Result<Both> {
        let (first, rest) = operands(chain);
        let all = std::iter::once((None, first)).chain(rest.into_iter().map(|(op, operand)| (Some(op), operand)));
        let (parts, shadows) = self.list(all, |this, (op, operand)| {
            let (part, shadow) = this.expr(operand)?;
            Ok((part, quote!(#op #shadow)))
        })?;
        let node = if matches!(chain.op, BinOp::And(_)) { tree::Expr::And(parts) } else { tree::Expr::Or(parts) };
        Ok((node, shadows.into_iter().collect()))
    }

    /// A `let` in a condition.
    pub(super) fn test(&mut self, test: &syn::ExprLet) -> Result<Both> {
        let syn::ExprLet { let_token, pat, expr, .. } = test;
        let (value, shadow) = self.expr(expr)?;
        let pattern = self.pattern(pat, Site::Refutable, Guess::Unknown)?;
        let shadow = scrutinee(shadow, &self.settle(pat));
        Ok((tree::Expr::Matches(value.into(), pattern.into()), quote!(#let_token #pat = #shadow)))
    }

    pub(super) fn cases(&mut self, cases: &syn::ExprMatch) -> Result<Both> {
        let guess = self.guess(&cases.expr);
        let (value, shadow) = self.expr(&cases.expr)?;
        let mut settling = Vec::new();
        let (arms, arm_shadows) =
            self.list(&cases.arms, |this, arm| this.scoped(|this| this.arm(arm, guess, &mut settling)))?;
        let shadow = scrutinee(shadow, &settling);
        let shadow = quote_spanned!(cases.match_token.span=> match #shadow { #(#arm_shadows)* });
        Ok((tree::Expr::Match(value.into(), arms), shadow))
    }

    fn arm(&mut self, arm: &syn::Arm, guess: Guess, settling: &mut Vec<TokenStream>) -> Result<Both<tree::Arm>> {
        check_attributes(&arm.attrs)?;
        let (pat, guard) = match &arm.pat {
            Pat::Guard(guarded) => (&*guarded.pat, Some(&*guarded.guard)),
            pat => (pat, None),
        };
        let pattern = self.pattern(pat, if guard.is_some() { Site::Guarded } else { Site::Refutable }, guess)?;
        settling.extend(self.settle(pat));
        let (guard, guard_shadow) = self.optional(guard)?;
        let (body, body_shadow) = self.located(&arm.body, None)?;
        let guard_shadow = guard_shadow.into_iter();
        let arm = tree::Arm { pattern, guard: guard.map(|guard| *guard), body };
        Ok((arm, quote!(#pat #(if #guard_shadow)* => #body_shadow,)))
    }
}
