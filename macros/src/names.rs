//! What device versions are called, and what the spelling of a name suggests that it is.

use falx_syntax::Primitive;
use proc_macro2::{Ident, Span};
use syn::Path;
use syn::ext::IdentExt;

/// Every free function of `std`, glam or bytemuck that the library may have a device version of.
#[rustfmt::skip]
const STD_FUNCTIONS: &[&str] = &[
    "align_of", "black_box", "drop", "empty", "from_fn", "identity", "max", "max_by", "max_by_key", "min", "min_by",
    "min_by_key", "once", "once_with", "repeat", "repeat_n", "repeat_with", "replace", "size_of", "spin_loop",
    "successors", "swap", "take", "transmute", "zip", "assert_unchecked", "read_volatile", "unreachable_unchecked",
    "copy_nonoverlapping", "from_raw_parts", "from_raw_parts_mut", "read_unaligned", "write_unaligned",
    "align_of_val", "cold_path", "forget", "select_unpredictable", "size_of_val", "transmute_copy", "zeroed",
    "dvec2", "dvec3", "dvec4", "ivec2", "ivec3", "ivec4", "uvec2", "uvec3", "uvec4", "vec2", "vec3", "vec3a", "vec4",
    "bytes_of", "cast", "cast_mut", "cast_ref", "cast_slice", "cast_slice_mut", "from_bytes", "pod_read_unaligned",
];

/// Those that are known only after their module's name, since the name alone is common or is another's too.
#[rustfmt::skip]
const STD_FUNCTIONS_OF_MODULES: &[&str] = &[
    "array_from_ref", "array_repeat", "iter_chain", "iter_from_fn", "ptr_read", "ptr_swap",
    "ptr_write", "slice_from_ref",
];

/// The primitive type of this name, if kernels have it.
pub fn primitive(name: &str) -> Option<Primitive> {
    Some(match name {
        "bool" => Primitive::Bool,
        "char" => Primitive::Char,
        "i8" => Primitive::I8,
        "i16" => Primitive::I16,
        "i32" => Primitive::I32,
        "i64" | "isize" => Primitive::I64,
        "i128" => Primitive::I128,
        "u8" => Primitive::U8,
        "u16" => Primitive::U16,
        "u32" => Primitive::U32,
        "u64" | "usize" => Primitive::U64,
        "u128" => Primitive::U128,
        "f32" => Primitive::F32,
        "f64" => Primitive::F64,
        _ => return None,
    })
}

/// Whether `name` is a primitive type that kernels have.
pub fn is_scalar(name: &str) -> bool {
    primitive(name).is_some()
}

/// Whether `name` is that of any primitive type.
pub fn is_primitive(name: &Ident) -> bool {
    is_scalar(&name.to_string()) || name == "str"
}

/// Whether `name` is a primitive type that kernels have, or one of the two halves, whose methods have their device versions in a trait as well.
pub fn is_number(name: &Ident) -> bool {
    is_scalar(&name.to_string()) || name == "f16" || name == "bf16"
}

/// Whether the crate being compiled is the kernel language's own, which may use intrinsics.
pub fn in_library() -> bool {
    std::env::var("CARGO_CRATE_NAME").is_ok_and(|name| name == "falx_lang")
}

/// The device version of a function. rustc quotes this name when there is none, so it has to explain itself.
pub fn device_version(function: &Ident) -> Ident {
    Ident::new(&format!("__device_version_of_{}", function.unraw()), function.span())
}

/// Whether `std` has a free function of this name that device code can call.
pub fn is_std_function(name: &Ident) -> bool {
    STD_FUNCTIONS.iter().any(|known| name == known)
}

/// Likewise, for a name such as `ptr_read`, which starts with its module's.
pub fn is_std_function_of_module(name: &str) -> bool {
    STD_FUNCTIONS_OF_MODULES.contains(&name)
}

/// The device version of a free function, whose name has to survive a `use .. as`.
pub fn free_device_version(span: Span) -> Ident {
    Ident::new("__device_version", span)
}

/// A variable of the generated code, which no name of the user's can hide.
pub fn private(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}

/// What a name is by Rust's conventions. Wherever one relies on this, rustc checks the guess.
#[derive(Clone, Copy, PartialEq)]
pub enum Case {
    /// A variable, a function or a module.
    Lower,
    /// A type or a variant.
    Camel,
    /// A constant, or a very short type or variant.
    Upper,
}

impl Case {
    pub fn of(name: &Ident) -> Self {
        let name = name.unraw().to_string();
        let name = name.trim_start_matches('_');
        match (name.starts_with(char::is_uppercase), name.contains(char::is_lowercase)) {
            (false, _) => Self::Lower,
            (true, true) => Self::Camel,
            (true, false) => Self::Upper,
        }
    }
}

/// The last name of a path.
pub fn last(path: &Path) -> &Ident {
    &path.segments.last().expect("a path has a segment").ident
}

/// A path less the generic arguments at its end, as `use` wants it.
pub fn without_arguments(path: &Path) -> Path {
    let mut path = path.clone();
    path.segments.last_mut().expect("a path has a segment").arguments = syn::PathArguments::None;
    path
}
