//! Functions applied to each element.

use falx::__lang::Lent;
use falx::prelude::*;
use falx::{AsView, AsViewMut, Result};

use crate::function::Borrowed;
use crate::{Element, Function, Map, Zip, check_len};

/// Sets `out[i]` to `function(input[i])`. It needs no scratch memory.
///
/// See [`Map`] for an example.
pub fn map<A: Element, R: Element>(
    function: impl Function<OnDevice: Map<A, Output = R>>,
    input: &impl AsView<A>,
    out: &mut impl AsViewMut<R>,
) -> Result<Event> {
    let input = input.as_view();
    let mut out = out.as_view_mut();
    check_len("map", "out", out.len(), input.len())?;
    map_each(Lent(&function), &input, &mut out).range(input.len()).submit()
}

/// Sets `out[i]` to `function(a[i], b[i])`. It needs no scratch memory.
///
/// See [`function!`](crate::function) for an example.
pub fn zip<A: Element, B: Element, R: Element>(
    function: impl Function<OnDevice: Zip<A, B, Output = R>>,
    a: &impl AsView<A>,
    b: &impl AsView<B>,
    out: &mut impl AsViewMut<R>,
) -> Result<Event> {
    let a = a.as_view();
    let b = b.as_view();
    let mut out = out.as_view_mut();
    check_len("zip", "b", b.len(), a.len())?;
    check_len("zip", "out", out.len(), a.len())?;
    zip_each(Lent(&function), &a, &b, &mut out).range(a.len()).submit()
}

#[kernel]
fn map_each<A: Element, R: Element, F: Map<A, Output = R>>(
    item: Item<1>,
    function: Borrowed<'_, F>,
    input: &[A],
    out: &mut [R],
) {
    let [i] = item.id();
    out[i] = function.apply(input[i]);
}

#[kernel]
fn zip_each<A: Element, B: Element, R: Element, F: Zip<A, B, Output = R>>(
    item: Item<1>,
    function: Borrowed<'_, F>,
    a: &[A],
    b: &[B],
    out: &mut [R],
) {
    let [i] = item.id();
    out[i] = function.apply(a[i], b[i]);
}
