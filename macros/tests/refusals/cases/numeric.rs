//! In each of these, the host calls another method than that of `num-traits`, or device code cannot tell.

#[falx::device]
trait Key {
    type Word: falx::__lang::num_traits::PrimInt;
}

mod not_imported {
    trait Ends {
        fn trailing_zeros(self) -> u32;
    }

    impl<T: falx::__lang::num_traits::PrimInt> Ends for T {
        fn trailing_zeros(self) -> u32 {
            0
        }
    }

    #[falx::device]
    fn call<K: super::Key>(word: K::Word) -> u32 {
        word.trailing_zeros()
    }
}

mod more_direct {
    use falx::__lang::num_traits::Zero;

    trait Nearly {
        fn is_zero(self) -> bool;
    }

    impl Nearly for f32 {
        fn is_zero(self) -> bool {
            self.abs() < 0.5
        }
    }

    #[falx::device]
    fn call(x: f32) -> bool {
        x.is_zero()
    }

    fn of_the_crate() -> f32 {
        Zero::zero()
    }
}

mod of_every_type {
    trait Invert: Sized {
        fn inv(self) -> Self {
            self
        }
    }

    impl<T> Invert for T {}

    #[falx::device]
    fn call(x: f32) -> f32 {
        x.inv()
    }
}

mod trait_like_a_type {
    use falx::__lang::num_traits::Float;

    #[falx::device]
    fn call(x: f32) -> f32 {
        Float::sin(x)
    }
}

mod renamed {
    use falx::__lang::num_traits::PrimInt as Word;

    #[falx::device]
    fn call<T: Word>(x: T) -> T {
        x.unsigned_shl(1)
    }
}

fn main() {}
