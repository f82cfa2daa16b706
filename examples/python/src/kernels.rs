//! The kernels, which know nothing of Python.

use falx::prelude::*;

pub const ITEMS_PER_ROW: usize = 128;

#[kernel]
pub fn saxpy(item: Item<1>, a: f32, x: &[f32], y: &mut [f32]) {
    let [i] = item.id();
    y[i] += a * x[i];
}

#[kernel]
pub fn softmax(item: NdItem<1>, scores: &Shaped<f32, 2>, shares: &mut Shaped<f32, 2>) {
    let [row] = item.group_id();
    let [lane] = item.local_id();
    let columns = (lane..scores.shape()[1]).step_by(ITEMS_PER_ROW);
    let own_most = columns.clone().map(|column| scores[[row, column]]).fold(f32::NEG_INFINITY, f32::max);
    let most = item.reduce(own_most, f32::max);
    let weight = |column: usize| (scores[[row, column]] - most).exp();
    let total = item.sum(columns.clone().map(weight).sum::<f32>());
    for column in columns {
        shares[[row, column]] = weight(column) / total;
    }
}

#[kernel]
pub fn masked_fill(item: Item<2>, values: &mut Shaped<f32, 2>, mask: &Shaped<bool, 2>, value: f32) {
    if mask[item.id()] {
        values[item.id()] = value;
    }
}

#[kernel]
pub fn gather(item: Item<1>, table: &[f32], indices: &[i64], found: &mut [f32]) {
    let [i] = item.id();
    found[i] = table[indices[i] as usize];
}

#[kernel]
pub fn iterate(item: Item<1>, values: &mut [f32], steps: u64) {
    let [i] = item.id();
    values[i] = (0..steps).fold(values[i], |x, _| 2.5 * x * (1.0 - x));
}
