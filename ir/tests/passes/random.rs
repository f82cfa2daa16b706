//! A prepared kernel computes what its source does, and faults where it does, whichever passes run. It never accesses
//! memory out of bounds, divides by zero, disagrees on a barrier, or runs on for long after a fault.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use falx_ir::analysis::Uniformity;
use falx_ir::{
    BinaryOp, Expr, Kernel, KnownRange, LatePasses, Level, Op, Options, Prepared, Proof, Scalar, Shape, Space,
    Subgroups, Target, Unroll, Value, Workarounds, optimize_late, prepare,
};
use fastrand::Rng;

use crate::generate::{SMALL_PARAMETERS, Sample, Style};
use crate::interpret::{Faults, SUBGROUP};
use crate::launch::{Arguments, count};
use crate::long::{EXTREMES, assert_only_carriers, in_pairs_for};

/// Kernels of each style. `FALX_TEST_SEEDS` asks for more.
const SEEDS: u64 = 300;

/// A launch whose source takes more steps is drawn again. Most such have an absurd bound, and no fault to end them.
const MAX_SOURCE_STEPS: u64 = 30_000;

/// The first seed, and how many to use. `FALX_TEST_FIRST_SEED` lets several processes share a long run.
fn seeds() -> (u64, u64) {
    let setting = |name, default| std::env::var(name).map_or(default, |number| number.parse().unwrap());
    (setting("FALX_TEST_FIRST_SEED", 0), setting("FALX_TEST_SEEDS", SEEDS))
}

/// A launch, and what the source form makes of it.
struct Expected {
    arguments: Arguments,
    faults: Faults,
    output: Vec<u32>,
}

impl Expected {
    /// Up to `count` random launches.
    fn draw(sample: &Sample, rng: &mut Rng, count: usize) -> Vec<Self> {
        let launch = |_| {
            let arguments = sample.arguments(rng);
            let (faults, mut buffers) = arguments.interpret(&sample.kernel, sample.group, MAX_SOURCE_STEPS)?;
            Some(Self { arguments, faults, output: buffers.swap_remove(1) })
        };
        (0..2 * count).filter_map(launch).take(count).collect()
    }

    fn should_fault(&self) -> bool {
        self.faults.diverged || !self.faults.checks.is_empty()
    }

    fn compare(&self, prepared: &Prepared) {
        let Self { arguments, faults, output } = self;
        let (fault, buffers) = arguments.launch(prepared);
        assert_eq!(fault.is_some(), self.should_fault(), "{fault:?}, but the source gives {faults:?} on {arguments:?}");
        match fault {
            None => assert_eq!(&buffers[1], output, "on {arguments:?}"),
            // Where items wait for each other, the source stops at the first fault, and others may come after it.
            Some(_) if faults.diverged => {}
            Some(fault) => {
                let found = (fault.id, fault.message);
                assert!(faults.checks.contains(&found), "{found:?} is not in {faults:?} on {arguments:?}");
            }
        }
    }
}

/// Says which kernel it was if `test` fails.
fn blaming(seed: u64, kernel: &Kernel, test: impl FnOnce()) {
    if let Err(panic) = catch_unwind(AssertUnwindSafe(test)) {
        eprintln!("seed {seed}:\n{kernel}");
        resume_unwind(panic);
    }
}

/// Some of what the launcher may know of the launches, and the kernel as it would specialise it. Where that is exact,
/// only the first launch is kept.
fn specialise(sample: &Sample, rng: &mut Rng, launches: &mut Vec<Expected>) -> (Kernel, Shape) {
    let mut kernel = sample.kernel.clone();
    let mut shape = Shape::new(sample.group);
    shape.aligned = true;
    shape.range = rng.choice([KnownRange::Any, KnownRange::AtMost(40), KnownRange::AtMost(i32::MAX as u32)]).unwrap();
    shape.small_words = (rng.u64(..) | rng.u64(..)) % (1 << SMALL_PARAMETERS);
    shape.small_buffers = rng.u32(..4) > 0;
    shape.subgroups = (rng.u32(..4) > 0).then(|| Subgroups { size: SUBGROUP as u32, in_order: rng.bool() });
    if let Some(Expected { arguments, .. }) = launches.first().filter(|_| rng.u32(..4) == 0) {
        shape.range = KnownRange::exactly(arguments.range);
        let sizes = [0, 1, 4, 5, 6].map(|position| (8 * position as u32, arguments.scalars[position]));
        kernel.fix_parameters(&sizes);
        launches.truncate(1);
    }
    (kernel, shape)
}

/// One kernel on its way through every pass.
struct Stages<'a> {
    source: &'a Kernel,
    device: &'a Kernel,
    late: &'a Kernel,
}

/// Whether a pass has done something to a kernel.
type Exercised<'a> = &'a dyn Fn(&Stages<'_>) -> bool;

/// Checks many kernels, with all passes and with some, and then without 64-bit integers. Each of `passes` must hold
/// for one kernel in twenty.
fn check(style: Style, passes: &[Exercised<'_>]) {
    let (first, seeds) = seeds();
    let mut faulted = 0;
    let mut clean = 0;
    let mut exercising = vec![0; passes.len()];
    for seed in first..first + seeds {
        let rng = &mut Rng::with_seed(seed);
        let sample = Sample::new(rng, style);
        blaming(seed, &sample.kernel, || {
            let mut launches = Expected::draw(&sample, rng, 3);
            let (kernel, shape) = specialise(&sample, rng, &mut launches);
            let mut some = Options::NONE;
            some.switches().for_each(|(_, on)| *on = rng.bool());
            let [with_all, mut with_some] =
                [Options::ALL, some].map(|options| prepare(&kernel, &shape, &options).unwrap());
            let mut late = with_all.clone();
            optimize_late(&mut late.kernel, LatePasses::all());
            optimize_late(&mut with_some.kernel, LatePasses::from_bits_truncate(rng.u8(..)));
            let stages = Stages { source: &sample.kernel, device: &with_all.kernel, late: &late.kernel };
            exercising.iter_mut().zip(passes).for_each(|(count, exercised)| *count += u64::from(exercised(&stages)));
            let mut paired = if rng.bool() { with_all.clone() } else { with_some.clone() };
            let mut target = Target::new(rng.choice(EXTREMES).unwrap());
            target.workarounds.set(Workarounds::BROADCAST_LOOP_EXITS | Workarounds::FEIGN_LOCAL_STORES, rng.bool());
            target.subgroups = shape.subgroups;
            paired.kernel = in_pairs_for(&paired.kernel, target);
            assert_only_carriers(&paired.kernel);
            for launch in &launches {
                [&with_all, &with_some, &late, &paired].into_iter().for_each(|prepared| launch.compare(prepared));
                *(if launch.should_fault() { &mut faulted } else { &mut clean }) += 1;
            }
        });
    }
    println!(
        "{style:?}: {seeds} kernels, {exercising:?} exercising each pass; {faulted} launches faulted, {clean} did not"
    );
    assert!(faulted > seeds / 2 && clean > seeds / 2 && exercising.iter().all(|&count| count > seeds / 20));
}

fn loops(kernel: &Kernel) -> usize {
    count(kernel, |op| matches!(op, Op::Loop(..)))
}

fn has_var(kernel: &Kernel, name: &str, ty: Scalar) -> bool {
    kernel.vars.iter().any(|var| var.name == name && var.ty == ty)
}

#[test]
fn element_wise_kernels_survive_vectorising() {
    check(Style::ElementWise, &[&|it| it.device.contains(|op| matches!(op, Op::StoreWide(..)))]);
}

#[test]
fn loops_survive_the_hoisting_of_their_checks() {
    check(Style::Loops, &[&|it| loops(it.source) > 0 && loops(it.device) > loops(it.source)]);
}

#[test]
fn gathers_survive_the_clamping_of_their_indices() {
    check(Style::Gathers, &[&|it| it.device.vars.iter().any(|var| var.name == "clamped")]);
}

#[test]
fn groups_stay_in_step_whoever_faults_or_strays() {
    check(Style::Groups, &[&|it| it.device.roots.iter().any(|root| root.name == "votes")]);
}

#[test]
fn subgroups_go_their_own_ways_whoever_faults() {
    check(
        Style::Subgroups,
        &[&|it| has_var(it.source, "round", Scalar::U64) && Uniformity::of(it.source, Level::Subgroup).converges()],
    );
}

#[test]
fn searches_strides_rows_and_views_survive_narrowing_and_widening() {
    let searched: Exercised<'_> = &|it| has_var(it.device, "high", Scalar::U32);
    let versioned: Exercised<'_> =
        &|it| has_var(it.device, "high", Scalar::U32) && has_var(it.device, "high", Scalar::U64);
    let counted: Exercised<'_> = &|it| {
        let definitions = it.device.definitions();
        let is_constant = |step: Value| matches!(definitions[step.index()], Some(Expr::Const(_)));
        it.device.contains(|op| {
            matches!(*op, Op::Set(var, next) if it.device[var].name == "strided"
                && matches!(definitions[next.index()], Some(Expr::Binary(BinaryOp::Add, _, step)) if is_constant(step)))
        })
    };
    let addressed: Exercised<'_> = &|it| {
        let definitions = it.device.definitions();
        let is_low_half = |index: Value| {
            matches!(definitions[index.index()], Some(Expr::Cast(low)) if it.device.ty(low) == Scalar::I32
                && matches!(definitions[low.index()], Some(Expr::Cast(word)) if it.device.ty(word) == Scalar::U32))
        };
        it.device.contains(|op| op.access().is_some_and(|(place, _)| is_low_half(place.index)))
    };
    let widened: Exercised<'_> = &|it| has_var(it.device, "along", Scalar::U64);
    check(Style::Searches, &[searched, versioned, counted, addressed, widened]);
}

#[test]
fn short_loops_arrays_and_tables_survive_unrolling() {
    let accesses = |kernel: &Kernel, chosen: fn(&Space) -> bool| {
        kernel.contains(|op| op.access().is_some_and(|(place, _)| chosen(&kernel[place.root].space)))
    };
    let are_gone = |it: &Stages<'_>, chosen| accesses(it.source, chosen) && !accesses(it.device, chosen);
    let rolled = |kernel: &Kernel| count(kernel, |op| matches!(op, Op::Loop(_, _, Unroll::By(1))));
    let unrolled_fully: Exercised<'_> = &|it| loops(it.late) < loops(it.device);
    let unrolled_partly: Exercised<'_> = &|it| loops(it.late) > loops(it.device) && rolled(it.late) > rolled(it.device);
    let wide_loads = |kernel: &Kernel| count(kernel, |op| matches!(op, Op::LoadWide(..)));
    let unrolled_long: Exercised<'_> = &|it| wide_loads(it.late) >= wide_loads(it.device) + 3;
    let scalarized: Exercised<'_> = &|it| are_gone(it, |space| matches!(space, Space::Private(_)));
    let folded: Exercised<'_> = &|it| are_gone(it, |space| matches!(space, Space::Constant(_)));
    let stepped: Exercised<'_> = &|it| it.late.vars.iter().any(|var| var.name == "index");
    let multiplied: Exercised<'_> =
        &|it| it.late.contains(|op| matches!(op, Op::Let(_, Expr::Binary(BinaryOp::MulHigh, ..))));
    check(Style::Short, &[unrolled_fully, unrolled_partly, unrolled_long, scalarized, folded, stepped, multiplied]);
}

#[test]
fn no_launch_that_is_proven_fails_a_check() {
    let (first, seeds) = seeds();
    let mut proven = 0;
    let mut proven_wrapped = 0;
    let mut refused = 0;
    let styles = [Style::ElementWise, Style::Loops, Style::Groups, Style::Short, Style::Neighbours];
    for (seed, style) in (5 * first..5 * (first + seeds)).zip(styles.into_iter().cycle()) {
        let rng = &mut Rng::with_seed(seed);
        let sample = Sample::new(rng, style);
        blaming(seed, &sample.kernel, || {
            let shape = Shape::new(sample.group);
            let Some(proof) = Proof::of(&sample.kernel, &shape) else { return };
            let mut unchecked = sample.kernel.clone();
            unchecked.remove_checks();
            let prepared = prepare(&unchecked, &shape, &Options::ALL).unwrap();
            for launch in Expected::draw(&sample, rng, 6) {
                if proof.holds(launch.arguments.range, &launch.arguments.params()) {
                    assert_eq!(launch.faults.checks, []);
                    launch.compare(&prepared);
                    proven += 1;
                    proven_wrapped += u64::from(has_var(&sample.kernel, "wrapped", Scalar::U64));
                } else {
                    refused += 1;
                }
            }
        });
    }
    println!("{proven} launches were proven, {proven_wrapped} of them with wrapped neighbours, and {refused} were not");
    assert!(proven > seeds && proven_wrapped > seeds / 10 && refused > seeds);
}
