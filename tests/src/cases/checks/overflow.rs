//! Device code overflows as host code does in the same build: with Rust's panic, or by wrapping.

use std::ops::{AddAssign, Mul, Neg};

use falx::prelude::*;

use crate::compare::same;
use crate::{Case, Result, Target, case, catch_panic};

pub const CASES: &[Case] = &[
    case!(operators_follow_the_profile).alone(),
    case!(operators_of_128_bits_follow_the_profile).alone(),
    case!(the_library_follows_its_caller).alone(),
    case!(only_the_setting_release_leaves_them_out).alone(),
];

/// Declares a comparison of each row with itself on the host, on every pair of some values near the limits.
macro_rules! rows {
    ($name:ident($a:ident, $b:ident: $ty:ident) { $($kind:literal => $row:expr,)* }) => {
        #[allow(clippy::all, reason = "a row is written to test a form")]
        fn $name(on: &Target) -> Result {
            #[device]
            fn row(kind: u32, $a: $ty, $b: $ty) -> $ty {
                match kind {
                    $($kind => $row,)*
                    _ => 0,
                }
            }

            #[kernel]
            fn $name(item: Item<1>, kind: u32, operands: &[[$ty; 2]], out: &mut [$ty]) {
                let [i] = item.id();
                out[i] = row(kind, operands[i][0], operands[i][1]);
            }

            let root: $ty = 1 << ($ty::BITS / 2);
            let values = [0, 1, 3, $ty::BITS as $ty, root, root / 2, !0 - root + 1, !0, $ty::MIN, $ty::MAX / 3, $ty::MAX];
            let pairs: Vec<_> = values.iter().flat_map(|&a| values.map(|b| [a, b])).collect();
            for kind in [$($kind),*] {
                let device = |operands: &[[$ty; 2]]| {
                    let mut out = vec![0; operands.len()];
                    $name(kind, operands, &mut out).range(operands.len()).on(&on.queue).run().map(|()| out)
                };
                agree(&format!("{} row {kind}", stringify!($name)), &pairs, |[a, b]| row(kind, a, b), device)?;
            }
            Ok(())
        }
    };
}

/// The operands that the host takes go to the device in one launch, and each that it panics on in a launch of its own.
fn agree<T: Copy + PartialEq + std::fmt::Debug>(
    what: &str,
    pairs: &[[T; 2]],
    host: impl Fn([T; 2]) -> T,
    device: impl Fn(&[[T; 2]]) -> falx::Result<Vec<T>>,
) -> Result {
    let mut fitting = Vec::new();
    for &pair in pairs {
        let Err(panic) = catch_panic(|| host(pair)) else {
            fitting.push(pair);
            continue;
        };
        let fault = device(&[pair]).err().and_then(|error| error.fault().cloned());
        assert_eq!(
            fault.as_ref().map(|fault| (fault.message(), fault.file())),
            Some((&*panic, file!())),
            "{what} of {pair:?}"
        );
    }
    same(what, &device(&fitting)?, &Vec::from_iter(fitting.iter().copied().map(host)));
    Ok(())
}

macro_rules! operators {
    ($($name:ident: $ty:ident $(, $negation:tt)?;)*) => {$(
        rows!($name(a, b: $ty) {
            0 => a + b,
            1 => a - b,
            2 => a * b,
            3 => a << b,
            4 => { let mut x = a >> 1u8; x >>= b as i8; x },
            5 => (3 + a) ^ (b * 3),
            6 => $($negation)? a,
        });
    )*};
}
operators! {
    of_u8: u8;
    of_i16: i16, -;
    of_u32: u32;
    of_i32: i32, -;
    of_u64: u64;
    of_i64: i64, -;
    of_u128: u128;
    of_i128: i128, -;
}

rows!(signed_methods(a, b: i8) {
    0 => a.abs(),
    1 => a.pow(b as u32 % 9),
    2 => [a, b].iter().sum(),
    3 => [a, b].into_iter().product(),
    4 => Mul::mul(a, b),
    5 => { let mut x = a; AddAssign::add_assign(&mut x, b); Neg::neg(x) },
    6 => a.wrapping_mul(b).wrapping_abs() ^ a.saturating_sub(b) ^ a.unsigned_abs() as i8 ^ a.checked_abs().unwrap_or(-128),
    7 => a * -3,
});

rows!(unsigned_methods(a, b: u32) {
    0 => a.next_power_of_two(),
    1 => a.next_multiple_of(b | 1),
    2 => (a..).take(2).fold(b, |all, next| all ^ next),
    3 => a.wrapping_pow(b).rotate_left(b) ^ a.abs_diff(b) ^ a.checked_next_power_of_two().unwrap_or(7) ^ a.wrapping_shl(b),
});

fn by_profile(on: &Target, tables: &[fn(&Target) -> Result]) -> Result {
    on.child(|| tables.iter().try_for_each(|table| table(on)))?.env("FALX_CHECK", "").run();
    Ok(())
}

fn operators_follow_the_profile(on: &Target) -> Result {
    by_profile(on, &[of_u8, of_i16, of_u32, of_i32, of_u64, of_i64])
}

fn operators_of_128_bits_follow_the_profile(on: &Target) -> Result {
    by_profile(on, &[of_u128, of_i128])
}

fn the_library_follows_its_caller(on: &Target) -> Result {
    by_profile(on, &[signed_methods, unsigned_methods])
}

#[device]
fn double(value: u8) -> u8 {
    debug_assert_ne!(value, 0);
    value + value
}

#[kernel]
fn doubling(item: Item<1>, data: &mut [u8]) {
    data[item.id()[0]] = double(data[item.id()[0]]);
}

fn only_the_setting_release_leaves_them_out(on: &Target) -> Result {
    let mut child = on.child(|| {
        for value in [200, 0] {
            let mut data = [value];
            let doubled = doubling(&mut data).range(1).on(&on.queue).run();
            println!("{:?}", doubled.ok().map(|()| data[0]));
        }
        Ok(())
    })?;
    let host = [200, 0].map(|value| format!("{:?}\n", catch_panic(|| double(value)).ok())).concat();
    assert_eq!(child.env("FALX_CHECK", "0").run().out, host);
    assert_eq!(child.env("FALX_CHECK", "release").run().out, "Some(144)\nSome(0)\n");
    Ok(())
}
