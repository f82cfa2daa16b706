//! Decides which commands need a barrier ahead of them.
//!
//! Vulkan lets commands overlap unless a barrier parts them. A falx queue is in order, but that can only be observed
//! through memory, so a barrier is needed just where a command conflicts with one since the last barrier.

use std::ops::Range;

use falx_core::backend::Access;

/// A run of device addresses that a command uses, and how.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Touch {
    pub(crate) bytes: Range<u64>,
    pub(crate) access: Access,
}

impl Touch {
    fn conflicts_with(&self, other: &Touch) -> bool {
        let compatible = self.access == other.access && self.access != Access::Write;
        !compatible && self.bytes.start < other.bytes.end && other.bytes.start < self.bytes.end
    }
}

/// What the commands since the last barrier touch.
#[derive(Debug, Default)]
pub(crate) struct Hazards {
    unordered: Vec<Touch>,
}

impl Hazards {
    /// Past this many runs, a barrier costs less than the search that would avoid it.
    const CAPACITY: usize = 64;

    /// Notes a command, and says whether a barrier must come before it.
    #[must_use]
    pub(crate) fn needs_barrier(&mut self, command: impl Iterator<Item = Touch> + Clone) -> bool {
        let command = command.filter(|touch| !touch.bytes.is_empty());
        let needed = self.unordered.len() > Self::CAPACITY
            || command.clone().any(|touch| self.unordered.iter().any(|earlier| earlier.conflicts_with(&touch)));
        if needed {
            self.clear();
        }
        for touch in command {
            if !self.unordered.contains(&touch) {
                self.unordered.push(touch);
            }
        }
        needed
    }

    /// Notes a barrier that was recorded for another reason.
    pub(crate) fn clear(&mut self) {
        self.unordered.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: Range<u64>) -> Touch {
        Touch { bytes, access: Access::Read }
    }

    fn write(bytes: Range<u64>) -> Touch {
        Touch { bytes, access: Access::Write }
    }

    fn barriers(commands: &[&[Touch]]) -> Vec<bool> {
        let mut hazards = Hazards::default();
        commands.iter().map(|command| hazards.needs_barrier(command.iter().cloned())).collect()
    }

    #[test]
    fn each_kind_of_hazard_gets_a_barrier() {
        assert_eq!(barriers(&[&[write(0..8)], &[read(7..9)]]), [false, true], "read after write");
        assert_eq!(barriers(&[&[read(4..8)], &[write(0..5)]]), [false, true], "write after read");
        assert_eq!(barriers(&[&[write(0..8)], &[write(2..3)]]), [false, true], "write after write");
    }

    #[test]
    fn independent_commands_get_none() {
        assert_eq!(barriers(&[&[read(0..8)], &[read(0..8)]]), [false, false], "two reads");
        assert_eq!(barriers(&[&[write(0..8)], &[write(8..16)]]), [false, false], "neighbours");
        assert_eq!(barriers(&[&[write(0..8)], &[write(4..4)]]), [false, false], "an empty view");
    }

    #[test]
    fn untracked_memory_is_ordered_only_with_its_other_uses() {
        let untracked = [Touch { bytes: 0..8, access: Access::Untracked }];
        let commands: [&[Touch]; 5] = [&untracked, &untracked, &[read(0..4)], &untracked, &[write(4..8)]];
        assert_eq!(barriers(&commands), [false, false, true, true, true]);
    }

    #[test]
    fn a_hazard_is_seen_past_unrelated_commands_but_not_past_a_barrier() {
        let commands: [&[Touch]; 4] = [&[write(0..8)], &[write(8..16)], &[read(0..1)], &[read(8..9)]];
        assert_eq!(barriers(&commands), [false, false, true, false]);
    }

    #[test]
    fn any_two_conflicting_commands_of_a_random_program_have_a_barrier_between_them() {
        let mut state = 0x2545_f491_4f6c_dd1d_u64;
        let mut random = |bound: u64| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 33) % bound
        };
        // The model works byte by byte. A sparse address space reaches the tracker's capacity; a dense one does not.
        for space in [64, 1 << 16] {
            let mut hazards = Hazards::default();
            let mut written_since_barrier = std::collections::HashMap::new();
            for _ in 0..5_000 {
                let command: Vec<_> = (0..=random(3))
                    .map(|_| {
                        let start = random(space);
                        Touch {
                            bytes: start..start + random(6),
                            access: if random(3) == 0 { Access::Write } else { Access::Read },
                        }
                    })
                    .collect();
                if hazards.needs_barrier(command.iter().cloned()) {
                    written_since_barrier.clear();
                }
                let bytes = || {
                    command
                        .iter()
                        .flat_map(|touch| touch.bytes.clone().map(|byte| (byte, touch.access == Access::Write)))
                };
                for (byte, writes) in bytes() {
                    let earlier = written_since_barrier.get(&byte);
                    assert!(earlier.is_none_or(|&written: &bool| !written && !writes), "byte {byte} races");
                }
                for (byte, writes) in bytes() {
                    *written_since_barrier.entry(byte).or_default() |= writes;
                }
            }
        }
    }
}
