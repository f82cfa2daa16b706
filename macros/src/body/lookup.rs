//! Finds the device version of a function by its name, and has rustc tell a function from what is spelled like one.

use std::collections::BTreeSet;

use falx_syntax as tree;
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ExprPath;
use syn::ext::IdentExt;

use super::paths::{
    associated_version, free_version, importable, is_associated, of_std, owner, quoting, std_trait, with_cure,
};
use super::{Both, Translator};
use crate::names::{self, private};
use crate::numeric::{self, associated};

/// The most arguments that `falx_lang::library::absent` has a function for.
const MOST_TO_ABSENT: usize = 6;

/// What becomes of a name of a module's function that has no device version.
#[derive(Clone, Copy)]
enum Otherwise {
    Refused,
    RefusedAtLaunch {
        arity: usize,
    },
    /// It may be a variable's.
    Unlisted,
}

/// Gives `version`, once a call of both has inferred the generic arguments of the host's function. Either may be unsafe,
/// and so no `Fn`.
fn beside_host(version: &TokenStream, function: &TokenStream, arity: usize) -> TokenStream {
    let [on_device, on_host] = ["__device_function", "__host_function"].map(private);
    let arguments = Vec::from_iter((0..arity).map(|position| private(&format!("__argument{position}"))));
    quote!(({
        let #on_device = #version;
        let #on_host = #function;
        let (#(#arguments,)*) = __any(());
        __results(#on_device(#(#arguments),*), unsafe { #on_host(#(#arguments),*) }).__unify();
        #on_device
    }))
}

/// Traits that have the device versions of these methods, and that no type implements. When a type has no such version, rustc
/// finds one here and gives its bound's message, or at least quotes its name. Otherwise it would suggest whichever version
/// is spelled most alike.
pub fn absent_versions(methods: &BTreeSet<String>) -> Option<TokenStream> {
    const CURE: &str = "__put_the_device_attribute_on_this_methods_impl_or_trait";
    if names::in_library() {
        return None;
    }
    let declare = |name: Ident, methods: &[&String], bound: TokenStream| {
        let versions = methods.iter().map(|method| names::device_version(&format_ident!("{method}")));
        quote! {
            trait #name { #(fn #versions(&self) {})* }
            impl<__Type: ?::core::marker::Sized + #bound> #name for __Type {}
        }
    };
    let mut declared = TokenStream::new();
    let mut others = Vec::new();
    for method in methods {
        let Some(message) = numeric::message_if_absent(method) else {
            others.push(method);
            continue;
        };
        // Of a reference, rustc quotes only this name.
        let bound = format_ident!("__{method}_needs_the_device_attribute_or_a_path_that_starts_with_num_traits");
        declared.extend(quote!(#message trait #bound {}));
        declared.extend(declare(format_ident!("{CURE}_{method}"), &[method], quote!(#bound)));
    }
    if !others.is_empty() {
        declared.extend(declare(format_ident!("{CURE}"), &others, quote!(::falx::__lang::HasDeviceMethod)));
    }
    Some(declared)
}

impl Translator {
    /// The library knows a user's type only by its traits, so no inherent method can come first there.
    pub(super) fn member(&self) -> tree::Lookup {
        if self.in_library { tree::Lookup::Exact } else { tree::Lookup::Member }
    }

    /// Whether a name may lead to a method of another crate's trait, whose device version is inherent.
    fn may_be_foreign(&self, function: &ExprPath) -> bool {
        let is_users = match &function.qself {
            Some(qualified) => !matches!(*qualified.ty, syn::Type::Infer(_)),
            None => owner(function).is_some_and(|owner| !names::is_number(owner)),
        };
        let is_users = is_users || !associated::functions(function, &self.in_scope).is_empty();
        is_users && !self.in_library && is_associated(function) && !associated_version(function).1
    }

    /// A call of a function by its name, given the shadows of its arguments.
    pub(super) fn called(&mut self, function: &ExprPath, span: Span, arguments: &[TokenStream]) -> Both<tree::Callee> {
        let arity = arguments.len();
        let is_plain = function.path.segments.iter().all(|segment| segment.arguments.is_none());
        let otherwise = match self.waits_for_launch && is_plain && arity <= MOST_TO_ABSENT {
            true => Otherwise::RefusedAtLaunch { arity },
            false => Otherwise::Refused,
        };
        let (lookup, mut version) = self.look_up(function, otherwise);
        if self.may_be_foreign(function) {
            let (query, slot) = self.ask("associated", span);
            let version = beside_host(&version, &quote!(__on_host(#slot, #function)), arity);
            let shadow = quote_spanned!(span=> __associated(#slot, #version(#(#arguments),*)).0);
            return (tree::Callee { version: query, lookup }, shadow);
        }
        if let tree::Lookup::LikeStd(query) = lookup {
            let slot = super::slot(query);
            version = beside_host(&version, &quote!(__infer(#slot, #function)), arity);
        }
        let (query, slot) = self.ask("callee", span);
        (tree::Callee { version: query, lookup }, quote_spanned!(span=> __call(#slot, #version(#(#arguments),*)).0))
    }

    /// A name in lower case that is no variable, and is not called: a function, or else a constant.
    pub(super) fn lower_case(&mut self, path: &ExprPath) -> Both {
        let may_be_unlisted = self.outer_names.is_some() && path.path.get_ident().is_some();
        let is_known = of_std(path).is_some() || numeric::function_version(&path.path).is_some();
        if self.in_library || may_be_unlisted || is_associated(path) || is_known {
            return self.function_value(path);
        }
        let span = names::last(&path.path).span();
        let mut version = free_version(path, &quote!(NoVersion), None);
        // Where a macro may have declared a variable of this name, the import is what checks that none has.
        if let Some(name) =
            path.path.get_ident().filter(|name| *name != "self" && !self.has_items && self.origin.is_none())
        {
            version = importable(name, &version);
        }
        let (query, slot) = self.ask("lower_case", span);
        (tree::Expr::Constant(query), quote_spanned!(span=> (__named(#slot, #version, || &#path, #path),).0))
    }

    /// A name with a capital that is called: a constructor, or else a `#[device]` function.
    ///
    /// A pattern with braces gives either the type that the one makes, or the type that holds the other's version.
    pub(super) fn capitalised(&mut self, path: &ExprPath) -> Both {
        let span = names::last(&path.path).span();
        let first = self.first_mention(&path.path);
        let (query, slot) = self.ask("capitalised", first);
        let ty = names::without_arguments(&path.path);
        let pattern =
            quoting("a_function_that_is_called_here_needs_the_device_attribute", &path.path, quote!(#ty { .. }));
        let [function, namesake] = ["__function", "__namesake"].map(private);
        let shadow = quote_spanned!(span=> {
            let #function = #path;
            let #namesake = __any(());
            if let #pattern = #namesake {}
            __version_or_constructor(#slot, #function, #namesake.__version(__parameters(#function)))
        });
        (tree::Expr::Constant(query), shadow)
    }

    /// `Type::Name` that is called. It is taken for a variant, and is refused if it turns out to be a function.
    pub(super) fn associated_constructor(&mut self, path: &ExprPath) -> Both {
        let first = self.first_mention(&path.path);
        let (query, slot) = self.ask("constructor", first);
        (tree::Expr::Constant(query), quote_spanned!(names::last(&path.path).span()=> __infer(#slot, #path)))
    }

    fn function_value(&mut self, function: &ExprPath) -> Both {
        let span = names::last(&function.path).span();
        let outer_name = function.path.get_ident().filter(|_| self.outer_names.is_some());
        let otherwise = if outer_name.is_some() { Otherwise::Unlisted } else { Otherwise::Refused };
        let (lookup, version) = self.look_up(function, otherwise);
        if self.may_be_foreign(function) {
            let (query, slot) = self.ask("associated", span);
            let shadow = quote_spanned!(span=> __associated_function(#slot, #version, #function));
            return (tree::Expr::Function(tree::Callee { version: query, lookup }), shadow);
        }
        let (query, slot) = self.ask("callee", span);
        let mut value = function.to_token_stream();
        let [checked, passed] = ["__checked", "__passed"].map(private);
        if let (Some(outer_names), Some(name)) = (&mut self.outer_names, outer_name) {
            outer_names.push(name.clone());
            value = checked.to_token_stream();
        }
        if let tree::Lookup::LikeStd(on_host) = lookup {
            let on_host = super::slot(on_host);
            value = quote_spanned!(span=> __infer(#on_host, #value));
        }
        let shadow = match outer_name {
            Some(name) => quote_spanned!(span=> ({
                let (#checked, #passed) = __listed(#name);
                #version.__function(#slot, #value);
                #passed
            })),
            None => quote_spanned!(span=> __function(#slot, #version, #value)),
        };
        (tree::Expr::Function(tree::Callee { version: query, lookup }), shadow)
    }

    /// The caller has to settle the query of a [`tree::Lookup::LikeStd`].
    fn look_up(&mut self, function: &ExprPath, otherwise: Otherwise) -> Both<tree::Lookup> {
        let name = names::last(&function.path);
        if is_associated(function) {
            let (version, names_trait) = associated_version(function);
            if function.qself.is_none() {
                self.methods.insert(name.unraw().to_string());
            }
            let is_librarys = owner(function).is_some_and(names::is_number) || std_trait(function).is_some();
            let version =
                if self.in_library || is_librarys { version } else { with_cure(function, version, &self.in_scope) };
            let version = numeric::method_version(function, &version, &self.in_scope).unwrap_or(version);
            let version = associated::with_functions(&associated::functions(function, &self.in_scope), version);
            return (if names_trait { tree::Lookup::Exact } else { self.member() }, version);
        }
        if let Some(version) = numeric::function_version(&function.path) {
            return (tree::Lookup::Exact, version);
        }
        let known = of_std(function).or_else(|| numeric::stand_in(&function.path, &self.in_scope));
        let (stand_in, is_callable) = match (known, otherwise) {
            (Some(of_std), _) => (of_std, true),
            (None, Otherwise::RefusedAtLaunch { arity }) => {
                let absent = format_ident!("takes_{arity}");
                (quote!(absent::#absent), true)
            }
            (None, Otherwise::Refused) => (quote!(FunctionWithoutDeviceAttribute), false),
            (None, Otherwise::Unlisted) => (quote!(NoVersion), false),
        };
        let lookup = match is_callable && !self.in_library {
            true => tree::Lookup::LikeStd(self.ask("function", name.span()).0),
            false => tree::Lookup::Exact,
        };
        // Only such a lookup checks whose function the host calls.
        let past_module = numeric::past_module(&function.path).filter(|_| matches!(lookup, tree::Lookup::LikeStd(_)));
        let mut version = free_version(function, &stand_in, past_module);
        if self.outer_names.is_some() && function.path.get_ident().is_some() {
            version = importable(name, &version);
        }
        (lookup, version)
    }
}
