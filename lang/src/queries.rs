//! The answers that rustc gives about one instance of a function. [`shadow`](crate::shadow) says how they are got.

use std::any::type_name;
use std::marker::PhantomData;

use falx_ir::{self as ir, Builder};
use falx_syntax::Variable;

use crate::indirection::Indirection;
use crate::instance::{Callee, callee_of};
use crate::library::{DeviceIntoIterator, DeviceIterator, End};
use crate::lower::{Flow, Lowering, Value};
use crate::names::{Capitalised, LowerCase, Named, Receiver, constructor};
use crate::reach::Reach;
use crate::resolve::{Conversion, Takes};
use crate::shadow::{__Define, __Variable, Conjured, Encoded, Slot};
use crate::types::{Adt, Composite, DeviceType, Literal, Numeric, Type};

/// The answer to one [`Query`](falx_syntax::Query).
pub(crate) enum Answer {
    Scalar(Numeric),
    Length(u64),
    Coercion(Indirection),
    Variable(Variable),
    /// The position of a variant in its enum; none if the name is no variant's.
    Position(Option<usize>),
    Composite(&'static Adt),
    /// A type, and the words that a value of it flattens to.
    Constant(Type, Vec<u64>),
    Callee(Callee),
    /// Answers the queries of an expansion, and gives its tree.
    Expansion(fn(&mut Queries) -> Encoded),
    /// `None` if it is built in.
    Operator(Option<Callee>),
    /// `index`, and `index_mut` if there is one.
    Index(Callee, Option<Callee>),
    /// `into_iter`, and the `pull` of what that gives.
    Iterate(Callee, Callee),
    Native(fn(&mut Lowering, &[Value]) -> Flow<Value>),
    OnScalars(fn(&mut Builder, &[ir::Value]) -> ir::Value),
    /// The struct or variant at this position, which is named with no fields.
    Unit(&'static Adt, usize),
    /// The constructor of the struct or variant at this position, as a function.
    Constructor(&'static Adt, usize),
    /// A function of the host: its path, and any generic arguments.
    HostFunction(&'static str),
    /// Whether an inherent method that only the host has hides this one.
    Hidden(bool),
}

/// Records the answers to a function's queries, in order. Each method is one kind of query.
pub struct Queries {
    pub(crate) answers: Vec<Answer>,
}

impl Queries {
    pub(crate) fn record<T>(&mut self, answer: Answer) -> Slot<T> {
        self.answers.push(answer);
        PhantomData
    }

    fn record_callee(&mut self, callee: &Callee) {
        self.answers.push(Answer::Callee(*callee));
    }

    /// The type of a literal, or the target of a cast.
    pub fn scalar<T: Literal>(&mut self) -> Slot<T> {
        self.record(Answer::Scalar(T::TYPE))
    }

    /// The length of `[value; N]`.
    pub fn length<T, const N: usize>(&mut self) -> Slot<[T; N]> {
        self.record(Answer::Length(N as u64))
    }

    /// The type that a value is coerced to.
    pub fn coercion<T>(&mut self) -> Slot<T> {
        self.record(Answer::Coercion(Indirection::of(type_name::<T>())))
    }

    /// The variable that a name means.
    pub fn variable<const NUMBER: u128>(&mut self, _: __Variable<NUMBER>) -> Slot<()> {
        self.record(Answer::Variable(Variable(NUMBER)))
    }

    /// What a macro expands to.
    pub fn expansion<F: Fn(&mut Self) -> Encoded>(&mut self) -> Slot<F> {
        self.record(Answer::Expansion(|queries| Conjured::<F>::CLOSURE(queries)))
    }

    /// The struct or enum that is made.
    pub fn composite<T: Composite>(&mut self) -> Slot<T> {
        self.record(Answer::Composite(T::ADT))
    }

    /// The value of a constant.
    pub fn constant<T: DeviceType>(&mut self, value: &T) -> Slot<T> {
        let mut words = Vec::new();
        value.flatten(&mut words);
        self.record(Answer::Constant(T::describe(), words))
    }

    /// Likewise, for one that a method is called on.
    pub fn receiver<T: Receiver<Which>, Which>(&mut self, value: &T) -> Slot<T> {
        value.record(self);
        PhantomData
    }

    /// The value of a constant that only the shadow can name.
    pub fn thunk<F: Fn(&mut Self) -> Slot<T>, T>(&mut self) -> Slot<F> {
        Conjured::<F>::CLOSURE(self);
        PhantomData
    }

    /// The function that is called.
    pub fn callee<D: __Define>(&mut self) -> Slot<D> {
        self.record_callee(&D::CALLEE);
        PhantomData
    }

    /// The method that is called.
    pub fn method<D: __Define, W>(&mut self) -> Slot<(D, W)> {
        self.record_callee(&D::CALLEE);
        PhantomData
    }

    /// The function that `Type::function` calls, which on the host is a `G`.
    pub fn associated<D: __Define, W: Reach, G>(&mut self) -> Slot<(D, W, G)> {
        self.answers.push(if W::is_of::<G>() {
            Answer::Callee(D::CALLEE)
        } else {
            Answer::HostFunction(type_name::<G>())
        });
        PhantomData
    }

    /// The function that the host calls.
    pub fn function<F>(&mut self) -> Slot<F> {
        self.record(Answer::HostFunction(type_name::<F>()))
    }

    /// The function of `std` that this one is the device version of.
    pub(crate) fn stands_for<F>(&mut self, _function: F) -> Slot<()> {
        self.record(Answer::HostFunction(type_name::<F>()))
    }

    /// Whether an inherent method that only the host has hides this one.
    pub fn hidden(&mut self, is_hidden: bool) -> Slot<()> {
        self.record(Answer::Hidden(is_hidden))
    }

    /// What `?` does to an error.
    pub fn conversion<C: Conversion>(&mut self) -> Slot<C> {
        self.record(Answer::Operator(C::callee()))
    }

    /// The variant that a closure gives, if it has no fields.
    pub fn unit_variant<F: Fn() -> T, T: Composite>(&mut self) -> Slot<F> {
        let position = Conjured::<F>::CLOSURE().__position();
        self.record(Answer::Position(T::ADT.variants[position].fields.is_empty().then_some(position)))
    }

    /// What a closure gives by a name in camel case.
    pub fn named<F: Fn() -> T, T: Named<Which>, Which>(&mut self) -> Slot<F> {
        Conjured::<F>::CLOSURE().record(self);
        PhantomData
    }

    /// What a closure borrows by a name in lower case, whose device version is an `F`.
    pub fn lower_case<'a, F: LowerCase<G, Which>, C: Fn() -> &'a G, G: 'a, Which>(&mut self) -> Slot<(F, C)> {
        F::record(Conjured::<C>::CLOSURE(), self);
        PhantomData
    }

    /// What is called by a name with a capital: a `G`, which gives a `T` and is defined by `D`.
    pub fn capitalised<G, T, D: Capitalised<T>>(&mut self) -> Slot<(G, T, D)> {
        D::record::<G>(self);
        PhantomData
    }

    /// The constructor that `Type::Name` is, or else the function.
    pub fn constructor<F: Takes<A, Output: Composite>, A>(&mut self) -> Slot<F> {
        self.record(constructor::<F, F::Output>())
    }

    /// The variant that a constructor makes.
    pub fn tuple_variant<F: Takes<A, Output: Composite>, A>(&mut self) -> Slot<F> {
        self.record(Answer::Position(F::Output::__made_by(typeid::of::<F>())))
    }

    /// What a `for` loop runs over.
    pub fn iterate<T: DeviceIntoIterator>(&mut self) -> Slot<T> {
        let start = callee_of(T::__device_version_of_into_iter);
        let pull = callee_of(|(iterator, end): (&mut T::IntoIter, End)| iterator.__device_version_of_pull(end));
        self.record(Answer::Iterate(start, pull))
    }

    /// What `native!` calls.
    pub(crate) fn native(&mut self, lower: fn(&mut Lowering, &[Value]) -> Flow<Value>) -> Slot<()> {
        self.record(Answer::Native(lower))
    }

    /// What `scalar!` calls.
    pub(crate) fn on_scalars(&mut self, build: fn(&mut Builder, &[ir::Value]) -> ir::Value) -> Slot<()> {
        self.record(Answer::OnScalars(build))
    }
}
