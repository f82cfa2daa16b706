//! Tells an associated type that is known only by its bounds from one that rustc sees to be a number.
//!
//! The first has a trait of `num-traits` only if the program asks for it. The second has them all, and a version of theirs
//! would be ambiguous with that of a user's own `zero`. Whatever holds of the one holds of the other, so this goes by what
//! rustc infers: it looks at a type's bounds, or at the trait of a `dyn`, before any `impl`.

/// A marker answers with what it is asked, so the answer shows which question rustc has inferred.
pub trait Asked<Question> {
    /// The question.
    type Answer;
}

impl<T: ?Sized> Asked<Yes> for T {
    type Answer = Yes;
}

/// What is inferred from the bound of a marker.
pub enum Yes {}

/// What is inferred from the marker itself.
pub enum No {}

/// As a supertrait of a bound, this hides its own `impl`, and so the marker.
pub trait Marked {
    /// What is asked.
    type __Marker: ?Sized + Asked<Yes, Answer = Yes>;
}

impl<T: ?Sized> Marked for T {
    type __Marker = dyn Asked<No, Answer = No>;
}

/// Holds of a type that has [`Marked`] from a bound, provided that `Question` is left to be inferred.
pub trait Opaque<Question> {}

impl<T: Marked<__Marker: Asked<Question, Answer = Yes>>, Question> Opaque<Question> for T {}
