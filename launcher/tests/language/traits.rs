//! Methods, traits and operators.

use std::ops::{Add, AddAssign, Index, IndexMut, Mul, Neg};

use falx::prelude::*;

#[derive(Clone, Copy, DeviceType)]
struct Pair<T>(T, T);

#[device]
impl<T: Add<Output = T>> Add for Pair<T> {
    type Output = Self;
    fn add(self, other: Self) -> Self::Output {
        Self(self.0 + other.0, self.1 + other.1)
    }
}

#[device]
impl AddAssign<i32> for Pair<i32> {
    fn add_assign(&mut self, by: i32) {
        self.0 += by;
    }
}

#[device]
impl Mul<&Pair<i32>> for i32 {
    type Output = Pair<i32>;
    fn mul(self, pair: &Pair<i32>) -> Pair<i32> {
        Pair(self * pair.0, self * pair.1)
    }
}

#[device]
impl Neg for Pair<i32> {
    type Output = Self;
    fn neg(self) -> Self {
        Self(self.1, self.0)
    }
}

#[device]
impl<T> Index<bool> for Pair<T> {
    type Output = T;
    fn index(&self, second: bool) -> &T {
        if second { &self.1 } else { &self.0 }
    }
}

#[device]
impl<T> IndexMut<bool> for Pair<T> {
    fn index_mut(&mut self, second: bool) -> &mut T {
        if second { &mut self.1 } else { &mut self.0 }
    }
}

#[derive(DeviceType)]
struct Wrapping<'a>(&'a [i32]);

#[device]
impl Index<i32> for Wrapping<'_> {
    type Output = i32;
    fn index(&self, at: i32) -> &i32 {
        &self.0[at as usize % self.0.len()]
    }
}

#[device]
trait Monoid: Sized {
    const IDENTITY: Self;
    fn add(&self, other: &Self) -> Self;
    fn power(&self, times: u32) -> Self {
        let mut result = Self::IDENTITY;
        for _ in 0..times {
            result = result.add(self);
        }
        result
    }
}

#[device]
impl Monoid for i32 {
    const IDENTITY: Self = 1;
    fn add(&self, other: &Self) -> Self {
        self * other
    }
}

#[device]
impl<T: Monoid> Monoid for Pair<T> {
    const IDENTITY: Self = Pair(T::IDENTITY, T::IDENTITY);
    fn add(&self, other: &Self) -> Self {
        Pair(self.0.add(&other.0), T::add(&self.1, &other.1))
    }
}

#[derive(DeviceType)]
struct Countdown(i32);

#[device]
impl Countdown {
    fn new(from: i32) -> Self {
        Self(from % 6)
    }

    fn size(&self) -> i32 {
        self.0
    }
}

#[device]
trait Size {
    fn size(&self) -> i32;
}

#[device]
impl Size for Countdown {
    fn size(&self) -> i32 {
        self.size() + 100
    }
}

#[device]
impl Size for [i32] {
    fn size(&self) -> i32 {
        self.len() as i32
    }
}

#[device]
impl Iterator for Countdown {
    type Item = i32;
    fn next(&mut self) -> Option<i32> {
        self.0 -= 1;
        if self.0 >= 0 { Some(self.0) } else { None }
    }
}

#[device]
fn total<T: Add<Output = T>>(mut sum: T, values: impl IntoIterator<Item = T>) -> T {
    for value in values {
        sum = sum + value;
    }
    sum
}

#[device]
fn doubled(values: &[i32]) -> impl Iterator<Item = i32> {
    values.iter().map(|value| value * 2)
}

mod real {
    /// Its methods are named as the inherent ones are.
    #[falx::device]
    pub trait Real {
        fn abs(self) -> Self;
        fn signum(&self) -> Self;
    }

    macro_rules! reals {
        ($($ty:ty)*) => {$(
            #[falx::device]
            impl Real for $ty {
                fn abs(self) -> Self {
                    self.abs()
                }

                fn signum(&self) -> Self {
                    <$ty>::signum(*self)
                }
            }
        )*};
    }
    reals!(f32 i32);
}

#[device]
fn polar<T: real::Real + Copy>(value: T) -> (T, T) {
    (value.signum(), value.abs())
}

agree! {
    fn a_trait_forwards_to_a_scalars_own_method(seed, _) -> [i32; 2] {
        let ((sign, size), (float_sign, float_size)) = (polar(seed), polar(seed as f32 - 2.5));
        [sign + 10 * size, (float_sign + 10.0 * float_size) as i32]
    }

    fn operators_call_the_users_impl(seed, _) -> [i32; 2] {
        let mut pair = -(Pair(seed, 2) + 3 * &Pair(10, 20));
        pair += 5;
        [pair.0, pair.1]
    }

    fn indexing_calls_the_users_impl(seed, table) -> [i32; 3] {
        let mut pair = Pair(1, 2);
        pair[seed > 2] += 10;
        let borrowed = &pair;
        [borrowed[false], pair[true], Wrapping(table)[seed]]
    }

    fn a_trait_dispatches_statically(seed, table) -> [i32; 5] {
        let Pair(a, b) = Pair(2, seed % 5).power(3);
        let countdown = Countdown::new(seed);
        [a, b, countdown.size(), Size::size(&countdown), <[i32] as Size>::size(table) + table.size()]
    }

    fn generic_code_iterates_and_adds(seed, table) -> [i32; 3] {
        let pairs = total(Pair(0, 1), Countdown::new(seed).map(|n| Pair(n, 1)));
        [pairs.0, pairs.1, total(seed, doubled(table))]
    }
}

#[device]
#[derive(Clone, Copy, PartialEq, PartialOrd)]
#[repr(u64)]
enum Flag {
    Lowest = 1,
    Highest = 1 << 63,
}

#[derive(Clone, Copy, DeviceType)]
struct Dozens(i32);

#[device]
impl std::iter::Sum<Dozens> for i32 {
    fn sum<I: Iterator<Item = Dozens>>(items: I) -> Self {
        items.map(|dozens| 12 * dozens.0).sum()
    }
}

agree! {
    fn variants_are_ordered_by_discriminants_of_any_width(seed, _) -> [u32; 2] {
        let flag = if seed > 2 { Flag::Highest } else { Flag::Lowest };
        [(flag > Flag::Lowest) as u32, (flag < Flag::Highest) as u32]
    }

    fn a_number_is_summed_from_values_references_and_a_users_type(seed, table) -> [i32; 5] {
        let nothing = table[..0].iter().map(|&value| value as f32).sum::<f32>();
        let dozens = table.iter().map(|&value| Dozens(value + seed)).sum();
        [table.iter().sum(), table[..4].iter().product(), (1..seed % 6).product(), nothing.to_bits() as i32, dozens]
    }

    fn every_scalar_has_its_default(_, _) -> [u32; 4] {
        [bool::default() as u32, f32::default().to_bits(), i8::default() as u32, usize::default() as u32]
    }
}

#[device]
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Tagged<T>(i32, std::marker::PhantomData<T>);

mod operator_methods {
    use std::ops::{BitXor, Mul, Neg, Not, Shr};

    use falx::prelude::*;

    /// `Add` is not in scope.
    #[device]
    trait Digits {
        fn add(&self, digit: i32) -> i32;
    }

    #[device]
    impl Digits for i32 {
        fn add(&self, digit: i32) -> i32 {
            self * 10 + digit
        }
    }

    agree! {
        fn an_operator_may_be_called_as_a_method(seed, table) -> [i32; 5] {
            let first = &table[0];
            [seed.bitxor(5).neg(), first.mul(&seed), (seed as u128).not().shr(100u8) as i32, 1.5f32.mul(seed as f32) as i32, seed.add(3)]
        }
    }
}

mod named_as_operators {
    use std::ops::Mul;

    use falx::prelude::*;

    /// Where both have a method, the operator's takes `self` more directly.
    #[device]
    trait Masked {
        fn mul(&self, mask: i32) -> i32;
        fn sub(&mut self, mask: i32);
        fn div(self, mask: i32) -> i32;
    }

    #[device]
    impl Masked for i32 {
        fn mul(&self, mask: i32) -> i32 {
            self & mask
        }

        fn sub(&mut self, mask: i32) {
            *self &= !mask;
        }

        fn div(self, mask: i32) -> i32 {
            self ^ mask
        }
    }

    #[device]
    trait Ignored: Sized {
        fn rem(self, other: u8) -> i32 {
            i32::from(other)
        }
    }

    #[device]
    impl<T> Ignored for T {}

    #[device]
    macro_rules! tripled {
        ($value:expr) => {
            $value.mul(3)
        };
    }

    agree! {
        fn an_operator_is_a_method_only_where_its_trait_is_in_scope(seed, _) -> [i32; 5] {
            let mut own = seed;
            own.sub(1);
            let borrowed = &mut own;
            let inside = {
                use std::ops::Add;
                seed.add(3)
            };
            [borrowed.div(6), seed.mul(5), Masked::mul(&seed, 5), tripled!(seed).mul(seed.mul(2)), inside + seed.rem(9)]
        }
    }
}

agree! {
    fn phantom_data_is_compared(seed, _) -> [u8; 2] {
        let tagged = Tagged::<u8>(seed, std::marker::PhantomData);
        [(tagged == Tagged::default()) as u8, (tagged < Tagged::default()) as u8]
    }
}

#[derive(DeviceType)]
struct Percent(i32);

#[device]
impl From<u8> for Percent {
    fn from(value: u8) -> Self {
        Self(i32::from(value))
    }
}

#[device]
impl TryFrom<i32> for Percent {
    type Error = ();

    fn try_from(value: i32) -> Result<Self, ()> {
        u8::try_from(value).map(Self::from).map_err(|_| ())
    }
}

#[derive(DeviceType)]
struct Narrow(i8);

#[device]
#[allow(clippy::from_over_into, reason = "it is `Into` that is tested")]
impl Into<i32> for Narrow {
    fn into(self) -> i32 {
        self.0.into()
    }
}

agree! {
    fn a_conversion_may_call_another(seed, _) -> [i32; 2] {
        [Percent::try_from(seed).map_or(-1, |percent| percent.0), Narrow(seed as i8).into()]
    }
}

#[device]
impl<T> Pair<T>
where
    T: for<'b> Add<&'b T, Output = T>,
    for<'c> &'c T: Mul<&'c T, Output = T>,
{
    fn product_plus<'b, 'c>(&'c self, other: &'b T) -> (T, &'b T, &'c T) {
        (&self.0 * &self.1 + other, other, &self.0)
    }
}

agree! {
    fn a_method_may_have_a_lifetime_that_a_bound_of_its_impl_declares(seed, _) -> i32 {
        Pair(seed % 100, 3).product_plus(&4).0
    }
}

mod namesakes {
    use falx::prelude::*;

    #[device]
    trait Default {
        fn default() -> Self;
    }

    #[device]
    impl self::Default for i32 {
        fn default() -> Self {
            7
        }
    }

    agree! {
        fn a_path_chooses_between_a_trait_of_std_and_its_namesake(seed, _) -> [i32; 3] {
            [self::Default::default(), std::default::Default::default(), Ord::max(seed, 2)]
        }
    }
}
