//! What is known about a device before it is opened.

use std::fmt;

use falx_ir::{Rank, Subgroups, Target, Tuning};

use crate::{Feature, Features};

/// Facts about a device. A back end starts from [`DeviceInfo::new`] and sets what it knows.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The product name, such as `NVIDIA H100`.
    pub name: String,
    /// What sort of processor it is.
    pub kind: DeviceKind,
    /// Who made it.
    pub vendor: Vendor,
    /// The driver's name and version.
    pub driver: String,
    /// Whether a GPU interface is being emulated on the host, as lavapipe and PoCL do.
    pub software: bool,
    /// The hardware's identity, which is the same through every driver that reports one.
    pub uuid: Option<[u8; 16]>,
    /// Bytes of device memory, or 0 if the driver does not say.
    pub memory: u64,
    /// Multiprocessors, or cores of a CPU; 0 if the driver does not say.
    pub compute_units: u32,
    /// Work-items in a subgroup, if the device has [`Feature::Subgroups`].
    pub subgroup_size: Option<u32>,
    /// The largest launches and allocations.
    pub limits: Limits,
    /// Its optional abilities.
    pub features: Features,
    /// Where its floats differ from the host's.
    pub accuracy: Accuracy,
}

impl DeviceInfo {
    /// A hardware device with exact floats, no features, and the limits that Vulkan guarantees.
    pub fn new(name: impl Into<String>, kind: DeviceKind) -> Self {
        Self {
            name: name.into(),
            kind,
            vendor: Vendor::Other(0),
            driver: String::new(),
            software: false,
            uuid: None,
            memory: 0,
            compute_units: 0,
            subgroup_size: None,
            limits: Limits::default(),
            features: Features::default(),
            accuracy: Accuracy::EXACT,
        }
    }

    /// Whether the device has `feature`.
    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(feature)
    }

    /// `base`, with this device's subgroups, and the tuning and the rank that suit its kind. The late passes stay as
    /// they are, since they suit a compiler.
    pub fn target(&self, mut base: Target) -> Target {
        let late = base.tuning.late;
        base.tuning = if self.kind == DeviceKind::Cpu { Tuning::CPU } else { Tuning::GPU };
        base.tuning.late = late;
        base.subgroups = base.subgroups.or(self.subgroup_size.map(|size| Subgroups { size, in_order: false }));
        if self.software {
            // It imitates a GPU, whose threads are its vector lanes.
            base.tuning.reducing_group = Tuning::GPU.reducing_group;
        }
        base.rank = match self.kind {
            DeviceKind::Gpu if !self.software => Rank::DiscreteGpu,
            DeviceKind::IntegratedGpu if !self.software => Rank::IntegratedGpu,
            _ => Rank::OnRequest,
        };
        base
    }

    /// Whether `other` is known to be this same piece of hardware, perhaps through another driver.
    pub fn same_hardware(&self, other: &Self) -> bool {
        self.uuid.is_some_and(|uuid| uuid != [0; 16] && other.uuid == Some(uuid))
    }
}

/// What sort of processor a device is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceKind {
    /// A GPU with memory of its own, or one of which the driver does not say.
    Gpu,
    /// A GPU that shares the host's memory.
    IntegratedGpu,
    /// The host's processor.
    Cpu,
    /// Anything else.
    Accelerator,
}

impl DeviceKind {
    /// Whether this is a GPU, integrated or not.
    pub fn is_gpu(self) -> bool {
        matches!(self, Self::Gpu | Self::IntegratedGpu)
    }
}

impl fmt::Display for DeviceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Gpu => "gpu",
            Self::IntegratedGpu => "integrated gpu",
            Self::Cpu => "cpu",
            Self::Accelerator => "accelerator",
        })
    }
}

/// The maker of a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Vendor {
    Amd,
    Apple,
    Arm,
    Intel,
    Nvidia,
    Qualcomm,
    /// Another, with its PCI or Khronos id, or 0 if that is unknown. A later release may give it a name instead.
    Other(u32),
}

impl Vendor {
    /// The vendor with this PCI id.
    pub fn from_id(id: u32) -> Self {
        match id {
            0x1002 | 0x1022 => Self::Amd,
            0x106b => Self::Apple,
            0x13b5 => Self::Arm,
            0x8086 => Self::Intel,
            0x10de => Self::Nvidia,
            0x5143 => Self::Qualcomm,
            other => Self::Other(other),
        }
    }
}

impl fmt::Display for Vendor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Amd => "AMD",
            Self::Apple => "Apple",
            Self::Arm => "Arm",
            Self::Intel => "Intel",
            Self::Nvidia => "NVIDIA",
            Self::Qualcomm => "Qualcomm",
            Self::Other(0) => "unknown",
            Self::Other(id) => return f.pad(&format!("{id:#06x}")),
        })
    }
}

/// The largest launches and allocations that a device takes.
///
/// Arrays are over the hardware's axes x, y and z. The last dimension of a range lies along x.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Work-items in one group.
    pub group_items: u32,
    /// Work-items in one group, along each axis.
    pub group_size: [u32; 3],
    /// Groups in one dispatch, along each axis. falx splits a larger launch, so this limits no program.
    pub group_count: [u32; 3],
    /// Bytes of local memory in one group.
    pub local_memory: u64,
    /// Bytes in one allocation.
    pub allocation: u64,
    /// Bytes of scalar arguments in one launch.
    pub parameter_bytes: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            group_items: 128,
            group_size: [128, 128, 64],
            group_count: [65_535; 3],
            local_memory: 16 << 10,
            allocation: 1 << 30,
            parameter_bytes: 4096,
        }
    }
}

/// Which of Rust's rules for floats a device keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Accuracy {
    /// `+`, `-` and `*` are each rounded as written: never fused or reordered.
    pub exact_arithmetic: bool,
    /// Division is correctly rounded. Otherwise it is within 2.5 units in the last place.
    pub exact_division: bool,
    /// `sqrt` is correctly rounded. Otherwise it is within 3 units in the last place.
    pub exact_sqrt: bool,
    /// `mul_add` rounds once. Otherwise it may round twice.
    pub fused_mul_add: bool,
    /// Subnormal `f32` values are kept. Otherwise they may become zero.
    pub subnormal_f32: bool,
    /// Subnormal `f64` values are kept. Otherwise they may become zero.
    pub subnormal_f64: bool,
    /// NaN, the infinities and the sign of zero behave as IEEE 754 says.
    pub special_values: bool,
}

impl Accuracy {
    /// Every rule is kept.
    pub const EXACT: Self = Self {
        exact_arithmetic: true,
        exact_division: true,
        exact_sqrt: true,
        fused_mul_add: true,
        subnormal_f32: true,
        subnormal_f64: true,
        special_values: true,
    };
}
