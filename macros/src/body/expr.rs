//! Expressions that make values and name places.

use falx_syntax as tree;
use proc_macro2::Span;
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Expr, Lit, Member, Result, UnOp};

use super::variant::Form;
use super::{Both, Guess, Translator, items, refuse};
use crate::names::{self, Case};

/// The target of an enclosing `as`. It decides the type of a literal directly under it.
pub type CastTo = Option<tree::ScalarType>;

/// The expression inside any parentheses.
pub fn bare(expr: &Expr) -> &Expr {
    match expr {
        Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Group(syn::ExprGroup { expr, .. }) => bare(expr),
        _ => expr,
    }
}

/// The span of an expression's first token. `Spanned` would print the whole expression to find it.
pub fn start(mut expr: &Expr) -> Span {
    while let Expr::Assign(syn::ExprAssign { left: first, .. })
    | Expr::Binary(syn::ExprBinary { left: first, .. })
    | Expr::Call(syn::ExprCall { func: first, .. })
    | Expr::Cast(syn::ExprCast { expr: first, .. })
    | Expr::Field(syn::ExprField { base: first, .. })
    | Expr::Group(syn::ExprGroup { expr: first, .. })
    | Expr::Index(syn::ExprIndex { expr: first, .. })
    | Expr::MethodCall(syn::ExprMethodCall { receiver: first, .. })
    | Expr::Try(syn::ExprTry { expr: first, .. }) = expr
    {
        expr = first;
    }
    match expr {
        Expr::Block(block) => block.block.brace_token.span.open(),
        Expr::Closure(closure) => closure.inputs_begin.span,
        Expr::ForLoop(each) => each.for_token.span,
        Expr::If(branch) => branch.if_token.span,
        Expr::Loop(repeat) => repeat.loop_token.span,
        Expr::Match(cases) => cases.match_token.span,
        Expr::Paren(paren) => paren.paren_token.span.open(),
        Expr::Path(path) if path.qself.is_none() => path.path.segments[0].ident.span(),
        Expr::Reference(borrow) => borrow.and_token.span,
        Expr::While(repeat) => repeat.while_token.span,
        _ => expr.span(),
    }
}

/// The digits of a number with no suffix, with its sign.
pub fn untyped_number(expr: &Expr) -> Option<String> {
    match bare(expr) {
        Expr::Lit(syn::ExprLit { lit: Lit::Int(int), .. }) if int.suffix().is_empty() => {
            Some(int.base10_digits().into())
        }
        Expr::Lit(syn::ExprLit { lit: Lit::Float(float), .. }) if float.suffix().is_empty() => {
            Some(float.base10_digits().into())
        }
        Expr::Unary(syn::ExprUnary { op: UnOp::Neg(_), expr, .. }) => {
            untyped_number(expr).filter(|digits| !digits.starts_with('-')).map(|digits| format!("-{digits}"))
        }
        _ => None,
    }
}

pub fn member_name(member: &Member) -> String {
    match member {
        Member::Named(name) => name.unraw().to_string(),
        Member::Unnamed(position) => position.index.to_string(),
    }
}

/// Whether a value may be that of a variable, or of a place in or behind one.
fn may_give_variable(node: &tree::Expr) -> bool {
    use tree::Expr::*;
    match node {
        Local(_) | Hygienic(_) | Field(..) | Deref(_) | Expansion(_) | Labelled(..) | Loop(..) => true,
        At(_, value) | Block(_, Some(value)) => may_give_variable(value),
        If(clauses, Some(otherwise)) => {
            clauses.iter().any(|clause| may_give_variable(&clause.then)) || may_give_variable(otherwise)
        }
        Match(_, arms) => arms.iter().any(|arm| may_give_variable(&arm.body)),
        _ => false,
    }
}

impl Translator {
    pub(super) fn expr(&mut self, expr: &Expr) -> Result<Both> {
        let both = self.expr_under(expr, None)?;
        let has_branches =
            matches!(bare(expr), Expr::Block(_) | Expr::If(_) | Expr::Loop(_) | Expr::Match(_) | Expr::Unsafe(_));
        // To ask hides some of what rustc expects of the value, such as the parameters of a closure.
        let needs_type = has_branches && self.may_decide_capture(expr) && may_give_variable(&both.0);
        Ok(if needs_type { self.with_type(both, None, start(expr)) } else { both })
    }

    /// Whether an expression may be a reference in a closure. How far rustc dereferences one decides what the closure
    /// captures, so lowering needs its type wherever it may be coerced.
    pub(super) fn may_decide_capture(&self, expr: &Expr) -> bool {
        self.scopes.in_closure() && !self.in_library && !self.is_scalar(expr)
    }

    /// An expression where rustc may coerce it, and no signature says to what. A reference to a reference then loses
    /// one of the two, which its type shows.
    pub(super) fn coercible(&mut self, expr: &Expr) -> Result<Both> {
        let is_unknown = || !self.in_library && !self.is_scalar(expr);
        let may_be_reference = match bare(expr) {
            Expr::Reference(_) => true,
            Expr::Path(path) => is_unknown() && self.as_variable(path).is_some(),
            Expr::Unary(unary) => is_unknown() && matches!(unary.op, UnOp::Deref(_)),
            Expr::Call(call) => {
                is_unknown()
                    && !matches!(&*call.func, Expr::Path(function) if self.is_constructor(function, call.args.len()))
            }
            Expr::Field(_) | Expr::Index(_) | Expr::MethodCall(_) | Expr::Try(_) => is_unknown(),
            Expr::Macro(call) => self.is_own_macro(&call.mac),
            _ => false,
        };
        if may_be_reference { self.coerced(expr, None, start(expr)) } else { self.expr(expr) }
    }

    /// Every level of nesting passes through here, so it only dispatches: a macro's stack is rustc's, and its frames are
    /// not optimised.
    pub(super) fn expr_under(&mut self, expr: &Expr, cast: CastTo) -> Result<Both> {
        match expr {
            Expr::Lit(literal) => self.literal(&literal.lit, cast),
            Expr::Path(path) => self.path(path),
            Expr::Const(block) => Ok(self.thunk(block, block.const_token.span)),
            Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Group(syn::ExprGroup { expr, .. }) => {
                self.parenthesised(expr, cast)
            }
            Expr::Tuple(tuple) => self.tuple(tuple),
            Expr::Array(array) => self.array(array),
            Expr::Repeat(repeat) => self.repeated(repeat),
            Expr::Struct(value) => self.structure(value),
            Expr::Range(range) => self.range(range),
            Expr::Field(field) => self.field(field),
            Expr::Index(index) => self.index(index),
            Expr::Reference(reference) => self.borrow(reference),
            Expr::Unary(unary) => self.unary(unary, cast),
            Expr::Binary(binary) => self.binary(binary),
            Expr::Cast(conversion) => self.cast(conversion),
            Expr::Assign(assign) => self.assign(assign),
            Expr::Call(call) => self.call(call),
            Expr::MethodCall(call) => self.method_call(call),
            Expr::Closure(closure) => self.closure(closure),
            Expr::Macro(call) => self.macro_call(&call.mac, cast),
            Expr::Block(block) => self.labelled_block(block, cast),
            Expr::Unsafe(block) => self.block(&block.block, cast),
            Expr::If(branch) => self.branch(branch),
            Expr::Let(test) => self.test(test),
            Expr::Match(cases) => self.cases(cases),
            Expr::Loop(repeat) => self.plain_loop(repeat),
            Expr::While(repeat) => self.while_loop(repeat),
            Expr::ForLoop(each) => self.for_loop(each),
            Expr::Break(jump) => self.leave(jump),
            Expr::Continue(jump) => self.go_on(jump),
            Expr::Return(jump) => self.give_back(jump),
            Expr::Try(attempt) => self.attempt(attempt),
            Expr::Async(_) | Expr::Await(_) => refuse(expr, "device code cannot be `async`"),
            Expr::RawAddr(pointer) => self.raw_borrow(pointer),
            _ => refuse(expr, "device code does not support this kind of expression"),
        }
    }

    fn literal(&mut self, literal: &Lit, cast: CastTo) -> Result<Both> {
        let (digits, suffix) = match literal {
            Lit::Int(int) => (int.base10_digits().to_owned(), int.suffix()),
            Lit::Float(float) => (float.base10_digits().to_owned(), float.suffix()),
            Lit::Bool(truth) => (u8::from(truth.value).to_string(), "bool"),
            Lit::Byte(byte) => (byte.value().to_string(), "u8"),
            Lit::Char(letter) => (u32::from(letter.value()).to_string(), "char"),
            Lit::Str(text) => return Ok((tree::Expr::Text(text.value()), quote!(#literal))),
            Lit::ByteStr(bytes) => return Ok(self.thunk(bytes, bytes.span())),
            _ => return refuse(literal, "device code has no C strings; use bytes, as in `b\"abc\"`"),
        };
        let (ty, shadow) = match (suffix, cast, names::primitive(suffix)) {
            ("", Some(cast), _) => {
                (tree::NumberType::Under { cast, is_float: matches!(literal, Lit::Float(_)) }, quote!(#literal))
            }
            ("", None, _) => {
                let (query, slot) = self.ask("scalar", literal.span());
                let shadow = quote_spanned!(literal.span()=> __infer(#slot, #literal));
                (tree::NumberType::Exact(tree::ScalarType::Asked(query)), shadow)
            }
            (_, _, Some(primitive)) => {
                (tree::NumberType::Exact(tree::ScalarType::Spelled(primitive)), quote!(#literal))
            }
            _ => return refuse(literal, "device code has no literals of this type; use an integer, `f32` or `f64`"),
        };
        Ok((tree::Expr::Number(digits, ty), shadow))
    }

    fn parenthesised(&mut self, inner: &Expr, cast: CastTo) -> Result<Both> {
        let (node, shadow) = self.expr_under(inner, cast)?;
        Ok((node, quote_spanned!(start(inner)=> (#shadow))))
    }

    fn tuple(&mut self, tuple: &syn::ExprTuple) -> Result<Both> {
        let (fields, shadows) = self.list(&tuple.elems, Self::coercible)?;
        Ok((tree::Expr::Tuple(fields), quote_spanned!(tuple.paren_token.span.join()=> (#(#shadows,)*))))
    }

    fn array(&mut self, array: &syn::ExprArray) -> Result<Both> {
        let (elements, shadows) = self.list(&array.elems, Self::coercible)?;
        Ok((tree::Expr::Array(elements), quote_spanned!(array.bracket_token.span.join()=> [#(#shadows),*])))
    }

    fn repeated(&mut self, repeat: &syn::ExprRepeat) -> Result<Both> {
        let span = repeat.bracket_token.span.join();
        let (length, slot) = self.ask("length", span);
        let (element, shadow) = self.coercible(&repeat.expr)?;
        let len = &repeat.len;
        let shadow = quote_spanned!(span=> __infer(#slot, __repeated(#shadow, [(); #len])));
        Ok((tree::Expr::Repeat { element: element.into(), length }, shadow))
    }

    fn field(&mut self, field: &syn::ExprField) -> Result<Both> {
        let (base, shadow) = self.expr(&field.base)?;
        let member = &field.member;
        Ok((tree::Expr::Field(base.into(), member_name(member)), quote!(#shadow.#member)))
    }

    fn borrow(&mut self, reference: &syn::ExprReference) -> Result<Both> {
        let syn::ExprReference { and_token, mutability, expr, .. } = reference;
        let (place, shadow) = self.expr(expr)?;
        let node = tree::Expr::Borrow { mutable: mutability.is_some(), place: place.into() };
        Ok((node, quote!(#and_token #mutability #shadow)))
    }

    fn raw_borrow(&mut self, pointer: &syn::ExprRawAddr) -> Result<Both> {
        let syn::ExprRawAddr { and_token, raw, mutability, expr, .. } = pointer;
        let (query, slot) = self.ask("coercion", and_token.span);
        let (place, shadow) = self.expr(expr)?;
        let mutable = matches!(mutability, syn::PointerMutability::Mut(_));
        let address = match place {
            // `&raw const *pointer` is that pointer, with its origin.
            tree::Expr::Deref(address) => address,
            place => tree::Expr::Borrow { mutable, place: place.into() }.into(),
        };
        let node = tree::Expr::Coerce(address, query);
        Ok((node, quote_spanned!(and_token.span=> __operand(#slot, #and_token #raw #mutability #shadow).0)))
    }

    fn path(&mut self, path: &syn::ExprPath) -> Result<Both> {
        if let Some(name) = self.as_variable(path) {
            return Ok(self.variable(name));
        }
        match Case::of(names::last(&path.path)) {
            Case::Upper => Ok(self.constant(path)),
            Case::Lower => Ok(self.lower_case(path)),
            Case::Camel if self.may_be_constant(&path.path) => Ok(self.named(path)),
            Case::Camel => self.construct(path, Form::Unit, [], None),
        }
    }

    /// Whether a name in camel case may be a constant, such as Reynolds's `Re`, and not a variant or a unit struct. After a
    /// type's name only a short one is taken to be, since asking about each variant of a long enum would be slow.
    fn may_be_constant(&self, path: &syn::Path) -> bool {
        let name = names::last(path).to_string();
        let is_after_type =
            path.segments.iter().rev().nth(1).is_some_and(|owner| Case::of(&owner.ident) != Case::Lower);
        !self.in_library && name != "None" && name != "Self" && (!is_after_type || name.chars().count() <= 3)
    }

    /// A name in camel case, whose meaning is asked for. The tuple keeps a constructor from being coerced too soon.
    pub(super) fn named(&mut self, path: &syn::ExprPath) -> Both {
        let span = names::last(&path.path).span();
        let first = self.first_mention(&path.path);
        let (query, slot) = self.ask("named", first);
        (tree::Expr::Constant(query), quote_spanned!(span=> (__made_by(#slot, || #path, #path),).0))
    }

    pub(super) fn as_variable<'a>(&self, path: &'a syn::ExprPath) -> Option<&'a syn::Ident> {
        path.path.get_ident().filter(|name| path.qself.is_none() && self.scopes.is_variable(name))
    }

    /// A constant, which the host evaluates, or a `static`. Lowering refuses one with a `Cell` in it, so only a
    /// `static mut` could change, which [`items::reading_statics`] refuses.
    pub(super) fn constant(&mut self, path: &syn::ExprPath) -> Both {
        let span = names::last(&path.path).span();
        if self.has_items {
            return self.thunk(path, span);
        }
        let value = quote!(unsafe { #path });
        let (query, slot) = self.ask_with("constant", span, quote_spanned!(span=> &#path));
        (tree::Expr::Constant(query), quote_spanned!(span=> __infer(#slot, #value)))
    }

    /// What a method is called on. If that is a constant which no device can have, the method is not refused as well.
    pub(super) fn receiver(&mut self, receiver: &Expr) -> Result<Both> {
        let is_constant =
            |path: &syn::ExprPath| self.as_variable(path).is_none() && Case::of(names::last(&path.path)) == Case::Upper;
        let path = match receiver {
            Expr::Path(path) if is_constant(path) && !self.has_items && !self.in_library => path,
            _ => return self.expr(receiver),
        };
        // rustc shows one of two errors that have the same bound and place.
        let span = names::last(&path.path).span();
        let (query, slot) = self.ask_with("receiver", span, quote_spanned!(span=> (&#path)));
        let value = quote!(unsafe { #path });
        Ok((tree::Expr::Constant(query), quote_spanned!(span=> __receiver(#slot, (#value)))))
    }

    /// Where the function first names the type that a path makes or belongs to. A type with no derive fails each query
    /// about it, and rustc shows one of the errors that have the same bound and place.
    pub(super) fn first_mention(&mut self, path: &syn::Path) -> Span {
        let owner = path.segments.iter().rev().nth(1).map(|owner| &owner.ident);
        let ty = owner.filter(|owner| Case::of(owner) != Case::Lower).unwrap_or(names::last(path));
        *self.mentions.entry(ty.to_string()).or_insert(names::last(path).span())
    }

    /// A constant that has to be named inside the shadow, by a closure whose type is asked for.
    pub(super) fn thunk(&mut self, constant: impl ToTokens, span: Span) -> Both {
        let (query, slot) = self.ask("thunk", span);
        let answer = items::reading_statics(quote_spanned!(span=> __queries.constant(&#constant)));
        self.asides.push(quote_spanned!(span=> __reading(#slot, |__queries| { #answer });));
        let value = quote!(unsafe { #constant });
        (tree::Expr::Constant(query), quote_spanned!(span=> __read(#slot, #value).0))
    }

    fn structure(&mut self, value: &syn::ExprStruct) -> Result<Both> {
        value.fields.iter().try_for_each(|field| super::control::check_attributes(&field.attrs))?;
        let fields = value.fields.iter().map(|field| (field.member.clone(), &field.expr));
        let path = syn::ExprPath { attrs: Vec::new(), qself: value.qself.clone(), path: value.path.clone() };
        self.construct(&path, Form::Braces, fields, value.rest.as_deref())
    }

    /// A struct or a variant. The shadow always has braces, which rustc refuses on a function or a constant.
    pub(super) fn construct<'a>(
        &mut self,
        path: &syn::ExprPath,
        form: Form,
        fields: impl IntoIterator<Item = (Member, &'a Expr)>,
        rest: Option<&Expr>,
    ) -> Result<Both> {
        let last = names::last(&path.path);
        let span = last.span();
        let (name, made_by) = self.variant(&path.path, form, true);
        let prelude = match path.path.get_ident().map(ToString::to_string).as_deref() {
            Some("Some" | "None") => Some(quote_spanned!(span=> ::core::option::Option::#last)),
            Some("Ok" | "Err") => Some(quote_spanned!(span=> ::core::result::Result::#last)),
            _ => None,
        };
        let first = self.first_mention(&path.path);
        let (ty, slot) = prelude.is_none().then(|| self.ask("composite", first)).unzip();
        let (fields, shadows) = self.list(fields, |this, (member, value)| {
            let (value, shadow) = this.coercible(value)?;
            Ok(((member_name(&member), value), quote!(#member: #shadow,)))
        })?;
        let (rest, rest_shadow) = self.optional(rest)?;
        let rest_shadow = rest_shadow.into_iter();
        let mut shadow = match slot {
            Some(slot) => quote_spanned!(span=> __infer(#slot, #path { #(#shadows)* #(..#rest_shadow)* })),
            None => quote_spanned!(span=> (#prelude { #(#shadows)* })),
        };
        if let Some(made_by) = made_by {
            shadow = quote_spanned!(span=> __made_by(#made_by, #shadow));
        }
        Ok((tree::Expr::Construct(tree::Construct { name, ty, fields, rest: rest.map(|rest| *rest) }.into()), shadow))
    }

    fn range(&mut self, range: &syn::ExprRange) -> Result<Both> {
        let limits = &range.limits;
        let closed = matches!(limits, syn::RangeLimits::Closed(_));
        let (start, start_shadow) = self.optional(range.start.as_deref())?;
        let (end, end_shadow) = self.optional(range.end.as_deref())?;
        Ok((tree::Expr::Range { closed, start, end }, quote!(#start_shadow #limits #end_shadow)))
    }

    fn index(&mut self, indexing: &syn::ExprIndex) -> Result<Both> {
        let span = indexing.bracket_token.span.join();
        let guess = self.guess(&indexing.expr);
        let is_built_in = guess.is_array() || matches!(guess, Guess::Shaped { .. });
        let (overload, slot) = (!is_built_in).then(|| self.ask("index", span)).unzip();
        let (base, base_shadow) = self.expr(&indexing.expr)?;
        let (index, index_shadow) = match untyped_number(&indexing.index) {
            Some(digits) if guess.is_array() => {
                let ty = tree::NumberType::Exact(tree::ScalarType::Spelled(tree::Primitive::U64));
                (tree::Expr::Number(digits, ty), indexing.index.to_token_stream())
            }
            _ => self.expr(&indexing.index)?,
        };
        let shadow = match slot {
            Some(slot) => quote_spanned! {span=>
                #base_shadow.__device_version_of_indexing().__infer(#slot)[__right(#slot, #index_shadow)]
            },
            None => quote_spanned!(span=> #base_shadow[#index_shadow]),
        };
        let node = tree::Expr::Index { overload, base: base.into(), index: index.into() };
        Ok((self.at(start(&indexing.expr), node), shadow))
    }
}
