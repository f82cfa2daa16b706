"""The package on an NVIDIA GPU. It needs PyTorch, CuPy and JAX."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import cupy
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import falx_example

# About a twentieth of a second on the device, so that work which is out of order shows.
DELAY = 100_000_000


@pytest.mark.parametrize("own_stream", [False, True])
def test_work_is_in_order_with_pytorchs_stream(own_stream: bool) -> None:
    with torch.cuda.stream(torch.cuda.Stream()) if own_stream else nullcontext():
        x = torch.zeros(1 << 24, device="cuda")
        y = torch.zeros_like(x)
        for turn in range(3):
            torch.cuda._sleep(DELAY)
            x.fill_(turn + 1)
            falx_example.saxpy(2.0, x, y)
            x.zero_()
            y += 1
        assert bool((y == 15).all())


@pytest.mark.parametrize("device", ["cuda", "cpu"])
def test_a_transposed_tensor_gives_a_tensor(device: str) -> None:
    scores = torch.randn(700, 300, device=device).T
    torch.testing.assert_close(falx_example.softmax(scores), scores.softmax(dim=1))


def test_results_outlive_their_calls_and_memory_stays_flat() -> None:
    scores = torch.randn(2048, 2048, device="cuda")
    first = falx_example.softmax(scores)
    free, _ = torch.cuda.mem_get_info()
    for _ in range(2000):
        falx_example.softmax(scores * 2)
    torch.testing.assert_close(first, scores.softmax(dim=1))
    assert free - torch.cuda.mem_get_info()[0] < 8 << 30


def test_pytorchs_mistakes_are_exceptions() -> None:
    table = torch.ones(3, device="cuda")
    with pytest.raises(RuntimeError, match=r"kernels\.rs:\d+:\d+.*the len is 3 but the index is 7"):
        falx_example.gather(table, torch.tensor([7], device="cuda"))
    with pytest.raises(ValueError, match="cpu:0"):
        falx_example.gather(table, torch.tensor([1]))
    with pytest.raises(TypeError, match="holds bfloat16"):
        falx_example.softmax(table.bfloat16())
    with pytest.raises(ValueError, match="resolve_neg"):
        falx_example.softmax(torch.ones(2, 2, dtype=torch.complex64, device="cuda").conj().imag)
    assert falx_example.gather(table, torch.tensor([2], device="cuda")).tolist() == [1.0]


@pytest.mark.parametrize("own_stream", [False, True])
def test_work_is_in_order_with_cupys_stream(own_stream: bool) -> None:
    with cupy.cuda.Stream(non_blocking=True) if own_stream else nullcontext():
        x = cupy.zeros(1 << 28, dtype=cupy.float32)
        y = cupy.zeros_like(x)
        for _ in range(20):
            x += 1
        falx_example.saxpy(2.0, x, y)
        x.fill(0)
        assert bool((y == 40).all())
        shares = falx_example.softmax(y[:12].reshape(4, 3).T)
        assert isinstance(shares, cupy.ndarray)
        assert shares.tolist() == [[0.25] * 4] * 3


def test_jax_is_read_and_never_written() -> None:
    scores = jnp.arange(12.0).reshape(3, 4)
    shares = falx_example.softmax(scores)
    assert type(shares) is type(scores)
    np.testing.assert_allclose(shares, jnp.exp(scores) / jnp.exp(scores).sum(axis=1, keepdims=True), rtol=1e-5)
    with pytest.raises(ValueError, match="read-only"):
        falx_example.iterate(scores, 1)


def test_two_libraries_meet_in_one_call() -> None:
    x = torch.zeros(1 << 20, device="cuda")
    y = cupy.zeros(1 << 20, dtype=cupy.float32)
    torch.cuda._sleep(DELAY)
    x += 3
    falx_example.saxpy(2.0, x, y)
    x.zero_()
    assert bool((y == 6).all())


def test_fifty_runs_exit_cleanly_with_work_in_flight() -> None:
    program = """
import falx_example, torch
scores = torch.randn(4096, 4096, device="cuda")
for _ in range(200):
    kept = falx_example.softmax(scores + 1)
"""

    def run(_: int) -> tuple[int, str]:
        ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
        return ended.returncode, ended.stderr

    with ThreadPoolExecutor(13) as pool:
        assert list(pool.map(run, range(50))) == [(0, "")] * 50
