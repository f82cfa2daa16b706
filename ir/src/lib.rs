//! The intermediate representation of falx kernels, and its passes.
