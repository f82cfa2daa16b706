//! Looks for inherent methods that hide those of a trait of `std`, whether its `impl` is written or derived.
//!
//! The device version of such a trait has a function `__is_hidden(method)`, which each of its methods asks.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::{Generics, Ident, Path, Type};

use super::instances;
use super::probe::{self, ByType, Subject};
use crate::body::Caveat;
use crate::names;
use crate::std_traits::{StdTrait, type_arguments};
use crate::version::no_lints;

/// The name of that function.
pub const HOOK: &str = "__is_hidden";

/// The methods of `Iterator` that need more of it than to be one.
const NEEDS_ORDER_OR_ENDS: &[&str] = &["rev", "min", "max"];
const NEEDS_REFERENCES: &[&str] = &["copied", "cloned"];

/// The methods that are asked about by name alone, since naming an instance of one takes bounds of its own, or is
/// ambiguous with another trait's method.
#[rustfmt::skip]
const BY_NAME_ALONE: &[(&str, &[&str])] = &[
    ("Iterator", &[
        "cycle", "try_fold", "try_for_each", "rposition", "is_sorted", "is_sorted_by_key", "cmp", "partial_cmp", "eq",
        "ne", "lt", "le", "gt", "ge", "flatten",
    ]),
    ("DoubleEndedIterator", &["rfold", "try_rfold", "rfind"]),
];

/// Whether a trait's device version has the hook. `Clone` is asked about with the type, since all that is `Copy` has it.
pub fn has_hook(known: &StdTrait) -> bool {
    known.is_in_prelude() && known.name != "Clone"
}

/// The hook, with this body.
pub fn hook(body: TokenStream) -> TokenStream {
    let no_lints = no_lints();
    quote!(#[doc(hidden)] #[inline] #no_lints fn __is_hidden(__method: &str) -> bool { #body })
}

/// The caveat of a method in the trait `version`, or in an `impl` of that.
pub fn caveat(version: &impl ToTokens, method: &Ident) -> Caveat {
    let label = method.to_string();
    Caveat::Hidden(quote!(<Self as #version>::__is_hidden(#label)))
}

/// The methods that a type gets from one trait.
struct Provided {
    /// The type that gets them.
    receiver: Type,
    from: TokenStream,
    /// Each name, with generic arguments that suit it.
    methods: Vec<(&'static str, TokenStream)>,
    /// Those that have bounds which the type may not meet.
    conditional: Vec<&'static str>,
}

impl Provided {
    fn plain(receiver: &Type, from: TokenStream, names: &[&'static str]) -> Self {
        let methods = names.iter().map(|name| (*name, TokenStream::new())).collect();
        Self { receiver: receiver.clone(), from, methods, conditional: Vec::new() }
    }

    /// All that an `impl` gives, with what `std`'s blanket ones add to it.
    fn by(known: &StdTrait, path: &Path, ty: &Type) -> Vec<Self> {
        let own = |names| Self::plain(ty, quote!(#path), names);
        let of_source = |from, names| type_arguments(path).first().map(|source| Self::plain(source, from, names));
        match known.name {
            "PartialEq" => vec![own(&["eq", "ne"])],
            "PartialOrd" => vec![own(&["partial_cmp", "lt", "le", "gt", "ge"])],
            "Ord" => vec![own(&["cmp", "max", "min", "clamp"])],
            "Default" => vec![own(&["default"])],
            "From" => {
                [own(&["from"])].into_iter().chain(of_source(quote!(::core::convert::Into<Self>), &["into"])).collect()
            }
            "TryFrom" => {
                let back = of_source(quote!(::core::convert::TryInto<Self>), &["try_into"]);
                [own(&["try_from"])].into_iter().chain(back).collect()
            }
            "AsRef" => vec![own(&["as_ref"])],
            "AsMut" => vec![own(&["as_mut"])],
            "Into" => vec![own(&["into"])],
            "TryInto" => vec![own(&["try_into"])],
            "IntoIterator" => vec![own(&["into_iter"])],
            "DoubleEndedIterator" => vec![own(&["next_back", "nth_back"])],
            "ExactSizeIterator" => vec![own(&["len"])],
            "Iterator" => vec![Self::iterator(ty), Self::plain(ty, quote!(::core::iter::IntoIterator), &["into_iter"])],
            _ => Vec::new(),
        }
    }

    /// Every method of `Iterator` that the kernel library has.
    fn iterator(ty: &Type) -> Self {
        #[rustfmt::skip]
        let plain = [
            "next", "size_hint", "by_ref", "enumerate", "take", "skip", "step_by", "count", "last", "nth", "peekable",
            "fuse",
        ];
        let mut provided = Self::plain(ty, quote!(::core::iter::Iterator), &plain);
        let item = quote!(<Self as ::core::iter::Iterator>::Item);
        let option = quote!(::core::option::Option);
        let generic: [(&[&str], _); 16] = [
            (&["map"], quote!((), fn(#item))),
            (&["for_each"], quote!(fn(#item))),
            (&["filter", "take_while", "skip_while", "find"], quote!(fn(&#item) -> bool)),
            (&["position", "any", "all"], quote!(fn(#item) -> bool)),
            (&["filter_map", "find_map", "map_while"], quote!((), fn(#item) -> #option<()>)),
            (&["flat_map"], quote!(#option<()>, fn(#item) -> #option<()>)),
            (&["scan"], quote!((), (), fn(&mut (), #item) -> #option<()>)),
            (&["inspect"], quote!(fn(&#item))),
            (&["is_sorted_by"], quote!(fn(&#item, &#item) -> bool)),
            (&["zip"], quote!(#option<()>)),
            (&["chain"], quote!(#option<#item>)),
            (&["fold"], quote!((), fn((), #item))),
            (&["reduce"], quote!(fn(#item, #item) -> #item)),
            (&["sum", "product"], quote!(::falx::__lang::hiding::AnyTotal)),
            (&["min_by", "max_by"], quote!(fn(&#item, &#item) -> ::core::cmp::Ordering)),
            (&["min_by_key", "max_by_key"], quote!((), fn(&#item))),
        ];
        for (names, arguments) in generic {
            provided.methods.extend(names.iter().map(|name| (*name, arguments.clone())));
        }
        provided.conditional = [NEEDS_ORDER_OR_ENDS, NEEDS_REFERENCES].concat();
        provided
    }
}

/// What goes with an `impl` of a trait of `std`.
#[derive(Default)]
pub struct Checks {
    /// For the `impl` of its device version.
    pub hook: Option<TokenStream>,
    /// Items that fail the build, for methods that cannot be named without more bounds than the `impl` has.
    pub refusals: TokenStream,
}

/// The checks for `impl<generics> path for implementor`.
pub fn checks(known: &StdTrait, path: &Path, implementor: &Type, generics: &Generics) -> Checks {
    if !has_hook(known) {
        return Checks::default();
    }
    let span = names::last(path).span();
    let mut tests = Vec::new();
    let mut refusals = TokenStream::new();
    let mut by_name_alone = BY_NAME_ALONE.iter().find(|(of, _)| *of == known.name).map_or(&[][..], |(_, names)| names);
    for provided in Provided::by(known, path, implementor) {
        let Some(subject) = Subject::of(&provided.receiver, generics) else { continue };
        let asker = Asker { subject, from: &provided.from, implementor, generics, span };
        let names = provided.methods.iter().map(|(name, _)| name).chain(&provided.conditional).chain(by_name_alone);
        by_name_alone = &[];
        tests.extend(asker.by_name(&Vec::from_iter(names.map(|name| Ident::new(name, span)))));
        if !asker.subject.is_generic {
            continue;
        }
        if asker.subject.is_borrowed {
            let plain = provided.methods.iter().filter(|(_, arguments)| arguments.is_empty());
            refusals.extend(asker.refuse_if_implemented(&Vec::from_iter(plain.map(|(name, _)| *name))));
        } else {
            tests.extend(provided.methods.iter().map(|(name, arguments)| {
                let is_hidden = asker.by_type(name, arguments, |probe| probe.is_hidden());
                quote!(__method == #name && #is_hidden)
            }));
            refusals.extend((!provided.conditional.is_empty()).then(|| asker.refuse_conditional_adapters()));
        }
    }
    Checks { hook: Some(hook(quote!(false #(|| #tests)*))), refusals }
}

/// An item that fails the build if an inherent `clone` would hide that of `Clone`.
pub fn refuse_clone(name: &Ident, generics: &Generics) -> Option<TokenStream> {
    let (_, arguments, _) = generics.split_for_impl();
    let implementor = &syn::parse_quote!(#name #arguments);
    let subject = Subject::of(implementor, generics)?;
    let span = name.span();
    Some(match subject.is_generic {
        true => Asker { subject, from: &quote!(::core::clone::Clone), implementor, generics, span }
            .refuse_if_implemented(&["clone"]),
        false => {
            probe::refuse_by_name(&subject.ty.to_token_stream(), &[Ident::new("clone", span)], probe::Foreign::Hides)
        }
    })
}

/// Writes the probes of one type for the methods of one trait.
struct Asker<'a> {
    subject: Subject,
    from: &'a TokenStream,
    implementor: &'a Type,
    generics: &'a Generics,
    span: Span,
}

impl Asker<'_> {
    /// Whether the method named in `__method` is hidden, as far as types with no parameters show.
    fn by_name(&self, methods: &[Ident]) -> Option<TokenStream> {
        let subject = self.subject.ty.to_token_stream();
        if !self.subject.is_generic {
            let answers = probe::look_up(&[subject], methods, &quote!(__method));
            return Some(quote!(#answers == [true]));
        }
        let declared = instances::declare(&self.subject, self.generics).filter(|_| !self.subject.is_borrowed)?;
        let is_hidden = instances::is_hidden(&subject, methods, &quote!(__method));
        Some(quote!(({ #declared #is_hidden })))
    }

    fn by_type(&self, name: &str, arguments: &TokenStream, judge: fn(&ByType<'_>) -> TokenStream) -> TokenStream {
        let subject = &self.subject.ty.to_token_stream();
        let from = self.from;
        let method = &Ident::new(name, self.span);
        let of_trait = quote!(<#subject as #from>::#method::<#arguments>);
        let signature = quote!(::falx::__lang::hiding::signature_of(#of_trait));
        judge(&ByType { subject, method, of_trait, signature })
    }

    fn refuse(&self, generics: &Generics, bounds: TokenStream, names: &[&str], arguments: TokenStream) -> TokenStream {
        let statements = names.iter().map(|name| self.by_type(name, &arguments, |probe| probe.refuse()));
        probe::assuming(self.implementor, generics, bounds, statements.collect())
    }

    /// For a subject that may not implement the trait itself.
    fn refuse_if_implemented(&self, names: &[&str]) -> TokenStream {
        let Self { subject: Subject { ty, .. }, from, .. } = self;
        self.refuse(self.generics, quote!(#ty: #from), names, TokenStream::new())
    }

    fn refuse_conditional_adapters(&self) -> TokenStream {
        let ordered = quote! {
            Self: ::core::iter::DoubleEndedIterator,
            <Self as ::core::iter::Iterator>::Item: ::core::cmp::Ord,
        };
        let mut with_referent = self.generics.clone();
        with_referent.params.push(syn::parse_quote!(__Referent: ::core::marker::Copy));
        let of_references = quote!(Self: ::core::iter::Iterator<Item = &'static __Referent>);
        let mut items = self.refuse(self.generics, ordered, NEEDS_ORDER_OR_ENDS, TokenStream::new());
        items.extend(self.refuse(&with_referent, of_references, NEEDS_REFERENCES, quote!(__Referent)));
        items
    }
}
