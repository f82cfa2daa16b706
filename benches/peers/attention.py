"""Times PyTorch's flash attention on the shapes of `falx-bench tiles/attention`, and counts its operations alike."""

import statistics
import time

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

TIMES = 10


def seconds(queries, keys, values):
    start = time.perf_counter()
    for _ in range(TIMES):
        torch.nn.functional.scaled_dot_product_attention(queries, keys, values, is_causal=True)
    torch.cuda.synchronize()
    return time.perf_counter() - start


for shape in [(8, 12, 1024, 64), (4, 16, 4096, 128)]:
    batch, heads, length, width = shape
    inputs = [(torch.rand(shape, device="cuda") - 0.5).bfloat16() for _ in range(3)]
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        samples = [seconds(*inputs) for _ in range(16)][1:]
    operations = 2 * TIMES * batch * heads * length * length * width
    print(f"{shape}: {operations / statistics.median(samples) / 1e12:.0f} TFLOP/s")
