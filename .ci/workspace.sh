# shellcheck shell=bash
# What the scripts in `checks` share. They all use one build, since any other choice of packages or features would
# compile falx and the matrix all over again.

export CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=0
# pyo3 would otherwise search PATH, and have everything built again whenever a script changes that.
export PYO3_PYTHON=python3

# `cargo test` has run every kernel with a debug build's checks, so these run what a release build does. `checked COMMAND…`
# puts the checks back. The matrix's cases about the checks have them either way.
export FALX_CHECK=release
checked() {
    FALX_CHECK='' "$@"
}

# These cases take minutes to compile on a software driver. `cargo test` has run them on the CPU back end, and
# `slow/checked.sh` runs them on each driver.
export FALX_SKIP=vectors::,numbers::,complex::,tile_algorithms::,batches::,overflow::,seeded::

# `cargo test` on that build. Choose targets with `--test` or `--lib`, and tests with a filter.
workspace_test() {
    cargo test --locked --workspace --all-features "$@"
}

# `passes COUNT COMMAND…` runs tests, and fails unless that many pass: a filter that matches nothing would succeed.
# The count `some` is any but 0.
passes() {
    local count=${1/some/[1-9][0-9]*}
    shift
    "$@" | awk -v wanted="ok[.] $count passed" '{ print } $0 ~ wanted { found = 1 } END { exit !found }'
}

# That build has the matrix here, once its integration tests have been built.
export MATRIX=target/debug/matrix
[[ -x $MATRIX ]] || workspace_test --no-run
