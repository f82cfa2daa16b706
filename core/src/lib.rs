//! The vocabulary and back-end traits of falx.
