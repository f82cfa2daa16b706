//! Values that step evenly from lane to lane. Only the first lane is computed.

use cranelift_codegen::ir::{self as clif, InstBuilder};
use falx_ir::{BinaryOp, Const, Expr, Scalar, Value};

use super::Writer;
use crate::compile::scalar;
use crate::compile::simd::shapes::Shape;

impl Writer<'_, '_> {
    /// Defines a value that does not vary, and defers the gang if that rests on a condition which fails.
    pub(super) fn define_first_lane(&mut self, value: Value) {
        if let Some(at_start) = self.at_start_of_run(value) {
            let distance = self.along_run(self.stride(value));
            let first = match self.stride(value) {
                0 => at_start,
                _ => {
                    let distance = scalar::cast(self.b, Scalar::I64, self.stage.kernel.ty(value), distance);
                    self.b.ins().iadd(at_start, distance)
                }
            };
            self.values[value.index()] = vec![first];
            return self.unwrapped.extend(self.kept_from_wrapping(value));
        }
        self.compute_first_lane(value);
        if matches!(self.shape(value), Shape::Linear(_)) {
            for condition in self.own_conditions(value) {
                let holds = self.test(condition);
                self.assume([holds]);
            }
            self.unwrapped.extend(self.kept_from_wrapping(value));
        }
    }

    pub(super) fn compute_first_lane(&mut self, value: Value) {
        let ty = self.ty(value);
        let expr = self.stage.shapes.definition(value);
        let is_conditional = self.stage.shapes.is_conditional(value);
        let mut args = Vec::new();
        expr.operands(|operand| args.push(self.first(operand)));
        let first = match expr {
            Expr::Load(place) | Expr::AtomicLoad(place) => {
                let address = self.address(place, ty, args[0], None);
                let op = falx_ir::Op::Let(value, expr);
                self.item.access(self.b, &op, address, &args).expect("a load has a result")
            }
            Expr::Binary(BinaryOp::Min | BinaryOp::Max, x, y) | Expr::Select(_, x, y) if is_conditional => {
                self.first(if self.stride(x) == self.stride(value) { x } else { y })
            }
            Expr::Binary(op @ (BinaryOp::Div | BinaryOp::Rem), _, divisor) if ty.is_int() => {
                // This is computed ahead of whatever guards it.
                if self.stage.shapes.is_positional(value) && self.stage.shapes.positive_constant(divisor).is_none() {
                    let one = self.int(ty, 1);
                    args[1] = self.b.ins().umax(args[1], one);
                }
                // The first lane may be inactive, so this must not trap. The condition excludes what is negative.
                scalar::binary(self.b, op, if is_conditional { ty.unsigned() } else { ty }, args[0], args[1])
            }
            _ => self.item.expr(self.b, ty, expr, &args),
        };
        self.values[value.index()] = vec![first];
    }

    pub(super) fn stride(&self, value: Value) -> i64 {
        self.shape(value).stride().expect("the value does not vary")
    }

    pub(super) fn offset(&mut self, ty: Scalar, x: clif::Value, by: i64) -> clif::Value {
        if by == 0 {
            return x;
        }
        let by = self.int(ty, by.into());
        self.b.ins().iadd(x, by)
    }

    pub(super) fn int(&mut self, ty: Scalar, number: i128) -> clif::Value {
        scalar::constant(self.b, Const::int(ty, number))
    }
}
