//! The CPU back end of falx.
