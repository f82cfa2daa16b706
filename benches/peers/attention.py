"""Compares `falx-bench tiles/attention` with PyTorch's flash attention, in turns.

    python3 benches/peers/attention.py [path of falx-bench]

With no path, cargo builds and runs it. Both sides time the same bursts on the same shapes, and count operations alike.
"""

import json
import pathlib
import statistics
import subprocess
import sys
import time

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

ROUNDS = 3
SAMPLES = 31
TIMES = 10
TARGET = 1.0

Shape = tuple[int, ...]


def falx_rates() -> dict[Shape, float]:
    """TFLOP/s by shape. The benchmark checks its own results."""
    manifest = pathlib.Path(__file__).parent.parent / "Cargo.toml"
    program = sys.argv[1:] or ["cargo", "run", "--quiet", "--release", "--manifest-path", str(manifest), "--"]
    command = [*program, "--json", "--device", "cuda", "tiles/attention"]
    rows = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)["rows"]
    return {tuple(map(int, row["name"].rpartition("-")[2].split("x"))): row["falx"]["median"] for row in rows}


def seconds(queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor) -> float:
    start = time.perf_counter()
    for _ in range(TIMES):
        torch.nn.functional.scaled_dot_product_attention(queries, keys, values, is_causal=True)
    torch.cuda.synchronize()
    return time.perf_counter() - start


def pytorch_rate(shape: Shape) -> float:
    batch, heads, length, width = shape
    inputs = [(torch.rand(shape, device="cuda") - 0.5).bfloat16() for _ in range(3)]
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        seconds(*inputs)
        samples = [seconds(*inputs) for _ in range(SAMPLES)]
    return 2 * TIMES * batch * heads * length * length * width / statistics.median(samples) / 1e12


def main() -> None:
    rates: dict[Shape, list[tuple[float, float]]] = {}
    for _ in range(ROUNDS):
        for shape, rate in falx_rates().items():
            rates.setdefault(shape, []).append((rate, pytorch_rate(shape)))
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, medians of {ROUNDS} rounds")
    for shape, pairs in rates.items():
        falx, pytorch = map(statistics.median, zip(*pairs))
        verdict = "met" if falx >= TARGET * pytorch else "MISS"
        print(
            f"{shape}: falx {falx:.0f} TFLOP/s, PyTorch {pytorch:.0f}, ratio {falx / pytorch:.2f} >= {TARGET} {verdict}"
        )


if __name__ == "__main__":
    main()
