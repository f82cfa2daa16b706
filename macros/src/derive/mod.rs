//! `#[derive(DeviceType)]`: describes a struct or an enum to lowering.

pub mod arg;
pub mod std_traits;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Member, Result, Type};

use crate::hidden::of_std;
use crate::syntax::{find_type, mentions, ungrouped};
use crate::version::{self, DeviceVersion};
use crate::{body, names};

pub const NO_UNIONS: &str = "device code has no unions; use an enum, or `transmute`";

/// A variant, or all of a struct.
pub struct Variant<'a> {
    pub name: &'a Ident,
    pub path: TokenStream,
    pub members: Vec<Member>,
    pub types: Vec<&'a Type>,
    pub is_default: bool,
    /// Whether its name is also a function that makes it.
    pub has_constructor: bool,
}

impl Variant<'_> {
    /// A pattern that binds each field, and the names that it binds.
    pub fn pattern(&self, prefix: &str) -> (TokenStream, Vec<Ident>) {
        let names: Vec<_> = (0..self.members.len()).map(|position| format_ident!("__{prefix}{position}")).collect();
        let Self { path, members, .. } = self;
        (quote!(#path { #(#members: #names),* }), names)
    }
}

pub fn variants(item: &DeriveInput) -> Result<Vec<Variant<'_>>> {
    fn variant<'a>(name: &'a Ident, path: TokenStream, fields: &'a syn::Fields, is_default: bool) -> Variant<'a> {
        let members = fields.members().collect();
        let types = fields.iter().map(|field| &field.ty).collect();
        Variant { name, path, members, types, is_default, has_constructor: matches!(fields, syn::Fields::Unnamed(_)) }
    }
    match &item.data {
        Data::Struct(data) => Ok(vec![variant(&item.ident, quote!(Self), &data.fields, true)]),
        Data::Enum(data) if data.variants.is_empty() => Err(Error::new_spanned(item, "this enum has no values")),
        Data::Enum(data) => {
            Ok(Vec::from_iter(data.variants.iter().map(|syn::Variant { attrs, ident, fields, .. }| {
                variant(ident, quote!(Self::#ident), fields, attrs.iter().any(|attr| attr.path().is_ident("default")))
            })))
        }
        Data::Union(data) => Err(Error::new_spanned(data.union_token, NO_UNIONS)),
    }
}

/// The first wanted name in a `#[repr]`, with that attribute.
fn find_repr(item: &DeriveInput, is_wanted: fn(&Ident) -> bool) -> Option<(&syn::Attribute, Ident)> {
    item.attrs.iter().filter(|attr| attr.path().is_ident("repr")).find_map(|attr| {
        let hints = attr.parse_args_with(Punctuated::<syn::Meta, syn::Token![,]>::parse_terminated).ok()?;
        hints.iter().map(|hint| names::last(hint.path())).find(|name| is_wanted(name)).map(|name| (attr, name.clone()))
    })
}

fn refuse_packed(item: &DeriveInput) -> Result<()> {
    find_repr(item, |name| name == "packed").map_or(Ok(()), |(attr, _)| {
        Err(Error::new_spanned(attr, "a device needs each field aligned; use `repr(C)`, with padding fields"))
    })
}

pub fn expand(item: &DeriveInput) -> Result<TokenStream> {
    refuse_packed(item)?;
    let variants = variants(item)?;
    let composite = composite(item, &variants);
    let device_type = device_type(item, &variants);
    let name = &item.ident;
    let (generics, arguments, bounds) = item.generics.split_for_impl();
    // This conflicts with a blanket implementation if the type has a `deref`, which rustc would call unseen.
    let unseen_code = quote_spanned! {name.span()=>
        impl #generics ::falx::__lang::DeviceTypesCannotImplementDeref for #name #arguments #bounds {}
    };
    let clone = of_std::refuse_clone(name, &item.generics);
    let mut tokens = quote!(#composite #device_type #unseen_code #clone);
    tokens.extend((!names::in_library()).then(|| from_itself(item)));
    // The rest is kept, so that this is the only error.
    let fields = variants.iter().flat_map(|variant| &variant.types);
    let dispatched = fields.filter_map(|ty| find_within(ty, body::needs_dispatch));
    tokens.extend(dispatched.map(|ty| Error::new_spanned(ty, body::NO_DYN).into_compile_error()));
    if let (Data::Struct(_), [only]) = (&item.data, &variants[..]) {
        tokens.extend((only.has_constructor && !names::in_library()).then(|| constructor(item, only)));
    }
    if is_fieldless_enum(item) {
        let no_lints = version::no_lints();
        let values = variants.iter().map(|variant| &variant.path);
        tokens.extend(quote! {
            #no_lints
            impl ::falx::__lang::Fieldless for #name {
                const VALUES: &'static [Self] = &[#(#values {}),*];
            }
        });
        // An alignment would add padding. The `for` keeps the bound from being an error on an enum that is not `Copy`.
        tokens.extend(find_repr(item, |name| name == "align").is_none().then(|| {
            quote! {
                #no_lints
                #[diagnostic::do_not_recommend]
                unsafe impl ::falx::__lang::Storable for #name where for<'__any> Self: ::core::marker::Copy {
                    const REPAIR: ::core::option::Option<::falx::__lang::Repair> =
                        ::core::option::Option::Some(::falx::__lang::repair_fieldless::<Self>);
                }
            }
        }));
        tokens.extend(std_traits::compare_fieldless(item)?);
    }
    Ok(tokens)
}

/// The device versions of `std`'s conversions of a type to itself, which the library could not have beside its others.
fn from_itself(item: &DeriveInput) -> TokenStream {
    let name = &item.ident;
    let (generics, arguments, bounds) = item.generics.split_for_impl();
    let no_lints = version::no_lints();
    quote! {
        #no_lints
        #[diagnostic::do_not_recommend]
        impl #generics ::falx::__lang::std_traits::DeviceFrom<Self> for #name #arguments #bounds {
            const __IS_TO_ITSELF: ::core::primitive::bool = true;

            #[inline]
            fn __device_version_of_from(__value: Self) -> ::falx::__lang::Call<Self, impl ::falx::__lang::Define> {
                ::falx::__lang::std_functions::identity::__device_version(__value)
            }
        }

        #no_lints
        #[diagnostic::do_not_recommend]
        impl #generics ::falx::__lang::std_traits::DeviceTryFrom<Self> for #name #arguments #bounds {
            const __IS_TO_ITSELF: ::core::primitive::bool = true;

            #[inline]
            fn __device_version_of_try_from(
                __value: Self,
            ) -> ::falx::__lang::Call<
                ::core::result::Result<Self, ::core::convert::Infallible>,
                impl ::falx::__lang::Define,
            > {
                ::falx::__lang::std_traits::infallibly::__device_version(__value)
            }
        }
    }
}

/// The device version of a tuple struct's constructor. A name in lower case, its own or an import's, is taken for a
/// function's, which has its version in a type of the same name.
fn constructor(item: &DeriveInput, Variant { types, .. }: &Variant) -> TokenStream {
    let name = &item.ident;
    let fields = Vec::from_iter((0..types.len()).map(|position| format_ident!("__field{position}")));
    let syn::ItemFn { vis, sig, block, .. } =
        syn::parse_quote!(pub fn new(#(#fields: #types),*) -> Self { Self(#(#fields),*) });
    let closure = body::translate(&sig, &block, body::Setting::new(&[], None));
    let version =
        DeviceVersion::of(&[], &sig).named(names::free_device_version(Span::call_site())).define(&vis, &closure);
    let (generics, arguments, bounds) = item.generics.split_for_impl();
    quote!(#[allow(private_interfaces)] impl #generics #name #arguments #bounds { #version })
}

pub fn is_fieldless_enum(item: &DeriveInput) -> bool {
    let is_unit = |variant: &syn::Variant| matches!(variant.fields, syn::Fields::Unit);
    item.generics.params.is_empty() && matches!(&item.data, Data::Enum(data) if data.variants.iter().all(is_unit))
}

fn composite(item: &DeriveInput, variants: &[Variant]) -> TokenStream {
    let name = &item.ident;
    let (generics, arguments, bounds) = item.generics.split_for_impl();
    let paths = variants.iter().map(|variant| &variant.path);
    let positions = 0usize..;
    let position = (variants.len() > 1)
        .then(|| quote!(#[inline] fn __position(&self) -> usize { match self { #(#paths { .. } => #positions,)* } }));
    let constructors = variants.iter().enumerate().filter(|(_, variant)| variant.has_constructor);
    let constructors = constructors.map(|(position, Variant { path, .. })| {
        quote!(if __function == ::falx::__lang::type_of(#path) { return ::core::option::Option::Some(#position); })
    });
    let is_fieldless = is_fieldless_enum(item);
    let variants = variants.iter().map(|Variant { name, path, members, .. }| {
        let name = name.unraw().to_string();
        let fields = members.iter().map(crate::body::member_name);
        let discriminant = match is_fieldless {
            true => quote!(::core::option::Option::Some(#path as i128)),
            false => quote!(::core::option::Option::None),
        };
        quote!(::falx::__lang::Variant { name: #name, fields: &[#(#fields),*], discriminant: #discriminant })
    });
    let label = name.unraw().to_string();
    let is_enum = matches!(item.data, Data::Enum(_));
    let no_lints = version::no_lints();
    quote! {
        #no_lints
        #[diagnostic::do_not_recommend]
        impl #generics ::falx::__lang::Composite for #name #arguments #bounds {
            const ADT: &'static ::falx::__lang::Adt =
                &::falx::__lang::Adt { name: #label, is_enum: #is_enum, variants: &[#(#variants),*] };
            #position

            #[inline]
            fn __made_by(__function: ::core::any::TypeId) -> ::core::option::Option<usize> {
                #(#constructors)*
                ::core::option::Option::None
            }
        }
    }
}

/// The first type in a field's that passes a test.
fn find_within(field: &Type, test: fn(&Type) -> bool) -> Option<Type> {
    // Each test is for a `dyn`. Few fields have one, and a search costs far more than this.
    let has_dyn = quote!(#field).to_string().contains("dyn");
    has_dyn.then(|| find_type(syn::parse_quote!(fn field(_: #field)), test)).flatten()
}

/// Whether a field has a `&dyn` in it. Lowering knows which closure that is, but the host has none to give.
fn is_callable(field: &Type) -> bool {
    let is_dyn = |ty: &Type| matches!(ty, Type::Reference(to) if matches!(ungrouped(&to.elem), Type::TraitObject(_)));
    find_within(field, is_dyn).is_some()
}

fn device_type(item: &DeriveInput, variants: &[Variant]) -> TokenStream {
    let name = &item.ident;
    let (_, arguments, _) = item.generics.split_for_impl();
    let mut bounded = item.generics.clone();
    let is_generic = |ty: &&&Type| mentions(ty, |name| item.generics.type_params().any(|param| param.ident == *name));
    for ty in variants.iter().flat_map(|variant| &variant.types).filter(is_generic).filter(|ty| !is_callable(ty)) {
        bounded.make_where_clause().predicates.push(syn::parse_quote!(#ty: ::falx::__lang::DeviceType));
    }
    let (generics, _, bounds) = bounded.split_for_impl();

    let of = |ty: &&Type| match is_callable(ty) {
        true => quote!(::falx::__lang::Callable),
        false => quote_spanned!(ty.span()=> <#ty as ::falx::__lang::DeviceType>),
    };
    let fields = |variant: &Variant| variant.types.iter().map(of).collect::<Vec<_>>();
    let is_enum = matches!(item.data, Data::Enum(_));
    let description = if is_enum {
        let variants = variants.iter().map(fields).map(|fields| quote!(&[#(#fields::describe()),*]));
        quote!(::falx::__lang::Type::enumeration::<Self>(&[#(#variants),*]))
    } else {
        let members = &variants[0].members;
        let fields = fields(&variants[0]);
        quote!(::falx::__lang::Type::structure::<Self>(&[#((::core::mem::offset_of!(Self, #members), #fields::describe())),*]))
    };
    let flatten = variants.iter().map(|variant| {
        let (pattern, names) = variant.pattern("field");
        let fields = fields(variant);
        quote!(if let #pattern = self { #(#fields::flatten(#names, __sink);)* } else { #(#fields::blank(__sink);)* })
    });
    let paths = variants.iter().map(|variant| &variant.path);
    let tags = 0u32..;
    let tag = is_enum.then(|| quote!(__sink.tag(match self { #(#paths { .. } => #tags,)* });));
    let blank_tag = is_enum.then(|| quote!(__sink.tag(0);));
    let all_fields = variants.iter().flat_map(fields).collect::<Vec<_>>();
    let refuse_drop = quote_spanned!(name.span()=> ::falx::__lang::Type::drop_probe::<Self>().__refuse_drop(););
    let no_lints = version::no_lints();
    let by_value = (!names::in_library() && item.generics.lifetimes().next().is_none()).then(|| {
        let params = &bounded.params.iter().map(without_default).collect::<Vec<_>>();
        quote!(::falx::__lang::pass_by_value!([#(#params),*] #name #arguments [#bounds]);)
    });
    quote! {
        #no_lints
        unsafe impl #generics ::falx::__lang::DeviceType for #name #arguments #bounds {
            const BORROWS: bool = false #(|| #all_fields::BORROWS)*;

            fn describe() -> ::falx::__lang::Type {
                #refuse_drop
                #description
            }

            #[inline]
            fn flatten(&self, __sink: &mut impl ::falx::__lang::Sink) {
                #tag #(#flatten)*
            }

            #[inline]
            fn blank(__sink: &mut impl ::falx::__lang::Sink) {
                #blank_tag #(#all_fields::blank(__sink);)*
            }
        }
        #by_value
    }
}

pub fn without_default(param: &syn::GenericParam) -> syn::GenericParam {
    let mut param = param.clone();
    match &mut param {
        syn::GenericParam::Type(param) => param.default = None,
        syn::GenericParam::Const(param) => param.default = None,
        syn::GenericParam::Lifetime(_) => {}
    }
    param
}
