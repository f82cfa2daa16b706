//! What device code has of `num-traits`, and what only has the names of its items.

use falx::__lang::num_traits;
use falx::{ErrorKind, Item, device, kernel};

#[device]
trait Key {
    type Word: num_traits::PrimInt + num_traits::FromPrimitive;
    type Weight: num_traits::Float + num_traits::FloatConst;
}

#[device]
impl Key for i32 {
    type Word = u32;
    type Weight = f32;
}

mod imported {
    use falx::__lang::num_traits;
    use falx::device;
    use num_traits::{Bounded, Euclid, FloatConst, FromPrimitive, Inv, MulAdd, One, Zero};

    use super::Key;

    #[device]
    pub fn words<K: Key>(seed: i32) -> [K::Word; 3] {
        [K::Word::from_i32(seed).unwrap_or_else(K::Word::zero), <K as Key>::Word::one(), K::Word::max_value()]
    }

    #[device]
    pub fn weight<K: Key>() -> K::Weight {
        K::Weight::PI() * K::Weight::E()
    }

    #[device]
    pub fn by_path<K: Key>(word: K::Word, known: f32) -> [u32; 3] {
        let converted = num_traits::ToPrimitive::to_u32(&known).unwrap_or(7);
        [num_traits::PrimInt::trailing_zeros(word), num_traits::Zero::is_zero(&known) as u32, converted]
    }

    #[device]
    pub fn arithmetic<T: MulAdd<Output = T> + Euclid + Copy>(x: T, y: T) -> [T; 3] {
        let (quotient, remainder) = x.div_rem_euclid(&y);
        [x.mul_add(y, x), quotient, remainder]
    }

    #[device]
    pub fn reciprocal<T: Inv<Output = T>>(x: T) -> T {
        x.inv()
    }
}

/// As that crate has them, each function comes with a module of its name.
mod with_modules {
    use falx::__lang::num_traits::{PrimInt, cast, checked_pow, pow};

    mod cast {}
    mod pow {}

    #[falx::device]
    pub fn cubed<T: PrimInt>(x: T) -> T {
        pow(x, 3) * cast(2).unwrap() + checked_pow(x, 9).unwrap_or(x) / cast(2).unwrap()
    }
}

/// No trait of that crate is in scope here.
mod own {
    use falx::device;

    #[device]
    pub trait Nearly {
        fn is_zero(&self) -> bool;
        fn one() -> Self;
    }

    #[device]
    impl Nearly for i32 {
        fn is_zero(&self) -> bool {
            self.abs() < 3
        }

        fn one() -> Self {
            11
        }
    }

    #[device]
    pub trait Invert {
        fn inv(&self) -> i32 {
            7
        }
    }

    #[device]
    impl<T> Invert for T {}

    #[device]
    pub fn inverted(x: f64) -> i32 {
        x.inv() + f64::inv(&x)
    }

    #[device]
    pub trait Pixel {
        type Channel;
    }

    #[device]
    impl Pixel for u8 {
        type Channel = i32;
    }

    /// rustc sees that the channel is a number, which has the `One` of that crate too.
    #[device]
    pub fn brightest<P: Pixel<Channel = i32>>() -> i32 {
        P::Channel::one()
    }

    pub struct Zero;

    #[device]
    impl Zero {
        fn zero() -> i32 {
            5
        }
    }

    #[device]
    pub enum Note {
        E(),
        F(i32),
    }

    #[device]
    pub fn mix<T: Copy + PartialOrd>(_: T, seed: i32) -> i32 {
        let note = if seed.is_zero() { Note::E() } else { Note::F(seed) };
        let pitch = if let Note::F(pitch) = note { pitch } else { 9 };
        pitch + Zero::zero() + i32::one()
    }
}

mod v1 {
    #[falx::device]
    pub fn twice(x: i32) -> i32 {
        2 * x
    }
}

#[expect(non_camel_case_types, reason = "that is what is tested")]
struct q15;

#[device]
impl q15 {
    fn one() -> i32 {
        1 << 15
    }
}

agree! {
    fn an_associated_type_has_the_functions_that_make_a_number(seed, _) -> [u32; 4] {
        let [converted, one, greatest] = imported::words::<i32>(seed);
        [converted, one, greatest, imported::weight::<i32>().to_bits()]
    }

    fn a_method_of_an_associated_type_or_a_known_number_is_called_by_its_path(seed, _) -> [u32; 3] {
        imported::by_path::<i32>(seed as u32, seed as f32)
    }

    fn a_trait_of_every_type_may_have_a_method_of_num_traits(seed, _) -> i32 {
        own::inverted(seed as f64)
    }

    fn an_associated_type_that_is_a_known_number_keeps_a_users_function(_, _) -> i32 {
        own::brightest::<u8>()
    }

    fn checked_pow_fails_only_where_the_power_overflows(seed, _) -> [[i32; 10]; 2] {
        [seed as i8, -2].map(|base| std::array::from_fn(|n| num_traits::checked_pow(base, n).map_or(999, i32::from)))
    }

    fn abs_sub_and_the_clamps_of_one_side_agree(seed, _) -> [i32; 5] {
        let of_nan = num_traits::clamp_min(f32::NAN, 1.0).is_nan() && num_traits::clamp_max(f32::NAN, 1.0).is_nan();
        [
            num_traits::abs_sub(seed, 2),
            num_traits::abs_sub(seed as f32, -1.5) as i32,
            num_traits::clamp_min(seed, 2),
            num_traits::clamp_max(seed as f32, 2.0) as i32,
            of_nan as i32,
        ]
    }

    fn a_bound_may_be_mul_add_euclid_or_inv(seed, _) -> [[i32; 3]; 3] {
        let of_floats = imported::arithmetic(seed as f32, -4.0).map(|x| x as i32);
        [imported::arithmetic(seed, -4), of_floats, [imported::reciprocal(0.125f32) as i32; 3]]
    }

    fn a_function_may_be_imported_with_its_module(seed, _) -> i32 {
        with_modules::cubed(seed)
    }

    fn a_type_a_method_or_a_variant_may_have_a_name_of_num_traits(seed, _) -> i32 {
        own::mix(0u8, seed)
    }

    fn a_module_or_a_type_may_be_spelled_like_a_primitive(v1, _) -> i32 {
        v1::twice(v1) + <q15>::one()
    }
}

mod others {
    use falx::__lang::num_traits::PrimInt;

    trait Least {
        fn min_value() -> Self;
    }

    impl<T: PrimInt> Least for T {
        fn min_value() -> Self {
            T::one()
        }
    }

    #[falx::device]
    pub fn least<K: super::Key>() -> K::Word {
        K::Word::min_value()
    }

    mod pow {}

    fn pow<T>(base: T, _: usize) -> T {
        base
    }

    #[falx::device]
    pub fn squared<T: PrimInt>(x: T) -> T {
        pow(x, 2)
    }
}

refused! {
    another_traits_function_of_an_associated_type_is_refused: |n| n + others::least::<i32>() => "Least>::min_value` here";
    another_function_beside_a_module_is_refused: |n| others::squared(n) => "is not a `#[device]` function";
}
