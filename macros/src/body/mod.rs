//! Translates the body of a function, in one pass, into a syntax tree for lowering and a shadow for rustc.
//!
//! The shadow is a copy of the body that is type-checked but never run; `falx_lang::shadow` explains it. Each method that
//! takes a piece of syntax gives both forms of that piece.

mod branch;
mod call;
mod control;
pub mod expansion;
mod expr;
mod format;
mod guess;
mod items;
mod lookup;
mod macros;
mod operator;
mod operator_methods;
mod paths;
mod pattern;
mod reach;
mod scope;
mod unlisted;
mod variant;

use std::collections::{BTreeMap, BTreeSet};

use falx_syntax as tree;
use proc_macro2::{Delimiter, Group, Ident, Literal, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{FnArg, Result};

use self::expansion::LocalMacros;
pub use self::expr::{bare, member_name};
use self::guess::Guess;
pub use self::macros::is_macro_of_std;
use self::pattern::Site;
use self::scope::Scopes;
use crate::bounds::{self, InScope};
use crate::names::{self, private};
use crate::syntax::find_type;

/// When a call that reaches a function would reach another on the host.
pub enum Caveat {
    /// If this `bool` is true, an inherent method that only the host has hides it.
    Hidden(TokenStream),
    /// It stands for this function of `std`, and for no other of that name.
    StandsFor(TokenStream),
}

/// What a body's translation depends on, besides its text.
pub struct Setting<'a> {
    /// The function's.
    pub attributes: &'a [syn::Attribute],
    pub caveat: Option<Caveat>,
    /// Whether a call of a function without `#[device]` is refused only when a kernel reaches it.
    pub waits_for_launch: bool,
    /// A trait that the shadow must not import, since that of the function's `impl` is in scope and has the same method.
    pub rival: Option<Ident>,
    /// The generics of the function's `impl` or trait.
    pub outer: Option<&'a syn::Generics>,
}

impl<'a> Setting<'a> {
    pub fn new(attributes: &'a [syn::Attribute], caveat: Option<Caveat>) -> Self {
        Self { attributes, caveat, waits_for_launch: false, rival: None, outer: None }
    }
}

/// Gives the closure that `falx_lang::shadow::__define` takes. If the function is refused, the closure holds the error, so
/// that the function still has a device version and its callers compile.
pub fn translate(signature: &syn::Signature, block: &syn::Block, setting: Setting<'_>) -> TokenStream {
    closure(signature, block, setting).unwrap_or_else(|refusal| {
        let refusal = refusal.into_compile_error();
        quote!(|_, _| { #refusal })
    })
}

fn closure(signature: &syn::Signature, block: &syn::Block, setting: Setting<'_>) -> Result<TokenStream> {
    let in_scope = InScope::of(setting.outer, signature);
    let mut translator = Translator { waits_for_launch: setting.waits_for_launch, in_scope, ..Translator::new() };
    let (function, shadow) = translator.function(signature, block, setting.caveat)?;
    let depth = control::depth(setting.attributes)?;
    let confirmations = bounds::confirm_signature(signature);
    Ok(define(translator, &tree::Function { depth, ..function }, &quote!(#confirmations #shadow), setting.rival))
}

/// Likewise for the closure of `launch!` or `function!`, written as a function, which must use no outer variable.
pub fn translate_closure(name: String, signature: &syn::Signature, block: &syn::Block) -> Result<TokenStream> {
    let mut translator = Translator { outer_names: Some(Vec::new()), ..Translator::new() };
    let (function, shadow) = translator.function(signature, block, None)?;
    unlisted::refuse_variables(block, translator.outer_names.as_deref().unwrap_or_default())?;
    Ok(define(translator, &tree::Function { name, ..function }, &shadow, None))
}

fn define(
    translator: Translator,
    function: &tree::Function,
    shadow: &TokenStream,
    rival: Option<Ident>,
) -> TokenStream {
    let rival = rival.map(|name| quote!(enum #name {}));
    let function = Literal::byte_string(&function.to_bytes());
    let recorder = private("__queries");
    let absent = lookup::absent_versions(&translator.methods);
    let own_methods = translator.own_methods();
    let Translator { signature, queries, .. } = translator;
    let slots = Vec::from_iter((0..queries.len()).map(|position| slot(tree::Query(position))));
    let answers = items::reading_statics(quote!(#(#slots = #queries;)*));
    // The queries come last, since rustc goes over each bound that it cannot yet check again and again until it can.
    quote! {
        |#recorder, #signature| {
            use ::falx::__lang::shadow::*;
            #rival
            #absent
            #own_methods
            #(let #slots;)*
            '__shadow: {
                break '__shadow;
                unsafe { #shadow }
            }
            #answers
            #function
        }
    }
}

fn refuse_signature(signature: &syn::Signature) -> Result<()> {
    if let Some(keyword) = signature.asyncness {
        return refuse(keyword, "device code cannot be `async`; await the launch on the host instead");
    }
    find_type(signature.clone(), needs_dispatch).map_or(Ok(()), |ty| refuse(ty, NO_DYN))
}

/// Whether a type is a `dyn` of anything but a closure's trait. Lowering knows which closure a value is, whatever its type.
pub fn needs_dispatch(ty: &syn::Type) -> bool {
    let is_callable = |bound: &syn::TypeParamBound| matches!(bound, syn::TypeParamBound::Trait(it) if ["Fn", "FnMut"].iter().any(|name| names::last(&it.path) == name));
    matches!(ty, syn::Type::TraitObject(object) if !object.bounds.iter().any(is_callable))
}

pub const NO_DYN: &str =
    "device code has no `dyn` but that of `Fn` and `FnMut`; use a generic parameter, `impl Trait` or an enum";

fn refuse<T>(syntax: impl ToTokens, message: &str) -> Result<T> {
    Err(syn::Error::new_spanned(syntax, message))
}

/// The tokens less every `#[unroll]`.
pub fn without_unroll(tokens: TokenStream) -> TokenStream {
    // rustc prints tokens far faster than a macro, which is built with no optimisation, can walk them. And a fragment of
    // a `macro_rules!` keeps its precedence in tokens that are left alone.
    if !tokens.to_string().contains("unroll") {
        return tokens;
    }
    let is_unroll = |group: &Group| {
        group.delimiter() == Delimiter::Bracket
            && matches!(group.stream().into_iter().next(), Some(TokenTree::Ident(name)) if name == "unroll")
    };
    let mut kept = Vec::new();
    for token in tokens {
        match (kept.last(), token) {
            (Some(TokenTree::Punct(hash)), TokenTree::Group(group)) if hash.as_char() == '#' && is_unroll(&group) => {
                kept.pop();
            }
            (_, TokenTree::Group(group)) => {
                let mut rebuilt = Group::new(group.delimiter(), without_unroll(group.stream()));
                rebuilt.set_span(group.span());
                kept.push(rebuilt.into());
            }
            (_, other) => kept.push(other),
        }
    }
    kept.into_iter().collect()
}

/// The variable in the shadow whose type answers a query.
fn slot(query: tree::Query) -> Ident {
    private(&format!("__slot{}", query.0))
}

/// A piece of syntax as a node of the tree, and as its shadow.
type Both<T = tree::Expr> = (T, TokenStream);

struct Translator {
    /// The call that records the answer to each query.
    queries: Vec<TokenStream>,
    /// The files that locations refer to.
    files: Vec<String>,
    scopes: Scopes,
    /// Statements that only check a guess or name a constant, for the start of the innermost block of the shadow.
    asides: Vec<TokenStream>,
    /// Whether an enclosing block declares items, which the calls in `queries` cannot see.
    has_items: bool,
    /// The names of primitive types that an aside has checked.
    checked_casts: Vec<String>,
    /// How many parts of the pattern being translated have been reached.
    parts_reached: usize,
    unsettled: Vec<variant::Unsettled>,
    /// In a closure that is written among host code: each name that has been taken for a function's, and is not called.
    outer_names: Option<Vec<Ident>>,
    in_library: bool,
    /// The shadow's variable for the function's signature.
    signature: Ident,
    /// The device versions that the shadow looks up by a type or a receiver.
    methods: BTreeSet<String>,
    repeated: reach::Repeated,
    /// See [`Self::first_mention`].
    mentions: BTreeMap<String, Span>,
    /// See [`Setting`].
    waits_for_launch: bool,
    /// Empty in the expansion of a macro.
    in_scope: InScope,
    /// In the expansion of a macro, the name in the outermost call.
    origin: Option<Ident>,
    local_macros: LocalMacros,
}

impl Translator {
    fn new() -> Self {
        Self {
            queries: Vec::new(),
            files: Vec::new(),
            scopes: Scopes::default(),
            asides: Vec::new(),
            has_items: false,
            checked_casts: Vec::new(),
            parts_reached: 0,
            unsettled: Vec::new(),
            outer_names: None,
            in_library: names::in_library(),
            signature: private("__signature"),
            methods: BTreeSet::new(),
            repeated: reach::Repeated::new(),
            mentions: BTreeMap::new(),
            waits_for_launch: false,
            in_scope: InScope::default(),
            origin: None,
            local_macros: LocalMacros::default(),
        }
    }

    fn function(
        &mut self,
        signature: &syn::Signature,
        block: &syn::Block,
        caveat: Option<Caveat>,
    ) -> Result<Both<tree::Function>> {
        refuse_signature(signature)?;
        let span = signature.ident.span();
        let caveat = caveat.map(|caveat| match caveat {
            Caveat::Hidden(is_hidden) => self.ask_with("hidden", span, is_hidden).0,
            Caveat::StandsFor(function) => self.ask_with("stands_for", span, function).0,
        });
        let (params, param_shadows) = self.list(&signature.inputs, Self::param)?;
        let typed = call::with_typed_closure(signature, block);
        let (body, body_shadow) = self.returning(|this| this.block(typed.as_ref().unwrap_or(block), None))?;
        let body = self.at(span, body);
        let name = signature.ident.unraw().to_string();
        let signature = &self.signature;
        let shadow = quote! {
            let (#(#param_shadows,)*) = __arguments(#signature);
            __return(#signature, #body_shadow)
        };
        Ok((self.finish(name, caveat, params, body), shadow))
    }

    fn finish(
        &mut self,
        name: String,
        caveat: Option<tree::Query>,
        params: Vec<tree::Pat>,
        body: tree::Expr,
    ) -> tree::Function {
        let files = std::mem::take(&mut self.files);
        tree::Function { name, files, caveat, overflow: self.overflow(), depth: None, params, body }
    }

    fn param(&mut self, param: &FnArg) -> Result<Both<tree::Pat>> {
        match param {
            FnArg::Receiver(receiver) => {
                let name = Ident::new("self", receiver.self_token.span);
                let pattern = self.binding(&name, receiver.mutability.is_some());
                Ok((pattern, scope::in_shadow(&name).into_token_stream()))
            }
            FnArg::Typed(typed) => {
                let pattern = self.pattern(&typed.pat, Site::Irrefutable, Guess::of_type(&typed.ty))?;
                Ok((pattern, typed.pat.to_token_stream()))
            }
        }
    }

    /// Makes a query that the method `kind` of `Queries` answers, and gives it with its slot. rustc reports an unmet
    /// bound of that method at `span`.
    fn ask(&mut self, kind: &str, span: Span) -> (tree::Query, Ident) {
        self.ask_with(kind, span, TokenStream::new())
    }

    /// Likewise, for a method that takes arguments.
    fn ask_with(&mut self, kind: &str, span: Span, arguments: TokenStream) -> (tree::Query, Ident) {
        let kind = Ident::new(kind, span);
        let recorder = Ident::new("__queries", Span::mixed_site().located_at(span));
        let query = tree::Query(self.queries.len());
        // The parentheses give the call the user's span. rustc then sees that a callee's unmet bound has been reported.
        self.queries.push(quote_spanned!(span=> (#recorder).#kind(#arguments)));
        (query, slot(query))
    }

    /// Says where an expression is. The library's have no place, and nor have a macro's own, so that a fault there is
    /// reported at the user's call.
    fn at(&mut self, span: Span, expr: tree::Expr) -> tree::Expr {
        let is_macros = self.origin.as_ref().is_some_and(|call| scope::hygiene(call.span()) != scope::hygiene(span));
        if self.in_library || is_macros {
            return expr;
        }
        let span = span.unwrap();
        let path = span.file();
        let file = self.files.iter().position(|known| *known == path).unwrap_or_else(|| {
            self.files.push(path);
            self.files.len() - 1
        });
        tree::Expr::At(tree::Location { file, line: span.line() as u32, column: span.column() as u32 }, expr.into())
    }

    /// Translates each item, and gives the nodes apart from the shadows.
    fn list<I, T>(
        &mut self,
        items: impl IntoIterator<Item = I>,
        mut translate: impl FnMut(&mut Self, I) -> Result<Both<T>>,
    ) -> Result<(Vec<T>, Vec<TokenStream>)> {
        let mut nodes = Vec::new();
        let mut shadows = Vec::new();
        for item in items {
            let (node, shadow) = translate(self, item)?;
            nodes.push(node);
            shadows.push(shadow);
        }
        Ok((nodes, shadows))
    }

    /// Translates an expression that may be absent.
    fn optional(&mut self, expr: Option<&syn::Expr>) -> Result<(Option<Box<tree::Expr>>, Option<TokenStream>)> {
        let Some(expr) = expr else { return Ok((None, None)) };
        let (node, shadow) = self.expr(expr)?;
        Ok((Some(node.into()), Some(shadow)))
    }
}
