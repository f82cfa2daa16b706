//! What becomes of each sum of a product.

use falx::Tile;
use falx::prelude::*;

use crate::{Element, Map, Zip};

/// Makes a tile of results of a tile of sums.
#[device]
pub(crate) trait Epilogue<S, C, O>: Copy + DeviceType + 'static {
    /// `corner` is the batch, row and column of the first sum, and `is_inside` says which are part of the product.
    fn finish<const R: usize, const N: usize>(
        self,
        sums: Tile<S, R, N>,
        is_inside: Tile<bool, R, N>,
        c: &Shaped<C, 3>,
        corner: [usize; 3],
    ) -> Tile<O, R, N>;
}

/// A function that is defined for any sum.
#[derive(Clone, Copy, DeviceType)]
pub(crate) struct Total<F>(pub F);

#[device]
impl<S: Element, C, O: Element, F: Map<S, Output = O>> Epilogue<S, C, O> for Total<F> {
    fn finish<const R: usize, const N: usize>(
        self,
        sums: Tile<S, R, N>,
        _: Tile<bool, R, N>,
        _: &Shaped<C, 3>,
        _: [usize; 3],
    ) -> Tile<O, R, N> {
        sums.map(|sum| self.0.apply(sum))
    }
}

/// A user's function of a sum.
#[derive(Clone, Copy, DeviceType)]
pub(crate) struct Mapped<F>(pub F);

#[device]
impl<S: Element, C, O: Element, F: Map<S, Output = O>> Epilogue<S, C, O> for Mapped<F> {
    fn finish<const R: usize, const N: usize>(
        self,
        sums: Tile<S, R, N>,
        is_inside: Tile<bool, R, N>,
        _: &Shaped<C, 3>,
        _: [usize; 3],
    ) -> Tile<O, R, N> {
        map_inside(sums, is_inside, |sum| self.0.apply(sum))
    }
}

/// A user's function of a sum and of an element of `c`.
#[derive(Clone, Copy, DeviceType)]
pub(crate) struct Zipped<F>(pub F);

#[device]
impl<S: Element, C: Element, O: Element, F: Zip<S, C, Output = O>> Epilogue<S, C, O> for Zipped<F> {
    fn finish<const R: usize, const N: usize>(
        self,
        sums: Tile<S, R, N>,
        is_inside: Tile<bool, R, N>,
        c: &Shaped<C, 3>,
        corner: [usize; 3],
    ) -> Tile<O, R, N> {
        let [batch, top, left] = corner;
        let pairs = sums.zip(in_batch(c, batch).load([top, left]), |sum, other| (sum, other));
        map_inside(pairs, is_inside, |(sum, other)| self.0.apply(sum, other))
    }
}

/// A user's function may panic for what lies over the edge, so it is not called there.
#[device]
fn map_inside<T: Copy + DeviceType, O: Element, F: Fn(T) -> O, const R: usize, const N: usize>(
    tile: Tile<T, R, N>,
    is_inside: Tile<bool, R, N>,
    function: F,
) -> Tile<O, R, N> {
    let marked = tile.zip(is_inside, |element, is_inside| (element, is_inside));
    marked
        .zip(Tile::<O, R, N>::zeroed(), |(element, is_inside), blank| if is_inside { function(element) } else { blank })
}

/// One matrix of a batch, or the only one.
#[device]
pub(super) fn in_batch<T>(matrices: &Shaped<T, 3>, position: usize) -> &Shaped<T, 2> {
    matrices.at(if matrices.shape()[0] == 1 { 0 } else { position })
}
