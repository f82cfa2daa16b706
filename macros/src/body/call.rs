//! Calls and closures. A call in the shadow goes to the callee's device version, whose type names the exact instance.

use std::collections::BTreeSet;

use falx_syntax as tree;
use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{Expr, ExprPath, Member, Result};

use super::expr::{bare, start};
use super::variant::Form;
use super::{Both, Guess, Site, Translator, refuse};
use crate::names::{self, Case};
use crate::std_traits::StdTrait;

/// Whether a function belongs to a type or a trait, and not to a module.
fn is_associated(function: &ExprPath) -> bool {
    let is_type = |name: &syn::Ident| Case::of(name) != Case::Lower || names::is_number(name);
    function.qself.is_some() || function.path.segments.iter().rev().nth(1).is_some_and(|owner| is_type(&owner.ident))
}

/// The path of a function with its last name changed.
fn renamed(function: &ExprPath, name: syn::Ident) -> ExprPath {
    let mut renamed = function.clone();
    renamed.path.segments.last_mut().expect("a path has a segment").ident = name;
    renamed
}

/// Names the device version of a function that belongs to a type or a trait, and says whether a trait is named for sure.
fn associated_version(function: &ExprPath) -> (TokenStream, bool) {
    let span = names::last(&function.path).span();
    let version = renamed(function, names::device_version(names::last(&function.path)));
    let last = version.path.segments.last();
    let segments = function.path.segments.iter().take(function.path.segments.len() - 1).cloned().collect();
    let owner = syn::Path { leading_colon: None, segments };
    match (
        StdTrait::owning(&owner, names::last(&function.path)).map(|known| known.device_version(&owner)),
        &function.qself,
    ) {
        (Some(of_std), Some(syn::QSelf { ty, .. })) => (quote_spanned!(span=> <#ty as #of_std>::#last), true),
        (Some(of_std), None) => (quote_spanned!(span=> #of_std::#last), true),
        (None, qualified) => (version.to_token_stream(), qualified.as_ref().is_some_and(|by| by.as_token.is_some())),
    }
}

/// Names the device version of a function that belongs to a module.
///
/// A `#[device]` function shares its name with a type that holds its version. If the inner `use` finds no such type, the
/// outer one stays visible, which has the versions of `std`'s functions and a name that explains the error.
fn free_version(function: &ExprPath) -> TokenStream {
    let name = names::last(&function.path);
    let module = function.path.segments.iter().rev().nth(1);
    let version = match module.is_some_and(|module| module.ident == "iter") && name == "from_fn" {
        true => renamed(function, names::device_version(&syn::Ident::new("iter_from_fn", name.span()))),
        false => renamed(function, names::free_device_version(name)),
    };
    let last = version.path.segments.last();
    let import = names::without_arguments(&function.path);
    quote_spanned!(name.span()=> ({ use #import as __Callee; __Callee::#last }))
}

/// A trait that has each of these device versions, and that no type implements. When a type has no such version, rustc
/// finds this one and gives its bound's message. Otherwise it would suggest whichever version is spelled most alike.
pub fn absent_versions(versions: &BTreeSet<String>) -> Option<TokenStream> {
    let versions = versions.iter().map(|version| format_ident!("{version}"));
    (versions.len() > 0 && !names::in_library()).then(|| {
        quote! {
            trait __DeviceMethods { #(fn #versions(&self) {})* }
            impl<__Type: ?::core::marker::Sized + ::falx::__lang::HasDeviceMethod> __DeviceMethods for __Type {}
        }
    })
}

impl Translator {
    pub(super) fn call(&mut self, call: &syn::ExprCall) -> Result<Both> {
        let span = start(&call.func);
        let function = match bare(&call.func) {
            Expr::Path(path) if !self.as_variable(path).is_some_and(|name| self.scopes.calls_variable(name)) => path,
            _ => return self.apply(call),
        };
        if Case::of(names::last(&function.path)) != Case::Lower {
            let positions = (0..).map(|index| Member::Unnamed(syn::Index { index, span }));
            return self.construct(function, Form::Tuple(call.args.len()), positions.zip(&call.args), None);
        }
        refuse_allocation(function)?;
        let (lookup, version) = self.look_up(function);
        let (query, slot) = self.ask("callee", span);
        let (args, shadows) = self.list(&call.args, Self::argument)?;
        let node = tree::Expr::Call(tree::Callee { version: query, lookup }, args);
        Ok((self.at(span, node), quote_spanned!(span=> __call(#slot, #version(#(#shadows),*)).0)))
    }

    /// A call of a closure, or of any other value.
    fn apply(&mut self, call: &syn::ExprCall) -> Result<Both> {
        let span = start(&call.func);
        let (function, function_shadow) = self.expr(&call.func)?;
        let (args, shadows) = self.list(&call.args, Self::coercible)?;
        let shadow = quote_spanned!(span=> (#function_shadow)(#(#shadows),*));
        Ok((self.at(span, tree::Expr::Apply(function.into(), args)), shadow))
    }

    pub(super) fn method_call(&mut self, call: &syn::ExprMethodCall) -> Result<Both> {
        let span = call.method.span();
        let (query, slot) = self.ask("callee", span);
        let (receiver, receiver_shadow) = self.expr(&call.receiver)?;
        let (args, shadows) = self.list(&call.args, Self::argument)?;
        let version = names::device_version(&call.method);
        self.methods.insert(version.to_string());
        let turbofish = &call.turbofish;
        let callee = tree::Callee { version: query, lookup: self.member() };
        let shadow = quote_spanned!(span=> __call(#slot, #receiver_shadow.#version #turbofish(#(#shadows),*)).0);
        Ok((self.at(span, tree::Expr::Method { callee, receiver: receiver.into(), args }), shadow))
    }

    /// The library knows a user's type only by its traits, so no inherent method can come first there.
    fn member(&self) -> tree::Lookup {
        if self.in_library { tree::Lookup::Exact } else { tree::Lookup::Member }
    }

    /// An argument. A name in camel case there may be a constructor, as in `.map(Meters)`.
    fn argument(&mut self, argument: &Expr) -> Result<Both> {
        let Expr::Path(path) = argument else { return self.expr(argument) };
        let last = names::last(&path.path);
        if Case::of(last) != Case::Camel || last == "None" || self.as_variable(path).is_some() {
            return self.expr(argument);
        }
        Ok(self.named(path))
    }

    /// A function that is named, but not called.
    pub(super) fn function_value(&mut self, function: &ExprPath) -> Both {
        let span = names::last(&function.path).span();
        let (lookup, version) = self.look_up(function);
        let (query, slot) = self.ask("callee", span);
        let mut value = function.to_token_stream();
        if let (Some(outer_names), Some(name)) = (&mut self.outer_names, function.path.get_ident()) {
            outer_names.push(name.clone());
            value = quote_spanned!(span=> __listed(#value));
        }
        let shadow = quote_spanned!(span=> __function(#slot, #version, #value));
        (tree::Expr::Function(tree::Callee { version: query, lookup }), shadow)
    }

    /// How a function is looked up, and the name of its device version.
    fn look_up(&mut self, function: &ExprPath) -> Both<tree::Lookup> {
        if is_associated(function) {
            let (version, names_trait) = associated_version(function);
            if function.qself.is_none() {
                self.methods.insert(names::device_version(names::last(&function.path)).to_string());
            }
            return (if names_trait { tree::Lookup::Exact } else { self.member() }, version);
        }
        let name = names::last(&function.path);
        let version = free_version(function);
        if self.in_library || !names::is_std_function(name) {
            return (tree::Lookup::Exact, version);
        }
        let (query, slot) = self.ask("function", name.span());
        // Being unsafe, it is no `Fn`, which is how the others' generic arguments are inferred.
        if name == "transmute" {
            let path = names::without_arguments(&function.path);
            self.asides.push(quote_spanned!(name.span()=> __infer(#slot, #path::<u8, u8>);));
            return (tree::Lookup::LikeStd(query), version);
        }
        (tree::Lookup::LikeStd(query), quote_spanned!(name.span()=> __beside(#slot, #version, #function)))
    }

    pub(super) fn closure(&mut self, closure: &syn::ExprClosure) -> Result<Both> {
        let syn::ExprClosure { lifetimes, asyncness, capture, inputs_begin, inputs, inputs_end, output, body, .. } =
            closure;
        if asyncness.is_some() {
            return refuse(asyncness, "device code cannot be `async`");
        }
        let (translated, captures) = self.capturing(|this| -> Result<_> {
            let params = inputs.iter().map(|param| this.pattern(param, Site::Irrefutable, Guess::Unknown));
            Ok((params.collect::<Result<_>>()?, this.returning(|this| this.expr(body))?))
        });
        let (params, (body, body_shadow)) = translated?;
        let moves = capture.is_some();
        let owns_mutable = moves && self.scopes.any_is_mutable(&captures);
        // Unreachable code is not borrow-checked, so a type that is asked for may mention any local lifetime.
        let shadow = quote_spanned! {inputs_begin.span=>
            #lifetimes #capture #inputs_begin #inputs #inputs_end #output { loop {}; (#body_shadow) }
        };
        Ok((tree::Expr::Closure(tree::Closure { moves, params, body, captures, owns_mutable }.into()), shadow))
    }
}

/// If a function gives a closure as `impl Fn(A, B)`, its body with those types on the closure's parameters. The shadow
/// has no such bound for rustc to infer them from.
pub fn with_typed_closure(signature: &syn::Signature, block: &syn::Block) -> Option<syn::Block> {
    let syn::ReturnType::Type(_, result) = &signature.output else { return None };
    let syn::Type::ImplTrait(opaque) = &**result else { return None };
    let types = opaque.bounds.iter().find_map(|bound| match bound {
        syn::TypeParamBound::Trait(bound) => match &bound.path.segments.last()?.arguments {
            syn::PathArguments::Parenthesized(function) => Some(&function.inputs),
            _ => None,
        },
        _ => None,
    })?;
    let mut block = block.clone();
    let syn::Stmt::Expr(Expr::Closure(closure), None) = block.stmts.last_mut()? else { return None };
    for (param, syn::NamedArg { ty, .. }) in closure.inputs.iter_mut().zip(types) {
        if !matches!(param, syn::Pat::Type(_)) {
            *param = syn::Pat::Type(syn::parse_quote!(#param: #ty));
        }
    }
    Some(block)
}

fn refuse_allocation(function: &ExprPath) -> Result<()> {
    let owner = function.path.segments.iter().rev().nth(1);
    match owner.map(|owner| owner.ident.to_string()).as_deref() {
        Some("Vec" | "Box" | "String" | "Rc" | "Arc" | "HashMap") => refuse(function, super::macros::NO_HOST_HEAP),
        _ => Ok(()),
    }
}
