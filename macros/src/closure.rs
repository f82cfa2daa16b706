//! `launch!` and `function!`: a closure as device code.
//!
//! The closure is translated as a function whose parameters have no types. rustc infers those from the variables that
//! they name, by way of `falx::__lang::capture`.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::parse::{ParseStream, Parser};
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{Error, Expr, ExprClosure, Pat, Result, Token, Type};

use crate::kernel::{self, Options};
use crate::names::private;
use crate::syntax::make_static;
use crate::{body, conditions, fragments, version};

/// How a variable is taken from around the closure.
#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Value,
    Constant,
    Shared,
    Exclusive,
}

/// A parameter that names a variable.
struct Capture {
    name: Ident,
    mode: Mode,
    /// The parameter, as the device code has it.
    pattern: Pat,
    ty: Option<Type>,
    /// The variables of the expansion that hold its argument, and stand for its type on the device.
    argument: Ident,
    slot: Ident,
}

impl Capture {
    fn new(position: usize, param: &Pat) -> Result<Self> {
        let (written, ty) = match param {
            Pat::Type(typed) => (&*typed.pat, Some((*typed.ty).clone())),
            _ => (param, None),
        };
        let (mode, named) = match written {
            Pat::Reference(borrow) if borrow.mutability.is_some() => (Mode::Exclusive, &*borrow.pat),
            Pat::Reference(borrow) => (Mode::Shared, &*borrow.pat),
            Pat::TupleStruct(wrapped) if wrapped.elems.len() == 1 && crate::names::last(&wrapped.path) == "Const" => {
                (Mode::Constant, &wrapped.elems[0])
            }
            _ => (Mode::Value, written),
        };
        let Pat::Ident(syn::PatIdent { ident: name, by_ref: None, subpat: None, .. }) = named else {
            let message = "this must name a variable to capture, as `name`, `&name`, `&mut name` or `Const(name)`";
            return Err(Error::new_spanned(written, message));
        };
        let at = |prefix| format_ident!("__{prefix}{position}", span = Span::mixed_site().located_at(name.span()));
        let pattern = if mode == Mode::Constant { written } else { named }.clone();
        Ok(Self { name: name.clone(), mode, pattern, ty, argument: at("argument"), slot: at("type") })
    }

    /// Declares its argument and its slot. Unless it `may_borrow`, what is captured by value must be plain.
    fn declare(&self, may_borrow: bool) -> TokenStream {
        let Self { name, argument, slot, .. } = self;
        let span = Span::call_site().located_at(name.span());
        let module = quote_spanned!(span=> ::falx::__lang::capture);
        // A method, so that a variable which is itself a reference is borrowed through.
        let value = match self.mode {
            Mode::Value => quote!(#name),
            Mode::Constant => quote_spanned!(span=> ::falx::Const(#name)),
            Mode::Shared => quote_spanned!(span=> #name.__falx_borrow()),
            Mode::Exclusive => quote_spanned!(span=> #name.__falx_borrow_mut()),
        };
        let captured = match (self.ty.clone(), self.mode) {
            (Some(mut ty), mode) => match make_static(&mut ty) || matches!(mode, Mode::Shared | Mode::Exclusive) {
                true => quote_spanned!(span=> #module::typed::<#ty, _>(#value)),
                false => quote_spanned!(span=> #module::plain::<#ty>(#value)),
            },
            (None, Mode::Shared | Mode::Exclusive) => quote_spanned!(span=> {
                let #argument = #value;
                (&&&#module::probe(&#argument)).__falx_capture_borrow().take(#argument)
            }),
            (None, Mode::Value) if may_borrow => {
                quote_spanned!(span=> (&&&&#module::probe(&#name)).__falx_capture().take(#name))
            }
            (None, Mode::Value | Mode::Constant) => quote_spanned!(span=> #module::plain(#value)),
        };
        quote_spanned!(span=> let (#argument, #slot) = #captured;)
    }

    fn value_on_device(&self) -> TokenStream {
        let slot = &self.slot;
        quote!(::falx::__lang::closure::value_of(#slot))
    }
}

/// A closure that has been translated.
struct Translated {
    name: String,
    /// The closure as it was written, but taking all its parameters as one tuple.
    original: TokenStream,
    /// The closure that a device version would have.
    shadow: TokenStream,
}

fn translate(closure: &ExprClosure, params: &[(TokenStream, Option<Type>)]) -> Result<Translated> {
    let ExprClosure { asyncness, output, body, .. } = closure;
    let start = closure.inputs_begin.span;
    let file = start.unwrap().file();
    let name = format!("closure at {}:{}", file.rsplit(['/', '\\']).next().unwrap_or(&file), start.unwrap().line());
    let function = Ident::new("closure", start);
    let patterns = Vec::from_iter(params.iter().map(|(pattern, _)| pattern));
    let types = Vec::from_iter(params.iter().map(|(_, ty)| ty.as_ref().map_or(quote!(_), ToTokens::to_token_stream)));
    let signature = syn::parse2(quote!(#asyncness fn #function(#(#patterns: #types),*) #output))?;
    let block = match &**body {
        Expr::Block(block) if block.label.is_none() => block.block.clone(),
        value => syn::Block { brace_token: Default::default(), stmts: vec![syn::Stmt::Expr(value.clone(), None)] },
    };
    let shadow = body::translate_closure(name.clone(), &signature, &block)?;
    let body = body::without_unroll(body.to_token_stream());
    Ok(Translated { name, original: quote!(|(#(#patterns,)*)| #output #body), shadow })
}

/// The names before a closure, which are its options, and the closure.
fn parse(input: ParseStream) -> Result<(TokenStream, ExprClosure)> {
    let mut options = TokenStream::new();
    while input.peek(syn::Ident) && input.peek2(Token![,]) {
        input.parse::<Ident>()?.to_tokens(&mut options);
        input.parse::<Token![,]>()?.to_tokens(&mut options);
    }
    let Expr::Closure(mut closure) = body::bare(&input.parse()?).clone() else {
        return Err(Error::new(Span::call_site(), "this takes a closure, written out in place"));
    };
    input.parse::<Option<Token![,]>>()?;
    fragments::parenthesise(|walk| walk.visit_expr_mut(&mut closure.body));
    Ok((options, closure))
}

pub fn launch(tokens: TokenStream) -> Result<TokenStream> {
    let (options, closure) = parse.parse2(tokens)?;
    if let Some(choice) = conditions::choose(&closure, |closure| quote!(::falx::launch!(#options #closure))) {
        return Ok(choice);
    }
    let options = Options::parse(options)?;
    let Some(Pat::Type(item)) = closure.inputs.first() else {
        let message = "a kernel's first parameter is its item, with a type: `item: Item<D>` or `item: NdItem<D>`";
        return Err(Error::new(closure.inputs.first().map_or(closure.inputs_begin.span, Spanned::span), message));
    };
    let captures = closure.inputs.iter().skip(1).enumerate().map(|(position, param)| Capture::new(position, param));
    let captures = captures.collect::<Result<Vec<_>>>()?;
    let mut params = vec![(item.pat.to_token_stream(), Some((*item.ty).clone()))];
    params.extend(captures.iter().map(|capture| (capture.pattern.to_token_stream(), capture.ty.clone())));
    let Translated { name, original, shadow } = translate(&closure, &params)?;

    let item = &item.ty;
    let signature = private("__inferred");
    let defined = private("__definition");
    let declarations = captures.iter().map(|capture| capture.declare(true));
    let values = captures.iter().map(Capture::value_on_device);
    let described = captures.iter().map(|Capture { name, slot, .. }| {
        (name, quote_spanned!(Span::call_site().located_at(name.span())=> ::falx::__lang::closure::describer(#slot)))
    });
    let callee = quote!(::falx::__lang::closure::callee(#signature, #shadow));
    let definition = kernel::definition(&options, item, &described.collect::<Vec<_>>(), &callee);
    let arguments = kernel::tuple(captures.iter().map(|capture| capture.argument.to_token_stream()).collect());
    let slots = kernel::tuple(captures.iter().map(Capture::value_on_device).collect());
    let no_lints = version::no_lints();
    Ok(quote!({
        #[allow(unused_imports)]
        use ::falx::__lang::capture::methods::*;
        #(#declarations)*
        let #signature = ::falx::__lang::closure::signature(
            move || (::falx::__lang::closure::value_of::<#item>(::core::marker::PhantomData), #(#values,)*),
            #original,
        );
        #no_lints
        let #defined = move || #definition;
        ::falx::__lang::launch::<#item, _, _, _, _>(#name, ::core::cfg!(debug_assertions), #signature, #defined, move || #slots, #arguments)
    }))
}

pub fn function(tokens: TokenStream) -> Result<TokenStream> {
    let (options, closure) = parse.parse2(tokens)?;
    if !options.is_empty() {
        return Err(Error::new_spanned(options, "`function!` takes no options"));
    }
    if let Some(choice) = conditions::choose(&closure, |closure| quote!(::falx::__lang::device_closure!(#closure))) {
        return Ok(choice);
    }
    let mut own = Vec::new();
    let mut captures = Vec::new();
    for param in &closure.inputs {
        match param {
            Pat::Type(typed) => own.push(typed),
            _ => captures.push(Capture::new(captures.len(), param)?),
        }
    }
    if own.is_empty() {
        let message = "give the function's parameters their types, as in `|x: f32|`; those with none are captured";
        return Err(Error::new(closure.inputs_begin.span, message));
    }
    if let Some(Capture { name, .. }) = captures.iter().find(|capture| capture.mode == Mode::Exclusive) {
        let message =
            format!("a function may only read a buffer, so list it as `&{name}`; to write one, use `launch!`");
        return Err(Error::new(name.span(), message));
    }
    // What is captured is a list of pairs, which may be of any length.
    let list = |part: fn(&Capture) -> TokenStream| {
        captures.iter().rev().map(part).fold(quote!(()), |rest, first| quote!((#first, #rest)))
    };
    let patterns = own.iter().map(|typed| &typed.pat);
    let types = Vec::from_iter(own.iter().map(|typed| &typed.ty));
    let params = [(list(|capture| capture.pattern.to_token_stream()), None), (quote!((#(#patterns,)*)), None)];
    let Translated { original, shadow, .. } = translate(&closure, &params)?;

    let code = private("__code");
    let declarations = captures.iter().map(|capture| capture.declare(false));
    let values = list(Capture::value_on_device);
    let made = if captures.iter().any(|capture| capture.mode == Mode::Shared) {
        let arguments = list(|capture| capture.argument.to_token_stream());
        quote!(::falx::__lang::Borrowing::new(#arguments, move || #values, #code))
    } else {
        let values = list(|Capture { argument, .. }| quote!(#argument.0));
        quote!(::falx::__lang::closure::Closure::new(#values, #code))
    };
    let inferred = private("__inferred");
    let no_lints = version::no_lints();
    Ok(quote!({
        #[allow(unused_imports)]
        use ::falx::__lang::capture::methods::*;
        #(#declarations)*
        let #inferred = ::falx::__lang::closure::function(
            move || (#values, (#(::falx::__lang::closure::value_of::<#types>(::core::marker::PhantomData),)*)),
            #original,
        );
        #no_lints
        let #code = ::falx::__lang::closure::body(#inferred, #shadow);
        #made
    }))
}
