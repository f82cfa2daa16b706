// cuBLAS's product of two square row-major matrices, in its default math mode, which does not use TF32.

#include <cublas_v2.h>

extern "C" int sgemm(const float* a, const float* b, float* c, int n, cudaStream_t stream) {
    static cublasHandle_t handle = nullptr;
    if (!handle) {
        if (int status = cublasCreate(&handle)) return status;
        if (int status = cublasSetStream(handle, stream)) return status;
    }
    const float one = 1, zero = 0;
    // cuBLAS is column-major, so it sees each matrix transposed.
    return cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, b, n, a, n, &zero, c, n);
}
