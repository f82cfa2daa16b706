//! What a queue may be doing.

use std::sync::Arc;

use falx_ir as ir;
use falx_memory::Use;
use write_json::Object;

use crate::backend::{MemoryKind, Resources};

pub(crate) enum Activity {
    Launch(Launched),
    /// A copy or a fill.
    Transfer {
        name: &'static str,
        bytes: u64,
    },
    /// What foreign code has added to the stream.
    Native,
    /// Waiting for another queue.
    Wait,
}

/// One run of a kernel.
pub(crate) struct Launched {
    pub name: Arc<str>,
    /// Absent for native code.
    pub prepared: Option<Arc<ir::Prepared>>,
    /// Whether it looks for races.
    pub is_watched: bool,
    /// On the axes x, y and z.
    pub range: [u64; 3],
    pub group: [u32; 3],
    /// The size of its slices together.
    pub bytes: u64,
    pub resources: Resources,
}

impl Activity {
    /// A copy of `bytes` between the memory of two uses.
    pub fn copy(from: &Use, to: &Use, bytes: u64) -> Self {
        let name = match [from, to].map(|used| used.allocation().kind() == MemoryKind::Pinned) {
            [true, _] => "upload",
            [_, true] => "download",
            _ => "copy",
        };
        Self::Transfer { name, bytes }
    }

    pub fn fill(to: &Use) -> Self {
        Self::Transfer { name: "fill", bytes: to.region().len }
    }

    pub(super) fn name(&self) -> &str {
        match self {
            Self::Launch(launched) => &launched.name,
            Self::Transfer { name, .. } => name,
            Self::Native => "native work",
            Self::Wait => "wait for another queue",
        }
    }

    pub(super) fn category(&self) -> &'static str {
        match self {
            Self::Launch(_) => "kernel",
            Self::Transfer { .. } => "copy",
            Self::Native => "native",
            Self::Wait => "wait",
        }
    }

    /// Writes what the trace shows of its slice, once that is selected.
    pub(super) fn describe(&self, details: &mut Object<'_>) {
        match self {
            Self::Launch(launched) => {
                details.string("range", &launched.describe_range()).number("bytes", launched.bytes as f64);
                if let Some(prepared) = &launched.prepared {
                    details.number("checks", prepared.checks.len() as f64);
                }
                if let Some(registers) = launched.resources.registers {
                    details.number("registers", registers.into());
                }
            }
            Self::Transfer { bytes, .. } => _ = details.number("bytes", *bytes as f64),
            Self::Native | Self::Wait => {}
        }
    }
}

impl Launched {
    /// As the program would write it, but for any leading dimensions of size 1.
    fn describe_range(&self) -> String {
        let axes = self.range.iter().rposition(|&size| size > 1).unwrap_or(0) + 1;
        let range: Vec<_> = self.range[..axes].iter().rev().collect();
        let group: Vec<_> = self.group[..axes].iter().rev().collect();
        format!("{range:?} in groups of {group:?}")
    }
}
