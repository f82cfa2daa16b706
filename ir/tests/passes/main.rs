//! The passes of `prepare`, judged by an interpreter that runs a kernel both before and after them.

mod generate;
mod interpret;
mod legalize;
mod random;
mod shapes;
mod words;
