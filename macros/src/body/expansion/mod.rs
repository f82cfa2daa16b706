//! Calls of a user's own macros.
//!
//! A procedural macro cannot expand another, so the call stays in the shadow, where rustc expands it in place, with all
//! of its hygiene. The macro's [twin rules](crate::rules) pass the result to [`translate`], which makes a tree, a shadow
//! and queries of it, as of a function's body. The caller's tree asks for that tree, and lowering runs it in the
//! caller's frame. No call waits for another, so a body may hold any number of them.
//!
//! The caller cannot see what a macro does, and the expansion cannot see around it. So the call carries a [`Context`]:
//!
//! - The variables that the expansion may name, which are those spelled in its arguments or in a macro that the function
//!   defines, and what it may jump to.
//! - For a statement, an *export* for each name in the arguments, since the macro may declare it, as in `let $x = 1;`.
//!   An export is a new variable of the caller's, which the expansion makes an alias of what the name means at its end.

mod context;

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use falx_syntax::{self as tree, Variable};
use proc_macro2::{Ident, Literal, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::parse::{ParseStream, Parser};
use syn::visit_mut::VisitMut;
use syn::{Expr, ItemMacro, Macro, Result, Stmt, UnOp};

use self::context::{Context, Position};
use super::expr::{CastTo, bare};
use super::scope::{Declared, Scopes};
use super::{Both, Translator, items, lookup, slot};
use crate::conditions::is_cfg;
use crate::names::{self, Case, private};
use crate::syntax::words;
use crate::{conditions, fragments, rules};

/// The macros that a function defines in its body.
#[derive(Clone, Default)]
pub struct LocalMacros {
    pub names: BTreeSet<String>,
    /// Every word in them. Unlike a module's macro, they can name the function's variables.
    pub words: BTreeSet<String>,
}

/// Gives the shadow of what a macro has expanded to, which follows the context of its call.
pub fn translate(tokens: TokenStream) -> Result<TokenStream> {
    let parse = |input: ParseStream| Ok((input.parse::<Context>()?, input.parse::<TokenStream>()?));
    let (context, body) = parse.parse2(tokens)?;
    if let Some(choice) = conditions::choose(&body, |body| quote!(::falx::__lang::expansion! { #context #body })) {
        return Ok(choice);
    }
    let mut translator = Translator::within(&context);
    match &context.position {
        Position::Value { earlier, cast } => {
            let body = if earlier.is_empty() { body } else { quote!({ #earlier #body }) };
            // A brace macro that ends a block may give statements.
            let mut value = syn::parse2(body.clone()).or_else(|_| syn::parse2(quote!({ #body })))?;
            fragments::parenthesise(|walk| walk.visit_expr_mut(&mut value));
            if let Some((earlier, last)) = translator.as_repeated_calls(&value) {
                let position = Position::Value { earlier: quote!(#(#earlier)*), cast: cast.clone() };
                return Ok(twin_call(last, &Context { position, ..context.clone() }));
            }
            translator.expanded_value(&context, &value, cast.as_ref())
        }
        Position::Statement { exports } => {
            let mut all = syn::Block::parse_within.parse2(body)?;
            fragments::parenthesise(|walk| all.iter_mut().for_each(|statement| walk.visit_stmt_mut(statement)));
            translator.expanded_statements(&context, all, exports)
        }
    }
}

/// A call that only a twin rule matches. The arguments pass untouched, so that rustc still knows what each fragment is.
fn twin_call(call: &Macro, context: &Context) -> TokenStream {
    let Macro { path, bang_token, tokens, .. } = call;
    let span = names::last(path).span();
    let mark = rules::mark(span);
    quote_spanned!(span=> #path #bang_token (#mark #context (#tokens)))
}

/// Every name among some tokens, at any depth.
fn names_in(tokens: TokenStream) -> Vec<Ident> {
    let each = tokens.into_iter().flat_map(|token| match token {
        TokenTree::Group(group) => names_in(group.stream()),
        TokenTree::Ident(name) if syn::parse2::<Ident>(name.to_token_stream()).is_ok() => vec![name],
        _ => Vec::new(),
    });
    each.collect()
}

fn is_place(expr: &Expr) -> bool {
    match bare(expr) {
        Expr::Path(_) | Expr::Field(_) | Expr::Index(_) => true,
        Expr::Unary(unary) => matches!(unary.op, UnOp::Deref(_)),
        _ => false,
    }
}

/// The caller's side.
impl Translator {
    /// A `macro_rules!` in a body, which needs no `#[device]` of its own.
    pub(super) fn define_macro(&mut self, definition: &ItemMacro) -> Result<TokenStream> {
        let words = words(&definition.mac.tokens);
        let bindings = self.scopes.pin(&words);
        self.local_macros.names.extend(definition.ident.as_ref().map(Ident::to_string));
        self.local_macros.words.extend(words);
        let mut definition = definition.clone();
        definition.attrs.retain(is_cfg);
        let definition = rules::expand(&definition)?;
        Ok(quote!(#bindings #definition))
    }

    pub(super) fn own_macro(&mut self, call: &Macro, cast: CastTo) -> Both {
        let cast = cast.map(|cast| match cast {
            tree::ScalarType::Asked(query) => slot(query).into_token_stream(),
            tree::ScalarType::Spelled(primitive) => {
                let primitive = format_ident!("{}", format!("{primitive:?}").to_lowercase());
                quote!(__slot_of::<::core::primitive::#primitive>())
            }
        });
        self.expansion(call, |_| Position::Value { earlier: TokenStream::new(), cast })
    }

    pub(super) fn own_macro_statement(&mut self, call: &Macro) -> Both {
        self.expansion(call, |this| {
            let mut names = names_in(call.tokens.clone());
            names.retain(|name| Case::of(name) == Case::Lower || this.scopes.is_variable(name));
            let (exports, asides) = this.scopes.export(&names);
            this.asides.push(asides);
            Position::Statement { exports }
        })
    }

    fn expansion(&mut self, call: &Macro, position: impl FnOnce(&mut Self) -> Position) -> Both {
        let name = names::last(&call.path);
        let (query, slot) = self.ask("expansion", name.span());
        let mentioned = words(&call.tokens);
        let variables = self.scopes.lend(|word| mentioned.contains(word) || self.local_macros.words.contains(word));
        // Expansions share their function's frame, so each numbers its variables from a place of its own.
        let mut hasher = DefaultHasher::new();
        (self.scopes.first_own(), query.0).hash(&mut hasher);
        let context = Context {
            slot,
            signature: self.signature.clone(),
            origin: self.origin.clone().unwrap_or_else(|| name.clone()),
            first_own: Variable(u128::from(hasher.finish()) << 32),
            variables,
            targets: self.scopes.targets().to_vec(),
            local_macros: self.local_macros.clone(),
            position: position(self),
        };
        (self.at(name.span(), tree::Expr::Expansion(query)), twin_call(call, &context))
    }
}

/// The expansion's side.
impl Translator {
    fn within(context: &Context) -> Self {
        Self {
            scopes: Scopes::within(context.first_own, context.variables.clone(), context.targets.clone()),
            signature: context.signature.clone(),
            origin: Some(context.origin.clone()),
            local_macros: context.local_macros.clone(),
            ..Self::new()
        }
    }

    /// Splits a block that only calls one macro again and again, as `cfg_if!` does, before its last call.
    ///
    /// That is expanded first, since the one before it gives the value if it expands to nothing. A call of another macro
    /// could not be, as an earlier one might define it.
    fn as_repeated_calls<'a>(&self, value: &'a Expr) -> Option<(&'a [Stmt], &'a Macro)> {
        let Expr::Block(syn::ExprBlock { label: None, block, .. }) = value else { return None };
        let (Stmt::Macro(last), earlier) = block.stmts.split_last()? else { return None };
        let name = last.mac.path.to_token_stream().to_string();
        let is_alike = |statement: &Stmt| {
            matches!(statement, Stmt::Macro(syn::StmtMacro { attrs, mac, semi_token: None })
                if attrs.is_empty() && mac.path.to_token_stream().to_string() == name)
        };
        (!earlier.is_empty() && self.is_own_macro(&last.mac) && block.stmts.iter().all(is_alike))
            .then_some((earlier, &last.mac))
    }

    fn expanded_value(&mut self, context: &Context, value: &Expr, cast: Option<&TokenStream>) -> Result<TokenStream> {
        // Only the inner macro can tell whether it is a place.
        if let Expr::Macro(inner) = bare(value)
            && self.is_own_macro(&inner.mac)
        {
            return Ok(twin_call(&inner.mac, context));
        }
        let cast = cast.map(|outer| {
            let (query, slot) = self.ask("scalar", context.origin.span());
            self.asides.push(quote!([#slot, #outer];));
            tree::ScalarType::Asked(query)
        });
        // An inner macro asks for its own type where that is needed.
        let is_plain = cast.is_some() || ends_with_macro(value);
        let (node, shadow) = if is_plain { self.expr_under(value, cast)? } else { self.expr(value)? };
        let preamble = self.preamble(context, node);
        let absent = lookup::absent_versions(&self.methods);
        Ok(match is_place(value) {
            true => quote!((*{ #absent #preamble __place(&(#shadow)) })),
            false => quote!(({ #absent #preamble (#shadow) })),
        })
    }

    fn expanded_statements(&mut self, context: &Context, all: Vec<Stmt>, exports: &[Declared]) -> Result<TokenStream> {
        self.check_items(&all)?;
        self.has_items = self.may_declare_items(&all);
        let exported = exports.iter().map(|export| export.name.clone()).collect();
        let (mut nodes, shadow) = self.statements_before(&all, all.len(), exported)?;
        let (aliases, proofs) = self.scopes.resolve(exports);
        nodes.extend(aliases);
        let preamble = self.preamble(context, tree::Expr::Block(nodes, None));
        let statements = quote!(#preamble #shadow; #proofs);
        // Only statements that declare nothing can have a block of their own, as the trait needs.
        if self.has_items || all.iter().any(|statement| matches!(statement, Stmt::Local(_))) {
            return Ok(statements);
        }
        let absent = lookup::absent_versions(&self.methods);
        Ok(quote!({ #absent #statements };))
    }

    /// Statements that declare the slots, and answer the caller's query with a closure that captures nothing else.
    fn preamble(&mut self, context: &Context, body: tree::Expr) -> TokenStream {
        let function = Literal::byte_string(&self.finish(String::new(), None, Vec::new(), body).to_bytes());
        let recorder = private("__queries");
        let own_methods = self.own_methods();
        let Self { queries, asides, .. } = self;
        let slots = Vec::from_iter((0..queries.len()).map(|position| slot(tree::Query(position))));
        let answer = &context.slot;
        let answers = items::reading_statics(quote!(#([#slots, #queries];)*));
        quote! {
            #own_methods
            #(let #slots = __slot_of();)*
            __recording(#answer, move |#recorder| {
                #answers
                #function
            });
            #(#asides)*
        }
    }
}

/// Whether an expression is a block that has its value from a macro.
fn ends_with_macro(expr: &Expr) -> bool {
    let Expr::Block(syn::ExprBlock { label: None, block, .. }) = bare(expr) else { return false };
    match block.stmts.last() {
        Some(Stmt::Expr(last, None)) => matches!(bare(last), Expr::Macro(_)),
        last => matches!(last, Some(Stmt::Macro(_))),
    }
}
