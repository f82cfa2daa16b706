//! In each of these, the device would call another method than the host, and no launch could find that out.

use falx::prelude::*;

#[derive(Clone, Copy, DeviceType)]
struct Counted(u32);

impl Counted {
    fn clone(&self) -> Self {
        Self(self.0 + 1)
    }
}

#[derive(DeviceType)]
struct Relay<I>(I);

#[device]
impl<I: Iterator> Iterator for Relay<I> {
    type Item = I::Item;
    fn next(&mut self) -> Option<I::Item> {
        self.0.next()
    }
}

impl<I: Iterator> Relay<I> {
    fn rev(self) -> Self {
        self
    }
}

mod own {
    use falx::prelude::*;

    #[derive(Default, DeviceType)]
    struct Origin(u32);

    trait Default {
        fn default() -> Self;
    }

    #[device]
    impl Default for Origin {
        fn default() -> Self {
            Self(1)
        }
    }
}

#[derive(DeviceType)]
struct Digest(u64);

#[device]
impl std::hash::Hasher for Digest {
    fn write(&mut self, _: &[u8]) {}
    fn finish(&self) -> u64 {
        self.0
    }
}

#[device]
trait Finish {
    fn finish(&self) -> u64;
}

#[device]
impl Finish for Digest {
    fn finish(&self) -> u64 {
        !self.0
    }
}

fn main() {}
