//! Calls and closures. A call in the shadow goes to the callee's device version, whose type names the exact instance.

use falx_syntax as tree;
use quote::quote_spanned;
use syn::ext::IdentExt;
use syn::{Expr, ExprPath, Member, Result};

use super::expr::{bare, start};
use super::operator_methods::with_operator;
use super::variant::{Form, MOST_FIELDS, is_certain};
use super::{Both, Guess, Site, Translator, refuse};
use crate::names::{self, Case};
use crate::numeric;

impl Translator {
    pub(super) fn call(&mut self, call: &syn::ExprCall) -> Result<Both> {
        let span = start(&call.func);
        let function = match bare(&call.func) {
            Expr::Path(path) if !self.as_variable(path).is_some_and(|name| self.scopes.calls_variable(name)) => path,
            value => {
                let value = self.expr(value)?;
                return self.apply(value, call);
            }
        };
        if self.is_constructor(function, call.args.len()) {
            if function.path.segments.len() > 1 && !self.in_library && call.args.len() <= MOST_FIELDS {
                let value = self.associated_constructor(function);
                return self.apply(value, call);
            }
            let positions = (0..).map(|index| Member::Unnamed(syn::Index { index, span }));
            return self.construct(function, Form::Tuple(call.args.len()), positions.zip(&call.args), None);
        }
        if self.is_capitalised(function, call.args.len()) {
            let value = self.capitalised(function);
            return self.apply(value, call);
        }
        refuse_allocation(function)?;
        let (args, shadows) = self.list(&call.args, Self::argument)?;
        let (callee, shadow) = self.called(function, span, &shadows);
        Ok((self.at(span, tree::Expr::Call(callee, args)), shadow))
    }

    /// Whether a name is spelled as a constructor's. That of `<Type>::Name` is always a function's.
    fn is_capitalised(&self, function: &ExprPath, arity: usize) -> bool {
        let in_scope = self.origin.is_none().then_some(&self.in_scope);
        let is_constant = arity == 0 && numeric::is_constant(function, in_scope);
        function.qself.is_none() && !is_constant && Case::of(names::last(&function.path)) != Case::Lower
    }

    /// Whether what is called is taken for a struct or a variant, and rustc is not asked if it is a function.
    pub(super) fn is_constructor(&self, function: &ExprPath, arity: usize) -> bool {
        self.is_capitalised(function, arity) && (is_certain(&function.path) || self.in_library || arity > MOST_FIELDS)
    }

    /// A call of a closure, or of any other value.
    fn apply(&mut self, (function, function_shadow): Both, call: &syn::ExprCall) -> Result<Both> {
        let span = start(&call.func);
        let (args, shadows) = self.list(&call.args, Self::coercible)?;
        let shadow = quote_spanned!(span=> (#function_shadow)(#(#shadows),*));
        Ok((self.at(span, tree::Expr::Apply(function.into(), args)), shadow))
    }

    pub(super) fn method_call(&mut self, call: &syn::ExprMethodCall) -> Result<Both> {
        let span = call.method.span();
        // Whatever the library has for its own types needs no trait in scope.
        let may_be_foreign = !self.in_library && self.guess(&call.receiver) == Guess::Unknown;
        let (query, slot) = self.ask(if may_be_foreign { "method" } else { "callee" }, span);
        let (receiver, receiver_shadow) = self.receiver(&call.receiver)?;
        let (args, shadows) = self.list(&call.args, Self::argument)?;
        let version = names::device_version(&call.method);
        self.methods.insert(call.method.unraw().to_string());
        let turbofish = &call.turbofish;
        let callee = tree::Callee { version: query, lookup: self.member() };
        let called = with_operator(call, quote_spanned!(span=> #receiver_shadow.#version #turbofish(#(#shadows),*)));
        let called = numeric::with_as_primitive(&call.method, called, &self.in_scope);
        let shadow = match may_be_foreign.then(|| self.on_stand_ins(&slot, &call.method, args.len())) {
            Some(again) => quote_spanned!(span=> __method(#slot, #called, #again).0),
            None => quote_spanned!(span=> __call(#slot, #called).0),
        };
        Ok((self.at(span, tree::Expr::Method { callee, receiver: receiver.into(), args }), shadow))
    }

    /// An argument. A name in camel case there may be a constructor, as in `.map(Meters)`.
    fn argument(&mut self, argument: &Expr) -> Result<Both> {
        // Lowering has its type from the callee.
        let Expr::Path(path) = argument else { return self.expr_under(argument, None) };
        let last = names::last(&path.path);
        if Case::of(last) != Case::Camel || last == "None" || self.as_variable(path).is_some() {
            return self.expr(argument);
        }
        Ok(self.named(path))
    }

    pub(super) fn closure(&mut self, closure: &syn::ExprClosure) -> Result<Both> {
        let syn::ExprClosure { lifetimes, asyncness, capture, inputs_begin, inputs, inputs_end, output, body, .. } =
            closure;
        if asyncness.is_some() {
            return refuse(asyncness, "device code cannot be `async`");
        }
        let (translated, captures) = self.capturing(|this| -> Result<_> {
            let params = inputs.iter().map(|param| this.pattern(param, Site::Irrefutable, Guess::Unknown));
            Ok((params.collect::<Result<_>>()?, this.returning(|this| this.expr_under(body, None))?))
        });
        let (params, translated) = translated?;
        let (body, body_shadow) =
            if captures.is_empty() { translated } else { self.with_result_type(body, translated) };
        let moves = capture.is_some();
        let owns_mutable = moves && self.scopes.any_is_mutable(&captures);
        // Unreachable code is not borrow-checked, so a type that is asked for may mention any local lifetime.
        let shadow = quote_spanned! {inputs_begin.span=>
            #lifetimes #capture #inputs_begin #inputs #inputs_end #output { loop {}; (#body_shadow) }
        };
        Ok((tree::Expr::Closure(tree::Closure { moves, params, body, captures, owns_mutable }.into()), shadow))
    }

    /// Asks for the type of a closure's result, if that may be a captured reference which rustc coerces.
    fn with_result_type(&mut self, body: &Expr, (node, shadow): Both) -> Both {
        let is_computed = matches!(bare(body), Expr::Binary(_) | Expr::Call(_) | Expr::Index(_) | Expr::MethodCall(_));
        if is_computed || self.in_library {
            return (node, shadow);
        }
        // The last value takes the type that rustc has settled on for all that are returned before it.
        let span = start(body);
        let (node, last) = self.with_type((node, quote_spanned!(span=> __any(()))), None, span);
        (node, quote_spanned!(span=> { return (#shadow); #last }))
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
