// The same algorithm as `softmax` in rows.rs, with no bounds checks.

#include <cub/block/block_reduce.cuh>

// Gives every thread the result.
template <int SIZE, typename Operator> __device__ float reduce(float value, Operator combine) {
    using Reduce = cub::BlockReduce<float, SIZE>;
    __shared__ typename Reduce::TempStorage scratch;
    __shared__ float total;
    value = Reduce(scratch).Reduce(value, combine);
    if (threadIdx.x == 0) total = value;
    __syncthreads();
    return total;
}

template <int SIZE> __device__ void softmax(int n, const float* __restrict__ x, float* __restrict__ y) {
    x += size_t(blockIdx.x) * n;
    y += size_t(blockIdx.x) * n;
    float most = -INFINITY, sum = 0;
    for (int i = threadIdx.x; i < n; i += SIZE) most = fmaxf(most, x[i]);
    most = reduce<SIZE>(most, [](float a, float b) { return fmaxf(a, b); });
    for (int i = threadIdx.x; i < n; i += SIZE) sum += expf(x[i] - most);
    sum = reduce<SIZE>(sum, [](float a, float b) { return a + b; });
    for (int i = threadIdx.x; i < n; i += SIZE) y[i] = expf(x[i] - most) / sum;
}

#define SOFTMAX(size)                                                                                        \
    extern "C" __global__ void softmax_##size(int n, const float* __restrict__ x, float* __restrict__ y) { \
        softmax<size>(n, x, y);                                                                              \
    }
SOFTMAX(128)
SOFTMAX(256)
SOFTMAX(512)
