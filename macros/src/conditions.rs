//! `#[cfg]` inside device code.
//!
//! A macro gets its input with each such attribute still in it, and cannot tell which hold. So it writes that input twice,
//! as if the first held and as if it did not, and has rustc call it again on the right one.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::visit_mut::VisitMut;
use syn::{Attribute, Block, Expr, Fields, Item, Pat};

use crate::fragments;
use crate::syntax::{Node, Walk};

/// If `code` has a condition, the choice between its two forms. `again` writes the macro's call on one of them.
pub fn choose(code: &impl ToTokens, again: impl Fn(TokenStream) -> TokenStream) -> Option<TokenStream> {
    if !is_in(code) {
        return None;
    }
    let mut held: Block = syn::parse2(quote!({ #code })).ok()?;
    fragments::parenthesise(|walk| walk.visit_block_mut(&mut held));
    let mut failed = held.clone();
    let mut first = None;
    retain_parts(&mut failed, &mut |condition| {
        *first.get_or_insert_with(|| condition.clone()).to_string() != condition.to_string()
    });
    let first = first?;
    let is_first = |attribute: &Attribute| condition(attribute).is_some_and(|it| it.to_string() == first.to_string());
    let mut forget = |node: Node<'_>| {
        if let Node::Attributes(attributes) = node {
            attributes.retain(|attribute| !is_first(attribute));
        }
    };
    Walk(&mut forget).visit_block_mut(&mut held);
    let [held, failed] = [held, failed].map(|Block { stmts, .. }| again(quote!(#(#stmts)*)));
    Some(quote!(::core::cfg_select! { all(#first) => { #held } _ => { #failed } }))
}

/// Whether some code has a `#[cfg]`.
pub fn is_in(code: &impl ToTokens) -> bool {
    let text = code.to_token_stream().to_string();
    text.contains("cfg") && text.split_whitespace().collect::<String>().contains("#[cfg(")
}

fn condition(attribute: &Attribute) -> Option<&TokenStream> {
    attribute.meta.require_list().ok().filter(|list| list.path.is_ident("cfg")).map(|list| &list.tokens)
}

/// Says whether a condition holds.
type Holds<'a> = &'a mut dyn FnMut(&TokenStream) -> bool;

/// Removes each part that rustc would, given which conditions hold.
fn retain_parts(code: &mut Block, holds: Holds<'_>) {
    let mut prune = |node: Node<'_>| match node {
        Node::Block(block) => block.stmts.retain(|statement| is_kept(statement, holds)),
        Node::Expr(Expr::Match(cases)) => cases.arms.retain(|arm| is_kept(arm, holds)),
        Node::Expr(Expr::Struct(value)) => retain(&mut value.fields, holds),
        Node::Expr(Expr::Closure(closure)) => retain(&mut closure.inputs, holds),
        Node::Expr(
            Expr::Array(syn::ExprArray { elems: list, .. })
            | Expr::Tuple(syn::ExprTuple { elems: list, .. })
            | Expr::Call(syn::ExprCall { args: list, .. })
            | Expr::MethodCall(syn::ExprMethodCall { args: list, .. }),
        ) => retain(list, holds),
        Node::Pattern(Pat::Struct(pattern)) => retain(&mut pattern.fields, holds),
        Node::Signature(signature) => retain(&mut signature.inputs, holds),
        Node::Item(Item::Struct(item)) => retain_fields(&mut item.fields, holds),
        Node::Item(Item::Enum(item)) => {
            retain(&mut item.variants, holds);
            item.variants.iter_mut().for_each(|variant| retain_fields(&mut variant.fields, holds));
        }
        _ => {}
    };
    Walk(&mut prune).visit_block_mut(code);
}

fn retain_fields(fields: &mut Fields, holds: Holds<'_>) {
    match fields {
        Fields::Named(fields) => retain(&mut fields.named, holds),
        Fields::Unnamed(fields) => retain(&mut fields.unnamed, holds),
        Fields::Unit => {}
    }
}

fn retain<T: ToTokens, P>(list: &mut Punctuated<T, P>, holds: Holds<'_>) {
    *list = std::mem::take(list).into_pairs().filter(|pair| is_kept(pair.value(), holds)).collect();
}

fn is_kept(part: &dyn ToTokens, holds: Holds<'_>) -> bool {
    let leading = |input: ParseStream| Ok((input.call(Attribute::parse_outer)?, input.parse::<TokenStream>()?));
    let (attributes, _) = leading.parse2(part.to_token_stream()).unwrap_or_default();
    attributes.iter().filter_map(condition).all(holds)
}

pub fn is_cfg(attribute: &syn::Attribute) -> bool {
    attribute.path().is_ident("cfg")
}
