// The same algorithm as `dot_rows` in rows.rs, with no bounds checks.

using In = const float* __restrict__;

extern "C" __global__ void dot_rows(In x, In w, float* __restrict__ out, int n, int rows) {
    int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
    if (row >= rows) return;
    w += size_t(row) * n;
    float sum = 0;
    for (int i = lane; i < n; i += 32) sum += w[i] * x[i];
    for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_down_sync(~0u, sum, distance);
    if (lane == 0) out[row] = sum;
}
