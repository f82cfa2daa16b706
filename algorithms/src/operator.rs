//! The operator by which the algorithms count.

use falx::Operator;
use falx::prelude::*;

/// Adds counts of elements, which never reach 2^62.
#[derive(Clone, Copy, DeviceType)]
pub(crate) struct Count;

#[device]
impl Operator<usize> for Count {
    const COMMUTATIVE: bool = true;
    const ENCODES: bool = true;

    fn identity(self) -> usize {
        0
    }

    fn combine(self, earlier: usize, later: usize) -> usize {
        earlier + later
    }

    fn encode(self, result: usize) -> u64 {
        result as u64
    }

    fn decode(self, encoded: u64) -> usize {
        encoded as usize
    }
}
