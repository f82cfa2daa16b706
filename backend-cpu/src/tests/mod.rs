//! Kernels built by hand and run through the back-end traits, with Cranelift's verifier on.

mod fuzz;
mod groups;
mod lanes;
mod large;
mod scalars;
mod streams;
mod vectors;

use std::fmt;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::time::Duration;

use bytemuck::Pod;
use cranelift_codegen::isa::{self, OwnedTargetIsa};
use cranelift_codegen::settings::{Configurable, OptLevel};
use falx_core::backend::{ALIGNMENT, Access, Backend, Binding, Context, Dispatch, Memory, MemoryKind, Region, Stream};
use falx_ir::{BinaryOp, Builder, Builtin, Grid, Kernel, Place, Root, Scalar, Simd, Value};

use crate::compile;

fn open() -> Arc<dyn Context> {
    crate::backend().adapters().unwrap().remove(0).unwrap().open().unwrap()
}

fn upload<T: Pod>(context: &dyn Context, data: &[T]) -> Box<dyn Memory> {
    let bytes = size_of_val(data);
    let memory = context.allocate((bytes.max(1) as u64).next_multiple_of(ALIGNMENT), MemoryKind::Device).unwrap();
    // SAFETY: the memory is new, and large enough.
    unsafe { memory.host_address().unwrap().as_ptr().copy_from(data.as_ptr().cast(), bytes) };
    memory
}

/// Waits for `stream`, and reads the start of `memory`, which must hold that much.
fn download<T: Pod>(stream: &mut dyn Stream, memory: &dyn Memory, len: usize) -> Vec<T> {
    assert!(stream.mark(false).unwrap().wait(Duration::from_secs(120)).unwrap(), "the stream hangs");
    // SAFETY: the stream is idle, and the memory is aligned for any scalar.
    unsafe { std::slice::from_raw_parts(memory.host_address().unwrap().as_ptr().cast(), len) }.to_vec()
}

/// A kernel with one writable binding.
fn kernel(group: [u32; 3]) -> (Builder, Root) {
    let mut b = Builder::new("test", Grid::Groups(group));
    let data = b.argument("data", true);
    (b, data)
}

/// One way to compile a kernel, all of which must give the same results.
struct Way {
    name: &'static str,
    isa: OwnedTargetIsa,
    simd: Simd,
}

impl Way {
    fn all() -> Vec<Self> {
        let host = compile::isa::host().unwrap();
        let mut oldest = isa::lookup(host.triple().clone()).unwrap();
        if cfg!(target_arch = "x86_64") {
            oldest.enable("nehalem").unwrap();
        }
        let oldest = compile::isa::finish(&oldest, OptLevel::Speed).unwrap();
        vec![
            Self { name: "vector code", isa: host.clone(), simd: Simd::Always },
            Self { name: "vector code for the oldest processor", isa: oldest, simd: Simd::Always },
            Self { name: "scalar code", isa: host, simd: Simd::Never },
        ]
    }

    /// Runs a kernel, which must stay within these buffers.
    fn launch<T: Pod>(&self, kernel: &Kernel, groups: [u32; 3], parameters: &[u8], buffers: &mut [Vec<T>]) {
        let mut kernel = kernel.clone();
        kernel.simd = self.simd;
        let program = compile::compile(&kernel, self.isa.clone()).unwrap_or_else(|error| panic!("{self}: {error:?}"));
        let context = open();
        let memories: Vec<_> = buffers.iter().map(|buffer| upload(&*context, buffer)).collect();
        let region = |at: usize| Region { memory: &*memories[at], offset: 0, len: size_of_val(&*buffers[at]) as u64 };
        let bindings: Vec<_> = (0..buffers.len()).map(|at| Binding::new(region(at), Access::Write)).collect();
        let mut stream = context.stream().unwrap();
        // SAFETY: everything outlives the download's wait.
        unsafe { stream.launch(&Dispatch::new(&program, groups, kernel.group(), parameters, &bindings)).unwrap() };
        for (buffer, memory) in buffers.iter_mut().zip(&memories) {
            *buffer = download(&mut *stream, &**memory, buffer.len());
        }
    }

    /// Runs a kernel from [`kernel`], which must stay within `data`, and gives what that holds afterwards.
    fn run<T: Pod>(&self, kernel: &Kernel, groups: [u32; 3], parameters: &[u64], data: &[T]) -> Vec<T> {
        kernel.verify().unwrap();
        let mut buffers = [data.to_vec()];
        self.launch(kernel, groups, bytemuck::cast_slice(parameters), &mut buffers);
        let [data] = buffers;
        data
    }
}

impl fmt::Display for Way {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// Does [`Way::run`] in every way.
fn run<T: Pod + PartialEq + fmt::Debug>(kernel: Builder, groups: [u32; 3], parameters: &[u64], data: &[T]) -> Vec<T> {
    let kernel = kernel.finish();
    let mut results: Vec<_> = Way::all().iter().map(|way| way.run(&kernel, groups, parameters, data)).collect();
    results.dedup();
    assert_eq!(results.len(), 1, "the ways differ: {results:?}");
    results.remove(0)
}

/// The seeds of a random test. `FALX_TEST_SEEDS` asks for more, and `FALX_TEST_FIRST_SEED` starts elsewhere.
fn seeds(count: u64) -> Range<u64> {
    let setting = |name, default| std::env::var(name).map_or(default, |number| number.parse().unwrap());
    let first = setting("FALX_TEST_FIRST_SEED", 0);
    first..first + setting("FALX_TEST_SEEDS", count)
}

/// Says which kernel it was if `test` fails.
fn blaming(seed: u64, kernel: &Kernel, test: impl FnOnce()) {
    if let Err(panic) = catch_unwind(AssertUnwindSafe(test)) {
        eprintln!("seed {seed}:\n{kernel}");
        resume_unwind(panic);
    }
}

fn id(b: &mut Builder, builtin: Builtin) -> Value {
    let id = b.builtin(builtin);
    b.cast(Scalar::U64, id)
}

/// The item's id on axis x of the whole dispatch.
fn global_id(b: &mut Builder) -> Value {
    let group = id(b, Builtin::GroupId(0));
    let lane = id(b, Builtin::LocalId(0));
    let size = b.kernel().group()[0];
    let first = b.binary_imm(BinaryOp::Mul, group, size);
    b.add(first, lane)
}

fn at(b: &mut Builder, root: Root, index: u64) -> Place {
    Place { root, index: b.constant(index) }
}
