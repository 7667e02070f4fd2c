"""Writes what each fuzzer starts from, in a folder of its name: make_seeds.py FOLDER."""

import json
import struct
import sys
from pathlib import Path

import onnx.parser

HEADER = '<ir_version: 10, opset_import: ["" : 18, "my" : 1]>'

MODELS = {
    "shapes": """
    g (float[b, n, 6] x) => (float[] y)
    <int64[1] zero = {0}, int64[1] one = {1}, int64[1] two = {2}, int64[1] rest = {-1}> {
        s = Shape(x)
        b = Gather(s, zero)
        n = Slice(s, one, two)
        twice = Mul(n, two)
        half = Div(twice, two)
        wanted = Concat<axis = 0>(b, half, two, rest)
        open = Equal(wanted, rest)
        chosen = Where(open, one, wanted)
        heads = Reshape(x, wanted)
        fill = ConstantOfShape(chosen)
        wide = Expand(fill, chosen)
        y = Add(heads, wide)
    }""",
    "slices": """
    g (float[n, 4] x, float[m, 4] z) => (float[] y, int64[] r)
    <int64[1] last = {-1}, int64[1] far = {-9223372036854775807}, int64[1] zero = {0},
     int64[2] repeats = {2, 1}, int64 start = {0}, int64 step = {2}> {
        back = Slice(x, last, far, zero, last)
        sum = Add(back, z)
        a, b = Split<axis = 1, num_outputs = 2>(sum)
        joined = Concat<axis = 0>(a, b)
        tiled = Tile(joined, repeats)
        raised = Unsqueeze(tiled, zero)
        y = Squeeze(raised, zero)
        size = Size(x)
        r = Range(start, size, step)
    }""",
    "windows": """
    g (float[1, 1, h, w] x) => (float[] y) <float[4, 1, 1, 2] k = {1, 2, 3, 4, 5, 6, 7, 8}> {
        c = Conv<strides = [2, 1], pads = [0, 1, 0, 1]>(x, k)
        p = MaxPool<kernel_shape = [2, 2], ceil_mode = 1>(c)
        d = DepthToSpace<blocksize = 2>(p)
        y = SpaceToDepth<blocksize = 2>(d)
    }""",
    "functions": """
    g (float[2, 2] x) => (float[] y, float[] z) <float[2, 2] w = {1, 2, 3, 4}> {
        v, z = my.Outer<slope = 0.5>(w)
        product = MatMul(x, v)
        y = Softmax(product)
    }
    <domain: "my", opset_import: ["" : 18, "my" : 1]>
    Outer <slope> (a) => (b, a) { b = my.Inner<alpha: float = @slope>(a) }
    <domain: "my", opset_import: ["" : 18]>
    Inner <alpha: float = 0.1> (a) => (b) { b = LeakyRelu<alpha: float = @alpha>(a) }""",
    "control": """
    g (float[3, 2] x) => (float[] y, float[] sums) <int64 trips = {3}, bool go = {1}> {
        rows = SplitToSequence<keepdims = 0>(x)
        none = SequenceEmpty()
        made, sums = Loop(trips, go, none) <body = body (i, more, list) => (more, longer, sum) {
            row = SequenceAt(rows, i)
            sum = ReduceSum(row)
            chosen = If(more) <then_branch = yes () => (a) { a = Relu(row) },
                               else_branch = no () => (b) { b = Neg(row) }>
            longer = SequenceInsert(list, chosen)
        }>
        y = ConcatFromSequence<axis = 0, new_axis = 1>(made)
    }""",
}


def messages() -> list[bytes]:
    """A request with one case, and a reply, as docs/runner.md describes them."""
    operand = struct.pack("<Bqdd??B", 10, 8, -1, 1, True, False, 0)
    result = struct.pack("<QBq", 1, 10, 8)
    case = struct.pack("<QqQ", 1, 8, 1) + operand + result + struct.pack("<??d", True, False, 1)
    task = struct.pack("<Q3sidddQQ", 3, b"ELF", 2, 1e-4, 1e-4, 0, 7, 1) + case
    task += struct.pack("<Q3sqQ", 3, b"ELF", 8, 1) + case
    program = struct.pack("<Q3sQqQi?i", 3, b"ELF", 1, 64, 1, 0, True, 0)
    request = task + program + b"\1" + program + struct.pack("<Bdd", 0, 10, 120)
    reply = struct.pack("<QBQdddiB", 0, 0, 0, 1, 2, 0.5, 9, 2)
    return [struct.pack("<I", 2) + message for message in (request, reply)]


def main() -> None:
    stored = Path(__file__).parent.parent / "tests/database/stored"
    lines = [line for file in stored.rglob("*.jsonl") for line in file.read_bytes().splitlines()]
    traces = [json.loads(line).get("trace") for line in lines]
    models = [onnx.parser.parse_model(HEADER + text) for text in MODELS.values()]
    for fuzzer, seeds in {
        "import": [model.SerializeToString() for model in models],
        "message": messages(),
        "record": lines,
        "trace": [json.dumps(trace).encode() for trace in traces if trace],
    }.items():
        folder = Path(sys.argv[1]) / fuzzer
        folder.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds):
            (folder / f"seed-{number}").write_bytes(seed)


if __name__ == "__main__":
    main()
