// cuBLAS's product of row-major matrices, with sums in f32. Its default math mode does not use TF32.

#include <cublas_v2.h>

// `format` is 0 for f32, 1 for f16 and 2 for bf16. With `transposed`, `b` is stored by columns.
//
// cuBLAS may split the inner dimension, and by default rounds the sum of each part to the output's type. With
// `rounds_once` it may not.
extern "C" int gemm(const void* a, const void* b, void* c, int m, int k, int n, int format, int transposed,
                    int rounds_once, cudaStream_t stream) {
    static cublasHandle_t handle = nullptr;
    if (!handle) {
        if (int status = cublasCreate(&handle)) return status;
    }
    if (int status = cublasSetStream(handle, stream)) return status;
    const cublasMath_t mode = rounds_once ? CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION : CUBLAS_DEFAULT_MATH;
    if (int status = cublasSetMathMode(handle, mode)) return status;
    const cudaDataType types[] = {CUDA_R_32F, CUDA_R_16F, CUDA_R_16BF};
    const cudaDataType type = types[format];
    const float one = 1, zero = 0;
    // cuBLAS is column-major, so it sees each matrix transposed.
    return cublasGemmEx(handle, transposed ? CUBLAS_OP_T : CUBLAS_OP_N, CUBLAS_OP_N, n, m, k, &one, b, type,
                        transposed ? k : n, a, type, k, &zero, c, type, n, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
}
