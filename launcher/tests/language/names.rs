//! A name means what rustc resolves it to.

use falx::prelude::*;

mod outer {
    pub use inner::twice as double;

    mod inner {
        #[falx::device]
        pub fn twice(value: i32) -> i32 {
            value * 2
        }
    }

    /// Not `std`'s.
    #[falx::device]
    pub fn min(a: i32, b: i32) -> i32 {
        a - b
    }

    pub mod iter {
        #[falx::device]
        pub fn from_fn(value: i32) -> i32 {
            value + 1
        }
    }

    #[falx::device]
    pub fn repeat(count: i32) -> impl Iterator<Item = i32> {
        0..count
    }

    /// # Safety
    /// It is always safe.
    #[falx::device]
    pub unsafe fn transmute(value: i32) -> i32 {
        -value
    }
}

#[device]
#[allow(non_snake_case)]
fn J0<T: Number>(x: T, terms: &[T]) -> T {
    x * terms[0]
}

#[derive(DeviceType)]
struct Flux(i32);

#[device]
#[allow(non_snake_case)]
impl Flux {
    fn Of(value: i32) -> Self {
        Self(value + 1)
    }
}

/// It gives a struct, but is not its constructor.
#[device]
#[allow(non_snake_case)]
fn Reversed(value: i32) -> Flux {
    Flux(-value)
}

macro_rules! hygienic {
    ($name:ident, $x:ident, $label:lifetime, $body:expr) => {
        #[device]
        fn $name($x: i32) -> i32 {
            let x = 100;
            let mut turns = 0;
            $label: loop {
                'again: loop {
                    turns += 1;
                    if turns < 3 {
                        continue 'again;
                    }
                    break $label;
                }
            }
            let add = |y: i32| x + y + $body;
            add(turns)
        }
    };
}
hygienic!(two_spelled_alike, x, 'again, x * 2);

agree! {
    fn macros_keep_their_hygiene(seed, _) -> i32 {
        two_spelled_alike(seed)
    }

    fn functions_are_found_through_paths_and_renames(seed, _) -> [i32; 2] {
        use outer::min;
        [outer::double(seed), min(seed, 2)]
    }

    fn a_function_may_have_the_name_of_one_of_stds(seed, _) -> [i32; 5] {
        use outer::{double as vec3, double as min_by, iter, repeat, transmute};
        // SAFETY: it asks for nothing.
        [vec3(seed), min_by(seed), iter::from_fn(seed), repeat(seed).sum(), unsafe { transmute(seed) }]
    }

    fn a_block_may_import_what_hides_no_variable(seed, table) -> i32 {
        let shift = |by: i32| {
            use outer::*;
            double(seed) + by
        };
        table.iter().map(|&by| shift(by)).sum()
    }

    fn a_function_may_have_a_capital(seed, table) -> [i32; 4] {
        [J0(seed, table), J0::<u8>(2, &[3]) as i32, Reversed(seed).0, <Flux>::Of(seed).0]
    }

    #[allow(non_upper_case_globals)]
    fn a_constant_may_be_in_lower_case(seed, table) -> i32 {
        static weights: [i32; 2] = [2, 3];
        macro_rules! unrolled {
            ($at:ident, $body:block) => {{ const $at: usize = 0; $body } { const $at: usize = 1; $body }};
        }
        let mut sum = seed;
        unrolled!(i, { sum += weights[i]; });
        unrolled!(i, { unrolled!(j, { sum = sum * 2 + table[2 * i + j]; }); });
        sum
    }

    #[allow(non_snake_case, non_upper_case_globals)]
    fn the_names_of_physics_serve(seed, table) -> [f32; 3] {
        const Re: f32 = 100.0;
        const Cx: [i32; 2] = [1, -1];
        struct Flow;
        impl Flow {
            const Pr: f32 = 0.71;
        }
        let (mut Fx, Fy) = (seed as f32, 2.0);
        for &Ux in table {
            Fx += (Ux * Cx[(Ux & 1) as usize]) as f32;
        }
        let scaled = |Tc: f32| Tc / Re;
        [Fx, scaled(Fy), Flow::Pr.max(Re)]
    }

    #[allow(non_snake_case)]
    fn any_identifier_serves(seed, _) -> i32 {
        let (short, kernel, main, half, r#loop, größe, N) = (seed, 1, 2, 3, 4, 5, 6);
        short + kernel + main + half + r#loop + größe + N
    }
}

#[derive(Clone, Copy, DeviceType)]
enum Step<T> {
    Stay,
    Halt,
    Up(T),
    Down(T),
    Jump { by: T },
    Fall { depth: T },
}

use Step::{Down as Up, Fall as Jump, Halt as Stay, Stay as Halt, Up as Down};

#[device]
fn code(step: Step<i32>) -> i32 {
    match step {
        Step::Stay => 1,
        Step::Halt => 2,
        Step::Up(by) => 30 + by,
        Step::Down(by) => 400 + by,
        Step::Jump { by } => 5000 + by,
        Step::Fall { depth } => 60000 + depth,
    }
}

agree! {
    fn a_renamed_variant_is_made(seed, _) -> [i32; 5] {
        let stay = Stay;
        [code(stay), code(Halt), code(Up(seed)), code(Jump { depth: seed }), (seed > 0).then_some(seed).map(Down).map_or(0, code)]
    }

    fn a_renamed_variant_is_matched(seed, _) -> [i32; 4] {
        let steps = [Step::Stay, Step::Halt, Step::Up(1), Step::Down(2), Step::Jump { by: 3 }, Step::Fall { depth: 4 }];
        let mut step = steps[seed.rem_euclid(6) as usize];
        if let Up(by) = &mut step {
            *by += 10;
        }
        let nested = match (seed, &step) {
            (0, Stay) | (_, Halt | Jump { depth: 4 }) => 1,
            (_, Up(by)) | (2, Down(by)) => *by,
            _ => -1,
        };
        let Down(by) = step else { return [nested, code(step), matches!(step, Stay) as i32, 0] };
        [nested, code(step), 0, by]
    }
}

/// Traits and a type that are named as `std`'s traits are.
mod own {
    use falx::prelude::*;

    #[derive(Clone, Copy, DeviceType)]
    pub struct Product(pub i32, pub i32);

    #[device]
    impl Product {
        pub fn new(price: i32) -> Self {
            Self(price, 3)
        }
    }

    #[device]
    pub trait Sum {
        fn sum(&self) -> i32;

        fn doubled(&self) -> i32 {
            2 * self.sum()
        }
    }

    #[device]
    impl Sum for Product {
        fn sum(&self) -> i32 {
            self.0 + self.1
        }
    }

    #[device]
    pub trait Iterator {
        fn first(&self) -> i32;
    }

    #[device]
    impl Iterator for Product {
        fn first(&self) -> i32 {
            self.0
        }
    }

    #[device]
    pub trait Add {
        type Output;
        fn add(self, other: Self) -> Self::Output;
    }

    #[device]
    impl self::Add for Product {
        type Output = i32;
        fn add(self, other: Self) -> i32 {
            self.0 - other.1
        }
    }

    #[device]
    pub trait Default {
        fn default() -> Self;
    }

    #[device]
    impl self::Default for Product {
        fn default() -> Self {
            Self(40, 2)
        }
    }
}

#[device]
fn own_total<T: own::Sum + own::Default>(value: T) -> i32 {
    value.sum() + <T as own::Default>::default().doubled()
}

agree! {
    fn a_trait_may_have_the_name_of_one_of_stds(seed, table) -> [i32; 5] {
        use own::{Add, Iterator as _, Product, Sum};
        let product = Product::new(seed);
        [product.sum(), product.first(), product.add(product), own_total(product), table.iter().sum()]
    }
}

mod forwarding {
    use falx::prelude::*;

    /// A user's trait whose methods have the names of the integer's own, and call those.
    #[device]
    trait Word: Copy {
        fn to_be(self) -> Self;
        fn div_ceil(self, divisor: Self) -> Self;
        fn to_le_bytes(self) -> [u8; 2];
    }

    #[device]
    impl Word for u16 {
        fn to_be(self) -> u16 {
            self.to_be()
        }

        fn div_ceil(self, divisor: u16) -> u16 {
            u16::div_ceil(self, divisor)
        }

        fn to_le_bytes(self) -> [u8; 2] {
            self.to_le_bytes()
        }
    }

    #[device]
    fn through_a_trait<T: Word>(word: T, divisor: T) -> u32 {
        word.to_be().div_ceil(divisor).to_le_bytes()[0] as u32
    }

    #[test]
    fn a_trait_forwards_to_methods_that_only_some_integers_have() -> falx::Result<()> {
        #[kernel]
        fn forward(_: Item<1>, word: u16, out: &mut [u32]) {
            out[0] = through_a_trait(word, 3);
        }
        let mut out = [0];
        forward(0x0A00, &mut out).range(1).run()?;
        assert_eq!(out, [4]);
        Ok(())
    }
}

#[test]
fn a_generic_device_type_can_be_an_iterator() -> falx::Result<()> {
    #[derive(Clone, Copy, DeviceType)]
    struct Upwards<T>(T);

    #[device]
    impl<T: Integer> Iterator for Upwards<T> {
        type Item = T;

        fn next(&mut self) -> Option<T> {
            self.0 += T::ONE;
            Some(self.0)
        }
    }

    #[kernel]
    fn total(_: Item<1>, from: Upwards<u32>, out: &mut [u32]) {
        out[0] = from.take(3).sum();
    }
    let mut out = [0];
    total(Upwards(10), &mut out).range(1).run()?;
    assert_eq!(out, [36]);
    Ok(())
}

#[allow(non_camel_case_types)]
#[derive(Clone, Copy, DeviceType)]
struct i32x2(i32, i32);

#[device]
impl i32x2 {
    fn splat(lane: i32) -> Self {
        i32x2(lane, lane)
    }
}

mod widths {
    #[falx::device]
    pub fn u8(value: i32) -> u8 {
        u8::try_from(value).unwrap_or(u8::MAX)
    }

    pub mod i32 {
        #[falx::device]
        pub fn abs(value: i32) -> i32 {
            value.abs() + 1
        }
    }
}

/// A trait of one's own may have the name of one in `num-traits`.
#[device]
trait Zero {
    fn zero() -> Self;
}

#[device]
impl Zero for i32 {
    fn zero() -> Self {
        7
    }
}

#[device]
trait FromPrimitive {}

#[device]
impl FromPrimitive for i32 {}

#[device]
trait Scalar: Zero + FromPrimitive {}

#[device]
impl<T: Zero + FromPrimitive> Scalar for T {}

#[device]
fn origin<T: Scalar + Zero>() -> T {
    Zero::zero()
}

agree! {
    fn a_tuple_struct_may_be_called_in_lower_case(seed, _) -> [i32; 4] {
        use std::num::Wrapping as w;

        use self::Flux as flux;
        let i32x2(low, high) = if seed > 2 { i32x2(seed, 1) } else { <i32x2>::splat(seed) };
        [low, high, (w(i32::MAX) + w(seed)).0, flux(seed).0]
    }

    fn a_function_or_a_module_may_have_the_name_of_a_primitive(seed, _) -> u8 {
        widths::u8(widths::i32::abs(seed))
    }

    fn a_device_trait_is_not_taken_for_that_of_num_traits(seed, _) -> i32 {
        origin::<i32>() + seed
    }
}

mod like_other_crates {
    use falx::prelude::*;

    mod num {
        #[falx::device]
        pub trait One {
            fn one() -> Self;
        }

        #[falx::device]
        impl One for i32 {
            fn one() -> Self {
                7
            }
        }

        #[falx::device]
        pub fn zero() -> i32 {
            5
        }
    }

    mod f32x4 {
        #[falx::device]
        pub fn lanes() -> i32 {
            4
        }
    }

    #[device]
    fn unit<T: num::One>() -> T {
        num::One::one()
    }

    agree! {
        fn a_module_may_be_named_as_a_crate_or_a_vector(seed, _) -> [i32; 3] {
            [unit::<i32>() + seed, num::zero(), f32x4::lanes()]
        }
    }
}

refused! {
    an_associated_function_is_not_taken_for_a_constructor: |n| Flux::Of(n as i32).0 as u32 => "as `<Type>::Name(..)`";
}
