// CUB's device-wide algorithms, behind one C signature. As in CUB, a call with no scratch only says how much it needs.

#include <cub/cub.cuh>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#define ALGORITHM(name) \
    extern "C" int name(void* scratch, size_t& bytes, const unsigned* in, unsigned* out, int len, cudaStream_t stream)

ALGORITHM(reduce) { return cub::DeviceReduce::Sum(scratch, bytes, in, out, len, stream); }

ALGORITHM(scan) { return cub::DeviceScan::InclusiveSum(scratch, bytes, in, out, len, stream); }

struct IsOdd {
    __host__ __device__ bool operator()(unsigned x) const { return x % 2 == 1; }
};

// The count goes in the last element of the output, which has `len` of them.
ALGORITHM(select_odd) { return cub::DeviceSelect::If(scratch, bytes, in, out, out + len - 1, len, IsOdd(), stream); }

// The input is `len` bytes.
ALGORITHM(histogram) {
    auto samples = reinterpret_cast<const unsigned char*>(in);
    return cub::DeviceHistogram::HistogramEven(scratch, bytes, samples, out, 257, 0, 256, len, stream);
}

ALGORITHM(sort) { return cub::DeviceRadixSort::SortKeys(scratch, bytes, in, out, len, 0, 32, stream); }

struct Product {
    const float* a;
    const float* b;
    __host__ __device__ float operator()(int i) const { return a[i] * b[i]; }
};

extern "C" int dot_product(
    void* scratch, size_t& bytes, const float* a, const float* b, float* out, int len, cudaStream_t stream
) {
    auto products = thrust::make_transform_iterator(thrust::counting_iterator<int>(0), Product{a, b});
    return cub::DeviceReduce::Sum(scratch, bytes, products, out, len, stream);
}
