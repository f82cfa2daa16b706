//! Searches and rewrites of `syn`'s trees.

use std::collections::BTreeSet;

use proc_macro2::Ident;
use quote::ToTokens;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Block, Expr, Item, Lifetime, Macro, Pat, Signature, Type};

/// What a [`Walk`] stops at.
pub enum Node<'a> {
    Attributes(&'a mut Vec<Attribute>),
    Block(&'a mut Block),
    Expr(&'a mut Expr),
    Item(&'a mut Item),
    Macro(&'a Macro),
    Pattern(&'a mut Pat),
    Signature(&'a mut Signature),
    Type(&'a mut Type),
    Lifetime(&'a mut Lifetime),
    Name(&'a Ident),
}

/// Gives a function each node, after those within it.
///
/// It is this crate's only visitor, since each one compiles its own copy of `syn`'s whole traversal.
pub struct Walk<'a>(pub &'a mut dyn FnMut(Node<'_>));

macro_rules! stops {
    ($($visit:ident: $node:ident($ty:ty),)*) => {$(
        fn $visit(&mut self, node: &mut $ty) {
            visit_mut::$visit(self, node);
            self.0(Node::$node(node));
        }
    )*};
}

impl VisitMut for Walk<'_> {
    stops! {
        visit_block_mut: Block(Block),
        visit_expr_mut: Expr(Expr),
        visit_item_mut: Item(Item),
        visit_macro_mut: Macro(Macro),
        visit_pat_mut: Pattern(Pat),
        visit_signature_mut: Signature(Signature),
        visit_type_mut: Type(Type),
    }

    fn visit_attributes_mut(&mut self, attributes: &mut Vec<Attribute>) {
        self.0(Node::Attributes(attributes));
    }

    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        self.0(Node::Lifetime(lifetime));
    }

    fn visit_ident_mut(&mut self, name: &mut Ident) {
        self.0(Node::Name(name));
    }
}

/// The type inside any parentheses.
pub fn ungrouped(ty: &Type) -> &Type {
    match ty {
        Type::Group(syn::TypeGroup { elem, .. }) | Type::Paren(syn::TypeParen { elem, .. }) => ungrouped(elem),
        _ => ty,
    }
}

/// Makes every lifetime in a type `'static`, and says whether there was one.
pub fn make_static(ty: &mut Type) -> bool {
    let mut borrows = false;
    let mut replace = |node: Node<'_>| {
        let lifetime = match node {
            Node::Lifetime(lifetime) => lifetime,
            Node::Type(Type::Reference(to)) => to.lifetime.get_or_insert(Lifetime::new("'_", to.and_token.span)),
            _ => return,
        };
        *lifetime = Lifetime::new("'static", lifetime.span());
        borrows = true;
    };
    Walk(&mut replace).visit_type_mut(ty);
    borrows
}

/// Whether any name in a type satisfies `test`.
pub fn mentions(ty: &Type, test: impl Fn(&Ident) -> bool) -> bool {
    let mut found = false;
    Walk(&mut |node| found |= matches!(node, Node::Name(name) if test(name))).visit_type_mut(&mut ty.clone());
    found
}

/// The words in some code, those in its strings too, since a format string can name a variable.
pub fn words(code: &impl ToTokens) -> BTreeSet<String> {
    let text = code.to_token_stream().to_string();
    let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || letter == '_' || !letter.is_ascii();
    text.split(|letter| !is_in_name(letter)).map(str::to_owned).collect()
}

/// The first type in a signature that satisfies `test`.
pub fn find_type(mut signature: Signature, test: fn(&Type) -> bool) -> Option<Type> {
    let mut found = None;
    let mut search = |node: Node<'_>| match node {
        Node::Type(ty) if found.is_none() && test(ty) => found = Some(ty.clone()),
        _ => {}
    };
    Walk(&mut search).visit_signature_mut(&mut signature);
    found
}

/// The patterns directly inside a pattern, in order.
pub fn subpatterns(pattern: &mut Pat) -> Vec<&mut Pat> {
    match pattern {
        Pat::Ident(syn::PatIdent { subpat: Some((_, pat)), .. })
        | Pat::Paren(syn::PatParen { pat, .. })
        | Pat::Reference(syn::PatReference { pat, .. })
        | Pat::Type(syn::PatType { pat, .. }) => vec![pat],
        Pat::Slice(syn::PatSlice { elems, .. })
        | Pat::Tuple(syn::PatTuple { elems, .. })
        | Pat::TupleStruct(syn::PatTupleStruct { elems, .. }) => elems.iter_mut().collect(),
        Pat::Or(alternatives) => alternatives.cases.iter_mut().collect(),
        Pat::Struct(named) => named.fields.iter_mut().map(|field| &mut *field.pat).collect(),
        _ => Vec::new(),
    }
}
