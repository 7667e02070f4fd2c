"""Tunes and compiles one ONNX model with TVM MetaSchedule, for metaschedule.py.

It writes FOLDER/model.so, and FOLDER/counts.json with what was measured. The search has
MetaSchedule's default settings, a target that names this processor and the thread count, and
weights that are repacked at compile time. TVM_NUM_THREADS gives the thread count.
"""

from __future__ import annotations

import argparse
import json
import os
import sys
import time
from pathlib import Path
from types import ModuleType
from typing import Any

import onnx
import tvm
from tvm import relax
from tvm.ir.utils import derived_object
from tvm.relax.frontend.onnx import from_onnx
from tvm.s_tir import meta_schedule

UNLIMITED_TRIALS = 1_000_000
BUILD_TIMEOUT_SECONDS = 120  # The default of 30 s would lose heavily unrolled candidates.
FAILED_SECONDS = 1e9  # MetaSchedule records a failure as a time beyond this.


@derived_object
class EvolutionUntil(meta_schedule.search_strategy.PySearchStrategy):
    """MetaSchedule's default search, with the time limit that it lacks.

    Every task gets its first round however late it is, since one without records stays unscheduled.
    """

    def __init__(self, deadline: float, search: Any = None) -> None:
        self.deadline = deadline
        self.search = search or meta_schedule.search_strategy.EvolutionarySearch()
        self.rounds = 0

    def generate_measure_candidates(self) -> Any:
        if self.rounds > 0 and time.monotonic() > self.deadline:
            return None
        self.rounds += 1
        return self.search.generate_measure_candidates()

    def clone(self) -> EvolutionUntil:
        return EvolutionUntil(self.deadline, self.search.clone())

    def _initialize_with_tune_context(self, context: Any) -> None:
        self.search._initialize_with_tune_context(context)

    def pre_tuning(self, *arguments: Any) -> None:
        self.search.pre_tuning(*arguments)

    def post_tuning(self) -> None:
        self.search.post_tuning()

    def notify_runner_results(self, *arguments: Any) -> None:
        self.search.notify_runner_results(*arguments)


def skip_intrinsics() -> None:
    """Spare a builder the import of the tensor intrinsics, which no fp32 schedule on a CPU uses.

    Builders start anew in each round, and the import would be a large part of the wall time.
    """
    name = "tvm.s_tir.tensor_intrin"
    sys.modules[name] = ModuleType(name)


def host_target() -> Any:
    processor = tvm.target.codegen.llvm_get_system_cpu()
    threads = int(os.environ["TVM_NUM_THREADS"])
    return tvm.target.Target({"kind": "llvm", "mcpu": processor, "num-cores": threads})


def find_tasks(module: Any, target: Any) -> list[Any]:
    """Return the kernels that the `static_shape_tuning` pipeline looks up in the database."""
    with target:
        module = relax.transform.DecomposeOpsForInference()(module)
        module = relax.transform.CanonicalizeBindings()(module)
        module = relax.get_pipeline("zero")(module)
        module = relax.transform.AttachAttrLayoutFreeBuffers()(module)
    return list(meta_schedule.relax_integration.extract_tasks(module, target))


def search(tasks: list[Any], options: argparse.Namespace, deadline: float) -> Any:
    folder, cores = str(options.folder), len(os.sched_getaffinity(0))
    contexts, weights = meta_schedule.relax_integration.extracted_tasks_to_tune_contexts(
        tasks, folder, strategy=EvolutionUntil(deadline), num_threads=cores, seed=options.seed
    )
    return meta_schedule.tune_tasks(
        tasks=contexts,
        task_weights=weights,
        work_dir=folder,
        max_trials_global=options.trials,
        num_trials_per_iter=options.round,
        builder=meta_schedule.builder.LocalBuilder(
            max_workers=cores, timeout_sec=BUILD_TIMEOUT_SECONDS, initializer=skip_intrinsics
        ),
    )


def count(database: Any, tasks: list[Any], target: Any) -> dict[str, Any]:
    times = [float(record.run_secs[0]) for record in database.get_all_tuning_records()]
    return {
        "trials": len(times),
        "failed": sum(seconds > FAILED_SECONDS for seconds in times),
        "untuned_tasks": [
            str(task.task_name)
            for task in tasks
            if database.query_tuning_record(task.dispatched[0], target, task.task_name) is None
        ],
    }


def main() -> None:
    start = time.monotonic()
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL.onnx")
    add("folder", type=Path, metavar="FOLDER")
    add("--trials", type=int, default=UNLIMITED_TRIALS, help="of all tasks together")
    add("--minutes", type=float, default=float("inf"), help="after which no round starts")
    add("--round", type=int, default=64, help="trials of one task at a time (64)")
    add("--seed", type=int, default=1)
    options = parser.parse_args()

    target, module = host_target(), from_onnx(onnx.load(options.model))
    tasks = find_tasks(module, target)
    database = search(tasks, options, start + 60 * options.minutes)
    apply_records = relax.get_pipeline(
        "static_shape_tuning",
        total_trials=0,
        target=target,
        work_dir=str(options.folder),
        cpu_weight_prepack=True,
    )
    with tvm.transform.PassContext(opt_level=3):
        executable = tvm.compile(apply_records(module), target=target)
    executable.export_library(str(options.folder / "model.so"))
    (options.folder / "counts.json").write_text(json.dumps(count(database, tasks, target)))


if __name__ == "__main__":
    main()
