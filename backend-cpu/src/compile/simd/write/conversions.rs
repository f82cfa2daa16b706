//! Casts, and the moves between lanes of different sizes that they are made of.

use cranelift_codegen::ir::{self as clif, Endianness, InstBuilder, MemFlagsData, types};
use cranelift_frontend::FunctionBuilder;
use falx_ir::{Const, Scalar};

use super::{Vector, Writer, integer, vector_type};
use crate::compile::simd::VECTOR_BYTES;

/// Whether processors have vector instructions for a cast.
pub(super) fn is_native(from: Scalar, to: Scalar) -> bool {
    match (from.is_float(), to.is_float()) {
        (false, true) => from.size() <= 4,
        (true, false) => from == Scalar::F32 && to.size() <= 4,
        (false, false) | (true, true) => true,
    }
}

/// The same bits, as other lanes.
pub(super) fn reinterpret(b: &mut FunctionBuilder<'_>, to: clif::Type, x: clif::Value) -> clif::Value {
    if b.func.dfg.value_type(x) == to {
        return x;
    }
    b.ins().bitcast(to, MemFlagsData::new().with_endianness(Endianness::Little), x)
}

/// The bytes at these positions among the 32 of two vectors.
pub(super) fn pick_bytes(
    b: &mut FunctionBuilder<'_>,
    from: [clif::Value; 2],
    picks: [i32; VECTOR_BYTES as usize],
) -> clif::Value {
    let [x, y] = from.map(|vector| reinterpret(b, types::I8X16, vector));
    // Cranelift shares two shuffles only if they have one immediate.
    let picks = picks.map(|pick| pick as u8);
    let immediates = &mut b.func.dfg.immediates;
    let known = immediates.iter().find(|(_, known)| known.as_slice() == picks).map(|(handle, _)| handle);
    let picks = known.unwrap_or_else(|| immediates.push(picks[..].into()));
    b.ins().shuffle(x, y, picks)
}

/// The 32-bit words at these positions among the 8 of two vectors.
pub(super) fn pick_words(b: &mut FunctionBuilder<'_>, from: [clif::Value; 2], picks: [i32; 4]) -> clif::Value {
    let bytes = pick_bytes(b, from, std::array::from_fn(|at| 4 * picks[at / 4] + at as i32 % 4));
    reinterpret(b, types::I32X4, bytes)
}

impl Writer<'_, '_> {
    /// A cast that [`is_native`].
    pub(super) fn cast(&mut self, from: Scalar, to: Scalar, x: Vector) -> Vector {
        match (from, to) {
            (Scalar::Bool, _) => {
                let mask = self.resize_mask(x, to.size());
                self.map(&mask, |b, ones| b.ins().ineg(ones))
            }
            (Scalar::F32, Scalar::F64) => self.halves(&x, |b, half| b.ins().fvpromote_low(half)),
            (Scalar::F64, Scalar::F32) => self.pairs(&x, |b, x, y| {
                let halves = [x, y].map(|part| b.ins().fvdemote(part));
                let both = pick_words(b, halves, [0, 1, 4, 5]);
                reinterpret(b, types::F32X4, both)
            }),
            (Scalar::F32, Scalar::U32) => self.map(&x, |b, x| b.ins().fcvt_to_uint_sat(types::I32X4, x)),
            (Scalar::F32, _) => {
                let mut words = self.map(&x, |b, x| b.ins().fcvt_to_sint_sat(types::I32X4, x));
                if to.size() < 4 {
                    let ends = [Const::min(to), Const::max(to)];
                    let [low, high] = ends.map(|end| self.sequence(Scalar::I32, |_| end.as_int() as i64));
                    words = self.zip(&words, &low, |b, x, low| b.ins().smax(x, low));
                    words = self.zip(&words, &high, |b, x, high| b.ins().smin(x, high));
                }
                self.cast(Scalar::I32, to, words)
            }
            (Scalar::U32, Scalar::F32) => self.map(&x, |b, x| b.ins().fcvt_from_uint(types::F32X4, x)),
            (Scalar::U32, Scalar::F64) => self.halves(&x, |b, half| {
                let wide = b.ins().uwiden_low(half);
                b.ins().fcvt_from_uint(types::F64X2, wide)
            }),
            (_, Scalar::F32) => {
                let words = self.cast(from, Scalar::I32, x);
                self.map(&words, |b, x| b.ins().fcvt_from_sint(types::F32X4, x))
            }
            (_, Scalar::F64) => {
                let words = self.cast(from, Scalar::I32, x);
                self.halves(&words, |b, half| {
                    let wide = b.ins().swiden_low(half);
                    b.ins().fcvt_from_sint(types::F64X2, wide)
                })
            }
            _ => {
                let mut x = x;
                while self.lane_size(&x) < to.size() {
                    x = self.widen(&x, from.is_signed());
                }
                while self.lane_size(&x) > to.size() {
                    x = self.truncate(&x);
                }
                x
            }
        }
    }

    /// A cast to a narrower integer, from at most 32 bits, where no lane has any of the bits that are dropped.
    pub(super) fn pack(&mut self, to: Scalar, mut x: Vector) -> Vector {
        while self.lane_size(&x) > to.size() {
            x = self.pairs(&x, |b, x, y| b.ins().unarrow(x, y));
        }
        x
    }

    /// Integers of twice the size.
    pub(super) fn widen(&mut self, x: &[clif::Value], is_signed: bool) -> Vector {
        let count = self.parts(2 * self.lane_size(x));
        let size = self.lane_size(x);
        // Cranelift makes a new zero for each `uwiden_high`, but needs that to find the product of 32-bit lanes.
        let zero = (!is_signed && size < 4).then(|| self.sequence(Scalar::U8, |_| 0)[0]);
        let part = |at: usize| match (is_signed, at % 2) {
            (true, 0) => self.b.ins().swiden_low(x[at / 2]),
            (true, _) => self.b.ins().swiden_high(x[at / 2]),
            (false, 0) => self.b.ins().uwiden_low(x[at / 2]),
            (false, _) if let Some(zero) = zero => {
                let size = size as i32;
                let pick = |at: i32| 8 + at / (2 * size) * size + at % size + 16 * (at / size % 2);
                let bytes = pick_bytes(self.b, [x[at / 2], zero], std::array::from_fn(|at| pick(at as i32)));
                reinterpret(self.b, vector_type(integer(2 * size as u32)), bytes)
            }
            (false, _) => self.b.ins().uwiden_high(x[at / 2]),
        };
        (0..count).map(part).collect()
    }

    /// The low half of each integer.
    pub(super) fn truncate(&mut self, x: &[clif::Value]) -> Vector {
        let size = self.lane_size(x);
        if size == 8 {
            return self.pairs(x, |b, x, y| pick_words(b, [x, y], [0, 2, 4, 6]));
        }
        // Narrowing saturates.
        let low_bits = self.sequence(integer(size), |_| (1 << (4 * size)) - 1);
        let low = self.zip(x, &low_bits, |b, x, bits| b.ins().band(x, bits));
        self.pairs(&low, |b, x, y| b.ins().unarrow(x, y))
    }

    /// The first lane of each of two to four vectors, then the second of each, and so on.
    pub(super) fn interleave(&mut self, ty: Scalar, vectors: &[Vector]) -> Vector {
        // Processors have instructions for two.
        if let [a, b, c, d] = vectors {
            let halves = [[a, c], [b, d]].map(|pair| self.interleave(ty, &pair.map(Vector::clone)));
            return self.interleave(ty, &halves);
        }
        const WIDTH: i32 = VECTOR_BYTES as i32;
        let count = vectors.len() as i32;
        let size = ty.size() as i32;
        let part = |part: i32| {
            // For each byte, the vector that it comes from and its position there.
            let sources: [_; WIDTH as usize] = std::array::from_fn(|at| {
                let byte = part % count * WIDTH + at as i32;
                (byte / size % count, byte / size / count * size + byte % size)
            });
            let from = |vector: usize| vectors[vector][(part / count) as usize];
            let mut bytes = pick_bytes(self.b, [from(0), from(1)], sources.map(|(vector, at)| vector % 2 * WIDTH + at));
            if count == 3 {
                let pick = |at: usize| if sources[at].0 == 2 { WIDTH + sources[at].1 } else { at as i32 };
                bytes = pick_bytes(self.b, [bytes, from(2)], std::array::from_fn(pick));
            }
            reinterpret(self.b, vector_type(ty), bytes)
        };
        (0..count * vectors[0].len() as i32).map(part).collect()
    }

    /// Undoes [`Self::interleave`] of `count` vectors, and gives one of them.
    pub(super) fn deinterleave(&mut self, ty: Scalar, row: &[clif::Value], count: usize, wanted: usize) -> Vector {
        if count == 4 {
            let half = self.deinterleave(ty, row, 2, wanted % 2);
            return self.deinterleave(ty, &half, 2, wanted / 2);
        }
        const WIDTH: usize = VECTOR_BYTES as usize;
        let size = ty.size() as usize;
        let offsets: [_; WIDTH] = std::array::from_fn(|at| (at / size * count + wanted) * size + at % size);
        let part = |parts: &[clif::Value]| {
            let bytes = if count == 2 {
                pick_bytes(self.b, [parts[0], parts[1]], offsets.map(|offset| offset as i32))
            } else {
                // Three is odd, so no two of the wanted bytes have the same position in their parts.
                let mut all = parts[0];
                for (number, &part) in parts.iter().enumerate().skip(1) {
                    let is_wanted = |at: u32| offsets.contains(&(number * WIDTH + at as usize));
                    let mask = self.sequence(Scalar::U8, |at| -i64::from(is_wanted(at)))[0];
                    all = self.blend_part(mask, part, all);
                }
                pick_bytes(self.b, [all; 2], offsets.map(|offset| (offset % WIDTH) as i32))
            };
            reinterpret(self.b, vector_type(ty), bytes)
        };
        row.chunks(count).map(part).collect()
    }

    /// Makes one part of each two.
    pub(super) fn pairs(
        &mut self,
        x: &[clif::Value],
        join: impl Fn(&mut FunctionBuilder<'_>, clif::Value, clif::Value) -> clif::Value,
    ) -> Vector {
        x.chunks(2).map(|pair| join(self.b, pair[0], pair[pair.len() - 1])).collect()
    }

    /// Makes two parts of each, whose lanes have 32 bits. `convert` takes the first two lanes of what it is given.
    fn halves(
        &mut self,
        x: &[clif::Value],
        convert: impl Fn(&mut FunctionBuilder<'_>, clif::Value) -> clif::Value,
    ) -> Vector {
        let both = |&low: &clif::Value| {
            let high = pick_words(self.b, [low; 2], [2, 3, 2, 3]);
            let high = reinterpret(self.b, self.b.func.dfg.value_type(low), high);
            [low, high].map(|half| convert(self.b, half))
        };
        x.iter().flat_map(both).collect()
    }

    pub(super) fn bitcast(&mut self, to: Scalar, x: &[clif::Value]) -> Vector {
        self.map(x, |b, part| reinterpret(b, vector_type(to), part))
    }
}
