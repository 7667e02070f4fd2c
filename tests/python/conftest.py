import signal
from pathlib import Path

import onnx.parser
import psutil
import pytest

import hone

EXAMPLE = Path(__file__).parents[2] / "examples/small_cnn"

# A shell starts a background job with this signal ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/hone/models"


@pytest.fixture
def no_process_left():
    before = set(psutil.Process().children())  # such as multiprocessing's helper
    yield
    assert set(psutil.Process().children()) <= before


@pytest.fixture(scope="session")
def example():
    return EXAMPLE


@pytest.fixture(scope="session")
def parse():
    return lambda text: onnx.parser.parse_model('<ir_version: 9, opset_import: ["": 18]>' + text)


@pytest.fixture(scope="session")
def load_text(parse, tmp_path_factory):
    def load(text, **flags):
        library = tmp_path_factory.mktemp("compiled") / "model.so"
        hone.compile(parse(text), library, quiet=True, **flags)
        return hone.load(library, threads=flags.get("threads"))

    return load
