//! Scaled dot-product attention, in one pass over the keys and with no matrix of scores in memory.

use std::f32::consts::LOG2_E;

use falx::prelude::*;
use falx::{Error, Factor, Group, Result, ShapedView, ShapedViewMut, Tile};

use crate::FromSum;

/// The widest head.
const WIDEST: usize = 256;

/// The score of a key that a query does not see. It stays finite when it is scaled, since approximate math need not
/// keep an infinity.
const HIDDEN: f32 = f32::MIN / 2.0;

/// Which keys each query sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mask {
    /// All.
    None,
    /// Those up to its own position. The last query is at the last key's, so earlier keys may come from a cache.
    Causal,
}

/// Sets `out` to `softmax(queries × keysᵀ / √width) × values`, for `f16`, `bf16` or `f32`.
///
/// Each view is `[batch, head, position, width]` or `[head, position, width]`, with any strides. The width is at most 256.
/// If there are fewer heads of keys than of queries, consecutive heads of queries share one. Scores and sums are `f32`s,
/// weights are rounded to `T`, and the exponential is approximate. It needs no scratch memory.
///
/// ```
/// # use falx::prelude::*;
/// use falx_algorithms::{Mask, attention};
///
/// let queue = Device::best()?.queue()?;
/// let (zeros, values, mut out) = (queue.zeros::<f32>(2)?, queue.upload(&[2.0, 4.0])?, queue.zeros(2)?);
/// let shape = [1, 2, 1];
/// attention(Mask::Causal, zeros.shaped(shape)?, zeros.shaped(shape)?, values.shaped(shape)?, out.shaped_mut(shape)?)?;
/// assert_eq!(out.to_vec()?, [2.0, 3.0]);
/// # Ok::<(), falx::Error>(())
/// ```
pub fn attention<'a, T: Factor<f32> + FromSum<f32>>(
    mask: Mask,
    queries: impl Into<ShapedView<'a, T, 4>>,
    keys: impl Into<ShapedView<'a, T, 4>>,
    values: impl Into<ShapedView<'a, T, 4>>,
    out: impl Into<ShapedViewMut<'a, T, 4>>,
) -> Result<Event> {
    let [queries, keys, values] = [queries.into(), keys.into(), values.into()];
    let out = out.into();
    check(mask, [queries.shape(), keys.shape(), values.shape(), out.shape()])?;

    let [batch, heads, len, width] = queries.shape();
    let is_causal = mask == Mask::Causal;
    let scale = LOG2_E / (width as f32).sqrt();
    // A head of no width leaves nothing to write.
    let heads = if width == 0 { 0 } else { heads };
    let has_units = out.queue().device().target().has_units_for(T::FORMAT);
    macro_rules! submit {
        ($queries:literal, $keys:literal, $width:literal) => {
            attend::<T, $queries, $keys, $width>(is_causal, scale, queries, keys, values, out)
                .range([len.div_ceil($queries), batch * heads])
                .submit()
        };
    }
    match (width, has_units && len > 32) {
        (..=64, true) => submit!(64, 64, 64),
        (..=128, true) => submit!(64, 64, 128),
        (..=64, false) => submit!(16, 64, 64),
        (..=128, false) => submit!(16, 64, 128),
        _ => submit!(32, 32, 256),
    }
}

fn check(mask: Mask, [queries, keys, values, out]: [[usize; 4]; 4]) -> Result<()> {
    let [batch, heads, len, width] = queries;
    let fewest_keys = if mask == Mask::Causal { len } else { len.min(1) };
    let problem = if width > WIDEST {
        format!("a head is {width} wide, but the limit is {WIDEST}; split it into more heads")
    } else if [keys[0], keys[3]] != [batch, width] || !heads.is_multiple_of(keys[1]) {
        format!(
            "`keys` has the shape {keys:?}, but needs the batch and width of {queries:?}, and a divisor of its heads"
        )
    } else if keys[2] < fewest_keys {
        format!("there are {} keys, so some of the {len} queries would see none; give at least {fewest_keys}", keys[2])
    } else if values != keys {
        format!("`values` has the shape {values:?}, but needs that of `keys`, {keys:?}")
    } else if out != queries {
        format!("`out` has the shape {out:?}, but needs that of `queries`, {queries:?}")
    } else {
        return Ok(());
    };
    Err(Error::new(ErrorKind::InvalidArgument, problem))
}

/// The softmax of the keys so far, for `R` queries.
#[derive(Clone, Copy, DeviceType)]
struct Running<const R: usize, const W: usize> {
    /// The greatest score, which each weight is relative to.
    most: Tile<f32, R, 1>,
    total: Tile<f32, R, 1>,
    sum: Tile<f32, R, W>,
}

#[device]
impl<const R: usize, const W: usize> Running<R, W> {
    fn with<T: Factor<f32> + FromSum<f32>, const K: usize>(
        self,
        scores: Tile<f32, R, K>,
        scale: f32,
        values: Tile<T, K, W>,
    ) -> Self {
        let most = self.most.zip(scores.reduce_rows(f32::max), f32::max);
        // The difference comes first. Of a large score that had been scaled, the rounding error alone would overflow.
        let weight = |score: f32, most: f32| ((score - most) * scale).exp2();
        let weights = scores.zip(most.broadcast::<K>(), weight);
        let decay = self.most.zip(most, weight);
        Self {
            most,
            total: self.total * decay + weights.reduce_rows(|a, b| a + b),
            sum: (self.sum * decay.broadcast::<W>()).mma(weights.map(|weight| T::from_sum(weight)), values),
        }
    }
}

/// A group takes `R` queries of one head, and `K` keys at a time. Heads are padded to a width of `W`.
#[kernel(fast_math)]
fn attend<T: Factor<f32> + FromSum<f32>, const R: usize, const K: usize, const W: usize>(
    group: Group<2>,
    is_causal: bool,
    scale: f32,
    queries: &Shaped<T, 4>,
    keys: &Shaped<T, 4>,
    values: &Shaped<T, 4>,
    out: &mut Shaped<T, 4>,
) {
    let [block, position] = group.id();
    let [_, heads, len, _] = queries.shape();
    let [_, key_heads, key_len, _] = keys.shape();
    let [batch, head] = [position / heads, position % heads];
    let key_head = head / (heads / key_heads);
    let keys = keys.at(batch).at(key_head);
    let values = values.at(batch).at(key_head);
    // The last queries see the most keys, so they start first.
    let top = R * (group.range()[0] - 1 - block);
    let queries = queries.at(batch).at(head).load::<R, W>([top, 0]);
    let scores = |left: usize| Tile::<f32, R, K>::splat(0.0).mma(queries, keys.load::<K, W>([left, 0]).transpose());

    let seen_by_first = if is_causal { key_len - len + top + 1 } else { key_len };
    let seen_by_last = (seen_by_first + R - 1).min(key_len);
    let mut running = Running { most: Tile::splat(HIDDEN), total: Tile::splat(0.0), sum: Tile::splat(0.0) };
    for step in 0..seen_by_first / K {
        running = running.with(scores(K * step), scale, values.load::<K, W>([K * step, 0]));
    }
    for step in seen_by_first / K..seen_by_last.div_ceil(K) {
        let left = K * step;
        let diagonal = (seen_by_first as isize - left as isize) as i32;
        let remaining = (key_len - left).min(K) as i32;
        let is_seen = Tile::from_fn(|[i, j]| (j as i32) < diagonal.wrapping_add(i as i32).min(remaining));
        let masked = scores(left).zip(is_seen, |score, is_seen| if is_seen { score } else { HIDDEN });
        running = running.with(masked, scale, values.load::<K, W>([left, 0]));
    }
    let result = running.sum * running.total.map(f32::recip).broadcast::<W>();
    out.at_mut(batch).at_mut(head).store([top, 0], result.map(|value| T::from_sum(value)));
}
