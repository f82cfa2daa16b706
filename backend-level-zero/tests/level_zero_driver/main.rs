//! What the conformance matrix cannot show: broken installations, native code, and that closing a device frees all.

mod bad_input;
mod on_device;
