"""The package on the CPU, with PyTorch's tensors."""

from typing import Any

import numpy as np
import pytest
import torch

import falx_example


@pytest.mark.parametrize("how", ["data", "set_"])
def test_a_tensor_keeps_its_memory_when_it_is_given_other_memory_during_the_call(how: str) -> None:
    # So large that the system takes the memory back as soon as it is freed.
    table = torch.full((1 << 24,), 3.0)

    class Indices:
        """It is taken after the table."""

        def __dlpack__(self, **options: Any) -> Any:
            if how == "data":
                table.data = torch.zeros(1)
            else:
                table.set_()
            return np.array([1 << 23]).__dlpack__(**options)

        def __dlpack_device__(self) -> tuple[int, int]:
            return (1, 0)

    assert falx_example.gather(table, Indices()).tolist() == [3.0]


def test_a_parameter_is_written_in_place_through_a_broadcast_mask() -> None:
    weights = torch.nn.Parameter(torch.zeros(2, 2))
    falx_example.masked_fill(weights.T, torch.tensor([True, False]).expand(2, 2), 1.0)
    assert weights.tolist() == [[1.0, 1.0], [0.0, 0.0]]


def test_a_tensor_whose_memory_does_not_hold_its_values_is_refused() -> None:
    with pytest.raises(ValueError, match="resolve_neg"):
        falx_example.softmax(torch.ones(2, 2, dtype=torch.complex64).conj().imag)
    freed = torch.ones(2, 2)
    freed.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match="no memory"):
        falx_example.softmax(freed)
