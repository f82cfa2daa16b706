//! What a kernel says when it panics, and what is refused at its first launch.

use std::panic::catch_unwind;

use falx::prelude::*;

#[derive(Clone, Copy, Debug, DeviceType)]
enum Reading {
    Missing,
    Within { low: i32, high: f32 },
}

#[device]
fn never(case: u32) -> ! {
    unreachable!("case {case:#x}")
}

#[device]
fn fail(case: u32, data: &[i32]) -> i32 {
    let (far, least) = (data[1] as usize, data[2]);
    let reading = if case & 1 == 0 { Reading::Missing } else { Reading::Within { low: data[0], high: 0.5 } };
    match case {
        0 | 1 => panic!("{{{}}} {reading:?} {name:?}", data[1], name = ("a", [least, 1])),
        2 => assert!(data[0] > 0 && far < 3),
        3 => assert_eq!(data[0], 5),
        4 => assert_ne!(far, 9, "at {:>4}", case),
        5 => return data[far..][0],
        6 => return data[..=far][0],
        7 => return data[far - 7..1][0],
        8 => return least / data[0],
        9 => return 1 % (data[0] + 1),
        10 => todo!(),
        _ => never(case),
    }
    0
}

#[test]
fn a_fault_has_the_message_of_the_hosts_panic() {
    #[kernel]
    fn run(_: Item<1>, case: u32, data: &mut [i32]) {
        data[0] = fail(case, data);
    }
    let data = [-1, 9, i32::MIN];
    for case in 0..12 {
        let panic = catch_unwind(|| fail(case, &data)).unwrap_err();
        let expected =
            panic.downcast_ref::<String>().map_or_else(|| *panic.downcast_ref::<&str>().unwrap(), String::as_str);
        let error = run(case, &mut data.clone()).range(1).run().unwrap_err();
        assert_eq!(error.fault().map(|fault| fault.message()), Some(expected), "{error}");
    }
}

#[test]
fn a_fault_in_the_library_is_reported_at_the_users_call() {
    #[kernel]
    fn run(_: Item<1>, data: &mut [i32]) {
        data[0] = 1.clamp(data[0], 0);
    }
    let line = line!() - 2;
    let error = run(&mut [5]).range(1).run().unwrap_err();
    assert_eq!(error.fault().map(|fault| (fault.file(), fault.line())), Some((file!(), line)));
}

#[device]
fn ping(n: u32) -> u32 {
    if n == 0 { 0 } else { pong(n - 1) }
}

#[device]
fn pong(n: u32) -> u32 {
    ping(n) + 1
}

#[device]
fn tree(depth: u32, n: u32) -> u32 {
    if depth == 0 { n } else { tree(depth - 1, n) ^ tree(depth - 1, n + 1) }
}

#[device]
fn times<const FACTOR: u32>() -> impl Fn(u32) -> u32 {
    |x| x * FACTOR
}

#[device]
fn either_factor(n: u32) -> u32 {
    let (twice, thrice) = (times::<2>(), times::<3>());
    let chosen: &dyn Fn(u32) -> u32 = if n > 0 { &twice } else { &thrice };
    chosen(n)
}

fn max(a: u32, b: u32) -> u32 {
    a + b
}

#[derive(DeviceType)]
struct Boxed<T>(T);

#[device]
trait Get {
    fn get(&self) -> u32;
}

#[device]
impl<T> Get for Boxed<T> {
    fn get(&self) -> u32 {
        1
    }
}

impl<T> Boxed<T> {
    fn get(&self) -> u32 {
        2
    }
}

#[device]
trait Mix<U> {
    fn plain(&self) -> u32;

    fn generic<V: Into<u32>>(&self, value: V, more: impl Fn() -> u32) -> u32;

    fn provided(&self) -> u32 {
        1
    }

    fn unhidden(&self) -> u32 {
        1
    }
}

#[device]
impl<T> Mix<u8> for Boxed<T> {
    fn plain(&self) -> u32 {
        1
    }

    fn generic<V: Into<u32>>(&self, value: V, more: impl Fn() -> u32) -> u32 {
        value.into() + more()
    }
}

impl<T> Boxed<T> {
    fn plain(&self) -> u32 {
        2
    }

    fn generic<V>(&self, _: V, _: impl Fn() -> u32) -> u32 {
        2
    }

    fn provided(&self) -> u32 {
        2
    }
}

#[test]
fn a_default_that_nothing_hides_is_called() {
    #[kernel]
    fn run(_: Item<1>, data: &mut [u32]) {
        data[0] = Boxed(data[0]).unhidden();
    }
    let mut data = [5];
    run(&mut data).range(1).run().unwrap();
    assert_eq!(data, [1]);
}

#[derive(DeviceType)]
enum Edge {
    Left { at: u32 },
    Right { at: u32 },
}

use Edge::Left as Right;

#[device]
fn side(edge: Edge) -> u32 {
    match edge {
        Edge::Left { at } => at,
        Edge::Right { at } => !at,
    }
}

/// Each call is the innermost of a hundred sums.
#[device]
#[rustfmt::skip]
fn sink(depth: u32, n: u32) -> u32 {
    if depth == 0 {
        return n;
    }
    sink(depth - 1, n)
        + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n
        + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n
        + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n
        + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n
}

/// Named as a function of `std` is, with the same signature.
fn identity<T>(value: T) -> T {
    value
}

refused! {
    a_host_function_with_the_signature_of_stds_is_refused: |n| identity(n) => "failures::identity<u32>` is not a";
    nesting_past_the_stack_is_refused: |n| sink(250, n) => "nest more than 20000 deep";
    a_hidden_method_of_a_generic_trait_is_refused: |n| Boxed(n).plain() => "`plain` hides this method";
    a_hidden_generic_method_is_refused: |n| Boxed(n).generic(n, || 1) => "`generic` hides this method";
    a_hidden_default_is_refused: |n| Boxed(n).provided() => "`provided` hides this method";
    a_variant_that_may_be_renamed_is_refused: |n| side(Right { at: n }) + side(Edge::Right { at: n }) => "several variants";
    a_wide_integer_is_not_printed: |n| { println!("{}", n as u128); n } => "cannot print 128 bits";
    recursion_is_refused: |n| ping(n) => "recursion (ping -> pong -> ping)";
    a_kernel_past_the_size_limit_is_refused: |n| tree(40, n) => "more than 1000000 expressions";
    a_host_function_is_not_mistaken_for_stds: |n| max(n, 2) => "failures::max` is not a `#[device]` function";
    a_hidden_method_is_not_called_instead: |n| Boxed(n).get() => "hides this method";
    one_closure_of_two_instances_is_two_functions: |n| either_factor(n) => "choose between functions";
    a_closure_is_not_measured: |n| size_of_val(&|| n) as u32 => "cannot measure a closure";
    a_function_pointer_is_refused: |n| (if n > 0 { ping } else { pong })(0) => "choose between functions";
}
