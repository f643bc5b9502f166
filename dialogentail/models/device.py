"""Where a model runs."""

import torch
from torch.nn.attention import SDPBackend

from dialogentail.errors import InputError

# cuDNN's attention is left out: it compiles a plan for each new shape, and every batch here has one.
ATTENTION_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def pick_device(name: str = "auto") -> torch.device:
    """The device called `name`, or for ``auto`` the best one present."""
    present = ["cpu"]
    if torch.backends.mps.is_available():
        present = ["mps", *present]
    if torch.cuda.is_available():
        present = ["cuda", *(f"cuda:{index}" for index in range(torch.cuda.device_count())), *present]
    choice = present[0] if name.lower() == "auto" else name.lower()
    if choice not in present:
        raise InputError(f"there is no device {name!r} here", remedy=f"Use --device auto, {', '.join(present)}")
    return torch.device(choice)
