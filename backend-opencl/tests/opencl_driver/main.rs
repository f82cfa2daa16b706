//! What the conformance matrix cannot show: broken installations, and native code.

mod bad_input;
mod native;
