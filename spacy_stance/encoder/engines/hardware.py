"""Selects the torch device, and the fastest precision on that device."""

import warnings

import torch

from spacy_stance.errors import InputError
from spacy_stance.records import Device, Precision

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def resolve_device(name: Device) -> torch.device:
    """Return the torch device for a `device` setting.

    Args:
        name: The setting. "auto" is a CUDA GPU if torch can compute on one, and otherwise the CPU.
            "auto" never selects Apple's MPS backend, which is untested.

    Raises:
        InputError: `name` is a GPU that is missing, or on which torch cannot compute.
    """
    if name == "auto" and not torch.cuda.is_available():
        return torch.device("cpu")
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError(
            "`device` is 'cuda', and torch finds no CUDA GPU. Install a CUDA build of torch and "
            "its driver, or set `device='cpu'`."
        )
    if name == "mps" and not torch.backends.mps.is_available():
        raise InputError("`device` is 'mps', and torch finds no Apple GPU. Set `device='cpu'`.")
    if name not in ("auto", "cuda"):
        return torch.device(name)
    try:
        _run_cuda_kernels()
    except (RuntimeError, torch.cuda.DeferredCudaCallError) as error:
        cause = str(error).partition("\n")[0]
        problem = f"torch cannot compute on this machine's CUDA GPU ({cause})."
        if name == "cuda":
            raise InputError(f"`device` is 'cuda', and {problem} Set `device='cpu'`.") from error
        warnings.warn(f"The model runs on the CPU, because {problem}", stacklevel=1)
        return torch.device("cpu")
    return torch.device("cuda")


def has_bf16(device: torch.device) -> bool:
    """Return whether a device supports bf16 natively. Emulated bf16 is slower than fp32.

    Args:
        device: The device to check.
    """
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)


def select_precision(device: torch.device, *, can_export: bool = True) -> Precision:
    """Return the precision that the setting "auto" resolves to.

    Args:
        device: The model's device.
        can_export: Whether the encoder can be exported to ONNX, which int8 requires.
    """
    if device.type in ("cuda", "mps"):
        return "fp16"
    if has_bf16(device):
        return "bf16"
    return "int8" if can_export else "fp32"


def _run_cuda_kernels() -> None:
    """Run test CUDA kernels, and raise an exception if the GPU is unusable.

    `torch.cuda.is_available` does not check whether torch has kernels for the GPU.
    """
    matrix = torch.ones(8, 8, dtype=torch.float16, device="cuda")
    (matrix @ matrix).sum().item()  # `item` synchronizes, which surfaces asynchronous errors
