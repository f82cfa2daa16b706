// The same algorithms as neighbours.rs and lookup.rs, with no bounds checks.

#define KERNEL extern "C" __global__ void

template <typename T> using In = const T* __restrict__;

KERNEL pair_forces(In<float4> atoms, In<int> counts, In<int> list, float3* __restrict__ forces, int len) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= len) return;
    float4 here = atoms[i];
    float3 force = {0, 0, 0};
    int count = counts[i];
#pragma unroll 4
    for (int k = 0; k < count; k++) {
        float4 other = atoms[list[k * len + i]];
        float dx = here.x - other.x, dy = here.y - other.y, dz = here.z - other.z;
        float squared = dx * dx + dy * dy + dz * dz;
        if (squared < 2.5f * 2.5f) {
            float inverse = 1.0f / squared, sixth = inverse * inverse * inverse;
            float scale = 48.0f * other.w * sixth * (sixth - 0.5f) * inverse;
            force.x += scale * dx;
            force.y += scale * dy;
            force.z += scale * dz;
        }
    }
    forces[i] = force;
}

KERNEL look_up(In<float> neutrons, In<int> starts, In<int> nuclides, In<float> energies, In<float4> table,
               float4* __restrict__ out, int points, int len) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= len) return;
    int material = i / 256 % 12;
    float energy = neutrons[i];
    float4 total = {0, 0, 0, 0};
    for (int at = starts[material], end = starts[material + 1]; at < end; at++) {
        int first = nuclides[at] * points;
        const float* grid = energies + first;
        unsigned low = 0, high = points - 1;
        while (low + 1 < high) {
            unsigned middle = (low + high) / 2;
            if (grid[middle] <= energy) {
                low = middle;
            } else {
                high = middle;
            }
        }
        float fraction = (energy - grid[low]) / (grid[low + 1] - grid[low]);
        float4 below = table[first + low], above = table[first + low + 1];
        total.x += below.x + fraction * (above.x - below.x);
        total.y += below.y + fraction * (above.y - below.y);
        total.z += below.z + fraction * (above.z - below.z);
        total.w += below.w + fraction * (above.w - below.w);
    }
    out[i] = total;
}
