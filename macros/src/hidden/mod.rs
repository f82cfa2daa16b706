//! Finds a trait's method that an inherent one hides.
//!
//! Given both, the host calls the inherent method. If that has no device version, the shadow finds the trait's instead,
//! and the device would run other code than the host. A method call does not show which function it reaches, so the
//! question is asked beside the trait's `impl`, where `Type::method` can be named:
//!
//! - [`probe`] has the two ways to ask it, and [`instances`] asks it of particular instances of a generic type.
//! - [`of_users`] asks it for a user's trait, and [`of_std`] for a trait of `std`.
//!
//! The answer either fails the build, or becomes the device version's [`Caveat`](crate::body::Caveat), which refuses a
//! kernel that calls it by a type or a receiver.

mod instances;
pub mod of_std;
pub mod of_users;
mod probe;

pub use self::probe::{foreign_marker, marker};
