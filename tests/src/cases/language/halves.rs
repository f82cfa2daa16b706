//! `f16` and `bf16`: their functions, and their sums, which are kept in `f32` and rounded once.

use falx::Feature::Subgroups;
use falx::prelude::*;
use falx::{bf16, f16};

use crate::compare::same;
use crate::{Case, Result, Target, case};

pub const CASES: &[Case] = &[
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
