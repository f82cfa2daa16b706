// A polynomial of halves, eight to a thread: with packed arithmetic, and with each operation in a float.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

template <typename T> struct alignas(16) Piece { T parts[16 / sizeof(T)]; };

template <typename T, typename Step> __device__ void horner(const Piece<T>* x, Piece<T>* y, T leading, Step step) {
    size_t id = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    Piece<T> piece = x[id];
    for (T& part : piece.parts) {
        T sum = leading;
        for (int power = 0; power < 6; power++) sum = step(sum, part, 0.5f - 0.125f * power);
        part = sum;
    }
    y[id] = piece;
}

#define KERNELS(name, Half, Pair, round_pair)                                                                          \
    extern "C" __global__ void packed_##name(const Piece<Pair>* __restrict__ x, Piece<Pair>* __restrict__ y) {         \
        horner(x, y, round_pair(0.75f),                                                                                \
               [](Pair sum, Pair x, float term) { return __hadd2_rn(__hmul2_rn(sum, x), round_pair(term)); });         \
    }                                                                                                                  \
    extern "C" __global__ void widened_##name(const Piece<Half>* __restrict__ x, Piece<Half>* __restrict__ y) {        \
        horner(x, y, Half(0.75f),                                                                                      \
               [](Half sum, Half x, float term) { return Half(float(Half(float(sum) * float(x))) + term); });          \
    }

KERNELS(f16, __half, __half2, __float2half2_rn)
KERNELS(bf16, __nv_bfloat16, __nv_bfloat162, __float2bfloat162_rn)
