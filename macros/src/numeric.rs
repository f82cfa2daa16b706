//! Names that may be of the `num-traits` crate, which the kernel library has device versions of.
//!
//! Users have traits of their own with those names, and falx has a `Float`. So unless a path names that crate, rustc
//! decides: for a bound by a constant that `falx_lang::library::numeric::guessed` takes, and for a call by whether the
//! trait has `#[device]`.

pub mod associated;
mod methods;

use std::collections::BTreeSet;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::{ExprPath, Path, Type};

use self::methods::Method;
use crate::bounds::{InScope, Subject};
use crate::hidden::of_users;
use crate::names;
use crate::std_traits::{StdTrait, type_arguments};
use crate::syntax::ungrouped;
use crate::version::no_lints;

/// The traits that `f64` has.
#[rustfmt::skip]
const OF_FLOATS: &[&str] = &[
    "AsPrimitive", "Bounded", "ConstOne", "ConstZero", "Float", "FloatConst", "FloatCore", "FromPrimitive", "Num",
    "NumAssign", "NumAssignOps", "NumCast", "One", "Real", "Signed", "ToPrimitive", "Zero", "Euclid", "Inv", "MulAdd",
];

/// The rest, which `u64` has.
#[rustfmt::skip]
const OF_INTEGERS: &[&str] = &[
    "CheckedAdd", "CheckedDiv", "CheckedMul", "CheckedNeg", "CheckedRem", "CheckedShl", "CheckedShr", "CheckedSub",
    "PrimInt", "Saturating", "SaturatingAdd", "SaturatingMul", "SaturatingSub", "Unsigned", "WrappingAdd", "WrappingMul",
    "WrappingNeg", "WrappingShl", "WrappingShr", "WrappingSub",
];

/// The names that nothing else is expected to have.
const DISTINCT: &[&str] = &["FloatConst", "FloatCore", "NumAssign", "NumAssignOps", "NumCast", "PrimInt"];

/// Those that are taken to be that crate's beside one of them. typenum has an `Unsigned`, and users have a `Real`.
fn is_likely(name: &Ident) -> bool {
    !is_among(name, &["Euclid", "Inv", "MulAdd", "Real", "Unsigned"])
}

/// What generic code calls by its trait, though that is only a supertrait of its bounds.
const OF_SUPERTRAITS: &[(&str, &str)] =
    &[("Zero", "zero"), ("Zero", "is_zero"), ("One", "one"), ("Bounded", "min_value"), ("Bounded", "max_value")];

/// Common bounds that imply none of those, besides the traits of `std` that have device versions.
#[rustfmt::skip]
const NOT_NUMERIC: &[&str] = &[
    "Copy", "Debug", "DeviceType", "Display", "Eq", "Fn", "FnMut", "FnOnce", "Hash", "Pod", "Send", "Sized", "Sync",
];

/// The free functions, each with its number of type parameters.
#[rustfmt::skip]
const FUNCTIONS: &[(&str, usize)] = &[
    ("abs", 1), ("abs_sub", 1), ("cast", 2), ("checked_pow", 1), ("clamp", 1), ("clamp_max", 1), ("clamp_min", 1), ("one", 1),
    ("pow", 1), ("signum", 1), ("zero", 1),
];

/// Those that may be called with no path. Users have a `clamp`, and `cast` is bytemuck's unless a module comes with it.
const IMPORTED: &[&str] = &["abs", "abs_sub", "checked_pow", "one", "pow", "signum", "zero"];

fn is_among(name: &Ident, known: &[&str]) -> bool {
    known.iter().any(|known| name == known)
}

fn is_trait(name: &Ident) -> bool {
    is_among(name, OF_FLOATS) || is_among(name, OF_INTEGERS)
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

/// What the spelling of a path says of it.
#[derive(PartialEq)]
enum Whose {
    OfCrate,
    InDoubt,
}

/// None if a path is to none of that crate's traits.
fn whose(path: &Path) -> Option<Whose> {
    let is_own = is_among(&path.segments[0].ident, &["self", "super", "crate", "$crate", "falx"]);
    match names_crate(path) {
        _ if !is_trait(names::last(path)) || names::in_library() => None,
        // The library has it only for operands of one type.
        _ if names::last(path) == "MulAdd" && !type_arguments(path).is_empty() => None,
        true => Some(Whose::OfCrate),
        false => (!is_own).then_some(Whose::InDoubt),
    }
}

/// The library's name for what has this one in that crate.
fn in_library(name: &Ident) -> TokenStream {
    quote_spanned!(name.span()=> ::falx::__lang::num_traits::#name)
}

/// The device version of the trait that is `written`, if it is that crate's.
fn device_version(written: &Path) -> TokenStream {
    let name = names::last(written);
    let version = in_library(&format_ident!("Device{name}", span = name.span()));
    let types = type_arguments(written);
    quote_spanned!(name.span()=> #version::<#(#types),*>)
}

/// What becomes of a bound whose path does not say whose trait it is.
///
/// A guess tells rustc nothing of an [`Subject::Alias`], nor of one whose trait has the guess as a supertrait. So there
/// the list goes by its spelling, if that is clear.
#[derive(Clone, Copy, PartialEq)]
pub enum Doubt {
    Guessed,
    OfCrate,
    Ignored,
}

impl Doubt {
    pub fn among<'a>(mut bounds: impl Iterator<Item = &'a Path>, subject: Subject) -> Self {
        let is_clear = bounds.any(|path| is_among(names::last(path), DISTINCT) && whose(path).is_some());
        match subject {
            Subject::Implementor | Subject::Alias if is_clear => Self::OfCrate,
            Subject::Parameter | Subject::Implementor => Self::Guessed,
            Subject::Alias => Self::Ignored,
        }
    }
}

/// What goes beside a bound, so that device code can call its methods if it is that crate's.
pub fn device_bound(written: &Path, doubt: Doubt) -> Option<Path> {
    let name = names::last(written);
    let bound = match (whose(written)?, &type_arguments(written)[..]) {
        (Whose::OfCrate, _) => device_version(written),
        (Whose::InDoubt, _) if doubt == Doubt::Ignored => return None,
        (Whose::InDoubt, _) if doubt == Doubt::OfCrate && is_likely(name) => device_version(written),
        (Whose::InDoubt, _) if doubt == Doubt::OfCrate => return None,
        (Whose::InDoubt, []) if name != "AsPrimitive" && has_only_types(written) => {
            let is_of_crate = is_of_crate(name, written, None);
            quote_spanned!(name.span()=> ::falx::__lang::num_traits::guessed::#name<#is_of_crate>)
        }
        (Whose::InDoubt, [target]) if name == "AsPrimitive" && has_only_types(written) => {
            let is_of_crate = is_of_crate(name, written, Some(quote!(::core::primitive::f64)));
            let guessed = quote_spanned!(name.span()=> ::falx::__lang::num_traits::guessed);
            quote_spanned!(name.span()=> #guessed::#name<#is_of_crate, #guessed::Target<#is_of_crate, #target>>)
        }
        (Whose::InDoubt, _) => return None,
    };
    Some(syn::parse_quote!(#bound))
}

/// Whether a trait has no argument that is a lifetime or a constant, as none of that crate's has.
fn has_only_types(written: &Path) -> bool {
    let syn::PathArguments::AngleBracketed(list) = &written.segments[written.segments.len() - 1].arguments else {
        return true;
    };
    !list.args.iter().any(|it| matches!(it, syn::GenericArgument::Lifetime(_) | syn::GenericArgument::Const(_)))
}

/// A block whose constant value says whether a trait implies the one that has this `name` in that crate.
///
/// An inherent constant comes before a trait's, where its `impl` applies. That of `__Known` is chosen for a type that has
/// only the trait in question.
fn is_of_crate(name: &Ident, written: &Path, argument: Option<TokenStream>) -> TokenStream {
    let own = in_library(name);
    let asked = with_argument(written, argument.as_ref());
    let sample = if is_among(name, OF_FLOATS) { quote!(f64) } else { quote!(u64) };
    let no_lints = no_lints();
    let implies = quote! {
        #no_lints
        const __IMPLIES: ::core::primitive::bool = {
            use ::falx::__lang::num_traits::guessed::Otherwise as _;
            struct __Known<__Type>(__Type);
            impl<__Type: #own<#argument>> __Known<__Type> { const __HOLDS: ::core::primitive::bool = true; }
            struct __Asked<__Type>(__Type);
            impl<__Type: #asked> __Asked<__Type> {
                const __HOLDS: ::core::primitive::bool = <__Known<__Type>>::__HOLDS;
            }
            <__Asked<::core::primitive::#sample>>::__HOLDS
        };
        __IMPLIES
    };
    // The supertraits of a `#[device]` trait may have such blocks too, and asking about one could be a cycle.
    of_users::unless_users(written, &implies)
}

/// What a function belongs to, as far as its path shows.
#[derive(Clone, Copy, PartialEq)]
enum Owner {
    /// An associated type of a type parameter.
    OfParameter,
    /// A number, or another associated type.
    Type,
    Other,
}

fn owner_of(function: &ExprPath, in_scope: &InScope) -> Owner {
    let segments = &function.path.segments;
    let is_parameter = |name: &Ident| in_scope.type_params.contains(name);
    match &function.qself {
        Some(qualified) if qualified.position + 1 == segments.len() => Owner::Other,
        Some(qualified) => match ungrouped(&qualified.ty) {
            Type::Path(ty) if ty.path.get_ident().is_some_and(is_parameter) => Owner::OfParameter,
            _ => Owner::Type,
        },
        None => match (segments.len(), &segments[0].ident) {
            (3, first) if is_parameter(first) => Owner::OfParameter,
            (3, first) if first == "Self" => Owner::Type,
            (2, first) if names::is_scalar(&first.to_string()) => Owner::Type,
            _ => Owner::Other,
        },
    }
}

/// Whether a call with no arguments is of a method of `FloatConst`, which are spelled like variants.
///
/// `E` may well be a variant, so it is taken for one where its owner can be an enum. With no `in_scope`, that is not known.
pub fn is_constant(function: &ExprPath, in_scope: Option<&InScope>) -> bool {
    let mut segments = function.path.segments.iter().rev().map(|segment| &segment.ident);
    let (Some(name), Some(owner)) = (segments.next(), segments.next()) else { return false };
    let can_be_enum = |in_scope: &InScope| {
        let is_generic = in_scope.type_params.contains(owner) || owner == "Self" && !in_scope.traits.is_empty();
        !is_generic && owner != "FloatConst" && owner_of(function, in_scope) == Owner::Other
    };
    let is_variant = name == "E" && in_scope.is_some_and(can_be_enum);
    methods::CONSTANTS.split(' ').any(|known| name == known) && !is_variant && !names::in_library()
}

/// The path before a function's name, if it may be that of one of the crate's traits.
fn trait_of(function: &ExprPath, in_scope: &InScope) -> Option<(Path, Whose)> {
    let mut owner = function.path.clone();
    owner.segments.pop();
    owner.segments.pop_punct();
    let first = &owner.segments.first()?.ident;
    let whose = whose(&owner)?;
    (owner_of(function, in_scope) == Owner::Other && !in_scope.type_params.contains(first)).then_some((owner, whose))
}

/// The macro whose name is the cure if a path that is taken for a type's is to one of the crate's traits.
pub fn cure(function: &ExprPath, in_scope: &InScope) -> Option<&'static str> {
    let (owner, _) = trait_of(function, in_scope)?;
    Method::all(&names::last(&function.path).to_string())
        .any(|method| names::last(&owner) == method.owner)
        .then_some("num_traits::if_this_is_a_trait_of_num_traits_start_the_path_with_num_traits")
}

/// The attribute that words the error for a missing device version, if the method may be the crate's.
///
/// The host finds those of an associated type or of a known number by what is imported. A shadow cannot tell whether that is
/// the crate's trait or another, so the call has to say.
pub fn message_if_absent(method: &str) -> Option<TokenStream> {
    let calls = Vec::from_iter(Method::all(method).map(|method| method.by_path()));
    let note = format!("if the method is of num-traits, write {}", calls.join(" or "));
    (!calls.is_empty()).then(|| {
        quote!(#[diagnostic::on_unimplemented(
            message = "device code cannot call this method of `{Self}`",
            label = "it has no `#[device]`",
            note = #note,
            note = "otherwise put `#[device]` on its `impl`; falx's `docs/library.md` lists the methods of `std` that device code has"
        )])
    })
}

/// A trait with the versions of those `methods` that are the crate's, if a bound may hide one of its traits.
///
/// When a type parameter lacks a method, rustc drops every message of ours, and only lists the traits that have it. So this
/// one's name is the cure.
pub fn cure_for_bound<'a>(
    methods: impl Iterator<Item = &'a String>,
    in_scope: &InScope,
    is_in_closure: bool,
) -> Option<TokenStream> {
    let cure = if is_in_closure {
        quote!(__for_a_bound_of_num_traits_write_a_kernel_or_device_function_in_place_of_the_closure)
    } else if in_scope.traits.iter().any(|bound| may_be_numeric(bound) && !is_trait(names::last(bound))) {
        quote!(__for_a_bound_of_num_traits_use_its_own_name_or_put_the_device_attribute_on_your_subtrait)
    } else {
        return None;
    };
    let known = methods.filter(|method| Method::all(method).next().is_some());
    let versions = BTreeSet::from_iter(known.map(|method| names::device_version(&format_ident!("{method}"))));
    (!versions.is_empty()).then(|| quote!(trait #cure { #(fn #versions(&self) {})* }))
}

/// Whether a bound may have one of the crate's traits as a supertrait.
fn may_be_numeric(bound: &Path) -> bool {
    StdTrait::named(bound).is_none() && !is_among(names::last(bound), NOT_NUMERIC)
}

/// The device version of a method that is called by its trait, if that may be the crate's. `usual` gives it for any
/// other trait.
pub fn method_version(function: &ExprPath, usual: &TokenStream, in_scope: &InScope) -> Option<TokenStream> {
    let (owner, whose) = trait_of(function, in_scope)?;
    let name = names::last(&owner);
    let last = function.path.segments.last()?;
    let is_of_supertrait = OF_SUPERTRAITS.iter().any(|(of, method)| name == of && last.ident == method);
    let is_no_type = whose == Whose::OfCrate
        || function.qself.as_ref().is_some_and(|qualified| qualified.as_token.is_some())
        || is_among(name, DISTINCT)
        || name.to_string().ends_with("Primitive")
        || in_scope.has_trait(&owner);
    let check = if is_no_type {
        confirm_method(name, &owner, &last.ident)
    } else if is_of_supertrait && in_scope.traits.iter().any(may_be_numeric) {
        // No code is right for both a trait and a type. rustc's error for a type quotes this alias.
        let alias = Ident::new("write_a_type_of_this_name_in_angle_brackets", name.span());
        let import = names::without_arguments(&owner);
        let check = confirm_method(name, &alias.clone().into(), &last.ident);
        quote!(use #import as #alias; #check)
    } else {
        return None;
    };
    let method = names::device_version(&last.ident);
    let arguments = &last.arguments;
    let ty = function.qself.as_ref().map_or_else(|| quote!(_), |syn::QSelf { ty, .. }| quote!(#ty));
    let of_trait = match name == "AsPrimitive" && type_arguments(&owner).is_empty() {
        true => quote!(::falx::__lang::num_traits::DeviceAsPrimitive<_>),
        false => device_version(&owner),
    };
    let version = quote_spanned!(name.span()=> ({
        #check
        <::falx::__lang::num_traits::guessed::Confirmed<__IS_OF_CRATE, #ty> as #of_trait>::#method #arguments
    }));
    Some(if whose == Whose::OfCrate { version } else { of_users::either(&owner, usual, &version) })
}

/// The `shadow` of a method call, with `AsPrimitive` in scope if that is a bound. Unlike the other traits, it is often
/// called on a number of known type, as in `0.5.as_()`.
pub fn with_as_primitive(method: &Ident, shadow: TokenStream, in_scope: &InScope) -> TokenStream {
    let is_it = |bound: &&Path| method == "as_" && names::last(bound) == "AsPrimitive";
    let Some((bound, whose)) = in_scope.traits.iter().filter(is_it).find_map(|bound| Some((bound, whose(bound)?)))
    else {
        return shadow;
    };
    let check = confirm_method(names::last(bound), bound, method);
    let imported = quote!(({ #check use ::falx::__lang::num_traits::DeviceAsPrimitive as _; #shadow }));
    if whose == Whose::OfCrate { imported } else { of_users::either(bound, &shadow, &imported) }
}

/// The device version of a free function whose path names that crate.
pub fn function_version(function: &Path) -> Option<TokenStream> {
    let syn::PathSegment { ident: name, arguments } = function.segments.last()?;
    let &(_, types) = FUNCTIONS.iter().find(|(known, _)| name == known)?;
    if !names_crate(function) || names::in_library() {
        return None;
    }
    let numbers = vec![quote!(::core::primitive::i8); types];
    let own = in_library(name);
    let written = names::without_arguments(function);
    let [own, written] = [own, quote!(#written)].map(|path| quote!(#path::<#(#numbers),*>));
    let check = confirm_same(name.span(), &TokenStream::new(), &own, &written);
    let version = names::free_device_version(name.span());
    Some(quote_spanned!(name.span()=> ({ #check ::falx::__lang::num_traits::functions::#name::#version #arguments })))
}

/// The type that holds the library's version of a function that may have been imported from that crate.
pub fn stand_in(function: &Path, in_scope: &InScope) -> Option<TokenStream> {
    let name = names::last(function);
    let may_be_imported = function.segments.len() == 1 || function.segments[0].ident == "num";
    (may_be_imported && is_among(name, IMPORTED) && in_scope.traits.iter().any(|bound| whose(bound).is_some()))
        .then(|| quote!(num_traits::functions::#name))
}

/// What gives `str` the library's version of a function whose import may bring a module of the crate along.
pub fn past_module(function: &Path) -> Option<TokenStream> {
    let name = names::last(function);
    let is_plain = function.segments.len() == 1 || function.segments[0].ident == "num";
    (is_plain && is_among(name, &["cast", "pow"]) && !names::in_library())
        .then(|| quote!(::falx::__lang::num_traits::functions::past_module::#name))
}

/// Items that compile only if a trait's function is that of the trait which has this `name` in that crate.
///
/// If the trait does not even imply that crate's, the constant `__IS_OF_CRATE` fails, and rustc says no more of a type that
/// is named with it.
fn confirm_method(name: &Ident, written: &Path, method: &Ident) -> TokenStream {
    let number = quote!(::core::primitive::u8);
    let of_trait = (name == "AsPrimitive").then_some(&number);
    let of_method = (method == "from").then_some(&number);
    let is_of_crate = is_of_crate(name, written, of_trait.cloned());
    let own = in_library(name);
    let own = quote!(#own<#of_trait>);
    let written = with_argument(written, of_trait);
    let generics = quote!(<__Type: #own + #written + ::falx::__lang::num_traits::Num>);
    let ty = quote!(::falx::__lang::num_traits::guessed::Confirmed<__IS_OF_CRATE, __Type>);
    let [own, written] = [own, written].map(|path| quote!(<#ty as #path>::#method::<#of_method>));
    let same = confirm_same(method.span(), &generics, &own, &written);
    let cure = of_users::NO_DEVICE_TRAIT;
    quote_spanned! {name.span()=>
        const __IS_OF_CRATE: ::core::primitive::bool = {
            ::core::assert!(#is_of_crate, #cure);
            true
        };
        #same
    }
}

/// The path of a trait with this argument in place of its own.
fn with_argument(written: &Path, argument: Option<&TokenStream>) -> TokenStream {
    let path = names::without_arguments(written);
    let argument = argument.map(|argument| quote!(<#argument>));
    quote!(#path #argument)
}

fn confirm_same(span: Span, generics: &TokenStream, own: &TokenStream, written: &TokenStream) -> TokenStream {
    let no_lints = no_lints();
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
