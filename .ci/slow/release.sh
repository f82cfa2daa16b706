#!/usr/bin/env bash
# Uses falx as a stranger would: from its packages and from a git URL, outside the checkout, and one back end at a time.
set -euo pipefail
export CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=0

checkout=$PWD
outside=$(mktemp -d)
trap 'rm -rf "$outside"' EXIT

for backend in cpu cuda level-zero opencl vulkan wgpu; do
    cargo clippy --quiet --locked -p falx --no-default-features --features "$backend" -- -D warnings
done

# Building the programs below from the packages is their verification.
cargo package --quiet --locked --workspace --no-verify --target-dir "$outside/packaged"
mkdir "$outside/packages"
patches=()
for package in "$outside"/packaged/package/*.crate; do
    tar -xzf "$package" -C "$outside/packages"
    folder=$(basename "$package" .crate)
    patches+=(--config "patch.crates-io.${folder%-*}.path='$outside/packages/$folder'")
done

export CARGO_TARGET_DIR=$checkout/target/outside

# Runs the README's program in a new project whose one dependency is $1.
run_readme() {
    local dependency=$1 project
    shift
    project=$(mktemp -d "$outside/project.XXX")
    cargo init --quiet --vcs none --name stranger "$project"
    echo "falx = $dependency" >>"$project/Cargo.toml"
    "$checkout/.ci/readme-program.sh" >"$project/src/main.rs"
    cp "$checkout/Cargo.lock" "$project"
    (cd "$project" && cargo run --quiet "$@") | grep --fixed-strings --line-regexp '[2.0, 4.0, 6.0]'
}

install_command() {
    cargo install --quiet --debug --force --root "$outside/installed" "$@" 2> >(grep -v PATH >&2)
    "$outside/installed/bin/falx" devices | grep '^cpu:0'
}

version=$(cargo pkgid -p falx | sed 's/.*[@#]//')
cd "$outside"
run_readme "\"$version\"" "${patches[@]}"
cp "$checkout/Cargo.lock" "packages/falx-cli-$version"
install_command --path "packages/falx-cli-$version" "${patches[@]}"

run_readme "{ git = \"file://$checkout\" }"
# The workspace's own profile would have its optimised packages built a second time.
install_command --locked --git "file://$checkout" falx-cli --config "$checkout/.ci/unoptimised.toml"
