//! What GPT-2 needs besides products and attention.

use falx::prelude::*;
use falx::{Group, Tile};
use falx_algorithms::Zip;

use crate::model::Activation;

/// The widest model whose rows fit [`normalize`]'s tile. GPT-2's largest is 1,600 wide.
pub const WIDEST: usize = 2048;

/// Starts each row of the stream as its token's embedding plus its position's.
#[kernel]
pub fn embed<T: Activation>(
    item: Item<2>,
    tokens: &[u32],
    words: &Shaped<T, 2>,
    positions: &Shaped<T, 2>,
    stream: &mut Shaped<f32, 2>,
) {
    let [row, column] = item.id();
    stream[[row, column]] = words[[tokens[row] as usize, column]].widen() + positions[[row, column]].widen();
}

/// Adds `change` to a row of the stream, and writes that row with a mean of 0 and a variance of 1, scaled and shifted.
#[kernel]
pub fn normalize<T: Activation>(
    group: Group<1>,
    epsilon: f32,
    scale: &Shaped<f32, 2>,
    shift: &Shaped<f32, 2>,
    change: &Shaped<f32, 2>,
    stream: &mut Shaped<f32, 2>,
    out: &mut Shaped<T, 2>,
) {
    let [row] = group.id();
    let [_, width] = stream.shape();
    let mean = |tile: Tile<f32, 1, WIDEST>| (tile.reduce_rows(|a, b| a + b) / width as f32).broadcast::<WIDEST>();
    let x = stream.load::<1, WIDEST>([row, 0]) + change.load::<1, WIDEST>([row, 0]);
    stream.store([row, 0], x);

    let is_inside = Tile::from_fn(|[_, column]| column < width);
    let centred = (x - mean(x)).zip(is_inside, |x, is_inside| if is_inside { x } else { 0.0 });
    let normal = centred * mean(centred * centred).map(|variance| (variance + epsilon).sqrt().recip());
    let result = normal * scale.load::<1, WIDEST>([0, 0]) + shift.load::<1, WIDEST>([0, 0]);
    out.store([row, 0], result.map(|x| T::from_sum(x)));
}

/// Adds a bias to a sum and, if `GELU`, applies that function.
#[derive(Clone, Copy, DeviceType)]
pub struct Biased<O, const GELU: bool>(pub std::marker::PhantomData<O>);

#[device]
impl<O: Activation, const GELU: bool> Zip<f32, f32> for Biased<O, GELU> {
    type Output = O;

    fn apply(self, sum: f32, bias: f32) -> O {
        let x = sum + bias;
        // GPT-2's form of it, with the hyperbolic tangent written as a logistic function.
        O::from_sum(if GELU { x / (1.0 + (-1.595_769 * (x + 0.044_715 * x * x * x)).exp()) } else { x })
    }
}
