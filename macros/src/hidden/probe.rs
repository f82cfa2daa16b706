//! Asks rustc whether a type has an inherent method of some name, with no `#[device]`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{GenericParam, Generics, Ident, ImplItemFn, Type};

use crate::conditions::is_cfg;
use crate::names;
use crate::syntax::{make_static, mentions, ungrouped};
use crate::version::no_lints;

fn marker_name(method: &Ident) -> Ident {
    format_ident!("__has_device_version_of_{}", method.unraw(), span = method.span())
}

fn foreign_marker_name(method: &Ident) -> Ident {
    format_ident!("__has_foreign_version_of_{}", method.unraw(), span = method.span())
}

/// An item that says that an inherent method has `#[device]`. Unlike the device version, it has no generic parameters.
pub fn marker(method: &ImplItemFn) -> TokenStream {
    declare_marker(method, &method.vis, &marker_name(&method.sig.ident))
}

/// An item that says that a method of another crate's trait has an inherent device version. The shadow finds that before
/// any other trait's, whichever is in scope.
pub fn foreign_marker(method: &ImplItemFn) -> TokenStream {
    declare_marker(method, &syn::parse_quote!(pub), &foreign_marker_name(&method.sig.ident))
}

fn declare_marker(method: &ImplItemFn, visibility: &syn::Visibility, name: &Ident) -> TokenStream {
    let conditions = method.attrs.iter().filter(|attr| is_cfg(attr));
    quote!(#(#conditions)* #[doc(hidden)] #[inline] #visibility fn #name() -> ::falx::__lang::hiding::Other { ::falx::__lang::hiding::Other })
}

/// What a [`foreign_marker`] means to a probe.
#[derive(Clone, Copy, PartialEq)]
pub enum Foreign {
    Hides,
    /// It is that of the method which is asked about.
    IsOwn,
}

fn is_param(generics: &Generics, name: &Ident) -> bool {
    generics.type_params().any(|param| param.ident == *name)
        || generics.const_params().any(|param| param.ident == *name)
}

/// The type whose inherent methods come before those of a trait's `impl`.
pub struct Subject {
    pub ty: Type,
    /// Whether the `impl` is for a reference to it.
    pub is_borrowed: bool,
    /// Whether it has any of the `impl`'s type or const parameters.
    pub is_generic: bool,
}

impl Subject {
    /// None if no inherent method can be asked for: of a type parameter, or of a scalar, whose own have their device
    /// versions in a trait, so that rustc refuses the call as ambiguous.
    pub fn of(implementor: &Type, generics: &Generics) -> Option<Self> {
        let mut ty = ungrouped(implementor);
        while let Type::Reference(reference) = ty {
            ty = ungrouped(&reference.elem);
        }
        let is_borrowed = matches!(ungrouped(implementor), Type::Reference(_));
        let is_generic = mentions(ty, |name| is_param(generics, name));
        let has_methods = match ty {
            Type::Path(named) => {
                !is_param(generics, &named.path.segments[0].ident) && !names::is_number(names::last(&named.path))
            }
            _ => !is_borrowed && !is_generic,
        };
        let can_be_named = !names::in_library() && !mentions(ty, |name| name == "Self");
        let mut ty = ty.clone();
        if is_borrowed || !is_generic {
            make_static(&mut ty);
        }
        (has_methods && can_be_named).then_some(Self { ty, is_borrowed, is_generic })
    }
}

/// For types with no parameters: items that give a constant `__probe::method` for each method. That has a `bool` for each
/// type, which is true if the method is hidden.
///
/// In a module where no trait is in scope but `Absent`, `Type::method` is either the inherent function, which has no
/// size, or a constant that has. A method with `#[device]` is not named at all, since it might be generic.
pub fn by_name(types: &[TokenStream], methods: &[Ident], foreign: Foreign) -> TokenStream {
    let count = types.len();
    let positions = 0..count;
    let markers = Vec::from_iter(methods.iter().map(marker_name));
    let foreign_markers = Vec::from_iter(methods.iter().map(foreign_marker_name));
    let foreign_hides = foreign == Foreign::Hides;
    let answers = methods.iter().zip(&markers).zip(&foreign_markers).map(|((method, marker), foreign_marker)| {
        let each = (0..count).map(|at| {
            quote! {
                size_of_val(&<Probed<#at, { size_of_val(&<Subject<#at>>::#marker) == 0 }>>::#method) == 0
                    || #foreign_hides && size_of_val(&<Subject<#at>>::#foreign_marker) == 0
            }
        });
        quote!(pub(super) const #method: [bool; #count] = [#(#each),*];)
    });
    quote! {
        #(impl __probe::Names<#positions> for () {
            type Subject = #types;
        })*
        #[no_implicit_prelude]
        mod __probe {
            use ::core::marker::Sized;
            use ::core::mem::size_of_val;

            pub(super) trait Names<const AT: usize> {
                type Subject: ?Sized;
            }
            type Subject<const AT: usize> = <() as Names<AT>>::Subject;

            trait Unless<const SKIP: bool> {
                type Probed: ?Sized;
            }
            impl<T: ?Sized> Unless<false> for T {
                type Probed = T;
            }
            impl<T: ?Sized> Unless<true> for T {
                type Probed = ();
            }
            type Probed<const AT: usize, const SKIP: bool> = <Subject<AT> as Unless<SKIP>>::Probed;

            trait Absent {
                #(const #methods: u8 = 0; const #markers: u8 = 0; const #foreign_markers: u8 = 0;)*
            }
            impl<T: ?Sized> Absent for T {}
            #(#answers)*
        }
    }
}

/// What [`by_name`] says of the method whose name `method` gives, as an array.
pub fn look_up(types: &[TokenStream], methods: &[Ident], method: &TokenStream) -> TokenStream {
    let probe = by_name(types, methods, Foreign::Hides);
    let labels = methods.iter().map(Ident::to_string);
    let count = types.len();
    quote!(({ #probe match #method { #(#labels => __probe::#methods,)* _ => [false; #count] } }))
}

/// An item that fails the build if [`by_name`] finds any of the methods hidden.
pub fn refuse_by_name(ty: &TokenStream, methods: &[Ident], foreign: Foreign) -> TokenStream {
    let probe = by_name(std::slice::from_ref(ty), methods, foreign);
    let otherwise = match foreign {
        Foreign::Hides => "; if it is from a `#[device] impl` of another crate's trait, rename your trait's",
        Foreign::IsOwn => "",
    };
    let refusals = methods.iter().map(|name| {
        let message =
            format!("an inherent method `{name}` hides a trait's, so its `impl` needs `#[device]` too{otherwise}");
        quote_spanned!(name.span()=> const _: () = ::core::assert!(!__probe::#name[0], #message);)
    });
    let no_lints = no_lints();
    quote!(#no_lints const _: () = { #probe #(#refusals)* };)
}

/// For a generic type, which only code beside its parameters can name: whether `Type::method` is the trait's function.
///
/// That finds an inherent method only if every instance that the `impl` is for has it.
pub struct ByType<'a> {
    pub subject: &'a TokenStream,
    pub method: &'a Ident,
    /// The trait's function, with any generic parameters settled.
    pub of_trait: TokenStream,
    /// Its `Signature`, from which rustc may infer the generic parameters of an inherent method like it.
    pub signature: TokenStream,
}

impl ByType<'_> {
    /// A `bool` that is true if the method is hidden.
    pub fn is_hidden(&self) -> TokenStream {
        self.judge(quote!(is_hidden))
    }

    /// A statement that fails the build if the method is hidden.
    pub fn refuse(&self) -> TokenStream {
        let verdict = self.judge(quote_spanned!(self.method.span()=> refuse_hidden));
        quote!(let _ = #verdict;)
    }

    /// Gives `verdict` the two answers that `falx_lang::hiding` explains.
    fn judge(&self, verdict: TokenStream) -> TokenStream {
        let Self { subject, method, of_trait, signature } = self;
        let marker = marker_name(method);
        quote!({
            use ::falx::__lang::hiding::{self as __hiding, Alike as _, Unlike as _};
            trait __Absent {
                fn #marker() -> __hiding::Same { __hiding::Same }
            }
            impl<T: ?::core::marker::Sized> __Absent for T {}

            __hiding::#verdict((__hiding::compare(<#subject>::#method, #of_trait, #signature).__answer(), <#subject>::#marker()))
        })
    }
}

/// An item in which rustc checks some statements as if in an `impl` for `implementor`, and given more bounds.
pub fn assuming(implementor: &Type, generics: &Generics, bounds: TokenStream, statements: TokenStream) -> TokenStream {
    let mut generics = generics.clone();
    let types = generics.type_params().map(|param| &param.ident);
    let added: syn::WhereClause = syn::parse_quote!(where #(#types: 'static,)* #bounds);
    generics.make_where_clause().predicates.extend(added.predicates);
    let lifetimes = generics.lifetimes().map(|param| &param.lifetime);
    let others = generics.params.iter().filter_map(|param| match param {
        GenericParam::Type(syn::TypeParam { ident, .. }) => Some(quote!(#ident: ?::core::marker::Sized)),
        GenericParam::Const(syn::ConstParam { ident, ty, .. }) => Some(quote!(const #ident: #ty)),
        GenericParam::Lifetime(_) => None,
    });
    let (declared, arguments, bounds) = generics.split_for_impl();
    let no_lints = no_lints();
    // Unreachable code is not borrow-checked, so no lifetime has to fit.
    quote! {
        #no_lints
        const _: () = {
            trait __Check<#(#lifetimes,)* #(#others),*> {
                fn check();
            }
            impl #declared __Check #arguments for #implementor #bounds {
                fn check() { return; #statements }
            }
        };
    }
}
