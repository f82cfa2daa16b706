//! What profilers see: NVTX ranges, and falx's own profile.

use falx::prelude::*;
use falx_cuda_test_driver::Machine;

use crate::harness::{calls, check_each_with, driver, gpu, library_path, on_each_with, paused, take_launches};
use crate::{bump, mix};

const TOOL: &str = "NVTX_INJECTION64_PATH";

/// A burst that is long enough to be batched, and then another kernel.
fn burst() -> falx::Result<()> {
    let queue = gpu(0)?;
    let x = queue.zeros(1)?;
    let mut y = queue.zeros(1)?;
    (0..100).try_for_each(|tag| bump(tag, &mut y).range(1).submit().map(drop))?;
    mix(0, &x, &mut y).range(1).run()
}

#[test]
fn each_launch_is_inside_a_range_of_its_name_when_a_tool_is_attached() {
    on_each_with(&[(TOOL, library_path().to_str().unwrap())], [Machine::default()], |_| {
        burst()?;
        let ranges: Vec<_> = take_launches().into_iter().map(|launch| launch.ranges).collect();
        assert_eq!(ranges, [vec![["bump"]; 100], vec![["mix"]]].concat());
        assert!(driver().ranges.is_empty());
        Ok(())
    });
}

#[test]
fn a_tool_that_does_not_load_changes_nothing() {
    on_each_with(&[(TOOL, "/nowhere/libtool.so")], [Machine::default()], |_| {
        burst()?;
        let launches = take_launches();
        assert!(launches.len() == 101 && launches.iter().all(|launch| launch.ranges.is_empty()));
        assert_eq!(calls("cuEventElapsedTime") + calls("cuOccupancyMaxActiveBlocksPerMultiprocessor"), 0);
        Ok(())
    });
}

#[test]
fn a_profile_keeps_the_drivers_rules_and_has_its_registers_and_occupancy() {
    let path = concat!(env!("CARGO_TARGET_TMPDIR"), "/cuda-driver-trace.json");
    let work = |_: &Machine| {
        let first = gpu(0)?;
        let second = first.device().queue()?;
        let mut x = first.zeros(32)?;
        let mut y = second.zeros(32)?;
        let one_warp = NdRange::new([32], [32]);
        let graph = first.record(|| bump(0, &mut x).range(one_warp).submit())?;
        mix(0, &x, &mut y).range(one_warp).compile()?;
        paused(|| {
            graph.submit()?;
            graph.submit()?;
            mix(0, &x, &mut y).range(one_warp).submit()
        })?
        .wait()?;
        // The device's clock now counts from a mark of a stream that is gone.
        drop((second, y));
        graph.run()
    };
    check_each_with(&[("FALX_PROFILE", path)], [Machine::default()], work, |table| {
        let row = table.lines().find(|line| line.starts_with("bump")).expect(table);
        let words: Vec<_> = row.split_whitespace().collect();
        // The driver gives each kernel 32 registers, and runs 32 such groups of the 64 warps that it could.
        assert!(words[1] == "3" && words.ends_with(&["32", "0", "B", "50%"]), "{table}");
        assert!(std::fs::read_to_string(path).unwrap().contains("wait for another queue"));
    });
}
