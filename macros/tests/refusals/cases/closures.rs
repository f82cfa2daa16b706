use std::ops::Add;

use falx::prelude::*;

fn unlisted(a: f32, x: Buffer<f32>, mut y: Buffer<f32>) {
    let _ = launch!(|item: Item<1>, &mut y| y[item.linear_id()] *= a);
    let _ = launch!(|item: Item<1>, &mut y| y[0] = x[item.linear_id()]);
    let _ = launch!(|_: Item<1>, &mut y| y[0] = y[0].min(a));
}

struct Solver {
    step: f32,
}

impl Solver {
    fn field(&self) {
        let _ = launch!(|_: Item<1>| self.step);
    }
}

fn malformed(pair: (u32, u32)) {
    let _ = launch!(|item| ());
    let _ = launch!(|_: Item<1>, (a, b)| a + b);
    let _ = launch!(fast, |_: Item<1>| ());
    let _ = launch!(pair);
}

fn passed_the_wrong_way(x: Buffer<f32>, a: f32) {
    let _ = launch!(|_: Item<1>, x| x[0].sqrt());
    let _ = launch!(|_: Item<1>, &a| a * 2.0);
}

fn bound_of_std<T: Add<Output = T> + falx::Pod + DeviceType>(x: &mut Buffer<T>) {
    let _ = launch!(|_: Item<1>, &mut x| x[0] = x[1] + x[2]);
}

fn no_bound<T: Copy>(a: T) {
    let _ = launch!(|_: Item<1>, a| ());
}

fn written_but_shared(x: Buffer<f32>) {
    let _ = launch!(|_: Item<1>, &x| x[0] = 1.0);
}

fn functions(mut table: Buffer<f32>, a: f32) {
    let _ = falx::__lang::device_closure!(|x: usize, &mut table| table[x]);
    let _ = falx::__lang::device_closure!(|x| x);
    let _ = falx::__lang::device_closure!(|x: f32| x * a);
}

fn main() {}
