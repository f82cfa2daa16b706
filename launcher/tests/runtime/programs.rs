//! The programs that are kept in memory: how many, and for how long.

use std::sync::atomic::Ordering::SeqCst;

use falx::native::Code;
use falx::prelude::*;

use crate::rigged::Rig;
use crate::{Gate, eventually};

/// As documented.
const KEPT: u32 = 1024;

/// It cannot fault, so a launch makes no object but its program.
#[kernel]
fn add(_item: Item<1>, Const(amount): Const<u32>, y: &mut [u32]) {
    y[0] = y[0].wrapping_add(amount);
}

#[test]
fn old_programs_are_freed_but_not_those_in_use() -> falx::Result<()> {
    let (rig, device) = Rig::new();
    let objects = || rig.objects.load(SeqCst);
    let queue = device.queue()?;
    let mut y = queue.zeros::<u32>(1)?;
    add(Const(1), &mut y).range(1).run()?;
    let graph = queue.record(|| add(Const(20), &mut y).range(1).submit().map(drop))?;
    let gate = Gate::on(&queue);
    add(Const(300), &mut y).range(1).submit()?;

    let mut compile = |amount| add(Const(amount), &mut y).range(1).compile();
    for amount in 1000..1000 + KEPT {
        compile(amount)?;
        let operations = rig.operations.load(SeqCst);
        compile(1)?;
        assert_eq!(rig.operations.load(SeqCst), operations, "a program that is in use was compiled again");
    }
    let full = objects();
    (3000..3010).try_for_each(&mut compile)?;
    assert_eq!(objects(), full);

    // The held launch and the graph each have the last reference to a program.
    drop(gate);
    graph.run()?;
    eventually(|| objects() == full - 1);
    drop(graph);
    eventually(|| objects() == full - 2);
    assert_eq!(y.to_vec()?, [321]);
    Ok(())
}

#[test]
fn linked_code_keeps_no_more_than_a_device_does() -> falx::Result<()> {
    let (rig, device) = Rig::new();
    let mut y = device.queue()?.zeros::<u32>(1)?;
    let code = Code::new().line_info();
    let mut compile = |amount| add(Const(amount), &mut y).range(1).link(&code).compile();
    compile(0)?;
    let with_one = rig.objects.load(SeqCst);
    (1..KEPT + 10).try_for_each(compile)?;
    assert_eq!(rig.objects.load(SeqCst) - with_one, KEPT as usize - 1);
    Ok(())
}
