//! The cases. Each module is a group, and each function in its `CASES` is a row of the matrix.
//!
//! Every driver compiles every kernel here, so a kernel does much, and cases share kernels where they can.

mod algorithms;
mod arguments;
mod atomics;
mod batches;
mod checks;
mod closures;
mod collectives;
mod drivers;
mod events;
mod faults;
mod groups;
mod halos;
mod indices;
mod language;
mod large;
mod library;
mod lifetimes;
mod limits;
mod memory;
mod messages;
mod neighbours;
mod optimiser;
mod pressure;
mod profiles;
mod ranges;
mod reductions;
mod refusals;
mod reports;
mod scalars;
mod sizes;
pub(crate) mod tiles;
mod tuning;
mod waiting;

use crate::Case;

/// The slowest to compile come first, so that no core is left with one at the end.
const GROUPS: &[&[Case]] = &[
    scalars::floats::CASES,
    scalars::integers::CASES,
    scalars::operators::CASES,
    scalars::compound::CASES,
    library::numbers::CASES,
    library::vectors::CASES,
    library::complex::CASES,
    library::special::CASES,
    library::slices::CASES,
    library::iterators::CASES,
    library::numeric::CASES,
    library::small::CASES,
    library::random::CASES,
    library::buffers::CASES,
    indices::CASES,
    language::ladders::CASES,
    language::library::CASES,
    language::control::CASES,
    language::data::CASES,
    language::halves::CASES,
    language::names::CASES,
    language::pointers::CASES,
    language::references::CASES,
    language::traits::CASES,
    tiles::tile_products::CASES,
    tiles::tile_loops::CASES,
    tiles::tile_values::CASES,
    tiles::tile_views::CASES,
    tiles::tile_algorithms::CASES,
    large::CASES,
    limits::CASES,
    collectives::CASES,
    atomics::CASES,
    arguments::CASES,
    messages::CASES,
    faults::CASES,
    checks::overflow::CASES,
    checks::races::CASES,
    checks::seeded::CASES,
    optimiser::CASES,
    neighbours::CASES,
    drivers::CASES,
    algorithms::CASES,
    batches::CASES,
    halos::CASES,
    reductions::CASES,
    closures::CASES,
    groups::CASES,
    ranges::CASES,
    sizes::CASES,
    refusals::CASES,
    lifetimes::CASES,
    memory::CASES,
    events::CASES,
    tuning::CASES,
    profiles::CASES,
    reports::CASES,
    pressure::CASES,
    waiting::CASES,
];

pub fn all() -> impl Iterator<Item = Case> {
    GROUPS.iter().copied().flatten().copied()
}
