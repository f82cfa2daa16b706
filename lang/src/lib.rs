//! The kernel language of falx: its types, its library, and the lowering of a kernel to IR. Use it through `falx`.
//!
//! `#[kernel]` and `#[device]` turn a function into a syntax tree (`falx-syntax`), and have rustc infer its types (`shadow`,
//! `queries`). At a kernel's first launch, `lower` interprets those trees and writes IR. The methods of `std` that device
//! code can call are themselves device code, in `library`.

extern crate self as falx;

mod checking;
mod closure;
mod cures;
mod hiding;
mod indexing;
mod indirection;
mod instance;
mod kernel;
mod library;
mod lower;
mod names;
mod narrowing;
mod queries;
mod reach;
mod reducer;
mod resolve;
mod shadow;
mod types;

pub use falx_macros::{Arg, DeviceType, device, kernel, launch};

#[doc(hidden)]
pub use self::checking::Checking;
pub use self::kernel::{Kernel, LowerError};
pub use self::library::public::*;
pub use self::types::{DeviceType, Storable};

/// What generated code names.
#[doc(hidden)]
pub mod __lang {
    pub use falx_ir::FloatMode;
    pub use falx_macros::{
        a_function_that_is_called_here_needs_the_device_attribute,
        a_trait_that_is_named_here_needs_the_device_attribute, device_closure, expansion,
    };

    pub use crate::instance::Callee;
    pub use crate::library::reduction::{ITEMS_PER_TURN, LANES};
    pub use crate::library::{Fieldless, Reducible, WorkItem, clone_field, compare_fieldless};
    pub use crate::library::{absent, numeric as num_traits, operator_methods, std_functions};
    pub use crate::library::{call_external, passes_to_c, returns_from_c};
    pub use crate::lower::{KernelDefinition, Usage, lower};
    pub use crate::names::NoVersion;
    pub use crate::narrowing::Narrowing;
    pub use crate::reducer::{Destination, Reducer, Sharing, Step};
    pub use crate::shadow::{
        __Call as Call, __Define as Define, __define as define, FunctionWithoutDeviceAttribute, HasDeviceMethod,
    };
    pub use crate::types::{
        Adt, Callable, Composite, DeviceType, DeviceTypesCannotImplementDeref, DeviceTypesCannotImplementDrop, Element,
        Repair, Sink, Storable, Type, Variant, bytes_of, repair_fieldless, type_of,
    };
    pub use crate::{
        Kernel, an_import_hides_this_variable_so_rename_it, device_code_takes_matches_from_std_so_rename_yours,
        in_its_own_crate_call_this_macro_with_no_path, no_companion,
    };

    /// What [`lower`] gives.
    pub type Lowered = Result<falx_ir::Kernel, crate::LowerError>;

    /// [`Kernel::lower`], for a kernel that has a definition.
    pub fn lower_defined<K: Kernel<R>, R>(constants: &[u64]) -> Lowered {
        lower(constants, K::DEFINITION.expect("`#[kernel]` gives one")(), &Usage::default())
    }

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
        pub use crate::names::Namesake as _;
        pub use crate::reach::{__bare, __with_trait};
        pub use crate::resolve::{Behind as _, Converted as _, Unrelated as _};
        pub use crate::shadow::{
            __Declared, __Undeclared, __Variable, __any, __arguments, __associated, __associated_function, __branch,
            __call, __declared, __function, __infer, __left, __left_compared, __left_place, __listed, __made_by,
            __method, __named, __on_host, __operand, __parameters, __place, __read, __reading, __receiver, __recording,
            __repeated, __residual, __results, __return, __right, __right_compared, __slot_of, __undeclared,
            __version_or_constructor,
        };
        pub use crate::shadow::{__OuterVersion as _, DeviceFunction as _};
    }

    /// What the expansions of `launch!` and `function!` name.
    pub mod closure {
        pub use crate::closure::*;
        pub use crate::shadow::Slot;
    }

    /// What a probe for a hidden method names.
    pub mod hiding {
        pub use crate::hiding::*;
    }

    /// What checks a call of another crate's trait.
    pub mod reach {
        pub use crate::reach::{Foreign, ForeignGeneric, InScope, OwnMethod, foreign, foreign_generic};
    }

    /// The device versions of `std`'s traits.
    pub mod std_traits {
        pub use crate::library::std_traits::*;
    }
}
