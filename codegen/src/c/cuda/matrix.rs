//! The operations of matrix units, as inline assembly.

use falx_ir::{Matrix, MatrixOp, Place, Space, Value};

use super::Cuda;
use crate::c::shared::Emitter;
use crate::matrix::Assembly;

impl Emitter<'_, Cuda> {
    pub(super) fn matrix(&mut self, matrix: &Matrix) {
        let Assembly { text, in_place } = Assembly::of(matrix);
        let (initial, others) = matrix.args.split_at(if in_place { matrix.results.len() } else { 0 });
        let mut outputs = Vec::new();
        for (position, &result) in matrix.results.iter().enumerate() {
            let name = self.declare(result, initial.get(position).copied());
            outputs.push(format!("\"{}{}\"({name})", if in_place { '+' } else { '=' }, self.constraint(result)));
        }
        let args = others.iter().map(|&arg| format!("\"{}\"({})", self.constraint(arg), self.value(arg).bare));
        let inputs: Vec<_> = args.chain(matrix.places.iter().map(|&place| self.byte_address(place))).collect();
        let (volatile, clobbers) = match matrix.op {
            MatrixOp::Pack(_) => ("", ""),
            MatrixOp::Exchange(_) | MatrixOp::Multiply(_) => (" volatile", ""),
            MatrixOp::Copy
            | MatrixOp::CommitCopies
            | MatrixOp::AwaitCopies(_)
            | MatrixOp::LoadFragments { .. }
            | MatrixOp::PublishToTeams
            | MatrixOp::StartTeamProduct(_)
            | MatrixOp::AwaitTeamProducts(_) => (" volatile", " : \"memory\""),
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
