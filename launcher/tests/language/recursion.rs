//! Recursion that constants do not end: with a stated depth, and reflections.

use falx::ErrorKind;
use falx::prelude::*;

/// It reflects a negative argument, as special functions do, and counts a large one down.
#[device]
#[unroll(2)]
fn reflected(x: i32) -> i32 {
    match x {
        ..0 => 1 - reflected(-x),
        1000.. => reflected(x - 1000),
        _ => x * x,
    }
}

agree! {
    fn recursion_is_inlined_as_deeply_as_unroll_says(seed, _) -> i32 {
        reflected(seed)
    }
}

#[test]
fn recursion_past_that_depth_is_a_fault() {
    #[kernel]
    fn run(_: Item<1>, data: &mut [i32]) {
        data[0] = reflected(data[0]);
    }
    let error = run(&mut [-1001]).range(1).run().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Fault);
    assert!(error.to_string().contains("`reflected` recurses deeper than its `#[unroll(2)]` allows"), "{error}");
}

#[device]
fn mirrored(x: f32) -> f32 {
    if x < 0.5 { 3.0 / mirrored(1.0 - x) } else { x * x + 1.0 }
}

/// It reflects in two ways, as an arc tangent does.
#[device]
fn folded(x: f32) -> f32 {
    match x {
        ..0.0 => -folded(-x),
        ..=1.0 => 3.0 * x,
        _ => 2.0 - folded(x.recip()),
    }
}

#[device]
fn sorted(a: i32, b: i32, c: i32) -> [i32; 3] {
    match (a > b, b > c) {
        (true, _) => sorted(b, a, c),
        (_, true) => sorted(a, c, b),
        _ => [a, b, c],
    }
}

/// It passes one call twice before it is back where it began.
#[device]
fn greatest_first(a: i32, b: i32, c: i32) -> [i32; 3] {
    if a < b || a < c { greatest_first(b, c, a) } else { [a, b, c] }
}

#[device]
fn nearer_end(len: i32, at: i32) -> i32 {
    match at {
        ..0 => nearer_end(len, at.abs()),
        _ if at > len / 2 => nearer_end(len, len - at),
        _ => at,
    }
}

#[device]
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Call,
    Put,
}

#[derive(DeviceType)]
struct Contract {
    strike: f32,
}

#[device]
impl Contract {
    fn value(&self, price: f32, side: Side) -> f32 {
        let (gain, other) = match side {
            Side::Call => (price - self.strike, Side::Put),
            Side::Put => (self.strike - price, Side::Call),
        };
        if gain > 0.0 { gain + self.value(price, other) } else { 0.25 * price }
    }
}

/// It negates at one call again and again, but a constant ends it.
#[device]
fn alternating(terms: u32, x: i32) -> i32 {
    if terms == 0 { 0 } else { x + 2 * alternating(terms - 1, -x) }
}

#[device]
impl<T: Wrapped> Wrapped for (T,) {
    fn negated(self, x: i32) -> i32 {
        self.0.negated(-x) + 1
    }
}

#[device]
impl Wrapped for () {
    fn negated(self, x: i32) -> i32 {
        x
    }
}

#[device]
trait Wrapped {
    fn negated(self, x: i32) -> i32;
}

agree! {
    fn a_reflection_needs_no_stated_depth(seed, _) -> [f32; 2] {
        [mirrored(seed as f32 / 4.0), folded(seed as f32 / 4.0)]
    }

    fn a_reflection_may_swap_or_rotate_its_arguments(seed, _) -> [[i32; 3]; 2] {
        [sorted(seed, seed % 3, -seed / 2), greatest_first(seed, seed % 3, -seed / 2)]
    }

    fn a_reflection_may_be_about_another_argument(seed, table) -> [i32; 2] {
        [nearer_end(table.len() as i32 + 20, seed % 20), nearer_end(21, seed % 20)]
    }

    fn a_reflection_may_change_a_variant(seed, _) -> [f32; 2] {
        let contract = Contract { strike: 2.5 };
        [Side::Call, if seed % 2 == 0 { Side::Put } else { Side::Call }].map(|side| contract.value(seed as f32, side))
    }

    fn what_constants_or_types_end_is_no_reflection(seed, _) -> [i32; 2] {
        [alternating(6, seed % 1000), (((((),),),),).negated(seed % 1000)]
    }
}

#[test]
fn a_reflection_that_comes_round_again_is_a_fault() {
    #[kernel]
    fn run(_: Item<1>, data: &mut [i32]) {
        data[0] = nearer_end(10, data[0]);
    }
    let error = run(&mut [37]).range(1).run().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Fault);
    assert!(error.to_string().contains("calls of `nearer_end` nest, put `#[unroll(N)]` on it"), "{error}");
}

#[device]
fn common_divisor(a: u32, b: u32) -> u32 {
    match a.cmp(&b) {
        std::cmp::Ordering::Less => common_divisor(a, b - a),
        std::cmp::Ordering::Equal => a,
        std::cmp::Ordering::Greater => common_divisor(a - b, b),
    }
}

#[device]
fn retried(state: &mut u32, x: i32) -> i32 {
    *state /= 2;
    if *state > 0 { retried(state, -x) } else { x }
}

refused! {
    a_difference_of_arguments_that_change_is_refused: |n| common_divisor(n, n + 6) => "no end that is known";
    a_reflection_beside_a_changing_state_is_refused: |n| retried(&mut { n }, n as i32) as u32 => "no end that is known";
}
