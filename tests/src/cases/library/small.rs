//! `NonZero`, `ControlFlow`, and the small conversions and functions of `core`.

use std::cmp::Ordering;
use std::num::{NonZero, NonZeroI32, NonZeroU8};
use std::ops::{ControlFlow, RangeInclusive};
use std::{array, hint, iter, mem, ptr, slice};

use falx::{Item, device, kernel};

use super::{all, digest, exactly};
use crate::{Case, case};

pub const CASES: &[Case] = &[case!(nonzero_integers_are_their_values), case!(small_functions_of_core)];

const TEN: NonZeroU8 = NonZeroU8::new(10).unwrap();

#[device]
fn byte(seed: i32) -> NonZeroU8 {
    NonZero::new((seed as u8).wrapping_mul(16)).unwrap_or(NonZeroU8::MAX)
}

#[device]
fn signed(seed: i32) -> NonZeroI32 {
    NonZeroI32::try_from(seed).unwrap_or(NonZeroI32::MIN)
}

exact_rows! {
    nonzero_integers_are_their_values(seed, table, n)
    byte(seed).get() as i32;
    (byte(seed).leading_zeros() + 8 * byte(seed).trailing_zeros() + 64 * byte(seed).count_ones().get()) as i32;
    (byte(seed).ilog2() + 8 * byte(seed).ilog10()) as i32 + 64 * byte(seed).is_power_of_two() as i32;
    byte(seed).checked_add(100).map_or(-1, |sum| u8::from(sum) as i32);
    byte(seed).checked_mul(TEN).or(byte(seed).checked_next_power_of_two()).map_or(-1, |it| it.get() as i32);
    all(&[byte(seed).saturating_add(100), TEN.saturating_pow(n as u32), byte(seed).isqrt()].map(|it| it.get() as i32));
    all(&[byte(seed).midpoint(TEN), byte(seed).div_ceil(TEN), byte(seed) | 3, byte(seed).min(TEN)].map(|it| it.get() as i32));
    (200 / byte(seed)) as i32 + 256 * (seed as u8 % TEN) as i32;
    byte(seed).cast_signed().get() as i32;
    byte(seed).cmp(&TEN) as i32 + 4 * (byte(seed) == NonZeroU8::MAX) as i32;
    signed(seed).checked_abs().map_or(-1, |it| (-it).get());
    signed(seed).unsigned_abs().get() as i32 ^ signed(seed).wrapping_neg().get().rotate_left(8);
    signed(seed).saturating_abs().get() - signed(seed).is_negative() as i32 - signed(seed).overflowing_neg().1 as i32;
    NonZero::new(n as u128).map_or(-1, |divisor| (u128::MAX / divisor) as i32);
}

const MIDDLE: RangeInclusive<i32> = -2..=4;
const NAME: &str = "ab";

#[device]
#[derive(Clone, Copy)]
#[repr(u8)]
enum Side {
    Left = 1,
    Right = 3,
}

#[device]
fn until_negative(table: &[i32]) -> ControlFlow<i32, i32> {
    table
        .iter()
        .try_fold(0, |sum, &next| if next < 0 { ControlFlow::Break(-sum) } else { ControlFlow::Continue(sum + next) })
}

#[device]
fn swapped(mut pair: [i32; 2]) -> i32 {
    let first = pair.as_mut_ptr();
    // SAFETY: both are elements of the array.
    unsafe { ptr::swap(first, first.add(1)) };
    all(&pair)
}

exact_rows! {
    small_functions_of_core(seed, table, n)
    until_negative(table).break_value().unwrap_or(99) + until_negative(&table[..n]).is_continue() as i32;
    MIDDLE.contains(&seed) as i32 + 2 * (MIDDLE == (-2..=seed)) as i32 + 4 * ((0..seed) == (0..3)) as i32;
    (seed.cmp(&3) >= Ordering::Equal) as i32;
    all(&<[i32; 3]>::from((seed, 1, 2))) + <(i32, i32)>::from([seed, 5]).1 + Option::<i32>::from(seed).unwrap_or(0);
    all(if seed > 0 { table } else { Default::default() }) + all(<&[i32]>::default());
    u128::from(n as u128) as i32;
    std::char::from_digit(n as u32, 5).map_or(-1, |digit| digit as i32);
    (NAME == "ab") as i32 + 2 * (NAME == "ac") as i32 + <&str>::default().len() as i32;
    (size_of_val(&table[..n]) + 100 * align_of_val(&0u16)) as i32;
    all(&array::repeat::<_, 3>(seed)) + all(slice::from_ref(&seed)) + array::from_ref(&table[n])[0];
    digest(iter::chain([seed], table[..n].iter().copied()));
    hint::select_unpredictable(seed > 2, seed, -1);
    swapped([seed, 7]);
    // SAFETY: any bytes are an integer.
    unsafe { mem::zeroed::<(u8, [i32; 2])>().1[n % 2] + mem::transmute_copy::<[i32; 2], i32>(&[seed, 9]) };
    // SAFETY: the discriminant is 1 or 3.
    unsafe { matches!(mem::transmute::<u8, Side>(seed as u8 & 2 | Side::Left as u8), Side::Right) as i32 };
}
