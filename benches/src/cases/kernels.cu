// The same algorithms as kernels.rs, with no bounds checks. Those that index in a loop come with 32-bit and with
// 64-bit indices, since either can be the faster.

#define KERNEL extern "C" __global__ void

using In = const float* __restrict__;
using Out = float* __restrict__;
using Indices = const unsigned* __restrict__;

template <typename Index> __device__ void naive(In a, In b, Out c, Index n) {
    Index row = blockIdx.y * blockDim.y + threadIdx.y, column = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0;
    for (Index k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + column];
    c[row * n + column] = sum;
}
KERNEL naive_32(In a, In b, Out c, int n) { naive(a, b, c, n); }
KERNEL naive_64(In a, In b, Out c, size_t n) { naive(a, b, c, n); }

template <int TILE> __device__ void tiled(In a, In b, Out c, int n) {
    __shared__ float left[TILE][TILE], right[TILE][TILE];
    int y = threadIdx.y, x = threadIdx.x, row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
    float sum = 0;
    for (int first = 0; first < n; first += TILE) {
        left[y][x] = a[row * n + first + x];
        right[y][x] = b[(first + y) * n + column];
        __syncthreads();
        for (int k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
        __syncthreads();
    }
    c[row * n + column] = sum;
}
KERNEL tiled_16(In a, In b, Out c, int n) { tiled<16>(a, b, c, n); }
KERNEL tiled_32(In a, In b, Out c, int n) { tiled<32>(a, b, c, n); }

KERNEL stencil(In from, Out to, int n) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    int z = blockIdx.z * blockDim.z + threadIdx.z;
    int i = (z * n + y) * n + x;
    if (x == 0 || y == 0 || z == 0 || x == n - 1 || y == n - 1 || z == n - 1) {
        to[i] = from[i];
    } else {
        float around = from[i - 1] + from[i + 1] + from[i - n] + from[i + n] + from[i - n * n] + from[i + n * n];
        to[i] = 0.4f * from[i] + 0.1f * around;
    }
}

KERNEL nbody(const float4* __restrict__ bodies, float3* __restrict__ pulls, int len) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float4 self = bodies[i];
    float3 pull = {0, 0, 0};
    for (int j = 0; j < len; j++) {
        float4 other = bodies[j];
        float dx = other.x - self.x, dy = other.y - self.y, dz = other.z - self.z;
        float inverse = 1.0f / sqrtf(dx * dx + dy * dy + dz * dz + 0.01f);
        float scale = other.w * inverse * inverse * inverse;
        pull.x += dx * scale;
        pull.y += dy * scale;
        pull.z += dz * scale;
    }
    pulls[i] = pull;
}

template <typename Index> __device__ void csr(Indices starts, Indices columns, In values, In x, Out y) {
    Index row = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0;
    for (Index at = starts[row], end = starts[row + 1]; at < end; at++) sum += values[at] * x[columns[at]];
    y[row] = sum;
}
KERNEL csr_32(Indices starts, Indices columns, In values, In x, Out y) { csr<int>(starts, columns, values, x, y); }
KERNEL csr_64(Indices starts, Indices columns, In values, In x, Out y) { csr<size_t>(starts, columns, values, x, y); }
