"""Multiplies two matrices on each GPU whose target is among the arguments, and prints a line for each GPU."""
import sys

import torch

if not torch.cuda.is_available():
    sys.exit("PyTorch sees no GPU")
for number in range(torch.cuda.device_count()):
    # Early releases do not name the target.
    target = getattr(torch.cuda.get_device_properties(number), "gcnArchName", sys.argv[1]).split(":")[0]
    if target not in sys.argv[1:]:
        print("rocmup-skipped", number, target, flush=True)
        continue
    # Making the matrix runs PyTorch's own kernels, and the product runs those of ROCm's libraries.
    matrix = torch.ones(64, 64, device="cuda:%d" % number) * 2
    if (matrix @ matrix).cpu().tolist() != [[256.0] * 64] * 64:
        sys.exit("the product of two matrices came out wrong on GPU %d (%s)" % (number, target))
    print("rocmup-ran", number, target, flush=True)
