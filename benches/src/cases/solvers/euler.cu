// The same algorithm as euler.rs, with no bounds checks.

constexpr double GAMMA = 1.4;

struct alignas(16) State {
    double of[4];
};

template <int AXIS> __device__ State flux(State s, double& speed) {
    double p = (GAMMA - 1) * (s.of[3] - 0.5 * (s.of[1] * s.of[1] + s.of[2] * s.of[2]) / s.of[0]);
    double v = s.of[1 + AXIS] / s.of[0];
    State f;
    for (int k = 0; k < 4; k++) f.of[k] = s.of[k] * v;
    f.of[1 + AXIS] += p;
    f.of[3] += p * v;
    speed = fabs(v) + sqrt(GAMMA * p / s.of[0]);
    return f;
}

template <int AXIS> __device__ State rusanov(State l, State r) {
    double sl, sr;
    State fl = flux<AXIS>(l, sl), fr = flux<AXIS>(r, sr), f;
    for (int k = 0; k < 4; k++) f.of[k] = 0.5 * (fl.of[k] + fr.of[k] - fmax(sl, sr) * (r.of[k] - l.of[k]));
    return f;
}

extern "C" __global__ void euler_step(double ratio, const State* __restrict__ u, State* __restrict__ next, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y * blockDim.y + threadIdx.y;
    if (i >= n || j >= n) return;
    State c = u[j * n + i];
    State w = rusanov<0>(u[j * n + max(i - 1, 0)], c), e = rusanov<0>(c, u[j * n + min(i + 1, n - 1)]);
    State s = rusanov<1>(u[max(j - 1, 0) * n + i], c), t = rusanov<1>(c, u[min(j + 1, n - 1) * n + i]);
    for (int k = 0; k < 4; k++) c.of[k] -= ratio * (e.of[k] - w.of[k] + t.of[k] - s.of[k]);
    next[j * n + i] = c;
}
