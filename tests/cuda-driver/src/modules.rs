//! Modules and their functions, and what a launch of one must keep to.

use std::ffi::{CStr, CString, c_char, c_void};

use cudarc::driver::sys::CUfunction_attribute::{self, *};
use cudarc::driver::sys::CUresult::*;
use cudarc::driver::sys::{CUfunction, CUmodule};

use crate::image::{self, Kernel};
use crate::objects::Id;
use crate::state::{Failure, Outcome, entry_points, give, require};
use crate::{Driver, Launch};

const MAX_ITEMS: u32 = 1024;
pub const RESIDENT_ITEMS: i32 = 2048;

struct Module {
    functions: Vec<(CString, Id)>,
}

pub struct Function {
    pub module: Id,
    kernel: Kernel,
    /// The most dynamic shared memory that a launch may ask for.
    shared_bytes: i32,
}

/// The size of a launch.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub groups: [u32; 3],
    pub items: [u32; 3],
    pub shared_bytes: u32,
}

impl Driver {
    /// Checks a launch, and copies its arguments.
    ///
    /// # Safety
    ///
    /// `arguments` points to a pointer to each of the function's.
    pub(crate) unsafe fn prepare_launch(
        &mut self,
        function: CUfunction,
        shape: Shape,
        arguments: *mut *mut c_void,
    ) -> Outcome<Launch> {
        let Function { kernel, shared_bytes, .. } = self.get::<Function>(function.addr())?;
        let within = |sizes: [u32; 3], most: [u32; 3]| (0..3).all(|axis| (1..=most[axis]).contains(&sizes[axis]));
        let fits = within(shape.groups, [i32::MAX as u32, 65_535, 65_535])
            && within(shape.items, [MAX_ITEMS, MAX_ITEMS, 64])
            && shape.items.iter().product::<u32>() <= MAX_ITEMS
            && shape.shared_bytes <= *shared_bytes as u32;
        require!(fits, "{shape:?} is beyond the limits of {}", kernel.name);
        // SAFETY: the caller's promise.
        let copy = |(at, &size): (usize, &usize)| unsafe {
            std::slice::from_raw_parts(arguments.add(at).read().cast::<u8>(), size).to_vec()
        };
        Ok(Launch {
            name: kernel.name.clone(),
            arguments: kernel.parameters.iter().enumerate().map(copy).collect(),
            starts_early: false,
            is_in_graph: false,
            ranges: self.ranges.clone(),
            function: function.addr(),
        })
    }

    /// Lets a launch start while the kernel before it runs.
    pub(crate) fn start_early(&mut self, launch: &mut Launch) -> Outcome {
        self.require_capability(90, "an early start")?;
        let never_waits = self.get::<Function>(launch.function)?.kernel.never_waits;
        require!(!never_waits, "a wait is missing: {} starts early, and has no `griddepcontrol.wait`", launch.name);
        launch.starts_early = true;
        Ok(())
    }

    pub(crate) fn require_capability(&mut self, least: u32, what: &str) -> Outcome {
        let capability = self.machine.gpus[self.contexts.current()?];
        require!(capability >= least, "{what} needs sm_{least}, but the GPU is sm_{capability}");
        Ok(())
    }

    /// # Safety
    ///
    /// As for [`image::kernels`].
    unsafe fn load(&mut self, image: *const u8) -> Outcome<CUmodule> {
        self.require_no_capture()?;
        let capability = self.machine.gpus[self.contexts.current()?];
        let release = self.machine.release;
        // SAFETY: the caller's promise.
        let kernels = unsafe { image::kernels(image, capability, release) }.map_err(Failure::Code)?;
        let most = if capability >= 70 && release.cuda() >= 121 { 32_764 } else { 4096 };
        let bytes = kernels.iter().map(|kernel| kernel.parameters.iter().sum::<usize>()).max().unwrap_or(0);
        require!(bytes <= most, "a kernel has {bytes} bytes of parameters, where {most} fit");

        let module: CUmodule = self.create(Module { functions: Vec::new() }, None)?;
        for kernel in kernels {
            let name = CString::new(&*kernel.name).unwrap_or_default();
            let function = Function { module: module.addr(), kernel, shared_bytes: 48 << 10 };
            let function: CUfunction = self.create(function, Some(module.addr()))?;
            self.get::<Module>(module.addr())?.functions.push((name, function.addr()));
        }
        Ok(module)
    }
}

entry_points! {
    fn cuModuleLoadDataEx(driver, module: *mut CUmodule, image: *const u8, _count: u32, _names: usize, _values: usize) {
        give(module, driver.load(image)?)
    }

    fn cuModuleUnload(driver, module: CUmodule) {
        driver.require_no_capture()?;
        driver.schedule.require_idle(module.addr())?;
        driver.destroy::<Module>(module.addr())
    }

    fn cuModuleGetFunction(driver, function: *mut Id, module: CUmodule, name: *const c_char) {
        let functions = &driver.get::<Module>(module.addr())?.functions;
        let found = functions.iter().find(|(known, _)| known.as_c_str() == CStr::from_ptr(name));
        give(function, found.ok_or(Failure::Code(CUDA_ERROR_NOT_FOUND))?.1)
    }

    fn cuModuleGetFunctionCount(driver, count: *mut u32, module: CUmodule) {
        driver.machine.release.require_cuda(124)?;
        give(count, driver.get::<Module>(module.addr())?.functions.len() as u32)
    }

    fn cuModuleEnumerateFunctions(driver, functions: *mut Id, room: u32, module: CUmodule) {
        driver.machine.release.require_cuda(124)?;
        let known = driver.get::<Module>(module.addr())?.functions.iter().take(room as usize);
        known.enumerate().try_for_each(|(at, &(_, function))| give(functions.add(at), function))
    }

    fn cuFuncGetName(driver, name: *mut *const c_char, function: CUfunction) {
        driver.machine.release.require_cuda(123)?;
        let module = driver.get::<Function>(function.addr())?.module;
        let mut known = driver.get::<Module>(module)?.functions.iter().filter(|(_, id)| *id == function.addr());
        known.try_for_each(|(text, _)| give(name, text.as_ptr()))
    }

    fn cuFuncGetParamInfo(driver, function: CUfunction, index: usize, offset: *mut usize, size: *mut usize) {
        driver.machine.release.require_cuda(124)?;
        let sizes = &driver.get::<Function>(function.addr())?.kernel.parameters;
        let own = *sizes.get(index).ok_or(Failure::Code(CUDA_ERROR_INVALID_VALUE))?;
        let aligned = |end: usize, size: usize| end.next_multiple_of(1 << size.trailing_zeros().min(3));
        offset.write(aligned(sizes[..index].iter().fold(0, |end, &size| aligned(end, size) + size), own));
        give(size, own)
    }

    fn cuFuncGetAttribute(driver, value: *mut i32, attribute: CUfunction_attribute, function: CUfunction) {
        let function = driver.get::<Function>(function.addr())?;
        let fact = match attribute {
            CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK => MAX_ITEMS as i32,
            CU_FUNC_ATTRIBUTE_NUM_REGS => 32,
            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => function.shared_bytes,
            _ => 0,
        };
        give(value, fact)
    }

    fn cuFuncSetAttribute(driver, function: CUfunction, attribute: CUfunction_attribute, value: i32) {
        let most = driver.machine.shared_bytes(driver.contexts.current()?);
        let function = driver.get::<Function>(function.addr())?;
        if attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES {
            require!(value <= most, "the GPU has {most} bytes of shared memory, and not {value}");
            function.shared_bytes = value;
        }
        Ok(())
    }

    fn cuFuncSetCacheConfig(driver, function: CUfunction, _config: u32) {
        driver.get::<Function>(function.addr()).map(drop)
    }

    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(driver, groups: *mut i32, function: CUfunction, items: i32, _shared: usize) {
        driver.get::<Function>(function.addr())?;
        give(groups, RESIDENT_ITEMS / items.max(64))
    }

    fn cuOccupancyMaxPotentialBlockSize(
        driver,
        groups: *mut i32,
        items: *mut i32,
        function: CUfunction,
        _shared_for: usize,
        _shared: usize,
        _most: i32,
    ) {
        driver.get::<Function>(function.addr())?;
        groups.write(RESIDENT_ITEMS / MAX_ITEMS as i32);
        give(items, MAX_ITEMS as i32)
    }

    // Its modules have no variables.
    fn cuModuleGetGlobal_v2(driver, _address: usize, _bytes: usize, module: CUmodule, _name: usize) {
        driver.get::<Module>(module.addr())?;
        Err(Failure::Code(CUDA_ERROR_NOT_FOUND))
    }
}
