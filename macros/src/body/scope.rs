//! Resolves variables and labels to numbers.

use std::collections::BTreeSet;

use falx_syntax::{self as tree, Target, Variable};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{Lifetime, Result};

use super::{Both, Guess, Translator, refuse};

#[derive(Default)]
pub struct Scopes {
    /// Those in scope, the innermost last.
    variables: Vec<Declared>,
    /// The number of the first variable that this function or expansion declares, and how many it has.
    first_own: u128,
    declared: u128,
    /// Where in `variables` those of the pattern being translated start.
    pattern_start: usize,
    /// Every variable that has been mentioned since the innermost closure began.
    used: BTreeSet<Variable>,
    /// The enclosing functions, closures, loops and labelled blocks, the innermost last.
    targets: Vec<Construct>,
}

#[derive(Clone)]
pub struct Declared {
    pub name: String,
    pub ident: Ident,
    /// See [`hygiene`].
    pub hygiene: String,
    pub id: Variable,
    pub mutable: bool,
    pub guess: Guess,
    /// Whether a macro that was defined after it may name it, even once another variable hides it.
    pub pinned: bool,
    /// For a name that is a variable only if a macro has declared it: a slot whose type says whether one has.
    pub proof: Option<Ident>,
}

impl Declared {
    pub fn new(ident: &Ident, id: Variable, mutable: bool, guess: Guess) -> Self {
        let name = ident.unraw().to_string();
        Self {
            name,
            ident: ident.clone(),
            hygiene: hygiene(ident.span()),
            id,
            mutable,
            guess,
            pinned: false,
            proof: None,
        }
    }

    /// A statement that binds its stand-in to its number.
    fn bind_stand_in(&self) -> TokenStream {
        let stand_in = stand_in(&self.ident);
        let Variable(number) = self.id;
        quote!(let #stand_in = __Variable::<#number>;)
    }
}

/// Something that a jump can leave.
#[derive(Clone, PartialEq)]
pub enum Construct {
    Function,
    Loop(Option<Ident>),
    Block(Ident),
}

/// Names the macro expansion that a token came from. Two identifiers that are spelled alike and agree in this are one name.
///
/// Only `Debug` shows it. Should that format change, no two would agree, and rustc would be asked every time.
pub fn hygiene(span: Span) -> String {
    let mut debug = format!("{:?}", span.unwrap());
    debug.truncate(debug.find(" bytes(").unwrap_or(debug.len()));
    debug
}

/// A name that has a variable's hygiene, so that rustc resolves the two alike, but that holds the variable's number.
fn stand_in(variable: &Ident) -> Ident {
    format_ident!("__number_of_{}", variable.unraw(), span = variable.span())
}

/// A statement that has rustc check a proof, and report its failure at `name`.
fn require(check: &str, proof: &Ident, name: &Ident) -> TokenStream {
    let check = Ident::new(check, name.span());
    let proof = Ident::new(&proof.to_string(), proof.span().located_at(name.span()));
    quote_spanned!(name.span()=> #check(#proof);)
}

/// The shadow is in a closure, which cannot have a `self`.
pub fn in_shadow(variable: &Ident) -> Ident {
    if variable == "self" { Ident::new("__self", variable.span()) } else { variable.clone() }
}

impl Scopes {
    fn candidates(&self, ident: &Ident) -> impl DoubleEndedIterator<Item = &Declared> {
        let name = ident.unraw().to_string();
        self.variables.iter().filter(move |variable| variable.name == name)
    }

    pub fn is_variable(&self, ident: &Ident) -> bool {
        self.candidates(ident).next_back().is_some()
    }

    /// Whether a name is that of a variable, and not only one that a macro may have declared.
    pub fn is_surely_variable(&self, ident: &Ident) -> bool {
        self.candidates(ident).any(|variable| variable.proof.is_none())
    }

    /// Whether a name that is called is a variable. One that only a macro may have declared is taken for a function, which
    /// rustc checks when the shadow imports it.
    pub fn calls_variable(&self, ident: &Ident) -> bool {
        self.same_as(ident).is_none_or(|variable| variable.proof.is_none()) && self.is_surely_variable(ident)
    }

    /// The innermost variable of that spelling and hygiene.
    fn same_as(&self, ident: &Ident) -> Option<&Declared> {
        let hygiene = hygiene(ident.span());
        self.candidates(ident).rfind(|variable| variable.hygiene == hygiene)
    }

    /// The variable that `ident` names, unless `macro_rules!` hygiene has a say.
    fn certain(&self, ident: &Ident) -> Option<&Declared> {
        self.candidates(ident).next_back().filter(|variable| variable.hygiene == hygiene(ident.span()))
    }

    /// The variables of some spellings that a name can still mean, the innermost last.
    fn reachable(&self, is_spelled: impl Fn(&str) -> bool) -> Vec<Declared> {
        let mut seen = BTreeSet::new();
        let spelled = self.variables.iter().rev().filter(|variable| is_spelled(&variable.name));
        let reachable = spelled.filter(|variable| seen.insert((&variable.name, &variable.hygiene)) || variable.pinned);
        let mut reachable: Vec<_> = reachable.cloned().collect();
        reachable.reverse();
        reachable
    }

    fn next_id(&mut self) -> Variable {
        self.declared += 1;
        Variable(self.first_own + self.declared - 1)
    }

    pub fn guess(&self, ident: &Ident) -> Guess {
        self.certain(ident).map_or(Guess::Unknown, |variable| variable.guess)
    }

    pub fn start_pattern(&mut self) {
        self.pattern_start = self.variables.len();
    }

    /// Declares a variable. The alternatives of one pattern declare the same ones.
    pub fn declare(&mut self, ident: &Ident, mutable: bool, guess: Guess) -> Variable {
        let name = ident.unraw().to_string();
        let same = |known: &&Declared| known.name == name && known.hygiene == hygiene(ident.span());
        if let Some(known) = self.variables[self.pattern_start..].iter().find(same) {
            return known.id;
        }
        let id = self.next_id();
        self.variables.push(Declared::new(ident, id, mutable, guess));
        id
    }

    /// Statements that compile only if the variables of some spellings are still what their names mean.
    pub fn check_not_hidden(&self, is_spelled: impl Fn(&str) -> bool) -> TokenStream {
        let variables = self.reachable(|name| name != "self" && is_spelled(name));
        let names = variables.iter().filter(|variable| variable.proof.is_none()).map(|variable| &variable.ident);
        let check = |name: &Ident| quote_spanned!(name.span()=> ::falx::__lang::an_import_hides_this_variable_so_rename_it!(#name););
        names.map(check).collect()
    }

    pub fn any_is_mutable(&self, variables: &[Variable]) -> bool {
        self.variables.iter().any(|variable| variable.mutable && variables.contains(&variable.id))
    }

    /// The innermost function or closure.
    pub fn function(&self) -> Target {
        let depth = self.targets.iter().rposition(|target| *target == Construct::Function);
        Target(depth.expect("all code is in a function"))
    }

    pub fn in_closure(&self) -> bool {
        self.function() != Target(0)
    }

    /// What a `break` or `continue` refers to.
    pub fn target(&self, label: Option<&Lifetime>, jump: impl quote::ToTokens) -> Result<Target> {
        let visible = || self.targets.iter().enumerate().skip(self.function().0).rev();
        let Some(label) = label else {
            let found = visible().find(|(_, target)| matches!(target, Construct::Loop(_)));
            return found.map_or_else(|| refuse(jump, "this is not inside a loop"), |(depth, _)| Ok(Target(depth)));
        };
        let spelled_alike = visible().filter_map(|(depth, target)| match target {
            Construct::Loop(Some(name)) | Construct::Block(name) if *name == label.ident => Some((depth, name)),
            _ => None,
        });
        let spelled_alike: Vec<_> = spelled_alike.collect();
        let is_same = |name: &Ident| hygiene(name.span()) == hygiene(label.ident.span());
        match (&spelled_alike[..], spelled_alike.iter().find(|(_, name)| is_same(name))) {
            ([(depth, _)], _) | (_, Some((depth, _))) => Ok(Target(*depth)),
            _ => refuse(label, "this label names no one enclosing loop or block"),
        }
    }
}

/// What passes between a function and the expansions of its macros. See [`super::expansion`].
impl Scopes {
    /// The scopes of an expansion.
    pub fn within(Variable(first_own): Variable, variables: Vec<Declared>, targets: Vec<Construct>) -> Self {
        Self { variables, first_own, targets, ..Self::default() }
    }

    pub fn first_own(&self) -> u128 {
        self.first_own
    }

    pub fn targets(&self) -> &[Construct] {
        &self.targets
    }

    /// The variables that an expansion may use.
    pub fn lend(&mut self, is_spelled: impl Fn(&str) -> bool) -> Vec<Declared> {
        let lent = self.reachable(is_spelled);
        self.used.extend(lent.iter().map(|variable| variable.id));
        lent
    }

    /// A macro with these words is being defined. Gives the stand-ins that rustc is to find from inside it.
    pub fn pin(&mut self, words: &BTreeSet<String>) -> TokenStream {
        let pinned = self.reachable(|name| words.contains(name));
        for variable in &mut self.variables {
            variable.pinned |= pinned.iter().any(|pinned| pinned.id == variable.id);
        }
        pinned.iter().map(Declared::bind_stand_in).collect()
    }

    /// Declares an export for each name. Also gives statements that declare their proofs.
    pub fn export(&mut self, names: &[Ident]) -> (Vec<Declared>, TokenStream) {
        let mut exports = Vec::<Declared>::new();
        let mut asides = TokenStream::new();
        for name in names {
            let mut export = Declared::new(name, self.next_id(), true, Guess::Unknown);
            if exports.iter().any(|other| (&other.name, &other.hygiene) == (&export.name, &export.hygiene)) {
                continue;
            }
            let earlier = self.same_as(name);
            let means_pinned = earlier.is_none() && self.candidates(name).any(|variable| variable.pinned);
            if earlier.is_none_or(|earlier| earlier.proof.is_some()) {
                let proof = format_ident!("__proof{}", export.id.0, span = Span::mixed_site());
                asides.extend(quote!(let #proof = __slot_of();));
                asides.extend(means_pinned.then(|| require("__undeclared", &proof, name)));
                export.proof = Some(proof);
            }
            self.variables.extend((!means_pinned).then(|| export.clone()));
            exports.push(export);
        }
        (exports, asides)
    }

    /// At the end of an expansion: an alias for each export that is a variable, and statements that settle the proofs.
    pub fn resolve(&self, exports: &[Declared]) -> (Vec<tree::Expr>, TokenStream) {
        let mut aliases = Vec::new();
        let mut proofs = TokenStream::new();
        for export in exports {
            let meant = self.same_as(&export.ident);
            aliases.extend(meant.map(|meant| tree::Expr::Alias { new: export.id, of: meant.id }));
            proofs.extend(export.proof.as_ref().map(|proof| match meant.map(|meant| &meant.proof) {
                None => quote!(__infer(#proof, __Undeclared);),
                Some(None) => quote!(__infer(#proof, __Declared);),
                Some(Some(inner)) => quote!([#proof, #inner];),
            }));
        }
        (aliases, proofs)
    }
}

impl Translator {
    /// Translates something whose variables end with it.
    pub(super) fn scoped<T>(&mut self, translate: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.scopes.variables.len();
        let result = translate(self);
        self.scopes.variables.truncate(outer);
        result
    }

    /// Likewise, among items with these names, which an earlier macro might have declared as variables.
    pub(super) fn hiding<T>(&mut self, names: &[Ident], translate: impl FnOnce(&mut Self) -> T) -> T {
        let is_hidden = |variable: &Declared| names.iter().any(|name| name.unraw() == variable.name);
        if !self.scopes.variables.iter().any(is_hidden) {
            return self.scoped(translate);
        }
        let outer = self.scopes.variables.clone();
        self.scopes.variables.retain(|variable| !is_hidden(variable));
        let result = translate(self);
        self.scopes.variables = outer;
        result
    }

    /// Translates what is inside something that a jump can leave.
    pub(super) fn inside<T>(&mut self, construct: Construct, translate: impl FnOnce(&mut Self, Target) -> T) -> T {
        let target = Target(self.scopes.targets.len());
        self.scopes.targets.push(construct);
        let result = translate(self, target);
        self.scopes.targets.pop();
        result
    }

    /// Translates the body of a function or closure.
    pub(super) fn returning(&mut self, translate: impl FnOnce(&mut Self) -> Result<Both>) -> Result<Both> {
        self.inside(Construct::Function, |this, target| {
            let (body, shadow) = translate(this)?;
            Ok((tree::Expr::Labelled(target, body.into()), shadow))
        })
    }

    /// Translates a closure, and also gives the outer variables that it mentions.
    pub(super) fn capturing<T>(&mut self, translate: impl FnOnce(&mut Self) -> T) -> (T, Vec<Variable>) {
        let first_own = self.scopes.first_own + self.scopes.declared;
        let outer = std::mem::take(&mut self.scopes.used);
        let result = self.scoped(translate);
        let used = std::mem::replace(&mut self.scopes.used, outer);
        let own = first_own..self.scopes.first_own + self.scopes.declared;
        let captures = Vec::from_iter(used.into_iter().filter(|id| !own.contains(&id.0)));
        self.scopes.used.extend(&captures);
        (result, captures)
    }

    pub(super) fn variable(&mut self, ident: &Ident) -> Both {
        let shadow = in_shadow(ident);
        if let Some(proof) = self.scopes.same_as(ident).and_then(|variable| variable.proof.as_ref()) {
            self.asides.push(require("__declared", proof, ident));
        }
        if let Some(id) = self.scopes.certain(ident).map(|variable| variable.id) {
            self.scopes.used.insert(id);
            return (tree::Expr::Local(id), quote!(#shadow));
        }
        // Bind a stand-in for every candidate, and see which of them rustc picks.
        let name = ident.unraw().to_string();
        let bindings = self.scopes.lend(|candidate| candidate == name).into_iter().map(|it| it.bind_stand_in());
        let stand_in = stand_in(ident);
        let (query, _) = self.ask_with("variable", ident.span(), quote!({ #(#bindings)* #stand_in }));
        (tree::Expr::Hygienic(query), quote!(#shadow))
    }
}
