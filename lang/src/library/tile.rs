//! Kernels that run once for each work-group, and the tiles that they compute on.

use std::marker::PhantomData;
use std::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Sub, SubAssign};

use falx_ir::{Builtin, Factors, Grid, TileOp};
use falx_macros::device;

use super::item::{WorkItem, each_dimension};
use super::number::Number;
use super::parameters::Shaped;
use crate::DeviceType;
use crate::types::{Kind, device_type};

/// One work-group of a launch over a range of `D` dimensions, 1 to 3. Groups run in any order.
///
/// A kernel that takes this runs once for each point of its range, and can compute on [`Tile`]s. falx chooses how many
/// items share that work, and places the barriers.
#[derive(Clone, Copy, Debug, DeviceType)]
#[non_exhaustive]
pub struct Group<const D: usize> {}

macro_rules! groups {
    ($($dimensions:literal)*) => {$(
        #[diagnostic::do_not_recommend]
        impl WorkItem for Group<$dimensions> {
            const GRID: Grid = Grid::Tiles($dimensions);
        }
    )*};
}
groups!(1 2 3);

#[device]
impl<const D: usize> Group<D> {
    /// Its position in the range.
    pub fn id(self) -> [usize; D] {
        native!(|cx, _| each_dimension(cx, D, Builtin::Id))
    }

    /// The size of the range.
    pub fn range(self) -> [usize; D] {
        native!(|cx, _| each_dimension(cx, D, Builtin::Range))
    }
}

/// `R` rows and `C` columns of elements, which a [`Group`] holds as one value. Only a kernel can have one.
///
/// An element is a number or a `bool`, or an array, tuple or struct of those. `+`, `-`, `*` and `/` work element by
/// element, with a tile or one element on their right.
///
/// A closure that is given to a tile may run for its elements in any order, and more than once for one. It may read what
/// it captures, and panic.
#[derive(Debug)]
pub struct Tile<T, const R: usize, const C: usize>(PhantomData<T>);

impl<T, const R: usize, const C: usize> Clone for Tile<T, R, C> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, const R: usize, const C: usize> Copy for Tile<T, R, C> {}

// No host has one of these to flatten.
device_type! {
    [T, const R: usize, const C: usize] Tile<T, R, C>, borrows: false, Kind::Tile, |_, _sink| (), blank: (),
}

#[device]
impl<T: Copy + DeviceType, const R: usize, const C: usize> Tile<T, R, C> {
    /// A tile whose every element is `value`.
    pub fn splat(value: T) -> Self {
        Self::from_fn(move |_| value)
    }

    /// A tile whose every bit is zero.
    pub fn zeroed() -> Self {
        Self::splat(native!(|cx, _| Ok(cx.zeroed(&T::describe()))))
    }

    /// A tile whose elements are a function of their `[row, column]` in it.
    pub fn from_fn<F: Fn([usize; 2]) -> T>(element: F) -> Self {
        native!(|cx, args| cx.map_tiles(&[], &T::describe(), [R, C], args), element)
    }

    /// Applies a function to each element.
    pub fn map<U: Copy + DeviceType, F: Fn(T) -> U>(self, function: F) -> Tile<U, R, C> {
        native!(|cx, args| cx.map_tiles(&[T::describe()], &U::describe(), [R, C], args), self, function)
    }

    /// Applies a function to each element and the one at its position in another tile.
    pub fn zip<U: Copy + DeviceType, V: Copy + DeviceType, F: Fn(T, U) -> V>(
        self,
        other: Tile<U, R, C>,
        function: F,
    ) -> Tile<V, R, C> {
        native!(
            |cx, args| cx.map_tiles(&[T::describe(), U::describe()], &V::describe(), [R, C], args),
            self,
            other,
            function
        )
    }

    /// Swaps its rows and columns. That costs nothing for a tile that goes from a load straight to [`mma`](Self::mma).
    pub fn transpose(self) -> Tile<T, C, R> {
        native!(|cx, args| cx.rearrange_tile(TileOp::Transpose, [C, R], &args[0]), self)
    }

    /// Combines the elements of each row. They may be grouped and ordered in any way.
    pub fn reduce_rows<F: Fn(T, T) -> T>(self, combine: F) -> Tile<T, R, 1> {
        native!(|cx, args| cx.reduce_tile(&T::describe(), 1, [R, 1], args), self, combine)
    }

    /// Combines the elements of each column, likewise.
    pub fn reduce_columns<F: Fn(T, T) -> T>(self, combine: F) -> Tile<T, 1, C> {
        native!(|cx, args| cx.reduce_tile(&T::describe(), 0, [1, C], args), self, combine)
    }

    /// This tile plus the matrix product of `a` and `b`, on matrix units where the device has them.
    ///
    /// The terms of each element may be added in any order, and fused with their products.
    pub fn mma<A: Factor<T>, const K: usize>(self, a: Tile<A, R, K>, b: Tile<A, K, C>) -> Self {
        let step = |sum: T, a: A, b: A| A::multiply_add(sum, a, b);
        native!(|cx, args| cx.multiply_tiles([T::describe(), A::describe()], A::FORMAT, [R, C], args), self, a, b, step)
    }
}

#[device]
impl<const R: usize, const C: usize> Tile<f32, R, C> {
    /// As [`mma`](Self::mma), but a device may keep only 10 bits of each factor's fraction, as its matrix units need.
    pub fn mma_tf32<const K: usize>(self, a: Tile<f32, R, K>, b: Tile<f32, K, C>) -> Self {
        let step = |sum: f32, a: f32, b: f32| sum + a * b;
        native!(
            |cx, args| cx.multiply_tiles([f32::describe(), f32::describe()], Some(Factors::Tf32), [R, C], args),
            self,
            a,
            b,
            step
        )
    }

    /// As [`mma`](Self::mma), for a number that generic code knows to accumulate in `f32`.
    #[doc(hidden)]
    pub fn mma_in_accumulator<A: Number, const K: usize>(self, a: Tile<A, R, K>, b: Tile<A, K, C>) -> Self {
        let step = |sum: f32, a: A, b: A| sum + A::widen_to_accumulator(a) * A::widen_to_accumulator(b);
        native!(
            |cx, args| cx.multiply_tiles([f32::describe(), A::describe()], A::FACTORS, [R, C], args),
            self,
            a,
            b,
            step
        )
    }
}

#[device]
impl<T, const R: usize> Tile<T, R, 1> {
    /// Repeats this one column `C` times.
    pub fn broadcast<const C: usize>(self) -> Tile<T, R, C> {
        native!(|cx, args| cx.rearrange_tile(TileOp::Broadcast, [R, C], &args[0]), self)
    }
}

#[device]
impl<T, const C: usize> Tile<T, 1, C> {
    /// Repeats this one row `R` times.
    pub fn broadcast_down<const R: usize>(self) -> Tile<T, R, C> {
        native!(|cx, args| cx.rearrange_tile(TileOp::Broadcast, [R, C], &args[0]), self)
    }
}

#[device]
impl<T: Copy + DeviceType> Shaped<T, 2> {
    /// The tile whose first element is at `corner`. Where it hangs over the array's edge, its elements are zero.
    ///
    /// # Panics
    /// If `corner` is out of bounds.
    pub fn load<const R: usize, const C: usize>(&self, corner: [usize; 2]) -> Tile<T, R, C> {
        native!(
            |cx, args| cx.load_tile(&T::describe(), [R, C], args),
            &self[corner],
            self.strides(),
            room(self.shape(), corner)
        )
    }

    /// As [`load`](Self::load), but the elements over the edge are `padding`.
    pub fn load_or<const R: usize, const C: usize>(&self, corner: [usize; 2], padding: T) -> Tile<T, R, C> {
        native!(
            |cx, args| cx.load_tile(&T::describe(), [R, C], args),
            &self[corner],
            self.strides(),
            room(self.shape(), corner),
            padding
        )
    }

    /// Writes a tile with its first element at `corner`. What hangs over the array's edge is left out.
    ///
    /// # Panics
    /// If `corner` is out of bounds.
    pub fn store<const R: usize, const C: usize>(&mut self, corner: [usize; 2], tile: Tile<T, R, C>) {
        native!(
            |cx, args| cx.store_tile(&T::describe(), [R, C], args),
            &self[corner],
            self.strides(),
            room(self.shape(), corner),
            tile
        )
    }
}

/// The rows and columns from a corner on, which is in bounds.
#[device]
fn room(shape: [usize; 2], corner: [usize; 2]) -> [usize; 2] {
    [shape[0].wrapping_sub(corner[0]), shape[1].wrapping_sub(corner[1])]
}

/// A type whose products [`Tile::mma`] can add to a tile of `Sum`.
///
/// Every [`Number`] is one for itself. `f16` and `bf16` are for `f32`, and `i8` is for `i32`. Integers wrap.
#[device]
#[diagnostic::on_unimplemented(
    message = "`mma` cannot add products of `{Self}` to a tile of `{Sum}`",
    note = "it takes `f16` or `bf16` into `f32`, `i8` into `i32`, and any `Number` into itself; convert with `map`"
)]
pub trait Factor<Sum>: Copy + DeviceType {
    /// What matrix units call it.
    #[doc(hidden)]
    const FORMAT: Option<Factors> = None;

    /// `sum + a * b`.
    fn multiply_add(sum: Sum, a: Self, b: Self) -> Sum;
}

#[device]
impl<T: Number> Factor<T> for T {
    fn multiply_add(sum: T, a: T, b: T) -> T {
        sum + a * b
    }
}

#[device]
impl Factor<i32> for i8 {
    const FORMAT: Option<Factors> = Some(Factors::I8);

    fn multiply_add(sum: i32, a: i8, b: i8) -> i32 {
        sum.wrapping_add((a as i32).wrapping_mul(b as i32))
    }
}

#[cfg(feature = "half")]
macro_rules! half_factors {
    ($($ty:ident),*) => {$(
        #[device]
        impl Factor<f32> for half::$ty {
            const FORMAT: Option<Factors> = Self::FACTORS;

            fn multiply_add(sum: f32, a: Self, b: Self) -> f32 {
                sum + a.to_f32() * b.to_f32()
            }
        }
    )*};
}
#[cfg(feature = "half")]
half_factors!(f16, bf16);

macro_rules! arithmetic {
    ($($operator:ident $method:ident $assigning:ident $assign:ident $op:tt,)*) => {$(
        #[device]
        impl<T: Number, const R: usize, const C: usize> $operator for Tile<T, R, C> {
            type Output = Self;

            fn $method(self, right: Self) -> Self {
                self.zip(right, |a: T, b: T| as_caller!(a $op b))
            }
        }

        #[device]
        impl<T: Number, const R: usize, const C: usize> $operator<T> for Tile<T, R, C> {
            type Output = Self;

            fn $method(self, right: T) -> Self {
                self.map(move |a: T| as_caller!(a $op right))
            }
        }

        #[device]
        impl<T: Number, const R: usize, const C: usize> $assigning for Tile<T, R, C> {
            fn $assign(&mut self, right: Self) {
                *self = self.zip(right, |a: T, b: T| as_caller!(a $op b));
            }
        }

        #[device]
        impl<T: Number, const R: usize, const C: usize> $assigning<T> for Tile<T, R, C> {
            fn $assign(&mut self, right: T) {
                *self = self.map(move |a: T| as_caller!(a $op right));
            }
        }
    )*};
}
arithmetic! {
    Add add AddAssign add_assign +, Sub sub SubAssign sub_assign -,
    Mul mul MulAssign mul_assign *, Div div DivAssign div_assign /,
}

#[device]
impl<T: Number + Neg<Output = T>, const R: usize, const C: usize> Neg for Tile<T, R, C> {
    type Output = Self;

    fn neg(self) -> Self {
        self.map(|a: T| as_caller!(-a))
    }
}
