"""What Triton takes from PyTorch, from HIP instead: a current device, and arrays in its memory.

Compiling, loading and launching stay Triton's own.
"""
# mypy: allow-subclassing-any

import ctypes
import os
from typing import Any

import numpy as np
import triton.language as tl
from triton.backends.amd.driver import HIPDriver, HIPLauncher, HIPUtils

HIP = ctypes.CDLL(os.path.join(os.environ["ROCM_PATH"], "lib/libamdhip64.so"))
TO_DEVICE, TO_HOST = 1, 2


def check(status: int) -> None:
    if status:
        raise RuntimeError(f"HIP error {status}")


class Driver(HIPDriver):
    def __init__(self) -> None:
        # The base class's constructor imports torch.
        self.utils = HIPUtils()
        self.launcher_cls = HIPLauncher

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, _device: int) -> int:
        return 0


class DeviceArray:
    """A copy of a NumPy array on the GPU, which a Triton kernel takes as a pointer."""

    def __init__(self, array: Any) -> None:
        self.host = np.array(array, order="C")
        self.dtype = getattr(tl, self.host.dtype.name)
        self.pointer = ctypes.c_void_p()
        self.size = ctypes.c_size_t(self.host.nbytes)
        check(HIP.hipMalloc(ctypes.byref(self.pointer), self.size))
        check(HIP.hipMemcpy(self.pointer, self.host.ctypes, self.size, TO_DEVICE))

    def __del__(self) -> None:
        check(HIP.hipFree(self.pointer))

    def data_ptr(self) -> int | None:
        return self.pointer.value

    def ptr_range(self) -> int:
        """The size in bytes. Below 2 GiB, as with a torch tensor, Triton uses buffer instructions."""
        return self.size.value

    def read(self) -> Any:
        check(HIP.hipMemcpy(self.host.ctypes, self.pointer, self.size, TO_HOST))
        return self.host.copy()
