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

#[derive(DeviceType)]
struct Token(i32);

#[device]
fn spend(token: Token) -> i32 {
    token.0
}

#[device]
fn first_token(n: u32) -> u32 {
    let mut first = None;
    for turn in 0..=n as i32 {
        let mut token = Token(turn);
        token.0 += 1;
        first = first.or(Some(|| spend(token)));
    }
    first.map_or(0, |spent| spent() as u32)
}

refused! {
    a_closure_is_not_kept_past_the_turn_of_its_variable: |n| first_token(n) => "that made its `token`; write `move`";
}

agree! {
    fn a_closure_leaves_a_loop_with_its_variable(seed, _) -> i32 {
        let mut turn = 0;
        let spent = loop {
            let mut token = Token(turn);
            token.0 *= 3;
            if turn >= seed.min(4) {
                break || spend(token);
            }
            turn += 1;
        };
        spent()
    }
}
