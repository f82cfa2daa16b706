//! Calls cuBLAS between two Rust kernels, on one queue and with no copy.
//!
//! `cargo run --release --example cublas` needs an NVIDIA GPU, and cuBLAS where the system's loader finds it.

use std::error::Error;
use std::ffi::{c_int, c_void};

use falx::prelude::*;

const N: usize = 512;

fn main() -> Result<(), Box<dyn Error>> {
    let queue = Device::select("cuda")?.queue()?;
    let blas = Blas::load()?;
    let mut a = queue.allocate::<f32>(N * N)?;
    let mut b = queue.allocate::<f32>(N * N)?;
    let mut product = queue.allocate::<f32>(N * N)?;

    // Row `r` of `a` is all `r`, and `b` is all ones.
    let set_up = launch!(|item: Item<2>, &mut a, &mut b| {
        a[item.linear_id()] = item.id()[0] as f32;
        b[item.linear_id()] = 1.0;
    });
    set_up.range([N, N]).submit()?;
    // SAFETY: cuBLAS reads two N × N matrices and writes the third, on the stream that it is given.
    unsafe {
        queue.native((&a, &b, &mut product), move |stream, (a, b, product)| blas.multiply(stream, a, b, product))
    }?;
    drop((a, b)); // the queue keeps them until cuBLAS has finished
    let shift_and_clip = launch!(|item: Item<1>, &mut product| {
        let [i] = item.id();
        product[i] = (product[i] - 1000.0).max(0.0);
    });
    shift_and_clip.range(N * N).submit()?;

    let expected = (0..N * N).map(|at| ((at / N * N) as f32 - 1000.0).max(0.0));
    if !product.to_vec()?.into_iter().eq(expected) {
        return Err("the product is wrong".into());
    }
    println!("Rust, then cuBLAS, then Rust on {}: all {} values are right", queue.device().info().name, N * N);
    Ok(())
}

type Handle = *mut c_void;
#[rustfmt::skip]
type Sgemm = unsafe extern "C" fn(
    Handle, c_int, c_int, c_int, c_int, c_int,
    *const f32, *const f32, c_int, *const f32, c_int, *const f32, *mut f32, c_int,
) -> c_int;

/// As much of cuBLAS as this needs. A crate of bindings would serve as well.
struct Blas {
    create: unsafe extern "C" fn(*mut Handle) -> c_int,
    set_stream: unsafe extern "C" fn(Handle, *mut c_void) -> c_int,
    sgemm: Sgemm,
}

impl Blas {
    fn load() -> Result<Self, Box<dyn Error>> {
        let names = ["libcublas.so.13", "libcublas.so.12", "cublas64_13.dll", "cublas64_12.dll"];
        // SAFETY: these are cuBLAS's functions with the types of its header, and it is never unloaded.
        unsafe {
            let library = names.into_iter().find_map(|name| libloading::Library::new(name).ok());
            let library = Box::leak(Box::new(library.ok_or(format!("cuBLAS was not found as any of {names:?}"))?));
            let create = *library.get("cublasCreate_v2")?;
            let set_stream = *library.get("cublasSetStream_v2")?;
            Ok(Self { create, set_stream, sgemm: *library.get("cublasSgemm_v2")? })
        }
    }

    /// # Safety
    ///
    /// The pointers are to row-major N × N matrices on the device whose context is current.
    unsafe fn multiply(
        &self,
        stream: *mut c_void,
        a: *const f32,
        b: *const f32,
        product: *mut f32,
    ) -> falx::Result<()> {
        let check = |status| match status {
            0 => Ok(()),
            _ => Err(falx::Error::new(ErrorKind::Driver, format!("cuBLAS failed with status {status}"))),
        };
        // A program that multiplies more than once keeps this handle.
        let mut handle = std::ptr::null_mut();
        let n = N as c_int;
        // SAFETY: the caller's promise. cuBLAS is column-major, so the factors change places.
        unsafe {
            check((self.create)(&mut handle))?;
            check((self.set_stream)(handle, stream))?;
            check((self.sgemm)(handle, 0, 0, n, n, n, &1.0, b, n, a, n, &0.0, product, n))
        }
    }
}
