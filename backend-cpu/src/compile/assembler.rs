//! Has Cranelift make executable code of functions, and dumps their assembly if that is asked for.

use std::fmt::{Debug, Display};

use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::Signature;
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{FuncId, Module, default_libcall_names};
use falx_core::dump::Dump;
use falx_core::{Error, ErrorKind, Result};
use falx_ir::Kernel;

use super::simd::order;
use crate::program::Executable;

pub(super) struct Assembler {
    /// It optimises, and that of the module does not, so that instructions can be reordered in between.
    isa: OwnedTargetIsa,
    module: Executable,
    context: Context,
    workspace: FunctionBuilderContext,
    dump: Option<Dump>,
    assembly: String,
}

impl Assembler {
    pub(super) fn new(kernel: &Kernel, isa: OwnedTargetIsa) -> Result<Self> {
        let builder = JITBuilder::with_isa(super::isa::without_optimiser(&*isa)?, default_libcall_names());
        let module = Executable::new(JITModule::new(builder));
        let context = module.make_context();
        let dump = Dump::new(&kernel.name, kernel.fingerprint().to_le_bytes());
        Ok(Self { isa, module, context, workspace: FunctionBuilderContext::new(), dump, assembly: String::new() })
    }

    pub(super) fn define(
        &mut self,
        title: impl Display,
        signature: Signature,
        interleaves: bool,
        write: impl FnOnce(&mut FunctionBuilder<'_>),
    ) -> Result<FuncId> {
        let Self { isa, module, context, workspace, dump, assembly } = self;
        let id = module.declare_anonymous_function(&signature).map_err(failure)?;
        context.func.signature = signature;
        let mut builder = FunctionBuilder::new(&mut context.func, workspace);
        write(&mut builder);
        builder.finalize(module.target_config());

        let written = context.func.dfg.num_insts();
        context.optimize(&**isa, &mut ControlPlane::default()).map_err(failure)?;
        if interleaves {
            order::interleave(&mut context.func, written);
        }
        context.set_disasm(dump.is_some());
        module.define_function(id, context).map_err(failure)?;
        if let Some(text) = context.compiled_code().and_then(|code| code.vcode.as_ref()) {
            *assembly += &format!("; {title}\n{text}\n");
        }
        module.clear_context(context);
        Ok(id)
    }

    pub(super) fn finish(mut self) -> Result<Executable> {
        self.module.finalize_definitions().map_err(failure)?;
        if let Some(dump) = self.dump {
            dump.write("s", self.assembly);
        }
        Ok(self.module)
    }
}

fn failure(error: impl Debug) -> Error {
    Error::new(ErrorKind::Compile, "Cranelift could not compile it").with_log(format!("{error:#?}"))
}
