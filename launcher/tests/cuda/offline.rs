//! What works with no GPU: refusals, and compiling for a named architecture.

use falx::native::{Code, Format};
use falx::prelude::*;

use crate::{add, assert_refused, source};

#[test]
#[cfg(feature = "cpu")]
fn another_back_end_refuses_what_only_cuda_has_and_ignores_its_hints() -> falx::Result<()> {
    let queue = Device::select("cpu")?.queue()?;
    let unsupported = ErrorKind::Unsupported;
    let mut x = queue.zeros::<u32>(1)?;
    assert_refused(source("").load(&queue), unsupported, "test.cu is CUDA C++");
    assert_refused(Code::new().load(&queue), ErrorKind::InvalidArgument, "no code");
    assert_refused(add(1, &mut x).range(1).link(&source("")).run(), unsupported, "ExternalFunctions");
    assert_refused(add(1, &mut x).range(1).dynamic_shared_memory(4).run(), unsupported, "not a CUDA device");
    assert_refused(add(1, &mut x).range(1).cooperative().run(), unsupported, "CooperativeLaunch");
    assert_refused(add(1, &mut x).range(1).cuda_kernel(), unsupported, "not a CUDA device");
    assert_refused(falx::cuda::raw_pointer(&x, &queue), unsupported, "not a CUDA device");
    // SAFETY: it does nothing.
    assert_refused(unsafe { queue.native(&x, |_, _| Ok(())) }, unsupported, "not a CUDA device");
    add(5, &mut x).range(1).carve_out(50).link(&Code::new().line_info()).run()?;
    assert_eq!(x.to_vec()?, [5]);
    Ok(())
}

#[test]
fn a_file_that_is_absent_misnamed_or_of_an_unknown_kind_is_refused() {
    let invalid = ErrorKind::InvalidArgument;
    assert_refused(Code::new().file("absent.cu"), invalid, "cannot read absent.cu");
    assert_refused(Code::new().file("kernel.txt"), invalid, "the extensions are .cu, .ptx");
    for format in [Format::Ptx, Format::Cubin, Format::Fatbin, Format::Archive, Format::LtoIr] {
        assert_refused(Code::new().bytes(format, "photo", b"\x89PNG").cuda_artifacts("sm_90"), invalid, "photo is not");
    }
    assert_refused(source("").cuda_artifacts("hopper"), invalid, "like `sm_90`");
}

const TRIPLE_LINE: u32 = line!() + 6;
#[kernel]
fn triple(item: Item<1>, turns: u32, values: &mut [f32]) {
    let [i] = item.id();
    let mut running_total = values[i];
    for _ in 0..turns {
        running_total = running_total * 3.0 + 1.0;
    }
    values[i] = running_total;
}

/// Keeps more values at once than a tight bound has registers for.
#[kernel]
pub fn crowded(item: Item<1>, turns: u32, values: &mut [[f32; 48]]) {
    let [i] = item.id();
    let mut all = values[i];
    for _ in 0..turns {
        #[unroll]
        for k in 0..48 {
            all[k] = all[k] * all[(k + 7) % 48] + 1.0;
        }
    }
    values[i] = all;
}

#[test]
#[ignore = "needs NVRTC"]
fn a_bound_on_registers_reaches_the_machine_code() -> falx::Result<()> {
    let registers = |bound: Option<u32>| {
        let mut values = [[0.0; 48]];
        let launch = crowded(2, &mut values).range(1);
        let launch = if let Some(bound) = bound { launch.max_registers(bound) } else { launch };
        let sass = launch.cuda_artifacts("sm_90")?.sass()?;
        let words = sass.split(|c: char| !c.is_ascii_alphanumeric());
        Ok::<_, falx::Error>(words.filter_map(|word| word.strip_prefix('R')?.parse::<u32>().ok()).max().unwrap() + 1)
    };
    let used = [registers(None)?, registers(Some(32))?, registers(Some(0))?];
    assert!(used[0] > 48 && used[1] <= 32 && used[2] <= 24, "{used:?}");
    Ok(())
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_a_rust_kernel_with_no_gpu_and_keeps_its_lines_and_names() -> falx::Result<()> {
    let compile = |code: Code| triple(2, &mut [0.0]).range(1).link(&code).cuda_artifacts("sm_90");
    let lines = compile(Code::new().line_info().max_registers(32))?;
    assert!(lines.source().contains("void falx_triple(") && lines.ptx().contains(".target sm_90"));
    let sass = lines.sass()?;
    assert!(sass.contains("FMUL") && !sass.contains("FFMA"), "{sass}");
    assert!(sass.contains(&format!("offline.rs\", line {TRIPLE_LINE}")), "{sass}");

    let debug = compile(Code::new().debug_info())?;
    assert!(debug.cubin().windows(14).any(|name| name == b"running_total_"));
    Ok(())
}
