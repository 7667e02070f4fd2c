"""Compares the installed `onnx.defs` with the copy that the operators are tested against.

After a new release of ONNX, run this file to rewrite the copy. `git diff` then shows what to read.
"""

import zlib
from pathlib import Path

from onnx import defs, helper

COPY = Path(__file__).parents[1] / "graph/onnx_schemas.txt"
OLDEST_OPSET = 7
HEADER = """\
# Each version of each operator that Hone has. tests/python/test_onnx_schemas.py writes this file.
#
#   OPERATOR OPSET | INPUT... | OUTPUT... | ATTRIBUTE[=DEFAULT]... | CHECKSUM OF ITS TEXT AND TYPES
"""


def value_text(value):
    if isinstance(value, list):
        return f"[{','.join(map(value_text, value))}]"
    return value.decode() if isinstance(value, bytes) else str(value)


def attribute_text(attribute):
    if not attribute.default_value.name:
        return attribute.name
    return f"{attribute.name}={value_text(helper.get_attribute_value(attribute.default_value))}"


def schema_line(schema):
    attributes = [schema.attributes[name] for name in sorted(schema.attributes)]
    texts = [schema.doc or ""]
    texts += [part.description for part in (*schema.inputs, *schema.outputs, *attributes)]
    texts += [name for types in schema.type_constraints for name in sorted(types.allowed_type_strs)]
    columns = [
        f"{schema.name} {schema.since_version}",
        " ".join(port.name for port in schema.inputs),
        " ".join(port.name for port in schema.outputs),
        " ".join(map(attribute_text, attributes)),
        f"{zlib.crc32(' '.join(texts).encode()):08x}",
    ]
    return " | ".join(columns)


def installed_schemas():
    """The copy as it should be, for the operators that it names."""
    names = {line.split()[0] for line in COPY.read_text().splitlines() if line[:1].isupper()}
    newest = defs.onnx_opset_version()
    lines = dict.fromkeys(
        schema_line(defs.get_schema(name, opset))
        for name in sorted(names)
        for opset in range(OLDEST_OPSET, newest + 1)
        if defs.has(name, opset)
    )
    return "\n".join([HEADER, f"opsets {OLDEST_OPSET} {newest}", *lines, ""])


def test_onnx_defines_the_operators_as_hone_knows_them():
    assert installed_schemas().splitlines() == COPY.read_text().splitlines()


if __name__ == "__main__":
    COPY.write_text(installed_schemas())
