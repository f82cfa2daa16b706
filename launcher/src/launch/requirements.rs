//! Refusing a kernel that needs more than a device has, before its driver sees it.

use crate::ir::{self, Builtin, Expr, Op, Scalar, Space};
use crate::{Device, Error, ErrorKind, Feature, Result};

pub(super) fn check(kernel: &ir::Kernel, device: &Device) -> Result<()> {
    let name = &kernel.name;
    let mut lacking = None::<(Feature, ir::Span)>;
    kernel.walk(|inst| {
        // The first use that has a line of the program's to show.
        if lacking.is_none_or(|(_, span)| span == ir::Span::NONE) {
            let feature = features(kernel, &inst.op).into_iter().flatten().find(|&feature| !device.has(feature));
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

/// What one operation needs: for its types, and for what it does.
fn features(kernel: &ir::Kernel, op: &Op) -> [Option<Feature>; 2] {
    let makes_f64 = op.results().iter().any(|&value| kernel.ty(value) == Scalar::F64);
    let ability = match op {
        Op::Fence(_) => Some(Feature::Fences),
        Op::Call { .. } => Some(Feature::ExternalFunctions),
        Op::Let(_, Expr::Builtin(Builtin::SubgroupSize | Builtin::SubgroupLane | Builtin::SubgroupId)) => {
            Some(Feature::Subgroups)
        }
        _ if op.is_subgroup() => Some(Feature::Subgroups),
        _ => op.access().filter(|_| op.is_atomic()).and_then(|(place, value)| match kernel.ty(value) {
            Scalar::F32 => Some(Feature::AtomicF32),
            Scalar::F64 => Some(Feature::AtomicF64),
            ty if ty.size() < 8 => None,
            _ if matches!(kernel[place.root].space, Space::Local(_)) => Some(Feature::LocalAtomic64),
            _ => Some(Feature::Atomic64),
        }),
    };
    [makes_f64.then_some(Feature::F64), ability]
}
