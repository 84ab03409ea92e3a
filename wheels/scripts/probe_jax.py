"""Multiplies and solves on each GPU whose target is among the arguments, and prints a line for each GPU."""
import os
import sys

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import jax
import jax.numpy

# Asked for by name, it raises an error where JAX would fall back to the CPU.
for number, device in enumerate(jax.devices("gpu")):
    target = str(getattr(device, "compute_capability", "")).split(":")[0]
    if not target.startswith("gfx"):
        target = sys.argv[1]
    if target not in sys.argv[1:]:
        print("rocmup-skipped", number, target, flush=True)
        continue
    with jax.default_device(device):
        matrix = jax.numpy.ones((64, 64)) * 2
        if (matrix @ matrix).tolist() != [[256.0] * 64] * 64:
            sys.exit("the product of two matrices came out wrong on GPU %d (%s)" % (number, target))
        # The solvers are in the plugin's second wheel, which a jaxlib may not know by its name.
        if jax.numpy.linalg.solve(jax.numpy.eye(4) * 2, jax.numpy.ones((4, 4))).tolist() != [[0.5] * 4] * 4:
            sys.exit("a system of equations came out wrong on GPU %d (%s)" % (number, target))
    print("rocmup-ran", number, target, flush=True)
