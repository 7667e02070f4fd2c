"""Hone, an auto-tuning tensor compiler for ONNX models.

hone.tune("model.onnx", time="2m", output="model.so")
outputs = hone.load("model.so").run({"image": image})
"""

from . import _runtime
from ._compiler import Compilation, Kernel, ModelFlags, Speedup, Task, Tuning, compile, tune
from ._errors import Error, Refusal, UsageError
from ._model import Model, Port, load
from ._onnxruntime.options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    disable_telemetry_events,
    get_all_providers,
    get_available_providers,
    get_device,
    preload_dlls,
    set_default_logger_severity,
    set_default_logger_verbosity,
)
from ._onnxruntime.session import InferenceSession, ModelMetadata, NodeArg
from ._onnxruntime.values import IOBinding, OrtValue
from ._runtime import DeviceTensor

__version__: str = _runtime.version

__all__ = [
    "Compilation",
    "DeviceTensor",
    "Error",
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "Kernel",
    "Model",
    "ModelFlags",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "Port",
    "Refusal",
    "RunOptions",
    "SessionOptions",
    "Speedup",
    "Task",
    "Tuning",
    "UsageError",
    "compile",
    "disable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "load",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "tune",
]
