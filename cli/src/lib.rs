//! The falx command.
