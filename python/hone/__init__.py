"""Hone, an auto-tuning tensor compiler for ONNX models.

hone.tune("model.onnx", time="2m", output="model.so")
outputs = hone.load("model.so").run({"image": image})
"""

from . import _runtime
from ._compiler import Compilation, Kernel, ModelFlags, Speedup, Task, Tuning, compile, tune
from ._errors import Error, UsageError
from ._inference_session import InferenceSession, NodeArg
from ._model import Model, Port, load
from ._runtime import DeviceTensor

__version__: str = _runtime.version

__all__ = [
    "Compilation",
    "DeviceTensor",
    "Error",
    "InferenceSession",
    "Kernel",
    "Model",
    "ModelFlags",
    "NodeArg",
    "Port",
    "Speedup",
    "Task",
    "Tuning",
    "UsageError",
    "compile",
    "load",
    "tune",
]
