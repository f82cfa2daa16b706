//! The traits of `std` that the kernel library has a device version of, and how a path is known to name one.
//!
//! A macro cannot resolve a path. So it goes by spelling, and rustc checks the guess: a wrong one never compiles.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote_spanned};
use syn::{GenericArgument, ImplItem, Path, PathArguments};

use crate::names;

pub struct StdTrait {
    module: &'static str,
    pub name: &'static str,
    /// What an `impl` has to supply: an associated type, and a method.
    required: (Option<&'static str>, Option<&'static str>),
}

macro_rules! traits {
    (@name) => { None };
    (@name $name:ident) => { Some(stringify!($name)) };
    ($($module:ident::$name:ident { $(type $ty:ident;)? $(fn $method:ident;)? })*) => {
        &[$(StdTrait {
            module: stringify!($module),
            name: stringify!($name),
            required: (traits!(@name $($ty)?), traits!(@name $($method)?)),
        }),*]
    };
}

const TRAITS: &[StdTrait] = traits! {
    clone::Clone { fn clone; }
    cmp::PartialEq { fn eq; }
    cmp::PartialOrd { fn partial_cmp; }
    cmp::Ord { fn cmp; }
    convert::AsRef { fn as_ref; }
    convert::AsMut { fn as_mut; }
    convert::From { fn from; }
    convert::Into { fn into; }
    convert::TryFrom { type Error; fn try_from; }
    convert::TryInto { type Error; fn try_into; }
    default::Default { fn default; }
    iter::Iterator { type Item; fn next; }
    iter::IntoIterator { type IntoIter; fn into_iter; }
    iter::DoubleEndedIterator { fn next_back; }
    iter::ExactSizeIterator {}
    iter::Sum { fn sum; }
    iter::Product { fn product; }
    ops::Add { type Output; fn add; }        ops::AddAssign { fn add_assign; }
    ops::Sub { type Output; fn sub; }        ops::SubAssign { fn sub_assign; }
    ops::Mul { type Output; fn mul; }        ops::MulAssign { fn mul_assign; }
    ops::Div { type Output; fn div; }        ops::DivAssign { fn div_assign; }
    ops::Rem { type Output; fn rem; }        ops::RemAssign { fn rem_assign; }
    ops::Shl { type Output; fn shl; }        ops::ShlAssign { fn shl_assign; }
    ops::Shr { type Output; fn shr; }        ops::ShrAssign { fn shr_assign; }
    ops::BitAnd { type Output; fn bitand; }  ops::BitAndAssign { fn bitand_assign; }
    ops::BitOr { type Output; fn bitor; }    ops::BitOrAssign { fn bitor_assign; }
    ops::BitXor { type Output; fn bitxor; }  ops::BitXorAssign { fn bitxor_assign; }
    ops::Index { type Output; fn index; }    ops::IndexMut { fn index_mut; }
    ops::RangeBounds { fn start_bound; }
    ops::Neg { type Output; fn neg; }        ops::Not { type Output; fn not; }
};

/// The required methods that take no `self`.
const WITHOUT_RECEIVER: &[&str] = &["default", "from", "try_from", "sum", "product"];

impl StdTrait {
    pub fn called(name: &str) -> Option<&'static Self> {
        TRAITS.iter().find(|known| known.name == name)
    }

    /// The trait that a path is taken to name: `Add`, `ops::Add` and `std::ops::Add` do, and `self::Add` does not.
    pub fn named(path: &Path) -> Option<&'static Self> {
        let known = Self::called(&path.segments.last()?.ident.to_string())?;
        let names = Vec::from_iter(path.segments.iter().map(|segment| &segment.ident));
        let is_std = match names[..] {
            [_] => true,
            [module, _] => module == known.module,
            _ => starts_in_std(path),
        };
        is_std.then_some(known)
    }

    /// The trait of `Owner::method`. A type of the user's, such as a `Product`, has other functions than the trait.
    pub fn owning(owner: &Path, method: &Ident) -> Option<&'static Self> {
        Self::named(owner).filter(|known| known.is_in_prelude() || known.required.1.is_some_and(|own| method == own))
    }

    /// The trait of an `impl`. If that lacks what `std`'s requires, it is of a user's trait with the same name.
    pub fn implemented_by(block: &syn::ItemImpl) -> Option<&'static Self> {
        let path = &block.trait_.as_ref()?.0;
        let known = Self::named(path)?;
        let has_type = |name| block.items.iter().any(|item| matches!(item, ImplItem::Type(ty) if ty.ident == name));
        let has_method = |name| {
            let fits = |sig: &syn::Signature| {
                sig.ident == name && sig.receiver().is_none() == WITHOUT_RECEIVER.contains(&name)
            };
            block.items.iter().any(|item| matches!(item, ImplItem::Fn(method) if fits(&method.sig)))
        };
        let (ty, method) = known.required;
        let is_complete = ty.is_none_or(has_type) && method.is_none_or(has_method);
        (is_complete || starts_in_std(path) || names::in_library()).then_some(known)
    }

    /// Whether its methods can be called with no `use`.
    pub fn is_in_prelude(&self) -> bool {
        self.module != "ops" && !matches!(self.name, "Sum" | "Product")
    }

    /// The unary or binary operator that a method with so many arguments may be.
    pub fn operator(method: &Ident, arity: usize) -> Option<&'static Self> {
        let known = TRAITS.iter().find(|known| known.required.1.is_some_and(|own| method == own))?;
        let operands = if matches!(known.name, "Neg" | "Not") { 0 } else { 1 };
        (known.required.0 == Some("Output") && known.name != "Index" && arity == operands).then_some(known)
    }

    /// Its path in `core`.
    pub fn path(&self) -> Path {
        let module = format_ident!("{}", self.module);
        let name = format_ident!("{}", self.name);
        syn::parse_quote!(::core::#module::#name)
    }

    /// Its device version, with the type arguments that are `written`.
    pub fn device_version(&self, written: &Path) -> Path {
        self.in_library("Device", written)
    }

    /// The trait in which a call of `method` that names this one finds its device version.
    pub fn called_version(&self, written: &Path, method: &Ident) -> Path {
        self.in_library(if self.converts() || self.totals(method) { "Host" } else { "Device" }, written)
    }

    /// The name of that trait, if it is another than the one which an `impl` is of.
    pub fn rival(&self) -> Option<Ident> {
        self.converts().then(|| format_ident!("Host{}", self.name))
    }

    /// The name of a method's device version in [`Self::device_version`], if a call finds another that leads to it.
    pub fn hidden_version(&self, method: &Ident) -> Option<Ident> {
        self.totals(method).then(|| format_ident!("__own_version_of_{method}", span = method.span()))
    }

    fn totals(&self, method: &Ident) -> bool {
        self.name == "Iterator" && (method == "sum" || method == "product")
    }

    fn converts(&self) -> bool {
        matches!(self.name, "From" | "Into" | "TryFrom" | "TryInto")
    }

    fn in_library(&self, prefix: &str, written: &Path) -> Path {
        let span = names::last(written).span();
        let version = format_ident!("{prefix}{}", self.name, span = span);
        let types = type_arguments(written);
        syn::parse_quote_spanned!(span=> ::falx::__lang::std_traits::#version::<#(#types),*>)
    }

    /// An item that compiles only if what is `written` is this trait.
    pub fn confirm(&self, written: &Path) -> Option<TokenStream> {
        (!starts_in_std(written)).then(|| confirm(&self.path(), written))
    }

    /// The device `version` of a function whose path is `written` to name this trait, so that it compiles only if it does.
    ///
    /// [`Self::confirm`] would pass a subtrait, whose function of that name the path would mean. So this imports both
    /// traits under one name, `std`'s by a glob. rustc will not choose between a glob and an outer scope in an import, unless
    /// they agree. The `self` leaves out any derive of that name.
    pub fn confirm_call(&self, written: &Path, version: TokenStream) -> TokenStream {
        if starts_in_std(written) || names::in_library() {
            return version;
        }
        let span = names::last(written).span();
        let own = self.path();
        let guessed = names::without_arguments(written);
        let explanation = explanation(span);
        quote_spanned!(span=> ({
            #[allow(unused_imports)]
            {
                use #guessed as #explanation;
                {
                    mod __std { pub(super) use #own as #explanation; }
                    use __std::*;
                    use #explanation::{self as _};
                }
            }
            #version
        }))
    }
}

/// The name that rustc's error quotes if a guess is wrong.
fn explanation(span: Span) -> Ident {
    Ident::new("__for_a_trait_of_your_own_write_self_before_its_name", span)
}

/// An item that compiles only if the trait that is `written` is the trait `own`, or a subtrait.
fn confirm(own: &Path, written: &Path) -> TokenStream {
    let span = names::last(written).span();
    let guessed = names::without_arguments(written);
    let params = Vec::from_iter((0..type_arguments(written).len()).map(|at| format_ident!("__A{at}")));
    let explanation = explanation(span);
    let no_lints = crate::version::no_lints();
    quote_spanned! {span=>
        #no_lints
        const _: () = {
            trait #explanation<#(#params),*>: ::core::marker::Sized + #own<#(#params),*> {}
            impl<#(#params,)* __Type: #guessed<#(#params),*>> #explanation<#(#params),*> for __Type {}
        };
    }
}

fn starts_in_std(path: &Path) -> bool {
    path.segments.len() > 2 && ["std", "core"].iter().any(|root| path.segments[0].ident == root)
}

/// The types in the angle brackets at the end of a path.
pub fn type_arguments(path: &Path) -> Vec<&syn::Type> {
    let Some(PathArguments::AngleBracketed(list)) = path.segments.last().map(|last| &last.arguments) else {
        return Vec::new();
    };
    list.args
        .iter()
        .filter_map(|argument| if let GenericArgument::Type(ty) = argument { Some(ty) } else { None })
        .collect()
}
