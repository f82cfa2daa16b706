//! Bounds that name a trait of the `num-traits` crate, which the kernel library has device versions of.
//!
//! Users have traits of their own with those names, and falx has a `Float`. So unless its path names that crate, rustc is
//! asked whether the trait has `#[device]`. If not, it is taken to be that crate's, and rustc checks the guess.

use std::borrow::Cow;

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use syn::visit_mut::VisitMut;
use syn::{Block, Expr, ExprPath, Generics, ImplItem, Item, Path, Signature, TypeParamBound};

use crate::names::{self, Case};
use crate::std_traits::{self, Bounds, type_arguments};
use crate::syntax::{Node, Walk};

#[rustfmt::skip]
const TRAITS: &[&str] = &[
    "AsPrimitive", "Bounded", "Float", "FloatConst", "FromPrimitive", "Num", "NumAssign", "NumCast", "One", "PrimInt",
    "Signed", "ToPrimitive", "Zero",
];

/// The functions of that crate that only call a trait's: each, its trait, and that trait's function.
const FUNCTIONS: &[(&str, &str, &str)] =
    &[("cast", "NumCast", "from"), ("one", "One", "one"), ("zero", "Zero", "zero")];

fn is_trait(name: &Ident) -> bool {
    TRAITS.iter().any(|known| name == known)
}

fn names_crate(path: &Path) -> bool {
    // The library has it too, as `falx::__lang::num_traits`.
    let root = path.segments.iter().find(|segment| segment.ident != "falx" && segment.ident != "__lang");
    root.is_some_and(|root| root.ident == "num" || root.ident == "num_traits")
}

/// A path to one of the library's `num_traits`, with the type arguments that are `written`.
fn in_library(name: &Ident, written: &Path) -> Path {
    let types = type_arguments(written);
    syn::parse_quote_spanned!(name.span()=> ::falx::__lang::num_traits::#name::<#(#types),*>)
}

/// The device version of the trait that a path names, if the path says that it is that crate's.
pub fn device_version(path: &Path) -> Option<Path> {
    let name = names::last(path);
    (is_trait(name) && names_crate(path) && !names::in_library())
        .then(|| in_library(&format_ident!("Device{name}", span = name.span()), path))
}

/// Whether only rustc can tell whose trait a path names.
fn is_in_doubt(path: &Path) -> bool {
    let is_own = ["self", "super", "crate", "$crate", "falx"].iter().any(|root| path.segments[0].ident == root);
    is_trait(names::last(path)) && !is_own && !names_crate(path) && !names::in_library()
}

fn each_bounds(item: &mut Item, visit: &mut dyn FnMut(&mut Bounds)) {
    match item {
        Item::Fn(function) => std_traits::each_in_signature(&mut function.sig, visit),
        Item::Impl(block) => {
            std_traits::each_in_generics(&mut block.generics, visit);
            // A trait's method has the bounds of its declaration, of which rustc cannot be asked.
            for item in block.items.iter_mut().filter(|_| block.trait_.is_none()) {
                if let ImplItem::Fn(method) = item {
                    std_traits::each_in_signature(&mut method.sig, visit);
                }
            }
        }
        _ => {}
    }
}

/// Names that crate beside each bound that is of it, given what rustc has answered so far. Gives items that check those
/// guesses, or else the next trait to ask about.
pub fn settle(item: &mut Item, answers: &mut impl Iterator<Item = bool>) -> Result<TokenStream, Path> {
    let mut asked = Vec::<(String, Option<bool>)>::new();
    let mut unknown = None;
    let mut confirmations = TokenStream::new();
    each_bounds(item, &mut |bounds| {
        for path in Vec::from_iter(traits(bounds).filter(|path| is_in_doubt(path)).cloned()) {
            let spelling = quote!(#path).to_string();
            if !asked.iter().any(|(earlier, _)| *earlier == spelling) {
                asked.push((spelling.clone(), answers.next()));
            }
            match asked.iter().find_map(|(earlier, answer)| answer.filter(|_| *earlier == spelling)) {
                None => unknown = unknown.take().or(Some(path)),
                Some(true) => {}
                Some(false) => {
                    let own = in_library(names::last(&path), &path);
                    confirmations.extend(confirm(&names::without_arguments(&own), &path));
                    bounds.push(syn::parse_quote!(#own));
                }
            }
        }
    });
    unknown.map_or(Ok(confirmations), Err)
}

fn confirm(own: &Path, written: &Path) -> TokenStream {
    let check = std_traits::confirm(own, written, &quote!(::core::marker::Copy + 'static));
    // For rustdoc, a trait of the crate's own seems to lack `#[device]`.
    quote!(#[cfg(not(doc))] #check)
}

fn traits(bounds: &Bounds) -> impl Iterator<Item = &Path> {
    bounds.iter().filter_map(|bound| if let TypeParamBound::Trait(bound) = bound { Some(&bound.path) } else { None })
}

/// The body of a function, with its calls such as `Float::sqrt(x)` and `T::PI()` sent to the library if it has such a
/// bound, itself or from its `impl`.
pub fn redirected<'a>(outer: &Generics, signature: &Signature, body: &'a Block) -> Cow<'a, Block> {
    let mut bounded = Vec::new();
    let mut collect = |bounds: &mut Bounds| {
        bounded
            .extend(traits(bounds).filter(|path| device_version(path).is_some()).map(|path| names::last(path).clone()));
    };
    std_traits::each_in_generics(&mut outer.clone(), &mut collect);
    std_traits::each_in_signature(&mut signature.clone(), &mut collect);
    if bounded.is_empty() {
        return Cow::Borrowed(body);
    }
    let has_constants = bounded.iter().any(|name| name == "FloatConst");
    let mut body = body.clone();
    let mut redirect = |node: Node<'_>| {
        if let Node::Expr(Expr::Call(call)) = node
            && let Expr::Path(function) = &mut *call.func
            && let Some(version) = redirect(function, call.args.len(), has_constants)
        {
            *function = version;
        }
    };
    Walk(&mut redirect).visit_block_mut(&mut body);
    Cow::Owned(body)
}

fn redirect(function: &ExprPath, arity: usize, has_constants: bool) -> Option<ExprPath> {
    let mut owner = function.path.clone();
    let last = owner.segments.pop()?;
    owner.segments.pop_punct();
    let name = &owner.segments.last()?.ident;
    let version = |name: &str| in_library(&format_ident!("Device{name}", span = last.ident.span()), &owner);
    let ty = function.qself.as_ref().map_or_else(|| quote!(_), |syn::QSelf { ty, .. }| quote!(#ty));
    if is_trait(name) && owner.segments[0].ident != "falx" {
        let version = version(&name.to_string());
        return Some(syn::parse_quote!(<#ty as #version>::#last));
    }
    if has_constants && arity == 0 && function.qself.is_none() && Case::of(&last.ident) == Case::Upper {
        return Some(syn::parse_quote!(<#owner>::#last));
    }
    let (_, of, method) = FUNCTIONS.iter().find(|(known, ..)| last.ident == known)?;
    let version = version(of);
    let method = Ident::new(method, last.ident.span());
    (names_crate(&function.path) && last.arguments.is_none()).then(|| syn::parse_quote!(<_ as #version>::#method))
}
