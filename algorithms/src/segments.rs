//! A reduction of each segment of an array, as of the rows of a sparse matrix.
//!
//! A team reduces a segment. The host does not know their lengths, and one may be most of the input. So a first launch
//! reduces each *block* of the input that lies within one segment, and a team takes those results in place of the
//! blocks. No team then has more than a few times the square root of the input to do.

use falx::prelude::*;
use falx::{AsView, AsViewMut, Result};

use crate::accumulator::{Accumulator, accumulate};
use crate::search::count_leading;
use crate::team::{Teams, reduce_share, reduce_team};
use crate::{Element, Operator, check_len};

/// A block has at least 2 to this power elements.
const LEAST_BLOCK_BITS: u32 = 10;

/// An integer type in which segments are marked: one of 32 or 64 bits.
#[device]
pub trait Offset: Element {
    /// The index that it stands for. That of a negative number is beyond any buffer.
    fn to_index(self) -> usize;
}

macro_rules! offsets {
    ($($ty:ident)*) => {$(
        #[device]
        impl Offset for $ty {
            fn to_index(self) -> usize {
                self as usize
            }
        }
    )*};
}
offsets!(u32 i32 u64 i64 usize isize);

/// Sets `out[i]` to the combination of `input[offsets[i]..offsets[i + 1]]`, in order. So `offsets` has one element
/// more than `out`, and an empty segment gives the operator's identity. Offsets that fall, or pass the end of the
/// input, are a fault.
///
/// The result is the same from run to run on one device. Scratch memory is at most an element for each 1,024.
///
/// ```
/// # use falx::prelude::*;
/// use falx_algorithms::{Sum, reduce_segments};
///
/// let queue = Device::best()?.queue()?;
/// let mut sums = queue.zeros(3)?;
/// reduce_segments(Sum, &queue.upload(&[1, 2, 3, 4, 5])?, &queue.upload(&[0u32, 2, 2, 5])?, &mut sums)?;
/// assert_eq!(sums.to_vec()?, [3, 0, 12]);
/// # Ok::<(), falx::Error>(())
/// ```
pub fn reduce_segments<T: Element, I: Offset, O: Operator<T>>(
    operator: O,
    input: &impl AsView<T>,
    offsets: &impl AsView<I>,
    out: &mut impl AsViewMut<T>,
) -> Result<Event> {
    let offsets = offsets.as_view();
    let out = out.as_view_mut();
    check_len("a reduction of segments", "offsets", offsets.len(), out.len() + 1)?;
    accumulate!(|accumulator, operator: O| reduce_in(accumulator, operator, input.as_view(), offsets, out))
}

fn reduce_in<T: Element, A: Element, I: Offset>(
    accumulator: impl Accumulator<T, A>,
    operator: impl Operator<A>,
    input: View<'_, T>,
    offsets: View<'_, I>,
    mut out: ViewMut<'_, T>,
) -> Result<Event> {
    let block_bits = (input.len().max(1).ilog2() / 2).max(LEAST_BLOCK_BITS);
    let blocks = input.len() >> block_bits;
    let mut totals = out.queue().allocate::<A>(blocks)?;
    if blocks > 0 {
        let teams = Teams::for_len(out.queue(), 1 << LEAST_BLOCK_BITS);
        let cells = Local::new(teams.group);
        reduce_blocks(accumulator, operator, Const(teams.width), block_bits, &input, &offsets, &mut totals, cells)
            .range(NdRange::new([teams.items(blocks)], [teams.group]))
            .submit()?;
    }
    let teams = Teams::for_len(out.queue(), input.len() / out.len().max(1));
    let space = NdRange::new([teams.items(out.len())], [teams.group]);
    let cells = Local::new(teams.group);
    reduce_each_segment(
        accumulator,
        operator,
        Const(teams.width),
        block_bits,
        &input,
        &offsets,
        &totals,
        &mut out,
        cells,
    )
    .range(space)
    .submit()
}

/// A block that is not within one segment is not read.
#[kernel]
fn reduce_blocks<T: Element, A: Element, I: Offset, C: Accumulator<T, A>, O: Operator<A>>(
    item: NdItem<1>,
    accumulator: C,
    operator: O,
    width: Const<usize>,
    block_bits: u32,
    input: &[T],
    offsets: &[I],
    totals: &mut [A],
    mut cells: Local<A>,
) {
    let [position] = item.id();
    let block = position / width.0;
    let member = position % width.0;
    let start = block << block_bits;
    let end = (block + 1) << block_bits;
    let next = count_leading(offsets, |offset| offset.to_index() <= start);
    let is_within = block < totals.len() && next > 0 && next < offsets.len() && offsets[next].to_index() >= end;
    let len = if is_within { end - start } else { 0 };
    let share = reduce_share(operator, (member, width.0), len, |at| accumulator.widen(input[start + at]));
    let total = reduce_team(item, operator, width.0, &mut cells[..], share);
    if member == 0 && block < totals.len() {
        totals[block] = total;
    }
}

#[kernel]
fn reduce_each_segment<T: Element, A: Element, I: Offset, C: Accumulator<T, A>, O: Operator<A>>(
    item: NdItem<1>,
    accumulator: C,
    operator: O,
    width: Const<usize>,
    block_bits: u32,
    input: &[T],
    offsets: &[I],
    totals: &[A],
    out: &mut [T],
    mut cells: Local<A>,
) {
    let [position] = item.id();
    let segment = position / width.0;
    let member = position % width.0;
    let (start, end) =
        if segment < out.len() { (offsets[segment].to_index(), offsets[segment + 1].to_index()) } else { (0, 0) };
    let len = input.len();
    assert!(
        start <= end && end <= len,
        "segment {segment} is {start}..{end}, but offsets must rise and be at most {len}"
    );

    // Its operands are the elements before its first whole block, those blocks, and the elements after them.
    let first_block = (start + (1 << block_bits) - 1) >> block_bits;
    let blocks = (end >> block_bits).saturating_sub(first_block);
    let head = (first_block << block_bits) - start;
    let skipped = (blocks << block_bits) - blocks;
    let share = reduce_share(operator, (member, width.0), end - start - skipped, |at| {
        if at.wrapping_sub(head) < blocks {
            totals[first_block + (at - head)]
        } else {
            accumulator.widen(input[start + at + if at < head { 0 } else { skipped }])
        }
    });
    let result = reduce_team(item, operator, width.0, &mut cells[..], share);
    if member == 0 && segment < out.len() {
        out[segment] = accumulator.narrow(result);
    }
}
