//! The pass fuzzer's kernels, run by this back end. They must compute what the interpreter makes of their source, and
//! fault where it does.

use falx_ir::{
    Dispatch, FaultReport, KnownRange, LatePasses, Options, Prepared, Shape, Source, optimize_late, prepare,
};
use fastrand::Rng;

use super::{Way, blaming, seeds};
use crate::compile::vector_stages;
use crate::generate::{SMALL_PARAMETERS, Sample, Style};
use crate::launch::Arguments;

/// A launch whose source takes more steps is left out. Most such have an absurd bound, and no fault to end them.
const MAX_SOURCE_STEPS: u64 = 100_000;

/// Gives the launch's fault and its output.
fn launch(way: &Way, prepared: &Prepared, arguments: &Arguments) -> (Option<FaultReport>, Vec<u32>) {
    let kernel = &prepared.kernel;
    let mut parameters = arguments.params();
    parameters.resize(kernel.param_bytes() as usize, 0);
    prepared.write_dispatch(&mut parameters, &Dispatch { range: arguments.range, ..Default::default() });
    let mut buffers = arguments.buffers.clone();
    buffers.resize(kernel.bindings().count(), vec![0; Prepared::FAULT_WORDS]);
    let groups = prepared.groups(arguments.range).map(|count| count as u32);
    way.launch(kernel, groups, &parameters, &mut buffers);
    let records = kernel.bindings().position(|(_, global)| global.source == Source::FaultRecords);
    (records.and_then(|at| prepared.fault(&buffers[at].as_chunks().0[0])), buffers.swap_remove(1))
}

fn check(style: Style) {
    let ways = Way::all();
    let seeds = seeds(40);
    let mut vectorised = 0;
    let mut outcomes = [0; 2];
    for seed in seeds.clone() {
        let rng = &mut Rng::with_seed(seed);
        let sample = Sample::new(rng, style);
        let mut shape = Shape::new(sample.group);
        if !style.has_groups() {
            shape.group[0] = rng.choice([4, 5, 8, 16, 32, 64, 128]).unwrap();
        }
        shape.range = rng.choice([KnownRange::Any, KnownRange::AtMost(1 << 10)]).unwrap();
        shape.small_words = rng.u64(..1 << SMALL_PARAMETERS);
        let mut options = Options::ALL;
        if rng.bool() {
            options.switches().for_each(|(_, on)| *on = rng.bool());
        }
        options.simd = true;
        options.costs = false;
        let mut prepared = prepare(&sample.kernel, &shape, &options).unwrap();
        if rng.u32(..4) == 0 {
            optimize_late(&mut prepared.kernel, LatePasses::all());
        }
        vectorised += u64::from(vector_stages(&prepared.kernel).contains(&true));
        blaming(seed, &prepared.kernel, || {
            let way = &ways[seed as usize % ways.len()];
            for arguments in std::iter::repeat_with(|| sample.arguments(rng)).take(3) {
                let Some((faults, buffers)) = arguments.interpret(&sample.kernel, sample.group, MAX_SOURCE_STEPS)
                else {
                    continue;
                };
                let (fault, output) = launch(way, &prepared, &arguments);
                let should_fault = faults.diverged || !faults.checks.is_empty();
                assert_eq!(fault.is_some(), should_fault, "{way}: {fault:?} against {faults:?} on {arguments:?}");
                outcomes[usize::from(should_fault)] += 1;
                match fault {
                    None => assert_eq!(output, buffers[1], "{way}, on {arguments:?}"),
                    // Where items wait for each other, the source stops at the first fault, and others may follow it.
                    Some(_) if faults.diverged => {}
                    Some(fault) => {
                        let found = (fault.id, fault.message);
                        assert!(faults.checks.contains(&found), "{way}: {found:?} is not in {faults:?}");
                    }
                }
            }
        });
    }
    let count = seeds.end - seeds.start;
    println!("{style:?}: {count} kernels, {vectorised} with vector code; {outcomes:?} launches were clean and faulted");
    assert!(vectorised > count / 3 && outcomes.iter().all(|&launches| launches > count / 4));
}

#[test]
fn element_wise_kernels_match_the_interpreter() {
    check(Style::ElementWise);
}

#[test]
fn loops_match_the_interpreter() {
    check(Style::Loops);
}

#[test]
fn gathers_match_the_interpreter() {
    check(Style::Gathers);
}

#[test]
fn barriers_and_subgroups_match_the_interpreter() {
    check(Style::Groups);
    check(Style::Subgroups);
}

#[test]
fn searches_and_neighbours_match_the_interpreter() {
    check(Style::Searches);
    check(Style::Neighbours);
}

#[test]
fn arrays_and_tables_match_the_interpreter() {
    check(Style::Short);
}
