//! What a copy engine is told of a shaped view, so that it can move whole boxes of elements by itself.

use crate::{Panels, Param, Root, Scalar};

/// The matrices of a shaped view among the arguments, and the size of the boxes that are copied from them or to them.
///
/// A matrix is some *lines* of neighbouring elements. An operation names a box by three `u32`s: where it starts in its
/// first line, that line, and where its matrix starts in the root. The first counts elements and the last counts
/// [pieces](Self::PIECE). Both are on a piece's boundary, and the box's first element is inside the matrix or past its end.
///
/// A back end describes each of a kernel's maps to its device at every launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ArrayMap {
    /// An argument that is [regular](Self::is_regular) in every launch.
    pub root: Root,
    /// The type of its elements, of up to 4 bytes.
    pub element: Scalar,
    /// The elements in a line.
    pub line_len: Size,
    /// The lines in a matrix.
    pub lines: Size,
    /// The elements from the start of one line to that of the next. It means nothing if there is only one.
    pub pitch: Size,
    /// A box as it lies in local memory, which is one panel of up to [`MOST_LINES`](Self::MOST_LINES).
    pub panel: Panels,
}

impl ArrayMap {
    /// The bytes that every line starts at a multiple of.
    pub const PIECE: u32 = 16;

    /// The most lines in a box.
    pub const MOST_LINES: u32 = 256;

    /// Whether maps can describe a view of elements of `size` bytes, provided that it starts at a multiple of a piece.
    #[inline]
    pub fn is_regular(size: usize, shape: &[usize], strides: &[usize], is_written: bool) -> bool {
        /// These keep every coordinate of a box within an `i32`.
        const LONGEST_AXIS: usize = 1 << 30;
        const MOST_AXIS_BYTES: u64 = 1 << 32;

        let is_whole = |elements: usize| elements.wrapping_mul(size).is_multiple_of(Self::PIECE as usize);
        let is_regular_axis = |(&len, &stride): (&usize, &usize)| {
            let bytes = (len as u64).saturating_mul(stride as u64).saturating_mul(size as u64);
            let is_aligned = match stride {
                // A store writes whole pieces, even at the end of a line.
                1 => !is_written || is_whole(len),
                _ => stride > 0 && is_whole(stride),
            };
            len == 1 && stride != 1 || (1..=LONGEST_AXIS).contains(&len) && is_aligned && bytes <= MOST_AXIS_BYTES
        };
        strides.iter().filter(|&&stride| stride == 1).count() == 1 && shape.iter().zip(strides).all(is_regular_axis)
    }

    /// The elements in a line of a box.
    pub const fn box_len(self) -> u32 {
        self.panel.width / self.element.size()
    }
}

/// A length or a stride that the host knows at each launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Size {
    /// The kernel is compiled for it.
    Known(u64),
    /// It is this field of the parameter block.
    Param(Param),
}

impl Size {
    /// Its value in a launch with this parameter block.
    ///
    /// # Panics
    /// If the block is too short.
    pub fn in_launch(self, parameters: &[u8]) -> u64 {
        match self {
            Self::Known(size) => size,
            Self::Param(param) => param.read(parameters).expect("a launch has all of its parameters").bits(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_view_is_regular_if_it_has_lines_and_each_starts_a_piece() {
        let of_halves = |shape: &[usize], strides: &[usize]| ArrayMap::is_regular(2, shape, strides, false);
        assert!(of_halves(&[5, 3], &[8, 1]) && of_halves(&[3, 5], &[1, 8]) && of_halves(&[1, 1, 3], &[0, 3, 1]));
        assert!(of_halves(&[4, 5, 8], &[8, 32, 1]));

        assert!(!of_halves(&[5, 3], &[12, 1]) && !of_halves(&[2, 5, 3], &[44, 8, 1]));
        assert!(!of_halves(&[5, 3], &[0, 1]) && !of_halves(&[5, 3], &[32, 8]) && !of_halves(&[2, 5, 1], &[1, 8, 1]));
        assert!(!of_halves(&[0, 3], &[8, 1]) && !of_halves(&[5, 0], &[8, 1]));
        assert!(!of_halves(&[1, 1 << 31], &[0, 1]) && !of_halves(&[1 << 20, 8], &[1 << 12, 1]));
    }

    #[test]
    fn a_written_view_must_also_end_each_line_with_a_piece() {
        assert!(ArrayMap::is_regular(4, &[5, 4], &[8, 1], true));
        assert!(!ArrayMap::is_regular(4, &[5, 6], &[8, 1], true));
    }
}
