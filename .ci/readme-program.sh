#!/usr/bin/env bash
# Prints the README's first Rust program.
awk '/^```$/ && inside { exit } inside; /^```rust$/ { inside = 1 }' "$(dirname "$0")/../README.md"
