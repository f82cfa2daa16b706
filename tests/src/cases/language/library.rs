//! Iterators, and the methods of slices, `Option` and `Result`.

use std::cmp::Ordering;

use falx::prelude::*;

use crate::{Case, Result, Target, case};

pub const CASES: &[Case] = &[
    case!(adapters_yield_what_stds_do),
    case!(adapters_run_backwards),
    case!(zip_runs_closures_as_often_as_stds_does),
    case!(iterators_nest_and_unfold),
    case!(consumers_give_what_stds_do),
    case!(iterators_are_lazy_and_resumable),
    case!(slices_have_their_methods),
    case!(options_and_results_have_their_methods),
    case!(values_compare_and_convert),
    case!(iterators_write_to_buffers),
];

#[device]
fn digest(values: impl Iterator<Item = i32>) -> i32 {
    values.fold(1, |digest: i32, value| digest.wrapping_mul(31).wrapping_add(value))
}

#[device]
fn adapters(seed: i32, table: &[i32]) -> [i32; 17] {
    let n = (seed & 7) as usize + 1;
    let all = || table.iter().copied();
    [
        digest((0..10).step_by(3).rev()),
        digest((seed..=seed + 9).step_by(n)),
        digest((200..=u8::MAX).step_by(n * 40).map(|byte| byte as i32)),
        digest((seed..).take(n)),
        digest(all().skip(n).take(3)),
        digest(all().step_by(n)),
        digest(all().filter(|value| *value > seed)),
        digest(all().enumerate().map(|(at, value)| at as i32 * value)),
        digest(table.iter().zip(&table[n..]).map(|(a, b)| a * b - a)),
        digest(all().zip(seed..seed + 3).map(|(a, b)| a - b)),
        digest(table.chunks(n).map(|chunk| chunk.iter().sum::<i32>() * chunk.len() as i32)),
        digest(table.chunks_exact(n).map(|chunk| chunk[n - 1])),
        digest(table.windows(n).map(|window| window[0] - window[n - 1])),
        digest([seed, 2, 3].into_iter().chain(all().take(n))),
        digest(all().take_while(|&value| value != seed).skip_while(|&value| value > 0)),
        digest(all().filter_map(|value| seed.checked_div(value))),
        digest(table.iter().cloned().skip(20)),
    ]
}
against_rustc!(adapters_yield_what_stds_do: adapters -> 17);

/// Each entry counts the calls of a closure on the longer side of a `zip`.
#[device]
fn surplus(seed: i32, table: &[i32]) -> [i32; 12] {
    let n = (seed & 3) as usize + 1;
    let mut calls = [0; 12];
    for _ in (0..9).map(|_| calls[0] += 1).zip(&table[..n]) {}
    for _ in (0..9).rev().map(|_| calls[1] += 1).zip(0..n) {}
    (0..9).rev().map(|_| calls[2] += 1).zip(0..=n).for_each(|_| ());
    (0..9).map(|_| calls[3] += 1).zip((0..n).filter(|at| *at != 1)).for_each(|_| ());
    (0..9).map(|_| calls[4] += 1).take(7).zip(0..n).enumerate().filter(|pair| pair.0 != 1).skip(1).for_each(|_| ());
    (0..9).map(|_| calls[5] += 1).zip((0..n).rev()).zip(0..).map(|_| ()).for_each(|_| ());
    (0..9).map(|_| calls[6] += 1).zip((0..n).rev()).take(8).for_each(|_| ());
    (0..9).map(|_| calls[7] += 1).zip((0..n).chain(0..1)).filter_map(|pair| pair.1.checked_sub(1)).for_each(|_| ());
    // Backwards, with a shorter side that may be empty.
    for _ in (1..n).zip((0..9).map(|_| calls[8] += 1)).rev() {}
    for _ in (0..9).map(|_| calls[9] += 1).zip(&table[1..n]).rev() {}
    for _ in (1..n).rev().zip((0..9).map(|_| calls[10] += 1)).rev() {}
    (1..n).zip((0..9).map(|_| calls[11] += 1)).rev().for_each(|_| ());
    calls
}
against_rustc!(zip_runs_closures_as_often_as_stds_does: surplus -> 12);

#[device]
fn backwards(seed: i32, table: &[i32]) -> [i32; 12] {
    let n = (seed & 7) as usize + 1;
    let all = || table.iter().copied();
    [
        digest((i8::MIN..=seed as i8).rev().map(|small| small as i32)),
        digest((0..seed).rev().step_by(n)),
        digest(all().step_by(n).rev()),
        digest(all().skip(n).rev()),
        digest(all().take(n * 2).rev().skip(1).rev()),
        digest(all().enumerate().rev().map(|(at, value)| at as i32 * value)),
        digest(all().zip(0..seed).rev().map(|(a, b)| a * b)),
        digest(all().filter(|&value| value < seed).rev()),
        digest(table.chunks(n).rev().map(|chunk| chunk[0] * chunk.len() as i32)),
        digest(table.chunks_exact(n).rev().map(|chunk| chunk[0])),
        digest(table.windows(n).rev().map(|window| window[0])),
        digest([1, seed].into_iter().chain(all()).rev()),
    ]
}
against_rustc!(adapters_run_backwards: backwards -> 12);

#[device]
fn nested(seed: i32, table: &[i32]) -> [i32; 10] {
    let n = (seed & 7) as usize;
    let mut sorted: [i32; 5] = table[n / 2..][..5].try_into().unwrap();
    sorted.sort_unstable();
    let mut reals = [seed as f32, 2.5, -1.0, 6.0];
    reals.sort_unstable_by(|a, b| b.total_cmp(a));
    [
        digest((0..n as i32).flat_map(|row| (row..3).map(move |column| row * 10 + column))),
        digest(table.chunks(n + 1).flatten().copied().skip(n)),
        digest([Some(seed), None, seed.checked_sub(1)].into_iter().flatten()),
        digest(table.iter().scan(0, |sum, value| {
            *sum += value;
            (*sum != seed).then_some(*sum)
        })),
        digest(std::iter::successors(Some(seed), |&n| (n > 1).then_some(n / 2))),
        digest(std::iter::once(seed).chain(std::iter::repeat(7)).take(n)),
        digest(sorted.into_iter()),
        digest(reals.iter().map(|&real| real as i32)),
        <[i32; 2]>::try_from(&table[..n]).map_or(-1, |[a, b]| a * b),
        Halvings(seed).len() as i32,
    ]
}
against_rustc!(iterators_nest_and_unfold: nested -> 10);

#[device]
fn consumers(seed: i32, table: &[i32]) -> [i32; 18] {
    let part = &table[..(seed & 7) as usize];
    let mut visited = 0;
    part.iter().for_each(|value| visited = visited * 2 + value);
    [
        part.iter().sum(),
        part.iter().map(|value| value | 1).product(),
        part.iter().map(|&value| value as f32 / 2.0).sum::<f32>() as i32,
        *part.iter().min().unwrap_or(&99),
        part.iter().copied().max().unwrap_or(-99),
        part.iter().map(|&value| value as f32).fold(0.0, f32::max) as i32,
        part.iter().filter(|&&value| value > 0).count() as i32,
        part.iter().any(|&value| value < 0) as i32,
        part.iter().all(|&value| value != 7) as i32,
        table.iter().position(|&value| value == seed).map_or(-1, |at| at as i32),
        table.iter().copied().find(|&value| value > seed).unwrap_or(-1),
        part.iter().copied().last().unwrap_or(-1),
        (seed..20).nth(4).unwrap_or(-1),
        part.iter().copied().reduce(|a, b| a * 2 - b).unwrap_or(-1),
        // Of equal keys, the first is the least and the last is the greatest.
        part.iter().copied().min_by_key(|value| value & 1).unwrap_or(-1),
        part.iter().copied().max_by_key(|value| value & 1).unwrap_or(-1),
        part.iter().copied().max_by(|a, b| (a % 3).cmp(&(b % 3))).unwrap_or(-1),
        visited,
    ]
}
against_rustc!(consumers_give_what_stds_do: consumers -> 18);

#[derive(Clone, Copy, DeviceType)]
struct Halvings(i32);

#[device]
impl Iterator for Halvings {
    type Item = i32;

    fn next(&mut self) -> Option<i32> {
        self.0 /= 2;
        (self.0 != 0).then_some(self.0)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let len = self.0.unsigned_abs().max(1).ilog2() as usize;
        (len, Some(len))
    }
}

#[device]
impl ExactSizeIterator for Halvings {}

#[device]
fn laziness(seed: i32, table: &[i32]) -> [i32; 9] {
    let mut calls = [0; 3];
    let mut count = |which: usize, value: &i32| {
        calls[which] += 1;
        *value
    };
    let found = table.iter().map(|value| count(0, value)).any(|value| value == seed);
    let taken = digest(table.iter().map(|value| count(1, value)).take(3));
    let skipped = digest(table.iter().map(|value| count(2, value)).skip(2).step_by(4));
    let mut rest = table.iter();
    let first = rest.position(|&value| value > seed).unwrap_or(9) as i32;
    let last = rest.next_back().copied().unwrap_or(-1);
    let mut own = 0;
    for half in Halvings(seed) {
        own += half;
    }
    let adapted = digest(Halvings(seed).skip(1).map(|half| half + 1));
    [calls[0] + found as i32, calls[1], calls[2], taken + skipped, first, last, rest.len() as i32, own, adapted]
}
against_rustc!(iterators_are_lazy_and_resumable: laziness -> 9);

#[device]
fn slice_methods(seed: i32, table: &[i32]) -> [i32; 11] {
    let at = (seed & 7) as usize;
    let (front, back) = table.split_at(at);
    let mut own = [0; 8];
    own.copy_from_slice(table);
    own.swap(at, 1);
    own[at..].reverse();
    let (left, right) = own.split_at_mut(3);
    left[..at % 3].fill(seed);
    std::mem::swap(&mut left[2], &mut right[0]);
    if let Some(value) = right.get_mut(at) {
        *value += 100;
    }
    for value in &mut own {
        *value *= 2;
    }
    let mut total = 0;
    for value in back {
        total += value;
    }
    [
        front.is_empty() as i32,
        *front.first().unwrap_or(&-1),
        *front.last().unwrap_or(&-1),
        *table.get(seed as usize).unwrap_or(&-1),
        table.get(at..at + 3).map_or(-1, |part| part[2]),
        front.split_first().map_or(-1, |(first, rest)| first + rest.len() as i32),
        back.contains(&seed) as i32,
        // SAFETY: `at` is below 8, the table's length.
        unsafe { *table.get_unchecked(at) },
        digest(own.into_iter()),
        digest(own.map(|value| value + seed).into_iter()),
        total,
    ]
}
against_rustc!(slices_have_their_methods: slice_methods -> 11);

#[device]
fn fallible(seed: i32, _table: &[i32]) -> [i32; 16] {
    let option = (seed > 0).then(|| seed * 2);
    let result: std::result::Result<i32, u8> = if seed % 2 == 0 { Ok(seed) } else { Err(seed as u8) };
    let mut slot = option;
    let mut other = option;
    let taken = slot.take();
    *other.get_or_insert(5) += 1;
    [
        option.is_some() as i32 + 2 * slot.is_none() as i32,
        option.is_some_and(|value| value > 4) as i32 + 2 * option.is_none_or(|value| value > 4) as i32,
        option.map(|value| value as u8).unwrap_or_default() as i32,
        option.and_then(|value| value.checked_rem(seed - 1)).unwrap_or_else(|| seed - 1),
        option.filter(|value| value % 4 == 0).or(Some(3)).unwrap(),
        option.xor(result.ok()).map_or_else(|| -1, |value| value + 1),
        option.zip(result.err()).map_or(-1, |(value, code)| value + code as i32),
        option.or_else(|| result.ok()).and(taken).unwrap_or(-1),
        option.as_ref().copied().ok_or(7u8).unwrap_or_else(|code| code as i32),
        other.replace(1).expect("it was filled") + other.unwrap(),
        result.is_ok() as i32 + 2 * result.is_err() as i32,
        result.map(|value| value + 1).map_err(|code| code as i32).unwrap_or_else(|code| -code),
        result.and_then(|value| if value > 2 { Ok(value) } else { Err(0) }).unwrap_or(-1),
        result.map_or(-1, |value| value * 3),
        (option == Some(4)) as i32 + 2 * (result != Ok(4)) as i32,
        std::mem::replace(&mut slot, Some(1)).unwrap_or(-1) + slot.unwrap(),
    ]
}
against_rustc!(options_and_results_have_their_methods: fallible -> 16);

#[device]
fn comparisons(seed: i32, table: &[i32]) -> [i32; 10] {
    let order = match seed.cmp(&table[0]) {
        Ordering::Less => 1,
        Ordering::Equal => 2,
        Ordering::Greater => 3,
    };
    [
        order,
        seed.cmp(&2).reverse().then(table[0].cmp(&4)) as i32,
        std::cmp::min(seed, 3) + std::cmp::max(seed, 5),
        ((seed, 1) == (3, 1)) as i32,
        ([seed, 4] != [table[0], table[1]]) as i32,
        (2..5).contains(&seed) as i32 + 2 * (2..=5).contains(&seed) as i32,
        i32::from(seed as u8),
        (f32::from(seed as i16) * 1.5) as i32,
        u8::try_from(seed).map_or(-1, |byte| byte.into()),
        (0..seed).len() as i32,
    ]
}
against_rustc!(values_compare_and_convert: comparisons -> 10);

#[kernel]
fn scale_rows(item: Item<1>, weights: &[f32], rows: &mut [f32]) {
    let [i] = item.id();
    let row = &mut rows[i * 6..][..6];
    for (value, weight) in row.iter_mut().zip(weights) {
        *value *= weight;
    }
    for (n, pair) in row.chunks_mut(4).enumerate() {
        pair[1] += 100.0 * (n + 1) as f32;
    }
}

fn iterators_write_to_buffers(on: &Target) -> Result {
    let mut rows = on.queue.upload(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 10.0, 11.0, 12.0])?;
    scale_rows(&on.queue.upload(&[2.0, 0.5, -1.0])?, &mut rows).range(2).run()?;
    assert_eq!(rows.to_vec()?, [2.0, 101.0, -3.0, 4.0, 5.0, 206.0, 14.0, 104.0, -9.0, 10.0, 11.0, 212.0]);
    Ok(())
}
