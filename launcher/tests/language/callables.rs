//! A `&dyn Fn` as a field.

use falx::prelude::*;

#[derive(DeviceType)]
struct System<'a, T> {
    slope: &'a dyn Fn(&[T], usize) -> T,
    observe: Option<&'a mut dyn FnMut(T)>,
}

#[derive(DeviceType)]
struct Solver<'a> {
    system: System<'a, i32>,
    steps: usize,
}

#[device]
impl Solver<'_> {
    fn run(&mut self, table: &[i32]) -> i32 {
        let mut value = 0;
        for step in 0..self.steps {
            value += (self.system.slope)(table, step);
            if let Some(observe) = &mut self.system.observe {
                observe(value);
            }
        }
        value
    }
}

agree! {
    fn a_field_may_be_a_dyn_fn(seed, table) -> [i32; 2] {
        let mut most = 0;
        let mut observe = |value: i32| most = most.max(value);
        let slope = |table: &[i32], at: usize| table[at] * seed;
        let last = Solver { system: System { slope: &slope, observe: Some(&mut observe) }, steps: 3 }.run(table);
        [last, most]
    }
}

#[derive(DeviceType)]
struct Curve(&'static dyn Fn(u32) -> u32);

const DOUBLE: Curve = Curve(&|value| value * 2);

refused! {
    the_host_gives_no_dyn_fn: |n| DOUBLE.0(n) => "cannot take a `&dyn Fn` from the host";
}
