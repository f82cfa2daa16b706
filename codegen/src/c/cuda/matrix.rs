//! The operations of matrix units, as inline assembly.

use falx_ir::{Matrix, MatrixOp, Place, Space, Value};

use super::Cuda;
use crate::c::shared::Emitter;
use crate::matrix::{Assembly, MAP_ALIGNMENT, MAP_BYTES};

impl Emitter<'_, Cuda> {
    /// The type of the kernel's maps, if it has any.
    pub(super) fn map_type(&self) -> String {
        let definition = || format!("struct __align__({MAP_ALIGNMENT}) TensorMap {{ u8 opaque[{MAP_BYTES}]; }};\n");
        if self.kernel.array_maps.is_empty() { String::new() } else { definition() }
    }

    /// What they add to the end of its parameters.
    pub(super) fn map_parameters(&self) -> String {
        (0..self.kernel.array_maps.len())
            .map(|map| format!("    , const __grid_constant__ TensorMap map{map}\n"))
            .collect()
    }

    pub(super) fn matrix(&mut self, matrix: &Matrix) {
        let Assembly { text, in_place } = Assembly::of(matrix);
        let (initial, others) = matrix.args.split_at(if in_place { matrix.results.len() } else { 0 });
        let mut outputs = Vec::new();
        for (position, &result) in matrix.results.iter().enumerate() {
            let name = self.declare(result, initial.get(position).copied());
            outputs.push(format!("\"{}{}\"({name})", if in_place { '+' } else { '=' }, self.constraint(result)));
        }
        let args = others.iter().map(|&arg| format!("\"{}\"({})", self.constraint(arg), self.value(arg).bare));
        let places = matrix.places.iter().map(|&place| self.byte_address(place));
        let map = matrix.op.array_map().map(|map| format!("\"l\"(&map{map})"));
        let inputs: Vec<_> = args.chain(places).chain(map).collect();
        let (volatile, clobbers) = match matrix.op {
            MatrixOp::Cooperative(op) => unreachable!("{op:?} is not offered"),
            MatrixOp::Pack(_) => ("", ""),
            MatrixOp::Exchange(_) | MatrixOp::Broadcast | MatrixOp::Multiply(_) => (" volatile", ""),
            MatrixOp::Copy
            | MatrixOp::CommitCopies
            | MatrixOp::AwaitCopies(_)
            | MatrixOp::LoadFragments { .. }
            | MatrixOp::PublishToTeams
            | MatrixOp::StartTeamProduct(_)
            | MatrixOp::AwaitTeamProducts(_)
            | MatrixOp::ResetSignal
            | MatrixOp::ExpectBytes(_)
            | MatrixOp::LoadBox(_)
            | MatrixOp::AwaitSignal
            | MatrixOp::StoreBox(_)
            | MatrixOp::AwaitStoredBoxes => (" volatile", " : \"memory\""),
        };
        self.line(format!("asm{volatile}(\"{text}\" : {} : {}{clobbers});", outputs.join(", "), inputs.join(", ")));
    }

    fn constraint(&self, value: Value) -> char {
        if self.kernel.ty(value).is_float() { 'f' } else { 'r' }
    }

    fn byte_address(&self, Place { root, index }: Place) -> String {
        let name = self.root_name(root);
        let offset = self.value(index);
        match self.kernel[root].space {
            Space::Local(_) => format!("\"r\"((u32)__cvta_generic_to_shared({name}) + (u32){offset})"),
            Space::Global(_) | Space::Private(_) | Space::Constant(_) => format!("\"l\"((const u8*){name} + {offset})"),
        }
    }
}
