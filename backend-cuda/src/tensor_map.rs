//! The descriptions of views that Hopper's copy engine, the TMA, works from. A kernel takes them by value.

use falx_core::Result;
use falx_core::backend::Dispatch;
use falx_ir::{ArrayMap, Kernel};

use crate::driver::fetch;
use crate::memory::address;
use crate::sys::CUtensorMapDataType::*;
use crate::sys::CUtensorMapSwizzle::*;
use crate::sys::{CUtensorMap, CUtensorMapFloatOOBfill, CUtensorMapInterleave, CUtensorMapL2promotion};

/// One of a kernel's maps, with the position of its root among the bindings.
pub(crate) struct TensorMap {
    map: ArrayMap,
    binding: usize,
}

impl TensorMap {
    pub fn all(kernel: &Kernel) -> Vec<Self> {
        let binding = |map: ArrayMap| kernel.bindings().take_while(|&(root, _)| root != map.root).count();
        kernel.array_maps.iter().map(|&map| Self { map, binding: binding(map) }).collect()
    }

    /// Describes the view that a dispatch binds. Its context must be current.
    ///
    /// The tensor's last axis steps through the binding piece by piece, so a matrix may start at any.
    pub fn encode(&self, dispatch: &Dispatch<'_>) -> Result<CUtensorMap> {
        let Self { map, binding } = self;
        let region = &dispatch.bindings[*binding].region;
        let piece = u64::from(ArrayMap::PIECE);
        let [line_len, lines, pitch] =
            [map.line_len, map.lines, map.pitch].map(|size| size.in_launch(dispatch.parameters));
        let lens = [line_len, lines, region.len.div_ceil(piece)];
        let strides = [if lines == 1 { piece } else { pitch * u64::from(map.element.size()) }, piece];
        let box_lens = [map.box_len(), map.panel.lines, 1];
        let steps = [1; 3];
        let ty = match map.element.size() {
            1 => CU_TENSOR_MAP_DATA_TYPE_UINT8,
            2 => CU_TENSOR_MAP_DATA_TYPE_UINT16,
            _ => CU_TENSOR_MAP_DATA_TYPE_UINT32,
        };
        let swizzle = match map.panel.width {
            32 => CU_TENSOR_MAP_SWIZZLE_32B,
            64 => CU_TENSOR_MAP_SWIZZLE_64B,
            _ => CU_TENSOR_MAP_SWIZZLE_128B,
        };
        // SAFETY: each list is as long as a tensor of three axes needs, and the driver does not follow the address.
        unsafe {
            fetch!(cuTensorMapEncodeTiled(
                ty,
                lens.len() as u32,
                address(region),
                lens.as_ptr(),
                strides.as_ptr(),
                box_lens.as_ptr(),
                steps.as_ptr(),
                CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
                swizzle,
                CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
            ))
        }
    }
}
