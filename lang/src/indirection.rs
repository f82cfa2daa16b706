//! How many references a type starts with, which is all that lowering needs to follow rustc's autoref and coercions.
//!
//! No trait can tell that of a type parameter: that would take one `impl` for references and another for all else, which
//! is specialisation. So it is read from the type's name, and this is the only place that reads one. Rust does not
//! promise the form of a name, so [`check`] tries it before any kernel is lowered.

use std::any::type_name;
use std::sync::LazyLock;

use crate::Local;

/// The references that a type starts with.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Indirection {
    /// A [`Local`] after them counts as one more, since it is lowered as a reference to its elements.
    pub depth: usize,
    /// Whether the outermost is `&mut`.
    pub is_mutable: bool,
    /// Whether it has none, and is a raw pointer.
    pub is_raw: bool,
}

impl Indirection {
    pub fn of(type_name: &str) -> Self {
        fn referent(name: &str) -> Option<&str> {
            name.strip_prefix("&mut ").or_else(|| name.strip_prefix('&'))
        }
        let local = std::any::type_name::<Local<()>>().trim_end_matches("()>");
        let names = std::iter::successors(Some(type_name), |name| referent(name));
        let depth = names.filter(|name| name.starts_with('&') || name.starts_with(local)).count();
        Self { depth, is_mutable: type_name.starts_with("&mut "), is_raw: type_name.starts_with('*') }
    }

    /// That of each field, given the name of a tuple.
    pub fn of_fields(tuple: &str) -> impl Iterator<Item = Self> {
        let mut nesting = 0;
        let mut previous = b' ';
        tuple.bytes().enumerate().filter_map(move |(at, byte)| {
            match (std::mem::replace(&mut previous, byte), byte) {
                (b'-', b'>') => {}
                (_, b'(' | b'<' | b'[' | b'{') => nesting += 1,
                (_, b')' | b'>' | b']' | b'}') => nesting -= 1,
                _ => {}
            }
            (at == 0 || nesting == 1 && byte == b',').then(|| Self::of(tuple[at + 1..].trim_start()))
        })
    }
}

/// A tuple with each kind of bracket and comma that a name can have.
type Sample<'a, Closure> = (
    u8,
    &'a mut &'a [(u8, &'a u8)],
    fn(u8, &u8) -> Option<&u8>,
    &'a [u8; 2],
    Result<&'a u8, &'a u8>,
    Closure,
    &'a mut u8,
);

/// The depth of each of its fields, and whether that is mutable.
const EXPECTED: [(usize, bool); 7] = [(0, false), (2, true), (0, false), (1, false), (0, false), (0, false), (1, true)];

/// Fails if the compiler that built this program names types in a way that would be misread.
pub(crate) fn check() -> Result<(), String> {
    fn sample_with<Closure>(_: Closure) -> &'static str {
        type_name::<Sample<'_, Closure>>()
    }
    static VERDICT: LazyLock<Result<(), String>> = LazyLock::new(|| check_name(sample_with(|a: u8, b: u8| a | b)));
    VERDICT.clone()
}

fn check_name(sample: &str) -> Result<(), String> {
    if Indirection::of_fields(sample).map(|field| (field.depth, field.is_mutable)).eq(EXPECTED)
        && Indirection::of(type_name::<*const u8>()).is_raw
        && Indirection::of(type_name::<&Local<u8>>()).depth == 2
    {
        return Ok(());
    }
    Err(format!(
        "this version of Rust names types in a form that falx {} cannot read, as in `{sample}`; update falx, or build \
         with an older Rust",
        env!("CARGO_PKG_VERSION")
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_name_of_a_type_shows_its_references() {
        assert_eq!(check(), Ok(()));
    }

    #[test]
    fn names_in_another_form_are_refused() {
        let with_lifetimes =
            "(u8, &'_ mut &'_ [(u8, &'_ u8)], fn(u8), &'_ [u8; 2], Result<u8, u8>, {closure}, &'_ mut u8)";
        assert!(check_name(with_lifetimes).unwrap_err().contains("update falx"));
    }
}
