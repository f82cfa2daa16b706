//! In each of these, device code cannot tell whether the host calls a method of `num-traits`.

#[falx::device]
trait Key {
    type Word: falx::__lang::num_traits::PrimInt;
}

mod of_an_associated_type {
    use falx::__lang::num_traits::PrimInt;

    #[falx::device]
    fn call<K: super::Key>(word: K::Word) -> u32 {
        word.trailing_zeros()
    }
}

mod of_a_known_number {
    use falx::__lang::num_traits::Zero;

    #[falx::device]
    fn call(x: f32) -> bool {
        x.is_zero()
    }
}

/// Whatever has `Euclid` has this too, so no call shows which of the two is in scope.
mod of_a_supertrait {
    trait Split {
        fn div_rem_euclid(&self, _: &u32) -> (u32, u32) {
            (1, 1)
        }
    }

    impl<T: std::ops::Div> Split for T {}

    #[falx::device]
    fn call(x: u32) -> (u32, u32) {
        x.div_rem_euclid(&2)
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
