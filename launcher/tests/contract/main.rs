//! The public calls that never change. Run once for each `FALX_DEVICE`.

mod faults;
mod language;
mod launching;
mod work_groups;
