//! From a kernel in device form to machine code.
//!
//! [`flow`] cuts the kernel into stages, [`partition`] shares those out among small functions, [`layout`] finds what an
//! item must keep between the functions, and [`mod@write`] writes each for Cranelift. [`simd`] adds vector code to
//! the stages that gain by it.

mod assembler;
mod atomic;
mod cold;
mod flow;
pub(crate) mod isa;
mod layout;
mod liveness;
mod math;
mod partition;
mod rows;
mod scalar;
mod simd;
mod subgroups;
mod write;

use std::sync::Arc;

use cranelift_codegen::isa::{OwnedTargetIsa, TargetIsa};
use cranelift_frontend::FunctionBuilder;
use cranelift_module::FuncId;
use falx_core::{Error, Feature, Result};
use falx_ir::{FloatMode, Kernel, Simd, legalize};

use self::assembler::Assembler;
use self::flow::{Flow, Pause};
use self::layout::Layout;
use self::partition::Partition;
use self::simd::{Gangs, VectorStage};
use crate::program::{Code, CpuProgram, Executable, PartFn, Stage, StageFn};

/// All that is decided before any code is written.
struct Plan<'k> {
    kernel: &'k Kernel,
    flow: Flow<'k>,
    partition: Partition,
    layout: Layout,
    /// Indexed by stage.
    vectors: Vec<Option<VectorStage>>,
}

impl<'k> Plan<'k> {
    /// `None` if the kernel has subgroup operations that vector code cannot take.
    fn of(kernel: &'k Kernel) -> Option<Self> {
        let flow = Flow::of(kernel);
        let partition = Partition::of(&flow);
        let layout = Layout::of(kernel, &flow, &partition);
        let Gangs { lanes, stages } = Gangs::of(kernel, &flow, &layout)?;
        Some(Self { kernel, flow, partition, layout: Layout { lanes, ..layout }, vectors: stages })
    }
}

pub(crate) fn compile(kernel: &Kernel, isa: OwnedTargetIsa) -> Result<CpuProgram> {
    if let Some(external) = kernel.externals.first() {
        let message = format!("the CPU back end cannot call the external function `{}`", external.name);
        return Err(Error::unsupported(Feature::ExternalFunctions, message));
    }
    let kernel = &mut fitted(kernel, &*isa);
    if let Some(plan) = Plan::of(kernel) {
        return assemble(plan, isa);
    }
    subgroups::emulate(kernel);
    assemble(Plan::of(kernel).expect("no subgroup operation is left"), isa)
}

/// The kernel in terms of what the processor has.
fn fitted(kernel: &Kernel, isa: &dyn TargetIsa) -> Kernel {
    let mut kernel = kernel.clone();
    if !isa::has_vectors(isa) {
        kernel.simd = Simd::Never;
    }
    falx_ir::unroll_stencils(&mut kernel);
    // Scalar code gets these too, so that a result does not depend on which code ran its item.
    if kernel.floats != FloatMode::Exact && isa.has_native_fma() {
        legalize::fuse_products(&mut kernel);
        if kernel.floats == FloatMode::Fast {
            legalize::quick_math(&mut kernel);
        }
    }
    legalize(&mut kernel, &crate::target::target());
    legalize::locate_in_subgroups(&mut kernel, crate::SUBGROUP_SIZE);
    rows::gather_invariant_terms(&mut kernel);
    kernel
}

fn assemble(plan: Plan<'_>, isa: OwnedTargetIsa) -> Result<CpuProgram> {
    let scratch_bytes = plan.layout.scratch_bytes(plan.kernel)?;
    let call_conv = isa.default_call_conv();
    let mut assembler = Assembler::new(plan.kernel, isa.clone())?;
    let mut functions = Vec::new();
    for function in &plan.partition.functions {
        let mut needs_scalar = true;
        let vector = function.stage.and_then(|number| Some((number, plan.vectors[number].as_ref()?)));
        let vector = vector.map(|(number, stage)| {
            let title = format_args!("stage {number}, in {} lanes", plan.layout.lanes);
            let write = |b: &mut FunctionBuilder<'_>| needs_scalar = simd::write::write(b, &*isa, &plan.layout, stage);
            assembler.define(title, write::stage_signature(call_conv), stage.keeps_order(), write)
        });
        let scalar = needs_scalar.then(|| {
            let title = match function.stage {
                Some(stage) => format!("stage {stage}"),
                None => format!("part, from entry {}", plan.partition.entries[&function.entries[0]]),
            };
            assembler.define(title, write::signature(function, call_conv), false, |b| write::write(b, &plan, function))
        });
        functions.push([vector.transpose()?, scalar.transpose()?]);
    }
    Ok(CpuProgram(Arc::new(link(assembler.finish()?, plan, &functions, scratch_bytes))))
}

/// Gathers the addresses of the vector code and the scalar code of each function of the partition.
fn link(module: Executable, plan: Plan<'_>, ids: &[[Option<FuncId>; 2]], scratch_bytes: u64) -> Code {
    let mut stages = Vec::new();
    let mut resumptions = Vec::new();
    let mut parts = Vec::new();
    for (function, ids) in plan.partition.functions.iter().zip(ids) {
        let addresses = ids.map(|id| id.map(|id| module.get_finalized_function(id)));
        if let Some(stage) = function.stage {
            // SAFETY: `write::stage_signature` gave it this type, in the host's C calling convention.
            let typed = |address| unsafe { std::mem::transmute::<*const u8, StageFn>(address) };
            let [vector, scalar] = addresses.map(|address| address.map(typed));
            stages.extend(vector.map(|vector| Stage::Vector(vector, scalar)).or(scalar.map(Stage::Scalar)));
            resumptions.extend(scalar.filter(|_| plan.flow.stages[stage].after == Some(Pause::Yield)));
        } else if let [_, Some(address)] = addresses {
            // SAFETY: `write::signature` gave it this type, likewise.
            let part = unsafe { std::mem::transmute::<*const u8, PartFn>(address) };
            parts.extend(std::iter::repeat_n(part, function.entries.len()));
        }
    }
    let zeroed = plan.layout.zeroed(plan.kernel);
    Code { stages, resumptions, parts, scratch_bytes, zeroed, _module: module, _tables: plan.layout.tables }
}

/// The operations in each function that a kernel becomes.
#[cfg(test)]
pub(crate) fn function_sizes(kernel: &Kernel) -> Vec<usize> {
    let flow = Flow::of(kernel);
    let size = |function: &partition::Function| function.nodes.iter().map(|&node| flow.nodes[node].ops.len()).sum();
    Partition::of(&flow).functions.iter().map(size).collect()
}

/// Whether each stage of a kernel gets vector code.
#[cfg(test)]
pub(crate) fn vector_stages(kernel: &Kernel) -> Vec<bool> {
    let kernel = fitted(kernel, &*isa::host().unwrap());
    Plan::of(&kernel).map_or(Vec::new(), |plan| plan.vectors.iter().map(Option::is_some).collect())
}
