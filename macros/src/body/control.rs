//! Blocks, statements, loops and jumps.

use std::collections::BTreeSet;

use falx_syntax as tree;
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{Attribute, Expr, Pat, Result, Stmt, Type};

use super::expr::{CastTo, bare, start};
use super::scope::Construct;
use super::variant::scrutinee;
use super::{Both, Guess, NO_DYN, Site, Translator, items, refuse};
use crate::names::private;

/// Refuses any attribute that could change what code means, since the tree would not follow it.
pub fn check_attributes(attributes: &[Attribute]) -> Result<()> {
    let is_harmless = |attribute: &&Attribute| {
        let name = &attribute.path().segments[0].ident;
        ["allow", "expect", "warn", "deny", "forbid", "doc", "rustfmt", "clippy"].iter().any(|known| name == known)
    };
    attributes.iter().find(|attribute| !is_harmless(attribute)).map_or(Ok(()), |attribute| {
        refuse(attribute, "device code does not support this attribute here; remove it, or move the code to a function")
    })
}

/// Checks the attributes of an expression that is a statement. Those of loops are read with the loop.
fn check_statement_attributes(mut expr: &Expr) -> Result<()> {
    while let Expr::Assign(syn::ExprAssign { left, .. }) | Expr::Binary(syn::ExprBinary { left, .. }) = expr {
        expr = left;
    }
    macro_rules! of {
        ($($kind:ident)*) => {
            match expr {
                $(Expr::$kind(inner) => check_attributes(&inner.attrs),)*
                _ => Ok(()),
            }
        };
    }
    of!(Block Break Call Continue Field If Index Macro Match MethodCall Paren Path Return Try Tuple Unary Unsafe)
}

/// How far a loop is to be unrolled.
fn unroll(attributes: &[Attribute]) -> Result<tree::Unroll> {
    let (unroll, others): (Vec<_>, Vec<_>) =
        attributes.iter().cloned().partition(|attribute| attribute.path().is_ident("unroll"));
    check_attributes(&others)?;
    Ok(match unroll.last().map(|attribute| &attribute.meta) {
        None => tree::Unroll::Auto,
        Some(syn::Meta::Path(_)) => tree::Unroll::Full,
        Some(meta) => tree::Unroll::By(times(meta)?),
    })
}

/// How deeply a function is to be inlined into itself.
pub fn depth(attributes: &[Attribute]) -> Result<Option<u32>> {
    attributes.iter().rfind(|attribute| attribute.path().is_ident("unroll")).map(|it| times(&it.meta)).transpose()
}

/// The number in an `#[unroll(4)]`.
fn times(unroll: &syn::Meta) -> Result<u32> {
    let times: syn::LitInt = unroll.require_list()?.parse_args()?;
    Ok(times.base10_parse::<std::num::NonZeroU32>()?.get())
}

fn a_loop(label: Option<&syn::Label>) -> Construct {
    Construct::Loop(label.map(|label| label.name.ident.clone()))
}

impl Translator {
    pub(super) fn labelled_block(&mut self, block: &syn::ExprBlock, cast: CastTo) -> Result<Both> {
        let Some(label) = &block.label else { return self.block(&block.block, cast) };
        self.inside(Construct::Block(label.name.ident.clone()), |this, target| {
            let (body, shadow) = this.block(&block.block, None)?;
            Ok((tree::Expr::Labelled(target, body.into()), quote!(#label #shadow)))
        })
    }

    pub(super) fn block(&mut self, block: &syn::Block, cast: CastTo) -> Result<Both> {
        let outer_asides = std::mem::take(&mut self.asides);
        let outer_has_items = self.has_items;
        self.has_items |= self.may_declare_items(&block.stmts);
        let items = self.check_items(&block.stmts)?;
        let (node, shadow) = self.hiding(&items, |this| this.statements(&block.stmts, cast))?;
        self.has_items = outer_has_items;
        let asides = std::mem::replace(&mut self.asides, outer_asides);
        Ok((node, quote_spanned!(block.brace_token.span.join()=> { #(#asides)* #shadow })))
    }

    fn statements(&mut self, all: &[Stmt], cast: CastTo) -> Result<Both> {
        let last = all
            .last()
            .filter(|last| matches!(last, Stmt::Expr(_, None) | Stmt::Macro(syn::StmtMacro { semi_token: None, .. })));
        let (statements, shadow) =
            self.statements_before(all, all.len() - usize::from(last.is_some()), BTreeSet::new())?;
        let (tail, tail_shadow) = match last {
            Some(Stmt::Expr(tail, _)) => Some(self.located(tail, cast)?),
            Some(Stmt::Macro(call)) => Some(self.macro_call(&call.mac, cast)?),
            _ => None,
        }
        .unzip();
        Ok((tree::Expr::Block(statements, tail.map(Box::new)), quote!(#shadow #tail_shadow)))
    }

    /// The statements of a block, up to a position. Code outside them may use the `exported` names.
    pub(super) fn statements_before(
        &mut self,
        all: &[Stmt],
        end: usize,
        exported: BTreeSet<String>,
    ) -> Result<Both<Vec<tree::Expr>>> {
        let called = items::called_functions(all, exported);
        let (nodes, shadows) = self.list(&all[..end], |this, statement| this.statement(statement, &called))?;
        Ok((nodes.into_iter().flatten().collect(), quote!(#(#shadows)*)))
    }

    pub(super) fn located(&mut self, expr: &Expr, cast: CastTo) -> Result<Both> {
        check_statement_attributes(expr)?;
        let (node, shadow) = self.expr_under(expr, cast)?;
        Ok((self.at(start(expr), node), shadow))
    }

    fn statement(&mut self, statement: &Stmt, called: &BTreeSet<String>) -> Result<Both<Option<tree::Expr>>> {
        match statement {
            Stmt::Local(local) => self.local(local).map(|(node, shadow)| (Some(node), shadow)),
            Stmt::Item(item) => Ok((None, self.item(item, called)?)),
            // The last statement of an expansion needs no semicolon.
            Stmt::Expr(Expr::Macro(call), _) => self.macro_statement(&call.attrs, &call.mac),
            Stmt::Expr(expr, semicolon) => {
                let (node, shadow) = self.located(expr, None)?;
                Ok((Some(node), quote!(#shadow #semicolon)))
            }
            Stmt::Macro(call) => self.macro_statement(&call.attrs, &call.mac),
        }
    }

    fn macro_statement(&mut self, attributes: &[Attribute], call: &syn::Macro) -> Result<Both<Option<tree::Expr>>> {
        check_attributes(attributes)?;
        let (node, shadow) = match self.is_own_macro(call) {
            true => self.own_macro_statement(call),
            false => self.macro_call(call, None)?,
        };
        Ok((Some(node), quote!(#shadow;)))
    }

    fn local(&mut self, local: &syn::Local) -> Result<Both> {
        check_attributes(&local.attrs)?;
        let span = local.let_token.span;
        let pat = &local.pat;
        let Some(init) = &local.init else {
            let pattern = self.pattern(pat, Site::Irrefutable, Guess::Unknown)?;
            return Ok((tree::Expr::Declare(pattern.into()), quote_spanned!(span=> let #pat;)));
        };
        let guesses = match bare(&init.expr) {
            Expr::Tuple(tuple) => tuple.elems.iter().map(|field| self.guess(field)).collect(),
            whole => vec![self.guess(whole)],
        };
        let (value, value_shadow) = match pat {
            Pat::Type(typed) => self.declared(&init.expr, typed)?,
            Pat::Ident(name) if name.by_ref.is_none() => self.copied(&init.expr)?,
            _ => self.expr(&init.expr)?,
        };
        let (otherwise, otherwise_shadow) = self.otherwise(init.diverge.as_ref().map(|(_, block)| &**block))?;
        let site = if otherwise.is_some() { Site::Refutable } else { Site::Irrefutable };
        let pattern = match bare(&init.expr) {
            Expr::Tuple(_) => self.tuple_pattern(pat, site, &guesses)?,
            _ => self.pattern(pat, site, guesses[0])?,
        };
        let value_shadow = scrutinee(value_shadow, &self.settle(pat));
        let shadow = match otherwise_shadow {
            Some(otherwise) => quote_spanned!(span=> let #pat = (#value_shadow) else #otherwise;),
            None => quote_spanned!(span=> let #pat = #value_shadow;),
        };
        Ok((self.at(span, tree::Expr::Let { pattern: pattern.into(), value: value.into(), otherwise }), shadow))
    }

    /// The value of a variable. If a coercion that lowering did not see has dropped a reference, `*reference` still
    /// has to be a copy, so its type is asked for.
    fn copied(&mut self, value: &Expr) -> Result<Both> {
        match bare(value) {
            Expr::Unary(syn::ExprUnary { op: syn::UnOp::Deref(star), .. }) => self.coerced(value, None, star.span),
            _ => self.expr(value),
        }
    }

    /// A value with a declared type. If that is a reference, rustc may dereference the value to reach it.
    fn declared(&mut self, value: &Expr, typed: &syn::PatType) -> Result<Both> {
        let ty = &*typed.ty;
        let is_copied = matches!(*typed.pat, Pat::Ident(syn::PatIdent { by_ref: None, .. }));
        match ty {
            Type::Reference(reference) if super::needs_dispatch(&reference.elem) => refuse(ty, NO_DYN),
            Type::Reference(reference) => self.coerced(value, Some(ty), reference.and_token.span),
            Type::Ptr(pointer) => self.coerced(value, Some(ty), pointer.star_token.span),
            // An alias may stand for a reference.
            _ if is_copied && self.may_decide_capture(value) => self.coercible(value),
            _ => self.expr(value),
        }
    }

    /// A value that becomes one of type `ty`, or else of whichever rustc expects.
    pub(super) fn coerced(&mut self, value: &Expr, ty: Option<&Type>, span: Span) -> Result<Both> {
        self.expr_under(value, None).map(|value| self.with_type(value, ty, span))
    }

    /// Likewise, once it has been translated.
    pub(super) fn with_type(&mut self, (value, shadow): Both, ty: Option<&Type>, span: Span) -> Both {
        let (query, slot) = self.ask("coercion", span);
        let ty = ty.into_iter();
        (tree::Expr::Coerce(value.into(), query), quote_spanned!(span=> __infer #(::<#ty>)* (#slot, #shadow)))
    }

    pub(super) fn plain_loop(&mut self, repeat: &syn::ExprLoop) -> Result<Both> {
        let syn::ExprLoop { attrs, label, body, .. } = repeat;
        self.inside(a_loop(label.as_ref()), |this, target| {
            let (body, shadow) = this.block(body, None)?;
            Ok((tree::Expr::Loop(unroll(attrs)?, target, body.into()), quote!(#label loop #shadow)))
        })
    }

    pub(super) fn while_loop(&mut self, repeat: &syn::ExprWhile) -> Result<Both> {
        let syn::ExprWhile { attrs, label, cond, body, .. } = repeat;
        self.inside(a_loop(label.as_ref()), |this, target| {
            let (clause, shadow) = this.clause(cond, body)?;
            let turn = tree::Expr::If(vec![clause], Some(tree::Expr::Break(target, None).into()));
            let shadow = quote_spanned!(start(cond)=> #label while #shadow);
            Ok((tree::Expr::Loop(unroll(attrs)?, target, turn.into()), shadow))
        })
    }

    pub(super) fn for_loop(&mut self, each: &syn::ExprForLoop) -> Result<Both> {
        let syn::ExprForLoop { attrs, label, pat, expr, body, .. } = each;
        let (source, source_shadow) = self.expr(expr)?;
        let (iterator, source_shadow, guess) = match bare(expr) {
            // Lowering counts through these itself.
            Expr::Range(range) if range.start.is_some() && range.end.is_some() => (None, source_shadow, Guess::SCALAR),
            _ => {
                let span = start(expr);
                let (query, slot) = self.ask("iterate", span);
                (Some(query), quote_spanned!(span=> __infer(#slot, #source_shadow)), self.guess(expr).element())
            }
        };
        self.scoped(|this| {
            let pattern = this.pattern(pat, Site::Irrefutable, guess)?;
            this.inside(a_loop(label.as_ref()), |this, target| {
                let (body, body_shadow) = this.block(body, None)?;
                let each = tree::For { pattern, source, iterator, unroll: unroll(attrs)?, target, body };
                Ok((tree::Expr::For(each.into()), quote!(#label for #pat in #source_shadow #body_shadow)))
            })
        })
    }

    pub(super) fn leave(&mut self, jump: &syn::ExprBreak) -> Result<Both> {
        let syn::ExprBreak { break_token, label, expr, .. } = jump;
        let target = self.scopes.target(label.as_ref(), break_token)?;
        let (value, shadow) = self.optional(expr.as_deref())?;
        Ok((tree::Expr::Break(target, value), quote!(#break_token #label #shadow)))
    }

    pub(super) fn go_on(&mut self, jump: &syn::ExprContinue) -> Result<Both> {
        let syn::ExprContinue { continue_token, label, .. } = jump;
        let target = self.scopes.target(label.as_ref(), continue_token)?;
        Ok((tree::Expr::Continue(target), quote!(#continue_token #label)))
    }

    pub(super) fn give_back(&mut self, jump: &syn::ExprReturn) -> Result<Both> {
        let (value, shadow) = self.optional(jump.expr.as_deref())?;
        Ok((tree::Expr::Break(self.scopes.function(), value), self.returned(shadow.unwrap_or_else(|| quote!(())))))
    }

    /// The operator `?`. Its shadow returns before it asks for the conversion, so that rustc knows what to convert to.
    pub(super) fn attempt(&mut self, attempt: &syn::ExprTry) -> Result<Both> {
        let span = attempt.question_token.span;
        let part = private("__part");
        let result = private("__result");
        let (conversion, slot) = self.ask("conversion", span);
        let (value, shadow) = self.expr(&attempt.expr)?;
        let returned = self.returned(quote!(#result));
        let failure = quote_spanned! {span=> {
            let #result = __any(());
            #returned;
            __infer(#slot, __residual(&#result, #part).__conversion());
            loop {}
        }};
        let shadow = quote_spanned!(span=> (match __branch(#shadow) {
            ::core::result::Result::Ok(#part) => #part,
            ::core::result::Result::Err(#part) => #failure,
        }));
        Ok((tree::Expr::Try { value: value.into(), function: self.scopes.function(), conversion }, shadow))
    }

    /// The shadow of a function is not a function, so it returns by a call that never does.
    fn returned(&self, value: TokenStream) -> TokenStream {
        let signature = &self.signature;
        if self.scopes.in_closure() { quote!(return #value) } else { quote!(__return(#signature, #value)) }
    }
}
