//! Refusing a kernel that needs more than a device has, before its driver sees it.

use crate::ir;
use crate::{Device, Error, ErrorKind, Feature, Result};

/// Checks a kernel in device form against the limits of the device's compiler, which sees it once it is legalised.
pub(super) fn check_limits(kernel: &ir::Kernel, device: &Device) -> Result<()> {
    let target = device.target();
    let mut legal = kernel.clone();
    ir::legalize(&mut legal, target);
    target.limits.check(&legal).map_err(|error| too_large(kernel, Some(device), error))
}

/// Refuses a kernel in source form that nests too deeply even for falx's passes, before any of them sees it.
pub(super) fn check_depth(source: &ir::Kernel, device: Option<&Device>) -> Result<()> {
    ir::KernelLimits::LOOSEST.check_nesting(source).map_err(|mut error| {
        // The limit to aim for is the lower one.
        error.limit = error.limit.min(device.map_or(u32::MAX, |device| device.target().limits.nesting).into());
        too_large(source, device, error)
    })
}

pub(super) fn too_large(kernel: &ir::Kernel, device: Option<&Device>, error: ir::LimitError) -> Error {
    let device = device.map_or_else(|| "any device".to_owned(), Device::describe);
    Error::new(ErrorKind::Compile, format!("kernel `{}` is too large for {device}: {error}", kernel.name))
}

/// Checks a kernel in either form against the device's features, local memory and room for arguments.
pub(super) fn check(kernel: &ir::Kernel, device: &Device) -> Result<()> {
    let name = &kernel.name;
    let mut lacking = None::<(Feature, ir::Span)>;
    kernel.walk(|inst| {
        // The first use that has a line of the program's to show.
        if lacking.is_none_or(|(_, span)| span == ir::Span::NONE) {
            let feature = kernel.features_of(&inst.op).find(|&feature| !device.has(feature));
            lacking = feature.map(|feature| (feature, inst.span)).or(lacking);
        }
    });
    if let Some((feature, span)) = lacking {
        let ir::Location { file, line, column } = kernel[span];
        let place = if span == ir::Span::NONE { String::new() } else { format!(" at {file}:{line}:{column}") };
        device.require(feature, format_args!("kernel `{name}`{place}"))?;
    }

    let limits = &device.info().limits;
    let (what, wanted, allowed, cure) = if kernel.local_bytes() > limits.local_memory {
        ("local memory", kernel.local_bytes(), limits.local_memory, "use a smaller tile")
    } else if kernel.param_bytes() > limits.parameter_bytes {
        ("arguments", kernel.param_bytes().into(), limits.parameter_bytes.into(), "pass the large ones in a buffer")
    } else {
        return Ok(());
    };
    let device = device.describe();
    let message = format!("kernel `{name}` asks for {wanted} bytes of {what}, but {device} allows {allowed}; {cure}");
    Err(Error::new(ErrorKind::InvalidLaunch, message))
}
