//! Choosing among launches with `tune`, and bounding a kernel's registers.

use std::time::{Duration, Instant};

use falx::prelude::*;
use falx::{Candidate, tune};

use crate::compare::{refused, same};
use crate::relay::relay;
use crate::{Case, Result, Target, case};

pub const CASES: &[Case] = &[
    case!(far_less_work_wins_and_no_data_changes).alone(),
    case!(each_trial_starts_from_the_true_contents),
    case!(refused_candidates_are_skipped),
    case!(a_failure_is_no_refusal),
    case!(the_winner_is_remembered_for_a_class_of_sizes).alone(),
    case!(a_bound_on_registers_changes_no_result),
];

const LEN: usize = 64;
const SLOW: u32 = 10_000;

fn stirred(value: u32, turns: u32) -> u32 {
    (0..turns).fold(value, |value, _| (value ^ value >> 7).wrapping_mul(0x9e37_79b9))
}

#[kernel]
fn stir(item: Item<1>, Const(turns): Const<u32>, values: &mut [u32]) {
    let [i] = item.id();
    let mut value = values[i];
    for _ in 0..turns {
        value = (value ^ value >> 7).wrapping_mul(0x9e37_79b9);
    }
    values[i] = value;
}

/// Enough items for the slow candidate to dwarf the cost of a launch, however fast the device is.
fn items_for_a_long_launch(queue: &Queue) -> Result<usize> {
    let mut len = 1;
    loop {
        let mut values = queue.zeros(len)?;
        let mut is_long = true;
        for _ in 0..5 {
            let start = Instant::now();
            stir(Const(SLOW), &mut values).range(len).run()?;
            is_long &= start.elapsed() > Duration::from_millis(20);
        }
        if is_long {
            return Ok(len);
        }
        len *= 4;
    }
}

fn far_less_work_wins_and_no_data_changes(on: &Target) -> Result {
    // The second is timed by the host.
    for queue in [on.queue.clone(), relay(&on.device, |_| {}).0.queue()?] {
        let len = items_for_a_long_launch(&queue)?;
        let mut values = queue.filled(5, len)?;
        for choices in [[SLOW, 1], [1, SLOW]] {
            let choices = choices.map(|turns| (turns, fresh()));
            assert_eq!(tune(choices, |(turns, _)| stir(Const(turns), &mut values).range(len).candidate())?.0, 1);
        }
        same("the buffer", &values.to_vec()?, &vec![5; len]);
    }
    let mut on_host = [5; LEN];
    tune([(1, fresh()), (3, 0)], |(turns, _)| stir(Const(turns), &mut on_host).range(LEN).on(&on.queue).candidate())?;
    assert_eq!(on_host, [5; LEN]);
    Ok(())
}

fn each_trial_starts_from_the_true_contents(on: &Target) -> Result {
    #[kernel]
    fn spend(item: Item<1>, expected: &[u8], tokens: &mut [u8], _unused: &mut [u32]) {
        let [i] = item.id();
        assert!(tokens[i] == expected[i]);
        tokens[i] = 0;
    }
    let contents: Vec<u8> = (1..=100).collect();
    let expected = on.queue.upload(&contents[3..3 + LEN])?;
    let mut tokens = on.queue.upload(&contents)?;
    let mut empty = on.queue.allocate::<u32>(0)?;
    let candidate = |(group, _): (usize, u128)| {
        spend(&expected, &mut tokens.slice_mut(3..3 + LEN), &mut empty).range(NdRange::new([LEN], [group])).candidate()
    };
    tune([(16, fresh()), (32, 0)], candidate)?;
    assert_eq!(tokens.to_vec()?, contents);
    Ok(())
}

/// A part of a choice that no cache has seen.
fn fresh() -> u128 {
    std::time::UNIX_EPOCH.elapsed().unwrap().as_nanos()
}

fn refused_candidates_are_skipped(on: &Target) -> Result {
    #[kernel]
    fn through_local(item: NdItem<1>, mut tile: Local<u32>, values: &mut [u32]) {
        let [i] = item.id();
        let [in_group] = item.local_id();
        tile[in_group] = values[i];
        item.barrier();
        values[i] = tile[0];
    }
    let mut values = on.queue.zeros::<u32>(LEN)?;
    let mut candidate = |(group, tile, _): (usize, usize, u128)| -> Candidate {
        through_local(Local::new(tile), &mut values).range(NdRange::new([LEN], [group])).candidate()
    };
    let too_much = on.info().limits.local_memory as usize;
    let refusals = [(1 << 20, 16, 0), (48, 48, 0), (0, 16, 0), (16, too_much, 0)];
    let sound = (16, 16, fresh());
    assert_eq!(tune(refusals.into_iter().chain([sound]), &mut candidate)?, sound);
    let words = ["no candidate can run", "(1048576, 16, 0)", "use smaller groups"];
    refused(tune(refusals, &mut candidate), ErrorKind::InvalidLaunch, &words);
    refused(tune([], &mut candidate), ErrorKind::InvalidArgument, &["at least one"]);
    Ok(on.queue.wait()?)
}

fn a_failure_is_no_refusal(on: &Target) -> Result {
    let mut values = on.queue.filled(5, LEN)?;
    let faulty = tune([LEN, LEN + 1], |len| stir(Const(1), &mut values).range(len).candidate());
    refused(faulty, ErrorKind::Fault, &["candidate `65`", "index out of bounds"]);
    same("the buffer is neither changed nor spoiled", &values.to_vec()?, &[5; LEN]);

    let unmade = tune([LEN, LEN + 1], |len| {
        values.shaped([len])?;
        Ok(stir(Const(1), &mut values).range(len).candidate())
    });
    refused(unmade, ErrorKind::InvalidArgument, &["candidate `65`"]);

    let unseen = fresh();
    let recorded = on.queue.record(|| tune([unseen], |_| stir(Const(1), &mut values).range(LEN).candidate()));
    refused(recorded, ErrorKind::InvalidState, &["tuning cannot be part of a graph"]);

    let (device, controls) = relay(&on.device, |_| {});
    let mut values = device.queue()?.filled(5, LEN)?;
    controls.refusing.store(true, std::sync::atomic::Ordering::SeqCst);
    stir(Const(1), &mut values).range(LEN).submit()?;
    controls.refusing.store(false, std::sync::atomic::Ordering::SeqCst);
    let spoiled = tune([unseen, 0], |_| stir(Const(1), &mut values).range(LEN).candidate());
    refused(spoiled, ErrorKind::Driver, &["the relay refuses"]);
    Ok(())
}

fn the_winner_is_remembered_for_a_class_of_sizes(on: &Target) -> Result {
    #[kernel]
    fn chatter(item: Item<1>, values: &mut [u32]) {
        let [i] = item.id();
        println!("a trial prints {}", values[i]);
    }
    let mut child = on.child(|| {
        for len in [40, 64, 65] {
            let mut values = on.queue.zeros::<u32>(len)?;
            let winner = tune([24, 200], |most| chatter(&mut values).range(len).max_registers(most).candidate())?;
            println!("{winner}");
        }
        Ok(())
    })?;
    let cache = tempfile::tempdir().unwrap();
    child.env("FALX_CACHE_DIR", cache.path()).env("FALX_CACHE_SIZE", "1G").env("FALX_LOG", "launch");
    let was_timed = |log: &str| [40, 64, 65].map(|len| log.contains(&format!("over [{len}]")));

    let first = child.run();
    assert_eq!(was_timed(&first.err), [true, false, true]);
    assert!(!first.out.contains("a trial prints"), "{}", first.out);
    let second = child.run();
    assert_eq!((was_timed(&second.err), second.out), ([false; 3], first.out));
    assert_eq!(was_timed(&child.env("FALX_CACHE_SIZE", "0").run().err), [true, false, true]);
    Ok(())
}

fn a_bound_on_registers_changes_no_result(on: &Target) -> Result {
    let group = on.info().limits.group_items.min(on.info().limits.group_size[0]).min(1024) as usize;
    let mut values = on.queue.filled(5, group)?;
    for bound in [0, u32::MAX] {
        stir(Const(3), &mut values).range(NdRange::new([group], [group])).max_registers(bound).run()?;
    }
    same("the values", &values.to_vec()?, &vec![stirred(5, 6); group]);
    Ok(())
}
