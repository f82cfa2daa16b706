//! Operators on tuples and arrays, which combine each position by itself.

use std::array::from_fn;

use falx_macros::device;

use super::combine::{Max, Min, Operator, Pair, Sum};

/// An operator that applies to every position of a tuple or an array, as well as to numbers.
pub trait Elementwise {}

impl Elementwise for Sum {}
impl Elementwise for Min {}
impl Elementwise for Max {}

/// `$operator` is the type that combines position `$at`, and `self$(.$field)?` its value.
macro_rules! on_tuple {
    ([$($generics:tt)*] $ty:ty, $($at:tt: $element:ident by $operator:ident $(.$field:tt)?),*) => {
        #[device]
        impl<$($element,)* $($generics)*> Operator<($($element,)*)> for $ty {
            const COMMUTATIVE: bool = $(<$operator as Operator<$element>>::COMMUTATIVE)&&*;
            const RUNS_IN_PAIRS: bool = $(<$operator as Operator<$element>>::RUNS_IN_PAIRS)||*;

            fn identity(self) -> ($($element,)*) {
                ($(<$operator as Operator<$element>>::identity(self$(.$field)?),)*)
            }

            fn combine(self, earlier: ($($element,)*), later: ($($element,)*)) -> ($($element,)*) {
                ($(<$operator as Operator<$element>>::combine(self$(.$field)?, earlier.$at, later.$at),)*)
            }

            fn pair_of(self, element: ($($element,)*)) -> Pair<($($element,)*)> {
                let pairs = ($(<$operator as Operator<$element>>::pair_of(self$(.$field)?, element.$at),)*);
                (($((pairs.$at).0,)*), ($((pairs.$at).1,)*))
            }

            fn combine_pairs(self, a: Pair<($($element,)*)>, b: Pair<($($element,)*)>) -> Pair<($($element,)*)> {
                let pairs = ($(<$operator as Operator<$element>>::combine_pairs(
                    self$(.$field)?,
                    ((a.0).$at, (a.1).$at),
                    ((b.0).$at, (b.1).$at),
                ),)*);
                (($((pairs.$at).0,)*), ($((pairs.$at).1,)*))
            }

            fn round_pair(self, pair: Pair<($($element,)*)>) -> ($($element,)*) {
                ($(<$operator as Operator<$element>>::round_pair(self$(.$field)?, ((pair.0).$at, (pair.1).$at)),)*)
            }
        }
    };
}

macro_rules! tuples {
    ($(($($at:tt $element:ident $operator:ident),*))*) => {$(
        on_tuple!([$($operator: Operator<$element>),*] ($($operator,)*), $($at: $element by $operator.$at),*);
        on_tuple!([O: Elementwise $(+ Operator<$element>)*] O, $($at: $element by O),*);
    )*};
}
tuples! {
    (0 A OA, 1 B OB)
    (0 A OA, 1 B OB, 2 C OC)
    (0 A OA, 1 B OB, 2 C OC, 3 D OD)
    (0 A OA, 1 B OB, 2 C OC, 3 D OD, 4 E OE)
    (0 A OA, 1 B OB, 2 C OC, 3 D OD, 4 E OE, 5 F OF)
    (0 A OA, 1 B OB, 2 C OC, 3 D OD, 4 E OE, 5 F OF, 6 G OG)
    (0 A OA, 1 B OB, 2 C OC, 3 D OD, 4 E OE, 5 F OF, 6 G OG, 7 H OH)
}

/// `self$([$index])?` is the operator of position `$at`.
macro_rules! on_array {
    ([$($bounds:tt)*] $ty:ty, |$at:ident| self $([$index:ident])?) => {
        #[device]
        impl<T: Copy, O: $($bounds)*, const N: usize> Operator<[T; N]> for $ty {
            const COMMUTATIVE: bool = <O as Operator<T>>::COMMUTATIVE;
            const RUNS_IN_PAIRS: bool = <O as Operator<T>>::RUNS_IN_PAIRS;

            #[allow(unused_variables, reason = "one operator may serve every position")]
            fn identity(self) -> [T; N] {
                from_fn(|$at: usize| <O as Operator<T>>::identity(self$([$index])?))
            }

            fn combine(self, earlier: [T; N], later: [T; N]) -> [T; N] {
                from_fn(|$at: usize| <O as Operator<T>>::combine(self$([$index])?, earlier[$at], later[$at]))
            }

            fn pair_of(self, element: [T; N]) -> Pair<[T; N]> {
                unzip(from_fn(|$at: usize| <O as Operator<T>>::pair_of(self$([$index])?, element[$at])))
            }

            fn combine_pairs(self, a: Pair<[T; N]>, b: Pair<[T; N]>) -> Pair<[T; N]> {
                unzip(from_fn(|$at: usize| {
                    <O as Operator<T>>::combine_pairs(self$([$index])?, (a.0[$at], a.1[$at]), (b.0[$at], b.1[$at]))
                }))
            }

            fn round_pair(self, pair: Pair<[T; N]>) -> [T; N] {
                from_fn(|$at: usize| <O as Operator<T>>::round_pair(self$([$index])?, (pair.0[$at], pair.1[$at])))
            }
        }
    };
}
on_array!([Operator<T>] [O; N], |at| self[at]);
on_array!([Elementwise + Operator<T>] O, |at| self);

#[device]
fn unzip<T: Copy, const N: usize>(pairs: [Pair<T>; N]) -> Pair<[T; N]> {
    (from_fn(|at: usize| pairs[at].0), from_fn(|at: usize| pairs[at].1))
}
