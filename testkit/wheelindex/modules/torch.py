from types import SimpleNamespace

from . import gpus, version

__version__ = version.__version__
_targets = gpus.targets() if version.hip else []
cuda = SimpleNamespace(
    is_available=lambda: bool(_targets),
    device_count=lambda: len(_targets),
    get_device_properties=lambda number: SimpleNamespace(gcnArchName=_targets[number] + ":xnack-"),
)


def ones(rows, columns, device):
    return gpus.Matrix(rows, 1.0, _targets[int(device.split(":")[1])])
