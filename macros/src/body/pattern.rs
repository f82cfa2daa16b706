//! Patterns. Each is its own shadow.

use falx_syntax::{self as tree, Mode};
use proc_macro2::Ident;
use quote::quote_spanned;
use syn::ext::IdentExt;
use syn::{Expr, Pat, Result};

use super::expr::{bare, member_name, untyped_number};
use super::variant::{Form, is_certain};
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
    pub(super) fn pattern(&mut self, pattern: &Pat, site: Site, guess: Guess) -> Result<tree::Pat> {
        self.scopes.start_pattern();
        self.parts_reached = 0;
        self.part(pattern, site, guess)
    }

    /// A pattern for a tuple, of whose fields there are guesses.
    pub(super) fn tuple_pattern(&mut self, pattern: &Pat, site: Site, guesses: &[Guess]) -> Result<tree::Pat> {
        match pattern {
            Pat::Tuple(tuple) if tuple.elems.len() == guesses.len() => {
                self.scopes.start_pattern();
                self.parts_reached = 1;
                let fields = tuple.elems.iter().zip(guesses).map(|(field, guess)| self.part(field, site, *guess));
                Ok(tree::Pat::Positional(None, fields.collect::<Result<_>>()?))
            }
            _ => self.pattern(pattern, site, Guess::Unknown),
        }
    }

    /// A pattern that is only a name.
    pub(super) fn binding(&mut self, name: &Ident, mutable: bool) -> tree::Pat {
        self.scopes.start_pattern();
        let variable = self.scopes.declare(name, mutable, Guess::Unknown);
        let mode = if mutable { Mode::Mut } else { Mode::Value };
        tree::Pat::Bind { variable, name: name.unraw().to_string(), mode, inner: None }
    }

    fn parts<'a>(
        &mut self,
        parts: impl IntoIterator<Item = &'a Pat>,
        site: Site,
        guess: Guess,
    ) -> Result<Vec<tree::Pat>> {
        parts.into_iter().map(|part| self.part(part, site.inner(), guess)).collect()
    }

    fn part(&mut self, pattern: &Pat, site: Site, guess: Guess) -> Result<tree::Pat> {
        self.parts_reached += 1;
        Ok(match pattern {
            Pat::Wild(_) => tree::Pat::Wild,
            Pat::Rest(_) => tree::Pat::Rest,
            Pat::Paren(inner) => self.part(&inner.pat, site, guess)?,
            Pat::Type(typed) => self.part(&typed.pat, site, Guess::of_type(&typed.ty))?,
            Pat::Ident(name) if site == Site::Irrefutable || is_binding(name) => self.name(name, site, guess)?,
            Pat::Ident(syn::PatIdent { ident, .. }) => self.path_pattern(&syn::parse_quote!(#ident), site),
            Pat::Path(path) => self.path_pattern(path, site),
            Pat::Lit(literal) => tree::Pat::Equals(self.bound(&Expr::Lit(literal.clone()))?),
            Pat::Range(range) => tree::Pat::Range {
                closed: matches!(range.limits, syn::RangeLimits::Closed(_)),
                start: range.start.as_ref().map(|start| self.bound(start)).transpose()?.map(Box::new),
                end: range.end.as_ref().map(|end| self.bound(end)).transpose()?.map(Box::new),
            },
            Pat::Reference(reference) => tree::Pat::Deref(self.part(&reference.pat, site.inner(), guess)?.into()),
            Pat::Tuple(tuple) => tree::Pat::Positional(None, self.parts(&tuple.elems, site, Guess::Unknown)?),
            Pat::TupleStruct(tuple) => {
                let name = self.variant_in(&tuple.path, Form::Tuple(tuple.elems.len()), site != Site::Irrefutable);
                tree::Pat::Positional(Some(name), self.parts(&tuple.elems, site, Guess::Unknown)?)
            }
            Pat::Struct(named) => {
                let name = self.variant_in(&named.path, Form::Braces, false);
                let fields = named.fields.iter().map(|field| {
                    Ok((member_name(&field.member), self.part(&field.pat, site.inner(), Guess::Unknown)?))
                });
                tree::Pat::Named(name, fields.collect::<Result<_>>()?)
            }
            Pat::Slice(slice) => tree::Pat::Slice(self.parts(&slice.elems, site, guess.element())?),
            Pat::Or(_) if site == Site::WithinGuarded && has_binding(&mut pattern.clone()) => {
                return refuse(pattern, "in an arm with a guard, alternatives that bind names must be outermost");
            }
            Pat::Or(alternatives) => tree::Pat::Or(self.parts(&alternatives.cases, site, guess)?),
            Pat::Macro(_) => {
                return refuse(pattern, "in device code, a macro cannot stand for a pattern; write it out");
            }
            _ => return refuse(pattern, "device code does not support this kind of pattern"),
        })
    }

    fn name(&mut self, name: &syn::PatIdent, site: Site, guess: Guess) -> Result<tree::Pat> {
        let ident = &name.ident;
        if site != Site::Irrefutable {
            // rustc refuses this if the name is a constant after all.
            self.asides.push(quote_spanned!(ident.span()=> { let #ident @ () = (); }));
        }
        let mode = match (name.by_ref, name.mutability) {
            (None, None) => Mode::Value,
            (None, Some(_)) => Mode::Mut,
            (Some(_), None) => Mode::Ref,
            (Some(_), Some(_)) => Mode::RefMut,
        };
        let own_guess = if name.subpat.is_some() { Guess::Unknown } else { guess };
        let variable = self.scopes.declare(ident, mode == Mode::Mut, own_guess);
        let inner = name.subpat.as_ref().map(|(_, inner)| self.part(inner, site.inner(), guess)).transpose()?;
        Ok(tree::Pat::Bind { variable, name: ident.unraw().to_string(), mode, inner: inner.map(Box::new) })
    }

    /// A unit variant or a constant.
    fn path_pattern(&mut self, path: &syn::ExprPath, site: Site) -> tree::Pat {
        let name = names::last(&path.path);
        // Such as `Axis::X`, which is likelier a variant.
        if Case::of(name) == Case::Upper && is_certain(&path.path) && !self.has_items {
            let first = self.first_mention(&path.path);
            let (query, _) = self.ask_with("constant", first, quote_spanned!(first=> { &#path }));
            return tree::Pat::Equals(tree::Expr::Constant(query));
        }
        if Case::of(name) != Case::Camel {
            return tree::Pat::Equals(self.constant(path).0);
        }
        // rustc refuses this if the name is a binding after all.
        if path.path.get_ident().is_some_and(|name| name != "None" && name != "Self") {
            self.asides.push(quote_spanned!(name.span()=> { use #name as __Unit; }));
        }
        tree::Pat::Unit(self.variant_in(&path.path, Form::Unit, site != Site::Irrefutable))
    }

    /// A literal or a constant that a value is compared with.
    fn bound(&mut self, bound: &Expr) -> Result<tree::Expr> {
        Ok(match (untyped_number(bound), bare(bound)) {
            (Some(digits), _) => tree::Expr::Number(digits, tree::NumberType::Peer),
            (None, Expr::Path(path)) => self.constant(path).0,
            (None, other) => self.expr(other)?.0,
        })
    }
}
