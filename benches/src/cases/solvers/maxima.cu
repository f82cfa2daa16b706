// The reductions that end a solver's step, with the signature that `CubCall` expects.

#include <cub/device/device_reduce.cuh>

extern "C" int greatest(void* scratch, size_t& bytes, const float* in, float* out, int len, cudaStream_t stream) {
    return cub::DeviceReduce::Max(scratch, bytes, in, out, len, stream);
}

struct alignas(16) State {
    double rho, x, y, energy;
};

struct WaveSpeed {
    __host__ __device__ double operator()(State s) const {
        double pressure = (1.4 - 1) * (s.energy - 0.5 * (s.x * s.x + s.y * s.y) / s.rho);
        return fmax(fabs(s.x), fabs(s.y)) / s.rho + sqrt(1.4 * pressure / s.rho);
    }
};

struct Greater {
    __host__ __device__ double operator()(double a, double b) const { return fmax(a, b); }
};

extern "C" int fastest_wave(void* scratch, size_t& bytes, const State* in, double* out, int len, cudaStream_t stream) {
    return cub::DeviceReduce::TransformReduce(scratch, bytes, in, out, len, Greater(), WaveSpeed(), 0.0, stream);
}
