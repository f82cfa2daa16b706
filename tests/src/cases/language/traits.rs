//! Generics, users' own traits and operators, closures, and `?`.

use std::ops::{Add, AddAssign, Index, IndexMut, Mul, Neg};

use falx::prelude::*;

use crate::{Case, Target, case};

pub const CASES: &[Case] = &[
    case!(calls_reach_the_right_impl),
    case!(an_inherent_method_is_never_passed_over_for_a_trait_s),
    case!(operators_can_be_overloaded),
    case!(closures_capture_as_in_rust),
    case!(the_question_mark_returns_early),
    case!(each_instance_of_a_kernel_is_its_own),
];

#[device]
trait Figure {
    const SIDES: i32;
    type Unit;

    fn area(&self) -> i32;
    fn unit() -> Self::Unit;

    fn score(&self) -> i32 {
        self.area() * 10 + Self::SIDES
    }
}

#[derive(Clone, Copy, DeviceType)]
struct Square(i32);

#[derive(Clone, Copy, DeviceType)]
struct Both<A, B>(A, B);

#[device]
impl Figure for Square {
    const SIDES: i32 = 4;
    type Unit = u8;

    fn area(&self) -> i32 {
        self.0 * self.0
    }

    fn unit() -> u8 {
        200
    }
}

#[device]
impl Figure for i32 {
    const SIDES: i32 = 1;
    type Unit = f32;

    fn area(&self) -> i32 {
        *self
    }

    fn unit() -> f32 {
        2.5
    }

    fn score(&self) -> i32 {
        -*self
    }
}

#[device]
impl<A: Figure, B: Figure> Figure for Both<A, B> {
    const SIDES: i32 = A::SIDES + B::SIDES;
    type Unit = (A::Unit, B::Unit);

    fn area(&self) -> i32 {
        self.0.area() + self.1.score()
    }

    fn unit() -> Self::Unit {
        (A::unit(), B::unit())
    }
}

#[device]
fn doubled_score<F>(figure: &F) -> i32
where
    F: Figure,
{
    2 * figure.score()
}

#[device]
fn area_of(figure: impl Figure) -> i32 {
    Figure::area(&figure)
}

#[device]
fn dispatch(seed: i32, _table: &[i32]) -> [i32; 6] {
    let both = Both(Square(seed), Both(seed, Square(2)));
    let (byte, real) = <Both<Square, i32> as Figure>::unit();
    [Square(seed).score(), seed.score(), doubled_score(&both), area_of(both), byte as i32, (real * 2.0) as i32]
}
against_rustc!(calls_reach_the_right_impl: dispatch -> 6);

#[derive(Clone, Copy, DeviceType)]
struct Vector([i32; 2]);

#[device]
impl Add for Vector {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self([self[0] + other[0], self[1] + other[1]])
    }
}

#[device]
impl Mul for Vector {
    type Output = i32;

    fn mul(self, other: Self) -> i32 {
        self[0] * other[0] + self[1] * other[1]
    }
}

#[device]
impl Mul<Vector> for i32 {
    type Output = Vector;

    fn mul(self, vector: Vector) -> Vector {
        Vector([self * vector[0], self * vector[1]])
    }
}

#[device]
impl Neg for Vector {
    type Output = Self;

    fn neg(self) -> Self {
        -1i32 * self
    }
}

#[device]
impl AddAssign<i32> for Vector {
    fn add_assign(&mut self, amount: i32) {
        self[1] += amount;
    }
}

#[device]
impl Index<usize> for Vector {
    type Output = i32;

    fn index(&self, at: usize) -> &i32 {
        &self.0[at % 2]
    }
}

#[device]
impl IndexMut<usize> for Vector {
    fn index_mut(&mut self, at: usize) -> &mut i32 {
        &mut self.0[at % 2]
    }
}

/// Unlike a derived one, this looks at the first field alone.
#[device]
impl PartialEq for Vector {
    fn eq(&self, other: &Self) -> bool {
        self[0] == other[0]
    }
}

#[device]
fn thrice<T: Add<Output = T> + Copy>(value: T) -> T {
    value + value + value
}

#[device]
fn overloads(seed: i32, table: &[i32]) -> [i32; 7] {
    let a = Vector([seed, 2]);
    let b = Vector([table[0], table[1]]);
    let mut c = -(a + seed * b);
    c += 5;
    c[seed as usize] = 11;
    [c[0], c[1], a * b, thrice(a)[0], thrice(seed), (a == b) as i32, (a != b) as i32]
}
against_rustc!(operators_can_be_overloaded: overloads -> 7);

#[device]
fn repeat(times: i32, mut step: impl FnMut(i32)) {
    for turn in 0..times {
        step(turn);
    }
}

#[device]
fn compose<F: Fn(i32) -> i32, G: Fn(i32) -> i32>(first: F, second: &G, value: i32) -> i32 {
    second(first(value))
}

#[device]
fn negate(n: i32) -> i32 {
    -n
}

#[device]
fn closures(seed: i32, table: &[i32]) -> [i32; 7] {
    let mut total = 0;
    repeat(seed & 7, |turn| total += table[turn as usize]);
    let mut base = seed;
    let copied = move |n: i32| n + base;
    let mut counter = move || {
        base += 1;
        base
    };
    let counted = counter() * 100 + counter();
    base -= 50;
    let clipped = |n: i32| -> i32 {
        if n < 0 {
            return 0;
        }
        let inner = |(a, b): (i32, i32)| a * b + seed;
        inner((n, 2))
    };
    [total, copied(1), counted, base, clipped(seed), compose(copied, &clipped, 2), compose(negate, &copied, seed)]
}
against_rustc!(closures_capture_as_in_rust: closures -> 7);

#[derive(Clone, Copy, DeviceType)]
enum Problem {
    Negative,
    TooLarge(i32),
}

#[device]
fn look_up(at: i32, table: &[i32]) -> Result<i32, Problem> {
    match at {
        ..0 => Err(Problem::Negative),
        _ if at as usize >= table.len() => Err(Problem::TooLarge(at)),
        _ => Ok(table[at as usize]),
    }
}

#[device]
fn follow(at: i32, table: &[i32]) -> Result<i32, Problem> {
    Ok(look_up(look_up(at, table)?, table)? + 1000)
}

#[device]
fn positive(n: i32) -> Option<i32> {
    if n > 0 { Some(n) } else { None }
}

#[device]
fn count_down(mut n: i32, turns: &mut i32) -> Option<i32> {
    for _ in 0..3 {
        n = positive(n)? - 2;
        *turns += 1;
    }
    Some(n)
}

#[device]
fn early_returns(seed: i32, table: &[i32]) -> [i32; 3] {
    let followed = match follow(seed, table) {
        Ok(value) => value,
        Err(Problem::Negative) => -1,
        Err(Problem::TooLarge(at)) => at,
    };
    let mut turns = 0;
    let left = if let Some(left) = count_down(seed, &mut turns) { left } else { -9 };
    [followed, left, turns]
}
against_rustc!(the_question_mark_returns_early: early_returns -> 3);

#[kernel]
fn repeated_sum<T: Number, const TIMES: usize>(item: Item<1>, data: &mut [T]) {
    let [i] = item.id();
    let mut sum = T::ZERO;
    for _ in 0..TIMES {
        sum += data[i];
    }
    data[i] = sum;
}

fn each_instance_of_a_kernel_is_its_own(on: &Target) -> crate::Result {
    let mut bytes = on.queue.upload(&[1u8, 42])?;
    let mut reals = on.queue.upload(&[0.5f32])?;
    repeated_sum::<u8, 2>(&mut bytes).range(2).submit()?;
    repeated_sum::<u8, 3>(&mut bytes).range(2).submit()?;
    repeated_sum::<f32, 3>(&mut reals).range(1).submit()?;
    assert_eq!((bytes.to_vec()?, reals.to_vec()?), (vec![6, 252], vec![1.5]));
    Ok(())
}

fn an_inherent_method_is_never_passed_over_for_a_trait_s(on: &Target) -> crate::Result {
    #[device]
    #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
    struct Point(i32, i32);

    #[device]
    impl Point {
        fn max(self, other: Self) -> Self {
            Self(self.0.max(other.0), self.1.max(other.1))
        }
    }

    impl Point {
        fn min(self, other: Self) -> Self {
            Self(self.0.min(other.0), self.1.min(other.1))
        }
    }

    #[kernel]
    fn far_corner(_: Item<1>, y: &mut [i32]) {
        y[0] = Point(y[0], 0).max(Point(0, 9)).1;
    }

    #[kernel]
    fn near_corner(_: Item<1>, y: &mut [i32]) {
        y[0] = Point(y[0], 0).min(Point(0, 9)).1;
    }

    let mut y = [3];
    far_corner(&mut y).range(1).on(&on.queue).run()?;
    assert_eq!(y, [9]);
    let result = near_corner(&mut y).range(1).on(&on.queue).run();
    crate::compare::refused(result, ErrorKind::Compile, &["inherent `min` hides", file!()]);
    Ok(())
}
