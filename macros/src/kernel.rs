//! `#[kernel]`: replaces a function with one that starts a launch of it.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{Error, FnArg, GenericParam, Generics, Pat, Result, Type};

use crate::bounds::{self, SeenBy};
use crate::syntax::{make_static, mentions, ungrouped, words};
use crate::{body, fragments, names, version};

/// The longest tuple that is an argument. More parameters than this travel in a tuple of tuples.
const WIDEST_TUPLE: usize = 12;

pub struct Options {
    floats: &'static str,
    name: Option<Ident>,
}

impl Options {
    pub fn parse(tokens: TokenStream) -> Result<Self> {
        let mut options = Self { floats: "Exact", name: None };
        let parser = syn::meta::parser(|option| {
            match names::last(&option.path).to_string().as_str() {
                "fma" if options.floats == "Fast" => {}
                "fma" => options.floats = "Fused",
                "fast_math" => options.floats = "Fast",
                "type" => options.name = Some(option.value()?.parse()?),
                _ => return Err(option.error("the options of `#[kernel]` are `fma`, `fast_math` and `type = Name`")),
            }
            Ok(())
        });
        parser.parse2(tokens)?;
        Ok(options)
    }
}

/// A parameter after the item, as each side sees it.
struct Param {
    name: Ident,
    on_device: Type,
    on_host: TokenStream,
    /// Makes an `Arg` of the host's parameter.
    argument: TokenStream,
    /// The function that describes its type.
    describe: TokenStream,
    /// What must hold of the generic parameters for it to be passed.
    bound: Option<TokenStream>,
}

/// The `T` of `Atomic<T>`. Were the name something else's, the argument would not match its parameter.
fn atomic_element(ty: &Type) -> Option<&Type> {
    let Type::Path(ty) = ungrouped(ty) else { return None };
    let last = ty.path.segments.last().filter(|last| last.ident == "Atomic")?;
    let syn::PathArguments::AngleBracketed(list) = &last.arguments else { return None };
    let syn::GenericArgument::Type(element) = list.args.first()? else { return None };
    Some(element)
}

/// A function of `DeviceType`. If the type lacks that, each such path gives the same error, which rustc shows once.
fn of_type(ty: &Type, function: &str) -> TokenStream {
    let function = Ident::new(function, ty.span());
    quote_spanned!(ty.span()=> <#ty as ::falx::__lang::DeviceType>::#function)
}

impl Param {
    fn new(position: usize, typed: &syn::PatType, generics: &Generics) -> Result<Self> {
        let name = match &*typed.pat {
            Pat::Ident(name) => name.ident.clone(),
            _ => format_ident!("argument{position}", span = Span::mixed_site()),
        };
        if let Type::ImplTrait(ty) = ungrouped(&typed.ty) {
            return Err(Error::new_spanned(ty, "a kernel cannot take `impl Trait`; name a generic parameter"));
        }
        let mut on_device = (*typed.ty).clone();
        let borrows = make_static(&mut on_device);
        let is_generic = mentions(&on_device, |name| generics.type_params().any(|param| param.ident == *name));
        let span = Span::call_site().located_at(typed.ty.span());
        let mut bound = quote_spanned!(span=> #on_device: ::falx::__lang::DeviceType,);
        let slice = match ungrouped(&on_device) {
            Type::Reference(reference) => match ungrouped(&reference.elem) {
                Type::Slice(slice) => Some((reference.mutability.is_some(), &*slice.elem)),
                _ => None,
            },
            _ => None,
        };
        let mut describe = of_type(&on_device, "describe");
        let (on_host, argument) = match slice {
            Some((mutable, element)) => {
                let atomic = atomic_element(element);
                let written = mutable || atomic.is_some();
                let element = atomic.unwrap_or(element);
                bound = quote_spanned!(span=> #element: ::falx::__lang::Storable + ::falx::__lang::DeviceType,);
                let on_host = match written {
                    true => quote_spanned!(span=> &'__host mut (impl ::falx::AsSliceMut<#element> + ?Sized)),
                    false => quote_spanned!(span=> &'__host (impl ::falx::AsSlice<#element> + ?Sized)),
                };
                // If no buffer holds the element, both uses of this path give the same error, which rustc shows once.
                let of_element = quote_spanned!(element.span()=> <#element as ::falx::__lang::Element<_>>);
                if atomic.is_none() {
                    describe = quote_spanned!(element.span()=> #of_element::describe_slice::<#mutable>);
                }
                let argument = quote_spanned!(element.span()=> #of_element::pass(#name));
                (on_host, argument)
            }
            None if borrows => (quote_spanned!(span=> impl ::falx::Arg<'__host, #on_device>), quote!(#name)),
            None => {
                let flatten = of_type(&on_device, "flatten_argument");
                let flatten = quote!(|__value, __packer| #flatten(__value, __packer));
                (quote!(#on_device), quote!(unsafe { ::falx::__lang::Flattened::new(#name, #flatten) }))
            }
        };
        Ok(Self { name, on_device, on_host, argument, describe, bound: is_generic.then_some(bound) })
    }
}

pub fn tuple(fields: Vec<TokenStream>) -> TokenStream {
    match fields.len() {
        ..=WIDEST_TUPLE => quote!((#(#fields,)*)),
        _ => tuple(fields.chunks(WIDEST_TUPLE).map(|chunk| tuple(chunk.to_vec())).collect()),
    }
}

/// The type of the item, and the other parameters.
fn parameters<'a>(signature: &'a syn::Signature, in_scope: &Generics) -> Result<(&'a Type, Vec<Param>)> {
    let typed = signature.inputs.iter().map(|input| match input {
        FnArg::Typed(typed) => Ok(typed),
        FnArg::Receiver(receiver) => {
            Err(Error::new_spanned(receiver, "a kernel takes no `self`; take a `Self` after the item"))
        }
    });
    let typed = typed.collect::<Result<Vec<_>>>()?;
    let Some((item, others)) = typed.split_first() else {
        return Err(Error::new_spanned(
            signature,
            "a kernel's first parameter is an `Item<D>`, an `NdItem<D>` or a `Group<D>`",
        ));
    };
    let others = others.iter().enumerate().map(|(position, typed)| Param::new(position, typed, in_scope));
    Ok((&item.ty, others.collect::<Result<_>>()?))
}

/// The type that each item returns.
fn result(signature: &syn::Signature) -> Result<Type> {
    let syn::ReturnType::Type(_, ty) = &signature.output else { return Ok(syn::parse_quote!(())) };
    let mut result = (**ty).clone();
    if make_static(&mut result) || matches!(ungrouped(ty), Type::ImplTrait(_) | Type::Never(_)) {
        return Err(Error::new_spanned(ty, "a kernel returns a number, or an array, tuple or struct of numbers"));
    }
    Ok(result)
}

/// An expression for what lowering needs of a kernel. Each of `params` is a name and the function that describes a type.
pub fn definition(options: &Options, item: &Type, params: &[(&Ident, TokenStream)], body: &TokenStream) -> TokenStream {
    let grid = quote_spanned!(item.span()=> <#item as ::falx::__lang::WorkItem>::GRID);
    let floats = format_ident!("{}", options.floats);
    let names = params.iter().map(|(name, _)| name.unraw().to_string());
    let describers = params.iter().map(|(_, describer)| describer);
    quote! {
        ::falx::__lang::KernelDefinition {
            grid: #grid,
            floats: ::falx::__lang::FloatMode::#floats,
            params: ::std::vec![#((#names, #describers as fn() -> ::falx::__lang::Type)),*],
            body: #body,
        }
    }
}

/// The generic parameters that name an instance, with every bound that lowering and launching need.
fn instance_generics(signature: &syn::Signature, in_scope: &Generics, item: &Type, params: &[Param]) -> Generics {
    let mut generics = signature.generics.clone();
    generics.params = generics.params.into_iter().filter(|param| !matches!(param, GenericParam::Lifetime(_))).collect();
    bounds::add_to_generics(&mut generics, SeenBy::Device);
    let types = in_scope.type_params().map(|param| &param.ident);
    let needed = params.iter().map(|param| &param.bound);
    let has_dimensions = mentions(item, |name| in_scope.const_params().any(|param| param.ident == *name));
    let dimensions = has_dimensions.then(|| quote_spanned!(item.span()=> #item: ::falx::__lang::WorkItem,));
    let added: syn::WhereClause = syn::parse_quote!(where #(#types: 'static,)* #dimensions #(#needed)*);
    generics.make_where_clause().predicates.extend(added.predicates);
    generics
}

/// Declares the type that stands for the kernel, and gives an expression for its value.
fn declare_type(name: &Ident, function: &syn::ItemFn, generics: &Generics) -> (TokenStream, TokenStream) {
    let visibility = &function.vis;
    let doc = format!("The kernel [`{}`], as a value.", function.sig.ident.unraw());
    if generics.params.is_empty() {
        return (quote!(#[doc = #doc] #visibility struct #name;), quote!(#name));
    }
    let (declared, arguments, bounds) = generics.split_for_impl();
    let types = generics.type_params();
    let types = types.map(|param| &param.ident);
    let no_lints = version::no_lints();
    let declaration = quote! {
        #[doc = #doc]
        #no_lints
        #visibility struct #name #declared(::core::marker::PhantomData<fn() -> (#(#types,)*)>) #bounds;
        #no_lints
        impl #declared ::core::default::Default for #name #arguments #bounds {
            fn default() -> Self {
                Self(::core::marker::PhantomData)
            }
        }
    };
    (declaration, quote!(<#name #arguments as ::core::default::Default>::default()))
}

pub fn expand(options: TokenStream, tokens: TokenStream) -> Result<TokenStream> {
    expand_in(None, options, tokens)
}

/// `owner` is the generics of the kernel's `impl`, if `#[device]` on that has told of it.
pub fn expand_in(owner: Option<&Generics>, options: TokenStream, tokens: TokenStream) -> Result<TokenStream> {
    let options = Options::parse(options)?;
    let mut function = syn::parse2::<syn::ItemFn>(tokens.clone())?;
    let is_changed = fragments::parenthesise(|walk| walk.visit_item_fn_mut(&mut function));
    let tokens = if is_changed { quote!(#function) } else { tokens };
    let syn::ItemFn { attrs, vis, sig, block, .. } = &function;
    let mut in_scope = sig.generics.clone();
    in_scope.params.extend(owner.iter().flat_map(|owner| owner.params.clone()));
    let (item, params) = parameters(sig, &in_scope)?;
    let result = result(sig)?;
    let closure = body::translate(sig, block, body::Setting { outer: owner, ..body::Setting::new(attrs, None) });
    let generics = instance_generics(sig, &in_scope, item, &params);
    let (declared, arguments, bounds) = generics.split_for_impl();

    let kernel = options.name.clone().unwrap_or_else(|| format_ident!("__Kernel"));
    let (declaration, value) = declare_type(&kernel, &function, &generics);
    let name = &sig.ident;
    let types: Vec<_> = params.iter().map(|param| &param.on_device).collect();
    let described = params.iter().map(|param| (&param.name, param.describe.clone()));
    let body = quote!(::falx::__lang::Callee::of::<(#item, #(#types,)*), #result, _>(&#closure));
    let definition = definition(&options, item, &described.collect::<Vec<_>>(), &body);
    let all_types = tuple(types.iter().map(|ty| quote!(#ty)).collect());
    let label = name.unraw().to_string();
    let no_lints = version::no_lints();
    let implementation = quote! {
        #declaration
        #no_lints
        unsafe impl #declared ::falx::__lang::Kernel<#result> for #kernel #arguments #bounds {
            type Item = #item;
            type Params = #all_types;
            const NAME: &'static str = #label;
            const DEBUG_ASSERTIONS: bool = ::core::cfg!(debug_assertions);
            const DEFINITION: ::core::option::Option<fn() -> ::falx::__lang::KernelDefinition> =
                ::core::option::Option::Some(|| #definition);

            fn lower(__constants: &[u64]) -> ::falx::__lang::Lowered {
                ::falx::__lang::lower_defined::<Self, #result>(__constants)
            }
        }
    };
    let all_arguments = tuple(params.iter().map(|param| param.argument.clone()).collect());
    // Nothing calls the original. It gets the user rustc's own errors and lints.
    let unused = quote!(#[allow(dead_code, unreachable_pub)]);
    let is_associated = options.name.is_none() && (owner.is_some() || words(&tokens).contains("Self"));
    let (outside, inside) = if is_associated {
        // An item inside a function can name neither `Self` nor the parameters of an `impl`, but a closure can.
        let mut original = function.clone();
        original.vis = syn::Visibility::Inherited;
        original.sig.ident = format_ident!("__kernel_{}", name.unraw(), span = name.span());
        let original = body::without_unroll(quote!(#original));
        let launch = quote! {
            #no_lints
            let __definition = || #definition;
            ::falx::__lang::launch::<#item, (#item, #(#types,)*), #result, #all_types, _>(
                #label,
                ::core::cfg!(debug_assertions),
                ::core::marker::PhantomData,
                __definition,
                || ::core::unreachable!(),
                #all_arguments,
            )
        };
        (quote!(#unused #original), launch)
    } else {
        let original = body::without_unroll(tokens);
        let (outside, inside) =
            if options.name.is_some() { (implementation, quote!()) } else { (quote!(), implementation) };
        (outside, quote!({ #unused #original } #inside ::falx::Launch::new(#value, #all_arguments)))
    };

    let on_both = ["doc", "allow", "deprecated", "cfg"];
    let attrs = attrs.iter().filter(|attr| on_both.iter().any(|name| attr.path().is_ident(name)));
    let safety = &sig.safety;
    let host_generics = &generics.params;
    let host_params = params.iter().map(|Param { name, on_host, .. }| quote!(#name: #on_host));
    Ok(quote! {
        #outside
        #(#attrs)*
        #[allow(nonstandard_style, clippy::too_many_arguments, clippy::multiple_bound_locations)]
        #[allow(clippy::used_underscore_binding)]
        #vis #safety fn #name<'__host, #host_generics>(#(#host_params),*) -> ::falx::Launch<'__host, #item, #result> #bounds {
            #inside
        }
    })
}
