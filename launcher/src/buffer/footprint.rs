//! Whether two strided views share a byte, though each may lie in the gaps of the other.
//!
//! A view's bytes are at `start + Σ index * stride`. Counting one view's indices down from its last byte turns the
//! question into whether some bounded multiples of all the strides add up to the distance between the two. That is
//! hard in general, and takes a few steps for parts of one array.

use smallvec::SmallVec;

/// After this many steps of the search, two views are taken to meet.
const MOST_STEPS: u32 = 10_000;

/// Any multiple of `stride`, up to `most` times it. Neither is zero.
#[derive(Clone, Copy)]
struct Term {
    stride: u64,
    most: u64,
}

/// The bytes of a view that is not empty.
#[derive(Clone)]
pub(crate) struct Footprint {
    start: u64,
    /// In bytes. The bytes of one element are a term too.
    terms: SmallVec<[Term; 6]>,
}

impl Footprint {
    /// That of the `bytes` from a view's first element to the end of its last. Each axis is a length and a stride, in
    /// elements. With no axes, it is all those bytes.
    pub fn new(start: u64, bytes: u64, axes: impl Iterator<Item = (u64, u64)> + Clone) -> Self {
        let axes = axes.filter(|&(len, stride)| len > 1 && stride > 0);
        let element = bytes / (1 + axes.clone().map(|(len, stride)| (len - 1) * stride).sum::<u64>());
        let terms = axes.map(|(len, stride)| Term { stride: stride * element, most: len - 1 });
        Self { start, terms: terms.chain((element > 1).then(|| Term { stride: 1, most: element - 1 })).collect() }
    }

    /// Whether the two share a byte. It errs only towards yes, and only for strides that have little in common.
    pub fn meets(&self, other: &Self) -> bool {
        let mut terms: SmallVec<[Term; 12]> = self.terms.iter().chain(&other.terms).copied().collect();
        terms.sort_unstable_by_key(|term| std::cmp::Reverse(term.stride));
        terms.dedup_by(|term, kept| {
            let is_same = term.stride == kept.stride;
            kept.most += if is_same { term.most } else { 0 };
            is_same
        });
        let distance = (other.start + reach(&other.terms)).checked_sub(self.start);
        distance.is_some_and(|distance| can_sum(&terms, distance, &mut 0))
    }

    /// Whether two elements share a byte, apart from those along an axis whose stride is zero.
    pub fn meets_itself(&self) -> bool {
        (0..self.terms.len()).any(|axis| {
            let mut first = self.clone();
            let Term { stride, .. } = first.terms.remove(axis);
            let mut rest = Self { start: self.start + stride, ..self.clone() };
            rest.terms[axis].most -= 1;
            rest.terms.retain(|term| term.most > 0);
            first.meets(&rest)
        })
    }
}

/// The greatest sum of the terms.
fn reach(terms: &[Term]) -> u64 {
    terms.iter().map(|term| term.stride * term.most).sum()
}

/// Whether the terms, of which the longest strides come first, can add up to `sum`.
fn can_sum(terms: &[Term], sum: u64, steps: &mut u32) -> bool {
    let Some((first, rest)) = terms.split_first() else { return sum == 0 };
    *steps += 1;
    if *steps > MOST_STEPS {
        return true;
    }
    // The leading terms add up to a multiple of their common divisor, so the others have to make up the remainder.
    let mut divisor = 0;
    for (at, term) in terms.iter().enumerate() {
        divisor = gcd(divisor, term.stride);
        if sum % divisor > reach(&terms[at + 1..]) {
            return false;
        }
    }
    let fewest = sum.saturating_sub(reach(rest)).div_ceil(first.stride);
    (fewest..=first.most.min(sum / first.stride)).any(|count| can_sum(rest, sum - count * first.stride, steps))
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use fastrand::Rng;

    use super::*;

    /// A footprint, and each byte of each of its elements.
    fn random_view(rng: &mut Rng) -> (Footprint, Vec<u64>) {
        let start = rng.u64(..60);
        let element = rng.u64(1..4);
        let axes: Vec<_> = (0..rng.u8(..4)).map(|_| (rng.u64(1..4), rng.u64(1..20))).collect();
        let bytes = axes.iter().fold(Vec::from_iter(start..start + element), |bytes, &(len, stride)| {
            (0..len).flat_map(|index| bytes.iter().map(move |byte| byte + index * stride * element)).collect()
        });
        (Footprint::new(start, bytes[bytes.len() - 1] + 1 - start, axes.into_iter()), bytes)
    }

    #[test]
    fn small_views_meet_just_when_they_share_a_byte() {
        let mut rng = Rng::with_seed(1);
        for _ in 0..5000 {
            let (a, a_bytes) = random_view(&mut rng);
            let (b, b_bytes) = random_view(&mut rng);
            let distinct = BTreeSet::from_iter(&a_bytes);
            assert_eq!(a.meets(&b), b_bytes.iter().any(|byte| distinct.contains(byte)), "{a_bytes:?}, {b_bytes:?}");
            assert_eq!(a.meets_itself(), distinct.len() < a_bytes.len(), "{a_bytes:?}");
        }
    }

    #[test]
    fn the_columns_of_a_huge_matrix_are_apart_whichever_rows_each_side_takes() {
        const SIDE: u64 = 600_000;
        let columns = |first: u64, count: u64, step: u64| {
            let axes = [(SIDE / step, SIDE * step), (count, 1)];
            Footprint::new(4 * first, 4 * ((SIDE - step) * SIDE + count), axes.into_iter())
        };
        assert!(!columns(0, 7, 2).meets(&columns(7, SIDE - 7, 3)));
        assert!(columns(0, 8, 2).meets(&columns(7, SIDE - 7, 3)));
    }
}
