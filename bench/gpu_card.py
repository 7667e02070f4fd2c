"""The first GPU through CUDA's driver, and Hone's models on its memory. Both can be emulated."""

from __future__ import annotations

import ctypes as c
import statistics
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from engine import Array, Tensors

DEFAULT_STREAM = c.c_void_p(1)
DLPACK_CUDA = 2


class Card:
    def __init__(self, head_start_bytes: int) -> None:
        """Before each timing it clears so many bytes, while the host queues the runs."""
        self.driver = c.CDLL("libcuda.so.1")
        self.call("cuInit", 0)
        self.call("cuCtxPushCurrent_v2", self.make("cuDevicePrimaryCtxRetain", 0))
        self.events = [self.make("cuEventCreate", 0) for _ in range(2)]
        self.head_start_bytes = c.c_size_t(head_start_bytes)
        self.head_start = self.make("cuMemAlloc_v2", self.head_start_bytes)

    def call(self, function: str, *arguments: object) -> None:
        if status := getattr(self.driver, function)(*arguments):
            raise RuntimeError(f"{function} gave the error {status}")

    def make(self, function: str, *arguments: object) -> c.c_void_p:
        handle = c.c_void_p()
        self.call(function, c.byref(handle), *arguments)
        return handle

    def copy(self, array: Array, address: c.c_void_p, *, to_device: bool) -> None:
        size = c.c_size_t(array.nbytes)
        pinned = self.make("cuMemHostAlloc", size, 0)
        c.memmove(pinned, array.ctypes.data, array.nbytes)
        ends = (address, pinned) if to_device else (pinned, address)
        self.call("cuMemcpyAsync", *ends, size, DEFAULT_STREAM)
        self.call("cuStreamSynchronize", DEFAULT_STREAM)
        c.memmove(array.ctypes.data, pinned, array.nbytes)
        self.call("cuMemFreeHost", pinned)

    def seconds_of(self, run: Callable[[], object], runs: int) -> float:
        """The time of one among several runs that are queued on the default stream."""
        times = []
        # Drivers before CUDA 12.8 have only its first version.
        elapsed_time = "cuEventElapsedTime" + "_v2" * hasattr(self.driver, "cuEventElapsedTime_v2")
        for _ in range(3):
            self.call("cuMemsetD8Async", self.head_start, 0, self.head_start_bytes, DEFAULT_STREAM)
            run()
            self.call("cuEventRecord", self.events[0], DEFAULT_STREAM)
            for _ in range(runs):
                run()
            self.call("cuEventRecord", self.events[1], DEFAULT_STREAM)
            self.call("cuStreamSynchronize", DEFAULT_STREAM)
            milliseconds = c.c_float()
            self.call(elapsed_time, c.byref(milliseconds), *self.events)
            times.append(milliseconds.value / 1000 / runs)
        return statistics.median(times)


class DeviceModel:
    """A compiled model with one output, whose tensors stay on the card until it is closed."""

    def __init__(
        self, card: Card, runtime: Path, library: Path, inputs: Sequence[Array], output: Array
    ) -> None:
        self.card, self.api, self.output = card, c.CDLL(str(runtime)), np.zeros_like(output)
        self.api.hone_last_error.restype = c.c_char_p
        self.api.hone_model_load.restype = self.api.hone_context_create.restype = c.c_void_p
        self.model = c.c_void_p(self.api.hone_model_load(bytes(library)))
        self.context = c.c_void_p(self.model.value and self.api.hone_context_create(self.model, 0))
        self.check(not self.context or self.api.hone_use_stream(self.context, DEFAULT_STREAM))
        self.inputs, self.outputs = Tensors(inputs), Tensors([self.output])
        self.addresses = []
        for tensors in (self.inputs, self.outputs):
            for array, described in zip(tensors.arrays, tensors.described, strict=True):
                self.addresses.append(card.make("cuMemAlloc_v2", c.c_size_t(array.nbytes)))
                card.copy(array, self.addresses[-1], to_device=True)
                described.data, described.device_type = self.addresses[-1], DLPACK_CUDA

    def check(self, failed: int) -> None:
        if failed:
            raise RuntimeError(self.api.hone_last_error().decode())

    def run(self) -> None:
        inputs, outputs = self.inputs.described, self.outputs.described
        self.check(self.api.hone_run(self.context, inputs, len(inputs), outputs, 1))

    def result(self) -> Array:
        self.run()
        self.card.copy(self.output, self.addresses[-1], to_device=False)
        return self.output

    def close(self) -> None:
        self.api.hone_context_free(self.context)
        self.api.hone_model_free(self.model)
        for address in self.addresses:
            self.card.call("cuMemFree_v2", address)
