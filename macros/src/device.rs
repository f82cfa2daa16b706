//! `#[device]`: gives each function of an item its device version.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::visit_mut::VisitMut;
use syn::{Error, ImplItem, Item, Result, TraitItem, Visibility};

use crate::body::{Caveat, Setting};
use crate::bounds::{self, SeenBy, Subject};
use crate::hidden::{of_std, of_users};
use crate::names::Case;
use crate::std_traits::StdTrait;
use crate::syntax::mentions;
use crate::version::{DeviceVersion, no_lints};
use crate::{body, derive, foreign, forward, fragments, hidden, kernel, names, rules};

/// The options of `#[device]`, which users do not give.
enum Mode {
    /// Whether the trait of an `impl` has `#[device]`, once rustc has been asked. See [`of_users::ask_kind`].
    Plain(Option<bool>),
    /// `foreign`: the host has this code from elsewhere, so only device versions are emitted. Those of an inherent `impl` go in a
    /// new trait, named by `foreign = Name`.
    Foreign(Option<Ident>),
}

impl syn::parse::Parse for Mode {
    fn parse(input: syn::parse::ParseStream) -> Result<Self> {
        let Some(option) = input.parse::<Option<Ident>>()? else { return Ok(Self::Plain(None)) };
        match option.to_string().as_str() {
            "foreign" if names::in_library() => {
                input.parse::<Option<syn::Token![=]>>()?;
                Ok(Self::Foreign(input.parse()?))
            }
            "__of_device_trait" => Ok(Self::Plain(Some(true))),
            "__of_other_trait" => Ok(Self::Plain(Some(false))),
            _ => Err(Error::new(option.span(), "`#[device]` takes no options")),
        }
    }
}

pub fn expand(options: TokenStream, tokens: TokenStream) -> Result<TokenStream> {
    let mode = syn::parse2(options)?;
    let mut item = syn::parse2(tokens.clone())?;
    let is_changed = fragments::parenthesise(|walk| walk.visit_item_mut(&mut item));
    let tokens = if is_changed { item.to_token_stream() } else { tokens };
    // An `impl` that comes back with an answer has had these.
    let confirmations = matches!(mode, Mode::Plain(None)).then(|| bounds::confirm_item(&item));
    let expanded = expand_item(item, tokens, &mode)?;
    Ok(quote!(#expanded #confirmations))
}

/// `tokens` are the item as the host has it.
fn expand_item(item: Item, tokens: TokenStream, mode: &Mode) -> Result<TokenStream> {
    match item {
        Item::Fn(function) => match (function.sig.receiver(), mode) {
            (Some(receiver), _) => {
                Err(Error::new_spanned(receiver, "put `#[device]` on the whole `impl` block or trait"))
            }
            (None, Mode::Foreign(_)) => Ok(free_function(&function, None)),
            (None, Mode::Plain(_)) => Ok(free_function(&function, Some(tokens))),
        },
        Item::Macro(definition) => match &definition.ident {
            Some(name) if body::is_macro_of_std(name) => Err(Error::new(
                name.span(),
                format!("device code takes `{name}!` for the macro of `std`; rename this one"),
            )),
            _ => rules::expand(&definition),
        },
        Item::Union(item) => Err(Error::new_spanned(item.union_token, derive::NO_UNIONS)),
        // Device code can read either as it is.
        Item::Const(_) | Item::Static(_) => Ok(tokens),
        Item::Impl(block) if block.trait_.is_none() => inherent_impl(block, tokens, mode),
        Item::Impl(block) => match (StdTrait::implemented_by(&block), mode) {
            (known, Mode::Foreign(_)) => foreign_impl(block, known),
            // The type is `Copy`, and the library clones all that is.
            (Some(known), _) if known.name == "Clone" && only_copies(&block) => Ok(tokens),
            (Some(known), _) => std_impl(block, known, tokens),
            (None, _) if names::in_library() => users_impl(block),
            (None, Mode::Plain(answer)) => {
                match answer.or_else(|| foreign::by_spelling(&block).map(|is_foreign| !is_foreign)) {
                    Some(true) => users_impl(block),
                    Some(false) => Ok(foreign::expand(block, tokens)),
                    None => Ok(of_users::ask_kind(trait_of(&block), tokens)),
                }
            }
        },
        Item::Trait(declaration) => declare_trait(declaration, mode),
        Item::ForeignMod(block) => crate::external::expand(block),
        Item::Struct(_) | Item::Enum(_) => {
            let beside = derive::std_traits::expand(&syn::parse2(tokens.clone())?)?;
            Ok(quote!(#tokens #beside))
        }
        other => Err(Error::new_spanned(
            other,
            "`#[device]` goes on a function, `impl`, trait, struct, enum or `macro_rules!`",
        )),
    }
}

/// `original` is the function for the host, unless that has it from elsewhere.
fn free_function(function: &syn::ItemFn, original: Option<TokenStream>) -> TokenStream {
    let declared = declare_function(function, original);
    let defined = define_function(function);
    quote!(#declared #defined)
}

/// The type that holds the device version of a function. It has the function's name, unless that would hide a primitive.
fn holder(function: &syn::ItemFn) -> Ident {
    let name = &function.sig.ident;
    if names::is_primitive(name) { format_ident!("__holder_of_{name}") } else { name.clone() }
}

fn declare_function(function: &syn::ItemFn, original: Option<TokenStream>) -> TokenStream {
    let syn::ItemFn { vis, sig: syn::Signature { ident: name, .. }, .. } = function;
    let original = original.map(body::without_unroll).into_iter();
    let no_lints = no_lints();
    let holder = holder(function);
    // rustc looks past a module for a primitive.
    let module = (holder != *name)
        .then(|| quote!(#[doc(hidden)] #no_lints #vis mod #name { pub use super::#holder as __Holder; }));
    let vis = if module.is_some() { quote!(pub) } else { quote!(#vis) };
    // A struct with braces is only in the namespace of types, so whatever imports the function imports this too.
    quote! {
        #(#[allow(dead_code)] #original)*
        #[doc(hidden)]
        #no_lints
        #vis struct #holder {}
        #module
    }
}

fn define_function(function: &syn::ItemFn) -> TokenStream {
    let syn::ItemFn { attrs, vis, sig, block, .. } = function;
    let body = body::translate(sig, block, Setting::new(attrs, stands_for(attrs)));
    let version = DeviceVersion::of(attrs, sig).named(names::free_device_version(sig.ident.span()));
    let as_method = (Case::of(&sig.ident) != Case::Lower).then(|| version.as_method(vis));
    let version = version.define(vis, &body);
    let holder = holder(function);
    quote!(impl #holder { #version #as_method })
}

pub fn functions(block: &syn::ItemImpl) -> impl Iterator<Item = &syn::ImplItemFn> {
    block.items.iter().filter_map(|item| match item {
        ImplItem::Fn(function) => Some(function),
        _ => None,
    })
}

fn refuse_macros(block: &syn::ItemImpl) -> Result<()> {
    // In the library, a macro writes methods for the host alone.
    let call = block.items.iter().find(|item| matches!(item, ImplItem::Macro(_)) && !names::in_library());
    call.map_or(Ok(()), |call| {
        Err(Error::new_spanned(call, "`#[device]` cannot see into a macro; have the macro write the whole `impl`"))
    })
}

/// The device version of each method.
fn versions(block: &syn::ItemImpl, caveat: impl Fn(&syn::ImplItemFn) -> Option<Caveat>) -> Result<TokenStream> {
    let is_inherent = block.trait_.is_none() && !names::in_library();
    // The other methods keep their versions, or each call of one would be a further error.
    let refusal = match refuse_macros(block) {
        Err(refusal) if is_inherent => refusal.into_compile_error(),
        checked => checked.map(|()| TokenStream::new())?,
    };
    let known = StdTrait::implemented_by(block);
    let bounds = is_inherent.then(|| bounds::of_methods(&block.generics));
    let version = |function: &syn::ImplItemFn| {
        let forwarded = forward::forwarded(block, function);
        let code = forwarded.as_ref().unwrap_or(&function.block);
        let rival = known.and_then(StdTrait::rival);
        let setting =
            Setting { rival, outer: Some(&block.generics), ..Setting::new(&function.attrs, caveat(function)) };
        let body = body::translate(&function.sig, code, setting);
        let version = DeviceVersion::of(&function.attrs, &function.sig).in_trait(known, &function.sig.ident);
        let version = if let Some(bounds) = &bounds { version.in_inherent_impl(bounds) } else { version };
        Ok(version.define(&function.vis, &body))
    };
    functions(block).map(version).chain([Ok(refusal)]).collect()
}

/// What `#[stands_for(function)]` says of a function in the library.
fn stands_for(attributes: &[syn::Attribute]) -> Option<Caveat> {
    let attribute = attributes.iter().find(|attr| attr.path().is_ident("stands_for"))?;
    Some(Caveat::StandsFor(attribute.meta.require_list().ok()?.tokens.clone()))
}

fn inherent_impl(mut block: syn::ItemImpl, tokens: TokenStream, mode: &Mode) -> Result<TokenStream> {
    let kernels = take_kernels(&mut block)?;
    let tokens = if kernels.is_empty() { tokens } else { block.to_token_stream() };
    let mut narrowed = block.generics.clone();
    bounds::add_to_generics(&mut narrowed, SeenBy::Device);
    let ty = &block.self_ty;
    let (generics, arguments, bounds) = narrowed.split_for_impl();
    if let Mode::Foreign(Some(name)) = mode {
        let declarations =
            functions(&block).map(|function| DeviceVersion::of(&function.attrs, &function.sig).declare());
        let sized = (!matches!(**ty, syn::Type::Slice(_)) && quote!(#ty).to_string() != "str").then(|| quote!(: Sized));
        let versions = versions(&block, |_| None)?;
        return Ok(quote! {
            #[doc(hidden)]
            pub trait #name #generics #sized #bounds { #(#declarations)* }
            impl #generics #name #arguments for #ty #bounds { #versions }
        });
    }
    let original = body::without_unroll(tokens);
    let versions = versions(&block, |_| None)?;
    let markers = functions(&block).map(hidden::marker);
    let kernels = (!kernels.is_empty()).then(|| quote!(impl #generics #ty #bounds { #kernels }));
    // No trait has the methods of the library's own types, and a bound on the `impl` fails with fewer errors.
    let (generics, _, bounds) = if names::in_library() { &narrowed } else { &block.generics }.split_for_impl();
    let no_lints = no_lints();
    Ok(quote! {
        #[allow(dead_code)]
        #original
        #no_lints
        impl #generics #ty #bounds { #versions #(#markers)* }
        #kernels
    })
}

/// Takes each function with `#[kernel]` out of an `impl`, and expands it.
fn take_kernels(block: &mut syn::ItemImpl) -> Result<TokenStream> {
    let is_kernel = |attribute: &syn::Attribute| names::last(attribute.path()) == "kernel";
    let taken = block.items.extract_if(.., |item| matches!(item, ImplItem::Fn(it) if it.attrs.iter().any(is_kernel)));
    let mut kernels = TokenStream::new();
    for item in taken {
        let ImplItem::Fn(mut function) = item else { unreachable!("only functions are taken") };
        let attributes = function.attrs.extract_if(.., |attribute| is_kernel(attribute));
        let options = attributes.flat_map(|attribute| attribute.meta.require_list().map(|list| list.tokens.clone()));
        let options = options.collect();
        kernels.extend(kernel::expand_in(Some(&block.generics), options, function.into_token_stream())?);
    }
    Ok(kernels)
}

pub fn trait_of(block: &syn::ItemImpl) -> &syn::Path {
    &block.trait_.as_ref().expect("the caller saw a trait").0
}

/// An `impl` in the library, which the host has from elsewhere. One that applies to a user's types writes the hook.
fn foreign_impl(mut block: syn::ItemImpl, known: Option<&StdTrait>) -> Result<TokenStream> {
    bounds::add_to_generics(&mut block.generics, SeenBy::Device);
    let is_hook = |item: &mut ImplItem| matches!(item, ImplItem::Fn(function) if function.sig.ident == of_std::HOOK);
    let hook = block.items.extract_if(.., is_hook).last();
    let written = trait_of(&block);
    let path = known.map_or_else(|| written.clone(), |known| known.device_version(written));
    let versions = versions(&block, |method| hook.as_ref().map(|_| of_std::caveat(&path, &method.sig.ident)))?;
    let others = block.items.iter().filter(|item| !matches!(item, ImplItem::Fn(_)));
    let syn::ItemImpl { attrs, self_ty, .. } = &block;
    let (generics, _, bounds) = block.generics.split_for_impl();
    Ok(quote!(#(#attrs)* impl #generics #path for #self_ty #bounds { #(#others)* #hook #versions }))
}

/// An `impl` of a trait of `std`. The device versions go in an `impl` of that trait's own device version.
fn std_impl(mut block: syn::ItemImpl, known: &StdTrait, tokens: TokenStream) -> Result<TokenStream> {
    bounds::add_to_generics(&mut block.generics, SeenBy::Device);
    let written = trait_of(&block);
    let ty = &block.self_ty;
    let path = known.device_version(written);
    let confirmation = known.confirm(written);
    let of_std::Checks { hook, refusals } = of_std::checks(known, written, ty, &block.generics);
    let versions = versions(&block, |method| hook.as_ref().map(|_| of_std::caveat(&path, &method.sig.ident)))?;
    let original = body::without_unroll(tokens);
    let (generics, _, bounds) = block.generics.split_for_impl();
    let no_lints = no_lints();
    Ok(quote!(#original #confirmation #refusals #no_lints impl #generics #path for #ty #bounds { #hook #versions }))
}

/// Whether all that an `impl Clone` does is `*self`.
fn only_copies(block: &syn::ItemImpl) -> bool {
    functions(block).all(|method| method.block.to_token_stream().to_string().replace(' ', "") == "{*self}")
}

/// An `impl` of a `#[device]` trait, which has declared the device versions beside the methods.
fn users_impl(mut block: syn::ItemImpl) -> Result<TokenStream> {
    if let Err(refusal) = refuse_macros(&block) {
        return Ok(refuse_users_impl(&block, refusal));
    }
    bounds::add_to_generics(&mut block.generics, SeenBy::Both);
    let checked = of_users::Checked::of(&block);
    let versions = versions(&block, |method| checked.as_ref()?.caveat(&method.sig))?;
    let refusals = checked.as_ref().and_then(|checked| checked.refusals(functions(&block)));
    let hook = of_users::define_hook(checked.as_ref(), functions(&block));
    let mut items = body::without_unroll(block.items.drain(..).map(ToTokens::into_token_stream).collect());
    items.extend(quote!(#hook #versions));
    block.items.push(ImplItem::Verbatim(items));
    Ok(quote!(#block #refusals))
}

/// Such an `impl` as it is written, with an error that is the only one although the device versions are missing.
///
/// rustc looks for no missing items once any `impl` of a trait is for an unknown type, and it does not report an unknown
/// name in a module that has a `compile_error!`.
fn refuse_users_impl(block: &syn::ItemImpl, refusal: Error) -> TokenStream {
    let original = body::without_unroll(block.to_token_stream());
    let refusal = refusal.into_compile_error();
    let unsafety = &block.unsafety;
    let path = trait_of(block);
    let (generics, _, bounds) = block.generics.split_for_impl();
    quote! {
        #original
        const _: () = {
            mod __refused { #refusal pub type Unknown = __Undeclared; }
            #unsafety impl #generics #path for __refused::Unknown #bounds {}
        };
    }
}

fn declare_trait(mut declaration: syn::ItemTrait, mode: &Mode) -> Result<TokenStream> {
    let companion = (!matches!(mode, Mode::Foreign(_))).then(|| of_users::companion(&declaration));
    let mut added = declare_versions(&declaration)?;
    for item in &mut declaration.items {
        if let TraitItem::Type(associated) = item {
            bounds::add(&mut associated.bounds, Subject::Alias, SeenBy::Both);
        }
    }
    if matches!(mode, Mode::Foreign(_)) {
        declaration.items.retain(|item| !matches!(item, TraitItem::Fn(_)));
        added.extend(has_std_hook(&declaration).then(|| of_std::hook(quote!(false))));
    } else {
        bounds::add(&mut declaration.supertraits, Subject::Implementor, SeenBy::Both);
        bounds::add_to_generics(&mut declaration.generics, SeenBy::Both);
        if declaration.items.iter().any(is_constant_of_self) {
            declaration.supertraits.push(syn::parse_quote!(::falx::__lang::DeviceType));
        }
        let hook = of_users::declare_hook();
        added.extend(quote!(#[cfg(not(doc))] #hook; #[cfg(doc)] #hook { false }));
        declaration.attrs.push(syn::parse_quote!(#[allow(dead_code)]));
    }
    let mut items = body::without_unroll(declaration.items.drain(..).map(ToTokens::into_token_stream).collect());
    items.extend(added);
    declaration.items.push(TraitItem::Verbatim(items));
    Ok(quote!(#declaration #companion))
}

/// The device version of each method of a trait, with a body if the method has a default.
fn declare_versions(declaration: &syn::ItemTrait) -> Result<TokenStream> {
    let name = &declaration.ident;
    let (_, arguments, _) = declaration.generics.split_for_impl();
    let supertraits = &declaration.supertraits;
    let mut outer = declaration.generics.clone();
    outer.make_where_clause().predicates.push(syn::parse_quote!(Self: #supertraits));
    let version = |method: &syn::TraitItemFn| {
        let version =
            DeviceVersion::of(&method.attrs, &method.sig).in_trait(version_of(declaration), &method.sig.ident);
        let Some(block) = &method.default else {
            // For rustdoc, an `impl` in the trait's own crate has no device versions.
            let optional = version.define(&Visibility::Inherited, &quote!(|_, _| b""));
            let required = version.declare();
            return Ok(if names::in_library() {
                required
            } else {
                quote!(#[cfg(not(doc))] #required #[cfg(doc)] #optional)
            });
        };
        let caveat = match has_std_hook(declaration) {
            true => Some(of_std::caveat(&quote!(#name #arguments), &method.sig.ident)),
            false => of_users::caveat_of_default(declaration, method),
        };
        let setting = Setting { outer: Some(&outer), ..Setting::new(&method.attrs, caveat) };
        Ok(version.define(&Visibility::Inherited, &body::translate(&method.sig, block, setting)))
    };
    let methods =
        declaration.items.iter().filter_map(|item| if let TraitItem::Fn(it) = item { Some(it) } else { None });
    methods.map(version).collect()
}

/// The trait of `std` that this is the library's device version of.
fn version_of(declaration: &syn::ItemTrait) -> Option<&'static StdTrait> {
    declaration.ident.to_string().strip_prefix("Device").and_then(StdTrait::called).filter(|_| names::in_library())
}

/// Whether it is of one whose methods can be hidden.
fn has_std_hook(declaration: &syn::ItemTrait) -> bool {
    version_of(declaration).is_some_and(of_std::has_hook)
}

/// Reading such a constant in generic code takes a description of `Self`.
fn is_constant_of_self(item: &TraitItem) -> bool {
    matches!(item, TraitItem::Const(constant) if mentions(&constant.ty, |name| name == "Self"))
}
