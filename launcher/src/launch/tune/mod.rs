//! Choosing the fastest of several launches by timing them.

mod candidate;
mod memo;

use std::fmt::Debug;
use std::time::{Duration, Instant};

pub use candidate::Candidate;

use self::candidate::Trial;
use crate::blocking::Blocking;
use crate::profile::{HostActivity, HostSpan};
use crate::{Error, ErrorKind, Result};

/// Candidates take turns, so that a change in the device's speed or load falls on all alike. Each is judged by its best
/// turn. There are at least this many rounds, of which the first also warms up.
const FEWEST_ROUNDS: usize = 3;
const MOST_ROUNDS: usize = 20;

/// No round starts, beyond the fewest, once all but the first have taken this long.
const BUDGET: Duration = Duration::from_millis(500);

/// Beyond the fewest rounds, a candidate drops out if it takes this many times as long as the best.
const HOPELESS: u32 = 3;

/// The one of `choices` whose launch is the fastest: a group shape, a [`Const`](crate::Const), or a tuple of such.
///
/// `launch` makes the [`candidate`](crate::Launch::candidate) for a choice, and is called several times for each.
/// It may give a `Result` of one, and so use `?`. Candidates run on copies of what they write, so no buffer changes.
/// One that the device refuses is skipped.
///
/// The first call blocks while it compiles and times them. Its answer is kept in memory and in the disk cache, for that
/// device, code, list of choices and class of sizes. A class is all ranges and lengths up to the same power of two.
/// The values of other arguments are no part of it.
///
/// ```
/// use falx::prelude::*;
///
/// #[kernel]
/// fn double(item: Item<1>, values: &mut [u32]) {
///     let [i] = item.id();
///     if i < values.len() {
///         values[i] *= 2;
///     }
/// }
///
/// let queue = Device::best()?.queue()?;
/// let mut values = queue.filled(1, 1000)?;
/// let range = |group| NdRange::covering([1000], [group]);
/// let group = falx::tune([32, 128, 1 << 20], |group| double(&mut values).range(range(group)).candidate())?;
/// assert!(group == 32 || group == 128);
///
/// double(&mut values).range(range(group)).run()?;
/// assert_eq!(values.to_vec()?, [2; 1000]);
/// # Ok::<(), falx::Error>(())
/// ```
///
/// # Errors
///
/// If there are no choices, if `launch` fails, if every candidate is refused, or if one faults.
pub fn tune<C: Clone + Debug, L: Into<Result<Candidate>>>(
    choices: impl IntoIterator<Item = C>,
    mut launch: impl FnMut(C) -> L,
) -> Result<C> {
    let mut choices: Vec<_> = choices.into_iter().collect();
    let labels: Vec<_> = choices.iter().map(|choice| format!("{choice:?}")).collect();
    let fastest = choose(&labels, &mut |at| launch(choices[at].clone()).into())?;
    Ok(choices.swap_remove(fastest))
}

/// Makes the candidate for the choice at a position.
type Candidates<'a> = &'a mut dyn FnMut(usize) -> Result<Candidate>;

/// The position of the fastest. Not generic, so that it is compiled here and not in each program.
fn choose(labels: &[String], candidates: Candidates<'_>) -> Result<usize> {
    if labels.is_empty() {
        return Err(Error::new(ErrorKind::InvalidArgument, "there is nothing to tune; give at least one choice"));
    }
    memo::recall_or(labels, candidates, |candidates| {
        Blocking::begin("tuning")?;
        let _slice = HostSpan::begin(HostActivity::Tune, &"tune");
        race(labels, BUDGET, &mut |at| candidates(at)?.try_out())
    })
}

fn race(labels: &[String], budget: Duration, try_out: &mut dyn FnMut(usize) -> Result<Trial>) -> Result<usize> {
    // The best time of each that is still in the race, and its position.
    let mut field: Vec<_> = (0..labels.len()).map(|at| (Duration::MAX, at)).collect();
    let mut first_refusal = None;
    let mut deadline = None;
    for round in 1..=MOST_ROUNDS {
        for (best, at) in std::mem::take(&mut field) {
            let named = |error: Error| error.context(format_args!("candidate `{}`", labels[at]));
            match try_out(at).map_err(named)? {
                Trial::Took(time) => field.push((time.min(best), at)),
                Trial::Refused(why) => {
                    let why = named(why);
                    tracing::info!("tuning skips {why}");
                    first_refusal.get_or_insert(why);
                }
            }
        }
        let deadline = *deadline.get_or_insert_with(|| Instant::now() + budget);
        if round >= FEWEST_ROUNDS
            && let Some(&(best, _)) = field.iter().min()
        {
            field.retain(|&(time, _)| time <= best * HOPELESS);
        }
        if field.len() <= 1 || round >= FEWEST_ROUNDS && Instant::now() >= deadline {
            break;
        }
    }
    field.iter().for_each(|&(time, at)| tracing::info!("tuning: candidate `{}` takes {time:?}", labels[at]));
    field.into_iter().min().map(|(_, at)| at).ok_or_else(|| {
        first_refusal
            .expect("only a refusal empties the field")
            .context("no candidate can run; the first to be refused")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The winner among candidates that take these times in turn, and then the last, and how often each has run.
    fn race_of<const N: usize>(budget: Duration, times: [&[u64]; N]) -> (usize, [usize; N]) {
        let mut runs = [0; N];
        let mut try_out = |at: usize| {
            let time = times[at].get(runs[at]).or(times[at].last());
            runs[at] += 1;
            let refusal = || Trial::Refused(Error::new(ErrorKind::InvalidLaunch, "too large"));
            Ok(time.map_or_else(refusal, |&time| Trial::Took(Duration::from_micros(time))))
        };
        (race(&vec![String::new(); N], budget, &mut try_out).unwrap(), runs)
    }

    const AMPLE: Duration = Duration::from_secs(3600);

    #[test]
    fn a_slow_start_or_a_bad_turn_does_not_lose_the_race() {
        assert_eq!(race_of(AMPLE, [&[12], &[900, 500, 20, 10, 700], &[11]]), (1, [20; 3]));
    }

    #[test]
    fn the_refused_and_the_hopeless_drop_out() {
        assert_eq!(race_of(AMPLE, [&[], &[31], &[30], &[10]]), (3, [1, 3, 20, 20]));
        assert_eq!(race_of(AMPLE, [&[], &[10]]), (1, [1, 1]));
    }

    #[test]
    fn with_no_time_to_spare_each_still_gets_its_turns() {
        assert_eq!(race_of(Duration::ZERO, [&[11], &[50, 50, 10]]), (1, [3, 3]));
    }
}
