//! What `num-traits` gives where it is imported, and what only has the names of its items.

use falx::{ErrorKind, Item, device, kernel};

#[device]
trait Key {
    type Word: falx::__lang::num_traits::PrimInt;
    type Weight: falx::__lang::num_traits::Float + falx::__lang::num_traits::FloatConst;
}

#[device]
impl Key for i32 {
    type Word = u32;
    type Weight = f32;
}

mod imported {
    use falx::__lang::num_traits::{
        Bounded, CheckedAdd, Euclid, Float, FloatConst, Inv, MulAdd, One, PrimInt, Signed, ToPrimitive, Zero,
    };
    use falx::device;

    use super::Key;

    #[device]
    pub fn of_word<K: Key>(word: K::Word, borrowed: &K::Word) -> [u32; 5] {
        let mut cleared = word;
        cleared.set_zero();
        [
            word.unsigned_shl(3).trailing_zeros(),
            borrowed.count_ones(),
            word.checked_add(borrowed).map_or(7, |sum| sum.leading_zeros()),
            (cleared.is_zero() && <K as Key>::Word::one().is_one()) as u32,
            (word ^ K::Word::max_value()).to_u32().unwrap_or(0),
        ]
    }

    /// `Float` and `Signed` are both in scope, and each has an `abs`.
    #[device]
    pub fn of_weight<K: Key>(weight: K::Weight, known: &f32) -> i32 {
        let turn = K::Weight::PI() * K::Weight::E();
        (weight.abs() * turn).to_i32().unwrap_or(0) + known.abs().max(1.0).sqrt() as i32
    }

    #[device]
    pub fn of_known(seed: i32) -> [i32; 4] {
        let quarter = (seed as f32 / 4.0).to_u8().map_or(-1, i32::from);
        [seed.is_zero() as i32 + i32::one(), quarter, seed.unsigned_shr(28), 0.25f32.inv() as i32]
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

mod float_alone {
    use falx::__lang::num_traits::Float;

    #[falx::device]
    pub fn root<K: super::Key>(weight: K::Weight) -> K::Weight {
        K::Weight::floor(weight.abs().sqrt()).max(K::Weight::epsilon())
    }
}

/// As that crate has them, each function comes with a module of its name.
mod with_modules {
    use falx::__lang::num_traits::{PrimInt, cast, pow};

    mod cast {}
    mod pow {}

    #[falx::device]
    pub fn cubed<T: PrimInt>(x: T) -> T {
        pow(x, 3) * cast(2).unwrap()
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
    fn an_associated_type_has_the_imported_methods(seed, _) -> [u32; 5] {
        imported::of_word::<i32>(seed as u32, &(seed as u32 ^ 5))
    }

    fn an_associated_float_has_them_too(seed, _) -> [i32; 2] {
        let weight = seed as f32;
        [imported::of_weight::<i32>(weight, &(weight + 0.5)), float_alone::root::<i32>(weight + 0.5) as i32]
    }

    fn a_known_number_has_the_imported_methods(seed, _) -> [i32; 4] {
        imported::of_known(seed)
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
