//! The kernel language of falx: its types, its library, and the lowering of a kernel to IR. Use it through `falx`.
//!
//! `#[kernel]` and `#[device]` turn a function into a syntax tree (`tree`), and have rustc infer its types (`shadow`,
//! `taps`). At a kernel's first launch, `lower` interprets those trees and writes IR. The methods of `std` that device
//! code can call are themselves device code, in `library`.

extern crate self as falx;

mod indexing;
mod kernel;
mod library;
mod lower;
mod resolve;
mod shadow;
mod taps;
mod tree;
mod types;

pub use falx_macros::{Arg, DeviceType, device, kernel};

pub use self::kernel::{Kernel, LowerError};
pub use self::library::public::*;
pub use self::types::DeviceType;

/// What generated code names.
#[doc(hidden)]
pub mod __lang {
    pub use bytemuck::Pod;
    pub use falx_ir::FloatMode;

    pub use crate::library::{Fieldless, WorkItem, compare_fieldless};
    pub use crate::library::{call_external, passes_to_c, returns_from_c};
    pub use crate::lower::{Source, lower};
    pub use crate::resolve::NO_SIGNATURE;
    pub use crate::shadow::{__Call as Call, __Define as Define, __define as define};
    pub use crate::taps::Callee;
    pub use crate::types::{
        Adt, Composite, DeviceType, DeviceTypesCannotImplementDeref, DeviceTypesCannotImplementDrop, Sink, Type,
        Variant,
    };
    pub use crate::{Kernel, compare_by_table, device_code_cannot_read_a_static_so_make_it_a_const, no_defaults};

    /// What [`lower`] gives.
    pub type Lowered = Result<falx_ir::Kernel, crate::LowerError>;

    /// The type `!`.
    pub type Never = <fn() -> ! as Returns>::Output;

    /// Names the result of a function pointer.
    pub trait Returns {
        /// That result.
        type Output;
    }

    impl<R> Returns for fn() -> R {
        type Output = R;
    }

    /// What every shadow imports.
    pub mod shadow {
        pub use crate::indexing::{Indexable as _, ReadOnly as _};
        pub use crate::library::methods::*;
        pub use crate::resolve::{__found, __instance, Alike as _, Behind as _, Converted as _, Unlike as _};
        pub use crate::shadow::{
            __Callee, __Variable, __any, __arguments, __beside, __branch, __call, __function, __left, __left_compared,
            __left_place, __made_by, __operand, __residual, __return, __right, __right_compared, __tap,
        };
    }

    /// The twins of `std`'s traits.
    pub mod twins {
        pub use crate::library::twins::*;
    }
}
