#!/usr/bin/env bash
# Has the `gpt2` example fetch distilgpt2 and continue a text on the CPU. Its tokens must be those that NumPy chooses.
set -euo pipefail

# As in `.ci/run`, or nothing that it has built could be reused.
export CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=0

example=examples/gpt2
model=distilbert/distilgpt2
prompt="The first computers were built to"
tokens=12

# The workspace's versions, so that most of what it has built is reused.
cp Cargo.lock "$example/"
cargo fmt --manifest-path "$example/Cargo.toml" --check
# Linted as it is built, since `cargo clippy` would go through all its dependencies a second time.
RUSTC_WORKSPACE_WRAPPER=clippy-driver CLIPPY_ARGS=-Dwarnings \
    cargo build --quiet --manifest-path "$example/Cargo.toml" --target-dir target --no-default-features
ours=$(FALX_DEVICE=cpu FALX_CHECK=release target/debug/gpt2 --model "$model" --tokens "$tokens" "$prompt")

packages=${FALX_DRIVERS:-$PWD/target/drivers}/gpt2-reference
[[ -d $packages ]] || python3 -m pip install --quiet --disable-pip-version-check --root-user-action ignore \
    --target "$packages" huggingface_hub numpy safetensors 'tokenizers==0.22.*'
theirs=$(PYTHONPATH=$packages python3 "$example/reference.py" "$model" "$prompt" "$tokens")

printf 'falx:  %s\nNumPy: %s\n' "$ours" "$theirs"
[[ $ours == "$theirs" && $ours != "$prompt" ]]
