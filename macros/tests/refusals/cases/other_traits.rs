//! In each of these, the host calls another trait's method than that of the `#[device] impl`, or may.

use falx::prelude::*;

mod engine {
    pub trait Draw {
        fn draw(&mut self) -> u32;
        fn fill<T: From<u8>>(&self) -> T;
    }
}

#[derive(DeviceType)]
struct Die<T>(T);

#[device]
impl<T> engine::Draw for Die<T> {
    fn draw(&mut self) -> u32 {
        1
    }

    fn fill<U: From<u8>>(&self) -> U {
        U::from(1)
    }
}

mod of_the_type {
    trait Paint {
        fn draw(&mut self) -> u32 {
            2
        }
    }
    impl Paint for super::Die<u8> {}

    #[falx::device]
    fn call(mut die: super::Die<u8>) -> u32 {
        die.draw()
    }
}

mod with_device {
    #[falx::device]
    trait Paint {
        fn draw(&mut self) -> u32;
    }

    #[falx::device]
    impl<T> Paint for super::Die<T> {
        fn draw(&mut self) -> u32 {
            2
        }
    }

    #[falx::device]
    fn call(mut die: super::Die<u8>) -> u32 {
        die.draw()
    }
}

mod of_every_type {
    trait Paint {
        fn draw(&mut self) -> u32 {
            2
        }
    }
    impl<T> Paint for T {}

    #[falx::device]
    fn call(mut die: super::Die<u8>) -> u32 {
        die.draw()
    }
}

mod of_all_that_draw {
    trait Paint {
        fn draw(&mut self) -> u32 {
            2
        }
    }
    impl<T: super::engine::Draw> Paint for T {}

    #[falx::device]
    fn call(mut die: super::Die<u8>) -> u32 {
        die.draw()
    }
}

mod generic {
    use super::engine::Draw;

    #[falx::device]
    fn call(die: super::Die<u8>) -> u32 {
        die.fill()
    }
}

mod like_an_operator {
    trait Saturate {
        fn add(self, other: u8) -> u8;
    }

    impl Saturate for u8 {
        fn add(self, other: u8) -> u8 {
            self.saturating_add(other)
        }
    }

    #[falx::device]
    fn call(x: u8) -> u8 {
        x.add(1)
    }
}

mod like_num_traits {
    trait Zero: falx::__lang::num_traits::Zero {
        fn zero() -> Self;
    }

    impl Zero for f64 {
        fn zero() -> Self {
            1.0
        }
    }

    #[falx::device]
    fn call<T: Zero>() -> T {
        <T as Zero>::zero()
    }

    trait One {
        fn one() -> Self;
    }

    #[falx::device]
    fn unrelated<T: One>() -> T {
        One::one()
    }
}

fn main() {}
