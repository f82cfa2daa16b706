//! What a back end from another crate can do with `falx` alone.

use std::sync::Arc;

use falx::backend::native::{self, Build, Parameter};
use falx::backend::{Adapter, Backend, Context, Memory, Program, Stream};
use falx::native::{Code, Format};
use falx::{Device, DeviceInfo, Driver, ErrorKind, MemoryKind, Result, ir};

use crate::kind;

struct Named(&'static str);

impl Backend for Named {
    fn name(&self) -> &'static str {
        self.0
    }

    fn adapters(&self) -> Result<Vec<Result<Box<dyn Adapter>>>> {
        Ok(Vec::new())
    }
}

#[test]
fn a_back_end_is_registered_only_under_a_name_that_selects_it() {
    assert_eq!(Driver::register(Named("slide-rule")).unwrap().name(), "slide-rule");
    for name in ["slide-rule", "Slide_Rule", "cpu", "gpu", "7", "slide:rule", ""] {
        assert_eq!(kind(Driver::register(Named(name))), ErrorKind::InvalidArgument, "{name}");
    }
}

/// One of the CPU back end's objects, but for loading any code as a module with no kernels.
struct Loading<T>(T);

// SAFETY: it claims no more than the device that it wraps can do.
unsafe impl Adapter for Loading<Arc<dyn Adapter>> {
    fn info(&self) -> &DeviceInfo {
        self.0.info()
    }

    fn open(&self) -> Result<Arc<dyn Context>> {
        Ok(Arc::new(Loading(self.0.open()?)))
    }
}

// SAFETY: it forwards to the CPU back end, and its modules give no program and no memory.
unsafe impl Context for Loading<Arc<dyn Context>> {
    fn allocate(&self, bytes: u64, kind: MemoryKind) -> Result<Box<dyn Memory>> {
        self.0.allocate(bytes, kind)
    }

    fn compile(&self, kernel: &ir::Kernel) -> Result<Box<dyn Program>> {
        self.0.compile(kernel)
    }

    fn load(&self, build: &Build) -> Result<Arc<dyn native::Module>> {
        Ok(Arc::new(Empty(format!("loaded {}", build.inputs[0].name))))
    }

    fn stream(&self) -> Result<Box<dyn Stream>> {
        self.0.stream()
    }
}

struct Empty(String);

impl native::Module for Empty {
    fn log(&self) -> &str {
        &self.0
    }

    fn kernel(self: Arc<Self>, name: &str, _: &[Parameter]) -> Result<Box<dyn Program>> {
        Err(native::missing_symbol("kernel", name, &[]))
    }
}

fn loading() -> Result<Device> {
    let cpu = Device::select("cpu")?;
    // SAFETY: it passes on only the calls that falx makes.
    Ok(Device::from_adapter("loading", Box::new(Loading(unsafe { cpu.adapter() }.clone()))))
}

fn code() -> Code {
    Code::new().bytes(Format::OpenCl, "empty.cl", "")
}

#[test]
fn it_judges_for_itself_which_native_code_it_loads() -> Result<()> {
    assert_eq!(code().load(&loading()?.queue()?)?.log(), "loaded empty.cl");
    assert_eq!(kind(code().load(&crate::rigged::Rig::new().1.queue()?)), ErrorKind::Unsupported);
    let error = code().load(&Device::select("cpu")?.queue()?).unwrap_err();
    assert!(error.kind() == ErrorKind::Unsupported && error.message().ends_with("use a device of opencl"), "{error}");
    Ok(())
}

#[test]
fn a_panic_in_a_modules_teardown_goes_no_further() -> Result<()> {
    struct PanicsWhenDropped;
    impl Drop for PanicsWhenDropped {
        fn drop(&mut self) {
            panic!("expected");
        }
    }

    let (sender, torn_down) = std::sync::mpsc::channel();
    let code = code().on_teardown(move |module| {
        sender.send(module.log().to_owned()).unwrap();
        std::panic::panic_any(PanicsWhenDropped)
    });
    drop(code.load(&loading()?.queue()?)?);
    assert_eq!(torn_down.try_recv().unwrap(), "loaded empty.cl");
    Ok(())
}
