//! Checking a native kernel's signature against its WGSL.
//!
//! The buffers are `@group(0) @binding(0)` and up, in order. The other parameters are the members of one uniform
//! struct at `@group(1) @binding(0)`, in order.

use falx_core::backend::ir::Scalar;
use falx_core::native::Parameter;
use wgpu::naga::{self, AddressSpace, ResourceBinding, ScalarKind, StorageAccess, TypeInner};

/// How an entry point is bound.
pub(crate) struct Interface {
    /// Whether each buffer is declared `read_write`.
    pub writable: Vec<bool>,
    /// The size that each buffer's type needs.
    pub least_bytes: Vec<u64>,
    pub parameter_bytes: u32,
}

impl Interface {
    /// The error says how the code contradicts the signature.
    pub fn check(
        module: &naga::Module,
        uses: &naga::valid::FunctionInfo,
        signature: &[Parameter],
    ) -> Result<Self, String> {
        let placed = signature.iter().copied().zip(Parameter::positions(signature));
        let (buffers, values): (Vec<_>, Vec<_>) =
            placed.partition(|(given, _)| matches!(given, Parameter::Buffer { .. }));
        let count = buffers.len();
        let mut interface = Self { writable: vec![true; count], least_bytes: vec![4; count], parameter_bytes: 16 };

        for (handle, variable) in module.global_variables.iter().filter(|&(handle, _)| !uses[handle].is_empty()) {
            let name = variable.name.as_deref().unwrap_or_default();
            let size = module.types[variable.ty].inner.size(module.to_ctx());
            match (variable.space, variable.binding) {
                (AddressSpace::Private | AddressSpace::WorkGroup, _) => {}
                (AddressSpace::Storage { access }, Some(ResourceBinding { group: 0, binding })) => {
                    let Some(&(given, _)) = buffers.get(binding as usize) else {
                        return Err(format!(
                            "`{name}` is `@binding({binding})`, but the signature has {count} buffers"
                        ));
                    };
                    let written =
                        uses[handle].intersects(naga::valid::GlobalUse::WRITE | naga::valid::GlobalUse::ATOMIC);
                    if written && given == (Parameter::Buffer { writable: false }) {
                        return Err(format!("the kernel writes `{name}`, which is given as read-only"));
                    }
                    interface.writable[binding as usize] = access.contains(StorageAccess::STORE);
                    interface.least_bytes[binding as usize] = size.into();
                }
                (AddressSpace::Uniform, Some(ResourceBinding { group: 1, binding: 0 })) => {
                    check_values(module, name, variable.ty, &values)?;
                    interface.parameter_bytes = size.next_multiple_of(16);
                }
                _ => {
                    return Err(format!(
                        "nothing can be passed for `{name}`; put buffers in `@group(0)`, and other parameters in one \
                         uniform at `@group(1) @binding(0)`"
                    ));
                }
            }
        }
        Ok(interface)
    }
}

fn check_values(
    module: &naga::Module,
    name: &str,
    ty: naga::Handle<naga::Type>,
    values: &[(Parameter, u32)],
) -> Result<(), String> {
    let members = match &module.types[ty].inner {
        TypeInner::Struct { members, .. } => {
            members.iter().map(|member| (member.name.as_deref().unwrap_or(name), member.ty, member.offset)).collect()
        }
        _ => vec![(name, ty, 0)],
    };
    if members.len() != values.len() {
        return Err(format!("`{name}` has {} members, but the signature has {} values", members.len(), values.len()));
    }
    for ((member, ty, offset), &(given, position)) in members.into_iter().zip(values) {
        let declared = &module.types[ty].inner;
        let fits = match given {
            Parameter::Scalar(scalar) => *declared == TypeInner::Scalar(widened(scalar)),
            _ => given == Parameter::Struct(declared.size(module.to_ctx())),
        };
        if !fits {
            return Err(format!("`{member}` is given as {given}, which is not its type"));
        }
        if offset != position {
            return Err(format!("`{member}` is at byte {offset}, but arrives at byte {position}; put it earlier"));
        }
    }
    Ok(())
}

/// The WGSL type that a scalar travels as.
fn widened(ty: Scalar) -> naga::Scalar {
    let kind = match ty {
        _ if ty.is_float() => ScalarKind::Float,
        _ if ty.is_signed() => ScalarKind::Sint,
        _ => ScalarKind::Uint,
    };
    naga::Scalar { kind, width: ty.size().max(4) as u8 }
}
