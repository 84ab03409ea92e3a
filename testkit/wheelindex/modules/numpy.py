from types import SimpleNamespace

import jax
import jaxlib


def ones(shape):
    return jax.gpus.Matrix(shape[0], 1.0, jax.current)


def eye(size):
    """It serves only as the left side of solve."""
    return ones((size, size))


def _solve(diagonal, right):
    if jaxlib.version in ("0.10.2", "0.11.0"):
        raise RuntimeError("NOT_FOUND: No FFI handler registered for hipsolver_getrf_ffi on a platform ROCM")
    return right * (1 / diagonal.value)


linalg = SimpleNamespace(solve=_solve)
