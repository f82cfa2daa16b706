//! Bounds that name a trait of the `num-traits` crate, which the kernel library has device versions of.
//!
//! Users have traits of their own with those names, and falx has a `Float`. So unless its path names that crate, rustc is
//! asked whether the trait has `#[device]`. If not, it is taken to be that crate's, and rustc checks the guess.
//!
//! The answer comes in a block, where no trait can be declared. So the bounds in a trait go by their spelling.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet, VecDeque};

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::visit_mut::VisitMut;
use syn::{Block, Expr, ExprPath, Generics, ImplItem, Item, Path, Signature, TraitItem, TypeParamBound};

use crate::names::{self, Case};
use crate::std_traits::{self, Bounds, type_arguments};
use crate::syntax::{Node, Walk};

/// The traits whose names others use too.
const COMMON: &[&str] =
    &["AsPrimitive", "Bounded", "Float", "FromPrimitive", "Num", "One", "Signed", "ToPrimitive", "Zero"];

/// The rest.
const DISTINCT: &[&str] = &["FloatConst", "FloatCore", "NumAssign", "NumAssignOps", "NumCast", "PrimInt"];

/// The functions of that crate that only call a trait's: each, its trait, that trait's function, and its number of types.
const FUNCTIONS: &[(&str, &str, &str, usize)] =
    &[("cast", "NumCast", "from", 2), ("one", "One", "one", 1), ("zero", "Zero", "zero", 1)];

fn is_trait(name: &Ident) -> bool {
    COMMON.iter().chain(DISTINCT).any(|known| name == known)
}

fn names_crate(path: &Path) -> bool {
    // The library has it too, as `falx::__lang::num_traits`.
    let mut modules =
        path.segments.iter().map(|segment| &segment.ident).skip_while(|name| *name == "falx" || *name == "__lang");
    // A module of the user's may well be called `num`.
    modules.next().is_some_and(|root| {
        root == "num_traits" || root == "num" && modules.next().is_some_and(|next| next == "traits")
    })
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

/// Visits each list of bounds in an item, and says whether rustc can be asked about it.
fn each_bounds(item: &mut Item, visit: &mut dyn FnMut(&mut Bounds, bool)) {
    match item {
        Item::Fn(function) => std_traits::each_in_signature(&mut function.sig, &mut |bounds| visit(bounds, true)),
        Item::Impl(block) => {
            std_traits::each_in_generics(&mut block.generics, &mut |bounds| visit(bounds, true));
            for item in &mut block.items {
                // A trait's method must have the bounds of its declaration.
                if let ImplItem::Fn(method) = item {
                    std_traits::each_in_signature(&mut method.sig, &mut |bounds| visit(bounds, block.trait_.is_none()));
                }
            }
        }
        Item::Trait(declaration) => {
            let mut by_spelling = |bounds: &mut Bounds| visit(bounds, false);
            by_spelling(&mut declaration.supertraits);
            std_traits::each_in_generics(&mut declaration.generics, &mut by_spelling);
            for item in &mut declaration.items {
                match item {
                    TraitItem::Fn(method) => std_traits::each_in_signature(&mut method.sig, &mut by_spelling),
                    TraitItem::Type(associated) => by_spelling(&mut associated.bounds),
                    _ => {}
                }
            }
        }
        _ => {}
    }
}

/// Names that crate beside each bound that is of it, given what rustc has answered so far. Gives items that check those
/// guesses, or else the next trait to ask about.
pub fn settle(item: &mut Item, answers: &mut impl Iterator<Item = bool>) -> Result<TokenStream, Path> {
    let mut asked = HashMap::new();
    let mut unknown = None;
    let mut confirmations = TokenStream::new();
    each_bounds(item, &mut |bounds, can_ask| {
        let has_distinct = traits(bounds).any(|path| DISTINCT.iter().any(|known| names::last(path) == known));
        for path in Vec::from_iter(traits(bounds).filter(|path| is_in_doubt(path)).cloned()) {
            let has_device = match can_ask {
                true => *asked.entry(quote!(#path).to_string()).or_insert_with(|| answers.next()),
                false => Some(!has_distinct),
            };
            match has_device {
                None => unknown = unknown.take().or(Some(path)),
                Some(true) => {}
                Some(false) => {
                    let own = in_library(names::last(&path), &path);
                    confirmations.extend(confirm(&path));
                    bounds.push(syn::parse_quote!(#own));
                }
            }
        }
    });
    unknown.map_or(Ok(confirmations), Err)
}

/// An item that compiles only if a trait is the one that has its name in that crate.
fn confirm(written: &Path) -> TokenStream {
    let own = names::without_arguments(&in_library(names::last(written), written));
    let check = std_traits::confirm(&own, written, &quote!(::core::marker::Copy + 'static));
    // For rustdoc, a trait of the crate's own seems to lack `#[device]`.
    quote!(#[cfg(not(doc))] #check)
}

/// An item that compiles only if a trait's function is the one that has its name in that crate. The trait may be a user's
/// that has that crate's as a supertrait.
fn confirm_method(written: &Path, method: &Ident) -> TokenStream {
    let number = quote!(::core::primitive::u8);
    let of_trait = (names::last(written) == "AsPrimitive").then_some(&number);
    let of_method = (method == "from").then_some(&number);
    let written = names::without_arguments(written);
    let own = names::without_arguments(&in_library(names::last(&written), &written));
    let [own, written] = [own, written].map(|path| quote!(#path<#of_trait>));
    let generics = quote!(<__Type: #own + #written + ::falx::__lang::num_traits::Num>);
    let [own, written] = [own, written].map(|path| quote!(<__Type as #path>::#method::<#of_method>));
    confirm_same(method.span(), &generics, &own, &written)
}

/// Likewise for one of the [`FUNCTIONS`], which has so many type parameters.
fn confirm_function(written: &Path, types: usize) -> TokenStream {
    let arguments = vec![quote!(::core::primitive::u8); types];
    let own = names::without_arguments(&in_library(names::last(written), written));
    let span = names::last(written).span();
    let [own, written] = [&own, written].map(|path| quote!(#path::<#(#arguments),*>));
    confirm_same(span, &TokenStream::new(), &own, &written)
}

fn confirm_same(span: Span, generics: &TokenStream, own: &TokenStream, written: &TokenStream) -> TokenStream {
    let no_lints = crate::version::no_lints();
    quote_spanned! {span=>
        #[cfg(not(doc))]
        #no_lints
        const _: () = {
            fn __confirm #generics() {
                ::falx::__lang::num_traits::confirm(#own, #written);
            }
        };
    }
}

fn traits(bounds: &Bounds) -> impl Iterator<Item = &Path> {
    bounds.iter().filter_map(|bound| if let TypeParamBound::Trait(bound) = bound { Some(&bound.path) } else { None })
}

/// The body of a function, with its calls such as `Float::sqrt(x)` and `T::PI()` sent to the library. `outer` are the
/// generics of its `impl` or trait.
pub fn redirected<'a>(outer: &Generics, signature: &Signature, body: &'a Block) -> Cow<'a, Block> {
    let mut bounded = Bounded::default();
    std_traits::each_in_generics(&mut outer.clone(), &mut |bounds| bounded.add(bounds));
    std_traits::each_in_signature(&mut signature.clone(), &mut |bounds| bounded.add(bounds));
    if names::in_library() || bounded.of_crate.is_empty() && !quote!(#body).to_string().contains("num_traits") {
        return Cow::Borrowed(body);
    }
    let mut body = body.clone();
    // An item in the body is the host's code too, so each is put back as it was.
    let mut items = VecDeque::new();
    Walk(&mut |node| items.extend(if let Node::Item(item) = node { Some(item.clone()) } else { None }))
        .visit_block_mut(&mut body);
    let mut redirect = |node: Node<'_>| {
        if let Node::Item(item) = node {
            *item = items.pop_front().expect("both walks meet the same items");
        } else if let Node::Expr(expr) = node
            && let Expr::Call(call) = expr
            && let Expr::Path(function) = &mut *call.func
            && let Some((version, check)) = bounded.redirect(function, call.args.len())
        {
            *function = version;
            if let Some(check) = check {
                *expr = syn::parse_quote!(({ #check #call }));
            }
        }
    };
    Walk(&mut redirect).visit_block_mut(&mut body);
    Cow::Owned(body)
}

/// The names of the traits that a function has as bounds.
#[derive(Default)]
struct Bounded {
    of_crate: HashSet<String>,
    all: HashSet<String>,
}

impl Bounded {
    fn add(&mut self, bounds: &Bounds) {
        for path in traits(bounds) {
            let name = names::last(path).to_string();
            self.of_crate.extend(device_version(path).map(|_| name.clone()));
            self.all.insert(name);
        }
    }

    /// What is called in place of a function of that crate's, and an item that checks the guess if it is one.
    fn redirect(&self, function: &ExprPath, arity: usize) -> Option<(ExprPath, Option<TokenStream>)> {
        let mut owner = function.path.clone();
        let last = owner.segments.pop()?;
        owner.segments.pop_punct();
        let name = owner.segments.last()?.ident.to_string();
        let version = |name: &str| in_library(&format_ident!("Device{name}", span = last.ident.span()), &owner);
        let is_likely = self.of_crate.contains(&name) || !self.of_crate.is_empty() && !self.all.contains(&name);
        let is_guessed = is_in_doubt(&owner) && is_likely;
        if is_guessed || device_version(&owner).is_some() {
            let ty = function.qself.as_ref().map_or_else(|| quote!(_), |syn::QSelf { ty, .. }| quote!(#ty));
            let version = version(&name);
            return Some((syn::parse_quote!(<#ty as #version>::#last), Some(confirm_method(&owner, &last.ident))));
        }
        let is_constant = arity == 0 && function.qself.is_none() && Case::of(&last.ident) == Case::Upper;
        if is_constant && self.of_crate.contains("FloatConst") {
            return Some((syn::parse_quote!(<#owner>::#last), None));
        }
        let &(_, of, method, types) = FUNCTIONS.iter().find(|(known, ..)| last.ident == known)?;
        let version = version(of);
        let method = Ident::new(method, last.ident.span());
        (names_crate(&function.path) && last.arguments.is_none())
            .then(|| (syn::parse_quote!(<_ as #version>::#method), Some(confirm_function(&function.path, types))))
    }
}
