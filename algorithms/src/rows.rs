//! A reduction of each row of a matrix.
//!
//! A team reduces a row. Where rows are too few to fill the device, or very long, it reduces a part of one, and the
//! parts' results are the rows of another matrix.

use falx::prelude::*;
use falx::{AsViewMut, Result, ShapedView};

use crate::accumulator::{Accumulator, OwnType, accumulate};
use crate::team::{Teams, reduce_share, reduce_team};
use crate::tile::groups_to_fill;
use crate::{Element, Operator, check_len, runs};

/// The most operands that one item combines, which keeps a sum of floats accurate.
const MOST_EACH: usize = 4096;
/// With fewer rows than this, an item for each would leave most of a group idle.
const MANY_ROWS: usize = 64;

/// Sets `out[i]` to the combination of row `i`, in order. For the columns, pass the view's
/// [`transpose`](ShapedView::transpose).
///
/// The result is the same from run to run on one device. Scratch memory is an element for each part of a row, if the
/// rows are few or long.
///
/// ```
/// # use falx::prelude::*;
/// use falx_algorithms::{Max, Sum, reduce_rows};
///
/// let queue = Device::best()?.queue()?;
/// let (matrix, mut sums, mut greatest) = (queue.upload(&[1, 8, 3, 4, 5, 6])?, queue.zeros(2)?, queue.zeros(3)?);
/// reduce_rows(Sum, matrix.shaped([2, 3])?, &mut sums)?;
/// reduce_rows(Max, matrix.shaped([2, 3])?.transpose(), &mut greatest)?;
/// assert_eq!((sums.to_vec()?, greatest.to_vec()?), (vec![12, 15], vec![4, 8, 6]));
/// # Ok::<(), falx::Error>(())
/// ```
pub fn reduce_rows<T: Element, O: Operator<T>>(
    operator: O,
    input: ShapedView<'_, T, 2>,
    out: &mut impl AsViewMut<T>,
) -> Result<Event> {
    let out = out.as_view_mut();
    check_len("a reduction of rows", "out", out.len(), input.shape()[0])?;
    accumulate!(|accumulator, operator: O| reduce_in(accumulator, accumulator, operator, input, out))
}

/// `reading` widens the input, and `writing` narrows the results.
fn reduce_in<T: Element, A: Element, R: Element>(
    reading: impl Accumulator<T, A>,
    writing: impl Accumulator<R, A>,
    operator: impl Operator<A>,
    input: ShapedView<'_, T, 2>,
    mut out: ViewMut<'_, R>,
) -> Result<Event> {
    let [rows, len] = input.shape();
    let (teams, part) = divide(out.queue(), input.shape(), input.strides());
    let parts = len.div_ceil(part).max(1);
    let space = NdRange::new([parts, teams.items(rows)], [1, teams.group]);
    let width = Const(teams.width);
    let cells = Local::new(teams.group);
    if parts == 1 {
        return reduce_parts(reading, writing, operator, width, part, input, &mut out, cells).range(space).submit();
    }
    let mut partial = out.queue().allocate::<A>(rows.saturating_mul(parts))?;
    reduce_parts(reading, OwnType, operator, width, part, input, &mut partial, cells).range(space).submit()?;
    reduce_in(OwnType, writing, operator, partial.shaped([rows, parts])?, out)
}

/// The teams for a matrix, and the length of the part of a row that each takes.
fn divide(queue: &Queue, [rows, len]: [usize; 2], [down, across]: [usize; 2]) -> (Teams, usize) {
    // Where columns are what lies together in memory, so do the loads of items that each take a row.
    let is_by_columns = down < across && rows >= MANY_ROWS;
    let teams = Teams::for_len(queue, if is_by_columns { 1 } else { len });
    let groups = teams.items(rows.max(1)) / teams.group;
    let (fewest_each, most_each) = match runs::suit(queue) {
        // The next row then finds its elements in the cache.
        true if is_by_columns => (64, 64),
        true => (MOST_EACH, MOST_EACH),
        false if len <= 16 * teams.width => (16, 16),
        false => (if is_by_columns { 8 } else { 1 }, MOST_EACH),
    };
    let parts = groups_to_fill(queue).div_ceil(groups);
    (teams, teams.width * len.div_ceil(parts * teams.width).clamp(fewest_each, most_each))
}

#[kernel]
fn reduce_parts<T: Element, A: Element, R: Element, C: Accumulator<T, A>, W: Accumulator<R, A>, O: Operator<A>>(
    item: NdItem<2>,
    reading: C,
    writing: W,
    operator: O,
    width: Const<usize>,
    full: usize,
    input: &Shaped<T, 2>,
    out: &mut [R],
    mut cells: Local<A>,
) {
    let [part, position] = item.id();
    let [parts, _] = item.range();
    let [rows, columns] = input.shape();
    let row = position / width.0;
    let member = position % width.0;
    let first = part * full;
    let len = if row < rows { columns.saturating_sub(first).min(full) } else { 0 };
    let share = reduce_share(operator, (member, width.0), len, |at| reading.widen(input[[row, first + at]]));
    let result = reduce_team(item, operator, width.0, &mut cells[..], share);
    if member == 0 && row < rows {
        out[row * parts + part] = writing.narrow(result);
    }
}
