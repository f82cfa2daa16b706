//! Selection by runs: one pass counts what each keeps, and a second copies that to its place.

use falx::__lang::Lent;
use falx::Result;
use falx::prelude::*;

use super::scan::{RUN, total_runs};
use super::{each_element, one_each};
use crate::function::Borrowed;
use crate::operator::Count;
use crate::select::KeptBy;
use crate::{Element, Function, Map, inclusive_scan_in_place};

pub(crate) fn select<T: Element>(
    keep: impl Function<OnDevice: Map<T, Output = bool>>,
    input: View<'_, T>,
    mut out: ViewMut<'_, T>,
    mut count: ViewMut<'_, usize>,
) -> Result<Event> {
    let (runs, space) = one_each(input.len(), RUN);
    let mut ends = out.queue().allocate::<usize>(runs)?;
    total_runs(Lent(&KeptBy(&keep)), Count, &input, &mut ends).range(space).submit()?;
    inclusive_scan_in_place(Count, &mut ends)?;
    select_runs(Lent(&keep), &input, &ends, &mut out, &mut count).range(space).submit()
}

#[kernel]
fn select_runs<T: Element, F: Map<T, Output = bool>>(
    item: NdItem<1>,
    keep: Borrowed<'_, F>,
    input: &[T],
    ends: &[usize],
    out: &mut [T],
    count: &mut [usize],
) {
    let [number] = item.id();
    let mut next = if number == 0 { 0 } else { ends[number - 1] };
    let end = ends[number].min(out.len());
    // A branch on the test would often be mispredicted. So every element is stored, and the next replaces one that fails.
    each_element(input, number, RUN, |_, element| {
        if next < end {
            // SAFETY: `end` is within `out`.
            unsafe { *out.get_unchecked_mut(next) = element };
        }
        next += keep.apply(element) as usize;
    });
    if number + 1 == ends.len() {
        count[0] = ends[number];
    }
}
