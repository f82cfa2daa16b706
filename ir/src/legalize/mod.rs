//! Passes that fill in what a target lacks.
