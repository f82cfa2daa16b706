//! Calls one of CUB's device-wide algorithms, in a library that gives them all one C signature.

use anyhow::{Result, ensure};
use cudarc::driver::sys::CUstream;
use libloading::Library;

use super::{Cuda, Memory};

/// As in CUB, a call with no scratch only says how much it needs.
type Algorithm = unsafe extern "C" fn(u64, &mut usize, u64, u64, i32, CUstream) -> i32;

/// An algorithm, with its arguments and its scratch.
pub struct CubCall {
    cuda: &'static Cuda,
    algorithm: Algorithm,
    addresses: [u64; 2],
    len: i32,
    scratch: Option<Memory>,
    scratch_bytes: usize,
}

impl CubCall {
    /// `addresses` are those of the input and the output.
    ///
    /// # Safety
    ///
    /// The function has that signature. The memory suits it for `len` elements, and outlives this.
    pub unsafe fn new(
        cuda: &'static Cuda,
        library: &'static Library,
        name: &str,
        addresses: [u64; 2],
        len: usize,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        let algorithm = *unsafe { library.get::<Algorithm>(name)? };
        let mut call = Self { cuda, algorithm, addresses, len: len.try_into()?, scratch: None, scratch_bytes: 0 };
        call.enqueue()?;
        call.scratch = Some(cuda.allocate(call.scratch_bytes.max(1))?);
        Ok(call)
    }

    /// Puts it on the stream.
    pub fn enqueue(&mut self) -> Result<()> {
        let scratch = self.scratch.as_ref().map_or(0, Memory::address);
        let [from, to] = self.addresses;
        // SAFETY: what `new` was promised; and the scratch is null, or as large as CUB asked.
        let status =
            unsafe { (self.algorithm)(scratch, &mut self.scratch_bytes, from, to, self.len, self.cuda.stream.0) };
        ensure!(status == 0, "CUB failed with CUDA error {status}");
        Ok(())
    }
}
