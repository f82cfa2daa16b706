//! The cases.

pub fn all() -> impl Iterator<Item = crate::Case> {
    std::iter::empty()
}
