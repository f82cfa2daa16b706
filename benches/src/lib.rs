//! Benchmarks of falx beside its peers.
