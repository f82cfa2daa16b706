//! Statics, nested functions, other crates' traits, text and casts of bytes.

use std::hash::Hasher;
use std::mem::transmute;
use std::ops::{Bound, RangeBounds};

use falx::bytemuck::{self, Pod, Zeroable};
use falx::prelude::*;

static SQUARES: [i32; 40] = {
    let mut squares = [0; 40];
    let mut at = 0;
    while at < 40 {
        squares[at] = (at * at) as i32;
        at += 1;
    }
    squares
};
static NAMES: [&str; 2] = ["even", "odd"];
static PRIMES: &[i32] = &[2, 3, 5, 7];

#[device]
#[derive(Clone, Copy, PartialEq)]
struct Fnv(u64);

#[device]
impl Eq for Fnv {}

#[device]
impl Hasher for Fnv {
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            self.0 = (self.0 ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        }
    }
}

#[device]
impl std::fmt::Display for Fnv {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:x}", self.0)
    }
}

/// As another crate would declare it.
mod rand_core {
    pub trait Seedable {
        type Seed;
        fn from_seed(seed: Self::Seed) -> Self;
        fn next(&mut self) -> u32;
        fn mix<T: Into<u32>>(&mut self, value: T, by: impl Fn(u32) -> u32);
        fn finish(self, other: &Self) -> u32;
        fn fill(&mut self, bytes: &mut [u8]);
    }

    pub fn fill_with(bytes: &mut [u8], mut next: impl FnMut() -> u32) {
        bytes.fill_with(|| next() as u8);
    }
}
use rand_core::Seedable;

#[derive(DeviceType)]
struct Lcg<const STEP: u32>(u32);

#[device]
impl<const STEP: u32> rand_core::Seedable for Lcg<STEP> {
    type Seed = [u8; 4];

    fn from_seed(seed: Self::Seed) -> Self {
        Self(u32::from_le_bytes(seed))
    }

    fn next(&mut self) -> u32 {
        self.0 = self.0.wrapping_mul(69_069).wrapping_add(STEP);
        self.0
    }

    fn mix<T: Into<u32>>(&mut self, value: T, by: impl Fn(u32) -> u32) {
        self.0 ^= by(value.into());
    }

    fn finish(self, other: &Self) -> u32 {
        self.0 ^ other.0
    }

    fn fill(&mut self, bytes: &mut [u8]) {
        rand_core::fill_with(bytes, || self.next());
    }
}

/// Here the host gives `from_seed` to another trait than that of the `#[device] impl`.
mod out_of_scope {
    use falx::prelude::*;

    use super::Lcg;

    trait Zeroed {
        fn from_seed(seed: [u8; 4]) -> Self;
    }

    impl Zeroed for Lcg<7> {
        fn from_seed(_: [u8; 4]) -> Self {
            Self(0)
        }
    }

    refused! {
        another_traits_function_is_not_called_instead: |n| Lcg::<7>::from_seed(n.to_le_bytes()).0 => "Zeroed>::from_seed` here";
        nor_is_it_passed_on: |n| [n.to_le_bytes()].map(Lcg::<7>::from_seed)[0].0 => "Zeroed>::from_seed` here";
    }
}

refused! {
    a_host_function_in_another_crates_trait_is_refused_once_reached: |n| { Lcg::<7>(n).fill(&mut [0; 2]); n } => "fill_with<";
}

#[derive(Clone, Copy, DeviceType, Pod, Zeroable)]
#[bytemuck(crate = "falx::bytemuck")]
#[repr(C)]
struct Mixed {
    low: [u8; 2],
    middle: i16,
    high: f32,
}

#[device]
impl AsRef<[u8]> for Mixed {
    fn as_ref(&self) -> &[u8] {
        &self.low
    }
}

#[device]
fn last_byte(bytes: impl AsRef<[u8]>) -> i32 {
    bytes.as_ref().last().map_or(-1, |&byte| byte.into())
}

#[device]
fn describe(range: impl RangeBounds<i32>) -> i32 {
    let code = |bound: Bound<&i32>| match bound {
        Bound::Included(at) => 2 * at,
        Bound::Excluded(at) => 2 * at + 1,
        Bound::Unbounded => -99,
    };
    (code(range.start_bound()) * 1000 + code(range.end_bound())) * 2 + range.contains(&3) as i32
}

agree! {
    fn a_constant_block_has_the_type_of_its_use(seed, _) -> [u64; 4] {
        let tenth: f32 = const { 0.1 };
        let large: u64 = const { 1 << 40 };
        let slots: [Option<i32>; 2] = [const { None }; 2];
        #[allow(clippy::unnecessary_cast, reason = "the cast is the use that gives the type")]
        let cast = const { 3_000_000_000 } as u64;
        [tenth.to_bits().into(), large, cast, slots[1].unwrap_or(seed) as u64]
    }

    fn a_function_takes_any_view_of_a_slice(seed, _) -> [i32; 4] {
        let mut mixed = Mixed { low: [1, seed as u8], middle: 0, high: 0.0 };
        let before = last_byte(mixed);
        AsMut::<[u8]>::as_mut(&mut mixed.low)[1] ^= 5;
        [before, last_byte(mixed.low), last_byte(&mixed.low[..1]), last_byte("ab")]
    }

    fn a_function_takes_any_kind_of_range(seed, _) -> [i32; 8] {
        let mut exhausted = seed..=seed;
        exhausted.next();
        let pair = (Bound::Excluded(seed), Bound::Unbounded);
        [describe(seed..5), describe(seed..=5), describe(seed..), describe(..seed), describe(..=seed), describe(..), describe(pair), describe(exhausted)]
    }

    fn a_total_of_fallible_items_stops_at_the_first_failure(seed, table) -> [i32; 3] {
        let mut seen = 0;
        let checked = table.iter().inspect(|_| seen += 1).map(|&x| if x == seed { Err(-x) } else { Ok(x + 1) });
        let product = checked.product::<Result<i32, i32>>().unwrap_or_else(|error| error);
        [product, seen, table.iter().map(|&x| (x > seed).then_some(x)).sum::<Option<i32>>().unwrap_or(-1)]
    }

    fn a_temporary_can_be_read_as_volatile(seed, _) -> i32 {
        // SAFETY: it is a reference, and the seeds are small.
        unsafe {
            std::hint::assert_unchecked(seed < 1000);
            if seed == 1000 {
                std::hint::unreachable_unchecked();
            }
            std::ptr::read_volatile(&(seed * 3))
        }
    }

    fn a_static_is_read_like_a_constant(seed, _) -> [i32; 4] {
        static OFFSET: (i32, [i32; 2]) = (5, [6, 7]);
        let at = seed.unsigned_abs() as usize;
        [SQUARES[at % 40], PRIMES[at % 4], OFFSET.0 + OFFSET.1[at % 2], NAMES[1].len() as i32]
    }

    fn a_nested_function_needs_no_attribute(seed, table) -> i32 {
        const fn only_for_a_constant() -> i32 {
            std::mem::ManuallyDrop::into_inner(std::mem::ManuallyDrop::new(4))
        }
        const FOUR: i32 = only_for_a_constant();
        let seed = seed + const { only_for_a_constant() } + [0; only_for_a_constant() as usize].len() as i32;
        fn twice<T: Number>(value: T) -> T {
            value + value
        }
        fn shifted(value: i32) -> i32 {
            twice(value) + FOUR
        }
        table.iter().copied().map(shifted).sum::<i32>() * shifted(seed)
    }

    fn the_methods_of_another_crates_trait_can_be_called(seed, _) -> [u64; 2] {
        let mut hasher = Fnv(0xcbf2_9ce4_8422_2325);
        hasher.write(&seed.to_le_bytes());
        hasher.write("falx".as_bytes());
        let mut random = Lcg::<7>::from_seed(seed.to_be_bytes());
        Lcg::mix(&mut random, seed as u8, |bits| bits << 3);
        let drawn = random.next() ^ Lcg::next(&mut random);
        let [other] = [seed.to_le_bytes()].map(Lcg::from_seed);
        [hasher.finish(), u64::from(drawn ^ random.finish(&other))]
    }

    fn characters_are_compared_matched_and_converted(seed, _) -> [u32; 6] {
        const MARKS: [char; 3] = ['é', '-', '🦀'];
        let letter = (seed + 48) as u8 as char;
        let mark = MARKS[seed.unsigned_abs() as usize % 3];
        let class = match letter {
            '0' | '1' => 0,
            '2'..='9' => 1,
            _ if letter < '0' => 2,
            _ => 3,
        };
        let digit = char::from_digit(seed.unsigned_abs(), 16).unwrap_or('?').to_ascii_uppercase();
        let valid = char::from_u32(0xD7FD_u32.wrapping_add_signed(seed)).is_some();
        [class, letter.to_digit(8).unwrap_or(99), digit.into(), mark.max(letter) as u32, mark.len_utf8() as u32, valid as u32]
    }

    fn a_string_gives_its_bytes_and_characters(seed, _) -> [i32; 4] {
        let text = "expand 32-byte k, für alle";
        let hash = text.bytes().fold(seed, |hash, byte| hash.wrapping_mul(33) ^ byte as i32);
        let last_wide = text.chars().rev().position(|letter| !letter.is_ascii()).unwrap();
        [hash, last_wide as i32, text.as_bytes()[seed.unsigned_abs() as usize % 20] as i32, "".chars().count() as i32]
    }

    #[allow(unnecessary_transmutes, clippy::missing_transmute_annotations)]
    fn a_value_is_read_as_another_of_its_size(seed, table) -> [u64; 4] {
        let mixed: Mixed = bytemuck::cast([seed.wrapping_mul(0x0123_4567), 0x3fc0_0000]);
        // SAFETY: each pair of types has one size, and no invalid values.
        unsafe {
            let halves: [u16; 4] = transmute((seed as i64) << 13);
            let wide = std::mem::transmute::<[i32; 4], u128>([seed, table[0], table[2], -1]);
            [transmute(mixed), (mixed.middle as f32 * mixed.high) as u64, halves[1] as u64, (wide >> 40) as u64]
        }
    }

    fn a_slice_is_read_as_another_of_its_size(seed, table) -> [i32; 5] {
        let bytes: &[u8] = bytemuck::cast_slice(table);
        let pairs: &[[i32; 2]] = bytemuck::cast_slice(table);
        let at = seed.unsigned_abs() as usize % 20;
        let mut own = [seed, table[2]];
        own[at % 2] += 1;
        let unaligned: i32 = bytemuck::pod_read_unaligned(&bytes[at..at + 4]);
        let floats: &[u16; 4] = bytemuck::cast_ref(&own);
        [bytes[at] as i32, pairs[at % 3][1], unaligned, bytemuck::bytes_of(&own)[at % 8] as i32, floats[3] as i32]
    }
}

#[test]
fn a_buffer_is_written_through_a_cast_that_keeps_its_numbers() -> falx::Result<()> {
    #[kernel]
    fn rows(item: Item<1>, data: &mut [u32]) {
        bytemuck::cast_slice_mut::<u32, [u32; 3]>(data)[item.linear_id()].reverse();
    }
    let mut data = [1, 2, 3, 4, 5, 6];
    rows(&mut data).range(2).run()?;
    assert_eq!(data, [3, 2, 1, 6, 5, 4]);
    let error = rows(&mut data[1..]).range(1).run().unwrap_err();
    assert_eq!(error.fault().unwrap().message(), "cast_slice_mut>OutputSliceWouldHaveSlop");
    Ok(())
}

#[test]
fn a_cast_that_a_driver_could_misread_is_refused() {
    #[kernel]
    fn bytes(_: Item<1>, data: &mut [u32]) {
        bytemuck::cast_slice_mut::<u32, u8>(data)[0] = 1;
    }
    let error = bytes(&mut [0]).range(1).run().unwrap_err();
    assert!(error.kind() == ErrorKind::Compile && error.message().contains("cast each element"), "{error}");
}

#[test]
fn a_volatile_read_of_a_buffer_is_refused() {
    #[kernel]
    fn poll(_: Item<1>, flag: &mut [u32]) {
        // SAFETY: it is a reference.
        flag[1] = unsafe { std::ptr::read_volatile(&flag[0]) };
    }
    let error = poll(&mut [0, 0]).range(1).run().unwrap_err();
    assert!(error.kind() == ErrorKind::Compile && error.message().contains("use `Atomic`"), "{error}");
}

#[test]
fn a_message_shows_a_character_as_the_host_does() {
    #[kernel]
    fn complain(_: Item<1>, a: char, b: char) {
        panic!("{a}|{b:>3}|{a:?}|{:?}", Some(b));
    }
    let error = complain('-', 'ß').range(1).run().unwrap_err();
    assert_eq!(error.fault().unwrap().message(), "-|  ß|'-'|Some('ß')");
}

#[cfg(feature = "half")]
mod halves {
    use falx::bf16;
    use falx::prelude::*;

    #[device]
    trait Elem: Copy {
        fn to_f32(self) -> f32;
    }

    #[device]
    impl Elem for bf16 {
        fn to_f32(self) -> f32 {
            bf16::to_f32(self)
        }
    }

    agree! {
        fn a_trait_can_forward_to_a_halfs_own_method(seed, _) -> f32 {
            Elem::to_f32(bf16::from_f32(seed as f32 / 3.0))
        }
    }
}

#[derive(Clone, Copy, DeviceType)]
struct Shift(u32);

impl Shift {
    const FACTOR: u32 = 10;

    #[kernel]
    fn apply(item: Item<1>, shift: Self, data: &mut [u32]) {
        data[item.linear_id()] += shift.0 * Self::FACTOR;
    }
}

#[derive(Clone, Copy, DeviceType)]
struct Power<T, const N: usize>(T);

#[device]
impl<T: Number, const N: usize> Power<T, N> {
    fn of(value: T) -> T {
        [value; N].into_iter().product()
    }

    #[kernel(fma)]
    fn apply(item: Item<1>, data: &mut [T]) {
        data[item.linear_id()] = Self::of(data[item.linear_id()]);
    }
}

#[test]
fn a_kernel_can_be_an_associated_function() -> falx::Result<()> {
    let mut data = [1, 2];
    Shift::apply(Shift(1), &mut data).range(2).run()?;
    Power::<u32, 2>::apply(&mut data).range(2).run()?;
    Power::<u32, 3>::apply(&mut data).range(1).run()?;
    assert_eq!(data, [1_771_561, 144]);
    Ok(())
}
