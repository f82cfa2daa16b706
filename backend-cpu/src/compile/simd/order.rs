//! Interleaves the parts of vectors again, once Cranelift has optimised a function.
//!
//! Cranelift puts each instruction just before its first use. So all the work on one part comes before any on the next,
//! and if that is a long chain, the processor cannot see far enough ahead to overlap them.

use cranelift_codegen::ir::{Function, Inst};

/// Moves each vector instruction up to where it was written in its block. `written` is how many instructions there
/// were before the optimiser made any.
///
/// No instruction gets a later rank than one that must follow it, and the sort is stable, so the order stays valid.
pub(in crate::compile) fn interleave(function: &mut Function, written: usize) {
    let mut ranks = vec![u32::MAX; function.dfg.num_insts()];
    let position = |inst: Inst| inst.as_u32() as usize;
    for block in function.layout.blocks().collect::<Vec<_>>() {
        let mut insts: Vec<_> = function.layout.block_insts(block).collect();
        let mut next_effect = u32::MAX;
        for &inst in insts.iter().rev() {
            let mut rank = ranks[position(inst)];
            let opcode = function.dfg.insts[inst].opcode();
            let results = function.dfg.inst_results(inst);
            let is_vector = results.iter().any(|&result| function.dfg.value_type(result).is_vector());
            if position(inst) < written && (is_vector || opcode.can_store()) {
                rank = rank.min(inst.as_u32());
            }
            let may_move = function.dfg.insts[inst].memflags_data(&function.dfg).is_some_and(|flags| flags.can_move());
            let accesses = (opcode.can_load() || opcode.can_store()) && !may_move;
            if accesses || opcode.can_trap() || opcode.is_call() || opcode.other_side_effects() {
                rank = rank.min(next_effect);
                next_effect = rank;
            }
            ranks[position(inst)] = rank;
            for operand in function.dfg.inst_values(inst) {
                let source = function.dfg.value_def(operand).inst();
                if let Some(source) = source.filter(|&source| function.layout.inst_block(source) == Some(block)) {
                    ranks[position(source)] = ranks[position(source)].min(rank);
                }
            }
        }
        insts.sort_by_key(|&inst| ranks[position(inst)]);
        for inst in insts {
            function.layout.remove_inst(inst);
            function.layout.append_inst(inst, block);
        }
    }
}
