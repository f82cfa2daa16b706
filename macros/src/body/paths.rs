//! Turns the path of a function into that of its device version.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ExprPath;

use crate::bounds::InScope;
use crate::foreign;
use crate::hidden::of_users;
use crate::names::{self, Case};
use crate::numeric;
use crate::std_traits::StdTrait;

/// The name before a function's.
pub fn owner(function: &ExprPath) -> Option<&syn::Ident> {
    function.path.segments.iter().rev().nth(1).map(|owner| &owner.ident)
}

/// Whether a function belongs to a type or a trait, and not to a module.
pub fn is_associated(function: &ExprPath) -> bool {
    let is_type = |name: &syn::Ident| Case::of(name) != Case::Lower || names::is_number(name);
    // As in `curves::u32::index`, where a primitive could not stand.
    let outer = function.path.segments.iter().rev().nth(2);
    // The functions of `std::char` are also the type's.
    let is_of_char =
        |name: &syn::Ident| name == "char" && outer.is_some_and(|it| it.ident == "std" || it.ident == "core");
    let is_module =
        |name| names::is_primitive(name) && outer.is_some_and(|outer| outer.ident != "primitive") && !is_of_char(name);
    function.qself.is_some() || owner(function).is_some_and(|owner| is_type(owner) && !is_module(owner))
}

/// The path of a function with its last name changed.
fn renamed(function: &ExprPath, name: syn::Ident) -> ExprPath {
    let mut renamed = function.clone();
    renamed.path.segments.last_mut().expect("a path has a segment").ident = name;
    renamed
}

/// The trait of `std` that the path of a function is taken to name, and that part of the path.
pub fn std_trait(function: &ExprPath) -> Option<(&'static StdTrait, syn::Path)> {
    let segments = function.path.segments.iter().take(function.path.segments.len() - 1).cloned().collect();
    let owner = syn::Path { leading_colon: None, segments };
    StdTrait::owning(&owner, names::last(&function.path)).map(|known| (known, owner))
}

/// Names the device version of a function that belongs to a type or a trait, and says whether a trait is named for sure.
pub fn associated_version(function: &ExprPath) -> (TokenStream, bool) {
    let span = names::last(&function.path).span();
    let version = renamed(function, names::device_version(names::last(&function.path)));
    let last = version.path.segments.last();
    if function.qself.is_none() && function.path.segments.len() == 3 && owner(function).is_some_and(|it| it == "char") {
        return (quote_spanned!(span=> <::core::primitive::char>::#last), false);
    }
    let Some((known, written)) = std_trait(function) else {
        return (version.to_token_stream(), is_qualified_by_trait(function));
    };
    let of_std = known.called_version(&written, names::last(&function.path));
    let version = match &function.qself {
        Some(syn::QSelf { ty, .. }) => quote_spanned!(span=> <#ty as #of_std>::#last),
        None => quote_spanned!(span=> #of_std::#last),
    };
    (known.confirm_call(&written, version), true)
}

/// Whether a path is `<Type as Trait>::function`. With more names, it is a function of an associated type.
fn is_qualified_by_trait(function: &ExprPath) -> bool {
    function.qself.as_ref().is_some_and(|it| it.as_token.is_some() && it.position + 1 == function.path.segments.len())
}

/// Some `code` that starts with `path`, in a call of the macro that has a cure for its name.
pub fn quoting(cure: &str, path: &syn::Path, code: TokenStream) -> TokenStream {
    let first = &path.segments[0].ident;
    // The macro takes the first name for its own, which would change what these mean.
    if path.leading_colon.is_some() || first == "$crate" || first == "Self" {
        return code;
    }
    let cure = cure.split("::").map(|name| syn::Ident::new(name, first.span()));
    quote_spanned!(first.span()=> ::falx::__lang #(::#cure)*!(#code))
}

/// The `version` of an associated function, so that its error has a cure if the path names a trait without `#[device]`.
pub fn with_cure(function: &ExprPath, version: TokenStream, in_scope: &InScope) -> TokenStream {
    let ExprPath { qself, path, .. } = function;
    let len = qself.as_ref().map_or(path.segments.len() - 1, |qualified| qualified.position);
    let named = syn::Path { segments: path.segments.iter().take(len).cloned().collect(), ..*path };
    if qself.is_none() && !in_scope.has_trait(&named) {
        // A type and such a trait look alike to an import, and a type parameter cannot be imported.
        let cure = numeric::cure(function, in_scope).unwrap_or("a_trait_that_is_named_here_needs_the_device_attribute");
        return quoting(cure, path, version);
    }
    if qself.is_some() && !is_qualified_by_trait(function) {
        return version;
    }
    if named.segments.is_empty() || foreign::is_derivable(names::last(&named)) || named.segments[0].ident == "falx" {
        return version;
    }
    of_users::either(
        &named,
        &version,
        &syn::Error::new(names::last(&named).span(), of_users::NO_DEVICE_TRAIT).into_compile_error(),
    )
}

/// Names the device version of a function that belongs to a module.
///
/// A `#[device]` function shares its name with a type that holds its version. If the inner `use` finds no such type, the
/// outer one stays visible, which is that of `otherwise`. If it finds a module, the trait `past_module` may have the version.
pub fn free_version(function: &ExprPath, otherwise: &TokenStream, past_module: Option<TokenStream>) -> TokenStream {
    let span = names::last(&function.path).span();
    let version = renamed(function, names::free_device_version(span));
    let last = version.path.segments.last();
    let import = names::without_arguments(&function.path);
    if names::is_primitive(names::last(&function.path)) {
        return quote_spanned!(span=> ({ use #import as __callee; __callee::__Holder::#last }));
    }
    let callee = syn::Ident::new(if past_module.is_some() { "str" } else { "__Callee" }, span);
    let past_module = past_module.map(|version| quote!(use #version as _;));
    let find = |import: TokenStream| {
        quote_spanned!(span=> ({
            #past_module
            use ::falx::__lang::#otherwise as #callee;
            { use #import as #callee; #callee::#last }
        }))
    };
    let Some(owner) = owner(function).filter(|_| may_start_with_type(&import)) else {
        return find(import.to_token_stream());
    };
    // No code is right for both a module and a type. rustc's error for a type quotes this alias.
    let alias = syn::Ident::new("write_a_type_in_lower_case_in_angle_brackets", owner.span());
    let name = names::last(&import);
    let found = find(quote!(#alias::#name));
    importable(owner, &quote!({ use #owner as #alias; #found }))
}

/// Whether what is taken for a module is spelled like the types that mimic primitives, such as `q15` and `float3`.
fn may_start_with_type(path: &syn::Path) -> bool {
    let has_width = || path.segments[0].ident.to_string().ends_with(|last: char| last.is_ascii_digit());
    path.leading_colon.is_none() && path.segments.len() == 2 && has_width()
}

/// Keeps the import in a [`free_version`] from failing if the name is a variable's, or nothing's. Its error would mislead.
///
/// It takes two functions to hide a variable, since rustc looks past the first item for one.
pub fn importable(name: &syn::Ident, version: &TokenStream) -> TokenStream {
    quote_spanned!(name.span()=> ({ fn #name() {} { fn #name() {} #version } }))
}

/// The type that holds the library's version of the function of `std` that has this name.
pub fn of_std(function: &ExprPath) -> Option<TokenStream> {
    let name = names::last(&function.path);
    let with_module = owner(function).map(|module| format!("{module}_{name}"));
    let holder = match with_module.as_deref() {
        Some(both) if names::is_std_function_of_module(both) => format_ident!("{both}"),
        _ => names::is_std_function(name).then(|| name.clone())?,
    };
    Some(quote!(std_functions::#holder))
}
