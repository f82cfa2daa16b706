//! Many reductions in one launch, each by a *team* of neighbouring items. A group has one team or several.

use falx::prelude::*;

use crate::tile::GROUP;
use crate::{Operator, runs};

/// The items of a group on a CPU, where a core takes a whole group and even a few teams should reach every core.
const CPU_GROUP: usize = 8;

/// The shape of a launch by teams.
#[derive(Clone, Copy)]
pub(crate) struct Teams {
    /// The items in a team: a power of two.
    pub width: usize,
    pub group: usize,
}

impl Teams {
    /// Teams for about `len` operands each. There are few widths, since each is compiled apart.
    pub(crate) fn for_len(queue: &Queue, len: usize) -> Self {
        if runs::suit(queue) {
            return Self { width: 1, group: CPU_GROUP };
        }
        let width = match len {
            ..8 => 1,
            8..64 => 8,
            64..2048 => 32,
            2048.. => GROUP,
        };
        Self { width, group: GROUP }
    }

    /// The items of `count` teams, in whole groups.
    pub(crate) fn items(self, count: usize) -> usize {
        count.saturating_mul(self.width).checked_next_multiple_of(self.group).unwrap_or(usize::MAX)
    }
}

/// The result for one member's share of a team's `len` operands. The shares are in order, if the operator minds.
#[device]
pub(crate) fn reduce_share<A: Copy, O: Operator<A>>(
    operator: O,
    (member, width): (usize, usize),
    len: usize,
    operand: impl Fn(usize) -> A,
) -> A {
    let each = len.div_ceil(width);
    // Neighbours that take neighbouring operands share their loads.
    let (first, step, count) = if O::COMMUTATIVE {
        (member, width, len.saturating_sub(member).div_ceil(width))
    } else {
        (member * each, 1, len.saturating_sub(member * each).min(each))
    };
    let mut result = operator.identity();
    for nth in 0..count {
        result = operator.combine(result, operand(first + nth * step));
    }
    result
}

/// Combines the members' shares in order, and gives that to the first member. `cells` has one for each item of the
/// group. It holds barriers, unless a team is one item.
#[device]
pub(crate) fn reduce_team<A: Copy, O: Operator<A>, const D: usize>(
    item: NdItem<D>,
    operator: O,
    width: usize,
    cells: &mut [A],
    share: A,
) -> A {
    let lane = item.linear_local_id() % cells.len();
    let mut result = share;
    #[unroll]
    for level in 0..width.trailing_zeros() {
        let distance = 1usize << level;
        // A member hands its result on just once, so no cell is written after it has been read.
        if lane % (2 * distance) == distance {
            cells[lane] = result;
        }
        item.barrier();
        if lane.is_multiple_of(2 * distance) {
            result = operator.combine(result, cells[(lane + distance) % cells.len()]);
        }
    }
    result
}
