//! Tensor maps. One holds what it was made from, for a test to read back from a launch's arguments.

use cudarc::driver::sys::CUtensorMapDataType::{self, *};
use cudarc::driver::sys::CUtensorMapInterleave;
use cudarc::driver::sys::CUtensorMapSwizzle::{self, *};

use crate::state::{Failure, entry_points, give, require};

/// The only number of axes that this driver takes.
const AXES: usize = 3;

/// A `CUtensorMap`, as far as this driver fills it in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TensorMap {
    /// That of the first element.
    pub address: u64,
    /// The innermost first.
    pub lens: [u64; AXES],
    /// In bytes, for all axes but the innermost.
    pub strides: [u64; AXES - 1],
}

impl TensorMap {
    /// The map that an argument is, if it has the size of one.
    pub fn from_argument(bytes: &[u8]) -> Option<Self> {
        let word = |at: usize| u64::from_ne_bytes(bytes.as_chunks().0[at]);
        (bytes.len() == 128).then(|| Self { address: word(0), lens: [1, 2, 3].map(word), strides: [4, 5].map(word) })
    }
}

entry_points! {
    fn cuTensorMapEncodeTiled(
        driver,
        map: *mut [u64; 16],
        ty: CUtensorMapDataType,
        axes: u32,
        address: usize,
        lens: *const [u64; AXES],
        strides: *const [u64; AXES - 1],
        box_lens: *const [u32; AXES],
        steps: *const [u32; AXES],
        interleave: CUtensorMapInterleave,
        swizzle: CUtensorMapSwizzle,
        _promotion: u32,
        _padding: u32,
    ) {
        driver.require_capability(90, "a tensor map")?;
        require!(axes as usize == AXES, "this driver takes no tensor of {axes} axes");
        require!(interleave == CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE, "it takes no {interleave:?}");
        require!(map.addr().is_multiple_of(64), "a map is not aligned to 64 bytes");
        require!(address.is_multiple_of(16), "a tensor at {address:#x} is not aligned to 16 bytes");
        driver.allocations.find(address, 1)?;

        let lens = lens.read();
        let strides = strides.read();
        let box_lens = box_lens.read();
        require!(lens.iter().all(|len| (1..=1 << 32).contains(len)), "a tensor has the lengths {lens:?}");
        require!(strides.iter().all(|&it| it.is_multiple_of(16) && it < 1 << 40), "a tensor has the strides {strides:?}");
        require!(box_lens.iter().all(|len| (1..=256).contains(len)), "a box has the lengths {box_lens:?}");
        require!(steps.read().iter().all(|step| (1..=8).contains(step)), "a box has a step that is not from 1 to 8");
        let size = match ty {
            CU_TENSOR_MAP_DATA_TYPE_UINT8 => 1,
            CU_TENSOR_MAP_DATA_TYPE_UINT16 => 2,
            CU_TENSOR_MAP_DATA_TYPE_UINT32 => 4,
            _ => return Err(Failure::Violation(format!("this driver takes no {ty:?}"))),
        };
        let widest = match swizzle {
            CU_TENSOR_MAP_SWIZZLE_32B => 32,
            CU_TENSOR_MAP_SWIZZLE_64B => 64,
            CU_TENSOR_MAP_SWIZZLE_128B => 128,
            _ => return Err(Failure::Violation(format!("this driver takes no {swizzle:?}"))),
        };
        let width = box_lens[0] * size;
        require!(width.is_multiple_of(16) && width <= widest, "a box of {width} bytes does not suit {swizzle:?}");

        let mut words = [0; 16];
        words[..2 * AXES].copy_from_slice(&[&[address as u64][..], &lens, &strides].concat());
        give(map, words)
    }
}
