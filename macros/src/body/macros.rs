//! The macros of `std` that device code may call. A user's own are in [`super::expansion`].

use falx_syntax as tree;
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Expr, Macro, Result, Token, parse_quote_spanned};

use super::expr::CastTo;
use super::format::Format;
use super::{Both, Guess, Site, Translator, refuse};
use crate::{conditions, names};

pub const NO_HOST_HEAP: &str = "device code has no `Vec`, `Box` or `String`; use an array, a buffer, or `item.alloc`";

/// The macros of `std` that can stand in a body. A call of any other name is of a user's own.
#[rustfmt::skip]
const OF_STD: &[&str] = &[
    "addr_of", "addr_of_mut", "asm", "assert", "assert_eq", "assert_ne", "cfg", "cfg_select", "column", "compile_error",
    "concat", "dbg", "debug_assert", "debug_assert_eq", "debug_assert_ne", "env", "eprint", "eprintln", "file", "format",
    "format_args", "include", "include_bytes", "include_str", "is_x86_feature_detected", "line", "matches",
    "module_path", "offset_of", "option_env", "panic", "pin", "print", "println", "stringify", "thread_local", "todo",
    "unimplemented", "unreachable", "vec", "write", "writeln",
];

pub fn is_macro_of_std(name: &syn::Ident) -> bool {
    OF_STD.iter().any(|known| name == known)
}

/// Parses `count` expressions, and leaves the rest of the arguments as they are.
fn leading(call: &Macro, count: usize) -> Result<(Vec<Expr>, TokenStream)> {
    call.parse_body_with(|input: ParseStream| {
        let mut exprs = Vec::new();
        for _ in 0..count {
            exprs.push(input.parse()?);
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        Ok((exprs, input.parse()?))
    })
}

impl Translator {
    pub(super) fn is_own_macro(&self, call: &Macro) -> bool {
        let name = names::last(&call.path);
        // A replacement for another of `std`'s, such as `pretty_assertions::assert_eq!`, cannot change a result.
        let root = &call.path.segments[0].ident;
        let is_other_matches = name == "matches" && !["matches", "std", "core"].iter().any(|known| root == known);
        !self.in_library
            && (!is_macro_of_std(name) || is_other_matches || self.local_macros.names.contains(&name.to_string()))
    }

    pub(super) fn macro_call(&mut self, call: &Macro, cast: CastTo) -> Result<Both> {
        if self.is_own_macro(call) {
            return Ok(self.own_macro(call, cast));
        }
        let name = names::last(&call.path).to_string();
        let span = call.path.segments[0].ident.span();
        let arguments = &call.tokens;
        if !self.in_library && conditions::is_in(arguments) {
            return refuse(arguments, "device code cannot have `#[cfg]` among these arguments; move it to a `let`");
        }
        let after = |lead: &str| Format::parse(arguments.clone()).map(|format| format.after(lead));
        match name.as_str() {
            "panic" if arguments.is_empty() => self.panic(after("explicit panic")?, span),
            "panic" => self.panic(Format::parse(arguments.clone())?, span),
            "unreachable" => self.panic(after("internal error: entered unreachable code")?, span),
            "unimplemented" => self.panic(after("not implemented")?, span),
            "todo" => self.panic(after("not yet implemented")?, span),
            "assert" => self.assert(call, span),
            "assert_eq" => self.assert_comparison(call, quote_spanned!(span=> ==), span),
            "assert_ne" => self.assert_comparison(call, quote_spanned!(span=> !=), span),
            "debug_assert" | "debug_assert_eq" | "debug_assert_ne" => {
                let always = syn::Ident::new(&name["debug_".len()..], span);
                let assertion =
                    parse_quote_spanned!(span=> if ::core::cfg!(debug_assertions) { #always!(#arguments); });
                let (node, shadow) = self.desugared(assertion)?;
                Ok((tree::Expr::DebugAssertion(node.into()), shadow))
            }
            "print" | "println" | "eprint" | "eprintln" => {
                let format = Format::parse(arguments.clone())?;
                let (format, shown) = self.format(if name.ends_with("ln") { format.then("\n") } else { format })?;
                let print = tree::Expr::Print { format, is_error: name.starts_with('e') };
                Ok((self.at(span, print), quote!(({ #shown }))))
            }
            "matches" => {
                if !self.in_library && call.path.get_ident().is_some() {
                    let check =
                        quote_spanned!(span=> ::falx::__lang::device_code_takes_matches_from_std_so_rename_yours!(););
                    self.asides.push(check);
                }
                let (value, pattern) = leading(call, 1)?;
                let arm = |input: ParseStream| {
                    let pattern = syn::Pat::parse_multi_with_leading_vert(input)?;
                    let guard = input.parse::<Option<Token![if]>>()?.map(|_| input.parse::<Expr>()).transpose()?;
                    input.parse::<Option<Token![,]>>()?;
                    Ok((pattern, guard.into_iter()))
                };
                let value = &value[0];
                let (pattern, guard) = arm.parse2(pattern)?;
                self.desugared(
                    parse_quote_spanned!(span=> match (#value) { #pattern #(if #guard)* => true, _ => false }),
                )
            }
            "addr_of" | "addr_of_mut" => {
                let place: Expr = call.parse_body()?;
                let mutability = if name == "addr_of" { quote!(const) } else { quote!(mut) };
                self.desugared(parse_quote_spanned!(span=> &raw #mutability #place))
            }
            "cfg" | "column" | "concat" | "env" | "file" | "include_bytes" | "include_str" | "line" | "module_path"
            | "offset_of" | "option_env" | "stringify" => Ok(self.thunk(call, span)),
            // The host's copy of the body has reported it.
            "compile_error" => self.panic(Format::default(), span),
            "native" | "scalar" if self.in_library => self.intrinsic(call, &name, span),
            "as_caller" if self.in_library => {
                let (node, shadow) = self.desugared(call.parse_body()?)?;
                Ok((tree::Expr::AsCaller(node.into()), shadow))
            }
            "vec" | "format" => refuse(call, NO_HOST_HEAP),
            "dbg" | "format_args" | "write" | "writeln" => refuse(
                &call.path,
                "device code cannot call `Display` or `Debug` like this; use `println!` or `eprintln!`",
            ),
            _ => refuse(&call.path, &format!("device code has no `{name}!`; keep it in code for the host")),
        }
    }

    fn desugared(&mut self, expr: Expr) -> Result<Both> {
        let (node, shadow) = self.expr(&expr)?;
        Ok((node, quote!((#shadow))))
    }

    fn panic(&mut self, format: Format, span: Span) -> Result<Both> {
        let (format, shown) = self.format(format)?;
        Ok((self.at(span, tree::Expr::Panic(format)), quote!(({ #shown loop {} }))))
    }

    fn panic_unless(&mut self, condition: &Expr, format: Format, span: Span) -> Result<Both> {
        let (condition, condition_shadow) = self.expr(condition)?;
        let (failure, failure_shadow) = self.panic(format, span)?;
        let holds = tree::Clause { condition, then: tree::Expr::Tuple(Vec::new()) };
        let shadow = quote!((if (#condition_shadow) {} else { #failure_shadow }));
        Ok((tree::Expr::If(vec![holds], Some(failure.into())), shadow))
    }

    fn assert(&mut self, call: &Macro, span: Span) -> Result<Both> {
        let (condition, message) = leading(call, 1)?;
        let format = match message.is_empty() {
            true => Format::text(format!("assertion failed: {}", call.tokens.to_string().trim_end_matches(','))),
            false => Format::parse(message)?,
        };
        self.panic_unless(&condition[0], format, span)
    }

    fn assert_comparison(&mut self, call: &Macro, op: TokenStream, span: Span) -> Result<Both> {
        let (sides, message) = leading(call, 2)?;
        let left = &sides[0];
        let right = &sides[1];
        let [a, b] = ["__left", "__right"].map(|name| syn::Ident::new(name, Span::mixed_site().located_at(span)));
        let format = Format::parse(message)?
            .after(&format!("assertion `left {op} right` failed"))
            .then("\n  left: ")
            .then_debug(syn::parse_quote!(#a))
            .then("\n right: ")
            .then_debug(syn::parse_quote!(#b));
        let (sides, sides_shadow) = self.expr(&parse_quote_spanned!(span=> (&(#left), &(#right))))?;
        self.scoped(|this| {
            let pattern = this.pattern(&syn::parse_quote!((#a, #b)), Site::Irrefutable, Guess::Unknown)?;
            let (body, body_shadow) = this.panic_unless(&parse_quote_spanned!(span=> #a #op #b), format, span)?;
            let node = tree::Expr::Match(sides.into(), vec![tree::Arm { pattern, guard: None, body }]);
            Ok((node, quote!((match #sides_shadow { (#a, #b) => #body_shadow }))))
        })
    }

    /// `native!(function, arguments..)` in the library: lowering calls the function, whose result has any type.
    fn intrinsic(&mut self, call: &Macro, name: &str, span: Span) -> Result<Both> {
        let all = call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)?;
        let Some(function) = all.first() else { return refuse(call, "an intrinsic needs a function") };
        let (query, _) = self.ask_with(if name == "scalar" { "on_scalars" } else { "native" }, span, quote!(#function));
        let (args, shadows) = self.list(all.iter().skip(1), Self::expr)?;
        Ok((tree::Expr::Native(query, args), quote_spanned!(span=> __any((#(#shadows,)*)))))
    }
}
