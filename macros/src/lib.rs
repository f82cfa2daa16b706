//! The attribute and derive macros of falx. Use them through the `falx` crate.
//!
//! Beside each function they write its *device version*, which carries a syntax tree (`falx-syntax`) and has rustc infer
//! the types in it. `falx_lang::shadow` shows an example. They resolve variables and labels, expand the macros that device
//! code may call, and guess from spelling what each other name is. rustc checks each guess.

mod body;
mod bounds;
mod closure;
mod conditions;
mod derive;
mod device;
mod external;
mod foreign;
mod forward;
mod fragments;
mod hidden;
mod kernel;
mod names;
mod nesting;
mod numeric;
mod profile;
mod rules;
mod std_traits;
mod syntax;
mod version;

use proc_macro::TokenStream;
use quote::quote;
use syn::visit_mut::VisitMut;

/// Makes a function a kernel, which runs once for each work-item of a launch.
///
/// The first parameter is an `Item<D>`, an `NdItem<D>` or a `Group<D>`. On the host, the function takes the other arguments and
/// gives a `Launch`. If it returns a value, `Launch::reduce` combines those of all its items.
///
/// | option | effect |
/// |---|---|
/// | `fma` | A product and a sum may be fused. |
/// | `fast_math` | Also, division, roots and math functions may be approximate. |
/// | `type = Name` | Declares `Name`, a value that implements `Kernel`, for `Launch::new`. |
#[proc_macro_attribute]
pub fn kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    expand_attribute(quote!(::falx::kernel), options, item, kernel::expand)
}

/// Lets kernels use a function, an `impl` block, a trait, a struct, an enum or a `macro_rules!`. The host can use it as
/// before.
///
/// On a struct or an enum it derives `DeviceType`, and also gives kernels the `Clone`, `Default`, `PartialEq`,
/// `PartialOrd` and `Ord` that a `#[derive]` below it lists.
#[proc_macro_attribute]
pub fn device(options: TokenStream, item: TokenStream) -> TokenStream {
    expand_attribute(quote!(::falx::device), options, item, device::expand)
}

/// Makes a kernel of a closure, and gives its `Launch`.
///
/// The first parameter is the item. Each other one names a variable from around the closure, and says how it is passed:
///
/// | parameter | the kernel has |
/// |---|---|
/// | `a`, `mut a` | Its value, or what it stands for if it is a shaped view, a `Local`, or a tuple or struct of arguments. |
/// | `&x`, `&mut y` | The slice of a buffer, a view or host data, or a `Shaped`. |
/// | `&mut counts: &[Atomic<u32>]` | That type, which the argument must suit. |
/// | `Const(n)` | `n` as a constant, for which it is compiled. |
///
/// `fma` or `fast_math` may come before the closure, as in `launch!(fma, |item: Item<1>| ..)`.
#[proc_macro]
pub fn launch(input: TokenStream) -> TokenStream {
    expand_closure(input, closure::launch)
}

/// Makes a function of a closure, for `function!`. Parameters with a type are the function's, and the others are captured.
#[doc(hidden)]
#[proc_macro]
pub fn device_closure(input: TokenStream) -> TokenStream {
    expand_closure(input, closure::function)
}

fn expand_closure(
    input: TokenStream,
    expand: fn(proc_macro2::TokenStream) -> syn::Result<proc_macro2::TokenStream>,
) -> TokenStream {
    let expanded = nesting::check(input.clone()).and_then(|()| expand(input.into()));
    expanded.unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Lets kernels use a struct or an enum: as a value, an argument, a constant, or the element of a buffer.
#[proc_macro_derive(DeviceType)]
pub fn derive_device_type(item: TokenStream) -> TokenStream {
    expand_derive(item, derive::expand)
}

/// Lets a kernel take a struct of slices and values. It implies `DeviceType`.
///
/// For `struct Particles<'a>` it declares `ParticlesArg`, which the host passes: a struct with the same fields, each of
/// which takes what a kernel's parameter of that type would.
#[proc_macro_derive(Arg)]
pub fn derive_arg(item: TokenStream) -> TokenStream {
    expand_derive(item, derive::arg::expand)
}

fn expand_derive(
    item: TokenStream,
    expand: fn(&syn::DeriveInput) -> syn::Result<proc_macro2::TokenStream>,
) -> TokenStream {
    let expanded = syn::parse(item).and_then(|mut item| {
        fragments::parenthesise(|walk| walk.visit_derive_input_mut(&mut item));
        expand(&item)
    });
    expanded.unwrap_or_else(syn::Error::into_compile_error).into()
}

/// What a `#[device]` macro expands to when device code calls it.
#[doc(hidden)]
#[proc_macro]
pub fn expansion(tokens: TokenStream) -> TokenStream {
    let expanded = nesting::check(tokens.clone()).and_then(|()| body::expansion::translate(tokens.into()));
    expanded.unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Gives back a path. rustc's error, if its first name is a trait's that lacks the second, then quotes this macro's name.
#[doc(hidden)]
#[proc_macro]
pub fn a_trait_that_is_named_here_needs_the_device_attribute(path: TokenStream) -> TokenStream {
    claim_first_name(path)
}

/// Likewise for a pattern, whose name may be a function's.
#[doc(hidden)]
#[proc_macro]
pub fn a_function_that_is_called_here_needs_the_device_attribute(pattern: TokenStream) -> TokenStream {
    claim_first_name(pattern)
}

/// A `macro_rules!` could not do this, since a name that it is passed stays its caller's.
fn claim_first_name(code: TokenStream) -> TokenStream {
    let mut tokens = code.into_iter();
    let mut first = tokens.next().expect("a path has a name");
    first.set_span(proc_macro::Span::call_site().located_at(first.span()));
    std::iter::once(first).chain(tokens).collect()
}

/// On an error the item is still emitted, so that editors and the rest of the crate keep working.
fn expand_attribute(
    path: proc_macro2::TokenStream,
    options: TokenStream,
    item: TokenStream,
    expand: fn(proc_macro2::TokenStream, proc_macro2::TokenStream) -> syn::Result<proc_macro2::TokenStream>,
) -> TokenStream {
    let fits = nesting::check(item.clone());
    let item = proc_macro2::TokenStream::from(item);
    let options = proc_macro2::TokenStream::from(options);
    let expanded = fits.and_then(|()| match conditions::choose(&item, |item| quote!(#[#path(#options)] #item)) {
        Some(choice) => Ok(choice),
        None => expand(options, item.clone()),
    });
    let expanded = expanded.unwrap_or_else(|error| {
        let mut tokens = body::without_unroll(item);
        tokens.extend(error.into_compile_error());
        tokens
    });
    expanded.into()
}
