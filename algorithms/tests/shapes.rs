//! The shapes that a large GPU gets, run by the CPU back end under that GPU's facts. No software driver has them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use falx::backend::{Adapter, Context, Dispatch, Mark, Memory, Program, Region, Stream};
use falx::prelude::*;
use falx::{DeviceInfo, DeviceKind, MemoryKind, Result, ir};
use falx_algorithms::{self as algorithms, Operator, Sum, function};

const UNITS: u32 = 132;
const LEN: usize = 65_536;

/// One of the CPU back end's objects, and the most groups of 256 items that a launch has had.
struct Counted<T>(T, Arc<AtomicU32>);

// SAFETY: it claims no ability or limit that the CPU lacks.
unsafe impl Adapter for Counted<(Arc<dyn Adapter>, DeviceInfo)> {
    fn info(&self) -> &DeviceInfo {
        &self.0.1
    }

    fn target(&self) -> ir::Target {
        self.0.0.target()
    }

    fn open(&self) -> Result<Arc<dyn Context>> {
        Ok(Arc::new(Counted(self.0.0.open()?, self.1.clone())))
    }
}

// SAFETY: every call is passed on.
unsafe impl Context for Counted<Arc<dyn Context>> {
    fn allocate(&self, bytes: u64, kind: MemoryKind) -> Result<Box<dyn Memory>> {
        self.0.allocate(bytes, kind)
    }

    fn compile(&self, kernel: &ir::Kernel) -> Result<Box<dyn Program>> {
        self.0.compile(kernel)
    }

    fn stream(&self) -> Result<Box<dyn Stream>> {
        Ok(Box::new(Counted(self.0.stream()?, self.1.clone())))
    }
}

// SAFETY: every call is passed on, with its caller's promises.
unsafe impl Stream for Counted<Box<dyn Stream>> {
    unsafe fn launch(&mut self, dispatch: &Dispatch<'_>) -> Result<()> {
        if dispatch.group_size.iter().product::<u32>() == 256 {
            self.1.fetch_max(dispatch.groups.iter().product(), SeqCst);
        }
        // SAFETY: as above.
        unsafe { self.0.launch(dispatch) }
    }

    unsafe fn copy(&mut self, from: Region<'_>, to: Region<'_>) -> Result<()> {
        // SAFETY: as above.
        unsafe { self.0.copy(from, to) }
    }

    unsafe fn fill(&mut self, to: Region<'_>, word: u32) -> Result<()> {
        // SAFETY: as above.
        unsafe { self.0.fill(to, word) }
    }

    fn mark(&mut self, timed: bool) -> Result<Arc<dyn Mark>> {
        self.0.mark(timed)
    }

    unsafe fn wait(&mut self, mark: &dyn Mark) -> Result<()> {
        // SAFETY: as above.
        unsafe { self.0.wait(mark) }
    }
}

fn large_gpu() -> Result<Counted<Queue>> {
    let real = Device::select("cpu")?;
    // SAFETY: it gets only the calls that falx makes.
    let cpu = unsafe { real.adapter() }.clone();
    let mut info = cpu.info().clone();
    info.kind = DeviceKind::Gpu;
    info.compute_units = UNITS;
    info.features.set(Feature::ForeignMemory, false);
    let groups = Arc::<AtomicU32>::default();
    let device = Device::from_adapter("large", Box::new(Counted((cpu, info), groups.clone())));
    Ok(Counted(device.queue()?, groups))
}

#[device]
fn low_byte(x: u32) -> usize {
    x as usize % 256
}

#[device]
fn is_odd(x: u32) -> bool {
    x % 2 == 1
}

#[test]
fn a_small_input_gives_each_compute_unit_a_group() -> Result<()> {
    let Counted(queue, groups) = large_gpu()?;
    let fills = |name: &str, work: Result<Event>| -> Result<()> {
        work?.wait()?;
        let most = groups.swap(0, SeqCst);
        assert!(most >= UNITS, "{name} has only {most} groups");
        Ok(())
    };
    let mut values = queue.upload(&Vec::from_iter((0..LEN as u32).rev()))?;
    let mut out = queue.zeros(LEN)?;
    let mut counts = queue.zeros(256)?;

    fills("a sort", algorithms::sort_by_bits(&mut values, ..16))?;
    assert!(values.to_vec()?.into_iter().eq(0..LEN as u32));
    fills("a scan", algorithms::inclusive_scan(Sum, &values, &mut out))?;
    assert!(out.to_vec()?.into_iter().eq((0..LEN as u32).map(|n| n * (n + 1) / 2)));
    fills("a histogram", algorithms::histogram(function!(low_byte(u32) -> usize), &values, &mut counts))?;
    assert_eq!(counts.to_vec()?, [256; 256]);
    fills("select", algorithms::select(function!(is_odd(u32) -> bool), &values, &mut out, &mut counts.slice_mut(..1)))?;
    assert!(out.slice(..LEN / 2).to_vec()?.into_iter().eq((1..LEN as u32).step_by(2)));
    fills("a transpose", algorithms::transpose([256, 256], &values, &mut out))?;
    assert!(out.to_vec()?.into_iter().eq((0..LEN as u32).map(|at| at % 256 * 256 + at / 256)));
    fills("a long row", algorithms::reduce_rows(Sum, values.shaped([1, LEN])?, &mut out.slice_mut(..1)))?;
    assert_eq!(out.slice(..1).to_vec()?, [65_535 * 32_768]);
    Ok(())
}

#[test]
fn a_chain_of_more_tiles_than_one_can_look_back_over_carries_its_total() -> Result<()> {
    let Counted(queue, groups) = large_gpu()?;
    for len in [300_000, 3_000_000] {
        let mut values = queue.filled(1u32, len)?;
        algorithms::exclusive_scan_in_place(Sum, &mut values)?;
        assert!(values.to_vec()?.into_iter().eq(0..len as u32));
        assert!(groups.swap(0, SeqCst) > 256);
    }
    Ok(())
}

#[derive(Clone, Copy, DeviceType)]
struct Forgetful;

#[device]
impl Operator<u32> for Forgetful {
    const ENCODES: bool = true;

    fn identity(self) -> u32 {
        0
    }

    fn combine(self, earlier: u32, later: u32) -> u32 {
        earlier ^ later
    }
}

#[test]
fn an_operator_that_only_claims_to_encode_is_a_fault_and_no_wrong_result() -> Result<()> {
    let Counted(queue, _) = large_gpu()?;
    let scan = algorithms::inclusive_scan(Forgetful, &queue.filled(1, 30_000)?, &mut queue.allocate(30_000)?)?;
    let error = scan.wait().unwrap_err();
    assert!(error.fault().is_some_and(|fault| fault.message().contains("must give `encode`")), "{error}");
    Ok(())
}
