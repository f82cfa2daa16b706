//! Finds which values are tiles, their types, and what each is used for.

use std::collections::{HashMap, HashSet};

use crate::tile::TileType;
use crate::{Expr, Factors, Inst, Kernel, Op, Root, Scalar, Span, Tile, TileOp, Value, Var};

/// What a kernel does with tiles.
#[derive(Default)]
pub(super) struct Survey {
    pub values: HashMap<Value, TileType>,
    pub vars: HashMap<Var, TileType>,
    pub arrays: HashMap<Root, TileType>,
    /// The tiles that need never be with the items: loads from read-only memory that only products use, and their
    /// transposes.
    pub unread: HashSet<Value>,
    /// For each tile that only products use, what it is to each.
    roles: HashMap<Value, Vec<Role>>,
    /// The shapes of all other tiles, and where each is made.
    pub held: Vec<([u32; 2], Span)>,
    pub products: Vec<Product>,
    /// Whether it pays for a subgroup to hold whole rows: they are reduced, or a left factor is computed.
    pub prefers_whole_rows: bool,
    /// The roots that nothing accesses but one store of a tile, outside any loop.
    pub stored_once: HashSet<Root>,
}

/// The sizes and types of a [`TileOp::Mma`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Product {
    /// That of the sum.
    pub shape: [u32; 2],
    /// The inner dimension.
    pub depth: u32,
    /// The type of the factors' elements, unless they have several fields.
    pub element: Option<Scalar>,
    pub format: Option<Factors>,
}

impl Product {
    /// How many steps matrix units take over its inner dimension.
    pub fn steps(self, format: Factors) -> u32 {
        self.depth * format.size() / Factors::STEP_BYTES
    }

    /// The format of its factors, if they are narrower than its sums. The portable form widens each just once.
    pub fn narrow_format(self) -> Option<Factors> {
        self.format.filter(|format| format.size() < format.sum().size())
    }
}

/// A use of a tile as a factor.
#[derive(Clone, Copy)]
pub(super) struct Role {
    pub product: Product,
    /// 0 for the left factor and 1 for the right. That is also the axis which it shares with the sum.
    pub side: usize,
    /// Whether the factor is the tile's transpose.
    pub transposed: bool,
}

impl Survey {
    pub fn of(kernel: &Kernel) -> Self {
        let mut insts = Vec::new();
        kernel.walk(|inst| insts.push(inst));
        let mut survey = Self::default();
        // A variable may be read above its first assignment, in a loop.
        loop {
            let known = survey.values.len() + survey.vars.len() + survey.arrays.len();
            insts.iter().for_each(|inst| survey.infer(kernel, &inst.op));
            if survey.values.len() + survey.vars.len() + survey.arrays.len() == known {
                break;
            }
        }
        survey.find_roles(insts.iter().rev().map(|inst| &inst.op));
        survey.stored_once = stored_once(&insts);
        for inst in insts {
            if let Op::Tile(tile) = &inst.op {
                survey.note(kernel, tile, inst.span);
            }
        }
        survey
    }

    /// What a tile is to each product that uses it.
    pub fn roles(&self, tile: Value) -> &[Role] {
        self.roles.get(&tile).map_or(&[], Vec::as_slice)
    }

    /// Whether an operation makes, moves or uses a tile.
    pub fn involves_tiles(&self, op: &Op) -> bool {
        let mut found = op.results().iter().any(|result| self.values.contains_key(result));
        op.operands(|operand| found |= self.values.contains_key(&operand));
        found || matches!(op, Op::Tile(_))
    }

    pub fn product(&self, tile: &Tile) -> Option<Product> {
        let TileOp::Mma { factors: [left, _], format, .. } = &tile.op else { return None };
        let first = self.values.get(left.first()?)?;
        let element = (left.len() == 1).then_some(first.element);
        Some(Product { shape: tile.shape, depth: first.shape[1], element, format: *format })
    }

    fn infer(&mut self, kernel: &Kernel, op: &Op) {
        let of = |value| self.values.get(value).copied();
        match op {
            Op::Tile(tile) => {
                let elements: Vec<_> = match &tile.op {
                    TileOp::Load(_, padding) => vec![kernel.ty(*padding)],
                    TileOp::Transpose(from) | TileOp::Broadcast(from) => of(from).iter().map(|ty| ty.element).collect(),
                    other => other.formula().iter().flat_map(|it| &it.outputs).map(|&var| kernel[var].ty).collect(),
                };
                let types = elements.into_iter().map(|element| TileType { shape: tile.shape, element });
                self.values.extend(tile.results.iter().copied().zip(types));
            }
            Op::Let(value, expr) => {
                let ty = match expr {
                    Expr::Get(var) => self.vars.get(var).copied(),
                    Expr::Select(_, a, b) => of(a).or(of(b)),
                    Expr::Load(place) => self.arrays.get(&place.root).copied(),
                    _ => None,
                };
                self.values.extend(ty.map(|ty| (*value, ty)));
            }
            Op::Set(var, value) => self.vars.extend(of(value).map(|ty| (*var, ty))),
            Op::Store(place, value) => self.arrays.extend(of(value).map(|ty| (place.root, ty))),
            _ => {}
        }
    }

    /// Takes the operations last first, so that it meets each use before what is used.
    fn find_roles<'a>(&mut self, ops: impl Iterator<Item = &'a Op>) {
        let mut others = HashSet::new();
        for op in ops {
            let Op::Tile(tile) = op else {
                op.operands(|operand| _ = others.insert(operand));
                continue;
            };
            match (&tile.op, self.product(tile)) {
                (TileOp::Mma { sum, factors, .. }, Some(product)) => {
                    others.extend(sum);
                    for (side, fields) in factors.iter().enumerate() {
                        let role = Role { product, side, transposed: false };
                        fields.iter().for_each(|&field| self.roles.entry(field).or_default().push(role));
                    }
                }
                (TileOp::Transpose(from), _) if !others.contains(&tile.results[0]) => {
                    let turned = self.roles(tile.results[0]).iter();
                    let turned: Vec<_> = turned.map(|&role| Role { transposed: !role.transposed, ..role }).collect();
                    self.roles.entry(*from).or_default().extend(turned);
                }
                _ => op.operands(|operand| _ = others.insert(operand)),
            }
        }
        self.roles.retain(|tile, _| !others.contains(tile));
    }

    fn note(&mut self, kernel: &Kernel, tile: &Tile, span: Span) {
        let is_unread = match &tile.op {
            TileOp::Load(window, _) => {
                kernel[window.corner.root].space.is_read_only() && !self.roles(tile.results[0]).is_empty()
            }
            TileOp::Transpose(from) => self.unread.contains(from),
            TileOp::Reduce(axis, ..) => {
                self.prefers_whole_rows |= *axis == 1;
                false
            }
            TileOp::Mma { factors: [left, _], .. } => {
                self.prefers_whole_rows |= !left.iter().all(|field| self.unread.contains(field));
                self.products.extend(self.product(tile));
                false
            }
            TileOp::Store(..) | TileOp::Map(..) | TileOp::Broadcast(_) => false,
        };
        if is_unread {
            self.unread.extend(&tile.results);
        } else {
            self.held.push((tile.shape, span));
        }
    }
}

/// `insts` are all of a kernel's, however deeply nested.
fn stored_once(insts: &[&Inst]) -> HashSet<Root> {
    let mut stored = HashSet::new();
    let mut others = HashSet::new();
    let stored_root = |op: &Op| match op {
        Op::Tile(tile) if let TileOp::Store(window, _) = tile.op => Some(window.corner.root),
        _ => None,
    };
    for inst in insts {
        match &inst.op {
            Op::Call { .. } => return HashSet::new(),
            Op::Loop(..) => inst.walk(&mut |inst| others.extend(stored_root(&inst.op))),
            Op::Tile(tile) if let TileOp::Load(window, _) = tile.op => _ = others.insert(window.corner.root),
            op if let Some(root) = stored_root(op) => others.extend(stored.replace(root)),
            op => others.extend(op.access().map(|(place, _)| place.root)),
        }
    }
    &stored - &others
}
