//! The passes of `prepare`, judged by an interpreter that runs a kernel both before and after them.

mod analyses;
mod generate;
mod interpret;
mod kept;
mod large;
mod launch;
mod legalize;
mod long;
mod random;
mod shapes;
mod solvers;
mod words;
