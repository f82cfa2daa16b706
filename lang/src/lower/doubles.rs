//! Drops the `f64` constants that nothing reads, so that a kernel which only converts one runs on a device with no `f64`.

use std::collections::HashSet;

use falx_ir::{Block, Expr, Kernel, Op, Scalar};

pub(super) fn drop_unused_constants(kernel: &mut Kernel) {
    let mut unused = HashSet::new();
    // Each value is defined before it is read.
    kernel.walk(|inst| match inst.op {
        Op::Let(value, Expr::Const(constant)) if constant.ty() == Scalar::F64 => _ = unused.insert(value),
        _ if unused.is_empty() => {}
        ref op => op.operands(|value| _ = unused.remove(&value)),
    });
    if unused.is_empty() {
        return;
    }
    let sweep =
        |block: &mut Block| block.retain(|inst| !matches!(inst.op, Op::Let(value, _) if unused.contains(&value)));
    sweep(&mut kernel.body);
    for inst in &mut kernel.body {
        inst.walk_mut(&mut |inst| match &mut inst.op {
            Op::If(_, then, otherwise) => [then, otherwise].into_iter().for_each(sweep),
            Op::Block(_, body) | Op::Loop(_, body, _) => sweep(body),
            _ => {}
        });
    }
}
