//! The operations of cooperative matrices, in `SPV_KHR_cooperative_matrix`.

use std::collections::HashMap;

use falx_ir::{Cooperative, Factors, Lines, Scalar, Sums};
use rspirv::dr::Operand;
use rspirv::spirv::{
    Capability, CooperativeMatrixLayout, CooperativeMatrixOperands, CooperativeMatrixUse, FPEncoding, MemoryAccess, Op,
    Scope, StorageClass, Word,
};

use crate::spirv::writer::{Writer, ids};

/// A place in an array of vectors of [`Cooperative::ALIGNMENT`] bytes.
#[derive(Clone, Copy)]
pub(super) struct Start {
    pub(super) array: Word,
    /// A `u32` that counts vectors.
    pub(super) index: Word,
}

/// A shader's sets of sums.
#[derive(Default)]
pub(super) struct Units {
    /// The variable of each block, row by row, by the number of its set.
    blocks: HashMap<u32, Vec<Word>>,
}

impl Units {
    pub(super) fn clear(&mut self, w: &mut Writer, sums: Sums) {
        let ty = sums_type(w, sums);
        let element = sum_element(w, sums.format);
        let zero = w.builder().constant_bit32(element, sums.start().bits() as u32);
        let zeros = w.composite(ty, &[zero]);
        self.blocks(w, sums).iter().for_each(|&block| w.effect(Op::Store, &[block, zeros]));
    }

    pub(super) fn multiply(&mut self, w: &mut Writer, sums: Sums, steps: u32, factors: [(Lines, Start); 2]) {
        let ty = sums_type(w, sums);
        let signs = (sums.format == Factors::I8).then_some(Operand::CooperativeMatrixOperands(
            CooperativeMatrixOperands::MATRIX_A_SIGNED_COMPONENTS_KHR
                | CooperativeMatrixOperands::MATRIX_B_SIGNED_COMPONENTS_KHR
                | CooperativeMatrixOperands::MATRIX_C_SIGNED_COMPONENTS_KHR
                | CooperativeMatrixOperands::MATRIX_RESULT_SIGNED_COMPONENTS_KHR,
        ));
        let blocks = self.blocks(w, sums);
        for step in 0..steps {
            let left: Vec<_> = (0..sums.counts[0]).map(|down| load(w, sums, 0, factors[0], [down, step])).collect();
            for across in 0..sums.counts[1] {
                let right = load(w, sums, 1, factors[1], [across, step]);
                for (&left, row) in left.iter().zip(blocks.chunks(sums.counts[1] as usize)) {
                    let block = row[across as usize];
                    let before = w.inst(Op::Load, ty, &[block]);
                    let operands = [left, right, before];
                    let after = w.inst_with(Op::CooperativeMatrixMulAddKHR, ty, ids(&operands).chain(signs.clone()));
                    w.effect(Op::Store, &[block, after]);
                }
            }
        }
    }

    pub(super) fn store(&mut self, w: &mut Writer, sums: Sums, [down, across]: [u32; 2], pitch: u32, start: Start) {
        let ty = sums_type(w, sums);
        let block = self.blocks(w, sums)[(down * sums.counts[1] + across) as usize];
        let block = w.inst(Op::Load, ty, &[block]);
        let [pointer, layout, stride] = in_memory(w, start, 0, CooperativeMatrixLayout::RowMajorKHR, pitch);
        w.effect_with(Op::CooperativeMatrixStoreKHR, ids(&[pointer, block, layout, stride]).chain([SHARED]));
    }

    fn blocks(&mut self, w: &mut Writer, sums: Sums) -> &[Word] {
        self.blocks.entry(sums.number).or_insert_with(|| {
            let ty = sums_type(w, sums);
            (0..sums.counts[0] * sums.counts[1]).map(|_| w.variable(StorageClass::Function, ty, None)).collect()
        })
    }
}

/// Says that barriers order an access.
const SHARED: Operand = Operand::MemoryAccess(MemoryAccess::NON_PRIVATE_POINTER);

/// One block of the left factor or of the right, for one step.
fn load(w: &mut Writer, sums: Sums, side: usize, (lines, start): (Lines, Start), [block, step]: [u32; 2]) -> Word {
    let element = factor_element(w, sums.format);
    let ty = match side {
        0 => matrix_type(w, element, [sums.block[0], sums.depth], CooperativeMatrixUse::MatrixAKHR),
        _ => matrix_type(w, element, [sums.depth, sums.block[1]], CooperativeMatrixUse::MatrixBKHR),
    };
    let layout = match lines.transposed == (side == 1) {
        true => CooperativeMatrixLayout::RowMajorKHR,
        false => CooperativeMatrixLayout::ColumnMajorKHR,
    };
    let [outer, inner] = lines.strides(sums.format);
    let offset = block * sums.spacing[side] * outer + step * sums.depth * inner;
    let operands = in_memory(w, start, offset, layout, lines.pitch);
    w.inst_with(Op::CooperativeMatrixLoadKHR, ty, ids(&operands).chain([SHARED]))
}

/// The pointer, the layout and the stride of a block that is `offset` bytes after `start`.
fn in_memory(w: &mut Writer, start: Start, offset: u32, layout: CooperativeMatrixLayout, pitch: u32) -> [Word; 3] {
    let [offset, stride] = [offset, pitch].map(|bytes| w.constant(bytes / Cooperative::ALIGNMENT));
    let index = w.op(Op::IAdd, Scalar::U32, &[start.index, offset]);
    let vector = w.vector(Scalar::U32, Cooperative::ALIGNMENT / 4);
    let ty = w.pointer(StorageClass::Workgroup, vector);
    [w.inst(Op::AccessChain, ty, &[start.array, index]), w.constant(layout as u32), stride]
}

fn sums_type(w: &mut Writer, sums: Sums) -> Word {
    let element = sum_element(w, sums.format);
    matrix_type(w, element, sums.block, CooperativeMatrixUse::MatrixAccumulatorKHR)
}

fn matrix_type(w: &mut Writer, element: Word, shape: [u32; 2], usage: CooperativeMatrixUse) -> Word {
    w.extension("SPV_KHR_cooperative_matrix");
    w.require(Capability::CooperativeMatrixKHR);
    let scope = w.scope(Scope::Subgroup);
    let [rows, columns, usage] = [shape[0], shape[1], usage as u32].map(|operand| w.constant(operand));
    w.builder().type_cooperative_matrix_khr(element, scope, rows, columns, usage)
}

/// A device lists its products by signed types, which nothing else in a module has.
fn sum_element(w: &mut Writer, format: Factors) -> Word {
    if format.sum().is_float() { w.ty(format.sum()) } else { w.builder().type_int(32, 1) }
}

fn factor_element(w: &mut Writer, format: Factors) -> Word {
    match format {
        Factors::F16 => {
            w.require(Capability::Float16);
            w.builder().type_float(16, None)
        }
        Factors::Bf16 => {
            w.extension("SPV_KHR_bfloat16");
            w.require(Capability::BFloat16TypeKHR);
            w.require(Capability::BFloat16CooperativeMatrixKHR);
            w.builder().type_float(16, Some(FPEncoding::BFloat16KHR))
        }
        Factors::I8 => {
            w.require(Capability::Int8);
            w.builder().type_int(8, 1)
        }
        Factors::Tf32 => unreachable!("no cooperative matrix has this format"),
    }
}
