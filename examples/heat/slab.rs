//! One device's share of the plate: a band of rows, with a copy of the row above and of the row below.
//!
//! Its two edge rows and its halos have a queue of their own. falx orders only work on the same rows of a buffer, so
//! the edges are computed and traded while the other queue is still busy with the rows between them.

use std::ops;

use falx::prelude::*;
use indicatif::ProgressBar;

/// The temperature around the plate, and at first of all of it but a hot disc.
pub const AMBIENT: f32 = 20.0;
pub const HOT: f32 = 500.0;

#[kernel]
fn heat_disc(item: Item<2>, plate: &mut [f32]) {
    let [row, column] = item.id();
    let [_, size] = item.range();
    let y = row as i64 - size as i64 / 2;
    let x = column as i64 - size as i64 / 3;
    let radius = size as i64 / 4;
    plate[item.linear_id()] = if x * x + y * y <= radius * radius { HOT } else { AMBIENT };
}

/// One explicit step. `now` has one more row above and below than `next`.
#[kernel]
fn diffuse(item: Item<2>, now: &Shaped<f32, 2>, next: &mut Shaped<f32, 2>) {
    let [row, column] = item.id();
    let here = now.row(row + 1);
    let left = if column > 0 { here[column - 1] } else { AMBIENT };
    let right = if column + 1 < here.len() { here[column + 1] } else { AMBIENT };
    let around = left + right + now[[row, column]] + now[[row + 2, column]];
    next[[row, column]] = here[column] + 0.2 * (around - 4.0 * here[column]);
}

/// The rows of a square plate that fall to one of several parts. None is empty if `parts <= size`.
pub fn share(size: usize, part: usize, parts: usize) -> ops::Range<usize> {
    size * part / parts..size * (part + 1) / parts
}

#[derive(Clone, Copy)]
pub enum Side {
    Above,
    Below,
}

pub struct Slab {
    size: usize,
    rows: usize,
    /// Where the rows between the edges are computed. All else goes to the queue of the buffers.
    pub interior: Queue,
    now: Buffer<f32>,
    next: Buffer<f32>,
}

impl Slab {
    /// These rows of a plate of `size` by `size` cells, at the start.
    pub fn new(queue: &Queue, size: usize, rows: ops::Range<usize>) -> falx::Result<Self> {
        let cells = (rows.len() + 2).saturating_mul(size);
        let mut now = queue.filled(AMBIENT, cells)?;
        let next = queue.filled(AMBIENT, cells)?;
        heat_disc(&mut now.slice_mut(size..)).range([rows.clone(), 0..size]).submit()?;
        Ok(Self { size, rows: rows.len(), interior: queue.device().queue()?, now, next })
    }

    /// Its own outermost row, which the neighbour on that side needs.
    pub fn edge(&self, side: Side) -> View<'_, f32> {
        let row = match side {
            Side::Above => 1,
            Side::Below => self.rows,
        };
        self.now.slice(row * self.size..(row + 1) * self.size)
    }

    /// Its copy of a neighbour's edge. Where there is no neighbour, it stays ambient.
    pub fn halo(&mut self, side: Side) -> ViewMut<'_, f32> {
        let row = match side {
            Side::Above => 0,
            Side::Below => self.rows + 1,
        };
        self.now.slice_mut(row * self.size..(row + 1) * self.size)
    }

    /// Submits a step, and gives the events of its parts. The halos must be up to date.
    pub fn step(&mut self) -> falx::Result<Vec<Event>> {
        let edges = self.now.queue().clone();
        let last = self.rows - 1;
        let parts = [(0..1, edges.clone()), (last.max(1)..self.rows, edges), (1..last, self.interior.clone())];
        let parts = parts.into_iter().filter(|(rows, _)| !rows.is_empty());
        let events = parts.map(|(rows, queue)| self.diffuse(rows, &queue)).collect();
        std::mem::swap(&mut self.now, &mut self.next);
        events
    }

    /// Computes some of its own rows. The launch is given only the rows that it uses, and so waits for no others.
    fn diffuse(&mut self, rows: ops::Range<usize>, queue: &Queue) -> falx::Result<Event> {
        let shape = [self.rows + 2, self.size];
        let now = self.now.shaped(shape)?.slice(0, rows.start..rows.end + 2);
        let next = self.next.shaped_mut(shape)?.slice(0, rows.start + 1..rows.end + 1);
        diffuse(now, next).range([rows.len(), self.size]).on(queue).submit()
    }

    pub fn temperatures(&self) -> falx::Result<Vec<f32>> {
        self.now.slice(self.size..(self.rows + 1) * self.size).to_vec()
    }
}

/// The whole plate after `steps`, on one queue of one device.
pub fn undivided(queue: &Queue, size: usize, steps: usize) -> falx::Result<Vec<f32>> {
    let mut slab = Slab::new(queue, size, 0..size)?;
    let progress = ProgressBar::new(steps as u64);
    for step in 1..=steps {
        show(&progress, step, &[slab.diffuse(0..size, queue)?])?;
        std::mem::swap(&mut slab.now, &mut slab.next);
    }
    progress.finish_and_clear();
    slab.temperatures()
}

/// Waits for a step's events now and then, so that the bar shows what is done and not what is submitted.
pub fn show(progress: &ProgressBar, step: usize, events: &[Event]) -> falx::Result<()> {
    if step.is_multiple_of(64) {
        events.iter().try_for_each(Event::wait)?;
        progress.set_position(step as u64);
    }
    Ok(())
}

/// The plate in a few lines of text.
pub fn picture(plate: &[f32], size: usize) -> String {
    const SHADES: &[u8] = b" .:-=+*#%@";
    let shade = |row: usize, column: usize| {
        let warmth = (plate[row * size / 20 * size + column * size / 40] - AMBIENT) / (HOT - AMBIENT);
        char::from(SHADES[((warmth * SHADES.len() as f32) as usize).min(SHADES.len() - 1)])
    };
    (0..20).flat_map(|row| (0..40).map(move |column| shade(row, column)).chain(['\n'])).collect()
}
