"""Times `tune tasks` on models of growing size: import_time.py PATH_OF_TUNE."""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import onnx
import onnx.parser

ONES = ", ".join(["1"] * 64)
HEADER = f"""<ir_version: 10, opset_import: ["" : 18]>
g (float[n, 8] x0) => (float[n, 8] y)
<float[8, 8] w = {{{ONES}}}, int64[1] a = {{0}}, int64[1] b = {{-1}}>"""

# Ten nodes from x{i} to x{j}.
BLOCKS = {
    "layers": """p{i} = MatMul(x{i}, w) r{i} = Relu(p{i}) s{i} = Shape(r{i})
        n{i} = Gather(s{i}, a) c{i} = Concat<axis = 0>(n{i}, b) v{i} = Reshape(r{i}, c{i})
        t{i} = Transpose(v{i}) u{i} = Transpose(t{i}) q{i} = MatMul(u{i}, w)
        x{j} = Add(q{i}, x{i})""",
    "elementwise": """a{i} = Relu(x{i}) b{i} = Neg(a{i}) c{i} = Add(b{i}, x0) d{i} = Abs(c{i})
        e{i} = Mul(d{i}, x0) f{i} = Relu(e{i}) g{i} = Neg(f{i}) h{i} = Add(g{i}, a{i})
        k{i} = Abs(h{i}) x{j} = Neg(k{i})""",
}


def model_of(block: str, nodes: int) -> onnx.ModelProto:
    count = nodes // 10
    body = " ".join(block.format(i=i, j=i + 1) for i in range(count))
    return onnx.parser.parse_model(f"{HEADER} {{ {body} y = Identity(x{count}) }}")


def processor_seconds(command: list[str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "model.onnx"
        for name, block in BLOCKS.items():
            for nodes in (5_000, 15_000, 50_000):
                onnx.save(model_of(block, nodes), file)
                seconds = processor_seconds([sys.argv[1], "tasks", str(file)])
                print(f"{name:12} {nodes:6} nodes {seconds:6.2f} s", flush=True)


if __name__ == "__main__":
    main()
