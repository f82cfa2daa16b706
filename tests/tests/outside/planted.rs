//! Cases that go wrong in each way that the harness must notice.

use falx::Feature;
use falx_tests::{Case, Expectations, Result, Target, case};

pub const CASES: &[Case] = &[
    case!(crashes),
    case!(passes),
    case!(asserts),
    case!(errs),
    case!(is_known_to_fail),
    case!(no_longer_fails),
    case!(is_not_refused).needs(&[Feature::F64]),
    case!(is_refused).needs(&[Feature::MappedMemory]),
    case!(is_refused_unannounced),
    case!(has_a_failing_child).alone(),
    case!(hangs),
];

pub const EXPECTED: Expectations = Expectations::of("abacus", "beads")
    .lacking(&[Feature::F64])
    .failing(&[("planted::is_known_to_fail", "a bead sticks"), ("planted::no_longer_fails", "a bead stuck")]);

/// An `exit` would first shut falx down, and fail the cases that run beside this one.
fn crashes(_: &Target) -> Result {
    std::process::abort()
}

fn passes(on: &Target) -> Result {
    Ok(on.queue.wait()?)
}

fn asserts(on: &Target) -> Result {
    assert_eq!(on.info().name, "Slide rule");
    Ok(())
}

fn errs(on: &Target) -> Result {
    Ok(on.queue.zeros::<u8>(usize::MAX).map(drop)?)
}

fn is_known_to_fail(on: &Target) -> Result {
    asserts(on)
}

fn no_longer_fails(on: &Target) -> Result {
    passes(on)
}

fn is_not_refused(on: &Target) -> Result {
    passes(on)
}

fn is_refused(on: &Target) -> Result {
    Ok(on.queue.mapped::<u8>(1).map(drop)?)
}

fn is_refused_unannounced(on: &Target) -> Result {
    is_refused(on)
}

fn has_a_failing_child(on: &Target) -> Result {
    on.child(|| asserts(on))?.run();
    Ok(())
}

fn hangs(_: &Target) -> Result {
    loop {
        std::thread::park();
    }
}
