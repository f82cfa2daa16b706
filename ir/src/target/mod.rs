//! What the compiler knows of a device. Nothing above a back end knows more, not even whose device it is.

mod capabilities;
mod format;
mod kept;
mod limits;
mod tuning;
mod workarounds;

pub use capabilities::Capabilities;
pub use format::Format;
pub use limits::{KernelLimits, LimitError, Resource};
pub use tuning::{LatePasses, Tuning};
pub use workarounds::Workarounds;

use crate::{Cooperative, Factors, Matrices};

/// A device, as the compiler sees it. A back end starts from [`Target::new`] and sets what it knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Target {
    /// What it does as the IR defines it. [`legalize`](fn@crate::legalize) expands the rest.
    pub capabilities: Capabilities,
    /// Whether it has 64-bit integers.
    ///
    /// If not, [`legalize`](fn@crate::legalize) makes a pair of `u32`s of each, among the parameters too, and a `u32`
    /// of each index. The device must then allow no allocation of 4 GiB, and offer no 64-bit atomics.
    ///
    /// A `u64` is left only to carry a ballot, or the bits of an `f64`. It is built and taken apart by nothing but
    /// constants, casts from and to `u32`, shifts by 32, and `Or`, so a vector of two words can stand for it.
    pub long_integers: bool,
    /// Its subgroups, if it has any and the compiler may rely on their size.
    pub subgroups: Option<Subgroups>,
    /// Whether one thread runs all the items of a group, so that an atomic in local memory is a plain access. It
    /// must then clear the roots that are [zeroed](crate::RootInfo::is_zeroed).
    pub serial_groups: bool,
    /// Whether it rounds an `f32` to a `bf16` in one operation.
    pub bfloat_conversions: bool,
    /// Whether it has [arithmetic on two halves at once](crate::Packed), which the late passes then use.
    pub packed_halves: bool,
    /// Its matrix units, which [`lower_tiles`](crate::lower_tiles) then uses.
    pub matrices: Option<Matrices>,
    /// Its cooperative matrices, likewise. A target has these or the other units, and not both.
    pub cooperative: Option<Cooperative>,
    /// The bugs of its driver's compiler that [`legalize`](fn@crate::legalize) steers around.
    pub workarounds: Workarounds,
    /// The largest kernel that it runs correctly.
    pub limits: KernelLimits,
    /// What runs fastest on it. Nothing here changes a result.
    pub tuning: Tuning,
    /// The native code that it loads. With `None`, its back end is handed every format and judges for itself.
    pub native_formats: Option<&'static [Format]>,
    /// How readily it is chosen when a program names no device.
    pub rank: Rank,
}

impl Target {
    /// A GPU with these capabilities and 64-bit integers, and with no bugs and no limits of its own. It is used only
    /// when it is asked for.
    pub const fn new(capabilities: Capabilities) -> Self {
        Self {
            capabilities,
            long_integers: true,
            subgroups: None,
            serial_groups: false,
            bfloat_conversions: false,
            packed_halves: false,
            matrices: None,
            cooperative: None,
            workarounds: Workarounds::empty(),
            limits: KernelLimits::LOOSEST,
            tuning: Tuning::GPU,
            native_formats: None,
            rank: Rank::OnRequest,
        }
    }

    /// Whether products in this format use its matrix units, or at least the copies that feed them.
    pub fn has_units_for(&self, format: Option<Factors>) -> bool {
        self.matrices.is_some() || self.cooperative.zip(format).is_some_and(|(units, it)| units.depth(it).is_some())
    }

    /// Whether it has all of `capabilities`.
    pub const fn has(&self, capabilities: Capabilities) -> bool {
        self.capabilities.contains(capabilities)
    }
}

/// How a device divides a group into subgroups.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Subgroups {
    /// The lanes of a full one: a power of two, at most 64.
    pub size: u32,
    /// Whether the items of any group fill them in order, with axis x fastest. If not, that is relied on only for a
    /// group that is one row of whole subgroups.
    pub in_order: bool,
}

/// How readily a device is chosen when a program names none. The greater is preferred.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Rank {
    /// Never: a software driver, or a back end that has yet to prove itself on real hardware.
    OnRequest,
    /// When no GPU works.
    Fallback,
    /// A GPU that shares the host's memory.
    IntegratedGpu,
    /// A GPU with memory of its own.
    DiscreteGpu,
}
