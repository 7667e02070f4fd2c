"""What a benchmark needs around it: the build, the peers, the models, and their flags."""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

BENCH = Path(__file__).resolve().parent
BUILD = BENCH.parent / "build"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "hone-bench"

PEERS = {"onnxruntime": "ONNX Runtime", "openvino": "OpenVINO"}
DATA_SET = "test_data_set_0"


def installed_python(folder: Path, requirements: Path) -> Path:
    """Return the Python of a virtual environment, making it anew if the requirements changed."""
    python, installed = folder / "bin/python", folder / requirements.name
    if not installed.exists() or installed.read_text() != requirements.read_text():
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        install = [str(python), "-m", "pip", "install", "-r", str(requirements)]
        subprocess.run(install, stdout=sys.stderr, check=True)
        shutil.copy(requirements, installed)
    return python


def peer_python(options: argparse.Namespace) -> Path:
    """Return a Python that has the peers and exporters, installing them if need be."""
    return Path(options.python or installed_python(CACHE / "venv", BENCH / "requirements.txt"))


def export_missing(names: Iterable[str], options: argparse.Namespace) -> None:
    folder = options.models_dir
    if missing := [name for name in names if not (folder / name / DATA_SET).exists()]:
        command = [peer_python(options), BENCH / "export_models.py", folder, *missing]
        subprocess.run(command, stdout=sys.stderr, check=True)


def make_parser(description: str | None) -> argparse.ArgumentParser:
    """Start a parser with the flags that every comparison takes."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--rounds", type=int, default=20, help="bursts of each engine (20)")
    add("--python", type=Path, help=f"one that has requirements.txt (made in {CACHE})")
    add("--models-dir", type=Path, default=CACHE / "models", help="where models are exported")
    add("--build", type=Path, default=BUILD, help="Hone's build folder")
    add("--json", type=Path, metavar="FILE", help="also save every round's times, as they come")
    return parser


def parse_checked(parser: argparse.ArgumentParser, *also_built: str) -> argparse.Namespace:
    """Parse the command line, and refuse now what would otherwise fail after a long tuning."""
    options = parser.parse_args()
    if options.rounds < 2:
        parser.error("a spread needs at least 2 rounds")
    if options.json and not options.json.parent.is_dir():
        parser.error(f"there is no folder {options.json.parent}")
    for file in ("bin/tune", "lib/libhone_runtime.so", *also_built):
        if not (options.build / file).exists():
            parser.error(f"{file} is not built in {options.build}; run scripts/build")
    return options
