//! A kernel as a CUDA device function with the C ABI, for native code to call.

use falx_ir::{Expr, Kernel, Op, Scalar, legalize};

use super::Cuda;
use crate::c::shared::Emitter;
use crate::c::{Dialect, Unsupported};

/// A parameter of an exported function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    /// A number or a `bool`.
    Scalar(Scalar),
    /// A pointer, and then a 64-bit count of elements.
    Slice,
}

/// Emits CUDA C++ that defines `extern "C" __device__ result name(parameters)`.
///
/// `kernel` is in source form, and takes the parameters and then, for a result, a slice to store it at the start of.
/// There is no launch to report a fault to, so a failed check traps.
pub fn emit_function(
    kernel: &Kernel,
    name: &str,
    parameters: &[Parameter],
    result: Option<Scalar>,
) -> Result<String, Unsupported> {
    if kernel.contains(|op| matches!(op, Op::Print(_) | Op::Let(_, Expr::Builtin(_) | Expr::Alloc(_)))) {
        return Err(Unsupported::NeedsLaunch);
    }
    let kernel = &mut kernel.clone();
    legalize(kernel, &Dialect::Cuda.target());
    let mut emitter = Emitter::new(kernel, Cuda { exported: true }, false);
    emitter.cuda_body(false, true);

    let mut roots = kernel.bindings().map(|(root, _)| emitter.pointer_type(root, emitter.element_type(root)));
    let mut declared = Vec::new();
    let mut pointers = Vec::new();
    let mut scalars = Vec::new();
    for (n, parameter) in parameters.iter().enumerate() {
        if let Parameter::Scalar(ty) = parameter {
            declared.push(format!("{ty} a{n}"));
        } else {
            declared.push(format!("void* start{n}, u64 a{n}"));
            pointers.extend(roots.next().map(|pointer| format!("({pointer})start{n}")));
        }
        scalars.push(format!("a{n}"));
    }
    pointers.extend(roots.next().map(|pointer| format!("({pointer})&result")));
    scalars.extend(result.map(|_| "1".to_owned()));

    let call = format!("    falx_body({});\n", [pointers, scalars].concat().join(", "));
    let outer = result.map_or_else(|| call.clone(), |ty| format!("    {ty} result;\n{call}    return result;\n"));
    let result = result.map_or("void", Scalar::name);
    let declared = declared.join(", ");
    Ok(format!(
        "{}\nstatic __device__ __forceinline__ void falx_body({}) {{\n{}}}\n\n\
         extern \"C\" __device__ {result} {name}({declared}) {{\n{outer}}}\n",
        emitter.cuda_preamble(),
        emitter.cuda_parameters(true),
        emitter.body,
    ))
}
