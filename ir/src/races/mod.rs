//! Finds data races, and reads of memory that nothing has written.
//!
//! A [`CertainRace`] shows in the kernel's text. The others are found as it runs: [`Shadow::instrument`] adds code to
//! each access that keeps a record of it in *shadow memory*, and faults if that holds one which conflicts.
//!
//! ```text
//! x = tile[k]    =>    stamp the cell of tile[k] as read
//!                      check that no write which is stamped there conflicts
//!                      x = tile[k]
//! ```
//!
//! Two accesses to a scalar *conflict* if different items make them, either in different groups or between the same two
//! barriers of one. They are a race if one is a store, unless both are stores of one value.
//!
//! Each scalar of a root's narrowest type has a *cell* of `u32`s, which start as zero and are accessed by relaxed atomics:
//!
//! | words | hold |
//! |---|---|
//! | one for each 16 bits of the scalar | that piece of the last value stored, below the number of its barrier interval |
//! | two | the [stamps](stamp) of two stores |
//! | two | those of two loads |
//!
//! Some targets have [quicker forms](cell) of this.
//!
//! A load that [barriers keep from every store](phases) leaves no stamp. Stores are checked only against loads. A store
//! that changes the value counts as a load as well, so it meets the other stores. That is exact, since among stores by
//! several items and of several values, some two differ in both.
//!
//! **It invents no race**, because a stamp is one word, and so always that of an access which was made. What else can
//! order two accesses excuses them: a group stamps nothing once one of its items has acquired, and the lanes of a
//! subgroup do not conflict after an operation of theirs.
//!
//! **It misses none** in a kernel that synchronises only by barriers, because each pair of stamps keeps all that a later
//! access could conflict with. An access stamps its own pair before it reads the other, and that read waits for the
//! result of the stamping. So of two accesses at the same instant, at least one sees the other.

mod cell;
mod certain;
mod instrument;
mod ownership;
mod phases;
mod report;
mod stamp;
mod values;

use self::cell::{Form, PACKED_BYTES, PIECE_BITS};
pub use self::certain::CertainRace;
pub(crate) use self::report::Finding;
use crate::{Grid, Kernel, Location, Op, Root, Source, Space, Target};

/// The bytes of local memory that cells leave free, for later passes.
const SPARE_LOCAL_BYTES: u64 = 1 << 10;

/// What must be watched in one kernel, and how its shadow memory is arranged.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Shadow {
    watched: Vec<Watched>,
    /// The size of a group in each dimension. In a kernel over a `Range`, each item counts as a group.
    group: Vec<u32>,
    /// Whether the kernel computes on tiles, so that each of its groups acts as one item does.
    of_tiles: bool,
    /// Whether each group has a word that says that it has acquired.
    has_fences: bool,
    /// Whether each item has a word that names its subgroup.
    has_subgroups: bool,
    /// From [`Target::serial_groups`].
    is_serial: bool,
    accesses: usize,
}

/// Where the parts of one launch's shadow memory lie.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ShadowLayout {
    /// Its size. It must start as zero.
    pub bytes: u64,
    /// The size of the memory that it covers, the local memory of every group included.
    pub watched_bytes: u64,
    /// The parameters that follow the arguments': the bits of a stamp below its interval, and where each part starts.
    pub params: Vec<u32>,
}

/// A root that has cells.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Watched {
    root: Root,
    name: String,
    strides: Vec<u64>,
    kind: Kind,
    /// The distinct accesses in the user's source. A stamp holds a position here, plus one.
    sites: Vec<Site>,
    /// The bytes for which there is one cell. A wider scalar has several, since memory can be seen as another type.
    granule: u64,
    /// Whether any is plain. Atomics only ask whether memory has been written.
    can_race: bool,
    form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Kind {
    /// The buffer at this position among the arguments'.
    Argument(usize),
    Heap,
    /// This many bytes for each group.
    Local(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Site {
    location: Location,
    writes: bool,
    /// The size of the scalar.
    bytes: u64,
}

impl Site {
    fn of(kernel: &Kernel, op: &Op, location: Location) -> Option<(Root, Self)> {
        let (place, value) = op.access()?;
        Some((place.root, Self { location, writes: op.writes(), bytes: kernel.ty(value).size().into() }))
    }
}

impl Watched {
    /// The words of a cell that come before its stamps. Unless it is packed, they hold its value.
    fn header(&self) -> u64 {
        match self.form {
            _ if !self.can_race => 1,
            Form::Portable | Form::Local { .. } => (8 * self.granule).div_ceil(PIECE_BITS.into()),
            Form::Packed => u64::from(!matches!(self.kind, Kind::Argument(_))),
        }
    }

    /// Those of a packed cell leave out its `u64`.
    fn cell_words(&self) -> u64 {
        let stamps = match self.form {
            _ if !self.can_race => 0,
            Form::Portable | Form::Local { .. } => 4,
            Form::Packed => 3,
        };
        self.header() + stamps
    }

    fn cells_for(&self, bytes: u64) -> u64 {
        bytes.div_ceil(self.granule)
    }

    fn words_for(&self, bytes: u64) -> u64 {
        self.cells_for(bytes).saturating_mul(self.cell_words())
    }

    /// Takes the quickest form that a target allows. `room` is the bytes of local memory that cells may still have.
    fn choose_form(&mut self, target: &Target, room: &mut u64) {
        // Each root is padded to 16 bytes.
        if let Kind::Local(bytes) = self.kind
            && target.serial_groups
            && let Some(left) = room.checked_sub(self.words_for(bytes).div_ceil(4).saturating_mul(16))
        {
            self.form = Form::Local { count: self.cells_for(bytes) };
            *room = left;
        } else if target.tuning.packed_shadow && self.can_race && self.granule <= PACKED_BYTES {
            self.form = Form::Packed;
        }
    }
}

impl Shadow {
    /// For a verified kernel in source form, with groups of this size on axes x, y and z, which may have so many
    /// bytes of local memory.
    ///
    /// One of tiles must have been through [`spell_out_tiles`](crate::spell_out_tiles), and is watched only in its arguments.
    ///
    /// There is none if nothing in it can race or be unwritten, or if it does what the pass cannot follow.
    pub fn of(kernel: &Kernel, group: [u32; 3], target: &Target, local_memory: u64) -> Option<Self> {
        if kernel.contains(|op| matches!(op, Op::Call { .. } | Op::LoadWide(..) | Op::StoreWide(..))) {
            return None;
        }
        let mut by_root = vec![Vec::new(); kernel.roots.len()];
        kernel.walk(|inst| inst.op.effects().place().into_iter().for_each(|at| by_root[at.root.index()].push(inst)));
        let ownership = ownership::Ownership::of(kernel);
        let of_tiles = matches!(kernel.grid, Grid::Tiles(_));
        let mut arguments = 0..;
        let mut watched = Vec::new();
        let mut accesses = 0;
        for ((root, info), insts) in kernel.roots().zip(by_root) {
            let kind = match info.space {
                Space::Global(global) if global.source == Source::Argument => Kind::Argument(arguments.next()?),
                _ if of_tiles => continue,
                Space::Global(global) if global.source == Source::Heap => Kind::Heap,
                Space::Local(bytes) => Kind::Local(bytes),
                Space::Global(_) | Space::Private(_) | Space::Constant(_) => continue,
            };
            let ops = || insts.iter().map(|inst| &inst.op);
            let can_race = ops().any(|op| matches!(op, Op::Store(..))) && !ownership.is_exclusive(ops());
            if insts.is_empty() || info.is_trusted || !can_race && matches!(kind, Kind::Argument(_)) {
                continue;
            }
            let mut sites = Vec::new();
            for (_, site) in insts.iter().filter_map(|inst| Site::of(kernel, &inst.op, kernel[inst.span])) {
                if !sites.contains(&site) {
                    sites.push(site);
                }
            }
            let granule = sites.iter().map(|site| site.bytes).min()?;
            accesses += ops()
                .filter_map(Op::access)
                .map(|(_, value)| kernel.ty(value).size() as usize / granule as usize)
                .sum::<usize>();
            watched.push(Watched {
                root,
                name: info.name.clone(),
                strides: info.strides.clone(),
                kind,
                sites,
                granule,
                can_race,
                form: Form::Portable,
            });
        }
        let mut room = local_memory.saturating_sub(kernel.local_bytes()).saturating_sub(SPARE_LOCAL_BYTES);
        watched.iter_mut().for_each(|watched| watched.choose_form(target, &mut room));
        let group = match kernel.grid {
            Grid::Range(dimensions) | Grid::Tiles(dimensions) => vec![1; dimensions.into()],
            Grid::NdRange(dimensions) => group[..dimensions.into()].iter().rev().copied().collect(),
            Grid::Groups(_) => return None,
        };
        let has_fences = kernel.contains(|op| matches!(op, Op::Fence(_)));
        let has_subgroups = kernel.contains(Op::is_subgroup);
        let is_serial = target.serial_groups;
        (!watched.is_empty()).then_some(Self {
            watched,
            group,
            of_tiles,
            has_fences,
            has_subgroups,
            is_serial,
            accesses,
        })
    }

    /// How many loads, stores and atomics get code added, once calls are inlined.
    pub fn accesses(&self) -> usize {
        self.accesses
    }

    /// For a launch of so many items, with buffers and a heap of these sizes. There is none if 32 bits cannot count its
    /// items or its words.
    pub fn lay_out(&self, items: u64, argument_bytes: &[u64], heap_bytes: u64) -> Option<ShadowLayout> {
        let groups = items / u64::from(self.group_items());
        let interval_shift = bits_to_count(groups) + self.local_bits() + self.site_bits();
        if interval_shift > stamp::MOST_IDENTITY_BITS {
            return None;
        }
        let mut watched_bytes = 0u64;
        let flags = groups * u64::from(self.has_fences);
        let subgroups = (groups * u64::from(self.has_subgroups)) << self.local_bits();
        // The elements of each part, and the words in one.
        let mut parts = vec![(flags, 1), (subgroups, 1)];
        for watched in &self.watched {
            let (bytes, copies) = match watched.kind {
                Kind::Argument(position) => (argument_bytes[position], 1),
                Kind::Heap => (heap_bytes, 1),
                Kind::Local(bytes) => (bytes, groups),
            };
            watched_bytes = watched_bytes.saturating_add(bytes.saturating_mul(copies));
            let words = watched.words_for(bytes).saturating_mul(copies);
            match watched.form {
                Form::Portable => parts.push((words, 1)),
                Form::Packed => parts.extend([(words, 1), (watched.cells_for(bytes).saturating_mul(copies), 2)]),
                Form::Local { .. } => {}
            }
        }
        let mut params = vec![interval_shift];
        let mut words = 0u32;
        for (elements, width) in parts {
            let start = words.div_ceil(width);
            params.push(start);
            words = start.checked_add(elements.try_into().ok()?)?.checked_mul(width)?;
        }
        Some(ShadowLayout { bytes: 4 * u64::from(words.max(1)), watched_bytes, params })
    }

    fn group_items(&self) -> u32 {
        self.group.iter().product()
    }

    fn local_bits(&self) -> u32 {
        bits_to_count(self.group_items().into())
    }

    fn site_bits(&self) -> u32 {
        bits_to_count(self.watched.iter().map(|watched| watched.sites.len() as u64 + 1).max().unwrap_or(1))
    }
}

/// The bits that tell so many things apart.
fn bits_to_count(things: u64) -> u32 {
    u64::BITS - things.saturating_sub(1).leading_zeros()
}
