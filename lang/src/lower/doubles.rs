//! Drops the `f64` constants that nothing reads, so that a kernel which only converts one runs on a device with no `f64`.

use std::collections::HashSet;

use falx_ir::{Block, Expr, Inst, Kernel, Op, Scalar};

pub(super) fn drop_unused_constants(kernel: &mut Kernel) {
    drop_from(&mut kernel.body);
    if let Some(reduction) = &mut kernel.reduction {
        drop_from(&mut reduction.body);
    }
}

fn drop_from(body: &mut Block) {
    let mut unused = HashSet::new();
    // Each value is defined before it is read.
    let mut visit = |inst: &Inst| match inst.op {
        Op::Let(value, Expr::Const(constant)) if constant.ty() == Scalar::F64 => _ = unused.insert(value),
        _ if unused.is_empty() => {}
        ref op => op.operands(|value| _ = unused.remove(&value)),
    };
    body.iter().for_each(|inst| inst.walk(&mut visit));
    if unused.is_empty() {
        return;
    }
    let sweep =
        |block: &mut Block| block.retain(|inst| !matches!(inst.op, Op::Let(value, _) if unused.contains(&value)));
    sweep(body);
    for inst in body {
        inst.walk_mut(&mut |inst| match &mut inst.op {
            Op::If(_, then, otherwise) => [then, otherwise].into_iter().for_each(sweep),
            Op::Block(_, body) | Op::Loop(_, body, _) => sweep(body),
            _ => {}
        });
    }
}
