//! The hash that names cache entries and dumps.

/// Never inlined, since it is a great deal of code and its callers are generic.
#[inline(never)]
pub(crate) fn hash(bytes: &[u8]) -> u128 {
    xxhash_rust::xxh3::xxh3_128(bytes)
}
