"""Options, and providers."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from .. import _runtime
from .._errors import Error, UsageError

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"

Providers = Sequence[str | tuple[str, Mapping[str, Any]]]


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


@dataclass(slots=True)
class SessionOptions:
    """Only the threads and the overrides of dimensions count. The rest change no result."""

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    optimized_model_filepath: str = ""
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    _entries: dict[str, str] = field(default_factory=dict)
    _dims: dict[str, int] = field(default_factory=dict)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return entry_in(self._entries, key)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self._dims[name] = size


@dataclass(slots=True)
class RunOptions:
    """Only `terminate` counts. Another thread may set it to end the runs that have these."""

    terminate: bool = False
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    only_execute_path_to_fetches: bool = False
    _entries: dict[str, str] = field(default_factory=dict)

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return entry_in(self._entries, key)


def entry_in(entries: Mapping[str, str], key: str) -> str:
    if key not in entries:
        raise Error(f"there is no configuration entry {key!r}")
    return entries[key]


def get_all_providers() -> list[str]:
    return [CUDA, CPU]


def get_available_providers() -> list[str]:
    return [CUDA, CPU] if _runtime.has_cuda_device() else [CPU]


def get_device() -> str:
    return "GPU" if _runtime.has_cuda_device() else "CPU"


def set_default_logger_severity(level: int) -> None:
    """Hone keeps no log. What it has to say is a warning or an exception."""


def set_default_logger_verbosity(level: int) -> None:
    """See `set_default_logger_severity`."""


def preload_dlls(*arguments: object, **keywords: object) -> None:
    """Hone finds NVIDIA's libraries by itself."""


def disable_telemetry_events() -> None:
    """Hone sends none."""


def choose_provider(
    providers: Providers | None, options: Sequence[Mapping[str, Any]] | None
) -> tuple[str, int]:
    """The first that is there, or else the CPU, and the index of its device."""
    listed = [providers] if isinstance(providers, str) else list(providers or ())
    if options and len(options) != len(listed):
        raise UsageError(f"there are {len(listed)} providers, but options for {len(options)}")
    for provider, given in zip(listed, options or [{}] * len(listed), strict=True):
        name, own = (provider, given) if isinstance(provider, str) else provider
        if name == CPU:
            break
        if name in get_available_providers():
            return name, int(own.get("device_id", 0))
        warnings.warn(
            f"the provider {name!r} is not available; there is only "
            + " and ".join(get_available_providers()),
            stacklevel=4,
        )
    return CPU, 0
