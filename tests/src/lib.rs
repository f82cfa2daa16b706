//! The conformance matrix of falx.
