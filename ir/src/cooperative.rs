//! The operations of cooperative matrices: matrix units that do not tell which lane holds which element.
//!
//! So no value stands for their sums. Each subgroup keeps numbered sets of those, as it would registers, and an item sees
//! an element only once it has been stored. Factors are read from local memory, in lines of one pitch.

use crate::{Const, Factors};

/// The cooperative matrices that a target has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cooperative {
    /// The items in a subgroup. A group of any multiple of this has only full ones.
    pub(crate) lanes: u32,
    /// The rows and columns of a block of sums.
    pub(crate) block: [u32; 2],
    /// The inner dimension of one step, for each of [`FORMATS`](Self::FORMATS) that it multiplies.
    depths: [Option<u32>; 3],
}

impl Cooperative {
    const FORMATS: [Factors; 3] = [Factors::F16, Factors::Bf16, Factors::I8];

    /// Every place and every pitch is a multiple of this many bytes.
    pub const ALIGNMENT: u32 = 16;

    /// Chooses among the products that a subgroup of so many lanes can do, each with its rows, columns and depth.
    ///
    /// All formats share one size of block: that which serves the most, and then the largest.
    pub fn choose(lanes: u32, products: &[(Factors, [u32; 3])]) -> Option<Self> {
        let is_usable = |(format, sides): &&(Factors, [u32; 3])| {
            sides.iter().all(|side| side.is_power_of_two() && (Self::ALIGNMENT / format.size()..=64).contains(side))
        };
        let usable = || products.iter().filter(is_usable);
        let with_block = |block: [u32; 2]| {
            let depth = |format| usable().filter(|it| it.0 == format && it.1[..2] == block).map(|it| it.1[2]).max();
            Self { lanes, block, depths: Self::FORMATS.map(depth) }
        };
        let formats = |units: &Self| units.depths.iter().flatten().count();
        let choices = usable().map(|&(_, [rows, columns, _])| with_block([rows, columns]));
        let choices = choices.filter(|units| lanes.is_power_of_two() && formats(units) > 0);
        choices.max_by_key(|units| (formats(units), units.block[0] * units.block[1]))
    }

    /// The inner dimension of one step, if it multiplies this format.
    pub fn depth(self, format: Factors) -> Option<u32> {
        self.depths[Self::FORMATS.iter().position(|&known| known == format)?]
    }
}

/// What a [`MatrixOp::Cooperative`](crate::MatrixOp::Cooperative) does. The lanes of a subgroup name the same places.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CooperativeOp {
    /// Gives the `u32` id of the item's subgroup, which has this many lanes. Which items share one is unspecified.
    Subgroup(u32),
    /// Sets sums to their [start](Sums::start).
    Clear(Sums),
    /// Adds a product to sums. The places are those of the subgroup's first row of the left factor, and of its first
    /// column of the right.
    Multiply {
        /// What it is added to.
        sums: Sums,
        /// Its inner dimension, in steps.
        steps: u32,
        /// How the left factor and the right lie in local memory.
        factors: [Lines; 2],
    },
    /// Writes one block of sums to local memory, row by row.
    Store {
        /// Those that it is among.
        sums: Sums,
        /// Its position among the subgroup's blocks.
        block: [u32; 2],
        /// The bytes from one row to the next.
        pitch: u32,
    },
}

/// A set of sums, of which each subgroup has its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sums {
    /// Tells it from the kernel's other sets.
    pub number: u32,
    /// The format of its factors.
    pub format: Factors,
    /// The items in a subgroup.
    pub lanes: u32,
    /// The rows and columns of a block.
    pub block: [u32; 2],
    /// The inner dimension of one step.
    pub depth: u32,
    /// How many blocks a subgroup has along each axis.
    pub counts: [u32; 2],
    /// The rows, and the columns, from one of those to the next.
    pub spacing: [u32; 2],
}

impl Sums {
    /// The sum of no terms, which changes nothing that it is added to. Among floats, that is minus zero.
    pub fn start(self) -> Const {
        let ty = self.format.sum();
        if ty.is_float() { Const::float(ty, -0.0) } else { Const::int(ty, 0) }
    }
}

/// How a factor lies in local memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lines {
    /// The bytes from one to the next.
    pub pitch: u32,
    /// Whether they run across the inner dimension, and not along it.
    pub transposed: bool,
}

impl Lines {
    /// The bytes from an element to that for the sum's next row or column, and to the next along the inner dimension.
    pub const fn strides(self, format: Factors) -> [u32; 2] {
        if self.transposed { [format.size(), self.pitch] } else { [self.pitch, format.size()] }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Factors::{Bf16, F16, I8, Tf32};

    #[test]
    fn the_block_that_serves_the_most_formats_is_chosen_and_then_the_largest() {
        let listed = [(F16, [16, 8, 16]), (F16, [16, 16, 8]), (F16, [16, 16, 16]), (F16, [32, 32, 16])];
        assert_eq!(Cooperative::choose(32, &listed).unwrap().block, [32, 32]);
        let units = Cooperative::choose(32, &[&listed[..], &[(I8, [16, 16, 32])]].concat()).unwrap();
        assert_eq!(units.block, [16, 16]);
        assert_eq!([F16, Bf16, I8].map(|format| units.depth(format)), [Some(16), None, Some(32)]);
    }

    #[test]
    fn a_block_whose_lines_would_not_be_aligned_is_passed_over() {
        let listed = [(I8, [8, 8, 8]), (F16, [4, 4, 4]), (F16, [24, 16, 16]), (Tf32, [16, 16, 8])];
        assert_eq!(Cooperative::choose(8, &listed), None);
    }
}
