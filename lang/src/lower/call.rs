//! Inlines functions, with the conversions that rustc makes at a call.
//!
//! Those conversions only add or remove references, so it is enough to know a type's [`Indirection`].

use falx_syntax::{self as tree, Expr, Lookup, Pat, Query};

use super::pointer::COERCED;
use super::recursion::{Call, DEEPEST_CALL, Inlined};
use super::{Flow, Frame, Gather, Lowering, Place, Value};
use crate::indirection::Indirection;
use crate::instance::{Callee, Instance};
use crate::queries::Answer;

impl Lowering {
    /// The function that a name leads to, unless the host would call another by that name.
    pub(super) fn resolve(&self, name: tree::Callee) -> Flow<Instance> {
        let instance = match self.answer(name.version) {
            Answer::Callee(callee) => callee.open(),
            Answer::HostFunction(path) => {
                return self.error(format!(
                    "the host calls `{path}` here, and device code would call another trait's function of that name; \
                     import that trait in place of this one, or rename this function and add `#[device]`"
                ));
            }
            _ => unreachable!("a call asks for its callee"),
        };
        match (instance.function.caveat.map(|caveat| &instance[caveat]), name.lookup) {
            (Some(Answer::Hidden(true)), Lookup::Member) => self.error(format!(
                "an inherent `{}` hides this method of a trait, so its `impl` needs `#[device]` too",
                instance.function.name
            )),
            (Some(Answer::HostFunction(of_std)), Lookup::LikeStd(query))
                // Their types cannot be compared, since no generic code may name `transmute`.
                if let Answer::HostFunction(path) = self.answer(query)
                    && path.split('<').next() != of_std.split('<').next() =>
            {
                self.error(format!("`{path}` is not a `#[device]` function; add that, or call one that is"))
            }
            _ => Ok(instance),
        }
    }

    pub(super) fn function_call(&mut self, callee: tree::Callee, args: &'static [Expr]) -> Flow<Value> {
        let instance = self.resolve(callee)?;
        self.eval_all(args).and_then(|values| self.enter(instance, values, args.first()))
    }

    pub(super) fn method(
        &mut self,
        callee: tree::Callee,
        receiver: &'static Expr,
        args: &'static [Expr],
    ) -> Flow<Value> {
        let instance = self.resolve(callee)?;
        let wanted = Indirection::of_fields((instance.callee.params)()).next().unwrap_or_default();
        let mut place = self.place(receiver, wanted.is_mutable)?;
        let first = match self.depth(&place).checked_sub(wanted.depth) {
            None => self.borrow(place, wanted.is_mutable)?,
            Some(surplus) => {
                for _ in 0..surplus {
                    place = self.deref(&place)?;
                }
                self.load(&place)?
            }
        };
        let args = std::iter::once(Ok(first)).chain(args.iter().map(|arg| self.eval(arg))).gather()?;
        self.enter(instance, args, Some(receiver))
    }

    /// Rust's coercion of a reference: to one with fewer `&`s, or to a raw pointer.
    pub(super) fn coerce(&mut self, mut value: Value, wanted: Indirection) -> Flow<Value> {
        if wanted.is_raw && matches!(value, Value::Ref(_)) {
            return Ok(self.variant(COERCED, 0, [value]));
        }
        while let Value::Ref(referent) = &value
            && self.depth(referent) >= wanted.depth
        {
            value = self.load(referent)?;
        }
        Ok(value)
    }

    pub fn call(&mut self, callee: Callee, args: Vec<Value>) -> Flow<Value> {
        self.enter(callee.open(), args, None)
    }

    /// `site` is the first argument of a call that names its function.
    fn enter(&mut self, instance: Instance, args: Vec<Value>, site: Option<&'static Expr>) -> Flow<Value> {
        let Instance { callee, function, .. } = instance;
        function.depth.map_or(Ok(()), |depth| self.check_depth(function, depth))?;
        let params = Indirection::of_fields((callee.params)());
        let args: Vec<_> = args.into_iter().zip(params).map(|(arg, wanted)| self.coerce(arg, wanted)).gather()?;
        let call = site.map(|site| Call { site, callee, args: args.clone() });
        call.iter().try_for_each(|call| self.check_reflection(&function.name, call))?;
        let is_bounded = function.depth.is_some();
        let inlined = Inlined { is_bounded, call, ..Inlined::new(&function.name, &function.body, self.location) };
        let result = self.inline(inlined, Frame::new(instance.into()), &function.params, args)?;
        self.coerce(result, Indirection::of((callee.result)()))
    }

    pub(super) fn inline(
        &mut self,
        inlined: Inlined,
        frame: Frame,
        params: &'static [Pat],
        args: Vec<Value>,
    ) -> Flow<Value> {
        if self.calls.len() == DEEPEST_CALL {
            return self.refuse_recursion();
        }
        let overflow = self.overflow;
        self.overflow = overflow.entering(frame.instance.function.overflow);
        let caller = std::mem::replace(&mut self.frame, frame);
        let body = inlined.body;
        self.calls.push(inlined);
        let bound = params.iter().zip(args).try_for_each(|(param, arg)| self.bind(param, &Place::Fixed(arg)));
        let result = bound.and_then(|()| self.eval(body));
        self.calls.pop();
        self.frame = caller;
        self.overflow = overflow;
        result
    }

    pub(super) fn native(&mut self, query: Query, args: &[Value]) -> Flow<Value> {
        match *self.answer(query) {
            Answer::Native(lower) => lower(self, args),
            Answer::OnScalars(build) => {
                let scalars = args.iter().map(|arg| self.scalar(arg)).gather::<Vec<_>>()?;
                Ok(build(&mut self.b, &scalars).into())
            }
            _ => unreachable!("an intrinsic asks for its function"),
        }
    }
}
