import contextlib
import glob
from types import SimpleNamespace

from . import gpus

current = None


def devices(backend):
    if not glob.glob(gpus.SITE + "/jax_plugins/xla_rocm*") or not gpus.targets():
        raise RuntimeError("Unknown backend: 'gpu' requested")
    return [SimpleNamespace(compute_capability=target) for target in gpus.targets()]


@contextlib.contextmanager
def default_device(device):
    global current
    current = device.compute_capability
    yield
