// The kernels that cudarc launches. TILE is defined by its caller.

extern "C" __global__ void triad(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ out,
                                 size_t n) {
    size_t i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = a[i] + 0.5f * b[i];
}

extern "C" __global__ void naive(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ out,
                                 size_t n) {
    size_t row = blockIdx.y * blockDim.y + threadIdx.y, column = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0;
    for (size_t k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + column];
    out[row * n + column] = sum;
}

extern "C" __global__ void tiled(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ out,
                                 size_t n) {
    __shared__ float left[TILE][TILE], right[TILE][TILE];
    unsigned y = threadIdx.y, x = threadIdx.x;
    size_t row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
    float sum = 0;
    for (size_t start = 0; start < n; start += TILE) {
        left[y][x] = a[row * n + start + x];
        right[y][x] = b[(start + y) * n + column];
        __syncthreads();
        for (int k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
        __syncthreads();
    }
    out[row * n + column] = sum;
}
