//! `Cell`, which changes behind a shared reference.

use std::cell::Cell;

use falx::prelude::*;
use falx::{Group, Tile};

#[device]
#[derive(Clone, Default, PartialEq, Debug)]
struct Counter {
    count: Cell<i32>,
    step: i32,
}

#[device]
impl Counter {
    fn new(count: i32) -> Self {
        Self { count: Cell::new(count), step: 3 }
    }

    fn next(&self) -> i32 {
        self.count.replace(self.count.get() + self.step)
    }

    fn twice(self) -> i32 {
        self.next() + 100 * self.next()
    }
}

/// Its result shows whether the two are one.
#[device]
fn interleave(a: &Cell<i32>, b: &Cell<i32>) -> i32 {
    let before = a.get();
    b.set(b.get() + 1);
    a.update(|value| value * 2);
    before + 100 * b.get()
}

#[device]
fn bump(cell: &Cell<i32>) -> bool {
    cell.set(cell.get() + 1);
    cell.get() % 2 == 0
}

#[device]
#[allow(clippy::toplevel_ref_arg, reason = "it is that which is tested")]
fn by_ref_pattern(ref whole @ Counter { ref count, .. }: Counter) -> i32 {
    whole.next();
    count.get()
}

#[device]
fn counting(from: i32) -> impl Fn() -> i32 {
    let count = Cell::new(from);
    move || count.replace(count.get() + 1)
}

#[derive(DeviceType)]
struct Shared<'a> {
    total: &'a Cell<i32>,
}

agree! {
    fn a_cell_has_its_methods(seed, _) -> [i32; 7] {
        let mut a = Cell::new(seed);
        let b = Cell::from(7);
        a.swap(&b);
        a.swap(&a);
        *a.get_mut() += 1;
        let copy = a.clone();
        let same = (copy == a) as i32 + 2 * (a != b) as i32;
        [a.replace(4), copy.get(), b.take(), b.get(), Cell::<i32>::default().get(), same, a.into_inner()]
    }

    fn two_references_may_be_to_one_cell(seed, _) -> [i32; 5] {
        let (a, b) = (Cell::new(seed), Cell::new(1));
        let chosen = if seed % 2 == 0 { &a } else { &b };
        [interleave(&a, &a), interleave(&a, &b), interleave(chosen, &a), a.get(), b.get()]
    }

    fn a_loop_sees_what_a_reference_wrote(seed, table) -> [i32; 3] {
        let (a, b) = (Cell::new(0), Cell::new(seed));
        let (mut from, mut to) = (&a, &b);
        let mut turns = 0;
        while a.get() < 20 && turns < 9 {
            to.set(from.get() + table[turns % 6]);
            (from, to) = (to, from);
            turns += 1;
        }
        [a.get(), b.get(), turns as i32]
    }

    fn a_cell_gains_a_variant_late_in_a_loop(seed, table) -> i32 {
        let last = Cell::new(None);
        let mut sum = 0;
        for next in table {
            if let Some(&last) = last.get() { sum += last * next; }
            if *next > seed { last.set(Some(next)); }
        }
        sum
    }

    fn closures_share_a_cell(seed, table) -> [i32; 3] {
        let total = Cell::new(seed);
        let add = |value| total.set(total.get() + value);
        let shared = Shared { total: &total };
        let read = move || shared.total.get();
        let before = read();
        let kept = table.iter().inspect(|&&next| add(next)).filter(|_| read() % 2 == 0).count();
        [before, kept as i32, read()]
    }

    fn a_closure_keeps_the_cell_that_it_owns(seed, _) -> [i32; 4] {
        let next = counting(seed);
        let own = counting(5);
        let array: [i32; 3] = std::array::from_fn(move |_| own());
        [next(), (0..3).map(|_| next()).sum(), next(), array[2]]
    }

    fn a_temporary_and_a_parameter_can_be_written(seed, _) -> [i32; 4] {
        let extended = &Counter::new(seed);
        extended.next();
        let nested = (&[Cell::new(1), Cell::new(2)], 0);
        bump(&nested.0[seed as usize % 2]);
        [extended.next(), Counter::new(seed).twice(), by_ref_pattern(Counter::new(seed)), nested.0[1].get()]
    }

    fn a_move_or_a_clone_is_another_cell(seed, _) -> [i32; 4] {
        let mut first = Counter::new(seed);
        let cloned = first.clone();
        first.next();
        let moved = first;
        first = Counter::default();
        moved.next();
        [first.next(), cloned.next(), moved.next(), (cloned == moved) as i32]
    }

    fn each_turn_has_its_own_cell(seed, _) -> i32 {
        let mut kept = Cell::new(0);
        for turn in 0..seed.min(4) {
            let fresh = Cell::new(turn);
            fresh.set(fresh.get() + kept.get() * 2);
            kept = fresh;
        }
        kept.get()
    }

    fn a_closure_takes_its_cell_out_of_a_loop(seed, _) -> i32 {
        let mut first = None;
        for turn in 0..3 {
            let cell = Cell::new(seed + turn);
            first = first.or(Some(move || cell.into_inner()));
        }
        first.unwrap()()
    }

    fn arrays_of_cells_are_indexed_at_run_time(seed, table) -> [i32; 3] {
        let short = [const { Cell::new(1) }; 3];
        let long: [Cell<i32>; 20] = std::array::from_fn(|at| Cell::new(at as i32));
        let moved = long;
        for &next in table {
            let at = (seed + next).unsigned_abs() as usize;
            interleave(&short[at % 3], &short[1]);
            bump(&moved[at % 20]);
        }
        for pair in moved.windows(2) { pair[1].set(pair[0].get() + pair[1].get()); }
        short.each_ref().into_iter().for_each(|cell| cell.update(|value| value + 1));
        [short[0].get(), short[1].get(), moved[19].get()]
    }

    fn a_cell_in_an_enum_is_written_where_it_is(seed, _) -> i32 {
        let maybe = (seed > 0).then(|| Cell::new(seed));
        if let Some(cell) = &maybe { bump(cell); }
        maybe.iter().for_each(|cell| cell.update(|value| value * 3));
        maybe.filter(bump).map_or(-1, Cell::into_inner)
    }

    fn what_a_guard_writes_stays_written(seed, _) -> i32 {
        match Some(Cell::new(seed)) {
            Some(cell) if bump(&cell) && cell.get() > 3 => cell.get(),
            Some(cell) if let true = bump(&cell) => 100 + cell.get(),
            other => 1000 + other.unwrap().get(),
        }
    }

    fn a_variable_can_be_lent_as_a_cell(seed, _) -> [i32; 4] {
        let mut plain = seed;
        let own = Cell::new(2);
        let lent = Cell::from_mut(&mut plain);
        let mut chosen = lent;
        for _ in 0..3 {
            interleave(chosen, lent);
            chosen = if chosen.get() % 4 == 0 { &own } else { lent };
        }
        let copy = chosen.clone();
        let mut reference = &1;
        Cell::from_mut(&mut reference).set(&seed);
        [copy.get(), own.get(), plain, *reference]
    }

    fn a_cell_may_hold_what_is_not_copy(seed, _) -> [i32; 2] {
        let outer = Cell::new(Counter::new(seed));
        let inner = outer.take();
        inner.next();
        [outer.replace(inner).next(), outer.into_inner().next()]
    }
}

#[test]
fn each_item_has_its_own_copy_of_an_argument() -> falx::Result<()> {
    #[kernel]
    fn run(item: Item<1>, counter: Counter, out: &mut [i32]) {
        let element = Cell::from_mut(&mut out[item.linear_id()]);
        counter.next();
        element.set(element.get() + counter.next());
    }
    let mut out = [10, 20, 30];
    run(Counter::new(1), &mut out).range(3).run()?;
    assert_eq!(out, [14, 24, 34]);
    Ok(())
}

#[test]
fn a_fault_shows_a_cell_as_the_host_does() {
    #[kernel]
    fn run(_: Item<1>, data: &mut [i32]) {
        panic!("{:?} {:?}", Cell::new(data[0]), Cell::from_mut(&mut 2));
    }
    let error = run(&mut [1]).range(1).run().unwrap_err();
    assert!(error.to_string().contains(&format!("{:?} {:?}", Cell::new(1), Cell::new(2))), "{error}");
}

#[test]
fn items_cannot_share_a_cell() {
    #[kernel]
    fn run(item: NdItem<1>, data: &mut [u32]) {
        data[0] = item.local::<[Cell<u32>; 1]>()[0].get();
    }
    let error = run(&mut [1]).range(NdRange::new([1], [1])).run().unwrap_err();
    assert!(error.to_string().contains("`Atomic` in place of `Cell`"), "{error}");
}

#[test]
fn the_closure_of_a_tile_sets_only_its_own_cells() -> falx::Result<()> {
    #[kernel]
    fn run(_: Group<1>, Const(is_shared): Const<bool>, out: &mut Shaped<i32, 2>) {
        let shared = Counter::new(10);
        shared.next();
        let element = |[_, column]: [usize; 2]| match is_shared {
            true => shared.next(),
            false => Counter::new(shared.count.get() + column as i32).twice(),
        };
        out.store([0, 0], Tile::<i32, 1, 2>::from_fn(element));
    }
    let mut out = Device::best()?.queue()?.filled(0, 2)?;
    run(Const(false), out.shaped_mut([1, 2])?).range(1).run()?;
    assert_eq!(out.to_vec()?, [1613, 1714]);
    let error = run(Const(true), out.shaped_mut([1, 2])?).range(1).run().unwrap_err();
    assert!(error.to_string().contains("cannot set a `Cell`"), "{error}");
    Ok(())
}

#[derive(DeviceType)]
struct Unguarded(Cell<u32>);

// SAFETY: nothing writes it.
unsafe impl Sync for Unguarded {}

static UNGUARDED: Unguarded = Unguarded(Cell::new(0));
const BORROWED: &Unguarded = &UNGUARDED;

refused! {
    a_static_has_no_cell: |n| UNGUARDED.0.get() + n => "a constant or a `static`";
    a_constant_refers_to_no_cell: |n| [BORROWED; 2][0].0.get() + n => "a constant or a `static`";
    a_closure_that_leaves_a_loop_with_a_cell_needs_move: |n| {
        let mut first = None;
        for turn in 0..n {
            let cell = Cell::new(turn);
            first = first.or(Some(|| cell.into_inner()));
        }
        first.map_or(0, |take| take())
    } => "write `move`";
    a_cell_is_not_copied_into_a_slice: |n| std::slice::from_ref(&Cell::new(n))[0].get() => "as a slice";
}

#[device]
#[derive(Clone, Default)]
struct Tally {
    bins: [Cell<i32>; 3],
}

agree! {
    fn a_clone_of_an_array_has_cells_of_its_own(seed, _) -> [[i32; 3]; 2] {
        let first = Tally::default();
        first.bins[seed.rem_euclid(3) as usize].set(5);
        let second = first.clone();
        second.bins[1].update(|count| count + 1);
        [first.bins.map(Cell::into_inner), second.bins.clone().map(Cell::into_inner)]
    }
}
