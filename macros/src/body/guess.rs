//! Guesses from spelling which expressions are scalars, since an operator on those needs no query.
//!
//! This only saves build time. Lowering refuses an operator with no query whose operands turn out to be anything else.

use syn::{BinOp, Expr, Stmt, Type};

use super::Translator;
use crate::names;

/// Methods of `std` that give a scalar when they are called on one.
#[rustfmt::skip]
pub const SCALAR_METHODS: &[&str] = &[
    "abs", "abs_diff", "ceil", "clamp", "cos", "count_ones", "div_ceil", "exp", "floor", "leading_zeros", "ln", "log2",
    "max", "min", "mul_add", "pow", "powf", "powi", "recip", "rem_euclid", "rotate_left", "rotate_right", "round",
    "saturating_add", "saturating_sub", "sin", "sqrt", "tanh", "to_bits", "trailing_zeros", "wrapping_add",
    "wrapping_mul", "wrapping_sub",
];

/// What an expression is, behind any references.
#[derive(Clone, Copy, PartialEq)]
pub enum Guess {
    Unknown,
    /// A scalar, inside this many arrays or slices.
    Scalars(u8),
    /// An array or slice of something unknown.
    Elements,
    /// A `Shaped`, and whether its elements are scalars.
    Shaped {
        of_scalars: bool,
    },
    /// An `Item` or an `NdItem`.
    Item,
}

impl Guess {
    pub const SCALAR: Self = Self::Scalars(0);

    pub fn of_type(ty: &Type) -> Self {
        match ty {
            Type::Group(group) => Self::of_type(&group.elem),
            Type::Reference(reference) => Self::of_type(&reference.elem).borrowed(),
            Type::Array(syn::TypeArray { elem, .. }) | Type::Slice(syn::TypeSlice { elem, .. }) => {
                Self::of_type(elem).array()
            }
            Type::Path(ty) if ty.qself.is_none() && ty.path.segments.len() == 1 => {
                let segment = &ty.path.segments[0];
                match (segment.ident.to_string().as_str(), first_type(&segment.arguments)) {
                    ("Item" | "NdItem", _) if !segment.arguments.is_none() => Self::Item,
                    ("Local", Some(element)) => Self::of_type(element).array(),
                    ("Shaped", Some(element)) => Self::Shaped { of_scalars: Self::of_type(element) == Self::SCALAR },
                    (name, _) if names::is_scalar(name) => Self::SCALAR,
                    _ => Self::Unknown,
                }
            }
            _ => Self::Unknown,
        }
    }

    /// The coercion of a scalar is never asked for, so a reference to one must not pass for it.
    fn borrowed(self) -> Self {
        if self == Self::SCALAR && !names::in_library() { Self::Unknown } else { self }
    }

    fn array(self) -> Self {
        match self {
            Self::Scalars(depth) => Self::Scalars(depth.saturating_add(1)),
            _ => Self::Elements,
        }
    }

    pub fn is_array(self) -> bool {
        matches!(self, Self::Elements | Self::Scalars(1..))
    }

    pub fn element(self) -> Self {
        match self {
            Self::Scalars(depth @ 1..) => Self::Scalars(depth - 1),
            _ => Self::Unknown,
        }
    }
}

/// Whether an operator gives a `bool`, whatever its operands are.
pub fn gives_bool(op: &BinOp) -> bool {
    matches!(op, BinOp::And(_) | BinOp::Or(_) | BinOp::Eq(_) | BinOp::Ne(_))
        || matches!(op, BinOp::Lt(_) | BinOp::Le(_) | BinOp::Gt(_) | BinOp::Ge(_))
}

fn first_type(arguments: &syn::PathArguments) -> Option<&Type> {
    let syn::PathArguments::AngleBracketed(list) = arguments else { return None };
    first_of(list)
}

fn first_of(list: &syn::AngleBracketedGenericArguments) -> Option<&Type> {
    match list.args.first()? {
        syn::GenericArgument::Type(ty) => Some(ty),
        _ => None,
    }
}

impl Translator {
    pub(super) fn is_scalar(&self, expr: &Expr) -> bool {
        self.guess(expr) == Guess::SCALAR
    }

    /// Loops down the left operands, of which a long sum has thousands.
    fn gives_scalar(&self, mut binary: &syn::ExprBinary) -> bool {
        loop {
            match &*binary.left {
                _ if gives_bool(&binary.op) => return true,
                _ if !self.is_scalar(&binary.right) => return false,
                Expr::Binary(left) => binary = left,
                left => return self.is_scalar(left),
            }
        }
    }

    pub(super) fn guess(&self, expr: &Expr) -> Guess {
        let scalar_if = |holds| if holds { Guess::SCALAR } else { Guess::Unknown };
        match expr {
            Expr::Lit(literal) => scalar_if(!matches!(literal.lit, syn::Lit::Str(_) | syn::Lit::ByteStr(_))),
            Expr::Cast(cast) => scalar_if(!matches!(*cast.ty, Type::Ptr(_))),
            Expr::Path(path) => path.path.get_ident().map_or(Guess::Unknown, |name| self.scopes.guess(name)),
            Expr::Paren(syn::ExprParen { expr, .. })
            | Expr::Group(syn::ExprGroup { expr, .. })
            | Expr::Unary(syn::ExprUnary { expr, .. }) => self.guess(expr),
            Expr::Reference(borrow) => self.guess(&borrow.expr).borrowed(),
            Expr::Binary(binary) => scalar_if(self.gives_scalar(binary)),
            Expr::Array(array) => array.elems.first().map_or(Guess::Elements, |first| self.guess(first).array()),
            Expr::Repeat(repeat) => self.guess(&repeat.expr).array(),
            Expr::Index(index) => match (self.guess(&index.expr), &*index.index) {
                (Guess::Shaped { of_scalars }, _) => scalar_if(of_scalars),
                (whole, Expr::Range(_)) if whole.is_array() => whole,
                (whole, position) if self.is_scalar(position) => whole.element(),
                _ => Guess::Unknown,
            },
            Expr::If(branch) => match (&*branch.cond, &branch.then_branch.stmts[..]) {
                (Expr::Let(_), _) => Guess::Unknown,
                (condition, [Stmt::Expr(value, None)]) if !super::branch::binds(condition) => self.guess(value),
                _ => Guess::Unknown,
            },
            Expr::MethodCall(call) => match (self.guess(&call.receiver), call.method.to_string().as_str()) {
                (Guess::SCALAR, method) => scalar_if(SCALAR_METHODS.contains(&method)),
                (Guess::Shaped { .. }, "shape" | "strides") => Guess::Scalars(1),
                (whole, "len") => scalar_if(whole.is_array()),
                (Guess::Item, "id" | "range" | "local_id" | "local_range" | "group_id" | "group_range") => {
                    Guess::Scalars(1)
                }
                (Guess::Item, "local") => {
                    call.turbofish.as_ref().and_then(first_of).map_or(Guess::Unknown, Guess::of_type)
                }
                _ => Guess::Unknown,
            },
            _ => Guess::Unknown,
        }
    }
}
