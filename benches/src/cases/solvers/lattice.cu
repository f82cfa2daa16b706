// The same algorithms as lattice.rs, with no bounds checks. It is built once for each kernel, as each treats floats.

#ifdef TUNED
#include <cub/block/block_reduce.cuh>
#endif

constexpr int Q = 19;

__device__ constexpr int C[Q][3] = {
    {0, 0, 0},  {1, 0, 0},   {-1, 0, 0},  {0, 1, 0},  {0, -1, 0}, {0, 0, 1},   {0, 0, -1},
    {1, 1, 0},  {-1, -1, 0}, {1, -1, 0},  {-1, 1, 0}, {1, 0, 1},  {-1, 0, -1}, {1, 0, -1},
    {-1, 0, 1}, {0, 1, 1},   {0, -1, -1}, {0, 1, -1}, {0, -1, 1},
};

__device__ int wrap(int x, int c, int n) { return c > 0 ? (x == 0 ? n - 1 : x - 1) : c < 0 ? (x + 1 == n ? 0 : x + 1) : x; }

// Streams and collides one cell, and gives its squared speed.
__device__ float step(float omega, const float* __restrict__ src, float* __restrict__ dst, int3 at, int3 n) {
    float f[Q], rho = 0, u[3] = {0, 0, 0};
#pragma unroll
    for (int q = 0; q < Q; q++) {
        f[q] = src[((q * n.z + wrap(at.z, C[q][2], n.z)) * n.y + wrap(at.y, C[q][1], n.y)) * n.x + wrap(at.x, C[q][0], n.x)];
        rho += f[q];
        for (int d = 0; d < 3; d++) u[d] += f[q] * C[q][d];
    }
    for (int d = 0; d < 3; d++) u[d] /= rho;
    float uu = u[0] * u[0] + u[1] * u[1] + u[2] * u[2];
#pragma unroll
    for (int q = 0; q < Q; q++) {
        float weight = q == 0 ? 1.0f / 3 : q < 7 ? 1.0f / 18 : 1.0f / 36;
        float cu = C[q][0] * u[0] + C[q][1] * u[1] + C[q][2] * u[2];
        float equilibrium = weight * rho * (1 + 3 * cu + 4.5f * cu * cu - 1.5f * uu);
        dst[((q * n.z + at.z) * n.y + at.y) * n.x + at.x] = f[q] + omega * (equilibrium - f[q]);
    }
    return uu;
}

__device__ int3 cell() {
    return make_int3(blockIdx.x * blockDim.x + threadIdx.x, blockIdx.y * blockDim.y + threadIdx.y, blockIdx.z);
}

#ifdef TUNED
extern "C" __global__ void lbm_tuned(float omega, const float* src, float* dst, unsigned* top, int nx, int ny, int nz) {
    using Reduce = cub::BlockReduce<float, 128>;
    __shared__ Reduce::TempStorage scratch;
    float speed = step(omega, src, dst, cell(), make_int3(nx, ny, nz));
    float most = Reduce(scratch).Reduce(speed, [](float a, float b) { return fmaxf(a, b); });
    if (threadIdx.x == 0) atomicMax(top, __float_as_uint(most));
}
#else
extern "C" __global__ void lbm_step(float omega, const float* src, float* dst, float* speed, int nx, int ny, int nz) {
    int3 at = cell();
    if (at.x < nx && at.y < ny) speed[(at.z * ny + at.y) * nx + at.x] = step(omega, src, dst, at, make_int3(nx, ny, nz));
}
#endif
