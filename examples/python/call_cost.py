"""Times a call of `saxpy` on small PyTorch tensors, in turns with the launch of the same kernel in Triton."""

import statistics
import time
from collections.abc import Callable

import torch
import triton
import triton.language as tl

import falx_example

LEN = 1024
CALLS = 2000
ROUNDS = 15


@triton.jit  # type: ignore[untyped-decorator]
def triton_saxpy(a: float, x: tl.tensor, y: tl.tensor, length: int, block: tl.constexpr) -> None:
    at = tl.program_id(0) * block + tl.arange(0, block)
    inside = at < length
    tl.store(y + at, tl.load(y + at, mask=inside) + a * tl.load(x + at, mask=inside), mask=inside)


def microseconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    for _ in range(CALLS):
        call()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / CALLS * 1e6


def main() -> None:
    x = torch.ones(LEN, device="cuda")
    by_falx = torch.zeros_like(x)
    by_triton = torch.zeros_like(x)
    rounds = [
        (
            microseconds(lambda: falx_example.saxpy(2.0, x, by_falx)),
            microseconds(lambda: triton_saxpy[(1,)](2.0, x, by_triton, LEN, LEN)),
        )
        for _ in range(ROUNDS)
    ]
    for result in (by_falx, by_triton):
        if not bool((result == 2 * CALLS * ROUNDS).all()):
            raise SystemExit("a result is wrong")
    falx, peer = (statistics.median(times) for times in zip(*rounds, strict=True))
    print(f"{torch.cuda.get_device_name()}: falx {falx:.1f} us a call, Triton {peer:.1f} us, ratio {falx / peer:.2f}")


if __name__ == "__main__":
    main()
