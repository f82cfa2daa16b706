//! The attribute and derive macros of falx.
