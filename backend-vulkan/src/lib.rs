//! The Vulkan back end of falx.
