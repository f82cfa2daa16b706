//! The further adapters and consumers, and the further methods of `Option` and `Result`.

use std::{cmp, iter};

use falx::prelude::*;

use super::{digest, exactly};
use crate::{Case, case};

pub const CASES: &[Case] = &[
    case!(adapters_with_state_yield_what_stds_do),
    case!(iterators_compare_and_stop_early),
    case!(options_and_results_have_their_further_methods),
];

exact_rows! {
    adapters_with_state_yield_what_stds_do(seed, table, n)
    {
        let mut rest = table.iter().copied().peekable();
        let mut runs = 0;
        while let Some(first) = rest.next() {
            while rest.next_if(|next| *next >= first).is_some() {}
            runs = runs * 7 + rest.peek().map_or(5, |next| *next) + rest.len() as i32;
        }
        runs
    };
    { let mut rest = (0..n as i32).peekable(); rest.next_if_eq(&(seed & 1)); rest.peek_mut().map(|it| *it += 9); digest(rest.rev()) };
    digest(table.iter().map_while(|it| 12i32.checked_div(*it)));
    { let mut ends = table.iter().map_while(|it| (*it > 0).then_some(*it)); digest(ends.by_ref()) + digest(ends) };
    { let mut at = seed; let mut fused = iter::from_fn(|| { at += 1; (at % 4 != 0).then_some(at) }).fuse(); digest(fused.by_ref()) + digest(fused) };
    { let mut seen = 0; digest(table.iter().copied().inspect(|it| seen += it).take(n).rev()) + seen };
    digest(table[..n].iter().copied().cycle().skip(2).take(11));
    digest([seed, 1].into_iter().cycle().zip(0..n as i32).map(|(a, b)| a * b));
    digest(iter::repeat_n(seed, n).chain(iter::empty()).chain(iter::once_with(|| seed + 1)));
    { let mut next = seed; digest(iter::repeat_with(|| { next *= 2; next }).take(n)) };
    digest(iter::once(seed).chain(0..3).rev());
    digest(std::ops::RangeInclusive::new(seed, 3)) + (seed..=4).into_inner().0;
}

exact_rows! {
    iterators_compare_and_stop_early(seed, table, n)
    table.iter().try_fold(100, |rest: i32, it| rest.checked_div(*it)).unwrap_or(-1);
    { let mut rest = table.iter(); rest.try_for_each(|it| if *it < seed { Ok(()) } else { Err(*it) }).err().unwrap_or(99) + rest.len() as i32 };
    table.iter().rfold(0, |sum, it| sum * 3 + it);
    table.iter().try_rfold(0, |sum, it| (*it != seed).then_some(sum * 3 + it)).unwrap_or(-1);
    *table.iter().rfind(|it| **it > seed).unwrap_or(&-9) + 16 * table.iter().rposition(|it| *it < 0).unwrap_or(9) as i32;
    (0..seed).nth_back(n).unwrap_or(-1);
    table[..n].iter().cmp(&table[..3]) as i32 + 4 * table[n..].iter().cmp(table) as i32;
    [seed as f32, 1.0].iter().partial_cmp(&[3.0, f32::NAN]).map_or(9, |order| order as i32);
    (0..seed).eq(0..3) as i32 + 2 * (0..seed).ne([0, 1]) as i32 + 4 * (0..seed).lt(0..3) as i32;
    (0..seed).le(0..3) as i32 + 2 * (seed..9).gt(2..4) as i32 + 4 * (seed..9).ge(2..9) as i32;
    table.iter().skip(n).is_sorted() as i32 + 2 * (0..seed).is_sorted_by_key(|it| it % 5) as i32;
    (2..).contains(&seed) as i32 + 2 * (..4).contains(&seed) as i32 + 4 * (..=4).contains(&seed) as i32;
    cmp::min_by_key(seed, -4, |it| it.abs()) + 32 * cmp::max_by_key(seed, -4, |it| it.abs());
    cmp::min_by(seed, 3, |a, b| (a & 1).cmp(&(b & 1))) + 32 * cmp::max_by(seed, 3, |a, b| (a & 1).cmp(&(b & 1)));
}

#[device]
fn even(value: i32) -> Result<i32, i32> {
    if value & 1 == 0 { Ok(value) } else { Err(value * 3) }
}

#[device]
fn either(result: Result<i32, i32>) -> i32 {
    result.map_or_else(|error| !error * 2, |value| value * 2 + 1)
}

exact_rows! {
    options_and_results_have_their_further_methods(seed, table, n)
    { let mut slot = even(seed).ok(); slot.take_if(|it| { *it += 1; *it > 4 }).unwrap_or(-1) + 64 * slot.unwrap_or(-1) };
    { let mut slot = even(seed).ok(); *slot.get_or_insert_default() += 2; slot.unwrap() + *slot.insert(64) };
    { let mut slot = even(seed).err(); for it in &mut slot { *it += 1; } digest(slot.iter().copied()) };
    { let mut slot = even(seed).ok(); slot.iter_mut().for_each(|it| *it = 5); slot.as_mut().copied().unwrap_or(0) };
    { let mut seen = 0; even(seed).ok().inspect(|it| seen = *it); _ = even(seed).inspect(|it| seen += it).inspect_err(|it| seen -= it); seen };
    { let (a, b) = even(seed).ok().zip(Some(2)).unzip(); a.unwrap_or(-1) + 64 * b.unwrap_or(0) };
    either(table.get(n + 3).map(|it| even(*it)).transpose().map(|it| it.unwrap_or(77)));
    even(seed).map(|it| it.checked_div(n as i32)).transpose().map_or(-1, either);
    either(even(seed).map(|it| even(it / 2)).flatten());
    either(even(seed).and(even(table[0]))) + 256 * either(even(seed).or(even(table[1])));
    { let mut result = even(seed); result.as_mut().map(|it| *it += 1).ok(); either(result.as_ref().copied().map_err(|it| *it)) };
    even(seed).is_err_and(|it| it > 9) as i32 + digest(even(seed).into_iter()) + digest(even(seed).iter().copied());
    even(seed).cmp(&even(table[0])) as i32 + 4 * even(seed | 1).expect_err("it is odd");
}
