//! The OpenCL back end of falx.
