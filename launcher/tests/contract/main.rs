//! The public calls that never change. Run once for each `FALX_DEVICE`.

#[cfg(debug_assertions)]
mod checking;
mod closures;
mod faults;
mod language;
mod launching;
#[cfg(feature = "half")]
mod tiles;
mod work_groups;
