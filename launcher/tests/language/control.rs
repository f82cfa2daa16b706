//! Branches, loops, jumps, and the order of evaluation.

use falx::prelude::*;

#[device]
fn count(calls: &mut i32, value: i32) -> i32 {
    *calls = *calls * 10 + value;
    value
}

#[device]
fn positive(value: i32) -> Option<i32> {
    if value > 0 { Some(value) } else { None }
}

#[device]
fn even(value: i32) -> Result<i32, u8> {
    if value % 2 == 0 { Ok(value / 2) } else { Err(value as u8) }
}

#[device]
fn factorial(n: u32) -> u32 {
    if n == 0 { 1 } else { n * factorial(n - 1) }
}

agree! {
    fn the_right_of_a_decided_condition_is_not_evaluated(seed, table) -> [i32; 2] {
        let mut calls = 0;
        let any = seed > 2 && count(&mut calls, 1) > 0 || seed < 0 || count(&mut calls, 2) > 5;
        let i = seed as usize;
        [calls + any as i32, (i < table.len() && table[i] > 3) as i32]
    }

    fn operands_are_evaluated_in_rusts_order(seed, _) -> [i32; 4] {
        let (mut calls, mut array, mut x) = (0, [0; 4], seed);
        array[count(&mut calls, 1) as usize] = count(&mut calls, 2);
        array[count(&mut calls, 3) as usize] += count(&mut calls, 4);
        let sum = x + { x += 5; x } * 2;
        x += { x = 1; 2 };
        [calls, array[3], sum, x]
    }

    fn labelled_jumps_leave_the_right_loop(seed, table) -> [i32; 3] {
        let mut sum = 0;
        'rows: for row in 0..5 {
            for &value in table {
                if value == seed { break 'rows; }
                if value + row == 8 { continue 'rows; }
                if value < 0 { continue; }
                sum += value;
            }
            sum *= 2;
        }
        let mut n = seed;
        let found = loop { n += 3; if n % 7 == 0 { break n; } };
        [sum, found, 'block: { if seed < 2 { break 'block -1; } seed * 2 }]
    }

    fn an_inclusive_range_ends_at_the_greatest_value(seed, _) -> [u32; 3] {
        let mut turns = [0; 3];
        for _ in 0..=u8::MAX { turns[0] += 1; }
        for n in 250..=(seed as u8) { turns[1] += n as u32; }
        for n in seed..=3 { if n == 1 { continue; } turns[2] += 1; }
        turns
    }

    #[allow(clippy::needless_range_loop)]
    fn unrolling_keeps_the_meaning(seed, table) -> i32 {
        let mut sum = 0;
        #[unroll]
        for i in 0..6 {
            if table[i] == seed { continue; }
            if table[i] == seed * 2 { break; }
            sum = sum * 3 + table[i];
        }
        #[unroll(2)]
        while sum > 10 { sum /= 3; }
        sum
    }

    fn conditions_can_bind(seed, table) -> [i32; 3] {
        let chained = if let Some(n) = positive(seed) && n < 6 && let Ok(half) = even(table[n as usize]) { half } else { -1 };
        let (mut n, mut steps) = (seed * 8 + 64, 0);
        while let Ok(half) = even(n) && half != 0 { (n, steps) = (half, steps + 1); }
        let Some(kept) = positive(seed - 1) else { return [chained, steps, 0] };
        [chained, steps, kept]
    }

    fn the_question_mark_returns_early(seed, _) -> [i32; 2] {
        let sum = |a: i32| Some(positive(a)? + positive(5 - a)?);
        let quarter = |a: i32| -> Result<i32, u8> { even(even(a)?) };
        [sum(seed).unwrap_or(-1), match quarter(seed) { Ok(n) => n, Err(e) => -(e as i32) }]
    }

    #[allow(clippy::needless_late_init)]
    fn a_variable_can_be_given_its_value_later(seed, _) -> i32 {
        let (later, x) = (1, 2);
        let value;
        if seed > 2 { let x = x + seed; value = x; } else { value = later; }
        value + x
    }

    fn recursion_that_ends_at_compile_time_is_inlined(seed, _) -> u32 {
        factorial(5) + (seed as u8) as u32
    }

    #[allow(clippy::excessive_precision, clippy::unnecessary_cast)]
    fn literals_have_the_type_that_rustc_infers(seed, _) -> [u64; 7] {
        let (small, wide) = (200, 1 << 40);
        let byte: u8 = small / 3;
        [0xFFFF_FFFF as u64, !0 as u64, -1 as i8 as u64, ((1.00000005960464478 as f32 - 1.0) * 1e9) as u64,
         wide + byte as u64, { 0xF_FFFF_FFFF } as u64, (seed as f32 * -0.5 + 3.7 as i32 as f32) as u64]
    }
}

#[derive(DeviceType)]
enum Trouble {
    Negative(i32),
    Odd,
}

#[device]
impl From<i32> for Trouble {
    fn from(value: i32) -> Self {
        Self::Negative(value * 2)
    }
}

#[device]
fn halved(value: i32) -> Result<i32, Trouble> {
    let value = if value < 0 { Err(value) } else { Ok(value) }?;
    (value % 2 == 0).then_some(value / 2).ok_or(Trouble::Odd)
}

#[device]
fn converted<E, F: From<E>>(result: Result<i32, E>) -> Result<i32, F> {
    Ok(result? + 1)
}

agree! {
    fn a_question_mark_converts_its_error(seed, _) -> [i64; 3] {
        let code = |result| match result {
            Ok(value) => value as i64,
            Err(Trouble::Negative(value)) => value as i64 - 100,
            Err(Trouble::Odd) => 77,
        };
        let checked = if seed > 3 { Err(seed) } else { Ok(seed) };
        let widened = || -> Result<i64, i64> { Ok(checked? as i64) };
        let quarter = || -> Result<i32, Trouble> { halved(halved(seed)?) };
        [code(quarter()), code(converted(checked)), widened().unwrap_or_else(|error| error << 40)]
    }
}

agree! {
    fn a_fold_of_what_is_taken_skips_only_as_far_as_the_hosts(seed, table) -> [i32; 4] {
        let skipped = seed.rem_euclid(5) as usize;
        let [mut for_sum, mut for_each, mut total] = [0; 3];
        let sum = table[..3].iter().map(|&x| count(&mut for_sum, x)).skip(skipped).take(2).sum();
        table[..3].iter().map(|&x| count(&mut for_each, x)).skip(skipped).take(2).for_each(|x| total += x);
        [sum, for_sum, total, for_each]
    }
}
