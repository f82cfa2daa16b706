//! Work that waits on the host for its turn, so that no device ever waits for the host.

use std::mem;
use std::sync::Arc;
use std::task::{Wake, Waker};

use parking_lot::MutexGuard;

use super::retire::Entry;
use super::scheduler::{Line, WINDOW};
use super::{Point, Scheduler, Work, watcher};
use crate::backend::Mark;
use crate::{unwind, workers};

/// For how many commands a queue is marked eagerly once another has depended on it.
const SHARED_FOR: u32 = 16;

pub(super) struct Held {
    pub work: Work<'static>,
    pub entry: Entry,
    /// What it still waits for. For a running host task, also what the task itself is waiting for.
    pub waits: Vec<Wait>,
}

#[derive(Clone)]
pub(crate) struct Wait {
    pub point: Point,
    /// Whether it must have completed before the command is issued, even where the device could wait for it.
    pub on_host: bool,
}

enum Resolution {
    Complete,
    /// The device can wait for this mark.
    OnDevice(Arc<dyn Mark>),
    /// A wake-up has been registered, which will release the held work.
    Later,
}

/// Resumes a queue's held work. Off the watcher, since issuing can block and can run foreign code.
struct Resume(Arc<Scheduler>);

impl Wake for Resume {
    fn wake(self: Arc<Self>) {
        workers::TASKS.spawn(move || self.0.release_held());
    }
}

impl Scheduler {
    /// Issues every held command whose turn has come, here and on the queues that were waiting for those.
    pub(super) fn release_held(self: &Arc<Self>) {
        let mut followers = Vec::new();
        self.release_own(self.line.lock(), &mut followers);
        while let Some(queue) = followers.pop() {
            queue.release_own(queue.line.lock(), &mut followers);
        }
    }

    pub(super) fn release_own(self: &Arc<Self>, mut line: MutexGuard<'_, Line>, followers: &mut Vec<Arc<Self>>) {
        // Stop at the first that must still wait: the queue is in order.
        while let Some(front) = line.held.front_mut() {
            let number = front.entry.number;
            if number > self.timeline.completed() + WINDOW {
                front.waits.push(Wait { point: self.point(number - WINDOW), on_host: true });
            }
            if let Some(mut wait) = front.waits.last().cloned() {
                wait.on_host |= matches!(front.work, Work::Host(_));
                if !self.resolve_last(&mut line, wait) {
                    break;
                }
            } else if matches!(front.work, Work::Host(_)) {
                let Work::Host(work) = mem::replace(&mut front.work, Work::Nothing) else { unreachable!() };
                self.start_host_work(work, number, front.entry.kept.is_doomed());
                break;
            } else if let Some(Held { mut work, mut entry, .. }) = line.held.pop_front() {
                self.issue(&mut line, &mut work, &mut entry.kept, entry.record);
                let more = !line.held.is_empty();
                // Skipped work may still own foreign closures. Unlocking also lets submitters in.
                MutexGuard::unlocked(&mut line, || drop(unwind::catch(|| drop(work))));
                // Once the line has been empty, whoever holds work next is the one to release it.
                if !more {
                    break;
                }
            }
        }
        self.after_release(&mut line, followers);
    }

    /// Tells those who were waiting for the commands that have just been issued.
    pub(super) fn after_release(&self, line: &mut Line, followers: &mut Vec<Arc<Self>>) {
        let issued = self.timeline.issued();
        followers.extend(line.followers.extract_if(.., |(number, _)| *number <= issued).map(|(_, queue)| queue));
        if self.timeline.has_waiters() {
            self.mark(line);
            watcher::hurry();
        }
    }

    /// Deals with the first held command's last wait, and says whether this thread may go on releasing.
    fn resolve_last(self: &Arc<Self>, line: &mut MutexGuard<'_, Line>, wait: Wait) -> bool {
        let resolution = MutexGuard::unlocked(line, || self.resolve(&wait));
        if matches!(resolution, Resolution::Later) {
            return false;
        }
        let front = line.held.front_mut().expect("only this thread takes held work");
        front.waits.pop();
        if let Resolution::OnDevice(mark) = resolution {
            front.entry.kept.extras().followed.push((wait.point, mark));
        }
        true
    }

    fn resolve(self: &Arc<Self>, Wait { point, on_host }: &Wait) -> Resolution {
        let other = &point.queue;
        if !on_host && Arc::ptr_eq(&other.open, &self.open) && !point.is_complete() {
            let mut line = other.line.lock();
            if other.timeline.issued() < point.number {
                line.followers.push((point.number, self.clone()));
                return Resolution::Later;
            }
            line.shared = SHARED_FOR;
            drop(line);
            if let Some((_, mark)) = point.mark() {
                return Resolution::OnDevice(mark);
            }
        }
        if point.poll() || !point.notify(&mut None, &Waker::from(Arc::new(Resume(self.clone())))) {
            return Resolution::Complete;
        }
        Resolution::Later
    }
}
