//! OpenCL C 1.2: the translation unit around a kernel's statements.
//!
//! For a GPU other than NVIDIA's, a kernel with a fence between groups must be built as OpenCL C 2.0 or 3.0.

mod subgroup;
mod syntax;

use falx_ir::{FloatMode, Kernel, Op, Root, Space, Workarounds};

use super::shared::{Emitter, entry_name};
use super::{Options, TranslationUnit, Unsupported};
use crate::survey::uses_f64;
pub use subgroup::Subgroups;

struct OpenCl {
    /// How the kernel reaches subgroups, if it uses them.
    subgroups: Option<Subgroups>,
    workarounds: Workarounds,
}

/// Translates a legal kernel.
pub(super) fn emit(kernel: &Kernel, options: &Options) -> Result<TranslationUnit, Unsupported> {
    let subgroups = subgroup::are_used(kernel).then(|| options.subgroups.ok_or(Unsupported::Subgroups)).transpose()?;
    if kernel.contains(|op| matches!(op, Op::Call { .. })) {
        return Err(Unsupported::ExternalFunctions);
    }
    let dialect = OpenCl { subgroups, workarounds: options.target.workarounds };
    let mut emitter = Emitter::new(kernel, dialect, options.line_info);
    emitter.function_body(declare_root);
    emitter.prelude.extensions.extend(uses_f64(kernel).then_some("cl_khr_fp64"));

    let entry = entry_name(kernel);
    let [x, y, z] = kernel.group();
    let subgroup_size = subgroups.map_or_else(String::new, Subgroups::attribute);
    let text = format!(
        "{}\nkernel __attribute__((reqd_work_group_size({x}, {y}, {z}))){subgroup_size} void {entry}({}) {{\n{}}}\n",
        preamble(&emitter),
        parameters(&emitter),
        emitter.body,
    );
    let extensions = emitter.prelude.extensions.into_iter().collect();
    Ok(TranslationUnit { text, entry, extensions, dynamic_local_bytes: 0, chained: false })
}

/// All that comes before the function, once its body has been written.
fn preamble(emitter: &Emitter<'_, OpenCl>) -> String {
    let contract = if emitter.kernel.floats == FloatMode::Exact { "OFF" } else { "ON" };
    let mut text = format!("#pragma OPENCL FP_CONTRACT {contract}\n");
    text.extend(emitter.prelude.extensions.iter().map(|name| format!("#pragma OPENCL EXTENSION {name} : enable\n")));
    // The compiler that needs addresses computed also takes only so many entries.
    let tables = emitter.tables(emitter.dialect.workarounds.contains(Workarounds::COMPUTE_ADDRESSES));
    text + &emitter.prelude.definitions(uses_f64(emitter.kernel)) + &tables
}

/// A binding is a buffer and an offset in bytes, since a `cl_mem` has no offset.
fn parameters(emitter: &Emitter<'_, OpenCl>) -> String {
    emitter.parameters(|root, global| {
        let name = emitter.root_name(root);
        let restrict = if global.restrict { " restrict" } else { "" };
        format!("{}{restrict} {name}base, u64 {name}offset", emitter.pointer_type(root, "u8"))
    })
}

fn declare_root(emitter: &Emitter<'_, OpenCl>, root: Root) -> Option<String> {
    match emitter.kernel[root].space {
        Space::Global(_) => {
            let name = emitter.root_name(root);
            let pointer = emitter.pointer_type(root, emitter.element_type(root));
            Some(format!("{pointer} {name} = ({pointer})({name}base + {name}offset);"))
        }
        // PoCL 5 aborts on a local array that nothing uses.
        Space::Local(_) if !emitter.kernel.contains(|op| op.effects().place().is_some_and(|it| it.root == root)) => {
            None
        }
        // With this alignment the compiler can merge neighbouring loads.
        Space::Local(bytes) => Some(format!("local {} __attribute__((aligned(16)));", emitter.array(root, bytes))),
        Space::Private(bytes) => Some(format!("{};", emitter.array(root, bytes))),
        Space::Constant(_) => None,
    }
}
