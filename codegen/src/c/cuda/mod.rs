//! CUDA C++, for NVRTC: the translation unit around a kernel's statements.

mod function;
mod matrix;
mod syntax;

use falx_ir::{External, Kernel, Op, Panels, Scalar, Source as Bound, Space, Subgroups};

pub(crate) use super::shared::entry_name;
use super::shared::{Emitter, WARP};
use super::{Options, TranslationUnit};
use crate::survey::uses_f64;
pub use function::{Parameter, emit_function};

/// CUDA refuses more shared memory than this in static declarations.
const STATIC_LOCAL_BYTES: u64 = 48 << 10;

/// Those of every NVIDIA GPU.
pub(crate) const WARPS: Subgroups = Subgroups { size: WARP, in_order: true };

struct Cuda {
    /// Whether other people's options will compile the text, so that it must itself forbid fusing.
    exported: bool,
}

/// Translates a legal kernel.
pub(super) fn emit(kernel: &Kernel, options: &Options) -> TranslationUnit {
    let chained = options.chain && gains_from_starting_early(kernel);
    let dynamic_local_bytes = dynamic_local_bytes(kernel);
    let mut emitter = Emitter::new(kernel, Cuda { exported: false }, options.line_info);
    if chained {
        // Waiting first lets only one kernel start early, so a stream never fills the GPU with idle groups.
        emitter.line(r#"asm volatile("griddepcontrol.wait;" ::: "memory");"#);
        emitter.line(r#"asm volatile("griddepcontrol.launch_dependents;");"#);
    }
    emitter.cuda_body(dynamic_local_bytes > 0, !chained);

    let entry = entry_name(kernel);
    let items: u32 = kernel.group().iter().product();
    let bounds = if options.launch_bounds { format!(" __launch_bounds__({items})") } else { String::new() };
    // Loads through a restricted pointer may be moved above the wait for the previous kernel.
    let parameters = emitter.cuda_parameters(!chained) + &emitter.map_parameters();
    let text = format!(
        "{}\nextern \"C\" __global__{bounds} void {entry}({parameters}) {{\n{}}}\n",
        emitter.cuda_preamble(),
        emitter.body,
    );
    TranslationUnit { text, entry, extensions: Vec::new(), dynamic_local_bytes, chained }
}

impl Emitter<'_, Cuda> {
    /// All that comes before the function, once its body has been written.
    fn cuda_preamble(&self) -> String {
        let externals: String = self.kernel.externals.iter().map(declare_external).collect();
        self.prelude.definitions(uses_f64(self.kernel)) + &self.map_type() + &externals + &self.tables(false)
    }

    fn cuda_parameters(&self, may_restrict: bool) -> String {
        self.parameters(|root, global| {
            let restrict = if global.restrict && may_restrict { " __restrict__" } else { "" };
            format!("{}{restrict} {}", self.pointer_type(root, self.element_type(root)), self.root_name(root))
        })
    }

    /// With `dynamic`, local memory is what the launch asks for. `may_restrict` is as for the parameters.
    fn cuda_body(&mut self, dynamic: bool, may_restrict: bool) {
        if dynamic {
            self.line(format!("extern __shared__ __align__({}) u8 shared[];", local_alignment(self.kernel)));
        }
        let mut offset = 0;
        self.function_body(|emitter, root| {
            let name = emitter.root_name(root);
            let ty = emitter.element_type(root);
            match emitter.kernel[root].space {
                // Once told of its alignment, NVRTC no longer sees that such a pointer is only read, and keeps each load
                // behind the stores before it.
                Space::Global(global) if may_restrict && global.restrict && !global.writable => None,
                Space::Global(global) if global.aligned => {
                    Some(format!("{name} = ({})__builtin_assume_aligned({name}, 16);", emitter.pointer_type(root, ty)))
                }
                Space::Local(bytes) if dynamic => {
                    let start = offset;
                    offset += bytes.next_multiple_of(16);
                    Some(format!("{ty}* {name} = ({ty}*)(shared + {start});"))
                }
                // With this alignment the compiler can merge neighbouring loads.
                Space::Local(bytes) => Some(format!("__shared__ __align__(16) {};", emitter.array(root, bytes))),
                Space::Private(bytes) => Some(format!("{};", emitter.array(root, bytes))),
                Space::Global(_) | Space::Constant(_) => None,
            }
        });
    }
}

fn declare_external(External { name, params, pointers, result, .. }: &External) -> String {
    let parameters: Vec<_> =
        params.iter().zip(pointers).map(|(ty, root)| root.map_or(ty.name(), |_| "void*")).collect();
    format!("extern \"C\" __device__ {} {name}({});\n", result.map_or("void", Scalar::name), parameters.join(", "))
}

/// The local memory that a launch must ask for: none, or all if there is too much to declare or matrix units use it.
pub(crate) fn dynamic_local_bytes(kernel: &Kernel) -> u64 {
    Some(kernel.local_bytes()).filter(|&bytes| bytes > STATIC_LOCAL_BYTES || kernel.has_matrices()).unwrap_or(0)
}

/// What that memory's address is a multiple of.
pub(crate) fn local_alignment(kernel: &Kernel) -> u32 {
    if kernel.has_matrices() { Panels::ALIGNMENT } else { 16 }
}

/// Whether the kernel gains more from starting early than from `restrict`, which that rules out.
///
/// It does unless a loop both loads and stores its arguments, since only then can the loads of several turns be
/// batched. A kernel with wide accesses has such a loop only for its tail.
pub(crate) fn gains_from_starting_early(kernel: &Kernel) -> bool {
    let restricted = |op: &Op| {
        let space = op.access().map(|(place, _)| &kernel[place.root].space);
        matches!(space, Some(Space::Global(global)) if global.restrict && global.source == Bound::Argument)
    };
    let streams = |op: &Op| {
        let has =
            |writes| op.blocks().flatten().any(|inst| inst.contains(&mut |op| restricted(op) && op.writes() == writes));
        matches!(op, Op::Loop(..)) && has(true) && has(false)
    };
    !kernel.contains(streams) || kernel.contains(|op| matches!(op, Op::LoadWide(..) | Op::StoreWide(..)))
}
