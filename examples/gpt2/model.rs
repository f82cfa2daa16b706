//! One pass through the network, for a prompt or for the token that was chosen last.

use std::marker::PhantomData;

use falx::prelude::*;
use falx::{Result, ShapedView, ShapedViewMut, bf16};
use falx_algorithms::{FromSum, Mask, Multiplicand, arg_max, attention, gemm, gemm_zip};

use crate::kernels::{Biased, embed, normalize};
use crate::weights::{Config, Linear, Norm, Weights};

/// The type of the weights, and of what is multiplied by them. Sums are always `f32`s.
#[device]
pub trait Activation: Multiplicand<Sum = f32> + FromSum<f32> {
    fn widen(self) -> f32;
}

#[device]
impl Activation for f32 {
    fn widen(self) -> f32 {
        self
    }
}

#[device]
impl Activation for bf16 {
    fn widen(self) -> f32 {
        self.to_f32()
    }
}

pub struct Model<T> {
    weights: Weights<T>,
    /// For each layer, the query, key and value of each position.
    caches: Vec<Buffer<T>>,
    /// How many positions those hold.
    seen: usize,
}

/// The rows that the layers add to, one for each new token.
struct Stream<T> {
    shape: [usize; 2],
    epsilon: f32,
    rows: Buffer<f32>,
    /// What the last step has yet to add to them.
    change: Buffer<f32>,
    normal: Buffer<T>,
}

impl<T: Activation> Model<T> {
    pub fn new(weights: Weights<T>) -> Result<Self> {
        let Config { layers, positions, width, .. } = weights.config;
        let caches = (0..layers).map(|_| weights.words.queue().zeros(positions * 3 * width)).collect::<Result<_>>()?;
        Ok(Self { weights, caches, seen: 0 })
    }

    /// Starts a new text.
    pub fn forget(&mut self) {
        self.seen = 0;
    }

    /// The likeliest token after all those so far and these. There must be some, and room for them.
    pub fn next_token(&mut self, tokens: &[u32]) -> Result<u32> {
        let Self { weights, caches, seen } = self;
        let Config { heads, width, positions, vocabulary, .. } = weights.config;
        let queue = weights.words.queue();
        let count = tokens.len();
        let new = *seen..*seen + count;
        *seen = new.end;

        let mut stream = Stream::new(queue, weights.config, count)?;
        let words = weights.words.shaped([vocabulary, width])?;
        let places = weights.positions.shaped([positions, width])?.slice(0, new.clone());
        embed::<T>(tokens, words, places, stream.rows.shaped_mut(stream.shape)?).range(stream.shape).submit()?;

        let mut mixed = queue.allocate::<T>(count * width)?;
        let mut expanded = queue.allocate::<T>(count * 4 * width)?;
        for (layer, cache) in weights.layers.iter().zip(caches) {
            let new_rows = cache.shaped_mut([positions, 3 * width])?.slice(0, new.clone());
            layer.attend.apply::<T, false>(stream.normalize(&layer.before_attention)?, new_rows)?;
            let by_head = cache.shaped([positions, 3 * heads, width / heads])?.permute([1, 0, 2]).slice(1, ..new.end);
            let [queries, keys, values] = [0, 1, 2].map(|part| by_head.slice(0, part * heads..(part + 1) * heads));
            let out = mixed.shaped_mut([count, heads, width / heads])?.permute([1, 0, 2]);
            attention(Mask::Causal, queries.slice(1, new.clone()), keys, values, out)?;
            layer.attended.apply::<f32, false>(mixed.shaped(stream.shape)?, stream.change.shaped_mut(stream.shape)?)?;

            let wide = [count, 4 * width];
            layer.expand.apply::<T, true>(stream.normalize(&layer.before_expansion)?, expanded.shaped_mut(wide)?)?;
            layer.contract.apply::<f32, false>(expanded.shaped(wide)?, stream.change.shaped_mut(stream.shape)?)?;
        }

        let mut scores = queue.allocate::<f32>(vocabulary)?;
        let last = stream.normalize(&weights.last)?.slice(0, count - 1..);
        gemm(last, words.transpose(), scores.shaped_mut([1, vocabulary])?)?;
        let mut best = queue.allocate(1)?;
        arg_max(&scores, &mut best)?;
        Ok(best.to_vec()?[0] as u32)
    }
}

impl<T: Activation> Stream<T> {
    fn new(queue: &Queue, Config { width, epsilon, .. }: Config, count: usize) -> Result<Self> {
        let len = count * width;
        Ok(Self {
            shape: [count, width],
            epsilon,
            rows: queue.allocate(len)?,
            change: queue.zeros(len)?,
            normal: queue.allocate(len)?,
        })
    }

    /// Makes the change, and gives the rows in normal form.
    fn normalize(&mut self, Norm { scale, shift }: &Norm) -> Result<ShapedView<'_, T, 2>> {
        let shape @ [count, width] = self.shape;
        let [scale, shift] = [scale.shaped([1, width])?, shift.shaped([1, width])?];
        let rows = self.rows.shaped_mut(shape)?;
        normalize::<T>(self.epsilon, scale, shift, self.change.shaped(shape)?, rows, self.normal.shaped_mut(shape)?)
            .range(count)
            .submit()?;
        self.normal.shaped(shape)
    }
}

impl<T: Activation> Linear<T> {
    fn apply<O: Activation, const GELU: bool>(
        &self,
        x: ShapedView<'_, T, 2>,
        out: ShapedViewMut<'_, O, 2>,
    ) -> Result<Event> {
        let weights = self.weights.shaped([self.bias.len(), x.shape()[1]])?;
        let bias = ShapedView::strided(self.bias.view(), out.shape(), [0, 1])?;
        gemm_zip(Biased::<O, GELU>(PhantomData), x, weights.transpose(), bias, out)
    }
}
