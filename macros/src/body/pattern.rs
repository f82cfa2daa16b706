//! Patterns. Each is its own shadow.

use proc_macro2::Ident;
use quote::quote_spanned;
use syn::ext::IdentExt;
use syn::{Expr, Pat, Result};

use super::expr::{bare, member_name, untyped_number};
use super::variant::Form;
use super::{Guess, Translator, refuse};
use crate::names::{self, Case};
use crate::syntax::subpatterns;

/// Where a pattern stands.
#[derive(Clone, Copy, PartialEq)]
pub enum Site {
    /// It always matches, so a bare name is a binding.
    Irrefutable,
    Refutable,
    /// In an arm with a guard.
    Guarded,
    /// Inside another pattern in an arm with a guard.
    WithinGuarded,
}

impl Site {
    fn inner(self) -> Self {
        if self == Self::Guarded { Self::WithinGuarded } else { self }
    }
}

/// Whether a bare name in a pattern that can fail is a binding.
fn is_binding(name: &syn::PatIdent) -> bool {
    name.by_ref.is_some() || name.mutability.is_some() || name.subpat.is_some() || Case::of(&name.ident) == Case::Lower
}

fn has_binding(pattern: &mut Pat) -> bool {
    matches!(pattern, Pat::Ident(name) if is_binding(name)) || subpatterns(pattern).into_iter().any(has_binding)
}

impl Translator {
    pub(super) fn pattern(&mut self, pattern: &Pat, site: Site, guess: Guess) -> Result<()> {
        self.scopes.start_pattern();
        self.parts_reached = 0;
        self.part(pattern, site, guess)
    }

    /// A pattern for a tuple, of whose fields there are guesses.
    pub(super) fn tuple_pattern(&mut self, pattern: &Pat, site: Site, guesses: &[Guess]) -> Result<()> {
        match pattern {
            Pat::Tuple(tuple) if tuple.elems.len() == guesses.len() => {
                self.scopes.start_pattern();
                self.parts_reached = 1;
                self.tree.word("positional").end();
                let fields = tuple.elems.iter().zip(guesses);
                self.list(fields, |this, (field, guess)| this.part(field, site, *guess)).map(drop)
            }
            _ => self.pattern(pattern, site, Guess::Unknown),
        }
    }

    /// A pattern that is only a name.
    pub(super) fn binding(&mut self, name: &Ident, mutable: bool, guess: Guess) {
        self.scopes.start_pattern();
        self.bind(name, if mutable { "mut" } else { "value" }, guess);
        self.tree.end();
    }

    fn bind(&mut self, name: &Ident, mode: &str, guess: Guess) {
        let id = self.scopes.declare(name, mode == "mut", guess);
        self.tree.word("bind").word(id).word(name.unraw()).word(mode);
    }

    fn parts<'a>(&mut self, parts: impl IntoIterator<Item = &'a Pat>, site: Site, guess: Guess) -> Result<()> {
        self.list(parts, |translator, part| translator.part(part, site.inner(), guess)).map(drop)
    }

    fn part(&mut self, pattern: &Pat, site: Site, guess: Guess) -> Result<()> {
        self.parts_reached += 1;
        match pattern {
            Pat::Wild(_) => _ = self.tree.word("_"),
            Pat::Rest(_) => _ = self.tree.word(".."),
            Pat::Paren(inner) => self.part(&inner.pat, site, guess)?,
            Pat::Type(typed) => self.part(&typed.pat, site, Guess::of_type(&typed.ty))?,
            Pat::Ident(name) if site == Site::Irrefutable || is_binding(name) => self.name(name, site, guess)?,
            Pat::Ident(syn::PatIdent { ident, .. }) => self.path_pattern(&syn::parse_quote!(#ident), site),
            Pat::Path(path) => self.path_pattern(path, site),
            Pat::Lit(literal) => {
                self.tree.word("equals");
                self.bound(&Expr::Lit(literal.clone()))?;
            }
            Pat::Range(range) => {
                self.tree.word("range").word(matches!(range.limits, syn::RangeLimits::Closed(_)));
                self.optional(range.start.as_deref(), Self::bound)?;
                self.optional(range.end.as_deref(), Self::bound)?;
            }
            Pat::Reference(reference) => {
                self.tree.word("&");
                self.part(&reference.pat, site.inner(), guess)?;
            }
            Pat::Tuple(tuple) => {
                self.tree.word("positional").end();
                self.parts(&tuple.elems, site, Guess::Unknown)?;
            }
            Pat::TupleStruct(tuple) => {
                self.tree.word("positional");
                self.variant_in(&tuple.path, Form::Tuple(tuple.elems.len()), site != Site::Irrefutable);
                self.parts(&tuple.elems, site, Guess::Unknown)?;
            }
            Pat::Struct(named) => {
                self.tree.word("named");
                self.variant_in(&named.path, Form::Braces, false);
                self.list(&named.fields, |translator, field| {
                    translator.tree.word(member_name(&field.member));
                    translator.part(&field.pat, site.inner(), Guess::Unknown)
                })?;
            }
            Pat::Slice(slice) => {
                self.tree.word("slice");
                self.parts(&slice.elems, site, guess.element())?;
            }
            Pat::Or(_) if site == Site::WithinGuarded && has_binding(&mut pattern.clone()) => {
                return refuse(pattern, "in an arm with a guard, alternatives that bind names must be outermost");
            }
            Pat::Or(alternatives) => {
                self.tree.word("or");
                self.parts(&alternatives.cases, site, guess)?;
            }
            _ => return refuse(pattern, "device code does not support this kind of pattern"),
        }
        Ok(())
    }

    fn name(&mut self, name: &syn::PatIdent, site: Site, guess: Guess) -> Result<()> {
        let ident = &name.ident;
        if site != Site::Irrefutable {
            // rustc refuses this if the name is a constant after all.
            self.asides.push(quote_spanned!(ident.span()=> { let #ident @ () = (); }));
        }
        let mode = match (name.by_ref, name.mutability) {
            (None, None) => "value",
            (None, Some(_)) => "mut",
            (Some(_), None) => "ref",
            (Some(_), Some(_)) => "ref-mut",
        };
        self.bind(ident, mode, if name.subpat.is_some() { Guess::Unknown } else { guess });
        self.optional(name.subpat.as_ref(), |this, (_, inner)| this.part(inner, site.inner(), guess)).map(drop)
    }

    /// A unit variant or a constant.
    fn path_pattern(&mut self, path: &syn::ExprPath, site: Site) {
        let name = names::last(&path.path);
        if Case::of(name) == Case::Camel {
            self.tree.word("unit");
            self.variant_in(&path.path, Form::Unit, site != Site::Irrefutable);
            // rustc refuses this if the name is a binding after all.
            if path.path.get_ident().is_some_and(|name| name != "None" && name != "Self") {
                self.asides.push(quote_spanned!(name.span()=> { use #name as __Unit; }));
            }
        } else {
            self.tree.word("equals");
            self.constant(path);
        }
    }

    /// A literal or a constant that a value is compared with.
    fn bound(&mut self, bound: &Expr) -> Result<()> {
        match (untyped_number(bound), bare(bound)) {
            (Some(digits), _) => _ = self.tree.word("number").word(digits).word("peer"),
            (None, Expr::Path(path)) => _ = self.constant(path),
            (None, other) => _ = self.expr(other)?,
        }
        Ok(())
    }
}
