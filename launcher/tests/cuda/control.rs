//! Cooperative launches, shared memory, hints and occupancy.

use falx::cuda::CachePreference;
use falx::prelude::*;

use crate::{add, assert_refused, gpu, source};

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn as_many_groups_as_fit_meet_at_a_grid_wide_barrier() -> falx::Result<()> {
    let queue = gpu();
    let code = source(
        r#"#include <cooperative_groups.h>
        extern "C" __global__ void meet(unsigned* arrived, unsigned* seen) {
            if (threadIdx.x == 0) atomicAdd(arrived, 1);
            cooperative_groups::this_grid().sync();
            seen[blockIdx.x] = *arrived;
        }"#,
    );
    let meet = code.load(&queue)?.kernel::<(&mut [u32], &mut [u32])>("meet")?;
    let fit = meet.cuda_kernel()?.resident_groups(256, 0)? * queue.device().info().compute_units;
    let mut arrived = queue.zeros(1)?;
    let mut seen = queue.zeros(fit as usize + 1)?;
    let mut submit = |groups: u32| {
        // SAFETY: there is an element for each group.
        unsafe { meet.launch(NdRange::new([groups as usize * 256], [256]), (&mut arrived, &mut seen)) }
            .cooperative()
            .submit()
    };
    assert_refused(submit(fit + 1), ErrorKind::InvalidLaunch, &format!("only {fit} can run at once"));
    submit(fit)?;
    queue.record(|| submit(fit))?.run()?;
    assert_eq!(seen.to_vec()?, [vec![2 * fit; fit as usize], vec![0]].concat());
    Ok(())
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_launch_can_have_all_the_shared_memory_and_no_more() -> falx::Result<()> {
    let queue = gpu();
    let code = source(
        r#"extern "C" __global__ void __launch_bounds__(128) ends(unsigned words, unsigned* out) {
            extern __shared__ unsigned tile[];
            for (unsigned n = threadIdx.x; n < words; n += blockDim.x) tile[n] = n;
            __syncthreads();
            *out = tile[1] + tile[words - 1];
        }"#,
    );
    let ends = code.load(&queue)?.kernel::<(u32, &mut [u32])>("ends")?;
    let mut out = queue.zeros(1)?;
    let most = queue.device().info().limits.local_memory as u32;
    let mut run = |items, bytes, percent| {
        // SAFETY: it uses as much shared memory as it is given.
        let launch = unsafe { ends.launch(NdRange::new([items], [items]), (bytes / 4, &mut out)) };
        launch.dynamic_shared_memory(bytes).carve_out(percent).cache_preference(CachePreference::Shared).run()
    };
    [-1, 0, 100].into_iter().try_for_each(|percent| run(128, most, percent))?;
    assert_refused(run(128, most + 4, 0), ErrorKind::InvalidLaunch, &format!("allows {most}"));
    assert_refused(run(128, 8, 101), ErrorKind::InvalidLaunch, "carve-out is 101");
    assert_refused(run(256, 8, 0), ErrorKind::InvalidLaunch, "only 128 items");
    assert_eq!(out.to_vec()?, [most / 4]);

    let facts = ends.cuda_kernel()?;
    assert_eq!((facts.attributes().max_group_items, facts.resident_groups(128, most)?), (128, 1));
    assert!((32..=128).contains(&facts.suggested_group_items(0)?));
    Ok(())
}

#[kernel]
fn far_end(item: NdItem<1>, out: &mut [u32], mut tile: Local<u32>) {
    let [lane] = item.local_id();
    let last = tile.len() - 1;
    tile[last - lane] = lane as u32;
    item.barrier();
    out[lane] = tile[last - (lane ^ 1)];
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_rust_kernel_has_local_memory_past_48_kib_and_tells_what_it_uses() -> falx::Result<()> {
    let mut out = gpu().zeros::<u32>(2)?;
    let launch = far_end(&mut out, Local::new(15_000)).range(NdRange::new([2], [2]));
    let attributes = launch.cuda_kernel()?.attributes();
    assert!(
        attributes.shared_bytes == 60_000 && attributes.local_bytes == 0 && attributes.registers > 0,
        "{attributes:?}"
    );
    launch.run()?;
    add(10, &mut out).range(2).cooperative().carve_out(50).run()?;
    assert_eq!(out.to_vec()?, [11, 10]);
    Ok(())
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_bound_on_registers_trades_them_for_spills_and_occupancy() -> falx::Result<()> {
    let queue = gpu();
    let mut results = Vec::new();
    let mut kernels = Vec::new();
    for (group, bound) in [(256, 255), (256, 32), (1024, 255)] {
        let mut values = queue.filled([0.25; 48], 1024)?;
        let launch = crate::offline::crowded(3, &mut values).range(NdRange::new([1024], [group])).max_registers(bound);
        kernels.push(launch.cuda_kernel()?);
        launch.run()?;
        results.push(values.to_vec()?);
    }
    let [loose, tight, large] = [0, 1, 2].map(|at| kernels[at].attributes());
    assert!(loose.registers > 48 && tight.registers <= 32 && large.registers <= 64, "{kernels:#?}");
    assert!(tight.local_bytes > loose.local_bytes, "{kernels:#?}");
    assert!(kernels[1].resident_groups(256, 0)? > kernels[0].resident_groups(256, 0)?);
    assert!(results.iter().all(|result| *result == results[0]));
    Ok(())
}
