//! Puts into words, on the host, what a kernel found in shadow memory.

use std::fmt::Write;
use std::sync::Arc;

use super::{Kind, Shadow, Site, Watched};
use crate::{Const, Location};

/// What a check of shadow memory finds. Its first operand is the index of the cell.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Finding {
    /// On the watched root at this position. The other operands are the two stamps, less their intervals, the count
    /// of groups in each dimension but the first, and the start of the range if it has one.
    Race(Arc<Shadow>, usize),
    /// The other operand is the position of the root, above the site.
    Unwritten(Arc<Shadow>),
}

impl Finding {
    /// Stands for the message where there are no operands, as in a dump.
    pub fn summary(&self) -> &'static str {
        match self {
            Self::Race(..) => "data race",
            Self::Unwritten(_) => "a read of memory that nothing has written",
        }
    }

    /// The message, and where the faulted item made its access. There is none if the operands make no sense, as when a
    /// kernel's `unsafe` code has written over shadow memory.
    pub fn describe(&self, operands: &[Const]) -> Option<(String, Location)> {
        let operands: Vec<_> = operands.iter().map(|operand| operand.bits()).collect();
        match (self, &operands[..]) {
            (Self::Race(shadow, position), &[index, mine, theirs, ref range @ ..]) => {
                let (counts, start) = range.split_at_checked(shadow.group.len() - 1)?;
                race(shadow, &shadow.watched[*position], index, [mine, theirs], counts, start)
            }
            (Self::Unwritten(shadow), &[index, site]) => {
                let watched = shadow.watched.get((site >> shadow.site_bits()) as usize)?;
                let site = shadow.site(watched, site)?;
                let what = watched.element(index, site);
                Some((format!("read of {what}, which nothing has written; write it before it is read"), site.location))
            }
            _ => None,
        }
    }
}

fn race(
    shadow: &Shadow,
    watched: &Watched,
    index: u64,
    stamps: [u64; 2],
    counts: &[u64],
    start: &[u64],
) -> Option<(String, Location)> {
    let own = shadow.site(watched, stamps[0])?;
    let (who, each) = if shadow.of_tiles { ("group", "group") } else { ("work-item", "item") };
    let mut accesses = Vec::new();
    for stamp in stamps {
        let Site { location: Location { file, line, column }, writes, .. } = shadow.site(watched, stamp)?;
        let mut id = shadow.id(stamp >> shadow.site_bits(), counts);
        id.iter_mut().zip(start).for_each(|(id, start)| *id = id.wrapping_add(*start));
        let text = format!("{who} {id:?} {} it at {file}:{line}:{column}", if writes { "writes" } else { "reads" });
        accesses.push((id, text));
    }
    // The message is the same whichever of the two came second.
    accesses.sort();
    let [one, other] = stamps.map(|stamp| stamp >> (shadow.site_bits() + shadow.local_bits()));
    let cure = if one == other {
        "put a barrier between them".into()
    } else {
        format!("give each {each} elements of its own")
    };
    let message = format!(
        "data race on {}: {} and {}, and nothing orders the two; {cure}, or use `Atomic`",
        watched.element(index, own),
        accesses[0].1,
        accesses[1].1,
    );
    Some((message, own.location))
}

impl Shadow {
    fn site(&self, watched: &Watched, stamp: u64) -> Option<Site> {
        let position = (stamp & !(u64::MAX << self.site_bits())).checked_sub(1)?;
        watched.sites.get(position as usize).copied()
    }

    /// The id of the item that a stamp numbers so, given the count of groups in each dimension but the first.
    fn id(&self, number: u64, counts: &[u64]) -> Vec<u64> {
        let mut group = number >> self.local_bits();
        let mut local = number & !(u64::MAX << self.local_bits());
        let mut id = vec![0; self.group.len()];
        for (dimension, &size) in self.group.iter().enumerate().rev() {
            let size = u64::from(size);
            let count = dimension.checked_sub(1).map_or(u64::MAX, |inner| counts[inner].max(1));
            id[dimension] = group % count * size + local % size;
            group /= count;
            local /= size;
        }
        id
    }
}

impl Watched {
    /// Names what a site accesses in the cell at an index.
    fn element(&self, index: u64, site: Site) -> String {
        let mut byte = index.wrapping_mul(self.granule);
        let name = &self.name;
        match (self.kind, &self.strides[..]) {
            (Kind::Heap, _) => format!("the heap at byte {byte}"),
            (Kind::Local(bytes), []) if bytes == site.bytes => format!("`{name}`"),
            (_, []) => format!("`{name}` at byte {byte}"),
            (_, [stride]) => format!("`{name}` at index {}", byte / stride.max(&1)),
            (_, strides) => strides.iter().fold(format!("`{name}` at index "), |mut text, stride| {
                _ = write!(text, "[{}]", byte / stride.max(&1));
                byte %= stride.max(&1);
                text
            }),
        }
    }
}
