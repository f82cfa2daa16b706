//! What is ordered before what, and the threads that run commands in that order.
//!
//! Commands lie in lanes. Each is after the one before it in its lane, so a list whose commands are not all ordered
//! has several. A [`Clock`] names a set of commands by how far it reaches into each lane.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ops::Range;

use parking_lot::MutexGuard;

use crate::state::{Failure, Id, Outcome, PROGRESS, STATE};

/// For each lane, how many of its commands are in the set.
#[derive(Clone, Default)]
pub struct Clock(BTreeMap<usize, u64>);

impl Clock {
    fn at(&self, lane: usize) -> u64 {
        self.0.get(&lane).copied().unwrap_or(0)
    }

    pub fn merge(&mut self, other: &Self) {
        for (&lane, &count) in &other.0 {
            self.0.insert(lane, count.max(self.at(lane)));
        }
    }

    pub fn covers(&self, other: &Self) -> bool {
        other.0.iter().all(|(&lane, &count)| self.at(lane) >= count)
    }
}

/// Bytes that a command reads or writes.
pub struct Access {
    pub bytes: Range<usize>,
    pub writes: bool,
}

impl Access {
    fn conflicts(&self, other: &Self) -> bool {
        (self.writes || other.writes) && self.bytes.start < other.bytes.end && other.bytes.start < self.bytes.end
    }
}

/// What a command does, giving false if the device is lost by it.
pub type Work = Box<dyn FnOnce() -> bool + Send>;

pub struct Command {
    pub name: &'static str,
    pub accesses: Vec<Access>,
    /// The objects that must outlive it.
    pub uses: Vec<Id>,
    pub work: Work,
}

struct Lane {
    list: Id,
    length: u64,
    /// The last commands, which the host does not know to have ended.
    in_flight: VecDeque<(&'static str, Vec<Access>)>,
    /// The last commands, which have not started, each with those that it is after.
    unstarted: VecDeque<(Clock, Work)>,
    has_thread: bool,
}

#[derive(Default)]
pub struct Schedule {
    lanes: Vec<Lane>,
    /// The commands that the host has asked about, and so are run.
    wanted: Clock,
    /// The commands that have ended.
    done: Clock,
    /// The commands that the host has been told have ended.
    known: Clock,
    users: HashMap<Id, Clock>,
    pub lost: bool,
}

impl Schedule {
    /// Adds a command that is `after` some others, and gives the set of those and it.
    pub fn append(&mut self, list: Id, mut after: Clock, command: Command) -> Outcome<Clock> {
        self.check_hazards(&after, &command)?;
        let lane = self.lane_after(list, &after);
        let Lane { length, in_flight, unstarted, .. } = &mut self.lanes[lane];
        in_flight.push_back((command.name, command.accesses));
        unstarted.push_back((after.clone(), command.work));
        *length += 1;
        after.0.insert(lane, *length);
        for object in command.uses {
            self.users.entry(object).or_default().0.insert(lane, *length);
        }
        Ok(after)
    }

    fn check_hazards(&self, after: &Clock, command: &Command) -> Outcome {
        for (index, lane) in self.lanes.iter().enumerate() {
            let unordered = lane.in_flight.iter().rev().take((lane.length - after.at(index)) as usize);
            for (earlier, accesses) in unordered {
                if accesses.iter().any(|old| command.accesses.iter().any(|new| old.conflicts(new))) {
                    let name = command.name;
                    return Err(Failure::Violation(format!(
                        "a wait is missing: a {name} and an earlier {earlier} use the same memory in no fixed order"
                    )));
                }
            }
        }
        Ok(())
    }

    /// A lane of the list whose every command is before a new one.
    fn lane_after(&mut self, list: Id, after: &Clock) -> usize {
        let fits = |index: usize, lane: &Lane| {
            lane.list == list && (lane.in_flight.is_empty() || after.at(index) == lane.length)
        };
        self.lanes.iter().enumerate().position(|(index, lane)| fits(index, lane)).unwrap_or_else(|| {
            let (in_flight, unstarted) = Default::default();
            self.lanes.push(Lane { list, length: 0, in_flight, unstarted, has_thread: false });
            self.lanes.len() - 1
        })
    }

    /// Whether the host has no assurance that every command which uses the object has ended.
    pub fn in_use(&self, object: Id) -> bool {
        self.users.get(&object).is_some_and(|users| !self.known.covers(users))
    }

    pub fn forget(&mut self, object: Id) {
        self.users.remove(&object);
    }

    /// Tells the host whether some commands have ended, and starts them if they have not.
    pub fn report(&mut self, commands: &Clock) -> bool {
        let ended = self.done.covers(commands);
        if ended {
            self.known.merge(commands)
        } else {
            self.wanted.merge(commands)
        }
        for &index in commands.0.keys() {
            let lane = &mut self.lanes[index];
            let known = lane.in_flight.len() - (lane.length - self.known.at(index)) as usize;
            lane.in_flight.drain(..known);
            if self.done.at(index) < self.wanted.at(index) && !std::mem::replace(&mut lane.has_thread, true) {
                std::thread::spawn(move || run_lane(index));
            }
        }
        ended
    }
}

/// Runs the wanted commands of a lane.
fn run_lane(index: usize) {
    let mut state = STATE.lock();
    while state.schedule.done.at(index) < state.schedule.wanted.at(index) {
        let (after, work) = state.schedule.lanes[index].unstarted.pop_front().expect("a wanted command is waiting");
        PROGRESS.wait_while(&mut state, |state| !state.schedule.done.covers(&after));
        let succeeded = MutexGuard::unlocked(&mut state, work);
        state.schedule.lost |= !succeeded;
        *state.schedule.done.0.entry(index).or_default() += 1;
        PROGRESS.notify_all();
    }
    state.schedule.lanes[index].has_thread = false;
}
