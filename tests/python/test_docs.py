"""Each page's Python samples run in order, in a copy of the example's folder."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def samples_in(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if samples_in(page)]

# A small decoder stands for the one that this page downloads.
DECODER = """
import hone, numpy as np, onnx.parser
hone.compile(onnx.parser.parse_model('''<ir_version: 9, opset_import: ["": 18]>
    g (int64[1, n] input_ids, int64[1, m] attention_mask, int64[1, p, 1] past_key_values)
        => (int64[1, ?, 1] present) <int64[1] last = {2}> {
        news = Unsqueeze(input_ids, last)
        present = Concat<axis = 1>(past_key_values, news)
    }'''), "decoder.so")
model, tokens, mask = hone.load("decoder.so"), [4, 2], [[1, 1]]
cache = {"past_key_values": np.zeros((1, 0, 1), np.int64)}
"""


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_samples_run(page, example):
    shutil.copytree(example, ".", dirs_exist_ok=True)
    # Only the length of a search differs from what a reader would run.
    text = re.sub(r'(time(=|": ))"\d+[sm]"', r'\1"1s"', "\n".join(samples_in(page)))
    Path("samples.py").write_text(DECODER * (page.name == "language-models.md") + text)
    subprocess.run([sys.executable, "samples.py"], check=True)


def test_the_example_of_a_new_operator_runs():
    command = [sys.executable, ROOT / "examples/python/new_operator.py"]
    assert "1 kernel" in subprocess.run(command, capture_output=True, text=True, check=True).stdout
