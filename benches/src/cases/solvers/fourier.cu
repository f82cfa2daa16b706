// The same algorithm as fourier.rs, with no bounds checks.

constexpr int STAGES = 9, N = 1 << STAGES;

extern "C" __global__ void fft512(float2* data) {
    __shared__ float2 tile[N];
    unsigned t = threadIdx.x;
    float2* row = data + size_t(blockIdx.x) * N;
    tile[__brev(t) >> (32 - STAGES)] = row[t];
    tile[__brev(t + N / 2) >> (32 - STAGES)] = row[t + N / 2];
#pragma unroll
    for (int stage = 0; stage < STAGES; stage++) {
        __syncthreads();
        unsigned half = 1u << stage, k = t % half, base = t / half * 2 * half;
        float sine, cosine;
        sincosf(-3.14159265358979f * k / half, &sine, &cosine);
        float2 a = tile[base + k], x = tile[base + k + half];
        float2 b = {x.x * cosine - x.y * sine, x.x * sine + x.y * cosine};
        tile[base + k] = {a.x + b.x, a.y + b.y};
        tile[base + k + half] = {a.x - b.x, a.y - b.y};
    }
    __syncthreads();
    row[t] = tile[t];
    row[t + N / 2] = tile[t + N / 2];
}
