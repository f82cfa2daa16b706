//! Every operator, cast and method of every scalar type, at its edge values, against the host.

#[macro_use]
mod table;

pub mod compound;
mod edges;
pub mod floats;
pub mod integers;
pub mod operators;
