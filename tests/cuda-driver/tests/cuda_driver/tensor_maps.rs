//! The maps by which Hopper copies tiles, which each launch makes of its views.

use cudarc::driver::sys::CUresult::CUDA_ERROR_UNKNOWN;
use falx::prelude::*;
use falx::{Group, ShapedView, Tile};
use falx_cuda_test_driver::{Launch, Machine, Release, TensorMap};

use crate::harness::*;

#[kernel]
fn gram(_: Group<1>, a: &Shaped<i8, 2>, c: &mut Shaped<i32, 2>) {
    let factor = a.load::<64, 32>([0, 0]);
    c.store([0, 0], Tile::splat(0).mma(factor, factor.transpose()));
}

/// Launches it on so many rows of 20 elements, which are `pitch` apart.
fn submit(a: &Buffer<i8>, c: &mut Buffer<i32>, [start, rows, pitch]: [usize; 3]) -> falx::Result<Event> {
    let view = ShapedView::strided(a.slice(start..), [rows, 20], [pitch, 1])?;
    gram(view, c.shaped_mut([64, 64])?).range(1).submit()
}

/// The rows and the pitch of each of a launch's maps, which must be of its first argument.
fn maps(launch: &Launch) -> Vec<[u64; 2]> {
    let describe = |map: TensorMap| {
        assert_eq!((&map.address.to_ne_bytes()[..], map.lens[0]), (&launch.arguments[0][..], 20));
        [map.lens[1], map.strides[0]]
    };
    launch.arguments.iter().filter_map(|bytes| TensorMap::from_argument(bytes)).map(describe).collect()
}

#[test]
fn only_a_regular_view_on_hopper_gets_a_map() {
    on_each([90, 80].map(|capability| Machine { gpus: vec![capability], ..Machine::default() }), |machine| {
        let queue = gpu(0)?;
        let a = queue.allocate(4096)?;
        let mut c = queue.allocate(64 * 64)?;
        for view in [[16, 5, 48], [0, 1, 21], [0, 5, 40], [8, 5, 48], [0, 5, 0]] {
            submit(&a, &mut c, view)?.wait()?;
        }
        let expected: [&[_]; 5] = if machine.gpus == [90] { [&[[5, 48]], &[[1, 16]], &[], &[], &[]] } else { [&[]; 5] };
        assert_eq!(Vec::from_iter(take_launches().iter().map(maps)), expected);
        Ok(())
    });
}

#[test]
fn each_launch_of_a_graph_or_a_batch_keeps_its_own_map() {
    on_each([Release::R525, Release::R580].map(|release| Machine { release, ..Machine::default() }), |_| {
        let queue = gpu(0)?;
        let a = queue.allocate(4096)?;
        let mut c = queue.zeros(64 * 64)?;
        let pinned = queue.pinned::<i32>(64 * 64)?;
        // A graph that reads pinned memory is replayed as a burst, which goes in batches after its first 16 launches.
        for (is_burst, in_graphs) in [(false, 48), (true, 32)] {
            let graph = queue.record(|| {
                if is_burst {
                    c.copy_from(&pinned)?;
                }
                (2..50).try_for_each(|rows| submit(&a, &mut c, [16 * rows, rows, 32]).map(drop))
            })?;
            paused(|| graph.submit())?.wait()?;
            let launches = take_launches();
            assert_eq!(Vec::from_iter(launches.iter().flat_map(maps)), Vec::from_iter((2..50).map(|rows| [rows, 32])));
            assert_eq!(launches.iter().filter(|launch| launch.is_in_graph).count(), in_graphs);
        }
        Ok(())
    });
}

#[test]
fn a_map_that_the_driver_refuses_fails_its_launch() {
    on_hopper(|| {
        let queue = gpu(0)?;
        let a = queue.allocate(4096)?;
        let mut c = queue.allocate(64 * 64)?;
        refuse("cuTensorMapEncodeTiled", CUDA_ERROR_UNKNOWN);
        let outcome = submit(&a, &mut c, [0, 5, 32]).and_then(|launch| launch.wait());
        assert_fails(outcome, ErrorKind::Driver, "cuTensorMapEncodeTiled");
        assert_eq!(take_launches(), []);
        Ok(())
    });
}
