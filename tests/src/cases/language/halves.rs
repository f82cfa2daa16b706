//! `f16` and `bf16`: their arithmetic, their functions, and their sums, which are kept in `f32` and rounded once.

use falx::Feature::Subgroups;
use falx::prelude::*;
use falx::{Group, Pod, bf16, f16};

use crate::compare::{noise, same};
use crate::{Case, Result, Target, case};

pub const CASES: &[Case] = &[
    case!(neighbouring_halves_have_the_hosts_bits),
    case!(halves_are_floats_to_generic_code),
    case!(an_iterator_sums_halves_as_the_host_does),
    case!(a_group_sums_halves_in_f32),
    case!(a_subgroup_sums_halves_in_f32).needs(&[Subgroups]),
];

/// 256 and then ones, each of which would be lost if it were added to a `bf16`.
fn values(len: usize) -> Vec<bf16> {
    (0..len).map(|at| bf16::from_f32(if at == 0 { 256.0 } else { 1.0 })).collect()
}

/// The sums of all, of those up to each, and of those before each.
fn sums(values: &[bf16]) -> Vec<[bf16; 3]> {
    let sum = |values: &[bf16]| bf16::from_f32(values.iter().fold(0.0, |sum, value| sum + value.to_f32()));
    (0..values.len()).map(|at| [sum(values), sum(&values[..=at]), sum(&values[..at])]).collect()
}

/// Each step is rounded, though the kernels allow a product and a sum to be fused.
#[device]
fn arithmetic<T: Float>(which: u8, x: T, y: T) -> T {
    match which {
        0 => x + y,
        1 => x - y,
        2 => x * y,
        _ => -(x * y) * T::from_f32(0.75) + x.abs() - y,
    }
}

fn neighbouring_halves_have_the_hosts_bits(on: &Target) -> Result {
    #[kernel(fma)]
    fn by_items<T: Float>(item: Item<1>, x: &[T], y: &[T], a: &mut [T], b: &mut [T], c: &mut [T]) {
        let [i] = item.id();
        a[i] = arithmetic(0, x[i], y[i]);
        b[i] = arithmetic(1, x[i], y[i]);
        c[i] = arithmetic(2, x[i], y[i]);
    }
    #[kernel(fma)]
    fn by_tiles<T: Float>(group: Group<1>, x: &Shaped<T, 2>, y: &Shaped<T, 2>, out: &mut Shaped<T, 2>) {
        let corner = [group.id()[0], 0];
        out.store(corner, x.load::<1, 256>(corner).zip(y.load(corner), |x, y| arithmetic(3, x, y)));
    }
    fn check<T: Float + Pod + Into<f32>>(on: &Target) -> Result {
        // Each value meets one at random, itself or a neighbour, and the negation of such a one.
        let step = if on.is_thorough() { 1 } else { 127 };
        let values = (0..3 << 16).step_by(step).take((3 << 16) / step / 256 * 256);
        let pairs = noise(1).zip(values).map(|(random, at): (u64, u32)| {
            let near = (at as u16).wrapping_add(random as u16 % 3);
            [at as u16, [random as u16, near, near ^ 0x8000][at as usize >> 16]].map(bytemuck::cast::<u16, T>)
        });
        let is_exact = on.info().accuracy.subnormal_f32 && on.info().accuracy.special_values;
        let is_kept = |value: T| is_exact || (1e-30..1e30).contains(&f32::abs(value.into()));
        let (x, y): (Vec<_>, Vec<_>) = pairs.map(|[x, y]| (x, y)).unzip();
        let shape = [x.len() / 256, 256];
        let [left, right] = [on.queue.upload(&x)?, on.queue.upload(&y)?];
        let zeros = || on.queue.zeros::<T>(x.len());
        let mut out = [zeros()?, zeros()?, zeros()?, zeros()?];
        let [a, b, c, d] = &mut out;
        by_items::<T>(&left, &right, a, b, c).range(x.len()).run()?;
        by_tiles::<T>(left.shaped(shape)?, right.shaped(shape)?, d.shaped_mut(shape)?).range(shape[0]).run()?;
        for (which, out) in (0..).zip(out) {
            for ((&x, &y), got) in x.iter().zip(&y).zip(out.to_vec()?) {
                let expected = arithmetic(which, x, y);
                if [x, y, x * y, expected].into_iter().all(is_kept) {
                    let [x, y, got, expected] = [x, y, got, expected].map(Into::<f32>::into);
                    let is_same = got.to_bits() == expected.to_bits() || got.is_nan() && expected.is_nan();
                    assert!(is_same, "operation {which} of {x:e} and {y:e} gives {got:e}, and not {expected:e}");
                }
            }
        }
        Ok(())
    }
    check::<f16>(on)?;
    check::<bf16>(on)
}

fn halves_are_floats_to_generic_code(on: &Target) -> Result {
    #[kernel]
    fn functions<T: Float>(item: Item<1>, values: &[T], out: &mut [[T; 6]]) {
        let [i] = item.id();
        let x = values[i];
        out[i] = [x.exp(), x.abs().sqrt(), x.powi(3), x.max(T::ONE).next_up(), x.signum(), falx::math::erf(x)];
    }
    fn check<T: Float + Into<f32>>(on: &Target) -> Result {
        let mut out = [[T::ZERO; 6]; 2];
        functions::<T>(&[-2.25, 4.0].map(T::from_f32), &mut out).range(2).on(&on.queue).run()?;
        let step: f32 = T::EPSILON.into();
        let expected = [
            [0.105_399_22, 1.5, -11.390_625, 1.0 + step, -1.0, -0.998_537_3],
            [54.598_15, 2.0, 64.0, 4.0 + 4.0 * step, 1.0, 1.0],
        ];
        same("functions", &out, &expected.map(|results| results.map(T::from_f32)));
        Ok(())
    }
    check::<f16>(on)?;
    check::<bf16>(on)
}

fn an_iterator_sums_halves_as_the_host_does(on: &Target) -> Result {
    #[kernel]
    fn totals(_: Item<1>, values: &[bf16], out: &mut [bf16]) {
        out[0] = values.iter().sum();
        out[1] = values.iter().copied().sum();
        out[2] = values.iter().product();
    }
    let mut out = [bf16::ZERO; 3];
    totals(&values(65), &mut out).range(1).on(&on.queue).run()?;
    same("totals", &out.map(bf16::to_f32), &[320.0, 320.0, 256.0]);
    Ok(())
}

fn a_group_sums_halves_in_f32(on: &Target) -> Result {
    #[kernel]
    fn group_sums(item: NdItem<1>, values: &[bf16], out: &mut [[bf16; 3]]) {
        let [i] = item.id();
        out[i] = [item.sum(values[i]), item.inclusive_sum(values[i]), item.exclusive_sum(values[i])];
    }
    let values = values(64);
    let mut out = [[bf16::ZERO; 3]; 64];
    group_sums(&values, &mut out).range(NdRange::new([64], [64])).on(&on.queue).run()?;
    same("sums", &out, &sums(&values));
    Ok(())
}

fn a_subgroup_sums_halves_in_f32(on: &Target) -> Result {
    #[kernel]
    fn subgroup_sums(item: NdItem<1>, values: &[bf16], out: &mut [[bf16; 3]], sizes: &mut [u32]) {
        let [i] = item.id();
        let lanes = item.subgroup();
        out[i] = [lanes.sum(values[i]), lanes.inclusive_sum(values[i]), lanes.exclusive_sum(values[i])];
        sizes[i] = lanes.size();
    }
    let values = values(64);
    let mut out = [[bf16::ZERO; 3]; 64];
    let mut sizes = [0; 64];
    subgroup_sums(&values, &mut out, &mut sizes).range(NdRange::new([64], [64])).on(&on.queue).run()?;
    same("sums", &out, &Vec::from_iter(values.chunks(sizes[0] as usize).flat_map(sums)));
    Ok(())
}
