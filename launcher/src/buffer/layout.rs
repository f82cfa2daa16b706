//! Where the elements of a buffer or view lie, whatever their type and dimensions, and how to walk two such at once.

use smallvec::SmallVec;

use super::{Footprint, Span};

/// The most axes of a walk: those of a view, and the bytes of an element.
pub(super) const MOST_AXES: usize = 5;

type Sizes = SmallVec<[usize; 4]>;

/// Public only so that sealed traits can name it.
#[derive(Clone)]
pub struct Layout<'a> {
    /// From the first element to the end of the last.
    pub(super) span: Span<'a>,
    /// The size of one.
    pub(super) element: usize,
    /// Empty for flat memory, which takes the shape of whatever it is copied to or from.
    pub(super) shape: Sizes,
    /// In elements.
    pub(super) strides: Sizes,
}

impl<'a> Layout<'a> {
    pub(super) fn flat(span: Span<'a>, element: usize) -> Self {
        Self { span, element, shape: Sizes::new(), strides: Sizes::new() }
    }

    pub(super) fn shaped(span: Span<'a>, element: usize, shape: &[usize], strides: &[usize]) -> Self {
        Self { span, element, shape: shape.into(), strides: strides.into() }
    }

    pub(super) fn is_flat(&self) -> bool {
        self.shape.is_empty()
    }

    /// How many elements it has, or `usize::MAX` if that is more.
    pub(super) fn count(&self) -> usize {
        if self.is_flat() { self.span.len as usize / self.element } else { product(&self.shape) }
    }

    /// Whether its span holds just its elements, with the last axis varying fastest.
    pub(super) fn is_dense(&self) -> bool {
        let is_in_place = |axis: usize| self.shape[axis] == 1 || self.strides[axis] == product(&self.shape[axis + 1..]);
        self.span.len == 0 || (0..self.shape.len()).all(is_in_place)
    }

    /// It must not be empty.
    pub(super) fn footprint(&self) -> Footprint {
        let axes = self.shape.iter().zip(&self.strides).map(|(&len, &stride)| (len as u64, stride as u64));
        Footprint::new(self.span.address(), self.span.len, axes)
    }

    /// Whether two of its indices name one element.
    pub(super) fn repeats_elements(&self) -> bool {
        let is_broadcast = self.shape.iter().zip(&self.strides).any(|(&len, &stride)| len > 1 && stride == 0);
        !self.is_dense() && (is_broadcast || self.footprint().meets_itself())
    }
}

fn product(sizes: &[usize]) -> usize {
    sizes.iter().fold(1, |product: usize, &size| product.saturating_mul(size))
}

/// One axis of a walk: its length, and the bytes that a step along it skips on each side.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub len: usize,
    pub from: usize,
    pub to: usize,
}

/// The way through the two sides of a copy that is not empty, in as few axes as will do.
pub(super) struct Walk {
    /// In the order in which the destination lies in memory.
    pub axes: SmallVec<[Axis; MOST_AXES]>,
    /// How many bytes are neighbours on both sides, at each place on those axes.
    pub run: usize,
}

impl Walk {
    /// Each side is its strides in elements, or none if it is flat.
    pub fn new(element: usize, shape: &[usize], from: &[usize], to: &[usize]) -> Self {
        let stride = |strides: &[usize], axis: usize| {
            element * strides.get(axis).copied().unwrap_or_else(|| product(&shape[axis + 1..]))
        };
        let long = (0..shape.len()).filter(|&axis| shape[axis] > 1);
        let mut axes: SmallVec<[Axis; MOST_AXES]> =
            long.map(|axis| Axis { len: shape[axis], from: stride(from, axis), to: stride(to, axis) }).collect();
        axes.push(Axis { len: element, from: 1, to: 1 });
        axes.rotate_right(1);
        axes[1..].sort_unstable_by_key(|axis| axis.to);
        axes.dedup_by(|outer, inner| {
            let continues = (outer.from, outer.to) == (inner.from * inner.len, inner.to * inner.len);
            inner.len *= if continues { outer.len } else { 1 };
            continues
        });
        let run = axes.remove(0).len;
        axes.reverse();
        Self { axes, run }
    }

    /// Calls `visit` with the offsets of each run on the two sides.
    pub fn for_each_run(&self, mut visit: impl FnMut(usize, usize)) {
        fn descend(axes: &[Axis], from: usize, to: usize, visit: &mut impl FnMut(usize, usize)) {
            let Some((axis, inner)) = axes.split_first() else { return visit(from, to) };
            (0..axis.len).for_each(|index| descend(inner, from + index * axis.from, to + index * axis.to, visit));
        }
        descend(&self.axes, 0, 0, &mut visit);
    }
}
