//! DLPack 1.x, by which PyTorch, JAX and CuPy share device memory without a copy.
//!
//! DLPack leaves order to its users. Here each direction takes the queue whose stream the other side works on.

use std::ffi::c_void;
use std::fmt;
use std::ptr::{NonNull, null_mut};

use bytemuck::Pod;
use falx_lang::Storable;

use super::lease::{Lease, take_back};
use crate::{Buffer, Error, ErrorKind, Queue, Result};

pub(crate) const CUDA: i32 = 2;
pub(crate) const READ_ONLY: u64 = 1;

/// `DLManagedTensorVersioned`. Whoever holds a pointer to one calls its deleter once.
#[repr(C)]
#[derive(Debug)]
#[expect(missing_docs, reason = "the fields are those of dlpack.h")]
pub struct ManagedTensor {
    pub version: [u32; 2],
    pub manager_ctx: *mut c_void,
    pub deleter: Option<unsafe extern "C" fn(*mut Self)>,
    pub flags: u64,
    pub dl_tensor: Tensor,
}

/// `DLTensor`.
#[repr(C)]
#[derive(Debug)]
#[expect(missing_docs, reason = "the fields are those of dlpack.h")]
pub struct Tensor {
    pub data: *mut c_void,
    pub device_type: i32,
    pub device_id: i32,
    pub ndim: i32,
    pub dtype: DataType,
    pub shape: *mut i64,
    pub strides: *mut i64,
    pub byte_offset: u64,
}

/// `DLDataType`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the fields are those of dlpack.h")]
pub struct DataType {
    pub code: u8,
    pub bits: u8,
    pub lanes: u16,
}

impl DataType {
    #[cfg(feature = "pyo3")]
    pub(crate) const fn is_complex(self) -> bool {
        self.code == 5
    }
}

/// As NumPy names it, such as `float32`.
impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { code, bits, lanes } = self;
        match (code, lanes) {
            (0, 1) => write!(f, "int{bits}"),
            (1, 1) => write!(f, "uint{bits}"),
            (2, 1) => write!(f, "float{bits}"),
            (4, 1) => write!(f, "bfloat{bits}"),
            (5, 1) => write!(f, "complex{bits}"),
            (6, 1) => write!(f, "bool"),
            _ => write!(f, "{self:?}"),
        }
    }
}

mod sealed {
    pub trait Coded {
        /// Its `DLDataTypeCode`.
        const CODE: u8;
    }
}

/// A type that DLPack has a name for: an integer of up to 64 bits, a float, or a complex number.
pub trait Element: Pod + sealed::Coded {}

macro_rules! elements {
    ($($code:literal: $($ty:ty),*;)*) => {$($(
        impl Element for $ty {}

        impl sealed::Coded for $ty {
            const CODE: u8 = $code;
        }
    )*)*};
}
elements! {
    0: i8, i16, i32, i64;
    1: u8, u16, u32, u64;
    2: f32, f64;
}
#[cfg(feature = "half")]
elements! {
    2: crate::f16;
    4: crate::bf16;
}
#[cfg(feature = "num-complex")]
elements! {
    5: crate::Complex<f32>, crate::Complex<f64>;
}

pub(crate) const fn data_type<T: Element>() -> DataType {
    DataType { code: T::CODE, bits: (8 * size_of::<T>()) as u8, lanes: 1 }
}

/// The tensor comes first, so a pointer to it is a pointer to this.
#[repr(C)]
struct Exported {
    managed: ManagedTensor,
    _layout: RowMajor,
    _keeper: Box<dyn Send>,
}

/// The shape and the strides of a tensor that falx exports.
#[derive(Clone)]
pub(crate) struct RowMajor {
    shape: Vec<i64>,
    strides: Vec<i64>,
}

impl RowMajor {
    /// It is an error unless the shape has `len` elements.
    pub fn of(shape: &[usize], len: usize) -> Result<Self> {
        let signed: Option<Vec<i64>> = shape.iter().map(|&extent| extent.try_into().ok()).collect();
        match signed.and_then(|shape| Some((row_major(&shape)?, shape))) {
            Some(((strides, count), shape)) if count == len => Ok(Self { shape, strides }),
            _ => Err(invalid(format!("a buffer of {len} elements cannot have the shape {shape:?}"))),
        }
    }

    /// A tensor of the memory at `address`, whose deleter drops `keeper`.
    pub fn manage(
        mut self,
        address: u64,
        (device_type, device_id): (i32, i32),
        dtype: DataType,
        keeper: impl Send + 'static,
    ) -> NonNull<ManagedTensor> {
        let dl_tensor = Tensor {
            data: address as *mut c_void,
            device_type,
            device_id,
            ndim: self.shape.len() as i32,
            dtype,
            shape: self.shape.as_mut_ptr(),
            strides: self.strides.as_mut_ptr(),
            byte_offset: 0,
        };
        let managed =
            ManagedTensor { version: [1, 0], manager_ctx: null_mut(), deleter: Some(delete), flags: 0, dl_tensor };
        NonNull::from(Box::leak(Box::new(Exported { managed, _layout: self, _keeper: Box::new(keeper) }))).cast()
    }
}

/// Shares `buffer` as a row-major tensor of `shape`, for a consumer that works on `queue`'s stream.
///
/// That stream first waits for earlier work on the buffer. The memory lives until the deleter has been called and
/// the stream has got that far.
pub fn export<T: Element>(buffer: &mut Buffer<T>, shape: &[usize], queue: &Queue) -> Result<NonNull<ManagedTensor>> {
    export_as(data_type::<T>(), buffer, shape, queue)
}

/// As [`export`], for elements that are each a `dtype`.
pub(crate) fn export_as<T: Storable>(
    dtype: DataType,
    buffer: &mut Buffer<T>,
    shape: &[usize],
    queue: &Queue,
) -> Result<NonNull<ManagedTensor>> {
    let layout = RowMajor::of(shape, buffer.len())?;
    buffer.span().check_on(queue)?;
    let device = (CUDA, super::ordinal(queue.device())? as i32);
    let lease = Lease::new(buffer.meminfo(), queue)?;
    Ok(layout.manage(lease.address, device, dtype, lease))
}

unsafe extern "C" fn delete(managed: *mut ManagedTensor) {
    // SAFETY: only `manage` hands out this deleter, and DLPack has it called once.
    drop(unsafe { Box::from_raw(managed.cast::<Exported>()) });
}

/// Takes over a contiguous, writable tensor, and gives it as a buffer with its shape.
///
/// falx's work on it follows what is already on `queue`'s stream. The deleter is called after the memory's last use,
/// on any thread, so in Python use the `pyo3` feature instead. After an error the tensor is still the caller's.
///
/// # Safety
///
/// `managed` is a valid tensor that the caller owns, whose producer's work is on `queue`'s stream or has ended.
pub unsafe fn import<T: Element>(managed: NonNull<ManagedTensor>, queue: &Queue) -> Result<(Buffer<T>, Vec<usize>)> {
    let device = (CUDA, super::ordinal(queue.device())? as i32);
    // SAFETY: the caller's promise. Every version starts with its number.
    let [major, _] = unsafe { managed.cast::<[u32; 2]>().read() };
    if major != 1 {
        return Err(invalid(format!("the tensor is of DLPack {major}, but falx reads only DLPack 1")));
    }
    // SAFETY: the caller's promise.
    let ManagedTensor { deleter, flags, dl_tensor: ref tensor, .. } = *unsafe { managed.as_ref() };
    if (tensor.device_type, tensor.device_id) != device {
        let there = (tensor.device_type, tensor.device_id);
        let here = queue.device().describe();
        let message = format!("the tensor is on DLPack device {there:?}, but {here} is {device:?}");
        return Err(Error::new(ErrorKind::DeviceMismatch, message));
    }
    if flags & READ_ONLY != 0 {
        return Err(invalid("the tensor is read-only, but a buffer can be written; pass a copy".to_owned()));
    }
    // SAFETY: the caller's promise.
    let (shape, len) = unsafe { layout::<T>(tensor) }?;

    let address = (tensor.data as u64).wrapping_add(tensor.byte_offset);
    // SAFETY: the tensor is this much of the device's memory, which lives until its deleter is called.
    let buffer = if len == 0 { queue.allocate(0) } else { unsafe { queue.adopt(address, len, || ()) } }?;
    take_back(buffer.span(), queue)?;
    if let Some(deleter) = deleter {
        let managed = managed.as_ptr().expose_provenance();
        // SAFETY: the caller has given up the tensor, and a destructor runs once.
        buffer.meminfo().on_release(move || unsafe { deleter(std::ptr::with_exposed_provenance_mut(managed)) });
    }
    Ok((buffer, shape))
}

/// The shape and the length of a tensor that is contiguous, and of `T`s.
///
/// # Safety
///
/// Its shape, and its strides unless they are null, have `ndim` entries.
unsafe fn layout<T: Element>(tensor: &Tensor) -> Result<(Vec<usize>, usize)> {
    if tensor.dtype != data_type::<T>() {
        let name = std::any::type_name::<T>();
        return Err(invalid(format!("the tensor holds {}, but `{name}` is {}", tensor.dtype, data_type::<T>())));
    }
    // SAFETY: the caller's promise.
    let Some(Layout { shape, strides, extent }) = unsafe { Layout::of(tensor) }? else {
        return Err(invalid("the tensor has a negative stride; make it contiguous".to_owned()));
    };
    check_contiguous(&shape, &strides).map(|()| (shape, extent))
}

/// How the elements of another library's tensor lie.
pub(crate) struct Layout {
    pub shape: Vec<usize>,
    pub strides: Vec<usize>,
    /// How many elements there is room for from its first to its last.
    pub extent: usize,
}

impl Layout {
    /// There is none if the tensor has a negative stride.
    ///
    /// # Safety
    ///
    /// Its shape, and its strides unless they are null, have `ndim` entries.
    pub unsafe fn of(tensor: &Tensor) -> Result<Option<Self>> {
        // SAFETY: the caller's promise.
        let read = |list: *mut i64| Vec::from_iter((0..tensor.ndim).map(|axis| unsafe { *list.offset(axis as isize) }));
        let signed = read(tensor.shape);
        let absurd = || invalid(format!("the tensor has the shape {signed:?}, which no memory can hold"));
        let (mut steps, len) = row_major(&signed).ok_or_else(absurd)?;
        if len > 0 && !tensor.strides.is_null() {
            // A stride that is never taken may be anything.
            let given = read(tensor.strides).into_iter().zip(&signed);
            steps.iter_mut().zip(given).filter(|(_, (_, len))| **len > 1).for_each(|(step, (given, _))| *step = given);
        }
        let strides: Option<Vec<usize>> = steps.iter().map(|&step| step.try_into().ok()).collect();
        let Some(strides) = strides else { return Ok(None) };
        let shape = Vec::from_iter(signed.iter().map(|&len| len as usize));
        let mut reaches = shape.iter().zip(&strides).map(|(len, &stride)| len.saturating_sub(1).checked_mul(stride));
        let extent = reaches.try_fold(1, |extent: usize, reach| extent.checked_add(reach?)).ok_or_else(absurd)?;
        Ok(Some(Self { shape, strides, extent: if len == 0 { 0 } else { extent } }))
    }
}

/// Fails unless the strides of a [`Layout`] are those of row-major order.
pub(crate) fn check_contiguous(shape: &[usize], strides: &[usize]) -> Result<()> {
    if (0..shape.len()).any(|axis| strides[axis] != shape[axis + 1..].iter().product::<usize>()) {
        return Err(invalid(format!("the tensor has shape {shape:?} and strides {strides:?}; make it contiguous")));
    }
    Ok(())
}

/// The strides and the length of a row-major tensor, unless its shape is negative or overflows.
fn row_major(shape: &[i64]) -> Option<(Vec<i64>, usize)> {
    let mut strides = vec![0; shape.len()];
    let mut len = 1i64;
    for (stride, &extent) in strides.iter_mut().zip(shape).rev() {
        *stride = len;
        len = len.checked_mul(extent).filter(|_| extent >= 0)?;
    }
    Some((strides, len.try_into().ok()?))
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidArgument, message)
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use super::*;

    fn layout_of(shape: &[i64], strides: Option<&[i64]>) -> Result<(Vec<usize>, usize)> {
        let tensor = Tensor {
            data: null_mut(),
            device_type: CUDA,
            device_id: 0,
            ndim: shape.len() as i32,
            dtype: DataType { code: 2, bits: 32, lanes: 1 },
            shape: shape.as_ptr().cast_mut(),
            strides: strides.map_or(null_mut(), |strides| strides.as_ptr().cast_mut()),
            byte_offset: 0,
        };
        // SAFETY: the lists have `ndim` entries.
        unsafe {
            assert!(layout::<u32>(&tensor).unwrap_err().message().contains("`u32`"));
            layout::<f32>(&tensor)
        }
    }

    #[test]
    fn only_contiguous_tensors_are_taken() {
        assert_eq!(layout_of(&[2, 3], None).unwrap(), (vec![2, 3], 6));
        assert_eq!(layout_of(&[2, 1, 3], Some(&[3, 99, 1])).unwrap(), (vec![2, 1, 3], 6));
        assert_eq!(layout_of(&[], None).unwrap(), (vec![], 1));
        assert_eq!(layout_of(&[0, 3], Some(&[1, 1])).unwrap(), (vec![0, 3], 0));
        assert!(layout_of(&[3], Some(&[-1])).unwrap_err().message().contains("negative stride"));
        for (shape, strides) in [([2, 3], [1, 2]), ([2, 3], [6, 2]), ([-2, -3], [-3, 1]), ([i64::MAX, 2], [2, 1])] {
            assert_eq!(layout_of(&shape, Some(&strides)).unwrap_err().kind(), ErrorKind::InvalidArgument);
        }
    }

    #[test]
    #[cfg(target_pointer_width = "64")]
    fn the_structs_are_laid_out_as_in_c() {
        assert_eq!((offset_of!(ManagedTensor, dl_tensor), size_of::<ManagedTensor>()), (32, 80));
        assert_eq!([offset_of!(Tensor, ndim), offset_of!(Tensor, dtype), offset_of!(Tensor, shape)], [16, 20, 24]);
    }
}
