"""What the stand-ins for PyTorch and JAX know of GPUs. They read the simulated driver's topology."""
import glob
import os
import re

SITE = os.path.dirname(os.path.dirname(__file__))


def targets():
    if os.path.exists("/dev/dxg"):
        return ["gfx1100"] if os.path.exists(SITE + "/_rocm_sdk_core/lib/librocdxg.so") else []
    found = []
    for node in sorted(glob.glob("/sys/class/kfd/kfd/topology/nodes/*/properties")):
        match = re.search(r"gfx_target_version ([1-9]\d*)", open(node).read())
        if match and os.access("/dev/kfd", os.W_OK):
            number = int(match.group(1))
            parts = (number // 10000, number // 100 % 100, number % 100)
            override = os.environ.get("HSA_OVERRIDE_GFX_VERSION")
            found.append("gfx%d%d%x" % (tuple(map(int, override.split("."))) if override else parts))
    visible = os.environ.get("HIP_VISIBLE_DEVICES")
    return [found[int(number)] for number in visible.split(",")] if visible else found


class Matrix:
    """A square matrix with one value throughout. As on a real GPU, nothing fails before the first kernel."""

    def __init__(self, size, value, target):
        self.size, self.value, self.target = size, value, target

    def __mul__(self, factor):
        return Matrix(self.size, self.value * factor, self.target)

    def __matmul__(self, other):
        kernels = ("_rocm_sdk_libraries/.kpack/blas_lib_%s.kpack", "torch/lib/rocblas/library/TensileLibrary_lazy_%s.dat")
        if not any(os.path.exists(os.path.join(SITE, name % self.target)) for name in kernels):
            raise RuntimeError("HIP error: hipErrorInvalidImage")
        error = float(os.environ.get("STAND_IN_ERROR", 0))
        return Matrix(self.size, self.value * other.value * self.size + error, self.target)

    def cpu(self):
        return self

    def tolist(self):
        return [[self.value] * self.size] * self.size
