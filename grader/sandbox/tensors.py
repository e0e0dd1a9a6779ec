"""PyTorch's tensors as plain parts, with gradients that flow from one process into the other.

A tensor that was computed from others crosses with its leaves (the tensors that gradients end
at) and a function that gives their gradients. The copy's backward pass calls that function.
"""

import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import numpy as np

LEAVES_WITHHELD = "withheld"


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return bool(torch and isinstance(value, torch.Tensor))


def is_parameter(value: object) -> bool:
    return is_tensor(value) and isinstance(value, sys.modules["torch"].nn.Parameter)


def is_jax_array(value: object) -> bool:
    jax = sys.modules.get("jax")
    return bool(
        jax
        and isinstance(value, jax.Array)
        and not isinstance(value, jax.core.Tracer)
        and isinstance(getattr(value, "dtype", None), np.dtype)  # A random key's is not.
    )


def layer_names(kind: type) -> list[str]:
    """The nearest of PyTorch's own layers that it derives from, if there is one."""
    return [b.__name__ for b in kind.__mro__ if b.__module__.startswith("torch.nn.modules.")][:1]


def layer_class(names: list[str]) -> type | None:
    nn = sys.modules.get("torch.nn")
    found = vars(nn).get(names[0]) if nn and names else None
    return found if nn and isinstance(found, type) and issubclass(found, nn.Module) else None


def is_grad_off() -> bool:
    torch = sys.modules.get("torch")
    return bool(torch and not torch.is_grad_enabled())


def grad_off(off: bool) -> AbstractContextManager[Any]:
    torch = sys.modules.get("torch")
    return torch.no_grad() if torch and off else nullcontext()


def as_array(tensor: Any) -> Any:
    tensor = tensor.detach().to_dense()
    try:
        return tensor.numpy(force=True)
    except TypeError:  # NumPy has no bfloat16.
        return tensor.float().numpy()


def parts_of(tensor: Any) -> tuple[Any, str, bool, bool]:
    dtype = str(tensor.dtype).removeprefix("torch.")
    return as_array(tensor), dtype, tensor.requires_grad, is_parameter(tensor)


def links_of(tensor: Any, may_cross: Callable[[object], bool]) -> tuple[object, ...]:
    """A leaf's gradient; or the leaves of a computed tensor, and its backward pass."""
    if tensor.grad_fn is None:
        return (tensor.grad,)
    leaves, seen, waiting = [], set(), [tensor.grad_fn]
    while waiting:
        if (step := waiting.pop()) is not None and step not in seen:
            seen.add(step)
            leaves += [step.variable] if type(step).__name__ == "AccumulateGrad" else []
            waiting += [earlier for earlier, _ in step.next_functions]
    leaves = list(filter(may_cross, leaves))

    def backward(gradient: Any) -> Any:
        grad = sys.modules["torch"].autograd.grad
        return grad(tensor, leaves, gradient, retain_graph=True, allow_unused=True)

    named = [getattr(leaf, "stands_for", leaf) for leaf in leaves]
    return (None, backward, *named) if leaves else (None, LEAVES_WITHHELD)


def build(
    array: Any,
    dtype: str,
    requires_grad: bool,
    parameter: bool,
    grad: Any = None,
    backward: Any = None,
    *leaves: Any,
) -> Any:
    import torch

    if not isinstance(kind := vars(torch)[dtype], torch.dtype):
        raise TypeError("not a tensor's type")
    tensor = torch.from_numpy(array).to(kind)
    if leaves:
        with torch.enable_grad():
            return _bridge().apply([tensor], backward, *leaves)
    if backward == LEAVES_WITHHELD:  # It was computed, so it may be changed in place. No leaf may.
        with torch.enable_grad():
            tensor.stands_for = tensor.requires_grad_().clone()
        return tensor.stands_for
    tensor = torch.nn.Parameter(tensor, requires_grad) if parameter else tensor
    tensor.requires_grad_(requires_grad).grad = grad
    return tensor


def overwrite(tensor: Any, fresh: Any) -> None:
    if (tensor.shape, tensor.dtype) == (fresh.shape, fresh.dtype) and 0 not in tensor.stride():
        tensor.data.copy_(fresh.data)
    else:
        tensor.data = fresh.data
    if tensor.is_leaf and fresh.is_leaf:
        tensor.requires_grad_(fresh.requires_grad).grad = fresh.grad


@cache
def _bridge() -> Any:
    import torch

    class OtherProcess(torch.autograd.Function):  # type: ignore[misc]
        @staticmethod
        def forward(context: Any, result: Sequence[Any], backward: Any, *leaves: Any) -> Any:
            context.gradients = backward
            return result[0]

        @staticmethod
        def backward(context: Any, *gradients: Any) -> Any:
            return None, None, *context.gradients(gradients[0])

    return OtherProcess
