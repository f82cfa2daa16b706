//! One instance of a device function: its syntax tree, and what rustc inferred for these generic arguments.

use std::collections::BTreeMap;
use std::ops::Index;
use std::sync::{Mutex, PoisonError};

use falx_ir::Location;
use falx_syntax::{self as tree, Expr, Query, Variable};

use crate::indirection::Indirection;
use crate::queries::{Answer, Queries};
use crate::shadow::{__Body, __Call, __Define, __Signature, Encoded};

/// Leads to an `Instance`.
///
/// Every generic function here is compiled once for each instance in a user's crate, so there are few, and small.
#[derive(Clone, Copy)]
pub struct Callee {
    /// Answers its queries, and gives its tree.
    pub(crate) record: fn(&mut Queries) -> Encoded,
    /// Names the tuple of its parameters' types.
    pub(crate) params: fn() -> &'static str,
    /// Names the type of its result.
    pub(crate) result: fn() -> &'static str,
}

impl Callee {
    /// A kernel's function, given the closure that a device version would have.
    pub fn of<A, R, F: Fn(&mut Queries, __Signature<A, R>) -> Encoded>(_: &F) -> Self {
        __Body::<F, A, R>::CALLEE
    }

    pub(crate) fn open(self) -> Instance {
        let mut queries = Queries { answers: Vec::new() };
        let function = decode((self.record)(&mut queries));
        Instance { callee: self, function, answers: queries.answers }
    }
}

/// One function may have two addresses. That only makes an error of what could have worked.
impl PartialEq for Callee {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::fn_addr_eq(self.record, other.record)
    }
}

/// The instance that a call of a device version leads to.
pub(crate) const fn callee_of<A, R, D: __Define>(_: impl FnOnce(A) -> __Call<R, D> + Copy) -> Callee {
    D::CALLEE
}

/// Each tree is decoded once, and kept for as long as its bytes are: until the process ends.
fn decode(bytes: Encoded) -> &'static tree::Function {
    static TREES: Mutex<BTreeMap<(usize, usize), &tree::Function>> = Mutex::new(BTreeMap::new());
    let mut trees = TREES.lock().unwrap_or_else(PoisonError::into_inner);
    trees
        .entry((bytes.as_ptr().addr(), bytes.len()))
        .or_insert_with(|| Box::leak(tree::Function::from_bytes(bytes).into()))
}

pub(crate) struct Instance {
    pub callee: Callee,
    pub function: &'static tree::Function,
    answers: Vec<Answer>,
}

impl Instance {
    pub fn locate(&self, tree::Location { file, line, column }: tree::Location) -> Location {
        Location { file: &self.function.files[file], line, column }
    }

    /// The variable that an expression is.
    pub fn variable(&self, expr: &Expr) -> Option<Variable> {
        match *expr {
            Expr::Local(id) => Some(id),
            Expr::Hygienic(query) if let Answer::Variable(id) = self[query] => Some(id),
            _ => None,
        }
    }

    /// The type that a value is coerced to.
    pub fn coercion(&self, query: Query) -> Indirection {
        let Answer::Coercion(wanted) = self[query] else { unreachable!("a coercion asks for its type") };
        wanted
    }

    /// What a macro expands to, which has queries of its own.
    pub fn expansion(&self, query: Query) -> Self {
        let Answer::Expansion(record) = self[query] else { unreachable!("a macro asks for its expansion") };
        Callee { record, ..self.callee }.open()
    }
}

impl Index<Query> for Instance {
    type Output = Answer;

    fn index(&self, query: Query) -> &Answer {
        &self.answers[query.0]
    }
}

#[cfg(test)]
mod tests {
    use falx_macros::device;
    use falx_syntax::{Binary, BinaryOperator, Clause, Mode, NumberType, Pat, Target};

    use super::*;
    use crate::library::wide;

    #[device]
    fn positive(x: i32) -> i32 {
        if x < 0 { -x } else { x }
    }

    #[test]
    fn lowering_reads_the_tree_that_the_macro_wrote() {
        let x = || Expr::Local(Variable(0));
        let block = |value: Expr| Expr::Block(Vec::new(), Some(value.into()));
        let zero = Expr::Number("0".into(), NumberType::Peer);
        let condition = Expr::Binary(Binary { op: BinaryOperator::Lt, overload: None, left: x(), right: zero }.into());
        let then = block(Expr::Unary { op: tree::UnaryOperator::Neg, overload: None, operand: x().into() });
        let branch = Expr::If(vec![Clause { condition, then }], Some(block(x()).into()));
        let expected = tree::Function {
            name: "positive".into(),
            files: Vec::new(),
            caveat: None,
            overflow: tree::Overflow::InLibrary,
            depth: None,
            params: vec![Pat::Bind { variable: Variable(0), name: "x".into(), mode: Mode::Value, inner: None }],
            body: Expr::Labelled(Target(0), block(branch).into()),
        };
        assert_eq!(callee_of(positive::__device_version).open().function, &expected);
    }

    #[test]
    fn a_tree_that_is_read_is_written_as_it_was() {
        let divide = callee_of(|(a, b, signed, quotient)| wide::divide::__device_version(a, b, signed, quotient));
        let written = (divide.record)(&mut Queries { answers: Vec::new() });
        assert_eq!(decode(written).to_bytes(), written);
    }
}
