"""The package on the CPU, with NumPy's arrays."""

import subprocess
import sys
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

import falx_example

Floats = NDArray[np.float32]


def noise(*shape: int) -> Floats:
    return np.random.default_rng(7).standard_normal(shape, dtype=np.float32)


def softmax(scores: Floats) -> Floats:
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def test_an_array_has_been_written_in_place_when_the_call_returns() -> None:
    x = noise(1 << 20)
    y = np.ones_like(x)
    falx_example.saxpy(2.0, x, y)
    assert np.array_equal(y, 1 + 2 * x)


@pytest.mark.parametrize(
    "view",
    [
        lambda a: a,
        lambda a: a.T,
        lambda a: a[3:20:4, 1::3],
        lambda a: np.broadcast_to(a[2], (5, 300)),
        lambda a: a[:1, ::-1][:, :1],
        lambda a: a[:0],
        lambda a: a[::-1, ::-3],
    ],
    ids=["contiguous", "transposed", "stepped", "read-only", "one element", "empty", "reversed"],
)
def test_any_strides_give_a_new_array_of_the_same_library(view: Callable[[Floats], Floats]) -> None:
    scores = view(noise(40, 300))
    shares = falx_example.softmax(scores)
    assert isinstance(shares, np.ndarray)
    assert shares.flags.writeable
    np.testing.assert_allclose(shares, softmax(scores), rtol=1e-5)


def test_any_byte_but_zero_is_true_and_a_write_skips_the_gaps() -> None:
    values = np.zeros((2, 4), np.float32)
    falx_example.masked_fill(values[:, 1::2], np.array([[0, 1], [2, 255]], np.uint8).view(bool), 7.0)
    assert values.tolist() == [[0, 0, 0, 7], [0, 7, 0, 7]]


def test_a_returned_tensor_of_no_library_can_be_passed_back() -> None:
    class Bare:
        def __dlpack__(self, **options: Any) -> Any:
            return np.ones((1, 2), np.float32).__dlpack__(**options)

        def __dlpack_device__(self) -> tuple[int, int]:
            return (1, 0)

        def __array_namespace__(self) -> type["Bare"]:
            return Bare

        @staticmethod
        def from_dlpack(tensor: Any) -> Any:
            return tensor

    shares: Any = falx_example.softmax(falx_example.softmax(Bare()))
    assert np.from_dlpack(shares).tolist() == [[0.5, 0.5]]


def test_a_library_from_before_dlpack_1_is_understood() -> None:
    class Old:
        def __init__(self, array: Any) -> None:
            self.array = array

        def __dlpack__(self, stream: None = None) -> Any:
            return self.array.__dlpack__()

        def __dlpack_device__(self) -> tuple[int, int]:
            return (1, 0)

        def __array_namespace__(self) -> type["Old"]:
            return Old

        @staticmethod
        def from_dlpack(tensor: Any) -> "Old":
            return Old(np.from_dlpack(Old(tensor)))

    scores = noise(3, 5)
    np.testing.assert_allclose(falx_example.softmax(Old(scores)).array, softmax(scores), rtol=1e-5)


def test_a_fault_names_its_line_of_rust_and_later_calls_work() -> None:
    table = noise(3)
    with pytest.raises(RuntimeError, match=r"kernels\.rs:\d+:\d+.*the len is 3 but the index is 7"):
        falx_example.gather(table, np.array([0, 7]))
    assert np.array_equal(falx_example.gather(table, np.array([[2], [0]])), table[[[2], [0]]])


def leave_a_fault() -> None:
    falx_example.masked_fill(noise(1, 2), np.ones((1, 1), bool), 0.0)


def test_a_fault_that_was_not_waited_for_is_raised_in_its_own_thread() -> None:
    with ThreadPoolExecutor(1) as other:
        other.submit(leave_a_fault).result()
        assert falx_example.softmax(noise(1, 1)).tolist() == [[1.0]]
        with pytest.raises(RuntimeError, match="`masked_fill` faulted"):
            other.submit(falx_example.softmax, noise(1, 1)).result()


def test_a_fault_is_not_spent_on_an_argument_of_the_wrong_type() -> None:
    leave_a_fault()
    with pytest.raises(TypeError, match="holds float64"):
        falx_example.softmax(np.ones((1, 1)))
    with pytest.raises(RuntimeError, match="`masked_fill` faulted"):
        falx_example.softmax(noise(1, 1))


def test_a_wrong_argument_says_what_is_wrong() -> None:
    x = noise(8)
    with pytest.raises(TypeError, match="holds float64, but float32 is needed"):
        falx_example.saxpy(1.0, np.zeros(8), x)
    with pytest.raises(TypeError, match="not a `list`"):
        falx_example.saxpy(1.0, [0.0] * 8, x)
    with pytest.raises(ValueError, match="read-only"):
        falx_example.saxpy(1.0, x, np.broadcast_to(x[:1], 8))
    with pytest.raises(ValueError, match="make it contiguous"):
        falx_example.saxpy(1.0, noise(16)[::2], x)
    with pytest.raises(ValueError, match=r"negative stride.*copy\(\)"):
        falx_example.saxpy(1.0, noise(8), x[::-1])
    with pytest.raises(ValueError, match="not aligned to 4 bytes; pass a copy"):
        falx_example.saxpy(1.0, np.zeros(33, np.uint8)[1:].view(np.float32), x)
    for strides in [(0, 4), (4, 4)]:
        with pytest.raises(ValueError, match="name some elements twice"):
            falx_example.masked_fill(as_strided(x, (3, 3), strides), np.ones((3, 3), bool), 0.0)
    with pytest.raises(ValueError, match=r"shape \[8\], but one of 2 dimensions"):
        falx_example.softmax(x)
    with pytest.raises(ValueError, match="overlaps another"):
        falx_example.saxpy(1.0, x[1:], x[:-1])
    assert np.array_equal(x, noise(8))


def test_a_tensor_on_another_kind_of_device_is_refused() -> None:
    class OnRocm:
        def __dlpack_device__(self) -> tuple[int, int]:
            return (10, 0)

    with pytest.raises(ValueError, match="move it to CUDA or the CPU"):
        falx_example.softmax(OnRocm())


def test_an_argument_has_been_let_go_when_the_call_returns_on_any_thread() -> None:
    def is_kept() -> bool:
        x = noise(8)
        alive = weakref.ref(x)
        falx_example.saxpy(1.0, x, noise(8))
        del x
        return alive() is not None

    assert not is_kept()
    with ThreadPoolExecutor(1) as other:
        assert not other.submit(is_kept).result()


def test_other_threads_run_during_a_wait() -> None:
    # With so long an interval, this thread runs again only when the other gives the GIL up.
    values = np.full(1, 0.3, dtype=np.float32)
    falx_example.iterate(values, 0)
    worker = threading.Thread(target=falx_example.iterate, args=(values, 100_000_000))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        worker.start()
        meanwhile = float(values[0])
        worker.join()
    finally:
        sys.setswitchinterval(interval)
    assert (meanwhile, float(values[0])) == pytest.approx((0.3, 0.6))


def run(program: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False, timeout=120)


def test_the_fault_of_a_thread_that_has_ended_is_printed_and_troubles_no_other() -> None:
    ended = run("""
import threading, time, falx_example, numpy as np
for width in [1, 2]:
    thread = threading.Thread(
        target=falx_example.masked_fill, args=(np.ones((1, 2), np.float32), np.ones((1, width), bool), 0.0)
    )
    thread.start()
    thread.join()
    time.sleep(0.1)  # The second thread gets the queue of the first only once the system has ended that.
""")
    assert ended.stderr.startswith("falx: nobody asked about this failure: kernel `masked_fill` faulted")
    assert (ended.returncode, ended.stderr.count("faulted")) == (0, 1)


def test_a_forked_child_keeps_its_arrays_and_is_told_how_to_call() -> None:
    ended = run("""
import os, falx_example, numpy as np
shares = falx_example.softmax(np.ones((1, 2), np.float32))
if os.fork() == 0:
    print(shares.tolist())
    falx_example.softmax(shares)
os.wait()
""")
    assert ended.stdout == "[[0.5, 0.5]]\n"
    assert 'get_context("spawn")' in ended.stderr


def test_python_exits_cleanly_while_a_thread_is_still_calling() -> None:
    program = """
import threading, falx_example, numpy as np
called = threading.Event()
def work():
    while True:
        falx_example.softmax(np.ones((64, 64), np.float32))
        called.set()
threading.Thread(target=work, daemon=True).start()
called.wait()
"""
    for _ in range(5):
        ended = run(program)
        assert (ended.returncode, ended.stderr) == (0, "")
