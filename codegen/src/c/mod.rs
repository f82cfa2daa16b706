//! Emits CUDA C++ and OpenCL C.
