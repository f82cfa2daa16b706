//! A stream of random numbers for each work-item.

use falx::cast;
use falx::prelude::*;

use crate::random::{Random, philox};

/// Random numbers that depend only on a seed and the stream's number, for a kernel or the host to draw one by one.
///
/// Give each work-item the stream of its own id. It needs no memory and no set-up, and different streams are
/// independent. Uniform draws are the same on every device: of one type, they are what [`random`](crate::random())
/// fills a buffer with. The others differ by the device's error in `ln`, `sqrt` and `cos`. It is not for cryptography.
///
/// ```
/// use falx::prelude::*;
/// use falx_algorithms::RandomStream;
///
/// #[kernel]
/// fn walk(item: Item<1>, seed: u64, places: &mut [f32]) {
///     let [i] = item.id();
///     let mut random = RandomStream::new(seed, i as u64);
///     places[i] = (0..100).map(|_| random.normal::<f32>()).sum();
/// }
///
/// let mut places = vec![0.0; 1000];
/// walk(42, &mut places).range(1000).run()?;
/// let variance = places.iter().map(|place| place * place).sum::<f32>() / 1000.0;
/// assert!((80.0..120.0).contains(&variance));
/// # Ok::<(), falx::Error>(())
/// ```
#[device]
#[derive(Clone, Debug)]
pub struct RandomStream {
    seed: u64,
    stream: u64,
    /// How many words have been drawn.
    position: u64,
    /// What is left of the block of four that the position is in, the next first.
    words: (u32, u32, u32, u32),
}

#[device]
impl RandomStream {
    /// The start of a stream.
    pub fn new(seed: u64, stream: u64) -> Self {
        Self { seed, stream, position: 0, words: (0, 0, 0, 0) }
    }

    /// A stream from a [`position`](Self::position) on, to go on with in another launch. It takes constant time.
    pub fn at(seed: u64, stream: u64, position: u64) -> Self {
        let mut random = Self { position: position & !3, ..Self::new(seed, stream) };
        for _ in 0..position & 3 {
            random.word();
        }
        random
    }

    /// How many words of 32 bits it has given. A uniform or exponential draw takes one, or two for a type that is
    /// wider, and a normal draw takes twice that.
    pub fn position(&self) -> u64 {
        self.position
    }

    fn word(&mut self) -> u32 {
        if self.position & 3 == 0 {
            let [low, high] = halves(self.position >> 2);
            let [first, second] = halves(self.stream);
            let [a, b, c, d] = philox([low, high, first, second], halves(self.seed));
            self.words = (a, b, c, d);
        }
        let (word, b, c, d) = self.words;
        self.words = (b, c, d, 0);
        self.position = self.position.wrapping_add(1);
        word
    }

    /// An integer from its whole range, or a float in `0.0..1.0`.
    pub fn uniform<T: Random>(&mut self) -> T {
        let low = self.word() as u64;
        T::from_random(if size_of::<T>() > 4 { low | (self.word() as u64) << 32 } else { low })
    }

    /// An integer in `0..end`, with no bias. It may take more than one word, and it panics if `end` is zero.
    pub fn below(&mut self, end: u32) -> u32 {
        assert!(end != 0, "there is no number below 0 to draw");
        // Lemire's method: the low word of the product shows a draw that would favour some results.
        loop {
            let product = self.word() as u64 * end as u64;
            if product as u32 >= end || product as u32 >= end.wrapping_neg() % end {
                return (product >> 32) as u32;
            }
        }
    }

    /// A finite float from the exponential distribution whose mean is 1.
    pub fn exponential<T: Float + Random>(&mut self) -> T {
        -(-self.uniform::<T>()).ln_1p()
    }

    /// A finite float from the normal distribution whose mean is 0 and whose variance is 1.
    ///
    /// It is the transform of Box and Muller, which reaches 5.7 in `f32` and 8.5 in `f64`.
    pub fn normal<T: Float + Random>(&mut self) -> T {
        let radius = (cast::<T>(2) * self.exponential::<T>()).sqrt();
        radius * (cast::<T>(std::f64::consts::TAU) * self.uniform::<T>()).cos()
    }
}

#[device]
fn halves(wide: u64) -> [u32; 2] {
    [wide as u32, (wide >> 32) as u32]
}
