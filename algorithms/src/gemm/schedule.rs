//! Chooses a product's kernel and its tiles.

use falx::backend::ir::Matrices;
use falx::prelude::*;
use falx::{Result, ShapedView, ShapedViewMut};

use super::epilogue::Epilogue;
use super::kernels::{copy_tiles, multiply_row, multiply_tiles};
use super::sums::Summation;
use crate::Element;

/// The bytes that lines must be a multiple of apart, for matrix units to be fed at full speed.
const ALIGNMENT: usize = 16;

/// A factor is worth copying to align it if each of its elements is used this often.
const USES_WORTH_A_COPY: usize = 256;

/// The axes of a batch whose matrices are transposed.
const TURNED: [usize; 3] = [0, 2, 1];

/// With no more for each item, a compute unit runs two groups of 256, and one works while the other waits.
const REGISTERS_FOR_TWO_GROUPS: u32 = 128;

/// Batches of matrices whose shapes agree.
pub(crate) struct Operands<'a, T, C, O> {
    pub a: ShapedView<'a, T, 3>,
    pub b: ShapedView<'a, T, 3>,
    /// What the epilogue takes beside each sum.
    pub c: ShapedView<'a, C, 3>,
    pub out: ShapedViewMut<'a, O, 3>,
}

impl<'a, T, O> Operands<'a, T, T, O> {
    /// For an epilogue that takes nothing else, so that `c` is never looked at.
    pub fn without_addend(a: ShapedView<'a, T, 3>, b: ShapedView<'a, T, 3>, out: ShapedViewMut<'a, O, 3>) -> Self {
        Self { a, b, c: a, out }
    }
}

/// Submits a product.
pub(crate) fn multiply<T, S, C, O, M, F>(
    summation: M,
    epilogue: F,
    Operands { a, b, c, out }: Operands<'_, T, C, O>,
) -> Result<Event>
where
    T: Element,
    S: Number + Element,
    C: Element,
    O: Element,
    M: Summation<T, S>,
    F: Epilogue<S, C, O>,
{
    let [batch, m, n] = out.shape();
    let queue = out.queue().clone();
    if m == 1 {
        // Its tiles lie along the lines of `b`.
        return if b.strides()[1] == 1 {
            let launch = multiply_row::<T, S, C, O, M, F, true, 4, 256>;
            launch(summation, epilogue, a, b.permute(TURNED), c.permute(TURNED), out.permute(TURNED))
                .range([batch, n.div_ceil(4)])
                .submit()
        } else {
            let launch = multiply_row::<T, S, C, O, M, F, false, 32, 64>;
            launch(summation, epilogue, a.permute(TURNED), b, c, out).range([batch, n.div_ceil(32)]).submit()
        };
    }

    let device = queue.device();
    let has_units = device.target().has_units_for(M::FORMAT);
    let a_copy = (has_units && n >= USES_WORTH_A_COPY).then(|| Aligned::copy_of(a, &queue)).transpose()?.flatten();
    let b_copy = (has_units && m >= USES_WORTH_A_COPY).then(|| Aligned::copy_of(b, &queue)).transpose()?.flatten();
    let a = a_copy.as_ref().map_or(Ok(a), Aligned::view)?;
    let b = b_copy.as_ref().map_or(Ok(b), Aligned::view)?;

    // Larger tiles load less for their work, as long as there are enough of them.
    let groups = |rows, columns| [batch, m.div_ceil(rows), n.div_ceil(columns)];
    let units = device.info().compute_units as usize;
    let fills_device = |rows, columns| {
        m > rows / 2 && n > columns / 2 && 3 * groups(rows, columns).iter().product::<usize>() >= 2 * units
    };
    macro_rules! submit {
        ($rows:literal, $depth:literal, $columns:literal $(, $registers:expr)?) => {
            multiply_tiles::<T, S, C, O, M, F, $rows, $depth, $columns>(summation, epilogue, a, b, c, out)
                .range(groups($rows, $columns))
                $(.max_registers($registers))?
                .submit()
        };
    }
    let is_gpu = device.info().kind.is_gpu() && !device.info().software;
    let has_teams = device.target().matrices == Some(Matrices::Teams);
    if const { size_of::<T>() <= 2 && size_of::<S>() == 4 } && has_teams {
        // The groups run in waves of one for each unit. Each takes time for its products, and for its loads.
        let time = |&(rows, columns): &(usize, usize)| {
            let waves = groups(rows, columns).iter().product::<usize>().div_ceil(units);
            waves.saturating_mul(rows * columns + 64 * (rows + columns))
        };
        match [(128, 256), (128, 192), (64, 128), (64, 64)].into_iter().min_by_key(time) {
            Some((128, 256)) => submit!(128, 64, 256),
            Some((128, 192)) => submit!(128, 64, 192),
            Some((64, 128)) => submit!(64, 128, 128),
            _ => submit!(64, 64, 64),
        }
    } else if const { size_of::<T>() <= 2 && size_of::<S>() == 4 } && has_units {
        if fills_device(128, 256) {
            submit!(128, 64, 256)
        } else if is_gpu && fills_device(128, 128) {
            submit!(128, 64, 128)
        } else {
            submit!(64, 64, 64)
        }
    } else if const { size_of::<S>() <= 4 } && is_gpu {
        // Each is so shallow that the next turn's factors fit in registers.
        if !fills_device(128, 128) {
            submit!(64, 16, 64)
        } else if device.target().tuning.bounds_registers {
            submit!(128, 16, 128, REGISTERS_FOR_TWO_GROUPS)
        } else {
            submit!(128, 8, 128)
        }
    } else if const { size_of::<S>() <= 4 } && device.target().tuning.gangs && fills_device(128, 128) {
        submit!(128, 64, 128)
    } else {
        submit!(64, 32, 64)
    }
}

/// A copy of a factor whose lines are [`ALIGNMENT`] apart.
struct Aligned<T> {
    buffer: Buffer<T>,
    shape: [usize; 3],
    strides: [usize; 3],
}

impl<T: Element> Aligned<T> {
    /// There is none of a factor that is aligned already.
    fn copy_of(factor: ShapedView<'_, T, 3>, queue: &Queue) -> Result<Option<Self>> {
        let axes = if factor.strides()[1] == 1 { TURNED } else { [0, 1, 2] };
        let lines = factor.permute(axes);
        let shape @ [batch, rows, columns] = lines.shape();
        let [to_matrix, to_row, to_column] = lines.strides();
        let run = ALIGNMENT / size_of::<T>();
        let is_aligned =
            || to_column == 1 && to_row.is_multiple_of(run) && (batch == 1 || to_matrix.is_multiple_of(run));
        if size_of::<T>() > 4 || shape.contains(&0) || is_aligned() {
            return Ok(None);
        }
        let pitch = columns.next_multiple_of(run);
        let strides = [rows.saturating_mul(pitch), pitch, 1];
        let mut buffer = queue.allocate(batch.saturating_mul(strides[0]))?;
        let copy = ShapedViewMut::strided(buffer.view_mut(), shape, strides)?;
        copy_tiles::<T, 8, 256>(lines, copy).range([batch, rows.div_ceil(8), columns.div_ceil(256)]).submit()?;
        Ok(Some(Self { buffer, shape: factor.shape(), strides: axes.map(|axis| strides[axis]) }))
    }

    fn view(&self) -> Result<ShapedView<'_, T, 3>> {
        ShapedView::strided(self.buffer.view(), self.shape, self.strides)
    }
}
