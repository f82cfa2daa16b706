//! The random stream of each item. The seeds are fixed, and a sound generator fails each test once in 10,000 seeds.

use falx::Feature::F64;
use falx::prelude::*;
use falx_algorithms::{Random, RandomStream, random};

use crate::compare::same;
use crate::{Case, Result, Target, case};

pub const CASES: &[Case] = &[
    case!(a_stream_is_the_sequence_that_fills_a_buffer),
    case!(draws_of_f32_have_their_distributions),
    case!(draws_of_f64_have_their_distributions).needs(&[F64]),
    case!(integers_below_a_limit_have_no_bias),
];

const ITEMS: usize = 1024;
const DRAWS: usize = 64;

fn a_stream_is_the_sequence_that_fills_a_buffer(on: &Target) -> Result {
    #[kernel]
    fn resumed(item: Item<1>, out: &mut [[u32; 2]]) {
        let [i] = item.id();
        let mut stream = RandomStream::at(7 << 32 | 5, 9 << 32 | 3, i as u64);
        let first = stream.uniform();
        out[i] = [first, RandomStream::at(7 << 32 | 5, 9 << 32 | 3, stream.position()).uniform()];
    }
    let mut filled = on.queue.zeros::<u32>(12)?;
    random(7 << 32 | 5, 9 << 32 | 3, &mut filled)?;
    let mut out = [[0; 2]; 11];
    resumed(&mut out).range(11).on(&on.queue).run()?;
    same("words", &out, &Vec::from_iter(filled.to_vec()?.array_windows().copied()));
    // The published answer of Philox for a key and a counter of zero.
    assert_eq!(RandomStream::new(0, 0).uniform::<u64>(), 0xe169_c58d_6627_e8d5);
    Ok(())
}

#[kernel]
fn draws<T: Float + Random>(item: Item<1>, out: &mut [[T; 3]]) {
    let [i] = item.id();
    let mut stream = RandomStream::new(2024, i as u64);
    for draw in &mut out[i * DRAWS..][..DRAWS] {
        *draw = [stream.uniform(), stream.normal(), stream.exponential()];
    }
}

fn have_their_distributions<T: Float + Random + Into<f64>>(on: &Target) -> Result {
    let mut out = vec![[T::ZERO; 3]; ITEMS * DRAWS];
    draws(&mut out).range(ITEMS).on(&on.queue).run()?;
    let root_of_count = (out.len() as f64).sqrt();
    let distributions: [fn(f64) -> f64; 3] = [|x| x, |x| libm::erfc(-x / 2f64.sqrt()) / 2.0, |x| -(-x).exp_m1()];
    // By its own distribution function, each draw is uniform.
    let ranks = [0, 1, 2].map(|at| Vec::from_iter(out.iter().map(|draw| distributions[at](draw[at].into()))));
    for (name, ranks) in ["uniform", "normal", "exponential"].into_iter().zip(&ranks) {
        assert!(ranks.iter().all(|rank| (0.0..1.0).contains(rank)), "a {name} draw is out of range");
        let mut sorted = ranks.clone();
        sorted.sort_by(f64::total_cmp);
        let gaps = sorted.iter().enumerate().map(|(at, rank)| (rank - at as f64 / sorted.len() as f64).abs());
        let kolmogorov = gaps.fold(0.0, f64::max) * root_of_count;
        assert!(kolmogorov < 2.23, "{name} draws are {kolmogorov} from their distribution");
        // That test hardly sees the tail, where 65 are expected.
        let in_tail = ranks.iter().filter(|&&rank| rank > 0.999).count();
        assert!((36..=100).contains(&in_tail), "{in_tail} {name} draws are in the last thousandth");
    }

    // Neither successive draws, nor neighbouring streams, nor the kinds of draw are correlated.
    let pairs = ranks.iter().flat_map(|ranks| [(&ranks[..], &ranks[1..]), (ranks, &ranks[DRAWS..])]);
    for (at, (a, b)) in pairs.chain([(&ranks[0][..], &ranks[1][..]), (&ranks[1], &ranks[2])]).enumerate() {
        let deviations = 12.0 * a.iter().zip(b).map(|(a, b)| (a - 0.5) * (b - 0.5)).sum::<f64>() / root_of_count;
        assert!(deviations.abs() < 3.9, "pair {at} is correlated by {deviations} standard deviations");
    }
    Ok(())
}

fn draws_of_f32_have_their_distributions(on: &Target) -> Result {
    have_their_distributions::<f32>(on)
}

fn draws_of_f64_have_their_distributions(on: &Target) -> Result {
    have_their_distributions::<f64>(on)
}

fn integers_below_a_limit_have_no_bias(on: &Target) -> Result {
    /// With no draw rejected, multiples of 3 would be twice as likely as other numbers below this.
    const END: u32 = 3 << 30;

    #[kernel]
    fn below(item: Item<1>, out: &mut [u32]) {
        let [i] = item.id();
        out[i] = RandomStream::new(1, i as u64).below(END);
    }
    let mut out = vec![0; 9000];
    below(&mut out).range(9000).on(&on.queue).run()?;
    let mut counts = [0.0; 9];
    out.iter().for_each(|&draw| counts[(draw % 3 + 3 * (draw >> 30)) as usize] += 1.0);
    let chi_squared: f64 = counts.iter().map(|count: &f64| (count - 1000.0).powi(2) / 1000.0).sum();
    assert!(chi_squared < 31.8, "the counts are {counts:?}");
    Ok(())
}
