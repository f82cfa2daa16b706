//! Bounds that a macro adds to, and the types that meet them.

mod numeric;

use falx::prelude::*;

mod narrowed {
    use falx::__lang::num_traits::Signed;
    use falx::{Number, device};

    #[device]
    pub trait Lenient: Sized {
        fn lt(self, _other: &Self) -> bool {
            true
        }
    }

    #[device]
    impl<T: PartialOrd> Lenient for T {}

    #[device]
    pub trait Unchanged: Sized {
        fn abs(self) -> Self {
            self
        }
    }

    #[device]
    impl<T: Signed> Unchanged for T {}

    #[device]
    pub fn below<T: PartialOrd>(a: T, b: T) -> bool {
        a.lt(&b)
    }

    #[device]
    pub fn number_below<T: Number + PartialOrd>(a: T, b: T) -> bool {
        a.lt(&b)
    }

    #[device]
    pub fn magnitude<T: Signed>(x: T) -> T {
        x.abs()
    }

    #[device]
    pub fn named<T: Signed + Unchanged>(x: T) -> T {
        x.abs()
    }
}

/// These have the names of traits of `num-traits`.
mod own {
    use falx::device;

    pub trait Zero {}
    impl Zero for i32 {}

    pub trait AsPrimitive<T: ?Sized> {}
    impl AsPrimitive<str> for i32 {}

    #[device]
    pub trait Num: Copy {}

    #[device]
    pub trait Signed: Num {}

    #[device]
    impl<T: Signed> Num for T {}

    #[device]
    impl Signed for i32 {}

    #[device]
    pub trait One {
        fn one() -> Self;
    }

    #[device]
    impl One for i32 {
        fn one() -> Self {
            7
        }
    }

    #[device]
    pub fn seven<T: Zero + AsPrimitive<str> + Num + falx::__lang::num_traits::PrimInt>(_: T) -> i32 {
        One::one()
    }
}

#[device]
trait Real: Float {}

#[device]
impl Real for f32 {}

#[device]
trait Space {
    type Scalar: Real;
    type Weight: Float;

    fn parts(&self) -> (Self::Scalar, Self::Weight);
}

#[device]
impl Space for i32 {
    type Scalar = f32;
    type Weight = f32;

    fn parts(&self) -> (f32, f32) {
        (*self as f32, -2.0)
    }
}

#[device]
fn size<T: Float>(x: T) -> impl Float {
    Float::abs(x)
}

#[device]
fn weighed<S: Space>(point: S) -> i32 {
    let (scalar, weight) = point.parts();
    falx::cast::<i32>(size(size(scalar))) * falx::cast::<i32>(size(weight))
}

#[device]
#[derive(Clone, Default)]
struct Span(std::ops::Range<i32>);

#[device]
impl From<i32> for Span {
    fn from(end: i32) -> Self {
        Self(0..end)
    }
}

#[device]
fn end_of(span: impl Into<Span>) -> i32 {
    span.into().0.end
}

#[derive(DeviceType)]
struct Copied<T>(i32, std::marker::PhantomData<T>);

impl<T> Copy for Copied<T> {}

#[device]
impl<T> Clone for Copied<T> {
    fn clone(&self) -> Self {
        *self
    }
}

#[device]
enum Tag {}

#[device]
fn twice(step: &mut dyn FnMut(i32) -> i32, last: &dyn Fn(i32) -> i32) -> i32 {
    last(step(1) * step(2))
}

#[device]
fn checked(value: i32) -> Result<i32, &'static str> {
    match value {
        ..0 => Err("negative"),
        6.. => Err("too large"),
        _ => Ok(value),
    }
}

#[device]
fn count_down(mut rest: &mut [i32]) {
    while let Some((first, others)) = std::mem::take(&mut rest).split_first_mut() {
        *first += others.len() as i32;
        rest = others;
    }
}

agree! {
    fn a_blanket_impl_applies_only_where_it_does_on_the_host(seed, _) -> [i32; 4] {
        use narrowed::{below, magnitude, named, number_below};
        [below(seed, 3) as i32, number_below(seed, 3) as i32, magnitude(seed), named(seed)]
    }

    fn a_trait_of_ones_own_may_have_a_name_of_num_traits(seed, _) -> i32 {
        own::seven(seed)
    }

    fn an_associated_or_opaque_type_may_be_a_float(seed, _) -> i32 {
        weighed(seed)
    }

    fn a_type_converts_to_itself_through_a_bound(seed, _) -> [i32; 3] {
        [end_of(seed), end_of(Span(1..seed).clone()), end_of(Span::default())]
    }

    #[allow(clippy::clone_on_copy, reason = "it is `clone` that is tested")]
    fn a_clone_that_only_copies_may_be_marked(seed, _) -> i32 {
        Copied::<Tag>(seed, std::marker::PhantomData).clone().0
    }

    fn a_closure_may_be_a_dyn(seed, table) -> i32 {
        let mut sum = seed;
        twice(&mut |at| { sum += table[at as usize]; sum }, &|product| product - seed)
    }

    fn an_error_may_be_one_of_several_strings(seed, table) -> i32 {
        table.iter().map(|&next| checked(seed + next)).map(|result| result.unwrap_or(-1)).sum()
    }

    fn a_slice_can_be_taken(seed, _) -> [i32; 3] {
        let mut values = [seed; 3];
        count_down(&mut values);
        values
    }
}

#[device]
#[allow(clippy::useless_conversion, reason = "it is that which is refused")]
fn itself(span: Span) -> Span {
    span.into()
}

refused! {
    a_conversion_to_the_same_type_is_refused: |n| itself(Span(0..n as i32)).0.end as u32 => "to its own type";
    a_chosen_string_is_not_read: |n| checked(n as i32).map_or_else(|text| text.len() as u32, |_| 0) => "chosen at run time";
    a_chosen_string_is_not_printed: |n| { println!("{:?}", checked(n as i32)); n } => "chosen at run time";
}

impl std::fmt::Display for Span {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("a span")
    }
}

#[test]
fn a_fault_leaves_out_what_a_device_cannot_show() {
    #[kernel]
    fn run(_: Item<1>, value: i32) {
        panic!("{:?} in {}", checked(value), Span::default());
    }
    let error = run(-1).range(1).run().unwrap_err();
    assert!(error.to_string().ends_with("Err(_) in _"), "{error}");
}
