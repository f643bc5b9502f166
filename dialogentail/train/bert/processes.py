"""The processes of a run, their devices and their precision."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs

from dialogentail.errors import InputError
from dialogentail.models.device import pick_device


@contextmanager
def joined(*, cpu: bool) -> Iterator[Accelerator]:
    """Work with the other processes, if ``torchrun`` started any. Only the first of them gives notices."""
    device = "cpu" if cpu else pick_device().type
    precision = "no"
    if device == "cuda":
        precision = "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    # Some encoders hold weights that classification never touches.
    parallel = DistributedDataParallelKwargs(find_unused_parameters=True, broadcast_buffers=False)
    accelerator = Accelerator(cpu=device == "cpu", mixed_precision=precision, kwargs_handlers=[parallel])
    if not accelerator.is_main_process:
        logging.getLogger("dialogentail").setLevel(logging.ERROR)
    try:
        yield accelerator
        accelerator.wait_for_everyone()
    except torch.OutOfMemoryError as error:
        remedy = "Raise --gradient_accumulation_steps, or lower --eval_batch_size or --max_seq_length"
        raise InputError("the device ran out of memory", remedy=remedy) from error
    finally:
        accelerator.end_training()


def describe_hardware(accelerator: Accelerator) -> str:
    device = accelerator.device
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    precision = "fp32" if accelerator.mixed_precision == "no" else accelerator.mixed_precision
    return f"{accelerator.num_processes} x {name} ({precision})"
