//! The operations on whole tiles, which a kernel over [`Grid::Tiles`](crate::Grid::Tiles) has until
//! [`lower_tiles`](crate::lower_tiles) has run.
//!
//! A tile of scalars is named by a `u32` value, its *handle*. Variables, selects and private arrays carry handles as
//! they do any other value, and nothing else may look at one. A tile of structs is one such tile for each field.

use crate::{Block, Factors, Place, Scalar, Value, Var};

/// An operation on tiles, which a whole group does once.
#[derive(Clone, Debug, PartialEq, Hash)]
pub struct Tile {
    /// What it does.
    pub op: TileOp,
    /// The rows and columns of its results, or of the tile that it stores. Neither is zero.
    pub shape: [u32; 2],
    /// The handles that it defines.
    pub results: Vec<Value>,
}

/// What a [`Tile`] does.
#[derive(Clone, Debug, PartialEq, Hash)]
pub enum TileOp {
    /// Reads a tile. Its elements outside the window are the value, which has their type.
    Load(Window, Value),
    /// Writes the elements of a tile that are inside the window.
    Store(Window, Value),
    /// Makes each element of the formula, given that element of each tile, and then its `u64` row and column.
    Map(Vec<Value>, Formula),
    /// Swaps rows and columns.
    Transpose(Value),
    /// Repeats a tile of one row, or of one column.
    Broadcast(Value),
    /// Combines the elements along an axis, in any order. The formula takes the fields of one, and then of another.
    Reduce(usize, Vec<Value>, Formula),
    /// Adds the product of two matrices to a third.
    Mma {
        /// What it is added to.
        sum: Vec<Value>,
        /// The left factor and the right.
        factors: [Vec<Value>; 2],
        /// One step, given an element of the sum and of each factor. Its products and sums may be fused.
        formula: Formula,
        /// What matrix units may take the factors for, in place of running the formula.
        format: Option<Factors>,
    },
}

/// The part of an array that lies below and to the right of a corner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    /// Its first element, which is in bounds.
    pub corner: Place,
    /// The `u64` distances to the next row and to the next column, in units of the type that is accessed.
    pub strides: [Value; 2],
    /// Its `u64` numbers of rows and columns. Neither is zero.
    pub room: [Value; 2],
}

/// Scalar code that runs for each element, in any order, and perhaps several times for one.
///
/// It may read memory and fault. One with outputs writes only variables and arrays of its own.
#[derive(Clone, Debug, PartialEq, Hash)]
pub struct Formula {
    /// Hold its arguments when it starts. It never assigns to them.
    pub inputs: Vec<Var>,
    /// The code.
    pub body: Block,
    /// Take its results, in the last instructions of the body.
    pub outputs: Vec<Var>,
}

/// The shape of a tile, and the type of its elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TileType {
    pub shape: [u32; 2],
    pub element: Scalar,
}

impl TileOp {
    /// Its name in the text form.
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Load(..) => "load",
            Self::Store(..) => "store",
            Self::Map(..) => "map",
            Self::Transpose(_) => "transpose",
            Self::Broadcast(_) => "broadcast",
            Self::Reduce(..) => "reduce",
            Self::Mma { .. } => "mma",
        }
    }

    pub(crate) fn formula(&self) -> Option<&Formula> {
        match self {
            Self::Map(_, formula) | Self::Reduce(_, _, formula) | Self::Mma { formula, .. } => Some(formula),
            Self::Load(..) | Self::Store(..) | Self::Transpose(_) | Self::Broadcast(_) => None,
        }
    }

    pub(crate) fn formula_mut(&mut self) -> Option<&mut Formula> {
        match self {
            Self::Map(_, formula) | Self::Reduce(_, _, formula) | Self::Mma { formula, .. } => Some(formula),
            Self::Load(..) | Self::Store(..) | Self::Transpose(_) | Self::Broadcast(_) => None,
        }
    }
}
