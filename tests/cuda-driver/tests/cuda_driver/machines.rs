//! Drivers and GPUs of every age.

use falx::Driver;
use falx::backend::Finding;
use falx::native::{Code, Format};
use falx::prelude::*;
use falx_cuda_test_driver::Machine;
use falx_cuda_test_driver::Release::{self, R525, R550, R580};

use crate::bump;
use crate::harness::*;

const NO_TOOLKIT: (&str, &str) = ("FALX_CUDA_PATH", env!("CARGO_MANIFEST_DIR"));
const ANY_COMPILER: (&str, &str) = ("FALX_CUDA_COMPILER", "");

fn machines<const N: usize>(pairs: [(Release, u32); N]) -> [Machine; N] {
    pairs.map(|(release, capability)| Machine { release, gpus: vec![capability], ..Machine::default() })
}

/// Uses what old GPUs do differently: the far end of local memory, subgroups and wide atomics.
#[kernel]
fn demanding(item: NdItem<1>, tag: u32, sums: &[Atomic<u64>], mut tile: Local<u32>) {
    let [lane] = item.local_id();
    let last = tile.len() - 1;
    tile[last - lane] = tag;
    item.barrier();
    sums[0].fetch_max(u64::from(item.subgroup().shuffle(tile[last - lane], 0)));
}

const EVERY_AGE: [(Release, u32); 8] =
    [(R525, 50), (R525, 90), (R550, 61), (R550, 89), (R580, 52), (R580, 70), (R580, 75), (R580, 120)];

fn run_kernels(machine: &Machine) -> falx::Result<()> {
    let capability = machine.gpus[0];
    let queue = gpu(0)?;
    let device = queue.device();
    assert_eq!(falx::cuda::architecture(device)?, format!("sm_{capability}"));
    let features = [Feature::AtomicF64, Feature::CooperativeLaunch, Feature::ForwardProgress];
    assert_eq!(features.map(|feature| device.has(feature)), [60, 60, 70].map(|least| capability >= least));
    assert_eq!(device.info().limits.parameter_bytes > 4096, capability >= 70 && machine.release != R525);

    let mut y = queue.zeros(1)?;
    bump(0, &mut y).range(1).run()?;
    queue.record(|| (1..3).try_for_each(|tag| bump(tag, &mut y).range(1).submit().map(drop)))?.run()?;
    let launches = take_launches();
    assert_eq!(tags(&launches), [0, 1, 2]);
    let is_early = capability >= 90;
    let early = Vec::from_iter(launches.iter().map(|launch| launch.starts_early));
    assert_eq!(early, [is_early, false, is_early && machine.release != R525]);

    let words = device.info().limits.local_memory as usize / 4;
    demanding(3, &mut queue.zeros::<u64>(1)?, Local::new(words)).range(NdRange::new([32], [32])).run()?;
    assert_eq!(tags(&take_launches()), [3]);
    Ok(())
}

#[test]
fn each_gpu_gets_code_and_calls_that_it_and_its_driver_have() {
    on_each(machines(EVERY_AGE), run_kernels);
}

#[test]
fn with_no_toolkit_each_gpu_has_a_compiler_and_gets_ptx_that_its_driver_reads() {
    on_each_with(&[NO_TOOLKIT, ANY_COMPILER], machines(EVERY_AGE), |machine| {
        let device = gpu(0)?.device().clone();
        // SAFETY: it only asks a question, the one on which `Device::best` passes a GPU over.
        unsafe { device.adapter() }.check_compiler()?;
        assert_eq!(compiler_finding().detail, "the driver's own, from PTX, since there is no NVRTC");
        run_kernels(machine)
    });
}

fn compiler_finding() -> Finding {
    let findings = Driver::all().into_iter().find(|driver| driver.name() == "cuda").unwrap().diagnose();
    findings.into_iter().find(|finding| finding.subject == "a compiler for Test GPU 0").unwrap()
}

#[test]
fn insisting_on_an_absent_nvrtc_is_an_error_with_the_cure() {
    on_each_with(&[NO_TOOLKIT, ("FALX_CUDA_COMPILER", "nvrtc")], [Machine::default()], |_| {
        assert_fails(bump(0, &mut gpu(0)?.zeros(1)?).range(1).run(), ErrorKind::Unavailable, "pip install");
        assert!(!compiler_finding().found);
        Ok(())
    });
}

#[test]
fn an_unknown_compiler_is_refused() {
    on_each_with(&[("FALX_CUDA_COMPILER", "nvcc")], [Machine::default()], |_| {
        let device = gpu(0)?.device().clone();
        // SAFETY: it only asks a question, the one on which `Device::best` passes a GPU over.
        unsafe { device.adapter() }.check_compiler()?;
        assert_fails(bump(0, &mut gpu(0)?.zeros(1)?).range(1).run(), ErrorKind::InvalidArgument, "`nvrtc` or `ptx`");
        Ok(())
    });
}

#[test]
fn a_gpu_that_is_too_old_is_skipped_and_the_other_is_not() {
    on_each([Machine { gpus: vec![35, 86], ..Machine::default() }], |_| {
        let cuda = Driver::all().into_iter().find(|driver| driver.name() == "cuda").unwrap();
        assert_eq!(Vec::from_iter(cuda.devices()?.iter().map(|device| &*device.info().name)), ["Test GPU 1"]);
        assert!(cuda.skipped()[0].message().contains("Test GPU 0 is sm_35"));
        Ok(())
    });
}

#[test]
fn the_toolkit_that_is_advised_suits_the_gpus_as_well_as_the_driver() {
    let mut all = Vec::from(machines([(R550, 89), (R580, 61), (R580, 70), (R580, 75)]));
    all.push(Machine { gpus: vec![61, 120], ..Machine::default() });
    on_each_with(&[NO_TOOLKIT], all, |machine| {
        let wheels = match (machine.release, machine.gpus[0]) {
            (R580, 75) => "pip install nvidia-cuda-nvrtc nvidia-nvjitlink`",
            _ => "pip install nvidia-cuda-nvrtc-cu12 nvidia-nvjitlink-cu12`",
        };
        let code = Code::new().bytes(Format::Cuda, "empty.cu", r#"extern "C" __global__ void empty() {}"#);
        assert_fails(code.load(&gpu(0)?), ErrorKind::Unavailable, wheels);

        let findings = Driver::all().into_iter().find(|driver| driver.name() == "cuda").unwrap().diagnose();
        let advice = |subject| &findings.iter().find(|finding| finding.subject == subject).unwrap().detail;
        assert!(advice("NVRTC").contains(wheels), "{findings:#?}");
        assert_eq!(advice("headers").contains("-cu12"), wheels.contains("-cu12"), "{findings:#?}");
        Ok(())
    });
}

/// Links, loads and launches a kernel of one parameter.
fn run_ptx(machine: &Machine) -> falx::Result<()> {
    const PTX: &str = ".version 8.0\n.target sm_50\n.address_size 64\n.visible .entry one(.param .u32 n) { ret; }";
    let module = Code::new().bytes(Format::Ptx, "one.ptx", PTX).load(&gpu(0)?)?;
    let one = module.kernel::<(u32,)>("one")?;
    // SAFETY: it touches no memory.
    unsafe { one.launch(NdRange::new([1], [1]), (9,)) }.run()?;
    assert_eq!(tags(&take_launches()), [9]);

    let has_reflection = machine.release != R525;
    assert_eq!(module.kernel::<(u64,)>("one").is_err(), has_reflection);
    let missing = module.kernel::<(u32,)>("two").err().unwrap();
    assert_eq!(missing.message().contains("`one`"), has_reflection, "{missing}");
    Ok(())
}

#[test]
fn with_no_toolkit_the_driver_links_and_signatures_are_checked_where_it_tells_them() {
    on_each_with(&[NO_TOOLKIT], machines([(R525, 86), (R550, 86)]), run_ptx);
}

#[test]
#[ignore = "needs nvJitLink 12 and 13"]
fn the_linker_that_is_chosen_suits_the_gpu_as_well_as_the_driver() {
    on_each(machines([(R525, 86), (R580, 61), (R580, 90)]), |machine| {
        run_ptx(machine)?;
        assert_eq!(calls("cuLinkComplete"), 0);
        Ok(())
    });
}
