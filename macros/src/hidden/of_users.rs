//! Looks for inherent methods that hide those of a user's `#[device]` trait.

use std::sync::atomic::{AtomicUsize, Ordering};

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{GenericParam, ImplItemFn, ItemImpl, Signature, Type};

use super::instances;
use super::probe::{self, ByType, Foreign, Subject};
use crate::body::Caveat;
use crate::conditions::is_cfg;
use crate::std_traits::StdTrait;
use crate::syntax::find_type;
use crate::version::{generic_arguments, no_lints};
use crate::{foreign, names};

fn is_generic(generics: &syn::Generics) -> bool {
    generics.params.iter().any(|param| !matches!(param, GenericParam::Lifetime(_)))
}

fn takes_impl_trait(signature: &Signature) -> bool {
    let parameters = Signature { output: syn::ReturnType::Default, ..signature.clone() };
    find_type(parameters, |ty| matches!(ty, Type::ImplTrait(_))).is_some()
}

/// Whether a call has to infer any of a method's types or constants.
pub fn has_generic_arguments(signature: &Signature) -> bool {
    is_generic(&signature.generics) || takes_impl_trait(signature)
}

/// Whether code outside a method can name it, with no more to go on than its name.
fn can_be_named(attributes: &[syn::Attribute], signature: &Signature) -> bool {
    let mut conditions = signature.generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    !has_generic_arguments(signature)
        && conditions.all(|condition| quote!(#condition).to_string() == "Self : Sized")
        && !attributes.iter().any(is_cfg)
}

fn names_of<'a>(methods: impl Iterator<Item = &'a ImplItemFn>) -> Vec<syn::Ident> {
    methods.map(|method| method.sig.ident.clone()).collect()
}

/// An `impl` of a user's trait, for a type that can have inherent methods.
pub struct Checked<'a> {
    block: &'a ItemImpl,
    path: &'a syn::Path,
    subject: Subject,
}

impl<'a> Checked<'a> {
    pub fn of(block: &'a ItemImpl) -> Option<Self> {
        Some(Self { block, path: &block.trait_.as_ref()?.0, subject: Subject::of(&block.self_ty, &block.generics)? })
    }

    /// Whether its methods are asked about one by one, when a kernel reaches them.
    fn waits_for_launch(&self) -> bool {
        is_generic(&self.block.generics) && !self.subject.is_borrowed
    }

    /// Items that fail the build if a method is hidden.
    pub fn refusals(&self, methods: impl Iterator<Item = &'a ImplItemFn>) -> Option<TokenStream> {
        let subject = &self.subject.ty.to_token_stream();
        if self.waits_for_launch() {
            return None;
        }
        if !self.subject.is_generic {
            let written = probe::refuse_by_name(subject, &names_of(methods), Foreign::Hides);
            let defaults = ask_trait(self.path, &quote!(refuse #subject));
            let no_lints = no_lints();
            return Some(quote!(#written #no_lints const _: () = #defaults;));
        }
        let Self { block, path, .. } = self;
        let statements = methods.filter(|method| can_be_named(&method.attrs, &method.sig)).map(|method| {
            let method = &method.sig.ident;
            let of_trait = quote!(<#subject as #path>::#method);
            let signature = quote!(::falx::__lang::hiding::NO_SIGNATURE);
            ByType { subject, method, of_trait, signature }.refuse()
        });
        let import = names::without_arguments(path);
        let import = (path.segments.len() > 1).then(|| quote!(use #import as _;));
        Some(probe::assuming(&block.self_ty, &block.generics, quote!(#subject: #path), quote!(#import #(#statements)*)))
    }

    /// Likewise, for the `impl` of another crate's trait.
    pub fn refusals_of_foreign(&self, methods: impl Iterator<Item = &'a ImplItemFn>) -> Option<TokenStream> {
        let subject = self.subject.ty.to_token_stream();
        (!self.subject.is_generic).then(|| probe::refuse_by_name(&subject, &names_of(methods), Foreign::IsOwn))
    }

    /// The caveat of a method that the `impl` writes.
    pub fn caveat(&self, written: &Signature) -> Option<Caveat> {
        let path = self.path;
        let label = written.ident.to_string();
        self.waits_for_launch().then(|| {
            let by_type = self.by_type(written).into_iter();
            Caveat::Hidden(quote!(<Self as #path>::__this_impl_needs_the_device_attribute(#label) #(|| #by_type)*))
        })
    }

    /// Likewise, for a trait that has no hook.
    pub fn caveat_by_type(&self, written: &Signature) -> Option<Caveat> {
        self.by_type(written).filter(|_| self.waits_for_launch()).map(Caveat::Hidden)
    }

    /// Whether a method that the `impl` writes is hidden, if that can be asked from inside it.
    fn by_type(&self, written: &Signature) -> Option<TokenStream> {
        let path = self.path;
        let method = &written.ident;
        let signature = names::private("__signature").into_token_stream();
        let arguments = generic_arguments(written);
        let mut of_trait = quote!(<Self as #path>::#method::<#(#arguments),*>);
        if takes_impl_trait(written) {
            of_trait = quote!(::falx::__lang::hiding::instance(#of_trait, #signature));
        }
        // Only the `Fn` traits can infer such a parameter, and they are not for an unsafe function.
        let is_callable = written.inputs.len() <= 16 && matches!(written.safety, syn::Safety::Default);
        (is_callable || !takes_impl_trait(written))
            .then(|| ByType { subject: &quote!(Self), method, of_trait, signature }.is_hidden())
    }

    /// Whether the method named in `__method` is hidden, as far as that shows from outside the method.
    fn is_hidden(&self, written: impl Iterator<Item = &'a ImplItemFn>) -> TokenStream {
        let Self { block, path, subject } = self;
        let syn::Generics { params, where_clause, .. } = &block.generics;
        let may_be_unsized = quote!(#params #where_clause).to_string().contains('?');
        let by_type = (!may_be_unsized).then(|| ask_trait(path, &quote!(by_type __method #path)));
        let by_instance = instances::declare(subject, &block.generics).map(|declared| {
            // Naming a generic inherent method would fail the build, where the method's own probe can wait for a launch.
            let written = written.filter(|method| !has_generic_arguments(&method.sig));
            let written = names_of(written);
            let written = instances::is_hidden(&quote!(__Implementor), &written, &quote!(__method));
            let defaults = ask_trait(path, &quote!(by_instance __method));
            // A trait is in scope throughout its `impl`, even in a nested module, but not in a nested `impl`.
            quote!({
                struct __Outside;
                impl __Outside {
                    fn is_hidden<__Implementor: ?::core::marker::Sized>(__method: &str) -> bool {
                        #declared #written || #defaults
                    }
                }
                __Outside::is_hidden::<Self>(__method)
            })
        });
        let tests = by_type.into_iter().chain(by_instance);
        quote!(false #(|| #tests)*)
    }
}

/// The signature of a function that only `#[device]` supplies, since without it an `impl` could override a method but not
/// its device version. It says whether the method of the given name is hidden.
pub fn declare_hook() -> TokenStream {
    quote!(#[doc(hidden)] fn __this_impl_needs_the_device_attribute(__method: &str) -> bool)
}

/// That function, for an `impl`.
pub fn define_hook<'a>(checked: Option<&Checked<'a>>, methods: impl Iterator<Item = &'a ImplItemFn>) -> TokenStream {
    let body = checked.filter(|checked| checked.waits_for_launch()).map(|checked| checked.is_hidden(methods));
    let body = body.unwrap_or_else(|| quote!(false));
    let signature = declare_hook();
    let no_lints = no_lints();
    quote!(#no_lints #signature { #body })
}

/// The caveat of a default method.
pub fn caveat_of_default(declaration: &syn::ItemTrait, method: &syn::TraitItemFn) -> Option<Caveat> {
    let name = &declaration.ident;
    let label = method.sig.ident.to_string();
    let (_, arguments, _) = declaration.generics.split_for_impl();
    (!names::in_library())
        .then(|| Caveat::Hidden(quote!(<Self as #name #arguments>::__this_impl_needs_the_device_attribute(#label))))
}

pub const NO_DEVICE_TRAIT: &str = "put `#[device]` on this trait; if it is another crate's, write `Type::method(..)`";

/// Has `#[device]` come back to an `impl`, with whether its trait has `#[device]` too.
pub fn ask_kind(path: &syn::Path, item: TokenStream) -> TokenStream {
    let asked = ask_trait(path, &quote!(answer #item));
    quote!(const _: () = #asked;)
}

/// An expression that is `value` if a trait has `#[device]`, and `otherwise` if not.
pub fn either(path: &syn::Path, value: &TokenStream, otherwise: &TokenStream) -> TokenStream {
    // For rustdoc, a trait of the crate's own seems to lack it.
    let asked =
        ask_trait(path, &quote!(either { #value } { ::core::cfg_select! { doc => { () } _ => { #otherwise } } }));
    quote!((#asked))
}

/// A block that is `false` for a user's `#[device]` trait, and otherwise has this `bool` as its value.
///
/// The library's traits do not count, since a glob may give their macros to a name that is imported from elsewhere.
pub fn unless_users(path: &syn::Path, value: &TokenStream) -> TokenStream {
    ask_trait(path, &quote!(unless_users { #value }))
}

/// Calls the macro that [`companion`] declares. If the inner `use` finds none, the outer one stays visible.
///
/// The call has a block of its own, or rustc would wait for it to expand before it resolved that `use`.
fn ask_trait(path: &syn::Path, question: &TokenStream) -> TokenStream {
    let mut import = names::without_arguments(path);
    // In an import, rustc refuses to choose between a trait that a macro has declared and one of the prelude.
    if import.get_ident().is_some() && StdTrait::named(path).is_some_and(StdTrait::is_in_prelude) {
        import = syn::parse_quote!(self::#import);
    }
    quote!({
        #[allow(unused_imports)]
        use ::falx::__lang::no_companion as __Companion;
        {
            #[allow(unused_imports)]
            use #import as __Companion;
            { __Companion! { #question } }
        }
    })
}

/// An `impl` cannot see its trait, so a macro with the trait's name says that it has `#[device]`, and checks its default
/// methods for the `impl`.
pub fn companion(declaration: &syn::ItemTrait) -> Option<TokenStream> {
    static DECLARED: AtomicUsize = AtomicUsize::new(0);
    let methods = Vec::from_iter(declaration.items.iter().filter_map(|item| match item {
        syn::TraitItem::Fn(method) if method.default.is_some() && !names::in_library() => Some(method),
        _ => None,
    }));
    // It would hide the derive.
    if methods.is_empty() && foreign::is_derivable(&declaration.ident) {
        return None;
    }
    let all = Vec::from_iter(methods.iter().map(|method| method.sig.ident.clone()));
    let (refuse, by_instance) = match all.is_empty() {
        true => (quote!(), quote!(false)),
        false => (
            probe::refuse_by_name(&quote!($ty), &all, Foreign::Hides),
            instances::is_hidden(&quote!(__Implementor), &all, &quote!($method)),
        ),
    };
    let tests = methods.iter().filter(|method| can_be_named(&method.attrs, &method.sig)).map(|method| {
        let method = &method.sig.ident;
        let label = method.to_string();
        let of_trait = quote!(<Self as $path>::#method);
        let signature = quote!(::falx::__lang::hiding::NO_SIGNATURE);
        let is_hidden = ByType { subject: &quote!(Self), method, of_trait, signature }.is_hidden();
        quote!($method == #label && #is_hidden)
    });
    let syn::ItemTrait { vis, ident, .. } = declaration;
    // Every exported macro of a crate is in its root.
    let unique = quote::format_ident!("__companion_of_{ident}_{}", DECLARED.fetch_add(1, Ordering::Relaxed));
    let export = matches!(vis, syn::Visibility::Public(_)).then(|| quote!(#[macro_export]));
    let unless_users = if names::in_library() { quote!($value) } else { quote!(false) };
    let no_lints = no_lints();
    Some(quote! {
        #[doc(hidden)]
        #no_lints
        #[allow(non_local_definitions)]
        #export
        macro_rules! #unique {
            (answer $($item:tt)*) => { #[::falx::device(__of_device_trait)] $($item)* };
            (unless_users $value:tt) => { #unless_users };
            (either $chosen:tt $otherwise:tt) => { $chosen };
            (refuse $ty:ty) => { #refuse };
            (by_type $method:ident $path:path) => { false #(|| #tests)* };
            (by_instance $method:ident) => { #by_instance };
        }
        // A link to the trait in its documentation would be ambiguous. So rustdoc takes it for another crate's trait.
        #[cfg(not(doc))]
        #[doc(hidden)]
        #no_lints
        #vis use #unique as #ident;
    })
}
